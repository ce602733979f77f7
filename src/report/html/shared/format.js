// Numbers and names as the text report writes them.
"use strict";
/* exported seconds, nanoseconds, percent, count, bytes, baseName, shorten, words, capital, shellJoin, unpack */

/** @param {number} value @returns {string} */
function seconds(value) {
  if (value < 0) return "-" + seconds(-value);
  if (value >= 99.95) return `${value.toFixed(0)} s`;
  if (value >= 9.995) return `${value.toFixed(1)} s`;
  if (value >= 0.0995 || value === 0) return `${value.toFixed(2)} s`;
  const [scaled, unit] = value >= 0.9995e-3 ? [value * 1e3, "ms"] : [value * 1e6, "µs"];
  return value < 0.9995e-6 ? `${(value * 1e9).toFixed(0)} ns` : `${scaled.toFixed(scaled < 9.95 ? 1 : 0)} ${unit}`;
}

/** @param {number} value */
function nanoseconds(value) {
  return seconds(value / 1e9);
}

/** @param {number} share */
function percent(share) {
  return `${(share * 100).toFixed(share > 0 && share < 0.0095 ? 1 : 0)}%`;
}

/** @param {number} value @param {string} [noun] In the singular. */
function count(value, noun) {
  return value.toLocaleString("en-US") + (noun ? ` ${noun}${value === 1 ? "" : "s"}` : "");
}

/** @param {number} value */
function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 4);
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {string} text @param {number} most */
function shorten(text, most) {
  return text.length <= most ? text : text.slice(0, Math.max(most - 1, 0)) + "…";
}

/** @param {string} name Such as "late_sender" or "slow-master". */
function words(name) {
  return name.replace(/[_-]/g, " ");
}

/** @param {string} text */
function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {string[]} parts */
function shellJoin(parts) {
  return parts.map((part) => (/^[\w+=/.,:@%-]+$/.test(part) ? part : `'${part.replace(/'/g, "'\\''")}'`)).join(" ");
}

/**
 * The reverse of PackedNumbers in ../html_parts.hpp. They may need more than the 32 bits that a shift keeps.
 * @param {string} packed
 */
function unpack(packed) {
  const text = atob(packed);
  /** @type {number[]} */
  const numbers = [];
  for (let at = 0, number = 0, factor = 1; at < text.length; at++) {
    const byte = text.charCodeAt(at);
    number += (byte & 127) * factor;
    factor *= 128;
    if (byte >= 128) continue;
    numbers.push(number);
    number = 0;
    factor = 1;
  }
  return numbers;
}
