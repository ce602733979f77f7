// Chitra's model, and the controls that transform it. The transforms are in the address, so Back undoes one.
// The folder starts here. sequences.js and spectrum.js compute the transformed model, and graph.js and signals.js draw
// it.
"use strict";
/* exported drawModel */

const statesListed = 40;

/** An address that someone has cut short or edited has none. @param {URLSearchParams} query @returns {Transform[]} */
function transformsIn(query) {
  try {
    return [...JSON.parse(query.get("transforms") ?? "[]")];
  } catch {
    return [];
  }
}

/** @param {Transform[]} transforms */
function showTransforms(transforms) {
  go(href("model", { transforms: transforms.length ? JSON.stringify(transforms) : undefined }));
}

/** @param {ModelPage} page @param {Transform[]} transforms */
function commandBox(page, transforms) {
  const options = transforms.flatMap((transform) => optionFor(page.origin, transform));
  const code = html("code", { id: "command" }, shellJoin([...page.options, ...options, ...page.operands]));
  return html(
    "div",
    { class: "command" },
    code,
    copyButton(code),
    button("Undo", () => showTransforms(transforms.slice(0, -1)), { disabled: !transforms.length }),
    button("Reset", () => showTransforms([]), { disabled: !transforms.length }),
  );
}

/** @param {HTMLElement} parent @param {Chain} chain @param {((transform: Transform) => void) | null} apply Null if states cannot be changed. */
function addStates(parent, chain, apply) {
  /** @type {string[]} */
  const chosen = [];
  const name = html("input", { type: "text", size: 14, pattern: "[^=]*", title: "Any name without '='" });
  const usualName = () => shorten(chosen.join("+"), 60).replace(/=/g, "");
  const combine = (/** @type {"aggregate" | "project"} */ kind) => () => {
    if (name.reportValidity()) apply?.({ kind, states: chosen, name: name.value.trim() || usualName() });
  };
  const buttons = [
    button("Aggregate", combine("aggregate"), { title: "Make one state of these, where they follow in this order" }),
    button("Project", combine("project"), { title: "Make one state of all of these" }),
  ];
  const status = html("span", { class: "faint", "aria-live": "polite" });
  const update = () => {
    for (const control of parent.querySelectorAll("[data-state]")) {
      const isChosen = chosen.includes(control.getAttribute("data-state") ?? "");
      if (control instanceof HTMLInputElement) control.checked = isChosen;
      else control.setAttribute("aria-checked", String(isChosen));
    }
    for (const one of buttons) one.disabled = chosen.length < 2;
    name.placeholder = usualName();
    status.textContent = shorten(chosen.join(" → "), 90) || "Select two or more states to combine them.";
  };
  const toggle = (/** @type {string} */ state) => {
    if (!apply) return;
    if (chosen.includes(state)) chosen.splice(chosen.indexOf(state), 1);
    else chosen.push(state);
    update();
  };
  const rows = chain.states
    .slice(0, statesListed)
    .map((state, index) => [
      html(
        "label",
        {},
        apply && html("input", { type: "checkbox", "data-state": state.name, change: () => toggle(state.name) }),
        html("span", { class: "swatch", style: `background:var(--${toneOfState(index)})` }),
        `${letterOfState(index)} `,
        html("code", {}, shorten(state.name, 60)),
      ),
      percent(state.occupancy),
      count(state.visits),
      seconds(state.mean_holding_s),
    ]);
  const share = html("input", { type: "number", min: 0, max: 100, step: "any", value: 1, required: true });
  const filter = () => share.reportValidity() && apply?.({ kind: "filter", percent: share.valueAsNumber });
  add(
    parent,
    apply
      ? html("div", { class: "tools" }, html("label", {}, "New name ", name), buttons, status)
      : note("Other transforms apply before --joint, so only a span can be chosen here."),
    html(
      "div",
      { class: "beside" },
      stateGraph(chain, Math.min(parent.clientWidth, 700), toggle),
      html(
        "div",
        { class: "state-list" },
        table(["State", ">Time", ">Visits", ">Holding"], rows),
        chain.states.length > statesDrawn && note(`There are ${count(chain.states.length)}; the largest are shown.`),
        apply &&
          html(
            "div",
            { class: "tools" },
            html("label", {}, "Lump those under ", share, " %"),
            button("Filter", filter),
          ),
      ),
    ),
  );
  update();
}

/** For the keyboard. @param {Sequence[]} sequences @param {(from: number, to: number) => void} clip */
function spanForm(sequences, clip) {
  const [from, to] = spanOf(sequences).map((time) => html("input", { type: "number", step: "any", value: time / 1e9 }));
  const apply = () => clip(from.valueAsNumber * 1e9, to.valueAsNumber * 1e9);
  const fields = [html("label", {}, "Keep from ", from), html("label", {}, "to ", to, " s")];
  const hint = html("span", { class: "faint" }, "Or drag over a span, here or in the view by event.");
  return html("div", { class: "tools" }, fields, button("Clip", apply), hint);
}

/** @param {HTMLElement} main @param {ModelPage} page @param {URLSearchParams} query */
function drawModel(main, page, query) {
  const transforms = transformsIn(query);
  const sequences = transforms.reduce(applyTransform, unpackSequences(page));
  const isOriginal = transforms.length === 0;
  const chain = isOriginal && !page.whole ? page.result : chainOf(sequences);
  const apply = (/** @type {Transform} */ transform) => showTransforms([...transforms, transform]);
  const clip = (/** @type {number} */ from, /** @type {number} */ to) => {
    /** @type {Transform} */
    const transform = { kind: "clip", from: Math.round(from), to: Math.round(to) };
    if (transform.from < transform.to && applyTransform(sequences, transform).length) apply(transform);
  };
  const last = transforms[transforms.length - 1];
  const isVain = last?.kind === "aggregate" && !chain.states.some((state) => state.name === last.name);
  const [verdict, ...more] = page.opening;
  add(
    main,
    html(
      "h1",
      {},
      isOriginal
        ? verdict.text
        : `${count(chain.states.length, "state")} after ${count(transforms.length, "transform")}`,
    ),
    isOriginal && sentences(more),
    commandBox(page, transforms),
    isVain &&
      html("p", { class: "warning" }, "Those states never follow one another in that order. Undo, and try another."),
    !page.whole &&
      html(
        "p",
        { class: "warning" },
        "The run is too long for a page. The views by time and event, and any transform, are of a part of it. The command applies to all.",
      ),
  );
  addStates(section(main, "States"), chain, page.joint ? null : apply);
  addTimeView(section(main, "By time, from the first visit", spanForm(sequences, clip)), sequences, chain, clip);
  addEventView(section(main, "By event"), sequences, chain, clip);
  const bands = isOriginal ? page.result.views.frequency : bandsOf(sequences, chain);
  if (bands.length) addFrequencyView(section(main, "By frequency"), bands, isOriginal ? page.result.period_s : null);
  const warnings = page.result.warnings.map((text) => html("p", { class: "warning" }, text));
  const fit = isOriginal ? sentences(page.fit) : note("Run the command for the fit and the period of this model.");
  section(main, "How well it fits", fit, warnings);
}
