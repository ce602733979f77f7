// A timeline that can be zoomed, moved and asked about, alone or as a part of another view.
"use strict";
/* exported Timeline, fewestRows, wholeRun */

const narrowestSpan = 20;
const fewestRows = 8;
/** A stretch that fills less of the width is too narrow to make out. */
const leastSeenShare = 0.005;

/** @param {Run} run @returns {Shot} */
function wholeRun(run) {
  const { duration, rows } = timelineOf(run);
  const all = d3.range(rows.length);
  return { from: 0, to: duration, rows: all, byFunction: false, showsPath: true, showsDependencies: false };
}

class Timeline {
  /**
   * @param {HTMLElement} parent @param {Run} run @param {Shot} shot
   * @param {{tallest: number, takesWheel?: boolean, length?: number, prefix?: string}} options
   * Unless it takes the wheel, that scrolls the page and zooms only with Ctrl. `length` is how far the axis may reach.
   * The address overrides the shot, and follows it, under names that start with `prefix`.
   */
  constructor(parent, run, shot, options) {
    this.prefix = options.prefix ?? "";
    restoreShot(run, shot, this.prefix);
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
      "aria-label":
        "Timeline. Plus and minus zoom, left and right move, up, down, comma and full stop select, and f follows a wait.",
      "data-key": `${this.prefix}timeline`,
      keydown: (/** @type {KeyboardEvent} */ event) => this.press(event),
      mousemove: (/** @type {MouseEvent} */ event) => this.hover(event),
      mouseleave: hideTip,
      click: (/** @type {MouseEvent} */ event) => this.choose(this.stretchAt(event)),
      dblclick: () => this.follow(),
    });
    this.canvas.addEventListener("wheel", (event) => this.turn(event), { passive: false });
    const drag = () => this.drag(d3.event.dx, d3.event.dy);
    d3.select(/** @type {Element} */ (this.canvas)).call(d3.drag().clickDistance(3).on("drag", drag));
    this.dragged = 0;
    this.details = html("div", { class: "details", "aria-live": "polite" });
    add(parent, this.canvas, timelineLegend(run, shot), this.details);
    this.setSpan(shot.from, shot.to);
    this.frame = this.draw();
    this.explain();
  }

  draw() {
    this.canvas.dataset.rows = rangesText(this.shot.rows);
    return drawShot(this.canvas, this.run, this.shot, this.width, this.options.tallest);
  }

  /** @param {(changes: Query) => void} record Puts the shot in the address. */
  redraw(record = remember) {
    record(queryOfShot(this.run, this.shot, this.prefix));
    cancelAnimationFrame(this.request);
    this.request = requestAnimationFrame(() => (this.frame = this.draw()));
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
      f: () => this.follow(),
      Enter: () => /** @type {HTMLElement | null} */ (this.details.querySelector("a.place"))?.click(),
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
    return stretchAtTime(this.run, row, scale.invert(event.offsetX));
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const stretch = event.buttons ? undefined : this.stretchAt(event);
    if (stretch) showTip(event.clientX, event.clientY, describeStretch(this.run, stretch));
    else hideTip();
  }

  /** @param {Stretch | undefined} stretch */
  choose(stretch) {
    Object.assign(this.shot, { chosen: stretch, felt: undefined });
    this.explain();
    this.redraw();
  }

  /** Where following the choice leads: from a wait to whoever ends it, and from a sum to a wait that can be followed. */
  lead() {
    const { run, shot } = this;
    if (!shot.chosen) return undefined;
    const { peer } = factsOf(run, shot.chosen);
    if (peer === inSum) {
      const wait = nearestWait(run, shot.chosen);
      return wait && { title: "Go to the nearest wait that is drawn exactly", moment: momentOf(run, wait) };
    }
    const work = enderOf(run, shot.chosen)?.stretch;
    return work && { title: `Follow to ${nameLocations(run, [peer])}`, moment: momentOf(run, work, shot.chosen) };
  }

  /** The zoom and the rows stay as they are, if they show where it leads. */
  follow() {
    const moment = this.lead()?.moment;
    if (!moment) return;
    const { run, shot } = this;
    const { from, to, length } = factsOf(run, moment.chosen);
    const isInSight = from < shot.to && to > shot.from && length >= (shot.to - shot.from) * leastSeenShare;
    if (!isInSight) this.setSpan(moment.from, moment.to);
    const wanted = rowsOf(run, moment.locations);
    if (shot.rows.length > fewRows) shot.rows = rowsAround(run, wanted);
    else if (!shot.rows.includes(moment.chosen.row)) shot.rows = [...shot.rows, moment.chosen.row].sort(d3.ascending);
    Object.assign(shot, { chosen: moment.chosen, felt: moment.felt });
    hideTip();
    this.explain();
    this.redraw(rememberAsStep);
    this.canvas.focus({ preventScroll: true });
  }

  /** Fills in the details of what is chosen. */
  explain() {
    const { run } = this;
    const { chosen, felt } = this.shot;
    if (!chosen) return fill(this.details);
    const lead = this.lead();
    const link = runHref(run, "timeline", { select: stretchName(run, chosen) });
    const tools = [
      lead && button(lead.title, () => this.follow(), { "aria-keyshortcuts": "f", title: "Or press f" }),
      html("a", { href: link }, `Link to this ${factsOf(run, chosen).peer >= 0 ? "wait" : "stretch"}`),
    ];
    const waiters = describeWaiters(run, chosen, felt);
    fill(this.details, describeStretch(run, chosen), waiters, html("div", { class: "tools" }, tools));
  }
}
