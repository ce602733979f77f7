// Carnival's graphs of shared cache lines and of aborts: whose code makes whose pay.
"use strict";
/* exported effectViews, drawEffects */

const effectViews = [
  {
    name: "sharing",
    title: "Sharing",
    kinds: ["false_sharing", "true_sharing"],
    roles: /** @type {[string, string]} */ (["Takes the line away", "Has to fetch it again"]),
  },
  {
    name: "aborts",
    title: "Aborts",
    kinds: ["abort"],
    roles: /** @type {[string, string]} */ (["Is in the way", "Aborts and retries"]),
  },
];
const mostArrowsOfEffect = 16;

/** @param {Run} run @param {Site} site @param {number[]} locations @param {string | null} part @returns {Card} */
function cardOfSite(run, site, locations, part) {
  const detail = [part, nameLocations(run, locations)].filter(Boolean).join(" on ");
  const tip = [detail, site.source && html("div", {}, html("code", {}, site.source))];
  return { title: placeText(site) || "Not known", detail, link: sourceHref(run, site), tip };
}

/** @param {HTMLElement} main @param {Run} run @param {typeof effectViews[0]} view */
function drawEffects(main, run, view) {
  add(main, html("h1", {}, view.title));
  for (const effect of run.result.effects.filter((one) => view.kinds.includes(one.kind))) {
    const finding = run.result.findings.findIndex((one) => effect.object && one.cause.object?.includes(effect.object));
    const part = section(main, `${effect.object ?? "Unnamed"}: ${words(effect.kind)}`);
    add(
      part,
      html(
        "p",
        {},
        `It costs ${seconds(effect.seconds)}, summed over locations. `,
        effect.pattern && `Its pattern is ${words(effect.pattern)}. `,
        effect.aborts !== null &&
          `There are ${count(effect.aborts, "abort")} and ${count(effect.retries ?? 0)} retries in all, and ` +
            `${seconds(effect.undone_s ?? 0)} of work is thrown away. `,
        effect.allocation && ["It is allocated in ", placeLink(run, effect.allocation), ". "],
        finding >= 0 &&
          html("a", { href: runHref(run, "finding", { n: finding + 1 }) }, `It is finding ${finding + 1}.`),
      ),
    );
    const links = effect.links.slice(0, mostArrowsOfEffect).map((link) => ({
      from: cardOfSite(run, link.cause, link.causers, link.cause_part),
      to: cardOfSite(run, link.victim, link.victims, link.part),
      weight: link.seconds,
      label:
        effect.aborts === null
          ? seconds(link.seconds)
          : `${seconds(link.seconds)}, ${count(link.count)} × ${link.reason ?? ""}`,
      state: "taken",
    }));
    if (links.length) pairDiagram(part, view.roles, links);
    const uses = effect.uses.slice(0, mostArrowsOfEffect).map((use) => ({
      from: cardOfSite(run, use.site, use.locations, null),
      to: { title: use.part },
      weight: use.writes ? 0.3 : 0,
      label: use.writes ? "writes" : "reads",
      state: use.writes ? "writes" : "refused",
    }));
    if (uses.length) pairDiagram(part, ["Code", "Its part of the line"], uses);
  }
}
