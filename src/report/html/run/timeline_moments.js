// Finds what is worth looking at in a timeline: a line at work, a wait between two locations, and who ends a wait.
"use strict";
/* exported momentAt, momentBetween, momentOf, enderOf, waitsFor, nearestWait */

/** Work is seen to hold up a wait if it fills this share of it. */
const leastOverlap = 0.1;
const mostGoBetweens = 3;

/** @typedef {{wait: Stretch, peer: number}} Holdup A wait, and a location with a row that holds it up. */

/** Those drawn exactly, whose ender is known. @param {Run} run @param {(wait: Facts) => boolean} isWanted */
function waitsWhere(run, isWanted) {
  return timelineOf(run).rows.flatMap(({ peers }, row) =>
    peers.flatMap((peer, index) => (peer >= 0 && isWanted(factsOf(run, { row, index })) ? { row, index } : [])),
  );
}

/**
 * Half of the whole is in smaller ones, and half in larger. The largest would often be a freak, such as the first.
 * @template Item @param {Item[]} items @param {(item: Item) => number} sizeOf @returns {Item | undefined}
 */
function typical(items, sizeOf) {
  const sized = items.map((item) => ({ item, size: sizeOf(item) })).sort((a, b) => a.size - b.size);
  let left = d3.sum(sized, (one) => one.size) / 2;
  return sized.find((one) => (left -= one.size) <= 0)?.item;
}

/** @param {Run} run @param {Stretch[]} waits */
function typicalWait(run, waits) {
  return typical(waits, (wait) => factsOf(run, wait).length);
}

/** A stretch, and the wait that it leads to if any, with room around them. @param {Run} run @param {Stretch} chosen @param {Stretch} [felt] @returns {Moment} */
function momentOf(run, chosen, felt) {
  const both = [chosen, felt ?? chosen].map((stretch) => factsOf(run, stretch));
  const span = spanAround(Math.min(both[0].from, both[1].from), Math.max(both[0].to, both[1].to), felt ? 0.6 : 2);
  return { ...span, chosen, felt, locations: both.flatMap(({ location, peer }) => [location, peer]) };
}

/** The exact stretches of one location in a span, each with its time in that. @param {Run} run @param {number} location @param {number} from @param {number} to */
function stretchesIn(run, location, from, to) {
  const { rows, rowOf } = timelineOf(run);
  const row = rowOf.get(location);
  if (row === undefined) return [];
  const { starts, ends, keys, peers, locations } = rows[row];
  const found = [];
  for (let index = firstEndingAfter(rows[row], from); index < starts.length && starts[index] < to; index++) {
    const time = Math.min(ends[index], to) - Math.max(starts[index], from);
    if (peers[index] !== inSum && locations[index] === location) found.push({ row, index, key: keys[index], time });
  }
  return found;
}

/** @template {{time: number}} Item @param {Item[]} items @returns {Item | undefined} */
function longest(items) {
  return items.length ? items.reduce((best, item) => (item.time > best.time ? item : best)) : undefined;
}

/**
 * What the location that ends a wait mostly does during it: its longest such stretch, and the share of all of them.
 * Nothing if it has no row. @param {Run} run @param {Stretch} wait
 */
function enderOf(run, wait) {
  const { peer, from, to, length } = factsOf(run, wait);
  const during = stretchesIn(run, peer, from, to);
  /** @type {Map<number, number>} */
  const times = new Map();
  for (const { key, time } of during) times.set(key, (times.get(key) ?? 0) + time);
  const main = longest([...times].map(([key, time]) => ({ key, time })));
  const stretch = longest(during.filter(({ key }) => key === main?.key));
  return main && stretch && { stretch, share: main.time / length };
}

/** For each location that waits for this one during a stretch, its longest such wait. Longest first. @param {Run} run @param {Stretch} stretch */
function waitsFor(run, stretch) {
  const { location, from, to } = factsOf(run, stretch);
  const isForIt = (/** @type {Stretch} */ wait) => {
    const { peer, label } = factsOf(run, wait);
    return peer === location && label.activity === waitActivity;
  };
  return [...timelineOf(run).rowOf.keys()]
    .flatMap((other) => longest(stretchesIn(run, other, from, to).filter(isForIt)) ?? [])
    .sort((a, b) => b.time - a.time);
}

/** The nearest one in its row that is drawn exactly. @param {Run} run @param {Stretch} stretch */
function nearestWait(run, { row, index }) {
  const { peers, starts } = timelineOf(run).rows[row];
  const distances = peers.map((peer, other) => (peer >= 0 ? Math.abs(starts[other] - starts[index]) : NaN));
  const nearest = distances.indexOf(d3.min(distances) ?? NaN);
  return nearest < 0 ? undefined : { row, index: nearest };
}

/**
 * A function that gives a row's time under some labels, within a span. It keeps running sums, since a thousand
 * workers may each ask about the whole of their master's row.
 * @param {Run} run @param {boolean[]} counts For each label.
 */
function timeCounter(run, counts) {
  const { rows } = timelineOf(run);
  const sums = rows.map(({ starts, ends, keys, peers }) => {
    let sum = 0;
    return [0, ...keys.map((key, i) => (sum += counts[key] && peers[i] !== inSum ? ends[i] - starts[i] : 0))];
  });
  const until = (/** @type {number} */ row, /** @type {number} */ time) => {
    const index = firstEndingAfter(rows[row], time);
    const isInside = sums[row][index + 1] > sums[row][index] && rows[row].starts[index] < time;
    return sums[row][index] + (isInside ? time - rows[row].starts[index] : 0);
  };
  return (/** @type {number} */ row, /** @type {number} */ from, /** @type {number} */ to) =>
    until(row, to) - until(row, from);
}

/**
 * Work that holds up a wait: during it if that is ever so, or else since the waiter last waited, for longer than the
 * waiter did the same.
 * @param {Run} run @param {boolean[]} isWork For each label. @param {Holdup[]} holdups
 */
function momentOfDelay(run, isWork, holdups) {
  const { rows, rowOf } = timelineOf(run);
  const timeIn = timeCounter(run, isWork);
  const delays = holdups.map(({ wait, peer }) => {
    const { from, to, length } = factsOf(run, wait);
    const late = rowOf.get(peer) ?? 0;
    let first = wait.index;
    while (first > 0 && rows[wait.row].peers[first - 1] === noPeer) first--;
    const since = rows[wait.row].starts[first];
    const excess = Math.min(timeIn(late, since, to) - timeIn(wait.row, since, from), length);
    return { wait, peer, since, from, to, excess, overlap: timeIn(late, from, to) };
  });
  const seen = delays.filter(({ from, to, overlap }) => overlap >= (to - from) * leastOverlap);
  const earlier = delays.filter(({ excess }) => excess > 0);
  const delay = typical(seen, (one) => one.overlap) ?? typical(earlier, (one) => one.excess);
  if (!delay) return undefined;
  const before = stretchesIn(run, delay.peer, seen.length ? delay.from : delay.since, delay.to);
  const work = longest(before.filter(({ key }) => isWork[key]));
  return work && momentOf(run, work, delay.wait);
}

/** The first suspect that a wait leads to, as in a pool whose workers are woken by one who waits for the slowest. @param {Run} run @param {Stretch} wait @param {(location: number) => boolean} isSuspect @returns {Holdup[]} */
function holdupOf(run, wait, isSuspect) {
  /** @type {Stretch | undefined} */
  let link = wait;
  for (let passed = 0; link && passed <= mostGoBetweens; passed++) {
    const { peer } = factsOf(run, link);
    if (!timelineOf(run).rowOf.has(peer)) break;
    if (isSuspect(peer)) return [{ wait, peer }];
    link = enderOf(run, link)?.stretch;
  }
  return [];
}

/**
 * Waits at the symptom come first, since a join lasts through all that its thread does, and would outweigh them.
 * @param {Run} run @param {boolean[]} isWork For each label. @param {(location: number) => boolean} isSuspect
 * @param {Place | undefined} symptom
 */
function momentOfCause(run, isWork, isSuspect, symptom) {
  const among = (/** @type {(wait: Facts) => boolean} */ isWanted) =>
    momentOfDelay(
      run,
      isWork,
      waitsWhere(run, isWanted).flatMap((wait) => holdupOf(run, wait, isSuspect)),
    );
  return (
    (symptom && among(({ label, peer }) => isSamePlace(label.site, symptom) && isSuspect(peer))) ??
    (symptom && among(({ label }) => isSamePlace(label.site, symptom))) ??
    among(({ label, peer }) => label.activity === waitActivity && isSuspect(peer))
  );
}

/** One that is drawn exactly comes before any sum. @param {Run} run @param {boolean[]} isWanted For each label. @param {(location: number) => boolean} isSuspect */
function longestStretch(run, isWanted, isSuspect) {
  const all = timelineOf(run).rows.flatMap(({ starts, ends, keys, weights, peers, locations }, row) =>
    keys.flatMap((key, index) => {
      const time = peers[index] === inSum ? weights[index] / 2 : ends[index] - starts[index];
      return isWanted[key] ? { row, index, time, location: locations[index] } : [];
    }),
  );
  return longest(all.filter(({ location }) => isSuspect(location))) ?? longest(all);
}

/** A place as it holds another location up, or a typical wait there, or else its longest stretch. @param {Run} run @param {Place} place */
function momentAt(run, place) {
  const { labels } = run.picture.timeline;
  const isHere = labels.map((label) => isSamePlace(label.site, place));
  const isWork = labels.map((label, key) => isHere[key] && isBusy(label));
  const finding = run.result.findings.find(({ cause }) => isSamePlace(cause, place));
  const suspects = new Set(finding?.cause.locations);
  const isSuspect = (/** @type {number} */ location) => !suspects.size || suspects.has(location);
  const waits = waitsWhere(run, ({ label }) => isSamePlace(label.site, place));
  const delay = (finding || !waits.length) && momentOfCause(run, isWork, isSuspect, finding?.symptom);
  if (delay) return delay;
  const stretch =
    typicalWait(run, waits) ?? longestStretch(run, isWork, isSuspect) ?? longestStretch(run, isHere, isSuspect);
  return stretch && momentOf(run, stretch);
}

/** A typical wait of one of `waiters` for one of `enders`. An empty list means anyone. @param {Run} run @param {number[]} waiters @param {number[]} enders */
function momentBetween(run, waiters, enders) {
  const isIn = (/** @type {number[]} */ all, /** @type {number} */ one) => !all.length || all.includes(one);
  const isWanted = (/** @type {Facts} */ { label, location, peer }) =>
    label.activity === waitActivity && isIn(waiters, location) && isIn(enders, peer);
  const wait = typicalWait(run, waitsWhere(run, isWanted));
  return wait && momentOf(run, wait);
}
