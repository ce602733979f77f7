// The views that are trees: POP's efficiencies, Hercule's inference, and the solver's search.
"use strict";
/* exported drawEfficiency, drawPattern, drawSearch, patternsOf, addTable */

/** POP calls an efficiency below this worth working on. */
const goodEfficiency = 0.8;
const notableLoss = 0.05;
const mostNodes = 600;

/** Each factor's parent, title and meaning. @type {[keyof Efficiency, keyof Efficiency | null, string, string][]} */
const factors = [
  ["parallel", null, "Parallel efficiency", "The share of the time that goes to useful work, on average."],
  ["load_balance", "parallel", "Load balance", "The average useful work, over the largest."],
  ["communication", "parallel", "Communication", "The largest useful work, over the run time."],
  ["serialisation", "communication", "Serialisation", "What dependencies would leave, if transfers cost nothing."],
  ["transfer", "communication", "Transfer", "The run time if transfers cost nothing, over the real one."],
];

/** @param {HTMLElement} main @param {Run} run */
function drawEfficiency(main, run) {
  const all = run.result.efficiency;
  /** @param {HTMLElement} parent @param {Efficiency} efficiency */
  const addTree = (parent, efficiency) => {
    const known = factors.filter(([name]) => efficiency[name] !== null);
    const cards = known.map(([name, above, title, meaning]) => {
      const value = efficiency[name] ?? 0;
      const isLow = value < goodEfficiency;
      return {
        parent: above && known.findIndex(([other]) => other === above),
        title: `${title} ${percent(value)}${isLow ? ", low" : ""}`,
        detail: bar(value, isLow ? "wait" : "work"),
        state: isLow ? "taken" : "",
        tip: meaning,
      };
    });
    treeDiagram(parent, cards);
  };
  add(main, html("h1", {}, "Efficiency"));
  add(main, note(`POP's model: each is the product of those to its right. Below ${percent(goodEfficiency)} is low.`));
  addTree(main, all);
  if (all.mpi) addTree(section(main, "Its factor between ranks"), all.mpi);
  if (all.threads) addTree(section(main, "Its factor between the threads of a rank"), all.threads);
  const meanings = factors.filter(([name]) => all[name] !== null).map(([, , title, meaning]) => [title, meaning]);
  add(main, table(["Factor", "Meaning"], meanings));
}

/** Outermost first. @param {Run} run */
function patternsOf(run) {
  const patterns = [];
  for (let pattern = run.result.pattern; pattern; pattern = pattern.inner) patterns.push(pattern);
  return patterns.filter((pattern) => pattern.inference.length > 0);
}

/** @param {HTMLElement} main @param {Run} run */
function drawPattern(main, run) {
  add(main, html("h1", {}, "Inference tree"));
  add(
    main,
    note(
      `The path taken is marked, where it leads to ${percent(notableLoss)} of the loss or more. `,
      "A branch that does not hold was not followed, or measured, any further.",
    ),
  );
  for (const pattern of patternsOf(run)) {
    const part = section(main, capital(pattern.description ?? words(pattern.name)));
    const root = { parent: null, title: capital(words(pattern.name)), state: "taken" };
    const branches = pattern.inference.map((node) => ({
      parent: (node.parent ?? -1) + 1,
      title: capital(words(node.name)),
      detail: node.holds ? `holds: ${seconds(node.lost_s ?? 0)} lost` : "does not hold",
      state: !node.holds ? "refused" : (node.lost_s ?? 0) >= notableLoss * (pattern.lost_s ?? 0) ? "taken" : "passed",
      tip: [
        html("code", {}, node.condition),
        node.measured.length > 0 && note(`Measured: ${node.measured.join(", ")}`),
      ],
    }));
    treeDiagram(part, [{ ...root, detail: `${seconds(pattern.lost_s ?? 0)} lost` }, ...branches]);
    const rows = pattern.explanations.map(({ share, text, advice, finding }) => [
      percent(share),
      [text, advice && note(`Fix: ${advice}`)],
      finding !== null &&
        html("a", { href: runHref(run, "finding", { n: finding + 1 }) }, `Finding\u00a0${finding + 1}`),
    ]);
    add(
      part,
      pattern.formula && html("pre", {}, `time = ${pattern.formula}\n     = ${pattern.formula_values}`),
      rows.length > 0 && table([">Of the loss", "Explanation", ""], rows),
    );
  }
}

/** What a hypothesis adds to its parent: why, where or when. @param {Search["hypotheses"][0]} one @param {Search["hypotheses"][0]} parent */
function refinement({ why, where, when }, parent) {
  if (why !== parent.why) return capital(words(why));
  const known = parent.where?.split(", ") ?? [];
  const added = where?.split(", ").filter((part) => !known.includes(part));
  return added?.length ? added.join(", ") : `${seconds(when.from_s)} to ${seconds(when.to_s)}`;
}

/** @param {HTMLElement} main @param {Run} run */
function drawSearch(main, run) {
  const { methodology, runs, data_bytes: size, hypotheses, steps, experiments } = run.result.search;
  const { findings } = run.result;
  add(
    main,
    html("h1", {}, "Search"),
    note(`The methodology is ${methodology}. It read ${bytes(size)}`, runs > 0 && ` from ${count(runs, "run")}`, "."),
  );
  /** @param {string} title @param {(Card & {parent: number | null})[]} cards */
  const addTree = (title, cards) => {
    const part = section(main, title);
    treeDiagram(part, cards.slice(0, mostNodes));
    if (cards.length > mostNodes) add(part, note(`The other ${count(cards.length - mostNodes)} are in --json.`));
  };
  const tested = hypotheses.map(({ why, where, when, verdict, value, threshold, parent }, index) => {
    const isIt = (/** @type {Finding} */ one) => one.kind === why && where?.startsWith(one.cause.function ?? "");
    const finding = verdict === "confirmed" ? findings.findIndex(isIt) : -1;
    const test =
      value !== null && threshold !== null && ` It is ${value.toPrecision(3)}, against ${threshold.toPrecision(3)}.`;
    return {
      parent: (parent ?? -1) + 1,
      title: parent === null ? capital(words(why)) : refinement(hypotheses[index], hypotheses[parent]),
      detail: [verdict, parent === null && where ? `: ${where}` : value !== null && ` at ${value.toPrecision(2)}`],
      state: verdict === "confirmed" ? "taken" : "refused",
      link: finding >= 0 ? runHref(run, "finding", { n: finding + 1 }) : undefined,
      tip: [
        html("div", {}, `${words(why)}${where ? `: ${where}` : ""}`),
        `From ${seconds(when.from_s)} to ${seconds(when.to_s)}.`,
        test,
      ],
    };
  });
  if (tested.length) addTree("Hypotheses", [{ parent: null, title: "Time is lost", state: "passed" }, ...tested]);
  for (const one of run.tables) if (!isTriedTable(one)) addTable(main, one);
  const goals = steps.map(({ goal, subject, method, rule, outcome, rejected, parent }, index) => ({
    parent,
    title: `${index + 1}. ${goal} ${subject ?? ""}`,
    detail: outcome === "achieved" ? method : [outcome, method].filter(Boolean).join(": "),
    state: outcome === "achieved" ? "passed" : "refused",
    tip: [`The rule ${rule} chose ${method || "no method"}`, rejected && ` over ${rejected}`, `. It was ${outcome}.`],
  }));
  if (goals.length) addTree("Goals, in the order in which they were taken up", goals);
  const row = (/** @type {Search["experiments"][0]} */ one) => [
    one.name + (one.reused ? " (reused)" : ""),
    html("code", {}, one.command),
    one.measures,
    bytes(one.bytes),
  ];
  if (experiments.length)
    section(main, "Experiments", table(["Name", "Command", "Measures", ">Data"], experiments.map(row)));
}

/** A methodology's own table, whose columns say their units. @param {HTMLElement} main @param {Table} table */
function addTable(main, { title, columns, rows }) {
  const heads = columns.map((name, at) => {
    const isNumber = rows.some((row) => typeof row[at] === "number");
    return (isNumber ? ">" : "") + capital(words(name.replace(/_s$/, "")));
  });
  const write = (/** @type {string | number | null} */ cell, /** @type {number} */ at) => {
    if (typeof cell !== "number") return columns[at] === "command" ? html("code", {}, cell) : cell;
    if (columns[at].endsWith("_s")) return seconds(cell);
    return columns[at].endsWith("share") ? percent(cell) : count(cell);
  };
  const cells = rows.map((row) => row.map(write));
  section(main, title.replace(/:$/, ""), table(heads, cells));
}
