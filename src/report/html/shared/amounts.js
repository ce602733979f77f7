// Amounts of time, drawn to scale.
"use strict";
/* exported timeTable, stackedBar, intervalPlot, likely */

/**
 * @typedef {object} Interval
 * @property {string} title
 * @property {string} text
 * @property {string} tone A colour's name.
 * @property {number} value
 * @property {number} [low]
 * @property {number} [high]
 */

/** @param {string} head Of the last column. @param {[number, Child][]} rows Seconds, and whose they are. @param {number} whole @param {string} tone */
function timeTable(head, rows, whole, tone) {
  return table(
    [">Time", "Share", head],
    rows.map(([time, name]) => [seconds(time), shareBar(time / whole, tone), name]),
  );
}

/** The parts of one whole, with a legend. @param {{tone: string, title: string, seconds: number}[]} all */
function stackedBar(all) {
  const whole = d3.sum(all, (part) => part.seconds);
  const parts = all.filter((part) => part.seconds >= whole / 1000);
  const slices = parts.map((part) =>
    html("span", {
      style: `flex:${part.seconds / whole};background:var(--${part.tone})`,
      ...tipped(() => `${part.title}: ${seconds(part.seconds)}`),
    }),
  );
  return [
    html("div", { class: "stacked", "aria-hidden": "true" }, slices),
    legend(parts.map((part) => [part.tone, `${percent(part.seconds / whole)} ${part.title}`])),
  ];
}

/** @param {number} low @param {number} high */
function likely(low, high) {
  return `likely ${seconds(low)} to ${seconds(high)}`;
}

/** Bars from zero on one scale, each with its interval if it has one. @param {Interval[]} rows */
function intervalPlot(rows) {
  const ends = [0, ...rows.flatMap(({ value, low = value, high = value }) => [low, value, high])];
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const at = (/** @type {number} */ value) => ((value - least) / (most - least || 1)) * 100;
  const between = (/** @type {number} */ a, /** @type {number} */ b) =>
    `left:${Math.min(at(a), at(b))}%;width:${Math.abs(at(b) - at(a))}%`;
  const row = (/** @type {Interval} */ { title, text, tone, value, low, high }) => [
    html("dt", {}, title),
    html(
      "dd",
      { class: "track" },
      html("span", { class: "interval", style: `${between(0, value)};background:var(--${tone})` }),
      html("span", { class: "zero", style: between(0, 0) }, least < 0 && most === 0 && "0"),
      low !== undefined && high !== undefined && html("i", { style: between(low, high) }),
    ),
    html("dd", {}, text),
  ];
  return html("dl", { class: "intervals" }, rows.map(row));
}
