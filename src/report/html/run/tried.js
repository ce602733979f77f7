// What was measured by running the program in other ways: the remedies of --try, and the values of --param.
"use strict";
/* exported drawTried, hasTried, isTriedTable, trialBox */

/** @param {Table} table */
function isTriedTable({ name }) {
  return name === "tried" || name === "values";
}

/** @param {Run} run */
function hasTried({ result, tables }) {
  return result.best !== null || tables.some(isTriedTable) || result.findings.some((finding) => finding.tried);
}

/** @param {Trial} trial */
function trialBox({ command, gain_s: gain, gain_low_s: low, gain_high_s: high, same_output: isSame, difference }) {
  const code = html("code", {}, command);
  const output = isSame ? "with the same output." : `but it changes ${difference}. Check that before you use it.`;
  return html(
    "div",
    { class: "trial" },
    html("p", { class: isSame ? "gain" : "warning" }, `This saved ${seconds(gain)} (${likely(low, high)}), ${output}`),
    html("div", { class: "command" }, code, copyButton(code)),
  );
}

/** @param {HTMLElement} main @param {Run} run */
function drawTried(main, run) {
  const { best, findings } = run.result;
  add(main, html("h1", {}, "What was tried"));
  if (best) {
    const saving = best.gain_s > 0 ? `which saves ${seconds(best.gain_s)} against the first.` : "the first.";
    const setting = html("code", {}, `${best.name}=${best.value}`);
    add(main, html("p", { class: best.gain_s > 0 ? "gain" : "strong" }, "The best value is ", setting, ", ", saving));
  }
  findings.forEach((finding, index) => {
    if (!finding.tried) return;
    const link = html("a", { href: runHref(run, "finding", { n: index + 1 }) }, finding.summary);
    section(main, `For finding ${index + 1}`, html("p", {}, link), trialBox(finding.tried), gainPlot(run, finding));
  });
  for (const one of run.tables.filter(isTriedTable)) addTable(main, one);
}
