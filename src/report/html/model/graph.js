// The state graph. States stand in a ring, in an order that follows the likeliest transitions.
"use strict";
/* exported stateGraph, toneOfState, letterOfState */

const statesDrawn = 20;
const colouredStates = 7;
const leastProbability = 0.02;

/** @param {number} index Among the chain's states. */
function toneOfState(index) {
  return index < colouredStates ? `series-${index}` : "series-other";
}

/** As in the text report. @param {number} index */
function letterOfState(index) {
  return index < 26 ? String.fromCharCode(65 + index) : "·";
}

/** @param {Chain} chain @param {string[]} names */
function ringOrder(chain, names) {
  const left = new Set(names);
  const order = [];
  for (let state = names[0]; left.delete(state);) {
    order.push(state);
    state = chain.transitions.find((move) => move.from === state && left.has(move.to))?.to ?? [...left][0];
  }
  return order;
}

/** @typedef {{x: number, y: number, radius: number, angle: number}} Disc */

/** The curve of an arrow, and places on it for a label. @param {Disc} from @param {Disc} to @param {number[]} centre Of the ring. */
function arrowBetween(from, to, centre) {
  const rim = (/** @type {Disc} */ disc, /** @type {number} */ angle, /** @type {number} */ gap) => [
    disc.x + (disc.radius + gap) * Math.cos(angle),
    disc.y + (disc.radius + gap) * Math.sin(angle),
  ];
  if (from === to) {
    const at = (/** @type {number} */ turn, /** @type {number} */ gap) => rim(from, from.angle + Math.PI + turn, gap);
    return { d: `M${at(-0.5, 0)}C${at(-0.5, 56)} ${at(0.5, 56)} ${at(0.5, 8)}`, spots: [at(0, 46)] };
  }
  // It bends to one side, to clear the arrow back, and inward, to clear the states between.
  const aside = [(from.x + to.x) / 2 + (to.y - from.y) * 0.13, (from.y + to.y) / 2 - (to.x - from.x) * 0.13];
  const bend = aside.map((value, i) => value + (centre[i] - [from.x + to.x, from.y + to.y][i] / 2) * 0.3);
  const towards = (/** @type {Disc} */ disc) => Math.atan2(bend[1] - disc.y, bend[0] - disc.x);
  const [start, end] = [rim(from, towards(from), 0), rim(to, towards(to), 8)];
  const along = (/** @type {number} */ t) =>
    [0, 1].map((i) => (1 - t) ** 2 * start[i] + 2 * t * (1 - t) * bend[i] + t * t * end[i]);
  return { d: `M${start}Q${bend} ${end}`, spots: [0.5, 0.3, 0.7, 0.12].map(along) };
}

/** @param {Chain} chain @param {number} width @param {(name: string) => void} toggle Selects a state, or lets it go. */
function stateGraph(chain, width, toggle) {
  const states = chain.states.slice(0, statesDrawn);
  const order = ringOrder(
    chain,
    states.map((state) => state.name),
  );
  const height = states.length < 3 ? 220 : Math.min(290 + states.length * 20, 560);
  const reach = states.length === 1 ? [0, 0] : [Math.max(width / 2 - 180, 70), height / 2 - 56];
  const largest = states.length > 10 ? 12 : 22;
  const discs = new Map(
    states.map(({ name, occupancy }) => {
      const angle = Math.PI + (2 * Math.PI * order.indexOf(name)) / order.length;
      const [x, y] = [width / 2 + reach[0] * Math.cos(angle), height / 2 + reach[1] * Math.sin(angle)];
      return [name, { x, y, angle, radius: 13 + largest * Math.sqrt(occupancy) }];
    }),
  );
  const moves = chain.transitions.filter(
    (move) => discs.has(move.from) && discs.has(move.to) && move.probability >= leastProbability,
  );
  const commonest = d3.max(moves, (move) => move.count) ?? 1;
  const discOf = (/** @type {string} */ name) => /** @type {Disc} */ (discs.get(name));
  /** @type {number[][]} */
  const taken = [];
  moves.sort((a, b) => b.count - a.count);
  const arrows = moves.map(({ from, to, probability, count: times }) => {
    const { d, spots } = arrowBetween(discOf(from), discOf(to), [width / 2, height / 2]);
    const tip = tipped(() => `From ${from} to ${to}: ${percent(probability)}, ${count(times, "time")}`);
    const isLabelled = moves.length <= 10 || (times >= commonest / 50 && (moves.length <= 30 || probability >= 0.3));
    const spot = isLabelled && claimSpot(spots, taken);
    return [
      svg("path", {
        class: "edge pointed",
        d,
        style: `stroke-width:${0.7 + 4 * Math.sqrt(times / commonest)}`,
        ...tip,
      }),
      spot && svg("text", { class: "edge-label", x: spot[0], y: spot[1] + 4 }, percent(probability)),
    ];
  });
  const nodes = states.map(({ name, occupancy, visits, mean_holding_s: holding }, index) => {
    const { x, y, radius, angle } = discOf(name);
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    const facts = `${name}: ${percent(occupancy)} of the time, ${count(visits, "visit")} of ${seconds(holding)}`;
    const press = (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      toggle(name);
    };
    const anchor = Math.abs(cos) < 0.2 ? "middle" : cos < 0 ? "end" : "start";
    const outside = { x: x + (radius + 8) * cos, y: y + (radius + 14) * sin + 4, "text-anchor": anchor };
    const ink = inkOn(colour(toneOfState(index)));
    const control = { role: "checkbox", "aria-checked": "false", "aria-label": facts, "data-state": name };
    return svg(
      "g",
      { class: "state", ...control, click: () => toggle(name), keydown: press, ...tipped(() => facts) },
      svg("circle", { cx: x, cy: y, r: radius, style: `fill:var(--${toneOfState(index)})` }),
      svg("text", { x, y: y + 4, "text-anchor": "middle", style: `fill:${ink}` }, letterOfState(index)),
      svg("text", outside, shorten(name, 19)),
    );
  });
  const graph = svg("svg", { class: "chart states", width, height }, arrowHead(), d3.transpose(arrows), nodes);
  moveWithArrows(graph, ".state");
  return graph;
}
