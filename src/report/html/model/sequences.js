// Sequences of states, their transforms and their chain. These do what ../../../models/behaviour does, so that the
// command that the page shows gives the model that it shows.
"use strict";
/* exported unpackSequences, applyTransform, optionFor, chainOf, spanOf, clockText */

/** @param {ModelPage} page @returns {Sequence[]} */
function unpackSequences(page) {
  return page.tracks.map(({ name, packed }) => {
    const numbers = unpack(packed);
    /** @type {Sequence} */
    const sequence = { name, states: [], times: [numbers[0]] };
    for (let at = 1, now = numbers[0]; at < numbers.length; at += 2) {
      sequence.states.push(page.result.states[numbers[at]].name);
      sequence.times.push((now += numbers[at + 1]));
    }
    return sequence;
  });
}

/** @param {Sequence[]} sequences @returns {[number, number]} */
function spanOf(sequences) {
  return [d3.min(sequences, (one) => one.times[0]) ?? 0, d3.max(sequences, (one) => one.times[one.states.length]) ?? 0];
}

/** @param {Sequence} sequence @param {number} from @param {number} to @returns {Sequence} */
function clipped({ name, states, times }, from, to) {
  const kept = d3.range(states.length).filter((i) => times[i] < to && (times[i] >= from || times[i + 1] > from));
  const begins = kept.map((i) => Math.max(times[i], from));
  return { name, states: kept.map((i) => states[i]), times: begins.concat(Math.min(times[states.length], to)) };
}

/** @param {Sequence} sequence @param {string[]} run @param {string} whole @returns {Sequence} */
function aggregated({ name, states, times }, run, whole) {
  /** @type {Sequence} */
  const made = { name, states: [], times: [] };
  for (let i = 0; i < states.length;) {
    const matches = run.every((state, offset) => states[i + offset] === state);
    made.states.push(matches ? whole : states[i]);
    made.times.push(times[i]);
    i += matches ? run.length : 1;
  }
  made.times.push(times[states.length]);
  return made;
}

/** @param {Sequence} sequence @param {Set<string>} members @param {string} whole @returns {Sequence} */
function lumped({ name, states, times }, members, whole) {
  const renamed = states.map((state) => (members.has(state) ? whole : state));
  const kept = d3.range(states.length).filter((i) => renamed[i] !== whole || renamed[i - 1] !== whole);
  return { name, states: kept.map((i) => renamed[i]), times: kept.map((i) => times[i]).concat(times[states.length]) };
}

/** @param {Sequence[]} sequences @returns {Chain} */
function chainOf(sequences) {
  /** @type {Map<string, {name: string, visits: number, time: number, exits: number, next: Map<string, number>}>} */
  const sums = new Map();
  for (const { states, times } of sequences) {
    states.forEach((name, i) => {
      const sum = sums.get(name) ?? { name, visits: 0, time: 0, exits: 0, next: new Map() };
      if (sum.visits++ === 0) sums.set(name, sum);
      sum.time += times[i + 1] - times[i];
      if (i + 1 === states.length) return;
      sum.exits++;
      sum.next.set(states[i + 1], (sum.next.get(states[i + 1]) ?? 0) + 1);
    });
  }
  const all = [...sums.values()].sort((a, b) => b.time - a.time);
  const whole = d3.sum(all, (sum) => sum.time) || 1;
  return {
    states: all.map(({ name, visits, time }) => ({
      name,
      visits,
      occupancy: time / whole,
      mean_holding_s: time / visits / 1e9,
    })),
    transitions: all.flatMap(({ name, exits, next }) =>
      [...next]
        .sort((a, b) => b[1] - a[1])
        .map(([to, times]) => ({ from: name, to, count: times, probability: times / exits })),
    ),
  };
}

/** @param {Sequence[]} sequences @param {Transform} transform @returns {Sequence[]} */
function applyTransform(sequences, transform) {
  if (transform.kind === "clip")
    return sequences.map((one) => clipped(one, transform.from, transform.to)).filter((one) => one.states.length);
  if (transform.kind === "aggregate") return sequences.map((one) => aggregated(one, transform.states, transform.name));
  if (transform.kind !== "filter") {
    const members = new Set(transform.states);
    return sequences.map((one) => lumped(one, members, transform.name));
  }
  const { states } = chainOf(sequences);
  const visits = d3.sum(states, (state) => state.visits);
  const rare = states.filter((state) => Math.max(state.occupancy, state.visits / visits) < transform.percent * 0.01);
  return applyTransform(sequences, { kind: "project", states: rare.map((state) => state.name), name: "other" });
}

/** Seconds on the sequences' own clock, to the nanosecond. @param {string} origin @param {number} time */
function clockText(origin, time) {
  const whole = BigInt(origin) + BigInt(Math.round(time));
  const digits = String(whole < 0 ? -whole : whole).padStart(10, "0");
  return `${whole < 0 ? "-" : ""}${digits.slice(0, -9)}.${digits.slice(-9)}`.replace(/\.?0+$/, "");
}

/** The words that ask `culprit model` for it. @param {string} origin @param {Transform} transform */
function optionFor(origin, transform) {
  let value;
  if (transform.kind === "clip") value = `${clockText(origin, transform.from)}:${clockText(origin, transform.to)}`;
  else if (transform.kind === "filter") value = `${transform.percent}%`;
  else if (transform.kind === "aggregate") value = `${transform.states.join(",")}=${transform.name}`;
  else {
    const literal = transform.states.map((state) => state.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    value = `^(${literal.join("|")})$=${transform.name}`;
  }
  return value.startsWith("-") ? [`--${transform.kind}=${value}`] : [`--${transform.kind}`, value];
}
