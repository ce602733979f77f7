// The views of one diagnosis, a file for each, with places.js for the names and links that they share. This file has
// the first screen, and the list of the views.
"use strict";
/* exported viewsOfRun */

const sharesListed = 8;
const culpritsListed = 4;

/** @param {Run} run */
function hasEfficiency({ result }) {
  return result.efficiency.parallel !== null && result.run.location_names.length > 1;
}

/** @param {Run} run @param {Share[]} shares @param {string} tone */
function shareTable(run, shares, tone) {
  const whole = d3.sum(shares, (share) => share.seconds);
  const shown = shares.filter((share, index) => index < sharesListed && share.seconds > whole / 200);
  return timeTable(
    "Function",
    shown.map((share) => [share.seconds, placeLink(run, share)]),
    whole,
    tone,
  );
}

/** @param {HTMLElement} main @param {Run} run */
function drawOverview(main, run) {
  const { findings, critical_path: path, efficiency, regions, devices, dismissed, run: facts } = run.result;
  const [verdict, ...more] = run.opening;
  const figures = [
    facts.ranks > 0 && count(facts.ranks, "rank"),
    facts.ranks !== facts.location_names.length && count(facts.location_names.length, "thread"),
    facts.format === "culprit" && count(facts.cores, "core"),
    count(facts.events, "event"),
    facts.messages > 0 && count(facts.messages, "message"),
    hasEfficiency(run) &&
      html("a", { href: runHref(run, "efficiency") }, `${percent(efficiency.parallel ?? 0)} parallel efficiency`),
    run.result.latency && html("a", { href: runHref(run, "latency") }, "latency in detail"),
  ];
  add(
    main,
    html("h1", {}, verdict.text),
    html(
      "p",
      { class: "figures" },
      figures.map((figure) => figure && html("span", {}, figure)),
    ),
    sentences(more),
    combinedPlot(run),
    findings.length ? findingList(run) : run.outlook && html("p", { class: "fix" }, run.outlook),
  );
  const seeAlso = (/** @type {string} */ view, /** @type {string} */ text) =>
    html("p", {}, html("a", { href: runHref(run, view) }, text));
  const notable = dismissed.filter((_, index) => run.notable[index]);
  if (notable.length) section(main, "Losses that are no finding", dismissedTable(run, notable));
  if (devices?.length)
    section(main, "Devices", devices.slice(0, culpritsListed).map(deviceBar), seeAlso("devices", "See every device"));
  if (hasAccount(run))
    section(main, "Where the cores' time went", coreTimeBar(run), seeAlso("account", "See the whole account"));
  if (run.picture.timeline.rows.length)
    new Timeline(section(main, "The whole run"), run, wholeRun(run), { tallest: 220 });
  const columns = main.appendChild(html("div", { class: "columns" }));
  if (path.length) section(columns, "What holds it up: the critical path", shareTable(run, path, "work"));
  const blame = run.result.blame.filter((share) => share.function !== "(idle)");
  if (blame.length) section(columns, "What others wait for", shareTable(run, blame, "blame"));
  const own = regions.map(({ name, exclusive_s: time }) => ({ function: name, file: null, line: null, seconds: time }));
  if (!path.length && own.length) section(columns, "Where the time goes", shareTable(run, own, "work"));
  if (hasRanking(run)) {
    const culprits = locationTable(run, "blame", culpritsListed);
    section(main, "Who is waited for", culprits, seeAlso("locations", "See every location"));
  }
  section(main, "How far to trust it", sentences(run.caveats));
}

/** @param {HTMLElement} main @param {Run} run */
function drawProfile(main, run) {
  const { regions, waits } = run.result;
  add(main, html("h1", {}, "Profile"), note("Times are summed over locations. Only the largest are listed."));
  const waitRows = waits
    .slice(0, 2 * sharesListed)
    .map(({ kind, site, seconds: time }) => [
      seconds(time),
      bar(time / waits[0].seconds, "wait"),
      words(kind),
      site.function ? placeLink(run, site) : "before a thread's start or after its end",
    ]);
  if (waits.length) section(main, "Waits", table([">Time", "", "Kind", "Where"], waitRows));
  const regionRows = regions.map(({ name, calls, exclusive_s: own, inclusive_outermost_s: all }) => [
    seconds(own),
    bar(own / regions[0].exclusive_s, "work"),
    seconds(all),
    calls !== null && count(calls),
    placeLink(run, { function: name, file: null, line: null }),
  ]);
  if (regions.length) section(main, "Functions", table([">Own time", "", ">In all", ">Calls", "Function"], regionRows));
}

/** Those that have something to show. @param {Run} run @returns {View[]} */
function viewsOfRun(run) {
  const { result, picture } = run;
  /** @typedef {[string, string, boolean, (main: HTMLElement, run: Run, query: URLSearchParams) => void]} Entry */
  /** @type {Entry[]} */
  const all = [
    ["overview", "Overview", true, drawOverview],
    ["finding", "Findings", result.findings.length > 0, drawFinding],
    ["tried", "Tried", hasTried(run), drawTried],
    ["latency", "Latency", result.latency !== null, drawLatency],
    ["devices", "Devices", Boolean(result.devices?.length), drawDevices],
    ["account", "Cores", hasAccount(run), drawAccount],
    ["locations", "Locations", hasRanking(run), drawLocations],
    ["timeline", "Timeline", picture.timeline.rows.length > 0, drawTimeline],
    ["source", "Source", picture.listings.length > 0, drawSource],
    ["flame", "Flame graph", picture.calls.some((call) => call.site.function && call.costs[0] > 0), drawFlame],
    ["profile", "Profile", result.regions.length + result.waits.length > 0, drawProfile],
    ["efficiency", "Efficiency", hasEfficiency(run), drawEfficiency],
    ["matrix", "Communication", picture.matrix.cells.some((cell) => cell[2] + cell[4] > 0), drawMatrix],
    ...effectViews.map((view) => {
      const hasAny = result.effects.some((effect) => view.kinds.includes(effect.kind));
      return /** @type {Entry} */ ([view.name, view.title, hasAny, (main) => drawEffects(main, run, view)]);
    }),
    ["pattern", "Inference", patternsOf(run).length > 0, drawPattern],
    ["search", "Search", result.search.steps.length + result.search.hypotheses.length > 0, drawSearch],
  ];
  return all
    .filter(([, , isShown]) => isShown)
    .map(([name, title, , draw]) => ({
      name,
      title,
      query: { side: run.side },
      draw: (main, query) => draw(main, run, query),
    }));
}
