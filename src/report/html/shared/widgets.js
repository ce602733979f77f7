// The small parts that many views have.
"use strict";
/* exported sentences, section, note, table, bar, shareBar, butterfly, choices, button, copyButton, legend */

/** @param {Sentence[]} all */
function sentences(all) {
  return all.map(({ text, ink }) => html("p", { class: ink }, text));
}

/** Adds it at once, so that what goes into it can be measured. @param {Element} parent @param {string} title @param {...Child} children */
function section(parent, title, ...children) {
  return parent.appendChild(html("section", {}, html("h2", {}, title), children));
}

/** @param {...Child} children */
function note(...children) {
  return html("p", { class: "faint" }, children);
}

/** A table with more columns shows each row as a card in a narrow window. */
const mostNarrowColumns = 3;

/** @param {string[]} heads One that starts with '>' is over numbers. @param {Child[][]} rows */
function table(heads, rows) {
  const titles = heads.map((text) => text.replace(/^>/, ""));
  const style = (/** @type {number} */ column) => (heads[column].startsWith(">") ? "number" : undefined);
  const head = titles.map((text, column) => html("th", { scope: "col", class: style(column) }, text));
  const cell = (/** @type {Child} */ content, /** @type {number} */ column) =>
    html("td", { class: style(column), "data-title": titles[column] || undefined }, content);
  const body = rows.map((row) => html("tr", {}, row.map(cell)));
  const kind = { class: heads.length > mostNarrowColumns && "wide" };
  return html("table", kind, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body));
}

/** @param {number} share @param {string} tone A colour's name. */
function bar(share, tone) {
  const width = Math.max(Math.min(share || 0, 1), 0) * 100;
  return html("span", { class: "bar" }, html("span", { style: `width:${width}%;background:var(--${tone})` }));
}

/** A bar with its figure. @param {number} share @param {string} tone */
function shareBar(share, tone) {
  return html("span", { class: "share" }, bar(share, tone), html("span", {}, percent(share || 0)));
}

/**
 * Two amounts of time for each name, side by side. What one has more than the other stands out.
 * @param {[string, string]} heads @param {{name: Child, values: [number, number]}[]} rows
 */
function butterfly(heads, rows) {
  const most = d3.max(rows, (row) => Math.max(...row.values)) || 1;
  const wing = (/** @type {number} */ own, /** @type {number} */ other, /** @type {string} */ side) =>
    html(
      "span",
      { class: `wing ${side}` },
      html("span", { class: "common", style: `width:${(Math.min(own, other) / most) * 78}%` }),
      html("span", { class: "excess", style: `width:${(Math.max(own - other, 0) / most) * 78}%` }),
      html("span", { class: "amount" }, own > 0 && seconds(own)),
    );
  const made = table(
    [`>${heads[0]}`, "Function", heads[1]],
    rows.map(({ name, values: [left, right] }) => [wing(left, right, "left"), name, wing(right, left, "right")]),
  );
  made.className = "butterfly";
  return made;
}

/** Links that set one part of the address. @param {string} name @param {[string, string][]} options Values and their titles. @param {string} current */
function choices(name, options, current) {
  const link = (/** @type {[string, string]} */ [value, title]) =>
    html(
      "a",
      { ...amendingLink({ [name]: value }), "aria-current": value === current && "true", "data-key": name + value },
      title,
    );
  return options.length > 1 && html("span", { class: "choices" }, options.map(link));
}

/** @param {string} title @param {() => void} act @param {Attributes} more */
function button(title, act, more = {}) {
  return html("button", { type: "button", click: act, "data-key": title, ...more }, title);
}

/** @param {HTMLElement} source Whose text it copies. */
function copyButton(source) {
  return button("Copy", () => {
    getSelection()?.selectAllChildren(source);
    navigator.clipboard?.writeText(source.textContent ?? "").catch(() => {}); // It is selected in any case.
  });
}

/** @param {[string, string][]} entries Colours' names, and what they mean. */
function legend(entries) {
  const item = (/** @type {[string, string]} */ [tone, title]) =>
    html("li", {}, html("span", { class: "swatch", style: `background:var(--${tone})` }), shorten(title, 40));
  return html("ul", { class: "legend" }, entries.map(item));
}
