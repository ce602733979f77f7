// What a timeline shows, to and from the page's address. A stretch is named LOCATION@NANOSECONDS.
"use strict";
/* exported stretchName, stretchNamed, queryOfShot, restoreShot */

/** @param {Run} run @param {Stretch | undefined} stretch */
function stretchName(run, stretch) {
  const facts = stretch && factsOf(run, stretch);
  return facts ? `${facts.location}@${facts.from}` : "";
}

/** Any time within it will do. @param {Run} run @param {string | null} name @returns {Stretch | undefined} */
function stretchNamed(run, name) {
  const [, location, time] = /^(\d+)@(\d+)$/.exec(name ?? "")?.map(Number) ?? [];
  const row = timelineOf(run).rowOf.get(location);
  return row === undefined ? undefined : stretchAtTime(run, row, time);
}

/** `prefix` tells apart the timelines of one view. @param {Run} run @param {Shot} shot @param {string} prefix @returns {Query} */
function queryOfShot(run, shot, prefix) {
  const parts = {
    from: Math.round(shot.from),
    to: Math.round(shot.to),
    rows: rangesText(shot.rows),
    select: stretchName(run, shot.chosen),
    felt: stretchName(run, shot.felt) || undefined,
  };
  return Object.fromEntries(Object.entries(parts).map(([name, value]) => [prefix + name, value]));
}

/** Changes the parts of a shot that the address has. @param {Run} run @param {Shot} shot @param {string} prefix */
function restoreShot(run, shot, prefix) {
  const query = presentQuery();
  const asked = (/** @type {string} */ name) => query.get(prefix + name);
  const [from, to] = ["from", "to"].map((name) => Number(asked(name) ?? NaN));
  if (from < to && Number.isFinite(to - from)) Object.assign(shot, { from, to });
  const rows = numbersIn(asked("rows"), timelineOf(run).rows.length);
  if (rows.length) shot.rows = rows;
  if (asked("select") === null) return;
  shot.chosen = stretchNamed(run, asked("select"));
  shot.felt = stretchNamed(run, asked("felt"));
}
