// Who sends to whom, and who waits for whom.
"use strict";
/* exported drawMatrix */

/** Names, titles, places in a cell, and formats. @type {[string, string, number, (value: number) => string][]} */
const matrixMeasures = [
  ["bytes", "Bytes", 3, bytes],
  ["messages", "Messages", 2, count],
  ["waiting", "Waiting", 4, seconds],
];
const pairsListed = 10;

/** @param {HTMLElement} main @param {Run} run @param {URLSearchParams} query */
function drawMatrix(main, run, query) {
  const { groups, cells } = run.picture.matrix;
  const names = run.result.run.location_names;
  const offered = matrixMeasures.filter(([, , place]) => cells.some((cell) => cell[place] > 0));
  const [measure, title, place, format] = offered.find(([name]) => name === query.get("measure")) ?? offered[0];
  const [rowRole, columnRole] = measure === "waiting" ? ["Waited for", "Waiter"] : ["Sender", "Receiver"];
  const filled = cells.filter((cell) => cell[place] > 0).sort((a, b) => b[place] - a[place]);
  const shown = [...new Set(filled.flatMap((cell) => cell.slice(0, 2)))].sort(d3.ascending);
  const nameOf = (/** @type {number} */ group) => [...new Set(groups[group])].map((id) => names[id]).join(" to ");
  const linkOf = (/** @type {number[]} */ [from, to]) =>
    runHref(run, "timeline", { locations: `${groups[from][0]},${groups[to][0]}` });
  const margin = { left: 130, top: 96 };
  const side = Math.max(Math.min(Math.floor(Math.min(620, main.clientWidth - 150) / shown.length), 72), 2);
  const size = side * shown.length;
  // The larger, the further from the ground.
  const isDark = d3.lab(colour("ground")).l < 50;
  const hue = (/** @type {number} */ share) => d3.interpolateCividis(isDark ? share : 1 - share);
  const shade = d3.scaleSequential(hue).domain([0, filled[0][place]]);
  const status = html("p", { class: "details", "aria-live": "polite" });
  let cursor = filled[0].slice(0, 2);

  const describe = (/** @type {number[]} */ [from, to]) => {
    const cell = cells.find((one) => one[0] === from && one[1] === to);
    const amounts = offered.map(([, name, at, write]) => `${name.toLowerCase()} ${write(cell?.[at] ?? 0)}`);
    return [html("b", {}, `From ${nameOf(from)} → ${nameOf(to)}: `), amounts.join(", ")];
  };
  const pairAt = (/** @type {MouseEvent} */ event) => {
    const pair = [event.offsetY - margin.top, event.offsetX - margin.left].map((at) => shown[Math.floor(at / side)]);
    return pair.every((group) => group !== undefined) ? pair : undefined;
  };
  const canvas = html("canvas", {
    class: "matrix",
    tabindex: 0,
    role: "application",
    "aria-label": `${title} between locations. The arrows move, and Enter opens the pair's timeline.`,
    mousemove: (/** @type {MouseEvent} */ event) => {
      const pair = pairAt(event);
      if (pair) showTip(event.clientX, event.clientY, describe(pair));
      else hideTip();
    },
    mouseleave: hideTip,
    click: (/** @type {MouseEvent} */ event) => paint(pairAt(event) ?? cursor),
    keydown: (/** @type {KeyboardEvent} */ event) => {
      /** @type {Record<string, number[]>} */
      const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
      if (event.key === "Enter") location.hash = linkOf(cursor);
      if (!(event.key in moves) || event.altKey) return;
      event.preventDefault();
      paint(cursor.map((group, axis) => shown[shown.indexOf(group) + moves[event.key][axis]] ?? group));
    },
  });

  /** @param {number[]} chosen */
  function paint(chosen) {
    cursor = chosen;
    const context = prepareCanvas(canvas, margin.left + size + 2, margin.top + size + 2);
    const corner = (/** @type {number[]} */ [from, to]) =>
      /** @type {[number, number]} */ ([
        margin.left + shown.indexOf(to) * side,
        margin.top + shown.indexOf(from) * side,
      ]);
    const gap = side >= 10 ? 1 : 0;
    context.fillStyle = colour("panel");
    context.fillRect(margin.left, margin.top, size, size);
    context.textAlign = "center";
    for (const cell of filled) {
      const [x, y] = corner(cell);
      context.fillStyle = shade(cell[place]) ?? "";
      context.fillRect(x, y, side - gap, side - gap);
      context.fillStyle = inkOn(shade(cell[place]) ?? "");
      if (side >= 56) context.fillText(format(cell[place]), x + side / 2, y + side / 2, side - 6);
    }
    context.fillStyle = colour("ink");
    for (let at = 0; at < shown.length; at += Math.ceil(15 / side)) {
      const name = shorten(names[groups[shown[at]][0]], 18);
      context.textAlign = "right";
      context.fillText(name, margin.left - 8, margin.top + (at + 0.5) * side, margin.left - 10);
      context.save();
      context.translate(margin.left + (at + 0.5) * side, margin.top - 6);
      context.rotate(-Math.PI / 2);
      context.textAlign = "left";
      context.fillText(name, 0, 0, margin.top - 8);
      context.restore();
    }
    context.fillStyle = colour("faint");
    context.fillText(`${columnRole} →`, margin.left - 8, margin.top - 34);
    context.fillText(`${rowRole} ↓`, margin.left - 8, margin.top - 16);
    [context.strokeStyle, context.lineWidth] = [colour("blame"), 2];
    context.strokeRect(...corner(cursor), side - gap, side - gap);
    fill(status, describe(cursor), " ", html("a", { href: linkOf(cursor) }, "See their timeline"));
  }

  const options = offered.map(([name, text]) => /** @type {[string, string]} */ ([name, text]));
  const ramp = `background:linear-gradient(to right,${d3.quantize(hue, 8)})`;
  const key = html("p", { class: "ramp" }, format(0), html("span", { style: ramp }), format(filled[0][place]));
  const pairs = filled
    .slice(0, pairsListed)
    .map((cell) => [nameOf(cell[0]), nameOf(cell[1]), html("a", { href: linkOf(cell) }, format(cell[place]))]);
  add(
    main,
    html("h1", {}, measure === "waiting" ? "Who waits for whom" : "Who sends to whom"),
    html("div", { class: "tools" }, choices("measure", options, measure)),
    html("div", { class: "beside" }, html("div", {}, canvas, key), table([rowRole, columnRole, `>${title}`], pairs)),
    status,
    measure !== "waiting" && note("These are the matched point-to-point messages. Collectives show under waiting."),
    groups.some(([first, last]) => first !== last) && note("Each cell is the sum for two groups of neighbours."),
  );
  paint(cursor);
}
