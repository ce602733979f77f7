// Where the cores' time went, and what became of each loss.
"use strict";
/* exported drawAccount, hasAccount, coreTimeBar, dismissedTable */

/** Each use's colour and meaning. @type {Record<string, [string, string]>} */
const coreUses = {
  work: ["work", "in the program's own code"],
  kernel: ["kernel", "in system calls"],
  page_faults: ["blocking", "supplying pages"],
  spinning: ["wait", "in a spin wait, or polling in a wait"],
  synchronising: ["overhead", "in a synchronising call, waking from one, or passing a message"],
  measuring: ["series-other", "in Culprit's own code"],
  other_programs: ["no-core", "taken by something else"],
  idle: ["idle", "unused"],
};

/** @type {Record<string, string>} */
const verdictMeanings = {
  losses: "The run loses time, and the findings say where.",
  clear: "No large loss is left without a reason, and none is worth a fix.",
  unexplained: "Culprit cannot explain, or could not see, a part of what the run loses.",
  hung: "The run hung, so its losses were not judged.",
  too_short: "The run is too short for its losses to be judged.",
};

/** @param {Run} run */
function hasAccount(run) {
  return run.result.core_time.some((row) => row.seconds > 0);
}

/** @param {Run} run */
function coreTimeOf(run) {
  return run.result.core_time.map(({ use, seconds: time }) => {
    const [tone, meaning] = coreUses[use] ?? ["series-other", ""];
    return { tone, meaning, title: words(use), seconds: time };
  });
}

/** @param {Run} run */
function coreTimeBar(run) {
  return stackedBar(coreTimeOf(run));
}

/** @param {Run} run @param {Dismissal[]} losses */
function dismissedTable(run, losses) {
  const row = (/** @type {Dismissal} */ { what, reason, site, explained, seconds: time }) => [
    `${seconds(time)} (${percent(time / run.result.run.wall_s)})`,
    [
      !explained && html("span", { class: "mark cause" }, "unexplained"),
      html("b", {}, `${what}. `),
      reason,
      site && html("div", {}, placeLink(run, site)),
    ],
  ];
  return table([">Of the run", "Loss"], losses.map(row));
}

/** @param {HTMLElement} main @param {Run} run */
function drawAccount(main, run) {
  const { verdict, dismissed, findings, run: facts } = run.result;
  const uses = coreTimeOf(run).filter((use) => use.seconds > 0);
  const whole = d3.sum(uses, (use) => use.seconds);
  const rows = uses.map(({ tone, title, meaning, seconds: time }) => [
    seconds(time),
    shareBar(time / whole, tone),
    [html("b", {}, capital(title)), meaning && `: ${meaning}`],
  ]);
  add(
    main,
    html("h1", {}, "Where the cores' time went"),
    html("p", {}, `${count(facts.cores, "core")} for ${seconds(facts.wall_s)} make ${seconds(whole)}.`),
    coreTimeBar(run),
    table([">Time", "Share", "Use"], rows),
  );
  const tone = { class: verdict === "clear" || verdict === "losses" ? undefined : "warning" };
  const part = section(main, `The verdict: ${words(verdict)}`, html("p", tone, verdictMeanings[verdict]));
  if (findings.length) add(part, findingList(run, 0));
  if (dismissed.length) section(main, "Losses that are no finding", dismissedTable(run, dismissed));
}
