// The periodogram of sequences that the page has transformed.
"use strict";
/* exported bandsOf */

const longestSignal = 1 << 14;
const pointsForVisit = 4;
const mostSignals = 48;
const statesInSpectrum = 4;
const bandCount = 72;

/** The Fourier transform, in place. Its length is a power of two. @param {Float64Array} real @param {Float64Array} imaginary */
function fourier(real, imaginary) {
  const size = real.length;
  for (let i = 1, j = 0; i < size; i++) {
    let bit = size >> 1;
    for (; j & bit; bit >>= 1) j ^= bit;
    j ^= bit;
    if (i < j) for (const part of [real, imaginary]) [part[i], part[j]] = [part[j], part[i]];
  }
  for (let half = 1; half < size; half *= 2) {
    for (let k = 0; k < half; k++) {
      const [cos, sin] = [Math.cos((Math.PI * k) / half), -Math.sin((Math.PI * k) / half)];
      for (let i = k, j = k + half; i < size; i += 2 * half, j += 2 * half) {
        const re = real[j] * cos - imaginary[j] * sin;
        const im = real[j] * sin + imaginary[j] * cos;
        real[j] = real[i] - re;
        imaginary[j] = imaginary[i] - im;
        real[i] += re;
        imaginary[i] += im;
      }
    }
  }
}

/**
 * The share of each step that is in the state. With no state given, 1 where a visit begins.
 * @param {Sequence} sequence @param {string | null} state @param {number} step @param {number} length
 */
function signalOf({ states, times }, state, step, length) {
  const signal = new Float64Array(length);
  for (let i = 0; i < states.length && times[i] - times[0] < step * length; i++) {
    if (state !== null && states[i] !== state) continue;
    const begin = (times[i] - times[0]) / step;
    const end = Math.min(state === null ? begin + pointsForVisit / 2 : (times[i + 1] - times[0]) / step, length);
    for (let at = Math.floor(begin); at < end; at++) signal[at] += Math.min(end, at + 1) - Math.max(begin, at);
  }
  return signal;
}

/** From the start of the liveliest sequences. @param {Sequence[]} sequences @param {Chain} chain @returns {Band[]} */
function bandsOf(sequences, chain) {
  const lengthOf = (/** @type {Sequence} */ { times }) => times[times.length - 1] - times[0];
  const step = d3.sum(sequences, lengthOf) / d3.sum(chain.states, (state) => state.visits) / pointsForVisit;
  const lively = [...sequences].sort((a, b) => b.states.length - a.states.length);
  const length = Math.min(Math.floor(lengthOf(lively[0]) / step), longestSignal);
  if (!(length >= 4 * pointsForVisit)) return [];
  const size = 2 ** Math.ceil(Math.log2(length));
  const states = chain.states.length > 1 ? chain.states.slice(0, statesInSpectrum).map((one) => one.name) : [null];
  const power = new Float64Array(size);
  for (const sequence of lively.slice(0, mostSignals / states.length)) {
    const own = Math.min(Math.floor(lengthOf(sequence) / step), length);
    for (const state of own * 4 < length ? [] : states) {
      const signal = signalOf(sequence, state, step, own);
      const mean = d3.mean(signal) ?? 0;
      const [real, imaginary] = [new Float64Array(2 * size), new Float64Array(2 * size)];
      signal.forEach((value, at) => (real[at] = (value - mean) * Math.sin((Math.PI * (at + 0.5)) / own) ** 2));
      fourier(real, imaginary);
      for (let i = 0; i < size; i++) power[i] += real[i] ** 2 + imaginary[i] ** 2;
    }
  }
  const lowest = (2 * size) / length;
  const width = (size / lowest) ** (1 / bandCount);
  const bands = d3.range(bandCount).map((band) => {
    const from = lowest * width ** band;
    const inside = power.subarray(Math.round(from), Math.round(from * width) + 1);
    return { hertz: (from * Math.sqrt(width) * 1e9) / step / (2 * size), power: (d3.mean(inside) ?? 0) * from };
  });
  const most = d3.max(bands, (band) => band.power) || 1;
  return bands.map(({ hertz, power: own }) => ({ hertz, power: own / most }));
}
