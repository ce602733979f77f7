// Accelerators: how busy each is, why it idles, and which of its kernels hold the run up.
"use strict";
/* exported drawDevices, deviceBar */

const idleTones = ["wait", "overhead", "blocking", "blame", "no-core"];

/** Largest first. @template {{seconds: number}} Row @param {Row[]} rows */
function largestFirst(rows) {
  return [...rows].sort((a, b) => b.seconds - a.seconds);
}

/** @param {Device} device */
function deviceBar({ name, busy_s: busy, span_s: span, idle }) {
  const named = largestFirst(idle).slice(0, idleTones.length);
  const rest = span - busy - d3.sum(named, (one) => one.seconds);
  const parts = [
    { tone: "work", title: "busy", seconds: busy },
    ...named.map(({ cause, seconds: time }, i) => ({ tone: idleTones[i], title: `idle: ${cause}`, seconds: time })),
    { tone: "idle", title: named.length ? "idle for other causes" : "idle", seconds: Math.max(rest, 0) },
  ];
  const text = ` is busy for ${seconds(busy)} of ${seconds(span)} (${percent(busy / span || 0)}).`;
  return [html("p", {}, html("b", {}, name), text), span > 0 && stackedBar(parts)];
}

/** @param {HTMLElement} main @param {Run} run @param {Device} device */
function addDevice(main, run, device) {
  const { kernels, halving_gain_s: gain } = device;
  const wall = run.result.run.wall_s;
  /** @type {[number, Child][]} */
  const causes = largestFirst(device.idle).map(({ cause, seconds: time }) => [time, capital(cause)]);
  /** @type {[number, Child][]} */
  const onPath = kernels.map(({ name, seconds: time }) => [
    time,
    placeLink(run, { function: name, file: null, line: null }),
  ]);
  const halving =
    gain !== null &&
    kernels.length > 0 &&
    html(
      "p",
      { class: "halving" },
      ["Halving ", html("code", {}, shorten(kernels[0].name, 90))],
      ` would save ${seconds(gain)} (${percent(gain / wall)} of the run).`,
    );
  const columns = html(
    "div",
    { class: "columns" },
    causes.length > 0 && html("div", {}, timeTable("Why it idles", causes, device.span_s, "wait")),
    onPath.length > 0 && html("div", {}, timeTable("Kernel on the critical path", onPath, wall, "work"), halving),
  );
  add(main, html("section", { class: "device" }, deviceBar(device), columns));
}

/** @param {HTMLElement} main @param {Run} run */
function drawDevices(main, run) {
  const { devices = [], findings } = run.result;
  add(main, html("h1", {}, "Devices"), note("Idle time is a share of the device's span, and a kernel's of the run."));
  for (const device of devices) addDevice(main, run, device);
  findings.forEach((finding, index) => {
    if (finding.kind !== "starved_device" && !finding.step) return;
    const link = html("a", { href: runHref(run, "finding", { n: index + 1 }) }, finding.summary);
    section(main, `Finding ${index + 1}`, html("p", {}, link), stepPlot(finding), note(`Fix: ${finding.advice}`));
  });
}
