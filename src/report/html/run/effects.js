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
  // A card has no room for namespaces.
  const name = site.function?.replace(/^(\w+::)+(?=\w+::)/, "") ?? null;
  return { title: placeText({ ...site, function: name }) || "Not known", detail, link: sourceHref(run, site), tip };
}

/** @param {HTMLElement} parent @param {Run} run @param {Effect} effect @param {[string, string]} roles */
function addLinks(parent, run, effect, roles) {
  const links = effect.links.filter((link, i) => i < mostArrowsOfEffect && link.seconds >= effect.seconds / 100);
  if (!links.length) return;
  /** One card stands for all who are at that place. @param {[Site, number[], string | null][]} ends */
  const cardsOf = (ends) =>
    ends.map(([site, , part]) => {
      const alike = ends.filter((other) => isSamePlace(other[0], site) && other[2] === part);
      return cardOfSite(run, site, [...new Set(alike.flatMap((other) => other[1]))].sort(d3.ascending), part);
    });
  const causes = cardsOf(links.map((link) => [link.cause, link.causers, link.cause_part]));
  const victims = cardsOf(links.map((link) => [link.victim, link.victims, link.part]));
  const arrow = (/** @type {number} */ time, /** @type {number} */ i) => ({
    from: causes[i],
    to: victims[i],
    weight: time,
    label: seconds(time),
    state: "taken",
  });
  pairDiagram(
    parent,
    roles,
    links.map((link, i) => arrow(link.seconds, i)),
  );
  const row = (/** @type {Effect["links"][0]} */ link) => [
    seconds(link.seconds),
    link.count > 0 && count(link.count),
    link.reason,
    placeLink(run, link.cause),
    placeLink(run, link.victim),
  ];
  if (effect.aborts !== null) add(parent, table([">Time", ">Aborts", "Reason", ...roles], links.map(row)));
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
    addLinks(part, run, effect, view.roles);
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
