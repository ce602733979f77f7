// A stretch of the timeline in words.
"use strict";
/* exported describeStretch, describeWaiters */

/** Such as "work in solve". @param {Run} run @param {Label} label @returns {Child} */
function describeLabel(run, { activity, kind, call, site }) {
  const title = activities[activity][1].replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase());
  const place = site.native === call ? { ...site, native: null } : site;
  return [
    activity === waitActivity ? `waiting (${words(kind)})` : title,
    call && [kind ? " in its own call of " : " in ", html("code", {}, call)],
    site.function ? [call ? ", from " : " in ", placeLink(run, place)] : activity === workActivity && ", unnamed",
  ];
}

/** Apart from the waiter's line, so that neither's call can be taken for the other's. @param {Run} run @param {Stretch} wait */
function describeEnder(run, wait) {
  const { peer } = factsOf(run, wait);
  const name = nameLocations(run, [peer]);
  const ender = enderOf(run, wait);
  const meanwhile = ender && [
    ` The time of ${name} meanwhile: ${percent(ender.share)} `,
    describeLabel(run, factsOf(run, ender.stretch).label),
  ];
  const absence = !timelineOf(run).rowOf.has(peer) && " It is not among the locations that are drawn.";
  return html("div", { class: "ender" }, html("b", {}, capital(name)), " ends the wait.", meanwhile, absence);
}

/** @param {Run} run @param {Stretch} stretch @returns {Child} */
function describeStretch(run, stretch) {
  const { location, from, to, length, label, peer } = factsOf(run, stretch);
  const head = (/** @type {string} */ when) =>
    html("b", {}, `${capital(nameLocations(run, [location]))}, ${when} ${nanoseconds(from)}`);
  if (peer === inSum) {
    const { ends, keys, weights } = timelineOf(run).rows[stretch.row];
    const part = (/** @type {number} */ i) =>
      html("div", {}, `${percent(weights[i])} `, describeLabel(run, run.picture.timeline.labels[keys[i]]));
    const parts = d3.range(d3.bisectLeft(ends, to), d3.bisectRight(ends, to));
    return [head(`the sum of ${nanoseconds(length)} from`), parts.map(part)];
  }
  const folded = label.folded && ". It is the sum of many short calls, and its place is approximate.";
  return [
    head("at"),
    html("div", { class: "own" }, `${nanoseconds(length)} `, describeLabel(run, label), folded),
    peer >= 0 && describeEnder(run, stretch),
  ];
}

/** Who waits for a stretch's location during it, or else the later wait `felt`. @param {Run} run @param {Stretch} stretch @param {Stretch} [felt] */
function describeWaiters(run, stretch, felt) {
  const own = factsOf(run, stretch);
  const later = felt && factsOf(run, felt);
  const waiters = own.peer === inSum ? [] : waitsFor(run, stretch).map((wait) => factsOf(run, wait).location);
  if (!waiters.length && later && later.from < own.to) waiters.push(later.location);
  const name = nameLocations(run, [own.location]);
  const text = waiters.length
    ? `Waiting for ${name} meanwhile: ${nameLocations(run, waiters)}.`
    : later && `After this, ${nameLocations(run, [later.location])} waits ${nanoseconds(later.length)} for ${name}.`;
  return text && html("div", { class: "waiters" }, text);
}
