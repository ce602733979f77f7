// Trees and two-sided graphs: cards that the browser lays text out in, over curves.
"use strict";
/* exported treeDiagram, pairDiagram, arrowHead, claimSpot */

/**
 * @typedef {object} Card
 * @property {string} title
 * @property {Child} [detail]
 * @property {string} [state] A class: "taken", "refused" or "passed".
 * @property {string} [link]
 * @property {Child} [tip]
 */

const cardHeight = 46;
const cardPitch = 56;
/** In less room than this, cards side by side are too narrow for one line of text. */
const narrowestPair = 600;
const narrowestLevel = 190;
const outlineIndent = 14;

/** @param {Card} card @param {number} x @param {number} y @param {number} width @param {number} height A taller card wraps its text. */
function placeCard(card, x, y, width, height = cardHeight) {
  return html(
    card.link ? "a" : "div",
    {
      class: `card ${card.state ?? ""} ${height > cardHeight ? "tall" : ""}`,
      href: card.link,
      style: `left:${x}px;top:${y}px;width:${width}px;height:${height}px`,
      ...tipped(() => [html("b", {}, card.title), card.tip && html("div", {}, card.tip)]),
    },
    html("b", {}, card.title),
    html("span", {}, card.detail),
  );
}

/** @param {number} x1 @param {number} y1 @param {number} x2 @param {number} y2 */
function curveBetween(x1, y1, x2, y2) {
  return d3.linkHorizontal()({ source: [x1, y1 + cardHeight / 2], target: [x2, y2 + cardHeight / 2] }) ?? "";
}

/** The first of the spots at which a short label would cover no other. @param {number[][]} spots @param {number[][]} taken */
function claimSpot(spots, taken) {
  const free = spots.find(([x, y]) =>
    taken.every((other) => Math.abs(x - other[0]) > 46 || Math.abs(y - other[1]) > 15),
  );
  if (free) taken.push(free);
  return free;
}

/** The marker that `marker-end: url(#arrow)` means. */
function arrowHead() {
  const size = { markerWidth: 12, markerHeight: 12, markerUnits: "userSpaceOnUse", viewBox: "0 0 10 10" };
  const marker = { id: "arrow", refX: 4, refY: 5, orient: "auto", ...size };
  return svg("marker", marker, svg("path", { d: "M0,0L10,5L0,10z", class: "arrow" }));
}

/** @param {Element} parent @param {number} width @param {number} height @param {Child} curves @param {Child} cards */
function addDiagram(parent, width, height, curves, cards) {
  const sheet = html("div", { style: `width:${width}px;height:${height}px` }, svg("svg", { width, height }, curves));
  add(sheet, cards);
  moveWithArrows(sheet, ".card");
  add(parent, html("div", { class: "diagram" }, sheet));
}

/**
 * From left to right, with each parent level with its first child. Without the room for that it is an outline, with
 * each card on a line of its own.
 * @param {Element} parent @param {(Card & {parent: number | null})[]} nodes Several may be roots.
 */
function treeDiagram(parent, nodes) {
  const children = (/** @type {number} */ id) => d3.range(nodes.length).filter((i) => (nodes[i].parent ?? -1) === id);
  const root = d3.hierarchy(-1, children);
  const isOutline = parent.clientWidth < root.height * narrowestLevel;
  const step = isOutline
    ? Math.min(outlineIndent, parent.clientWidth / 2 / root.height)
    : Math.min(parent.clientWidth / root.height, 330);
  const width = isOutline ? Math.min(parent.clientWidth - (root.height - 1) * step, narrowestPair) : step - 34;
  /** @type {Map<number, number[]>} */
  const corners = new Map();
  let leaves = 0;
  root.eachBefore((node) => {
    corners.set(node.data, [(node.depth - 1) * step, leaves * cardPitch]);
    if (isOutline ? node.depth > 0 : !node.children) leaves++;
  });
  const corner = (/** @type {number} */ id) => corners.get(id) ?? [0, 0];
  const curves = nodes.map((node, id) => {
    if (node.parent === null) return null;
    const [[x1, y1], [x2, y2]] = [corner(node.parent), corner(id)];
    const elbow = `M${x1 + step / 2},${y1 + cardHeight}V${y2 + cardHeight / 2}H${x2}`;
    const d = isOutline ? elbow : curveBetween(x1 + width, y1, x2, y2);
    return svg("path", { class: `edge ${node.state ?? ""}`, d });
  });
  const cards = nodes.map((node, id) => placeCard(node, corner(id)[0], corner(id)[1], width));
  addDiagram(parent, (root.height - 1) * step + width, leaves * cardPitch, curves, cards);
}

/**
 * Arrows from cards on the left to cards on the right. Cards with the same title and detail are one.
 * @param {Element} parent @param {[string, string]} heads
 * @param {{from: Card, to: Card, weight: number, label: string, state?: string}[]} arrows
 */
function pairDiagram(parent, heads, arrows) {
  const whole = Math.min(parent.clientWidth, 1000);
  const [width, tallness] = whole < narrowestPair ? [whole * 0.4, 2 * cardHeight] : [whole * 0.32, cardHeight];
  const pitch = tallness + cardPitch - cardHeight;
  /** @type {Map<string, Card>[]} */
  const sides = [new Map(), new Map()];
  const topOf = (/** @type {number} */ side, /** @type {Card} */ card) => {
    const key = `${card.title}\n${card.detail}`;
    return 26 + [...sides[side].set(key, card).keys()].indexOf(key) * pitch;
  };
  const most = d3.max(arrows, (arrow) => arrow.weight) || 1;
  /** @type {number[][]} */
  const taken = [];
  const curves = arrows.map((arrow) => {
    const [y1, y2] = [topOf(0, arrow.from), topOf(1, arrow.to)];
    const d = curveBetween(width, y1, whole - width - 8, y2);
    const style = `stroke-width:${1.5 + (5 * arrow.weight) / most}`;
    const along = (/** @type {number} */ t) => [
      width + (whole - 2 * width) * (1.5 * t * (1 - t) + t ** 3),
      y1 + (y2 - y1) * t * t * (3 - 2 * t) + cardHeight / 2,
    ];
    const spot = claimSpot([0.5, 0.25, 0.75].map(along), taken);
    return [
      svg("path", { class: `edge pointed ${arrow.state ?? ""}`, d, style, ...tipped(() => arrow.label) }),
      spot && svg("text", { class: "edge-label", x: spot[0], y: spot[1] + 4 }, arrow.label),
    ];
  });
  const titles = heads.map((head, side) => svg("text", { class: "head", x: side * (whole - width), y: 14 }, head));
  const cards = sides.map((all, side) =>
    [...all.values()].map((card) => placeCard(card, side * (whole - width), topOf(side, card), width, tallness)),
  );
  const height = 26 + Math.max(sides[0].size, sides[1].size) * pitch;
  addDiagram(parent, whole, height, [arrowHead(), titles, d3.transpose(curves)], cards);
}
