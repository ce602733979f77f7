// Who sends to whom, and who waits for whom.
"use strict";
/* exported drawMatrix */

/** Names, titles, places in a cell, and formats. @type {[string, string, number, (value: number) => string][]} */
const matrixMeasures = [
  ["waiting", "Waiting", 4, seconds],
  ["bytes", "Bytes", 3, bytes],
  ["messages", "Messages", 2, count],
];
const pairsListed = 10;
/** The width of the bars beside the rows. */
const blameWidth = 56;

/** @param {HTMLElement} main @param {Run} run @param {URLSearchParams} query */
function drawMatrix(main, run, query) {
  const { groups, cells } = run.picture.matrix;
  const names = run.result.run.location_names;
  const offered = matrixMeasures.filter(([, , place]) => cells.some((cell) => cell[place] > 0));
  const [measure, title, place, format] = offered.find(([name]) => name === query.get("measure")) ?? offered[0];
  const [rowRole, columnRole] = measure === "waiting" ? ["Waited for", "Waiter"] : ["Sender", "Receiver"];
  // A location that only passes a delay on is waited for as long as its cause is, so the cells alone would mislead.
  const showsBlame = measure === "waiting" && hasRanking(run);
  const locations = showsBlame ? locationsOf(run) : [];
  const blames = groups.map(([first, last]) => d3.sum(locations.slice(first, last + 1), (one) => one.blame));
  const filled = cells.filter((cell) => cell[place] > 0);
  filled.sort((a, b) => blames[b[0]] - blames[a[0]] || b[place] - a[place]);
  const largest = d3.max(filled, (cell) => cell[place]) ?? 0;
  const shown = [...new Set(filled.flatMap((cell) => cell.slice(0, 2)))].sort(d3.ascending);
  const nameOf = (/** @type {number} */ group) => [...new Set(groups[group])].map((id) => names[id]).join(" to ");
  const rangeOf = (/** @type {number} */ group) => [...new Set(groups[group])].join("-");
  const linkOf = (/** @type {number[]} */ [from, to]) =>
    runHref(run, "timeline", { for: rangeOf(from), waiter: rangeOf(to) });
  const margin = { left: main.clientWidth < 600 ? 84 : 130, top: 96, right: showsBlame ? blameWidth + 8 : 2 };
  const room = Math.min(620, main.clientWidth - margin.left - margin.right);
  const side = Math.max(Math.min(Math.floor(room / shown.length), 72), 1);
  const size = side * shown.length;
  // The larger, the further from the ground.
  const isDark = d3.lab(colour("ground")).l < 50;
  const hue = (/** @type {number} */ share) => d3.interpolateCividis(isDark ? share : 1 - share);
  const shade = d3.scaleSequential(hue).domain([0, largest]);
  const status = html("p", { class: "details", "aria-live": "polite" });
  const asked = (query.get("cell") ?? "").split(",").map(Number);
  let cursor = asked.length === 2 && asked.every((group) => shown.includes(group)) ? asked : filled[0].slice(0, 2);
  const choose = (/** @type {number[]} */ pair) => {
    paint(pair);
    remember({ cell: pair.join(",") });
  };

  const describe = (/** @type {number[]} */ [from, to]) => {
    const cell = cells.find((one) => one[0] === from && one[1] === to);
    const amounts = offered.map(([, name, at, write]) => `${name.toLowerCase()} ${write(cell?.[at] ?? 0)}`);
    const [first, second] = [nameOf(from), nameOf(to)];
    const pair = measure === "waiting" ? `${capital(second)} waits for ${first}` : `From ${first} to ${second}`;
    return [html("b", {}, `${pair}: `), `${amounts.join(", ")}.`];
  };
  const pairAt = (/** @type {MouseEvent} */ event) => {
    const pair = [event.offsetY - margin.top, event.offsetX - margin.left].map((at) => shown[Math.floor(at / side)]);
    return pair.every((group) => group !== undefined) ? pair : undefined;
  };
  const canvas = html("canvas", {
    class: "matrix",
    tabindex: 0,
    role: "application",
    "data-key": "matrix",
    "aria-label": `${title} between locations. The arrows move, and Enter opens the pair's timeline.`,
    mousemove: (/** @type {MouseEvent} */ event) => {
      const pair = pairAt(event);
      if (pair) showTip(event.clientX, event.clientY, describe(pair));
      else hideTip();
    },
    mouseleave: hideTip,
    click: (/** @type {MouseEvent} */ event) => choose(pairAt(event) ?? cursor),
    keydown: (/** @type {KeyboardEvent} */ event) => {
      /** @type {Record<string, number[]>} */
      const moves = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
      if (event.key === "Enter") go(linkOf(cursor));
      if (!(event.key in moves) || event.altKey) return;
      event.preventDefault();
      choose(cursor.map((group, axis) => shown[shown.indexOf(group) + moves[event.key][axis]] ?? group));
    },
  });

  /** @param {CanvasRenderingContext2D} context */
  function paintBlame(context) {
    const [left, most] = [margin.left + size + 6, d3.max(blames) || 1];
    const height = Math.min(Math.max(side - 1, 2), 16);
    context.fillStyle = colour("blame");
    shown.forEach((group, at) =>
      context.fillRect(left, margin.top + (at + 0.5) * side - height / 2, (blames[group] / most) * blameWidth, height),
    );
    context.textAlign = "left";
    context.fillText("Blame", left, margin.top - 12);
  }

  /** @param {number[]} chosen */
  function paint(chosen) {
    cursor = chosen;
    const context = prepareCanvas(canvas, margin.left + size + margin.right, margin.top + size + 2);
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
    if (showsBlame) paintBlame(context);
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
    context.fillText(`${columnRole} →`, margin.left - 8, margin.top - 34, margin.left - 10);
    context.fillText(`${rowRole} ↓`, margin.left - 8, margin.top - 16, margin.left - 10);
    [context.strokeStyle, context.lineWidth] = [colour("blame"), 2];
    context.strokeRect(...corner(cursor), side - gap, side - gap);
    fill(status, describe(cursor), " ", html("a", { href: linkOf(cursor) }, "See their timeline"));
  }

  const options = offered.map(([name, text]) => /** @type {[string, string]} */ ([name, text]));
  const ramp = `background:linear-gradient(to right,${d3.quantize(hue, 8)})`;
  const key = html("p", { class: "ramp" }, format(0), html("span", { style: ramp }), format(largest));
  const heads = [rowRole, ...(showsBlame ? [">Its blame"] : []), columnRole, `>${title}`];
  const pairs = filled
    .slice(0, pairsListed)
    .map((cell) => [
      nameOf(cell[0]),
      ...(showsBlame ? [seconds(blames[cell[0]])] : []),
      nameOf(cell[1]),
      html("a", { href: linkOf(cell) }, format(cell[place])),
    ]);
  add(
    main,
    html("h1", {}, measure === "waiting" ? "Who waits for whom" : "Who sends to whom"),
    html("div", { class: "tools" }, choices("measure", options, measure)),
    showsBlame &&
      html("p", {}, blameSentence(run), " ", html("a", { href: runHref(run, "locations") }, "See every location")),
    status,
    html("div", { class: "beside" }, html("div", {}, canvas, key), table(heads, pairs)),
    showsBlame &&
      note(
        "A cell is the time for which one location waits directly for another, so it is also large if that other is ",
        "itself held up. Blame goes to where a delay starts, and the list is in its order.",
      ),
    measure !== "waiting" && note("These are the matched point-to-point messages. Collectives show under waiting."),
    groups.some(([first, last]) => first !== last) && note("Each cell is the sum for two groups of neighbours."),
  );
  paint(cursor);
}
