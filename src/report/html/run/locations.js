// The locations, ranked by the waiting that each causes.
"use strict";
/* exported drawLocations, locationsOf, locationTable, hasRanking, blameSentence */

/** @type {[Measure, string][]} */
const locationMeasures = [
  ["blame", "Blame"],
  ["waiting", "Own waiting"],
  ["critical", "Critical path"],
];
const locationsListed = 50;
const mostLocationsListed = 2000;

/** In the order of their numbers. @param {Run} run @returns {LocationTimes[]} */
function locationsOf(run) {
  const times = unpack(run.locations).map((time) => time / 1e9);
  return d3.range(times.length / 3).map((id) => {
    const [waiting, blame, critical] = times.slice(3 * id, 3 * id + 3);
    return { id, waiting, blame, critical };
  });
}

/** @param {Run} run */
function hasRanking(run) {
  const all = locationsOf(run);
  return all.length > 1 && all.some((one) => one.blame > 0);
}

/** Largest first. @param {Run} run @param {Measure} measure */
function rankLocations(run, measure) {
  return locationsOf(run).sort((a, b) => b[measure] - a[measure]);
}

/** @param {Run} run */
function blameSentence(run) {
  const ranked = rankLocations(run, "blame");
  const [first, second] = ranked.map((one) => percent(one.blame / d3.sum(ranked, (other) => other.blame)));
  const [most, next] = ranked.slice(0, 2).map((one) => nameLocations(run, [one.id]));
  return `${capital(most)} causes ${first} of the waiting, directly or down a chain. The next is ${next}, with ${second}.`;
}

/** The first `most` by a measure. @param {Run} run @param {Measure} measure @param {number} most */
function locationTable(run, measure, most) {
  const ranked = rankLocations(run, measure);
  const whole = d3.sum(ranked, (one) => one[measure]);
  const link = (/** @type {number} */ time, /** @type {string} */ role, /** @type {number} */ id) =>
    time > 0 && run.picture.timeline.rows.length && timelineOf(run).rowOf.has(id)
      ? html("a", { href: runHref(run, "timeline", { [role]: id }) }, seconds(time))
      : seconds(time);
  const row = (/** @type {LocationTimes} */ one) => [
    [html("b", {}, nameLocations(run, [one.id])), " ", causeMarks(run, one.id)],
    shareBar(one[measure] / whole, { blame: "blame", waiting: "wait", critical: "work" }[measure]),
    link(one.blame, "for", one.id),
    link(one.waiting, "waiter", one.id),
    seconds(one.critical),
  ];
  const heads = ["Location", "Share", ...locationMeasures.map(([, title]) => `>${title}`)];
  const made = table(heads, ranked.slice(0, most).map(row));
  made.classList.add("locations");
  return made;
}

/** @param {Run} run @param {number} location */
function causeMarks(run, location) {
  return run.result.findings.map(
    (finding, index) => finding.cause.locations.includes(location) && findingMark(run, index, "cause"),
  );
}

/** @param {HTMLElement} main @param {Run} run @param {URLSearchParams} query */
function drawLocations(main, run, query) {
  const [measure] = locationMeasures.find(([name]) => name === query.get("by")) ?? locationMeasures[0];
  const all = run.result.run.location_names.length;
  const listed = Math.min(query.has("more") ? mostLocationsListed : locationsListed, all);
  const more = !query.has("more") && html("a", amendingLink({ more: 1 }), "List more");
  add(
    main,
    html("h1", {}, "Locations"),
    html("p", {}, blameSentence(run)),
    html("div", { class: "tools" }, "Rank by", choices("by", locationMeasures, measure)),
    locationTable(run, measure, listed),
    listed < all && html("p", {}, `These are the first ${count(listed)} of ${count(all)}. `, more),
    note(
      "Blame is the waiting that a location causes; one that only passes a delay on gets none for that. A location's ",
      "blame leads to a typical wait for it on the timeline, and its own waiting to a typical wait of its own.",
    ),
  );
}
