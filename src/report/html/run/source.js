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

/** Links to the findings that a line has a part in. @param {Run} run @param {Place} place */
function findingMarks(run, place) {
  return run.result.findings.map((finding, index) => {
    const role = isSamePlace(finding.cause, place) ? "cause" : isSamePlace(finding.symptom, place) ? "symptom" : "";
    const link = runHref(run, "finding", { n: index + 1 });
    return role && html("a", { class: `mark ${role}`, href: link, title: finding.summary }, `${role} of ${index + 1}`);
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
    const cells = measures.map(({ tone, of, most }) =>
      html("td", { class: "cost" }, of(line) > most / 2000 && [bar(of(line) / most, tone), seconds(of(line))]),
    );
    const link = runHref(run, "timeline", { file: listing.file, line: line.number });
    const isSeen = onTimeline.some((label) => label.site.line === line.number);
    const follows = index === 0 || lines[index - 1].number + 1 === line.number;
    return html(
      "tr",
      { class: follows ? undefined : "after-gap", "aria-current": line.number === current && "true" },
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
  add(made.tBodies[0], rows);
  return html("div", { class: "listing" }, made);
}

/** @param {HTMLElement} main @param {Run} run @param {URLSearchParams} query */
function drawSource(main, run, query) {
  const { listings } = run.picture;
  const listing = listings.find((one) => one.file === query.get("file")) ?? listings[0];
  const tab = (/** @type {Listing} */ { file }) =>
    html(
      "a",
      { href: runHref(run, "source", { file }), title: file, "aria-current": file === listing.file && "true" },
      baseName(file),
    );
  add(
    main,
    html("h1", {}, "Source"),
    listings.length > 1 && html("div", { class: "tools" }, html("span", { class: "choices" }, listings.map(tab))),
    note(html("code", {}, listing.file), ". ", origins[listing.origin]),
    listingTable(run, listing, listing.lines, Number(query.get("line"))),
    note(
      "Times are summed over locations. Blame is the waiting that a function causes, directly or down a chain, and ",
      "stands at the line with most of it.",
    ),
  );
  main.querySelector("tr[aria-current]")?.scrollIntoView({ block: "center" });
}
