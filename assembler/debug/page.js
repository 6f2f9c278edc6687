// Draws the data that page.py embeds. Users' text only ever becomes text nodes, never markup.
"use strict";

const $ = (selector) => document.querySelector(selector);
const { runs, items: rows, texts } = JSON.parse($("#data").textContent);
const items = rows.map(([tier, id, role, before, tokens, action, reason, text, sent]) => (
  { tier, id, role, before, tokens, action, reason: texts[reason], text: texts[text], sent: texts[sent] }
));
const BATCH = 500; // items drawn at a time
const AXIS = 44; // the chart's left margin
const state = { run: runs[0], turn: runs[0].turns.length - 1, most: BATCH, open: new Set() };

const number = (value) => Math.round(value).toLocaleString("en");
const percent = (part, whole) => `${(100 * part) / (whole || 1)}%`;
const share = (part, whole) => `${Math.round((100 * part) / (whole || 1))}%`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}
const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const s = (tag, attributes, ...children) => (
  fill(document.createElementNS($("#chart").namespaceURI, tag), attributes, children)
);
const dot = (tier) => h("span", { class: "dot", "data-tier": tier }, tier);

// The replay

function drawRuns() {
  $("#runs tbody").replaceChildren(...runs.map((run) => {
    const { turns, overflows, peak, steps, cached_share: cached, cost, everything_cost: all } = run.totals;
    const choice = h("input", { type: "radio", name: "run" });
    choice.checked = run === state.run;
    choice.hidden = runs.length === 1;
    choice.onchange = () => chooseRun(run);
    const made = overflows ? h("span", { class: "bad" }, `${turns - overflows} of ${turns}`) : number(turns);
    const ratio = all && h("b", { class: cost <= all ? "good" : "warn" }, `${(cost / all).toFixed(2)}×`);
    const cells = [made, number(peak), number(steps), share(cached, 1), number(cost), number(all), ratio];
    return h("tr", {}, h("td", {}, h("label", {}, choice, run.name)), cells.map((cell) => h("td", {}, cell)));
  }));
}

function chartScale() {
  const each = ($("#chart").clientWidth - AXIS) / state.run.turns.length;
  return { each, left: (turn) => AXIS + turn * each };
}

function drawChart() {
  const { turns, trigger } = state.run;
  const { each, left } = chartScale();
  const [top, base, strip, right] = [16, 196, 204, left(turns.length)];
  const peak = Math.max(1, state.run.totals.peak);
  const most = trigger < 3 * peak ? Math.max(trigger, peak) : peak; // a far trigger would flatten the bars
  const y = (tokens) => base - ((base - top) * tokens) / most;
  const rule = (tokens, kind) => s("line", { class: kind, x1: AXIS, x2: right, y1: y(tokens), y2: y(tokens) });
  const label = (text, x, at, anchor = "end") => s("text", { x, y: at, "text-anchor": anchor }, text);
  const stride = (span, count) => {
    const unit = 10 ** Math.floor(Math.log10(Math.max(1, span / count)));
    return unit * [1, 2, 5, 10].find((times) => unit * times * count >= span);
  };

  const shapes = [label("cache", AXIS - 7, strip + 16)];
  for (let tokens = 0; tokens <= most; tokens += stride(most, 5)) {
    shapes.push(rule(tokens, "grid"), label(tokens < 1000 ? `${tokens}` : `${tokens / 1000}k`, AXIS - 7, y(tokens) + 4));
  }
  const width = each > 4 ? each - Math.min(4, each / 5) : each + 0.4;
  turns.forEach((turn, at) => {
    const x = left(at) + (each - width) / 2;
    const middle = left(at + 0.5);
    const box = (attributes, from, to) => s("rect", { ...attributes, x, width, y: from, height: to - from });
    const column = s("g", {}, s("title", {}, `Turn ${at + 1}: ${turn.overflow || facts(turn)}`));
    let total = 0;
    for (const [tier, tokens] of turn.tiers ?? []) column.append(box({ "data-tier": tier }, y(total + tokens), y(total))), total += tokens;
    if (turn.overflow) column.append(box({ class: "overflow" }, top, base));
    if (turn.stepped) column.append(s("path", { class: "step", d: `M${middle - 4} 3h8l-4 7z` }));
    const cached = (24 * turn.sent.cached) / (turn.sent.tokens || 1);
    column.append(box({ class: "miss" }, strip, strip + 24), box({ class: "hit" }, strip + 24 - cached, strip + 24));
    shapes.push(column);
    const numbered = (at + 1) % stride(turns.length, (right - AXIS) / 50) === 0 && middle < right - 8;
    if (numbered) shapes.push(label(`${at + 1}`, middle, 244, "middle"));
  });
  if (trigger <= most) shapes.push(rule(trigger, "trigger"));
  shapes.push(s("rect", { id: "cursor", x: left(state.turn), width: Math.max(2, each), y: 1, height: strip + 25, rx: 2 }));
  $("#chart").replaceChildren();
  fill($("#chart"), {}, shapes);
}

function chooseRun(run) {
  state.run = run;
  $("#turn").max = run.turns.length;
  const tiers = new Set(run.turns.flatMap((turn) => (turn.tiers ?? []).map(([name]) => name)));
  const marks = ["▼ history step", "┄ trigger", "cache: the share that it served"];
  $("#legend").replaceChildren(...[...tiers].map(dot), ...marks.map((mark) => h("span", { class: "soft" }, mark)));
  $("#notes").textContent = ["Costs are in tokens at the plain input price, with the cache.", ...run.notes].join(" ");
  drawChart();
  chooseTurn(state.turn);
}

function chooseTurn(turn) {
  state.turn = Math.max(0, Math.min(turn, state.run.turns.length - 1));
  $("#turn").value = state.turn + 1;
  $("#cursor").setAttribute("x", chartScale().left(state.turn));
  drawContext();
}

function facts({ sent, everything, messages, step, stepped }) {
  const costs = `cost ${number(sent.cost)}, or ${number(everything.cost)} if all were sent`;
  const parts = [counted(messages, "message"), stepped && `step ${step}`, `${share(sent.cached, sent.tokens)} cached`, costs];
  return parts.filter(Boolean).join(" · ");
}

// One context

function drawContext() {
  const { name, model, api, window: whole, limit, trigger, totals } = state.run;
  const turn = state.run.turns[state.turn];
  $("#name").textContent = document.title = name;
  $("#about").textContent = [model, api, turn.counting].filter(Boolean).join(" · ");
  $("#size").textContent = (totals ? `Turn ${state.turn + 1}: ` : "") + (turn.overflow ? "overflow" : counted(turn.tokens, "token"));
  const standing = `${share(turn.tokens, whole)} of the window, ${turn.tokens > trigger ? "over" : "under"} the trigger`;
  $("#facts").textContent = turn.overflow || (totals ? facts(turn) : standing);
  $("#context").hidden = Boolean(turn.overflow);
  drawItems();
  if (turn.overflow) return;

  const early = trigger < whole / 3;
  const place = early ? `left:${percent(trigger, whole)}` : `right:${percent(whole - trigger, whole)}`;
  $("#window").ariaLabel = `${counted(turn.tokens, "token")}: ${standing}`;
  $("#window").replaceChildren(
    ...turn.tiers.map(([tier, tokens]) => (
      h("span", { "data-tier": tier, title: `${tier}: ${number(tokens)}`, style: `width:${percent(tokens, whole)}` })
    )),
    h("b", { class: "reserve", title: "Kept free for the reply", style: `width:${percent(whole - limit, whole)}` }),
    h("b", { class: early ? "trigger early" : "trigger", style: place }, `trigger ${number(trigger)}`),
    h("b", { class: "limits" }, `limit ${number(limit)} · window ${number(whole)}`),
  );
  const widest = Math.max(...turn.tiers.flatMap(([, tokens, before]) => [tokens, before]));
  $("#tiers tbody").replaceChildren(...turn.tiers.map(([tier, tokens, before, budget]) => {
    const parts = [tokens, Math.max(0, before - tokens)].map((part) => h("span", { style: `width:${percent(part, widest)}` }));
    return h("tr", {},
      h("td", {}, dot(tier)),
      h("td", {}, number(tokens)),
      h("td", { class: before === tokens ? "soft" : "" }, number(before)),
      h("td", { class: "soft" }, budget && number(budget)),
      h("td", { class: "wide" }, h("div", { class: "bar", "data-tier": tier }, parts)));
  }));
}

// Its items

// As `assembler why` matches: whatever the case, the line breaks, and JSON's escapes.
function searchPattern() {
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const spellings = (word) => {
    const json = JSON.stringify(word).slice(1, -1);
    const ascii = json.replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
    return `(?:${[...new Set([word, word.normalize("NFC"), word.normalize("NFD"), json, ascii])].map(literal).join("|")})`;
  };
  const words = $("#search").value.split(/\s+/).filter(Boolean);
  return words.length ? new RegExp(`(${words.map(spellings).join("(?:\\s|\\\\[nrt])+")})`, "i") : null;
}

const marked = (text, pattern) => (pattern ? text.split(pattern) : [text]).map((piece, at) => (at % 2 ? h("mark", {}, piece) : piece));

function drawItems() {
  const pattern = searchPattern();
  const filter = $("#filter :checked").value;
  const all = (state.run.turns[state.turn].items ?? []).flatMap(([first, count]) => items.slice(first, first + count));
  const holding = all.filter((item) => !pattern || [item.id, item.text, item.sent].some((text) => pattern.test(text)));
  const shown = holding.filter((item) => filter === "all" || (filter === "sent" ? item.tokens : item.action !== "kept"));

  let summary = `${counted(all.length, "item")}, ${number(all.filter((item) => item.action !== "kept").length)} of them shed or changed.`;
  if (pattern) {
    const sent = holding.filter((item) => pattern.test(item.sent)).length;
    const lost = holding.filter((item) => pattern.test(item.text) && !pattern.test(item.sent)).length;
    summary = `Sent in ${counted(sent, "item")}, and shed from ${counted(lost, "item")}.`;
    if (!sent && !lost) summary = "No item's text holds this.";
  }
  $("#count").textContent = summary;
  $("#more").hidden = shown.length <= state.most;
  const tiers = Map.groupBy(shown.slice(0, state.most), (item) => item.tier);
  $("#items").replaceChildren(...[...tiers].map(([tier, group]) => (
    h("div", {}, h("h3", {}, dot(tier)), group.map((item) => itemRow(item, pattern)))
  )));
}

function itemRow(item, pattern) {
  const sizes = item.before && item.before !== item.tokens ? `${number(item.before)} → ` : "";
  const gist = item.text.slice(0, 400).replace(/^<(document|skill|memory)\b.*\n/, "");
  const row = h("details", {}, h("summary", {},
    h("span", { class: `badge ${item.action}` }, item.action),
    h("span", { class: "id" }, marked(item.id, pattern), item.role && h("span", { class: "soft" }, ` ${item.role}`)),
    h("span", { class: item.reason ? "gist" : "gist soft" }, item.reason || gist),
    h("span", { class: "small" }, h("span", { class: "soft" }, sizes), number(item.tokens)),
    pattern && hitLine(item, pattern)));
  const key = `${item.tier} ${item.id}`; // an open item stays open from turn to turn
  const reveal = () => row.children.length > 1 || row.append(itemTexts(item, pattern));
  row.ontoggle = () => (row.open ? state.open.add(key) && reveal() : state.open.delete(key));
  row.open = state.open.has(key);
  if (row.open) reveal();
  return row;
}

function hitLine(item, pattern) {
  const sent = pattern.exec(item.sent);
  const found = sent ?? pattern.exec(item.text);
  if (!found) return null;
  const around = found.input.slice(Math.max(0, found.index - 50), found.index + found[0].length + 50);
  const verdict = h("b", { class: sent ? "good" : "bad" }, sent ? "sent " : "not sent ");
  return h("span", { class: "hit-line soft" }, verdict, "…", marked(around, pattern), "…");
}

function itemTexts({ text, sent, action, reason }, pattern) {
  const panel = (title, body) => body && h("div", {}, h("h4", {}, title), h("pre", { tabindex: 0 }, marked(body, pattern)));
  const why = reason && h("p", { class: "small" }, `It was ${action}: ${reason}.`);
  const none = !text && !sent && h("p", { class: "soft small" }, "No text was recorded for this item.");
  return h("div", { class: "texts" }, why, none, panel("As sent", sent), text !== sent && panel("As offered", text));
}

// Controls

$("#search").oninput = $("#filter").onchange = () => { state.most = BATCH; drawItems(); };
$("#more").onclick = () => { state.most += BATCH; drawItems(); };
$("#theme").onclick = () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === $("#search")) return;
  event.preventDefault();
  $("#search").focus();
};

if (state.run.totals) {
  $("#replay").hidden = false;
  $("#turn").oninput = () => chooseTurn($("#turn").value - 1);
  $("#chart").onclick = (event) => {
    chooseTurn(Math.floor((event.clientX - $("#chart").getBoundingClientRect().left - AXIS) / chartScale().each));
    $("#turn").focus({ preventScroll: true });
  };
  onresize = drawChart;
  drawRuns();
  chooseRun(state.run);
} else {
  drawContext();
}
