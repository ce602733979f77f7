// The page's address. It names a view, and holds what the reader has chosen and zoomed there, so that Back, a reload
// and a link all lead to the same picture.
"use strict";
/* exported href, presentQuery, amendQuery, amendingLink, remember, rememberAsStep, writeAddress, go, watchAddress,
   rangesText, numbersIn */

/** In milliseconds. Browsers refuse more than 100 changes of the address in ten seconds, and a drag would make 600. */
const addressPause = 120;

/** The address that is due when the pause ends, if any. */
let unwrittenAddress = "";
let isAddressPaused = false;

/** @param {string} view @param {Query} query */
function href(view, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const text = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return `#${view}${text && "?"}${text.replace(/%2C|%2F|%40/g, decodeURIComponent)}`;
}

function presentQuery() {
  return new URLSearchParams((unwrittenAddress || location.hash).split("?")[1]);
}

/** The present address with some of its query changed. @param {Query} changes @returns {string} */
function amendQuery(changes) {
  return href(location.hash.slice(1).split("?")[0], { ...Object.fromEntries(presentQuery()), ...changes });
}

/** The attributes of a link that keeps whatever else the address holds when it is used. @param {Query} changes */
function amendingLink(changes) {
  const renew = (/** @type {{currentTarget: Element}} */ event) =>
    event.currentTarget.setAttribute("href", amendQuery(changes));
  return { href: amendQuery(changes), click: renew };
}

function writeAddress() {
  if (unwrittenAddress) history.replaceState(null, "", unwrittenAddress);
  unwrittenAddress = "";
}

function writeAndPause() {
  isAddressPaused = unwrittenAddress !== "";
  if (isAddressPaused) setTimeout(writeAndPause, addressPause);
  writeAddress();
}

/** Notes what a view already shows. Nothing is drawn. @param {Query} changes */
function remember(changes) {
  unwrittenAddress = amendQuery(changes);
  if (!isAddressPaused) writeAndPause();
}

/** The same, as a step that Back undoes. @param {Query} changes */
function rememberAsStep(changes) {
  writeAddress();
  history.pushState(null, "", amendQuery(changes));
}

/** @param {string} address */
function go(address) {
  writeAddress();
  location.hash = address;
}

/** @param {() => void} show Draws what the address names. */
function watchAddress(show) {
  // What is due must reach its own entry of the history before a link leaves that, and must never reach the next one.
  addEventListener("click", writeAddress);
  addEventListener("popstate", () => (unwrittenAddress = ""));
  addEventListener("hashchange", show);
}

/** Such as "0-4,9". @param {number[]} numbers */
function rangesText(numbers) {
  /** @type {number[][]} */
  const ranges = [];
  for (const number of numbers) {
    const last = ranges[ranges.length - 1];
    if (last?.[1] === number - 1) last[1] = number;
    else ranges.push([number, number]);
  }
  return ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
}

/** The reverse, without what is malformed or not below `limit`. @param {string | null} text @param {number} limit */
function numbersIn(text, limit) {
  const numbers = (text ?? "").split(",").flatMap((range) => {
    const [, first, last] = /^(\d+)(?:-(\d+))?$/.exec(range) ?? [];
    return first ? d3.range(Number(first), Math.min(Number(last ?? first) + 1, limit)) : [];
  });
  return [...new Set(numbers)];
}
