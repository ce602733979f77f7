// Names and links for the places and the locations of one run.
"use strict";
/* exported runHref, placeText, sourceHref, placeLink, nameLocations, isSamePlace, findingMark */

/** @param {Run} run @param {string} view @param {Query} query */
function runHref(run, view, query = {}) {
  return href(view, { side: run.side, ...query });
}

/** @param {Place} place */
function lineText(place) {
  return place.file && place.line ? `${baseName(place.file)}:${place.line}` : "";
}

/** @param {Place} place */
function placeText(place) {
  return `${place.function ?? ""} ${lineText(place)}`.trim();
}

/** By line where the second has one, and otherwise by function. @param {Place} place @param {Place} wanted */
function isSamePlace(place, wanted) {
  return wanted.line ? place.line === wanted.line && place.file === wanted.file : place.function === wanted.function;
}

/** Nothing if the page does not have that line. @param {Run} run @param {Place} place */
function sourceHref(run, place) {
  const listing = run.picture.listings.find((one) => one.file === place.file);
  if (!listing?.lines.some((line) => line.number === place.line)) return undefined;
  return runHref(run, "source", { file: listing.file, line: place.line ?? 0 });
}

/** A function with its line. It leads to the source, or else to the flame graph. @param {Run} run @param {Place} place */
function placeLink(run, place) {
  const name = place.function ?? "";
  const isCalled = name !== "" && run.picture.calls.some((call) => call.site.function === name);
  const link = sourceHref(run, place) ?? (isCalled ? runHref(run, "flame", { find: name }) : undefined);
  const parts = [html("code", {}, shorten(name, 90)), " ", html("span", { class: "line" }, lineText(place))];
  if (place.native) parts.push(html("span", { class: "line native" }, `, in ${shorten(place.native, 60)}`));
  return html(link ? "a" : "span", { class: "place", href: link, title: name.length > 90 && name }, parts);
}

/** A link to a finding, from something that has a part in it. @param {Run} run @param {number} index @param {"cause" | "symptom"} role */
function findingMark(run, index, role) {
  const link = { href: runHref(run, "finding", { n: index + 1 }), title: run.result.findings[index].summary };
  return html("a", { class: `mark ${role}`, ...link }, `${role} of ${index + 1}`);
}

/** @param {Run} run @param {number[]} locations */
function nameLocations(run, locations) {
  const names = locations.slice(0, 3).map((id) => run.result.run.location_names[id]);
  return locations.length > 3 ? `${names[0]}, ${names[1]} and ${count(locations.length - 2)} more` : names.join(", ");
}
