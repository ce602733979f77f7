// What all views share: elements (here), the address (address.js), numbers and names (format.js), small parts
// (widgets.js), times to scale (amounts.js), trees and graphs (diagrams.js), and lanes of stretches (lanes.js).
//
// Making elements and tips. A string only ever becomes a text node or an attribute's value, so no name in a
// trace can become markup.
"use strict";
/* exported html, svg, furnish, add, fill, byId, colour, inkOn, showTip, hideTip, tipped, moveWithArrows */

/** @param {Element} parent @param {...Child} children */
function add(parent, ...children) {
  for (const child of children) {
    if (Array.isArray(child)) child.forEach((one) => add(parent, one));
    else if (child) parent.append(child);
  }
}

/** @param {Element} parent @param {...Child} children */
function fill(parent, ...children) {
  parent.replaceChildren();
  add(parent, children);
}

/**
 * @template {Element} Made
 * @param {Made} element @param {Attributes} attributes A function handles the event of that name.
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  add(element, children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {...Child} children
 */
function html(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {...Child} children
 */
function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** The value of one of the style sheet's colours. @param {string} name */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** The colour for text on that one. @param {string} ground */
function inkOn(ground) {
  return d3.lab(ground).l > 56 ? "#111" : "#fff";
}

/** @param {number} x @param {number} y In the window. @param {...Child} content */
function showTip(x, y, ...content) {
  const tip = byId("tip");
  fill(tip, content);
  tip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tip;
  tip.style.left = `${Math.max(Math.min(x + 14, document.documentElement.clientWidth - width - 8), 0)}px`;
  tip.style.top = `${y + height + 24 > innerHeight ? y - height - 12 : y + 16}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}

/** The handlers that show a tip on hovering and on focus. @param {() => Child} content @returns {Attributes} */
function tipped(content) {
  return {
    mousemove: (/** @type {MouseEvent} */ event) => showTip(event.clientX, event.clientY, content()),
    focus: (/** @type {FocusEvent & {target: Element}} */ event) => {
      const box = event.target.getBoundingClientRect();
      showTip(box.left, box.bottom - 8, content());
    },
    mouseleave: hideTip,
    blur: hideTip,
  };
}

/**
 * Makes a diagram one stop for Tab, in which the arrows move to the nearest part in their direction.
 * @param {Element} diagram @param {string} selector Of its parts.
 * @param {string} [entry] Of the parts at which Tab stops at first, if not the first part.
 */
function moveWithArrows(diagram, selector, entry) {
  const parts = /** @type {HTMLElement[]} */ ([...diagram.querySelectorAll(selector)]);
  const stopAt = (/** @type {HTMLElement[]} */ stops) =>
    parts.forEach((part) => part.setAttribute("tabindex", stops.includes(part) ? "0" : "-1"));
  const entries = parts.filter((part) => entry && part.matches(entry));
  stopAt(entries.length ? entries : parts.slice(0, 1));
  /** @type {Record<string, number[]>} */
  const directions = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  furnish(diagram, { keydown: move }, []);

  /** @param {KeyboardEvent & {target: HTMLElement}} event */
  function move(event) {
    if (!(event.key in directions) || event.altKey || !parts.includes(event.target)) return;
    event.preventDefault();
    const [dx, dy] = directions[event.key];
    const from = event.target.getBoundingClientRect();
    const distances = parts.map((part) => {
      const to = part.getBoundingClientRect();
      const along = (dx * (to.left + to.right - from.left - from.right) + dy * (to.top - from.top) * 2) / 2;
      const gapX = Math.max(to.left - from.right + 1, from.left - to.right + 1, 0);
      const gapY = Math.max(to.top - from.bottom + 1, from.top - to.bottom + 1, 0);
      const isBeside = dx === 0 || gapX > 0 || gapY === 0;
      return along > 1 && isBeside ? along + (dx === 0 ? gapX : gapY * 20) * 4 : Infinity;
    });
    const nearest = d3.min(distances) ?? Infinity;
    if (nearest === Infinity) return;
    const next = parts[distances.indexOf(nearest)];
    stopAt([next]);
    next.focus();
  }
}
