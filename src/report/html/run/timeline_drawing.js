// Draws one shot of a timeline.
"use strict";
/* exported drawShot, timelineLegend */

const axisHeight = 24;
const topMargin = 10;
const mostArrows = 500;

/** The tones of a shot, and each label's. @param {Run} run @param {Shot} shot */
function tonesOf(run, shot) {
  const { functions } = timelineOf(run);
  /** @type {[string, string][]} */
  const entries = shot.byFunction
    ? [
        ...functions.map((name, index) => /** @type {[string, string]} */ ([`series-${index}`, name])),
        ["series-other", "Other work"],
        ["idle", "Not working"],
      ]
    : activities.slice(1);
  const toneOf = run.picture.timeline.labels.map((label) => {
    if (label.activity === 0) return -1;
    if (shot.place && !label.kind && !isSamePlace(label.site, shot.place)) return entries.length;
    if (!shot.byFunction) return label.activity - 1;
    const own = functions.indexOf(label.site.function ?? "");
    return !isBusy(label) ? functions.length + 1 : own < 0 ? functions.length : own;
  });
  entries.push(["rule", "Elsewhere"]);
  return { entries, toneOf };
}

/** @param {Run} run @param {Shot} shot */
function timelineLegend(run, shot) {
  const { entries, toneOf } = tonesOf(run, shot);
  const made = legend(entries.filter((_, tone) => toneOf.includes(tone)));
  if (shot.showsPath && timelineOf(run).legs.length)
    add(made, html("li", {}, html("span", { class: "swatch path" }), "Critical path"));
  if (!run.picture.timeline.periods.every((period) => period[2]))
    add(made, html("li", {}, html("span", { class: "swatch exact" }), "Shown event by event; the rest is sums"));
  return made;
}

/** Where things are on the canvas. */
class Frame {
  /** @param {Run} run @param {Shot} shot @param {number} width @param {number} tallest */
  constructor(run, shot, width, tallest) {
    this.shot = shot;
    this.rows = shot.rows.map((row) => timelineOf(run).rows[row]);
    const nameOf = (/** @type {Row} */ { members }) =>
      shorten(run.result.run.location_names[members[0]], 24) + (members.length > 1 ? ` +${members.length - 1}` : "");
    this.names = this.rows.map(nameOf);
    const longest = d3.max(timelineOf(run).rows, (row) => nameOf(row).length) ?? 0;
    const x = Math.min(Math.round(longest * 7 + 14), width >> 2);
    const pitch = Math.min(tallest / this.rows.length, 38);
    this.pitch = pitch >= 4 ? Math.floor(pitch) : pitch;
    this.box = { x, y: topMargin, width: width - x, height: Math.max(Math.round(this.pitch * this.rows.length), 1) };
    this.scale = d3.scaleLinear().domain([shot.from, shot.to]).range([x, width]);
    this.places = new Map(this.rows.flatMap((row, place) => row.members.map((location) => [location, place])));
  }

  /** It may lie just outside. @param {number} time */
  x(time) {
    return Math.max(Math.min(this.scale(time) ?? 0, this.box.x + this.box.width + 9), this.box.x - 9);
  }

  /** The middle of a row, or nothing if it is not shown. @param {number} location */
  y(location) {
    const place = this.places.get(location);
    return place === undefined ? undefined : topMargin + (place + 0.5) * this.pitch - (this.pitch >= 14 ? 1.5 : 0);
  }

  /** Calls `visit` for each exact stretch that is at least so wide. @param {number} least @param {(row: Row, index: number, left: number, right: number) => void} visit */
  eachWide(least, visit) {
    const { from, to } = this.shot;
    const shortest = (least * (to - from)) / this.box.width;
    for (const row of this.rows) {
      for (let i = firstEndingAfter(row, from); i < row.starts.length && row.starts[i] < to; i++) {
        if (row.peers[i] !== inSum && row.ends[i] - row.starts[i] >= shortest)
          visit(row, i, Math.max(this.x(row.starts[i]), this.box.x), this.x(row.ends[i]));
      }
    }
  }
}

/** Strokes the present path so that it shows on any colour. @param {CanvasRenderingContext2D} context @param {number} width */
function strokeWithHalo(context, width) {
  [context.strokeStyle, context.lineWidth] = [colour("ground"), width + 1.5];
  context.stroke();
  [context.strokeStyle, context.lineWidth] = [colour("ink"), width];
  context.stroke();
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame */
function drawDependencies(context, frame) {
  let left = mostArrows;
  context.beginPath();
  frame.eachWide(5, (row, index, _, x) => {
    const [from, to] = [frame.y(row.peers[index]), frame.y(row.members[0])];
    if (from === undefined || to === undefined || from === to || --left < 0) return;
    const back = from < to ? -5 : 5;
    context.moveTo(x, from);
    context.lineTo(x, to);
    context.moveTo(x - 3, to + back);
    context.lineTo(x, to);
    context.lineTo(x + 3, to + back);
  });
  if (left >= 0) strokeWithHalo(context, 1);
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame @param {Unpacked["legs"]} all */
function drawCriticalPath(context, frame, all) {
  const legs = all.filter((leg) => leg.to > frame.shot.from && leg.from < frame.shot.to);
  const drop = frame.pitch >= 20 ? frame.pitch / 2 - 5 : 0;
  const levels = legs.map((leg) => (frame.y(leg.location) ?? NaN) + drop);
  context.beginPath();
  for (let i = 1; i < legs.length && frame.pitch >= 3; i++) {
    const isWide = [legs[i - 1], legs[i]].every((leg) => frame.x(leg.to) - frame.x(leg.from) >= 4);
    if (!isWide || Number.isNaN(levels[i] + levels[i - 1])) continue;
    context.moveTo(frame.x(legs[i - 1].to), levels[i - 1]);
    context.lineTo(frame.x(legs[i].from), levels[i]);
  }
  [context.strokeStyle, context.lineWidth] = [colour("ink"), 0.75];
  context.stroke();
  context.beginPath();
  let last = { level: NaN, x: 0 };
  legs.forEach((leg, i) => {
    if (Number.isNaN(levels[i]) || (levels[i] === last.level && frame.x(leg.to) < last.x + 0.5)) return;
    if (levels[i] !== last.level || frame.x(leg.from) > last.x + 0.5) context.moveTo(frame.x(leg.from), levels[i]);
    last = { level: levels[i], x: frame.x(leg.to) };
    context.lineTo(last.x, last.level);
  });
  strokeWithHalo(context, frame.pitch >= 8 ? 2.5 : 1.5);
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame @param {Run} run @param {(label: number) => string} inkOf */
function drawLabels(context, frame, run, inkOf) {
  frame.eachWide(44, (row, index, left, right) => {
    const room = Math.floor((right - left - 10) / 7);
    const own = labelText(run.picture.timeline.labels[row.keys[index]]);
    const full = row.peers[index] >= 0 ? `${own}, waiting for ${nameLocations(run, [row.peers[index]])}` : own;
    const text = full.length <= room ? full : shorten(own, room);
    if (text.length < 3) return;
    context.fillStyle = inkOf(row.keys[index]);
    context.fillText(text, left + 5, (frame.y(row.members[0]) ?? 0) - (frame.pitch >= 26 ? 2 : 0), right - left - 8);
  });
}

/** @param {CanvasRenderingContext2D} context @param {Frame} frame @param {number} location @param {number} from @param {number} to */
function outline(context, frame, location, from, to) {
  const y = frame.y(location);
  const height = Math.max(frame.pitch - 3, 5);
  if (y !== undefined) context.rect(frame.x(from), y - height / 2, Math.max(frame.x(to) - frame.x(from), 2), height);
}

/**
 * @param {HTMLCanvasElement} canvas @param {Run} run @param {Shot} shot
 * @param {number} width @param {number} tallest For the rows.
 */
function drawShot(canvas, run, shot, width, tallest) {
  const frame = new Frame(run, shot, width, tallest);
  const { box } = frame;
  const { periods } = run.picture.timeline;
  const context = prepareCanvas(canvas, width, box.y + box.height + axisHeight);
  const { entries, toneOf } = tonesOf(run, shot);
  const tones = entries.map(([tone]) => tone);
  paintLanes(context, box, frame.rows, [shot.from, shot.to], toneOf, tones);
  drawTimeAxis(context, frame.scale, box.y + box.height + 1);
  const stride = Math.ceil((frame.pitch >= 13 ? 13 : 26) / frame.pitch);
  context.fillStyle = colour("ink");
  for (let place = 0; place < frame.rows.length; place += stride)
    context.fillText(frame.names[place], 0, frame.y(frame.rows[place].members[0]) ?? 0, box.x - 8);

  context.beginPath();
  context.rect(box.x, 0, box.width, box.y + box.height + 2);
  context.clip();
  context.fillStyle = colour("accent");
  for (const [from, to, isExact] of periods.length > 1 ? periods : [])
    if (isExact) context.fillRect(frame.x(from), 2, Math.max(frame.x(to) - frame.x(from), 2), 4);
  const inks = tones.map((tone) => inkOn(colour(tone)));
  if (frame.pitch >= 15) drawLabels(context, frame, run, (label) => inks[toneOf[label]]);
  if (shot.showsPath) drawCriticalPath(context, frame, timelineOf(run).legs);
  if (shot.showsDependencies && frame.pitch >= 5) drawDependencies(context, frame);
  context.beginPath();
  for (const link of shot.plot?.chain ?? []) outline(context, frame, link.waiter, link.begin, link.until);
  const [felt, chosen] = [shot.felt, shot.chosen].map((stretch) => stretch && factsOf(run, stretch));
  if (felt) outline(context, frame, felt.location, felt.from, felt.to);
  strokeWithHalo(context, 1.5);
  context.beginPath();
  if (chosen) outline(context, frame, chosen.location, chosen.from, chosen.to);
  strokeWithHalo(context, 3);
  return frame;
}
