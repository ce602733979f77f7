// The call tree as a flame graph, with callers on top.
"use strict";
/* exported drawFlame */

const flameRow = 23;

/** Names, titles, places among the costs, and what they mean. @type {[string, string, number, string][]} */
const flameMeasures = [
  ["time", "Time", 0, "Time in each function and all that it calls. The strip below a name is its waiting."],
  ["blame", "Blame", 2, "The waiting that each function causes elsewhere, directly or down a chain."],
  ["critical", "Critical path", 3, "Time on the chain of work that sets the run time."],
];

/** Its module is its source file, or a name such as "<string>". @param {Picture["calls"][0] | undefined} call */
function isPython(call) {
  return /\.py$|^<.*>$/.test(call?.module ?? "");
}

/** @param {HTMLElement} main @param {Run} run @param {URLSearchParams} query */
function drawFlame(main, run, query) {
  const { calls } = run.picture;
  const offered = flameMeasures.filter(([, , cost]) => calls.some((call) => call.costs[cost] > 0));
  const [measure, , cost, meaning] = offered.find(([name]) => name === query.get("measure")) ?? offered[0];
  /** @type {Map<number, number[]>} */
  const children = new Map(d3.range(-1, calls.length).map((id) => [id, []]));
  calls.forEach((call, id) => call.costs[cost] > 0 && children.get(call.parent)?.push(id));
  const whole = d3.sum(children.get(-1) ?? [], (id) => calls[id].costs[cost]);
  const value = (/** @type {number} */ id) => (id < 0 ? whole : calls[id].costs[cost]);
  const name = (/** @type {number} */ id) => (id < 0 ? "All" : calls[id].site.function || "(no stack)");
  const asked = Number(query.get("at") ?? -1);
  const top = calls[asked]?.costs[cost] > 0 ? asked : -1;
  const sheet = html("div", { class: `flame ${measure}` });
  const search = html("input", { type: "search", value: query.get("find") ?? "", "aria-label": "Find a function" });
  const options = offered.map(([key, title]) => /** @type {[string, string]} */ ([key, title]));
  const describe = (/** @type {number} */ id) => [
    id >= 0 && calls[id].site.function ? placeLink(run, calls[id].site) : html("b", {}, name(id)),
    ` ${seconds(value(id))}, ${percent(value(id) / whole)} of all`,
    id >= 0 && cost === 0 && calls[id].costs[1] > 0 && `; ${seconds(calls[id].costs[1])} of it is waiting`,
  ];
  add(
    main,
    html("h1", {}, "Flame graph"),
    html("div", { class: "tools" }, choices("measure", options, measure), html("label", {}, "Find ", search)),
    note(meaning, " It is summed over locations. Select a function to zoom in."),
    html("p", { class: "details" }, describe(top)),
    calls.some(isPython) &&
      legend([
        ["python-tint", "Python"],
        [measure === "blame" ? "blame-tint" : "work-tint", "Native code"],
      ]),
    sheet,
  );

  let deepest = 0;
  /** @type {[HTMLElement, string][]} */
  const frames = [];
  /** @param {number} id @param {number} depth @param {number} left @param {number} width Shares of the sheet. */
  const addFrame = (id, depth, left, width) => {
    deepest = Math.max(deepest, depth);
    const waiting = id >= 0 && cost === 0 ? calls[id].costs[1] / value(id) : 0;
    const style = `top:${depth * flameRow}px;left:${left * 100}%;width:${width * 100}%;--waiting:${waiting * 100}%`;
    const link = { ...amendingLink({ at: id }), "data-key": `frame${id}`, "aria-current": id === top && "true" };
    frames.push([
      html("a", { ...link, class: isPython(calls[id]) && "python", style, ...tipped(() => describe(id)) }, name(id)),
      name(id),
    ]);
  };
  /** @param {number} id @param {number} depth @param {number} left */
  const addTree = (id, depth, left) => {
    if ((value(id) / value(top)) * sheet.clientWidth < 2) return;
    addFrame(id, depth, left, value(id) / value(top));
    for (const child of children.get(id)?.sort((a, b) => value(b) - value(a)) ?? []) {
      addTree(child, depth + 1, left);
      left += value(child) / value(top);
    }
  };
  const callers = [];
  for (let id = top; id >= 0; id = calls[id].parent) callers.unshift(calls[id].parent);
  callers.forEach((id, depth) => addFrame(id, depth, 0, 1));
  addTree(top, callers.length, 0);
  sheet.style.height = `${(deepest + 1) * flameRow}px`;
  sheet.append(...frames.map(([frame]) => frame));
  moveWithArrows(sheet, "a");
  const mark = () => {
    const wanted = search.value.toLowerCase();
    for (const [frame, text] of frames)
      frame.classList.toggle("found", wanted !== "" && text.toLowerCase().includes(wanted));
  };
  search.addEventListener("input", mark);
  search.addEventListener("input", () => remember({ find: search.value || undefined }));
  mark();
}
