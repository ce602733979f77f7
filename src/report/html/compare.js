// Two runs against each other.
"use strict";
/* exported drawComparison */

const changesListed = 12;

/** Only a gain is green. For each verdict, a colour's name and the ink of its sentence. @type {Record<string, string[]>} */
const verdictStyles = { faster: ["gain", "gain"], slower: ["loss", "loss"] };
const neutralStyle = ["series-other", "strong"];

/** The gain with its interval, against no change and against the prediction. @param {ComparePage["result"]} result @param {string} tone */
function changePlot({ gain_s: value, gain_low_s: low, gain_high_s: high, predicted_gain_s: predicted }, tone) {
  if (value === null || low === null || high === null) return null;
  const change = (/** @type {number} */ gain) =>
    gain === 0 ? "no change" : `${seconds(Math.abs(gain))} ${gain < 0 ? "slower" : "faster"}`;
  const range =
    high < 0 ? likely(-high, -low) : low > 0 ? likely(low, high) : `likely ${change(low)} to ${change(high)}`;
  const text = `${change(value)}, ${range}`;
  const prediction = predicted ? [{ title: "Predicted", tone: "idle", value: predicted, text: change(predicted) }] : [];
  return intervalPlot([{ title: "Measured", tone, value, low, high, text }, ...prediction]);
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
  const [tone, ink] = verdictStyles[page.result.verdict] ?? neutralStyle;
  const inked = more.map((sentence) => (sentence.ink === "gain" ? { ...sentence, ink } : sentence));
  add(main, html("h1", {}, verdict.text), sentences(inked), changePlot(page.result, tone));
  if (page.before && page.after) addFates(main, page, page.before, page.after);
  const runs = [page.before, page.after].flatMap((run) => (run?.picture.timeline.rows.length ? run : []));
  const length = d3.max(runs, (run) => timelineOf(run).duration) ?? 0;
  for (const run of runs) {
    const part = section(main, `${capital(run.side ?? "")}: ${shorten(run.title, 80)}`);
    new Timeline(part, run, { ...wholeRun(run), to: length }, { tallest: 160, length, prefix: `${run.side}_` });
  }
  if (page.before && page.after) addChanges(main, [page.before, page.after]);
  if (page.caveats.length) section(main, "How far to trust it", sentences(page.caveats));
}
