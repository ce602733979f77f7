// The visual report. The build puts the styles and scripts that page.html names into it, and a command adds the data.
// run/ draws a diagnosis, model/ a model of behaviour, compare.js and scale.js those studies, and shared/ has their
// common parts. types.d.ts describes the data.
//
// Shows the view that the address names. The address holds all that a view needs, so Back works and links can be sent.
"use strict";

/** @type {DiagnosePage | ComparePage | ModelPage | ScalePage} */
const page = JSON.parse(byId("data").textContent ?? "");

/** Those that have something to show. @param {URLSearchParams} query @returns {View[]} */
function viewsOfPage(query) {
  /** @type {View} */
  const text = {
    name: "text",
    title: "As text",
    draw: (main) => add(main, html("h1", {}, "As text"), html("pre", {}, page.text)),
  };
  if (page.command === "diagnose") return [...viewsOfRun(page.run), text];
  if (page.command === "model")
    return [{ name: "model", title: "Model", draw: (main, asked) => drawModel(main, page, asked) }, text];
  if (page.command === "scale")
    return [{ name: "scale", title: "Scaling", draw: (main, asked) => drawScaling(main, page, asked) }, text];
  const run = (query.get("side") === "before" ? page.before : page.after) ?? page.before;
  const comparison = { name: "compare", title: "Comparison", query: { side: query.get("side") ?? undefined } };
  return [{ ...comparison, draw: (main) => drawComparison(main, page) }, ...(run ? viewsOfRun(run) : []), text];
}

/** @param {View[]} views @param {View} current @param {URLSearchParams} query */
function fillNavigation(views, current, query) {
  const tabs = views.map((view) => {
    const state = { "aria-current": view === current && "page", "data-key": `view ${view.name}` };
    return html("a", { class: "tab", href: href(view.name, view.query), ...state }, view.title);
  });
  const side = (/** @type {string} */ name) => {
    const link = href(current === views[0] || current.name === "text" ? "overview" : current.name, { side: name });
    const isShown = name === (query.get("side") ?? "after");
    return html("a", { href: link, "aria-current": isShown && "true", "data-key": name }, capital(name));
  };
  const hasSides = page.command === "compare" && page.before && page.after;
  const sides = hasSides && html("span", { class: "choices" }, side("before"), side("after"));
  fill(byId("views"), tabs[0], sides, tabs.slice(1));
}

let shownView = "";

/** @param {boolean} isArrival Otherwise the address is as it was, and only the size or the colours have changed. */
function show(isArrival) {
  writeAddress();
  const query = presentQuery();
  const views = viewsOfPage(query);
  const view = views.find((one) => one.name === location.hash.slice(1).split("?")[0]) ?? views[0];
  const main = byId("view");
  // All is made anew, and the control that had the focus gets it back.
  const focused = document.activeElement?.getAttribute("data-key");
  const isSameView = view.name === shownView;
  const scrolled = isSameView && !(isArrival && view.name === "scale") ? scrollY : 0;
  hideTip();
  fillNavigation(views, view, query);
  main.style.minHeight = scrolled ? `${main.clientHeight}px` : "";
  fill(main);
  scrollTo(0, scrolled);
  view.draw(main, query);
  const controls = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-key]:not([disabled])")]);
  const again = controls.find((control) => control.getAttribute("data-key") === focused);
  // A view marks the thing that its address points at, so that the keyboard starts there.
  const target = /** @type {HTMLElement | null} */ (isArrival ? main.querySelector("[data-arrival]") : null);
  const isLost = shownView !== "" && document.activeElement === document.body;
  if (target && !(isSameView && again && main.contains(again))) target.focus();
  else if (again || isLost) (again ?? main).focus({ preventScroll: true });
  main.dataset.view = shownView = view.name;
  document.title = `${view.title}: ${shorten(page.title, 60)} – Culprit`;
}

/** The reader's choice lasts as long as the tab. It is not in the address, where Back would undo it. */
const themeKey = "culprit-theme";

/** Where the browser forbids storage, a choice lasts until a reload. @param {(storage: Storage) => string | null | void} use */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light" : "Dark";
  show(shownView === "");
}

function flipTheme() {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  withStorage((storage) => storage.setItem(themeKey, theme));
  setTheme(theme);
}

function flipHelp() {
  byId("keys").hidden = !byId("keys").hidden;
  byId("help").setAttribute("aria-expanded", String(!byId("keys").hidden));
}

/** @param {KeyboardEvent} event */
function pressKey(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), select");
  if (isTyping || event.metaKey || event.ctrlKey !== event.altKey) return;
  const tabs = /** @type {HTMLAnchorElement[]} */ ([...document.querySelectorAll("nav .tab")]);
  const current = tabs.findIndex((tab) => tab.hasAttribute("aria-current"));
  const findings = tabs.find((tab) => tab.hash.startsWith("#finding"));
  if (event.key === "]") tabs[(current + 1) % tabs.length].click();
  else if (event.key === "[") tabs[(current + tabs.length - 1) % tabs.length].click();
  else if (event.key === "t") flipTheme();
  else if (event.key === "?") flipHelp();
  else if (event.key === "Escape") hideTip();
  else if (/^[1-9]$/.test(event.key) && findings)
    go(`${findings.hash}${findings.hash.includes("?") ? "&" : "?"}n=${event.key}`);
}

function start() {
  if (page.command === "compare") {
    if (page.before) page.before.side = "before";
    if (page.after) page.after.side = "after";
  }
  byId("subject").textContent = page.title;
  byId("theme").addEventListener("click", flipTheme);
  byId("help").addEventListener("click", flipHelp);
  addEventListener("keydown", pressKey);
  watchAddress(() => show(true));
  let width = innerWidth;
  let timer = 0;
  addEventListener("resize", () => {
    clearTimeout(timer);
    if (innerWidth !== width) timer = setTimeout(() => show(false), 150);
    width = innerWidth;
  });
  const preference = matchMedia("(prefers-color-scheme: dark)");
  const applyTheme = () =>
    setTheme(withStorage((storage) => storage.getItem(themeKey)) || (preference.matches ? "dark" : "light"));
  preference.addEventListener("change", applyTheme);
  applyTheme();
}

start();
