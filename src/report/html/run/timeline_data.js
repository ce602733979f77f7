// A run's timeline, unpacked, and questions about it.
"use strict";
/* exported activities, fewRows, waitActivity, noPeer, inSum, timelineOf, factsOf, stretchAtTime, labelText, rowsOf,
   rowsAround, rowsOfPlot, spanAround */

/** As diagnosis::Activity. Each has a colour's name and a title. @type {[string, string][]} */
const activities = [
  ["ground", "Not there"],
  ["work", "Work"],
  ["wait", "Waiting for another"],
  ["idle", "Idle"],
  ["overhead", "Transfer or synchronising"],
  ["blocking", "I/O or sleep"],
  ["no-core", "Waiting for a core"],
];
const workActivity = 1;
const waitActivity = 2;
const blockingActivity = 5;
const noCoreActivity = 6;
const colouredFunctions = 7;
const fewRows = 32;
/** In place of a peer: for a stretch that nobody is known to end, and for a part of a cell of sums. */
const [noPeer, inSum] = [-1, -2];

/** Whether it is what the program's own code asked for. @param {Label} label */
function isBusy(label) {
  return label.activity === workActivity || label.activity === blockingActivity;
}

/** @param {Picture["timeline"]} timeline @param {{location: number, packed: string}} packed @returns {Row} */
function unpackRow({ periods, labels, parts }, { location, packed }) {
  const numbers = unpack(packed);
  /** @type {number[][]} */
  const [starts, ends, keys, weights, peers] = [[], [], [], [], []];
  let at = 0;
  for (const [from, to, isExact] of periods) {
    for (let now = from, length; (length = numbers[at++]) > 0; now += length) {
      const label = numbers[at++];
      if (label === 0) continue;
      starts.push(isExact ? now : from);
      ends.push(isExact ? now + length : to);
      keys.push(label);
      weights.push(isExact ? 1 : length / parts);
      peers.push(!isExact ? inSum : labels[label].kind ? numbers[at++] - 1 : noPeer);
    }
  }
  return { members: [location], starts, ends, keys, weights, peers, locations: keys.map(() => location) };
}

/** Where there are many, each moves up to the first row whose locations have ended. @param {Row[]} all */
function shareRows(all) {
  if (all.length <= fewRows) return all;
  /** @type {Row[]} */
  const rows = [];
  for (const row of all) {
    const free = rows.find(({ ends }) => (ends[ends.length - 1] ?? 0) <= (row.starts[0] ?? Infinity));
    if (!free) rows.push(row);
    for (const part of /** @type {const} */ (["members", "starts", "ends", "keys", "weights", "peers", "locations"]))
      if (free) for (const value of row[part]) free[part].push(value);
  }
  return rows;
}

/** @param {Run} run @returns {Unpacked} */
function timelineOf(run) {
  if (run.unpacked) return run.unpacked;
  const { timeline } = run.picture;
  const rows = shareRows(timeline.rows.map((row) => unpackRow(timeline, row)));
  const numbers = unpack(timeline.legs);
  const legs = [];
  for (let at = 0, from = 0; at < numbers.length; at += 3) {
    from += numbers[at + 1];
    legs.push({ location: numbers[at], from, to: from + numbers[at + 2] });
  }
  // Labels come largest first.
  const working = timeline.labels.filter((label) => isBusy(label) && label.site.function);
  return (run.unpacked = {
    rows,
    rowOf: new Map(rows.flatMap((row, index) => row.members.map((location) => [location, index]))),
    legs,
    duration: timeline.periods[timeline.periods.length - 1][1],
    functions: [...new Set(working.map((label) => label.site.function ?? ""))].slice(0, colouredFunctions),
  });
}

/** @param {Run} run @param {Stretch} stretch @returns {Facts} */
function factsOf(run, { row, index }) {
  const { starts, ends, keys, peers, locations } = timelineOf(run).rows[row];
  const [from, to] = [starts[index], ends[index]];
  const label = run.picture.timeline.labels[keys[index]];
  return { location: locations[index], from, to, length: to - from, label, peer: peers[index] };
}

/** @param {Run} run @param {number} row @param {number} time @returns {Stretch | undefined} */
function stretchAtTime(run, row, time) {
  const lane = timelineOf(run).rows[row];
  const index = firstEndingAfter(lane, time);
  return lane.starts[index] <= time ? { row, index } : undefined;
}

/** A few words for a bar. @param {Label} label */
function labelText(label) {
  if (label.activity === workActivity) return label.site.function ?? "";
  if (label.activity === blockingActivity && label.call) return `${label.site.function}: ${label.call}`;
  if (label.activity === noCoreActivity) return activities[noCoreActivity][1];
  if (label.kind === "start_stop" && !label.call) return "not started, or ended";
  return label.call || label.site.function || words(label.kind) || activities[label.activity][1];
}

/** Of those that have one. @param {Run} run @param {number[]} locations */
function rowsOf(run, locations) {
  return [...new Set(locations.flatMap((location) => timelineOf(run).rowOf.get(location) ?? []))];
}

/** All the rows if they are few, and otherwise these with their neighbours. @param {Run} run @param {number[]} wanted */
function rowsAround(run, wanted) {
  const all = timelineOf(run).rows.length;
  if (all <= fewRows) return d3.range(all);
  const near = wanted.flatMap((row) => d3.range(Math.max(row - 2, 0), Math.min(row + 3, all)));
  return [...new Set(near)].sort(d3.ascending);
}

/** The rows of a finding's chain, or else of its locations. @param {Run} run @param {number} finding */
function rowsOfPlot(run, finding) {
  const { chain, waiters } = run.picture.plots[finding];
  const involved = chain.length
    ? [chain[0].latecomer, ...chain.map((link) => link.waiter)]
    : [...run.result.findings[finding].cause.locations.slice(0, 6), ...waiters.slice(0, 6)];
  const found = rowsOf(run, involved);
  return found.length ? found : d3.range(Math.min(timelineOf(run).rows.length, 12));
}

/** With a margin on each side. @param {number} from @param {number} to @param {number} margin A share of its length. */
function spanAround(from, to, margin) {
  return { from: from - (to - from) * margin, to: to + (to - from) * margin };
}
