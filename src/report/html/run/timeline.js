// A timeline that can be zoomed, moved and asked about, alone or as a part of another view.
"use strict";
/* exported Timeline, drawTimeline, wholeRun */

const narrowestSpan = 20;
const fewestRows = 8;

/** @param {Run} run @returns {Shot} */
function wholeRun(run) {
  const { duration, rows } = timelineOf(run);
  const all = d3.range(rows.length);
  return { from: 0, to: duration, rows: all, byFunction: false, showsPath: true, showsDependencies: false };
}

class Timeline {
  /**
   * @param {HTMLElement} parent @param {Run} run @param {Shot} shot
   * @param {{tallest: number, takesWheel?: boolean, length?: number, changed?: (shot: Shot) => void}} options
   * Unless it takes the wheel, that scrolls the page and zooms only with Ctrl. `length` is how far the axis may reach.
   */
  constructor(parent, run, shot, options) {
    this.run = run;
    this.shot = shot;
    this.options = options;
    this.data = timelineOf(run);
    this.width = parent.clientWidth;
    this.request = 0;
    this.canvas = html("canvas", {
      class: "timeline",
      tabindex: 0,
      role: "application",
      "aria-label": "Timeline. Plus and minus zoom, left and right move, up, down, comma and full stop select.",
      "data-key": "timeline",
      keydown: (/** @type {KeyboardEvent} */ event) => this.press(event),
      mousemove: (/** @type {MouseEvent} */ event) => this.hover(event),
      mouseleave: hideTip,
      click: (/** @type {MouseEvent} */ event) => this.choose(this.stretchAt(event)),
    });
    this.canvas.addEventListener("wheel", (event) => this.turn(event), { passive: false });
    const drag = () => this.drag(d3.event.dx, d3.event.dy);
    d3.select(/** @type {Element} */ (this.canvas)).call(d3.drag().clickDistance(3).on("drag", drag));
    this.dragged = 0;
    this.details = html("div", { class: "details", "aria-live": "polite" });
    add(parent, this.canvas, timelineLegend(run, shot), this.details);
    this.setSpan(shot.from, shot.to);
    this.frame = drawShot(this.canvas, run, shot, this.width, options.tallest);
    if (shot.chosen) this.choose(shot.chosen);
  }

  redraw() {
    this.canvas.dataset.span = `${Math.round(this.shot.from)}:${Math.round(this.shot.to)}`;
    cancelAnimationFrame(this.request);
    this.request = requestAnimationFrame(() => {
      this.frame = drawShot(this.canvas, this.run, this.shot, this.width, this.options.tallest);
      if (this.canvas.isConnected) this.options.changed?.(this.shot);
    });
  }

  /** @param {number} from @param {number} to */
  setSpan(from, to) {
    const whole = this.options.length ?? this.data.duration;
    const length = Math.min(Math.max(to - from, narrowestSpan), whole);
    this.shot.from = Math.max(Math.min(from, whole - length), 0);
    this.shot.to = this.shot.from + length;
    this.canvas.dataset.span = `${Math.round(this.shot.from)}:${Math.round(this.shot.to)}`;
  }

  /** @param {number} factor @param {number} centre A time, which stays in its place. */
  zoom(factor, centre = this.centre()) {
    this.setSpan(centre - (centre - this.shot.from) / factor, centre + (this.shot.to - centre) / factor);
    this.redraw();
  }

  /** The middle of what is chosen if that is in sight, or else of the shot. */
  centre() {
    const { from, to, chosen } = this.shot;
    const row = chosen && this.data.rows[chosen.row];
    const middle = row ? (row.starts[chosen.index] + row.ends[chosen.index]) / 2 : NaN;
    return middle > from && middle < to ? middle : (from + to) / 2;
  }

  /** @param {number} share Of what is shown. */
  shift(share) {
    const { from, to } = this.shot;
    this.setSpan(from + (to - from) * share, to + (to - from) * share);
    this.redraw();
  }

  /** Shows neighbouring rows, as far as there are any. @param {number} first @param {number} wanted */
  setRows(first, wanted) {
    const all = this.data.rows.length;
    const size = Math.min(Math.max(Math.round(wanted), fewestRows), all);
    const start = Math.max(Math.min(Math.round(first), all - size), 0);
    this.shot.rows = d3.range(start, start + size);
    this.redraw();
  }

  /** @param {number} factor @param {number} place The share of the way down that stays where it is. */
  zoomRows(factor, place = 0.5) {
    const { rows, chosen } = this.shot;
    const centre = chosen && place === 0.5 ? chosen.row : rows[0] + rows.length * place;
    this.setRows(centre - (rows.length / factor) * place, rows.length / factor);
  }

  /** @param {number} dx @param {number} dy */
  drag(dx, dy) {
    this.shift(-dx / this.frame.box.width);
    this.dragged += dy / this.frame.pitch;
    const steps = Math.trunc(this.dragged);
    this.dragged -= steps;
    if (steps !== 0 && this.options.takesWheel) this.setRows(this.shot.rows[0] - steps, this.shot.rows.length);
  }

  /** @param {WheelEvent} event */
  turn(event) {
    if (!this.options.takesWheel && !event.ctrlKey) return;
    event.preventDefault();
    const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
    if (event.shiftKey) this.zoomRows(2 ** (-(dy || dx) / 300), event.offsetY / this.canvas.clientHeight);
    else if (Math.abs(dx) > Math.abs(dy)) this.shift(dx / this.frame.box.width);
    else this.zoom(2 ** (-dy / 300), this.frame.scale.invert(Math.max(event.offsetX, this.frame.box.x)));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { rows } = this.shot;
    /** @type {Record<string, () => void>} */
    const actions = {
      "+": () => this.zoom(2),
      "=": () => this.zoom(2),
      "-": () => this.zoom(0.5),
      0: () => this.reset(),
      ArrowLeft: () => this.shift(-0.2),
      ArrowRight: () => this.shift(0.2),
      ArrowUp: () => this.step(-1, 0),
      ArrowDown: () => this.step(1, 0),
      ",": () => this.step(0, -1),
      ".": () => this.step(0, 1),
      PageUp: () => this.setRows(rows[0] - rows.length, rows.length),
      PageDown: () => this.setRows(rows[0] + rows.length, rows.length),
      Enter: () => this.details.querySelector("a")?.click(),
      Escape: () => this.choose(undefined),
    };
    if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  }

  reset() {
    this.setSpan(0, Infinity);
    this.setRows(0, Infinity);
  }

  /** Moves the choice to a neighbour, and keeps it in sight. @param {number} down @param {number} later */
  step(down, later) {
    const { chosen, rows, from, to } = this.shot;
    const neighbour = chosen ? (rows[rows.indexOf(chosen.row) + down] ?? chosen.row + down) : rows[0];
    const row = this.data.rows[neighbour];
    if (!row) return;
    const wanted = chosen && later ? chosen.index + later : firstEndingAfter(row, this.centre());
    const index = Math.min(wanted, row.starts.length - 1);
    if (index < 0) return;
    if (!rows.includes(neighbour)) this.setRows(neighbour - (down > 0 ? rows.length - 1 : 0), rows.length);
    if (row.starts[index] >= to || row.ends[index] <= from) this.shift((row.starts[index] - from) / (to - from) - 0.5);
    this.choose({ row: neighbour, index });
  }

  /** @param {MouseEvent} event */
  stretchAt(event) {
    const { box, pitch, scale } = this.frame;
    const row = this.shot.rows[Math.floor((event.offsetY - box.y) / pitch)];
    if (row === undefined || event.offsetX < box.x) return undefined;
    const time = scale.invert(event.offsetX);
    const index = firstEndingAfter(this.data.rows[row], time);
    return this.data.rows[row].starts[index] <= time ? { row, index } : undefined;
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const stretch = event.buttons ? undefined : this.stretchAt(event);
    if (stretch) showTip(event.clientX, event.clientY, this.describe(stretch));
    else hideTip();
  }

  /** @param {Shot["chosen"]} stretch */
  choose(stretch) {
    this.shot.chosen = stretch;
    fill(this.details, stretch && this.describe(stretch));
    this.redraw();
  }

  /** @param {{row: number, index: number}} stretch @returns {Child} */
  describe({ row, index }) {
    const { locations, starts, ends, keys, weights, peers } = this.data.rows[row];
    const names = this.run.result.run.location_names;
    const line = (/** @type {number} */ i) => {
      const { activity, kind, call, site, folded } = this.run.picture.timeline.labels[keys[i]];
      const what = activity !== waitActivity ? activities[activity][1] : `Waiting (${words(kind)})`;
      const peer = peers[i] >= 0 ? ` until ${names[peers[i]]} acts` : "";
      return html(
        "div",
        {},
        `${peers[i] === -2 ? percent(weights[i]) : nanoseconds(ends[i] - starts[i])} ${what.replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase())}`,
        [peer, call && [" in ", html("code", {}, call)]],
        site.function
          ? [call ? " from " : " in ", placeLink(this.run, site)]
          : activity === workActivity && ", unnamed",
        folded && peers[i] !== -2 && ". It is the sum of many short calls, and its place is approximate.",
      );
    };
    const together = d3.range(d3.bisectLeft(ends, ends[index]), d3.bisectRight(ends, ends[index]));
    const when = peers[index] === -2 ? `the sum of ${nanoseconds(ends[index] - starts[index])} from` : "at";
    return [html("b", {}, `${names[locations[index]]}, ${when} ${nanoseconds(starts[index])}`), together.map(line)];
  }
}

/** What the address asks for. @param {Run} run @param {URLSearchParams} query */
function shotFor(run, query) {
  const shot = wholeRun(run);
  const { rows, rowOf } = timelineOf(run);
  shot.byFunction = query.get("colours") === "functions";
  shot.showsPath = query.get("path") !== "0";
  shot.showsDependencies = query.get("dependencies") !== "0";
  shot.plot = run.picture.plots[Number(query.get("finding")) - 1];
  let wanted = (query.get("locations")?.split(",") ?? []).flatMap((id) => rowOf.get(Number(id)) ?? []);
  if (shot.plot) {
    Object.assign(shot, spanAround(shot.plot.from, shot.plot.to, 0.6));
    wanted = rowsOfPlot(run, Number(query.get("finding")) - 1);
  }
  if (query.has("function") || query.has("line")) {
    shot.place = { function: query.get("function"), file: query.get("file"), line: Number(query.get("line")) };
    shot.chosen = longestAt(run, shot.place);
  }
  if (shot.chosen) {
    const { row, index } = shot.chosen;
    Object.assign(shot, spanAround(rows[row].starts[index], rows[row].ends[index], 8));
    wanted = [row];
  }
  if (wanted.length && rows.length > fewRows) {
    const near = wanted.flatMap((row) => d3.range(Math.max(row - 2, 0), Math.min(row + 3, rows.length)));
    shot.rows = [...new Set(near)].sort(d3.ascending);
  }
  const [from, to, first, last] = ["from", "to", "first", "last"].map((name) => Number(query.get(name) ?? NaN));
  if (from < to) Object.assign(shot, { from, to });
  if (first >= 0 && first <= last && last < rows.length) shot.rows = d3.range(Math.floor(first), Math.floor(last) + 1);
  return shot;
}

/** @param {HTMLElement} main @param {Run} run @param {URLSearchParams} query */
function drawTimeline(main, run, query) {
  const shot = shotFor(run, query);
  const { rows, rowOf, functions, legs } = timelineOf(run);
  const { location_names: names, coverage } = run.result.run;
  const tools = html("div", { class: "tools" });
  add(main, html("h1", {}, "Timeline"), tools);
  let timer = 0;
  const state = () => {
    const [first, last] = [shot.rows[0], shot.rows[shot.rows.length - 1]];
    const range = last - first + 1 === shot.rows.length ? { first, last } : {};
    return { from: Math.round(shot.from), to: Math.round(shot.to), ...range };
  };
  const changed = () => {
    clearTimeout(timer);
    timer = setTimeout(() => tools.isConnected && history.replaceState(null, "", amendQuery(state())), 300);
  };
  const timeline = new Timeline(main, run, shot, {
    tallest: Math.max(innerHeight - 330, 260),
    takesWheel: true,
    changed,
  });
  const toggle = (/** @type {string} */ title, /** @type {string} */ name, /** @type {boolean} */ isOn, on = "1") => {
    const flip = () => void (location.hash = amendQuery({ ...state(), [name]: isOn ? "0" : on }));
    return button(title, flip, { "aria-pressed": String(isOn) });
  };
  add(
    tools,
    button("Zoom in", () => timeline.zoom(2)),
    button("Zoom out", () => timeline.zoom(0.5)),
    rows.length > fewestRows && [
      button("Fewer rows", () => timeline.zoomRows(3)),
      button("More rows", () => timeline.zoomRows(1 / 3)),
    ],
    html("a", { class: "button", href: runHref(run, "timeline"), click: () => timeline.reset() }, "Whole run"),
    functions.length > 0 && toggle("Colour by function", "colours", shot.byFunction, "functions"),
    legs.length > 0 && toggle("Critical path", "path", shot.showsPath),
    legs.length > 0 && toggle("Dependencies", "dependencies", shot.showsDependencies),
    run.picture.plots.map((_, i) =>
      html("a", { class: "button", href: runHref(run, "timeline", { finding: i + 1 }) }, `Finding ${i + 1}`),
    ),
  );
  add(
    main,
    shot.place && note("Only ", placeText(shot.place), " has its colours."),
    note(
      "An arrow comes from the location that ends a wait; zoom in to see them. The wheel or + and - zoom, and with ",
      "Shift the wheel zooms the rows. Drag, or press left and right, to move. Click, or press up, down, comma and ",
      "full stop, to select; Enter then opens the source.",
    ),
    rows.length < rowOf.size && note("Locations that live one after another share a row."),
    rowOf.size < names.length && note(`It shows ${count(rowOf.size)} of the ${count(names.length)} locations.`),
    coverage < 1 && note(`${percent(coverage)} of the run was recorded, in windows that are joined up here.`),
  );
}
