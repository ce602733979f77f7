// The Timeline view: where its address points, its filters and its tools.
"use strict";
/* exported drawTimeline */

/**
 * @typedef {object} Filter
 * @property {string} title
 * @property {() => Query} without What to change in the address to remove it.
 */

/** @param {Run} run @param {Shot} shot @param {Moment | undefined} moment */
function showMoment(run, shot, moment) {
  if (!moment) return;
  const { from, to, chosen, felt, locations } = moment;
  Object.assign(shot, { from, to, chosen, felt, rows: rowsAround(run, rowsOf(run, locations)) });
}

/** @param {Run} run @param {Shot} shot @param {URLSearchParams} query @returns {Filter | undefined} */
function filterByPlace(run, shot, query) {
  if (!query.has("function") && !query.has("line")) return undefined;
  shot.place = { function: query.get("function"), file: query.get("file"), line: Number(query.get("line")) };
  showMoment(run, shot, momentAt(run, shot.place));
  return {
    title: `Only ${placeText(shot.place)} and the waits are in colour`,
    without: () => ({ function: undefined, file: undefined, line: undefined }),
  };
}

/** With both `waiter` and `for`, only their rows are shown. @param {Run} run @param {Shot} shot @param {URLSearchParams} query @returns {Filter | undefined} */
function filterByPair(run, shot, query) {
  const known = run.result.run.location_names.length;
  const [waiters, enders] = ["waiter", "for"].map((name) => numbersIn(query.get(name), known));
  const both = [...new Set([...enders, ...waiters])];
  if (!both.length) return undefined;
  const isPair = waiters.length > 0 && enders.length > 0;
  const rows = rowsOf(run, both).sort(d3.ascending);
  if (rows.length) shot.rows = rowsAround(run, rows);
  const moment = momentBetween(run, waiters, enders) ?? (isPair ? momentBetween(run, enders, waiters) : undefined);
  showMoment(run, shot, moment);
  if (!isPair || !rows.length) return undefined;
  shot.rows = rows;
  return {
    title: `The rows of ${nameLocations(run, both)}${moment ? "" : ", with no wait between them that is drawn exactly"}`,
    without: () => ({ waiter: undefined, for: undefined, rows: rangesText(wholeRun(run).rows) }),
  };
}

/** What the address points at, before any zoom that it also holds. @param {Run} run @param {URLSearchParams} query */
function shotFor(run, query) {
  const shot = wholeRun(run);
  shot.byFunction = query.get("colours") === "functions";
  shot.showsPath = query.get("path") !== "0";
  shot.showsDependencies = query.get("dependencies") !== "0";
  const finding = Number(query.get("finding")) - 1;
  shot.plot = run.picture.plots[finding];
  if (shot.plot)
    Object.assign(shot, spanAround(shot.plot.from, shot.plot.to, 0.6), {
      rows: rowsAround(run, rowsOfPlot(run, finding)),
    });
  const filters = [filterByPlace(run, shot, query), filterByPair(run, shot, query)].flatMap((one) => one ?? []);
  const selected = stretchNamed(run, query.get("select"));
  if (selected) showMoment(run, shot, momentOf(run, selected));
  return { shot, filters };
}

/** @param {HTMLElement} main @param {Run} run @param {URLSearchParams} query */
function drawTimeline(main, run, query) {
  const { shot, filters } = shotFor(run, query);
  const { rows, rowOf, functions, legs } = timelineOf(run);
  const { location_names: names, coverage } = run.result.run;
  const amend = (/** @type {Query} */ changes) => go(amendQuery({ ...queryOfShot(run, shot, ""), ...changes }));
  const toggle = (/** @type {string} */ title, /** @type {string} */ name, /** @type {boolean} */ isOn, on = "1") =>
    button(title, () => amend({ [name]: isOn ? "0" : on }), { "aria-pressed": String(isOn) });
  const tools = [
    button("Zoom in", () => timeline.zoom(2)),
    button("Zoom out", () => timeline.zoom(0.5)),
    rows.length > fewestRows && [
      button("Fewer rows", () => timeline.zoomRows(3)),
      button("More rows", () => timeline.zoomRows(1 / 3)),
    ],
    html("a", { class: "button", href: runHref(run, "timeline") }, "Whole run"),
    functions.length > 0 && toggle("Colour by function", "colours", shot.byFunction, "functions"),
    legs.length > 0 && toggle("Critical path", "path", shot.showsPath),
    legs.length > 0 && toggle("Dependencies", "dependencies", shot.showsDependencies),
    run.picture.plots.map((_, i) =>
      html("a", { class: "button", href: runHref(run, "timeline", { finding: i + 1 }) }, `Finding ${i + 1}`),
    ),
  ];
  const chip = (/** @type {Filter} */ { title, without }) =>
    html(
      "p",
      { class: "filter" },
      `${title}. `,
      button("Remove this filter", () => amend(without())),
    );
  add(main, html("h1", {}, "Timeline"), html("div", { class: "tools" }, tools), filters.map(chip));
  const timeline = new Timeline(main, run, shot, { tallest: Math.max(innerHeight - 420, 260), takesWheel: true });
  if (shot.chosen) timeline.canvas.dataset.arrival = "";
  add(
    main,
    note(
      "An arrow comes from the location that ends a wait; zoom in to see them. The wheel or + and - zoom, and with ",
      "Shift the wheel zooms the rows. Drag, or press left and right, to move. Click, or press up, down, comma and ",
      "full stop, to select; Enter then opens the source. A double click, or f, follows a wait to whoever ends it.",
    ),
    rows.length < rowOf.size && note("Locations that live one after another share a row."),
    rowOf.size < names.length && note(`It shows ${count(rowOf.size)} of the ${count(names.length)} locations.`),
    coverage < 1 && note(`${percent(coverage)} of the run was recorded, in windows that are joined up here.`),
  );
}
