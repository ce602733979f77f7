// How long the calls of one function take, and what the slowest wait for.
"use strict";
/* exported drawLatency */

/** @param {HTMLElement} main @param {Run} run */
function drawLatency(main, run) {
  const { latency, findings } = run.result;
  if (!latency) return;
  const level = (/** @type {string} */ title, /** @type {number} */ value, tone = "work") => ({
    title,
    tone,
    value,
    text: seconds(value),
  });
  const fixed = findings.flatMap(({ p99_gain_s: gain }, index) =>
    gain ? level(`With fix ${index + 1}`, Math.max(latency.p99_s - gain, 0), "gain") : [],
  );
  add(
    main,
    html("h1", {}, `Latency of ${latency.function}`),
    html("p", {}, `${count(latency.calls, "call")} were timed.`),
    intervalPlot([
      level("Median", latency.p50_s),
      level("99th percentile", latency.p99_s, "wait"),
      ...(latency.queued ? [level("Without queueing", latency.own_p99_s)] : []),
      ...fixed,
      level("Slowest", latency.max_s),
    ]),
    latency.queued > 0 &&
      note(
        `${count(latency.queued, "call")} queued behind a slow one. Such a call counts from when it was due, except in the percentile without queueing.`,
      ),
  );
  const row = (/** @type {Latency["slowest"][0]} */ { share, text, site, cause }) => [
    shareBar(share, site ? "wait" : "work"),
    [
      capital(text),
      site && html("div", {}, "Where: ", placeLink(run, site)),
      cause && html("div", {}, "Cause: ", placeLink(run, cause)),
    ],
  ];
  if (latency.slowest.length)
    section(main, "How the slowest 1% spend their time", table(["Share", "What"], latency.slowest.map(row)));
  if (findings.length) section(main, "What would shorten them", findingList(run));
}
