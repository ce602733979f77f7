// Source lines with what each costs.
"use strict";
/* exported drawSource, listingTable, origins */

/** Where a listing's text is from. @type {Record<Listing["origin"], string>} */
const origins = {
  checked: "The lines that ran are as recorded. The others are from the file as it was when the report was made.",
  unchecked: "The trace holds no source, so this is the file as it was when the report was made.",
  recorded: "The file has changed since the run, or is not here, so these are only the lines that were recorded.",
};

/** @type {[string, string, (line: Listing["lines"][0]) => number][]} */
const lineMeasures = [
  ["Work", "work", (line) => line.costs[0] - line.costs[1]],
  ["In calls", "idle", (line) => line.called_s],
  ["Waits", "wait", (line) => line.costs[1]],
  ["Blame", "blame", (line) => line.costs[2]],
];

const costliestListed = 10;
const leastCostShare = 0.001;

/** Links to the findings that a line has a part in. @param {Run} run @param {Place} place */
function findingMarks(run, place) {
  return run.result.findings.map((finding, index) => {
    const role = isSamePlace(finding.cause, place) ? "cause" : isSamePlace(finding.symptom, place) ? "symptom" : "";
    return role && findingMark(run, index, role);
  });
}

/** @param {Run} run @param {Listing} listing @param {Listing["lines"]} lines @param {number} current */
function listingTable(run, listing, lines, current) {
  const everywhere = run.picture.listings.flatMap((one) => one.lines);
  const measures = lineMeasures
    .filter(([, , of]) => listing.lines.some((line) => of(line) > 0))
    .map(([title, tone, of]) => ({ title, tone, of, most: d3.max(everywhere, of) || 1 }));
  const onTimeline = run.picture.timeline.labels.filter((label) => label.site.file === listing.file);
  const rows = lines.map((line, index) => {
    const place = { function: null, file: listing.file, line: line.number };
    const cells = measures.map(({ title, tone, of, most }) => {
      const cost = of(line) > most / 2000 && [bar(of(line) / most, tone), seconds(of(line))];
      return html("td", { class: "cost", "data-title": title }, cost);
    });
    const link = runHref(run, "timeline", { file: listing.file, line: line.number });
    const isSeen = onTimeline.some((label) => label.site.line === line.number);
    const follows = index === 0 || lines[index - 1].number + 1 === line.number;
    return html(
      "tr",
      { class: !follows && "after-gap", "data-line": line.number, "aria-current": line.number === current && "true" },
      cells,
      html("th", { scope: "row" }, String(line.number)),
      html("td", { class: "text" }, html("code", {}, line.text)),
      html(
        "td",
        { class: "marks" },
        findingMarks(run, place),
        isSeen && html("a", { class: "mark", href: link }, "timeline"),
      ),
    );
  });
  const heads = [...measures.map(({ title }) => title), "", baseName(listing.file), ""];
  const made = table(heads, []);
  made.removeAttribute("class");
  add(made.tBodies[0], rows);
  moveWithArrows(made, "a", "[aria-current] a");
  return html("div", { class: "listing" }, made);
}

/** Of all the files, costliest first. A line's cost is its work and its blame, since its waits are mended elsewhere. @param {Run} run */
function linesByCost(run) {
  const all = run.picture.listings.flatMap(({ file, lines }) =>
    lines.map((line) => ({ file, line, cost: line.costs[0] - line.costs[1] + line.costs[2] })),
  );
  const least = d3.sum(all, ({ cost }) => cost) * leastCostShare;
  return all.filter(({ cost }) => cost > least).sort((a, b) => b.cost - a.cost);
}

/** The first cause that is listed, or else the costliest line. @param {Run} run @param {string | undefined} file Any, if not given. */
function openingLine(run, file) {
  const causes = run.result.findings.map(({ cause }) => cause).filter((cause) => sourceHref(run, cause));
  const costly = linesByCost(run).map((one) => ({ file: one.file, line: one.line.number }));
  return [...causes, ...costly].find((place) => !file || place.file === file);
}

/** @param {Run} run @param {string} shownFile @param {number} current */
function costliestLines(run, shownFile, current) {
  const item = (/** @type {{file: string, line: Listing["lines"][0], cost: number}} */ { file, line, cost }) => {
    const place = { function: null, file, line: line.number };
    const costs = lineMeasures
      .filter(([title, , of]) => ["Work", "Blame"].includes(title) && of(line) > cost / 100)
      .map(([title, , of]) => `${title.toLowerCase()} ${seconds(of(line))}`);
    const link = html(
      "a",
      { href: sourceHref(run, place), "aria-current": file === shownFile && line.number === current && "true" },
      html("b", {}, placeText(place)),
      html("span", { class: "faint" }, costs.join(", ")),
      html("code", {}, line.text.trim()),
    );
    return html("li", {}, link);
  };
  const list = html("ol", { class: "costliest" }, linesByCost(run).slice(0, costliestListed).map(item));
  moveWithArrows(list, "a");
  return list.childElementCount > 0 && html("aside", {}, html("h2", {}, "The costliest lines"), list);
}

/** @param {HTMLElement} main @param {Run} run @param {URLSearchParams} query */
function drawSource(main, run, query) {
  const { listings } = run.picture;
  const asked = listings.find((one) => one.file === query.get("file"));
  const opening = openingLine(run, asked?.file);
  const listing = asked ?? listings.find((one) => one.file === opening?.file) ?? listings[0];
  const current = Number((asked && query.get("line")) ?? opening?.line);
  const tab = (/** @type {Listing} */ { file }) =>
    html(
      "a",
      { href: runHref(run, "source", { file }), title: file, "aria-current": file === listing.file && "true" },
      baseName(file),
    );
  const tabs = html("span", { class: "choices" }, listings.map(tab));
  moveWithArrows(tabs, "a", "[aria-current]");
  const box = listingTable(run, listing, listing.lines, current);
  // Back returns to the line whose link was taken.
  box.addEventListener("click", ({ target }) => {
    const line = target instanceof Element && target.closest("a")?.closest("tr")?.dataset.line;
    if (line) remember({ file: listing.file, line });
  });
  add(
    main,
    html("h1", {}, "Source"),
    listings.length > 1 && html("div", { class: "tools" }, tabs),
    note(html("code", {}, listing.file), ". ", origins[listing.origin]),
    html("div", { class: "source" }, box, costliestLines(run, listing.file, current)),
    note(
      "Times are summed over locations. Blame is the waiting that a function causes, directly or down a chain, and ",
      "stands at the line with most of it. The costliest lines have the most work and blame together.",
    ),
  );
  const row = box.querySelector("tr[aria-current]");
  if (!row) return;
  const seen = Math.min(box.clientHeight, Math.max(innerHeight - box.getBoundingClientRect().top, 200));
  box.scrollTop = row.getBoundingClientRect().top - box.getBoundingClientRect().top - seen / 3;
  furnish(row.querySelector("a") ?? row, { "data-arrival": true, tabindex: 0 }, []);
}
