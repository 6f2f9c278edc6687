// Makes elements and writes numbers. Users' text only ever becomes text nodes, never markup.

const $ = (selector) => document.querySelector(selector);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => (
  fill(document.createElementNS($("#chart").namespaceURI, tag), attributes, children)
);

// Replaces what an element holds. If the focus was in it, the focus goes to whatever now has the same `data-key`.
function redraw(selector, ...children) {
  const node = $(selector);
  const focused = node.contains(document.activeElement) ? document.activeElement : null;
  node.replaceChildren();
  fill(node, {}, children);
  if (focused && focused !== node) {
    const heir = byKey(focused.dataset.key) ?? $(node.id === "items" ? "#count" : "#link");
    heir.focus({ preventScroll: true });
    if (heir.matches(":focus-visible")) bringIntoView(heir);
  }
}

const byKey = (key) => (key ? $(`[data-key="${CSS.escape(key)}"]`) : null);

// Scrolls only if the element is off the screen, or under the bar that stays at the top.
function bringIntoView(node) {
  if ($("#bar").contains(node)) return;
  const margin = 12;
  const top = $("#bar").offsetHeight + margin;
  const box = node.getBoundingClientRect();
  if (box.top < top) scrollBy(0, box.top - top);
  else if (box.bottom > innerHeight) scrollBy(0, Math.min(box.bottom + margin - innerHeight, box.top - top));
}

function scrollUnderBar(node) {
  scrollBy(0, node.getBoundingClientRect().top - $("#bar").offsetHeight - 8);
}

const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const number = (value) => wholeNumbers.format(value).replace("-", "−");
const percent = (part, whole) => `${(100 * part) / (whole || 1)}%`;
const share = (part, whole) => `${Math.round((100 * part) / (whole || 1))}%`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (values, field) => values.reduce((total, value) => total + value[field], 0);

function money(dollars) {
  if (dollars >= 0.1 || dollars === 0) return `$${dollars.toFixed(2)}`;
  return `$${dollars.toPrecision(2)}`;
}

// A cost is in money where the model has a price, and else in tokens.
const cost = (dollars, tokens) => (dollars == null ? counted(Math.round(tokens), "token") : money(dollars));

// Users' text runs in its own direction. Its marks are left out, as one that is not closed would reverse our words.
const DIRECTION_MARKS = /[\u202a-\u202e\u2066-\u2069]/g;
const unmarked = (text) => text.replace(DIRECTION_MARKS, "");
const isolated = (...children) => h("bdi", {}, children);
const asCode = (text) => h("code", { dir: "auto" }, unmarked(text));

// The library's sentences put the keys of a spec between backticks.
const sentence = (text) => unmarked(text).split(/`([^`]+)`/).map((piece, at) => (at % 2 ? asCode(piece) : piece));

const dot = (tier) => h("span", { class: "dot", "data-tier": tier }, tier);
const badge = (kind, label = kind) => h("span", { class: `badge ${kind}` }, label);

function addressOf(turn) {
  const spec = runs.length > 1 ? `&spec=${runs.indexOf(state.run) + 1}` : "";
  return `#turn=${turn + 1}${spec}`;
}

const turnLink = (turn, label, place) => h("a", { href: addressOf(turn), "data-key": `${place} ${turn}` }, label);
