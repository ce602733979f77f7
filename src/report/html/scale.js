// Scaling laws as curves with their intervals.
"use strict";
/* exported drawScaling */

/** @typedef {{page: ScalePage, parameter: number, isLog: boolean}} Axes */

/** @param {ScalePage} page @param {Law} law @returns {(value: number) => string} */
function formatFor(page, law) {
  if (page.result.runs === 0) return d3.format(".4~g");
  return law.group === "occupancy" ? percent : seconds;
}

/** @param {Estimate} estimate */
function settingText(estimate) {
  return Object.entries(estimate.at)
    .map(([name, value]) => `${name}=${value}`)
    .join(", ");
}

/** @param {number[]} values @param {boolean} isLog @param {number[]} range @param {boolean} fromZero */
function scaleOver(values, isLog, range, fromZero) {
  const usable = values.filter((value) => Number.isFinite(value) && (!isLog || value > 0));
  const [least, most] = [d3.min(usable) ?? 1, d3.max(usable) ?? 1];
  if (isLog && usable.length) return d3.scaleLog([Math.max(least, most / 1e9) / 1.1, most * 1.1], range);
  const margin = (most - least || Math.abs(most) || 1) / 30;
  return d3.scaleLinear([fromZero ? Math.min(least, 0) : least - margin, most + margin], range);
}

/** @param {Axes} axes @param {number} index Of the law. @param {number} width @param {number} height */
function lawChart({ page, parameter, isLog }, index, width, height) {
  const { parameters, models } = page.result;
  const law = models[index];
  const format = formatFor(page, law);
  const name = parameters[parameter];
  const curves = page.curves[index].filter((curve) => curve.parameter === parameter);
  const curveOf = (/** @type {Estimate} */ one) =>
    curves.findIndex((curve) => parameters.every((other, i) => i === parameter || one.at[other] === curve.at[i]));
  const [measured, predicted] = [law.measured, law.predictions].map((all) =>
    all.filter((one) => one.value !== null && (curveOf(one) >= 0 || !curves.length)),
  );
  const points = [...measured, ...predicted];
  const [left, bottom] = [62, height - 40];
  const places = points.map((one) => one.at[name]);
  const xs = scaleOver(places, isLog && places.every((place) => place > 0), [left, width - 14], false);
  const values = points.flatMap((one) => [one.low, one.value, one.high]);
  const ys = scaleOver(values, isLog, [bottom, 10], true).clamp(true);
  const x = (/** @type {number} */ value) => xs(value) ?? 0;
  const y = (/** @type {number} */ value) => ys(Math.max(value, ys.domain()[0])) ?? 0;
  const tone = (/** @type {number} */ curve) => `color:var(--series-${Math.max(curve, 0)})`;

  const [xAxis, yAxis] = [`0,${bottom}`, `${left},0`].map((at) =>
    svg("g", { class: "axis", transform: `translate(${at})` }),
  );
  const spaced = (
    /** @type {number[]} */ ticks,
    /** @type {(value: number) => number} */ at,
    /** @type {number} */ room,
  ) => {
    let last = Infinity;
    return ticks.filter((tick) => Math.abs(at(tick) - last) >= room && ((last = at(tick)), true));
  };
  const xTicks = spaced([...new Set(places)].sort(d3.ascending), x, 44);
  d3.select(xAxis).call(d3.axisBottom(xs).tickValues(xTicks).tickFormat(d3.format(".4~g")));
  const yTicks = d3.axisLeft(ys).tickValues(spaced(ys.ticks(height / 60), y, 30));
  d3.select(yAxis).call(yTicks.tickFormat((value) => format(Number(value))));

  const drawn = curves.map((curve, number) => {
    const known = curve.points.filter((point) => point.every((value) => value !== null));
    const band = d3.area().x((_, i) => x(known[i][0]));
    band.y0((_, i) => y(known[i][2])).y1((_, i) => y(known[i][3]));
    const middle = known.map((point) => /** @type {[number, number]} */ ([x(point[0]), y(point[1])]));
    return svg(
      "g",
      { style: tone(number) },
      svg("path", { class: "band", d: band(middle) ?? "" }),
      svg("path", { class: "law", d: d3.line()(middle) ?? "" }),
    );
  });
  const marks = points.map((one) => {
    const kind = measured.includes(one) ? "measured" : "predicted";
    const text = `${settingText(one)}: ${kind} ${format(one.value)} (${format(one.low)} to ${format(one.high)})`;
    const at = x(one.at[name]);
    return svg(
      "g",
      { class: `point ${kind}`, style: tone(curveOf(one)), role: "img", "aria-label": text, ...tipped(() => text) },
      svg("line", { x1: at, x2: at, y1: y(one.low), y2: y(one.high) }),
      svg("circle", { cx: at, cy: y(one.value), r: height > 250 ? 5 : 3.5 }),
    );
  });
  const title = svg("text", { x: (left + width) / 2, y: height - 5, "text-anchor": "middle" }, name);
  const chart = svg("svg", { class: "chart", width, height }, xAxis, yAxis, title, drawn, marks);
  moveWithArrows(chart, ".point");
  const others = curves.map((curve, number) => {
    const fixed = parameters.flatMap((other, i) => (i === parameter ? [] : `${other}=${curve.at[i]}`));
    return /** @type {[string, string]} */ ([`series-${number}`, fixed.join(", ")]);
  });
  return [chart, parameters.length > 1 && legend(others)];
}

/** @param {HTMLElement} main @param {ScalePage} page @param {URLSearchParams} query */
function drawScaling(main, page, query) {
  const { parameters, models, warnings } = page.result;
  const index = models[Number(query.get("law"))] ? Number(query.get("law")) : 0;
  const law = models[index];
  const parameter = Math.max(parameters.indexOf(query.get("along") ?? ""), 0);
  const [least, most] = d3.extent([...law.measured, ...law.predictions], (one) => one.at[parameters[parameter]]);
  const kind = query.get("axes") ?? (least && most && most / least >= 16 ? "log" : "linear");
  const axes = { page, parameter, isLog: kind === "log" };
  const format = formatFor(page, law);
  const row = (/** @type {Estimate} */ one) => [
    settingText(one),
    one.value === null ? "none" : html("b", {}, format(one.value)),
    one.value !== null && `${format(one.low)} to ${format(one.high)}`,
  ];
  const cautions = [...law.warnings, ...warnings.filter((text) => !text.startsWith(`${models[0].name}: `))];
  const along = parameters.map((name) => /** @type {[string, string]} */ ([name, `Along ${name}`]));
  const kinds = /** @type {[string, string][]} */ ([
    ["linear", "Linear"],
    ["log", "Logarithmic"],
  ]);
  add(
    main,
    html("h1", {}, page.opening[0].text.replace(/:$/, "")),
    html("p", { class: "formula" }, html("code", {}, `${law.name} = ${law.formula}`)),
    html("div", { class: "tools" }, choices("along", along, parameters[parameter]), choices("axes", kinds, kind)),
    html(
      "div",
      { class: "beside" },
      html("div", {}, lawChart(axes, index, Math.min(main.clientWidth, 780), 380)),
      table(["Predicted at", ">Value", ">Likely"], law.predictions.map(row)),
    ),
    note(
      "Full points are measured, with the range of their repeats. Open ones are predicted, and the band is the law's ",
      "interval.",
      law.error !== null && ` It misses points that were left out of the fit by ${percent(law.error)}.`,
    ),
    cautions.map((text) => html("p", { class: "warning" }, text)),
  );
  if (page.takeovers.length) section(main, "Which is the largest", sentences(page.takeovers));
  if (models.length < 2) return;
  const figures = models.map((one, number) => {
    const link = { href: amendQuery({ law: number }), "aria-current": number === index && "true" };
    const caption = [html("a", link, shorten(one.name, 60)), html("div", { class: "faint" }, one.formula)];
    return html("figure", {}, html("figcaption", {}, caption), lawChart(axes, number, 290, 190)[0]);
  });
  const omitted = page.omitted > 0 && note(`The other ${count(page.omitted)} are in --json.`);
  section(main, "Every law", html("div", { class: "multiples" }, figures), omitted);
}
