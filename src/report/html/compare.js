// Two runs against each other.
"use strict";
/* exported drawComparison */

const changesListed = 12;

/** The gain with its interval, against no change and against the prediction. @param {HTMLElement} parent @param {ComparePage["result"]} result */
function addGainPlot(parent, { gain_s: gain, gain_low_s: low, gain_high_s: high, predicted_gain_s: predicted }) {
  if (gain === null || low === null || high === null) return;
  const width = Math.min(parent.clientWidth, 760);
  const [least, most] = [Math.min(low, 0), Math.max(high, predicted ?? 0, 0)];
  const scale = d3.scaleLinear().range([30, width - 30]);
  scale.domain([least - (most - least) / 8, most + (most - least) / 8]);
  const x = (/** @type {number} */ value) => scale(value) ?? 0;
  const axis = svg("g", { class: "axis", transform: "translate(0,84)" });
  const ticks = d3.axisBottom(scale).ticks(6);
  d3.select(axis).call(ticks.tickFormat((value) => seconds(Number(value))));
  const label = (/** @type {number} */ at, /** @type {number} */ y, /** @type {string} */ text) =>
    svg("text", { x: x(at), y, "text-anchor": "middle" }, text);
  const plot = svg(
    "svg",
    { class: "chart", width, height: 110, role: "img", "aria-label": `A gain of ${seconds(low)} to ${seconds(high)}` },
    axis,
    svg("line", { class: "guide", x1: x(0), x2: x(0), y1: 16, y2: 84 }),
    label(0, 11, "slower ← → faster"),
    svg("rect", { class: "interval", x: x(low), width: Math.max(x(high) - x(low), 2), y: 38, height: 14, rx: 3 }),
    svg("circle", { class: "estimate", cx: x(gain), cy: 45, r: 5 }),
    label(gain, 31, `measured ${seconds(gain)}`),
    predicted !== null && [
      svg("path", { class: "estimate", d: `M${x(predicted)},55l5,8h-10z` }),
      label(predicted, 76, `predicted ${seconds(predicted)}`),
    ],
  );
  add(parent, plot);
}

/** @param {HTMLElement} main @param {ComparePage} page @param {Run} before @param {Run} after */
function addFates(main, page, before, after) {
  const gainIn = (/** @type {Run} */ run, /** @type {number} */ index) =>
    index >= 0 &&
    html("a", { href: runHref(run, "finding", { n: index + 1 }) }, seconds(run.result.findings[index].gain_s));
  const row = (/** @type {string} */ fate, /** @type {number} */ then, /** @type {number} */ now) => {
    const [run, finding] = now >= 0 ? [after, after.result.findings[now]] : [before, before.result.findings[then]];
    const what = [html("div", {}, finding.summary), placeLink(run, finding.cause)];
    return [html("b", {}, fate), what, gainIn(before, then), gainIn(after, now)];
  };
  const rows = [
    ...page.gone.map((index) => row("Gone", index, -1)),
    ...page.left.map(([then, now]) => row("Left", then, now)),
    ...page.added.map((index) => row("New", -1, index)),
  ];
  if (rows.length) section(main, "What became of the findings", table(["", "Finding", ">Before", ">After"], rows));
  if (after.result.findings.length) section(main, "What to fix next", findingList(after));
  else
    section(
      main,
      "What to fix next",
      html("p", {}, after.opening[0].text),
      html("p", {}, after.outlook),
      sentences(after.caveats),
    );
}

/** @param {HTMLElement} main @param {Run[]} runs */
function addChanges(main, runs) {
  const paths = runs.map(({ result }) =>
    result.critical_path.length
      ? result.critical_path
      : result.regions.map(({ name, exclusive_s: time }) => ({
          function: name,
          file: null,
          line: null,
          seconds: time,
        })),
  );
  const names = [...new Set(paths.flat().map((share) => share.function))];
  const rows = names.map((name) => {
    const [then, now] = paths.map((path) => path.find((share) => share.function === name));
    const place = now ?? /** @type {Share} */ (then);
    const values = /** @type {[number, number]} */ ([then?.seconds ?? 0, now?.seconds ?? 0]);
    return { name: placeLink(runs[now ? 1 : 0], place), values, size: Math.max(...values) };
  });
  rows.sort((a, b) => b.size - a.size);
  const shown = rows.filter((row, index) => index < changesListed && row.size > rows[0].size / 100);
  const title = runs[0].result.critical_path.length ? "The two critical paths" : "The two profiles";
  if (shown.length) section(main, title, butterfly(["Before", "After"], shown));
}

/** @param {HTMLElement} main @param {ComparePage} page */
function drawComparison(main, page) {
  const [verdict, ...more] = page.opening;
  add(main, html("h1", {}, verdict.text), sentences(more));
  addGainPlot(main, page.result);
  if (page.before && page.after) addFates(main, page, page.before, page.after);
  const runs = [page.before, page.after].flatMap((run) => (run?.picture.timeline.rows.length ? run : []));
  const length = d3.max(runs, (run) => timelineOf(run).duration) ?? 0;
  for (const run of runs) {
    const part = section(main, `${capital(run.side ?? "")}: ${shorten(run.title, 80)}`);
    new Timeline(part, run, { ...wholeRun(run), to: length }, { tallest: 160, length });
  }
  if (page.before && page.after) addChanges(main, [page.before, page.after]);
  if (page.caveats.length) section(main, "How far to trust it", sentences(page.caveats));
}
