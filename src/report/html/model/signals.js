// Chitra's three views of a sequence as a signal: by time, by event and by frequency.
"use strict";
/* exported addTimeView, addEventView, addFrequencyView */

const signalMargin = 130;
const eventsShown = 120;
const levelsShown = 12;

/**
 * Lets a span be dragged out.
 * @param {SVGElement} chart @param {[[number, number], [number, number]]} extent @param {(from: number, to: number) => void} chosen In pixels.
 */
function addBrush(chart, extent, chosen) {
  const brush = d3.brushX().extent(extent);
  brush.on("end", () => d3.event.selection && chosen(d3.event.selection[0], d3.event.selection[1]));
  d3.select(chart.appendChild(svg("g", { class: "brush" }))).call(brush);
}

/** @param {HTMLElement} parent @param {Sequence[]} sequences @param {Chain} chain @param {(from: number, to: number) => void} clip */
function addTimeView(parent, sequences, chain, clip) {
  const numbers = new Map(chain.states.map((state, index) => [state.name, Math.min(index, colouredStates)]));
  const lanes = sequences.map(({ states, times }) => ({
    starts: times.slice(0, -1),
    ends: times.slice(1),
    keys: states.map((state) => numbers.get(state) ?? 0),
  }));
  const width = parent.clientWidth;
  const box = { x: signalMargin, y: 6, width: width - signalMargin, height: Math.min(lanes.length * 40, 280) };
  const span = spanOf(sequences);
  const scale = d3.scaleLinear(span, [box.x, width]);
  const canvas = html("canvas", { role: "img", "aria-label": "The states of each sequence over time" });
  const context = prepareCanvas(canvas, width, box.height + 32);
  const tones = d3.range(colouredStates + 1);
  paintLanes(context, box, lanes, span, tones, tones.map(toneOfState));
  drawTimeAxis(context, scale, box.y + box.height + 1);
  const pitch = box.height / lanes.length;
  context.fillStyle = colour("ink");
  for (let row = 0; row < lanes.length; row += Math.ceil(16 / pitch))
    context.fillText(shorten(baseName(sequences[row].name), 18), 0, box.y + (row + 0.5) * pitch, box.x - 8);
  const cover = svg("svg", { width, height: box.height + box.y });
  add(parent, html("div", { class: "covered by-time" }, canvas, cover));
  addBrush(
    cover,
    [
      [box.x, box.y],
      [width, box.y + box.height],
    ],
    (from, to) => clip(scale.invert(from), scale.invert(to)),
  );
}

/** @param {HTMLElement} parent @param {Sequence[]} sequences @param {Chain} chain @param {(from: number, to: number) => void} clip */
function addEventView(parent, sequences, chain, clip) {
  const width = parent.clientWidth;
  const levels = chain.states.slice(0, levelsShown).map((state) => state.name);
  const rows = levels.length + (chain.states.length > levelsShown ? 1 : 0);
  const bottom = rows * 18 + 8;
  const chart = svg("svg", { class: "chart by-event", width, height: bottom + 26 });
  const which = html(
    "select",
    { change: () => draw(), "aria-label": "Sequence" },
    sequences.map(({ name }) => html("option", {}, shorten(name, 50))),
  );
  which.selectedIndex = d3.scan(sequences, (a, b) => b.states.length - a.states.length) ?? 0;
  const start = html("input", { type: "range", min: 0, value: 0, input: () => draw() });
  add(
    parent,
    html("div", { class: "tools" }, sequences.length > 1 && which, html("label", {}, "From visit ", start)),
    chart,
  );

  function draw() {
    const { states, times } = sequences[which.selectedIndex];
    start.max = String(Math.max(states.length - eventsShown, 0));
    const first = start.valueAsNumber;
    const visits = d3.range(first, Math.min(first + eventsShown, states.length));
    const scale = d3.scaleLinear([first - 0.5, first + visits.length - 0.5], [signalMargin, width - 12]);
    const levelOf = (/** @type {number} */ visit) =>
      levels.includes(states[visit]) ? levels.indexOf(states[visit]) : levelsShown;
    const at = (/** @type {number} */ visit) =>
      /** @type {[number, number]} */ ([scale(visit) ?? 0, 12 + levelOf(visit) * 18]);
    const axis = svg("g", { class: "axis", transform: `translate(0,${bottom})` });
    d3.select(axis).call(
      d3.axisBottom(scale).tickValues(scale.ticks().filter(Number.isInteger)).tickFormat(d3.format(",d")),
    );
    fill(
      chart,
      axis,
      d3.range(rows).map((row) => svg("text", { y: 16 + row * 18 }, shorten(levels[row] ?? "(the others)", 18))),
      svg("path", { class: "edge", d: d3.line()(visits.map(at)) ?? "" }),
      visits.map((visit) =>
        svg("circle", {
          cx: at(visit)[0],
          cy: at(visit)[1],
          r: 3.5,
          style: `fill:var(--${toneOfState(levelOf(visit))})`,
        }),
      ),
    );
    addBrush(
      chart,
      [
        [signalMargin, 0],
        [width - 12, bottom],
      ],
      (from, to) => clip(times[Math.ceil(scale.invert(from))], times[Math.floor(scale.invert(to)) + 1]),
    );
  }
  draw();
}

/** @param {HTMLElement} parent @param {Band[]} bands @param {number | null} period In seconds, if there is one. */
function addFrequencyView(parent, bands, period) {
  const width = parent.clientWidth;
  const bottom = 130;
  const scale = d3.scaleLog([bands[0].hertz / 1.05, bands[bands.length - 1].hertz * 1.05], [signalMargin, width - 12]);
  const x = (/** @type {number} */ hertz) => scale(hertz) ?? 0;
  const axis = svg("g", { class: "axis", transform: `translate(0,${bottom})` });
  const ticks = scale.ticks().filter((tick) => /^[125]/.test(tick.toExponential(0)));
  const inHertz = (/** @type {d3.NumberValue} */ hertz) =>
    d3
      .format("~s")(hertz)
      .replace(/(\D?)$/, " $1Hz");
  d3.select(axis).call(d3.axisBottom(scale).tickValues(ticks).tickFormat(inHertz));
  const wide = Math.max(((width - signalMargin) / bands.length) * 0.8, 1);
  const bars = bands.map(({ hertz, power }) => {
    const text = `Every ${seconds(1 / hertz)}: ${percent(power)} of the strongest`;
    const box = { x: x(hertz) - wide / 2, width: wide, y: bottom - 1 - power * 105, height: power * 105 + 1 };
    return svg("rect", { class: "power", ...box, role: "img", "aria-label": text, ...tipped(() => text) });
  });
  const mark = period !== null && [
    svg("line", { class: "guide", x1: x(1 / period), x2: x(1 / period), y1: 16, y2: bottom }),
    svg("text", { x: x(1 / period), y: 11, "text-anchor": "middle" }, `period ${seconds(period)}`),
  ];
  const title = svg("text", { y: bottom / 2 + 10 }, "Power");
  const chart = svg("svg", { class: "chart by-frequency", width, height: bottom + 26 }, axis, title, bars, mark);
  moveWithArrows(chart, ".power");
  add(parent, chart);
}
