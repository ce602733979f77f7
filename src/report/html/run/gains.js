// What the findings' fixes would gain: as a ranked list, for one finding, and for all together.
"use strict";
/* exported findingList, gainPlot, combinedPlot, stepPlot */

/** The gain as a part of the run, with its interval. @param {Run} run @param {Finding} finding */
function gainBar(run, finding) {
  const at = (/** @type {number} */ time) => Math.max(Math.min((time / run.result.run.wall_s) * 100, 100), 0);
  const made = bar(at(finding.gain_s) / 100, "gain");
  const [low, high] = [at(finding.gain_low_s), at(finding.gain_high_s)];
  add(made, html("i", { style: `left:${low}%;width:${high - low}%` }));
  return made;
}

/** A fix of the slowest calls need not shorten the run. @param {Finding} finding */
function shortensRun(finding) {
  return !(finding.p99_gain_s && finding.gain_low_s <= 0);
}

/** @param {Run} run @param {Finding} finding */
function savingOf(run, finding) {
  const { gain_s: gain, p99_gain_s: tail, step, tried } = finding;
  const share = percent(gain / run.result.run.wall_s);
  return html(
    "div",
    { class: "saving" },
    tail ? html("b", {}, `Takes ${seconds(tail)} off the 99th percentile`) : null,
    shortensRun(finding) && [
      html("b", {}, `Saves ${finding.at_least ? "at least " : ""}${seconds(gain)} (${share})`),
      gainBar(run, finding),
      html("div", { class: "faint" }, likely(finding.gain_low_s, finding.gain_high_s)),
    ],
    step && html("div", {}, `A step goes from ${seconds(step.now_s)} to ${seconds(step.fixed_s)}`),
    tried &&
      html(
        "a",
        { href: runHref(run, "tried"), class: !tried.same_output && "warning" },
        `Tried: saved ${seconds(tried.gain_s)}${tried.same_output ? "" : ", with other output"}`,
      ),
  );
}

/** @param {Run} run @param {number} advised How many have their fix. */
function findingList(run, advised = 2) {
  const item = (/** @type {Finding} */ finding, /** @type {number} */ index) =>
    html(
      "li",
      {},
      html("span", { class: "rank" }, `${index + 1}`),
      html(
        "div",
        {},
        html("a", { class: "summary", href: runHref(run, "finding", { n: index + 1 }) }, finding.summary),
        html("div", {}, html("span", { class: "mark" }, words(finding.kind)), placeLink(run, finding.cause)),
        index < advised && note(`Fix: ${finding.advice}`),
      ),
      savingOf(run, finding),
    );
  return html("ol", { class: "findings" }, run.result.findings.map(item));
}

/** @param {string} title @param {Gain} gain @param {string} tone @returns {Interval} */
function gainInterval(title, { gain_s: value, gain_low_s: low, gain_high_s: high }, tone) {
  return { title, tone, value, low, high, text: `${seconds(value)}, ${likely(low, high)}` };
}

/** The prediction, beside the run and any measurement. @param {Run} run @param {Finding} finding */
function gainPlot(run, finding) {
  const { tried } = finding;
  const wall = run.result.run.wall_s;
  const rows = [
    { title: "The run", tone: "idle", value: wall, text: seconds(wall) },
    gainInterval("Predicted gain", finding, "gain"),
    ...(tried ? [gainInterval("Measured gain", tried, tried.same_output ? "gain" : "wait")] : []),
  ];
  return shortensRun(finding) && intervalPlot(rows);
}

/** The run as it is, and with every fix. @param {Run} run */
function combinedPlot({ result }) {
  const { combined_gain_s: gain, combined_gain_low_s: least, combined_gain_high_s: most, findings } = result;
  if (!gain || least === null || most === null || result.hang || result.latency) return null;
  const wall = result.run.wall_s;
  const [value, low, high] = [gain, most, least].map((one) => Math.max(wall - one, 0));
  const title = findings.length > 1 ? `With the ${findings.length} fixes` : "With the fix";
  return intervalPlot([
    { title: "Now", tone: "idle", value: wall, text: seconds(wall) },
    { title, tone: "gain", value, low, high, text: `${seconds(value)}, ${likely(low, high)}` },
  ]);
}

/** The median training step. @param {Finding} finding */
function stepPlot({ step }) {
  return (
    step &&
    intervalPlot([
      { title: "A step now", tone: "idle", value: step.now_s, text: `${seconds(step.now_s)}, the median` },
      { title: "After the fix", tone: "gain", value: step.fixed_s, text: seconds(step.fixed_s) },
    ])
  );
}
