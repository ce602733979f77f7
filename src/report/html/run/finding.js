// One finding, from its chain of causes to its moment on the timeline.
"use strict";
/* exported drawFinding */

const linesAround = 6;

/** @param {HTMLElement} main @param {Run} run @param {number} index */
function addChain(main, run, index) {
  const finding = run.result.findings[index];
  const { chain, waited_s: waited } = run.picture.plots[index];
  const { cause, symptom } = finding;
  const step = (/** @type {string} */ role, /** @type {string} */ head, /** @type {Child[]} */ ...lines) =>
    html(
      "li",
      { class: role },
      html("b", {}, head),
      lines.map((line) => line && html("div", {}, line)),
    );
  const who = nameLocations(run, chain.length ? [chain[0].latecomer] : cause.locations);
  const steps = chain.map(({ waiter, latecomer, begin, until, label }) => {
    const name = capital(nameLocations(run, [waiter]));
    return step(
      "symptom",
      `${name} waits ${nanoseconds(until - begin)} for ${nameLocations(run, [latecomer])}`,
      [
        label.call ? [`${name} is in `, html("code", {}, label.call), ` (${words(label.kind)})`] : words(label.kind),
        label.folded && ", in many short waits",
      ],
      label.site.function && placeLink(run, label.site),
      html("a", { href: runHref(run, "timeline", { select: `${waiter}@${until - 1}` }) }, "See this wait"),
    );
  });
  if (!chain.length && symptom.function && !isSamePlace(symptom, cause)) {
    const waiters = nameLocations(run, run.picture.plots[index].waiters);
    steps.push(step("symptom", waiters ? `Felt on ${waiters}` : "Felt in", placeLink(run, symptom)));
  }
  const root = step(
    "cause",
    who ? `The cause, on ${who}` : "The cause",
    cause.function && placeLink(run, cause),
    cause.stack.length > 1 && html("span", { class: "faint" }, `called from ${shorten(cause.stack[1], 60)}`),
    cause.object && (!chain.length || chain[0].label.kind === "lock") && ["with ", html("code", {}, cause.object)],
  );
  const spreads = waited > 0 && finding.lost_s > waited * 1.05;
  section(
    main,
    "The chain of causes",
    html("ol", { class: "chain" }, root, steps),
    note(
      chain.length > 0 && "This is one typical occurrence. ",
      `In all it loses ${seconds(finding.lost_s)}, summed over locations`,
      spreads ? `: ${seconds(waited)} in waits that it ends itself, and the rest down the chain.` : ".",
    ),
  );
}

/** @param {HTMLElement} main @param {Run} run @param {number} index */
function addPaths(main, run, index) {
  const { cause, breakdown } = run.result.findings[index];
  const { paths, waiters, chain, compared } = run.picture.plots[index];
  const isLock = chain[0]?.label.kind === "lock";
  if (paths.length && !isLock && waiters.length) {
    const most = Math.max(paths[0].late_s, paths[0].early_s);
    const rows = paths
      .filter((path) => Math.max(path.late_s, path.early_s) > most / 200)
      .map((path) => ({
        name: placeLink(run, path.site),
        values: /** @type {[number, number]} */ ([path.late_s, path.early_s]),
      }));
    section(
      main,
      "The two paths",
      butterfly(["The latecomer of each wait", "Its waiter"], rows),
      note(
        "What each did since the two last synchronised, summed over ",
        compared ? `${count(compared, "wait")} for the cause itself` : "all the waits",
        "; the bright part is the excess. ",
        `It starts with ${nameLocations(run, cause.locations)}, and holds up ${nameLocations(run, waiters)}.`,
      ),
    );
  } else if (breakdown.length) {
    const whole = d3.sum(breakdown, (share) => share.seconds);
    const row = (/** @type {Share} */ share) => [
      percent(share.seconds / whole),
      bar(share.seconds / whole, "blame"),
      placeLink(run, share),
    ];
    const title = run.findings[index].lead_in.replace(/:$/, "") || "Where its time goes";
    section(main, title, table([">Share", "", "Function"], breakdown.map(row)));
  }
}

/** @param {HTMLElement} main @param {Run} run @param {Site} site */
function addExcerpt(main, run, site) {
  const link = sourceHref(run, site);
  const listing = run.picture.listings.find((one) => one.file === site.file);
  if (!link || !listing) return;
  const near = listing.lines.filter((line) => Math.abs(line.number - (site.line ?? 0)) <= linesAround);
  const more = html("p", {}, html("a", { href: link }, `Open ${baseName(listing.file)} at line ${site.line}`));
  section(main, "The source", listingTable(run, listing, near, site.line ?? 0), note(origins[listing.origin]), more);
}

/** Outermost first, down to any native function beneath a line of Python. @param {HTMLElement} main @param {Run} run @param {Site} site */
function addCallers(main, run, site) {
  if (site.stack.length < 2 && !site.native) return;
  const callers = site.stack.slice(1).map((name) => placeLink(run, { function: name, file: null, line: null }));
  const frames = [...callers.reverse(), placeLink(run, site)].map((frame) => html("li", {}, frame));
  section(main, "How the cause is called", html("ol", { class: "callers" }, frames));
}

/** @param {HTMLElement} main @param {Run} run @param {number} index */
function addMoment(main, run, index) {
  if (!run.picture.timeline.rows.length) return;
  const plot = run.picture.plots[index];
  const part = section(main, "That moment");
  const shot = { ...wholeRun(run), ...spanAround(plot.from, plot.to, 0.3), rows: rowsOfPlot(run, index), plot };
  new Timeline(part, run, { ...shot, showsDependencies: true }, { tallest: 320 });
  const link = runHref(run, "timeline", { finding: index + 1 });
  add(part, html("p", {}, html("a", { href: link }, "Open it in the whole timeline")));
}

/** @param {HTMLElement} main @param {Run} run @param {URLSearchParams} query */
function drawFinding(main, run, query) {
  const { findings, effects } = run.result;
  const index = findings[Number(query.get("n")) - 1] ? Number(query.get("n")) - 1 : 0;
  const finding = findings[index];
  const { gain, rule, evidence } = run.findings[index];
  // Unlike choices(), these drop the rest of the address, since one finding's zoom means nothing for another.
  const numbers = findings.map((one, i) => {
    const state = { "aria-current": i === index && "true", "data-key": `finding ${i}` };
    return html("a", { href: runHref(run, "finding", { n: i + 1 }), ...state }, `${i + 1}. ${words(one.kind)}`);
  });
  const effect = effects.find((one) => one.object && finding.cause.object?.includes(one.object));
  const effectView = effectViews.find((view) => effect && view.kinds.includes(effect.kind));
  add(
    main,
    findings.length > 1 && html("div", { class: "tools" }, html("span", { class: "choices" }, numbers)),
    html("h1", {}, `${index + 1}. ${finding.summary}`),
    sentences(gain),
    gainPlot(run, finding),
    stepPlot(finding),
    finding.phase && html("p", {}, `This is in the phase '${finding.phase}'.`),
    html("p", {}, finding.in_pattern && `${finding.in_pattern} `, finding.explanation),
    html("p", { class: "fix" }, html("b", {}, "Fix: "), finding.advice),
    finding.tried && trialBox(finding.tried),
    html(
      "p",
      { class: "related" },
      finding.p99_gain_s ? html("a", { href: runHref(run, "latency") }, "See the latency") : null,
      finding.kind === "starved_device" && html("a", { href: runHref(run, "devices") }, "See the devices"),
      finding.explained_by.length > 0 && html("a", { href: runHref(run, "pattern") }, "See the inference tree"),
      effectView &&
        html("a", { href: runHref(run, effectView.name) }, `See the graph of ${effectView.title.toLowerCase()}`),
    ),
  );
  addChain(main, run, index);
  addPaths(main, run, index);
  addExcerpt(main, run, finding.cause);
  addCallers(main, run, finding.cause);
  addMoment(main, run, index);
  const summary = html("summary", {}, `What the rule ${rule} saw, to make this a finding of ${words(finding.kind)}`);
  add(main, html("details", {}, summary, table(["Measure", ">Value"], evidence)));
}
