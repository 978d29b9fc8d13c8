// Making elements and wording numbers. Text enters the page only as text nodes and attributes.

const byId = (id) => document.getElementById(id);

/** Sets attributes, or listeners for those that are functions, and appends children. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
const span = (style, ...children) => html("span", { class: style }, children);
const SVG_NAMESPACE = byId("graph-pane").content.querySelector("svg").namespaceURI;

function replace(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

/** A button that looks like a link, and keeps its click from the row that holds it. */
function link(text, act) {
  const click = (event) => {
    event.stopPropagation();
    act();
  };
  return html("button", { class: "link", click }, text);
}

/** Scrolls an element to the upper middle of its pane, unless it is in view already. */
function reveal(scroller, element) {
  const [pane, box] = [scroller, element].map((each) => each.getBoundingClientRect());
  if (box.top >= pane.top + 22 && box.bottom <= pane.bottom) return;
  scroller.scrollTop += box.top - pane.top - Math.max(22, (pane.height - box.height) / 3);
}

/** Moves the class `chosen` to these elements. */
function choose(container, elements) {
  for (const element of container.querySelectorAll(".chosen")) element.classList.remove("chosen");
  for (const element of elements) element.classList.add("chosen");
}

const EXACT = new Intl.NumberFormat("en");
const BRIEF = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const exact = (count) => EXACT.format(count);
const brief = (count) => BRIEF.format(count);
const plural = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** Reads as 0% or 100% only if it is. */
function percent(share) {
  if (share === 0 || share === 1) return `${share * 100}%`;
  if (share < 0.001) return "<0.1%";
  return share > 0.999 ? ">99.9%" : `${(share * 100).toFixed(1)}%`;
}

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const descending = (items, value) => items.toSorted((a, b) => value(b) - value(a));
const greatest = (items, value) =>
  items.reduce((best, item) => (value(item) > value(best) ? item : best), items[0]);
