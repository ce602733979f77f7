// Paints any number of stretches on any number of lanes. Each pixel shows the shares of all that falls in it, so
// nothing is dropped for being short.
"use strict";
/* exported paintLanes, drawTimeAxis, firstEndingAfter, prepareCanvas */

/** @param {Lane} lane @param {number} time */
function firstEndingAfter(lane, time) {
  return d3.bisectRight(lane.ends, time);
}

/** Sizes it for the screen, and returns a context that counts in the page's pixels. @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
function prepareCanvas(canvas, width, height) {
  const density = Math.min(Math.ceil(devicePixelRatio), 2);
  [canvas.width, canvas.height] = [width * density, height * density];
  [canvas.style.width, canvas.style.height] = [`${width}px`, `${height}px`];
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(density, density);
  context.imageSmoothingEnabled = false;
  context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

/**
 * Adds to `shares`, which has a run of `width` for each tone.
 * @param {Lane} lane @param {number} from @param {number} to @param {number[]} toneOf
 * @param {Float32Array} shares @param {number} width
 */
function spreadLane(lane, from, to, toneOf, shares, width) {
  const scale = width / (to - from);
  for (let i = firstEndingAfter(lane, from); i < lane.starts.length && lane.starts[i] < to; i++) {
    const tone = toneOf[lane.keys[i]];
    if (tone < 0) continue;
    const weight = lane.weights ? lane.weights[i] : 1;
    const left = Math.max((lane.starts[i] - from) * scale, 0);
    const right = Math.min((lane.ends[i] - from) * scale, width);
    for (let x = Math.floor(left); x < right; x++)
      shares[tone * width + x] += weight * (Math.min(right, x + 1) - Math.max(left, x));
  }
}

/**
 * A tall lane stacks the tones in each column. Thin ones, and those that share a line of pixels, blend them.
 * @param {CanvasRenderingContext2D} context @param {{x: number, y: number, width: number, height: number}} box
 * @param {Lane[]} lanes @param {[number, number]} span
 * @param {number[]} toneOf For each key, an index into `tones`, or -1 for nothing. @param {string[]} tones Colours' names.
 */
function paintLanes(context, box, lanes, [from, to], toneOf, tones) {
  const { width, height } = box;
  const palette = tones.map((tone) => d3.rgb(colour(tone)));
  const ground = d3.rgb(colour("ground"));
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const pixel = (/** @type {number} */ r, /** @type {number} */ g, /** @type {number} */ b) =>
    (255 << 24) | (b << 16) | (g << 8) | r;
  const shares = new Float32Array(tones.length * width);
  const bands = Math.min(lanes.length, height);
  for (let band = 0; band < bands; band++) {
    const cut = (/** @type {number} */ whole) => [band, band + 1].map((at) => Math.round((at * whole) / bands));
    const own = lanes.slice(...cut(lanes.length));
    shares.fill(0);
    for (const lane of own) spreadLane(lane, from, to, toneOf, shares, width);
    const [top, end] = cut(height);
    const pitch = height / bands;
    const bottom = end - (pitch >= 14 ? 3 : pitch >= 5 ? 1 : 0);
    for (let x = 0; x < width; x++) {
      let { r, g, b } = ground;
      for (let tone = 0, sum = 0, y = bottom; tone < palette.length; tone++) {
        const share = shares[tone * width + x] / own.length;
        if (share === 0) continue;
        const paint = palette[tone];
        sum += share;
        r += share * (paint.r - ground.r);
        g += share * (paint.g - ground.g);
        b += share * (paint.b - ground.b);
        const until = Math.max(Math.round(bottom - sum * (bottom - top)), top);
        while (pitch >= 8 && y > until) pixels[--y * width + x] = pixel(paint.r, paint.g, paint.b);
      }
      for (let y = top; pitch < 8 && y < bottom; y++) pixels[y * width + x] = pixel(r + 0.5, g + 0.5, b + 0.5);
    }
  }
  const sheet = html("canvas", { width, height });
  sheet.getContext("2d")?.putImageData(image, 0, 0);
  context.drawImage(sheet, box.x, box.y);
}

/** @param {CanvasRenderingContext2D} context @param {d3.ScaleLinear<number, number>} scale From nanoseconds. @param {number} y */
function drawTimeAxis(context, scale, y) {
  const [left, right] = scale.range();
  const ticks = scale.ticks(Math.max((right - left) / 120, 2));
  const last = Math.abs(scale.domain()[1]);
  const [factor, unit] = last >= 1e9 ? [1e9, "s"] : last >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  const places = Math.min(Math.max(Math.ceil(-Math.log10((ticks[1] - ticks[0] || factor) / factor) - 1e-6), 0), 9);
  context.fillStyle = colour("faint");
  for (const tick of ticks) {
    const x = Math.round(scale(tick) ?? 0);
    context.textAlign = x > right - 36 ? "right" : x < left + 20 ? "left" : "center";
    context.fillRect(Math.min(x, right - 1), y, 1, 4);
    context.fillText(`${(tick / factor).toFixed(places)} ${unit}`, x, y + 13);
  }
  context.textAlign = "left";
}
