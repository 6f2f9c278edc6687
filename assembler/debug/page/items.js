// The list of a turn's items, by tier. A row draws its texts only when it is opened.

const LEAST_FOLDED = 6; // So many neighbours with one fate share a row.
const MOST_ROWS = 80; // in a tier; the rest share one, so that a turn is quick to draw
const FIRST_HISTORY_ROWS = 3;
const GIST_CHARACTERS = 300;
const OPENING = /^(<(document|skill|memory)\b.*\n|\{"description": ")/; // It says nothing that the row does not.
const REST_OF_TOOL = /", "name": ".*/;

const chosenFilter = () => $("#filter :checked").value;

function filtered(all) {
  switch (chosenFilter()) {
    case "sent": return all.filter((item) => item.tokens || item.sent);
    case "shed": return all.filter(isShed);
    case "new": return newlyShed();
    default: return all;
  }
}

function drawItems() {
  const turn = currentTurn();
  const all = itemsOf(turn);
  // A filter must never hide a match, so a search sets it aside.
  const shown = state.search ? state.search.itemsOn(turn) : filtered(all);
  $("#filter").hidden = Boolean(state.search);
  $("#count").textContent = `${counted(all.length, "item")}, ${number(all.filter(isShed).length)} of them shed`;
  if (state.search) $("#count").textContent = `Matches in ${counted(shown.length, "item")}`;

  const byTier = Map.groupBy(shown, (item) => item.tier);
  const sections = [...byTier].map(([tier, group]) => tierSection(tier, group));
  const nothing = !shown.length && !state.search && h("p", { class: "empty soft" }, "There is none on this turn.");
  redraw("#items", sections, nothing);
}

function tierSection(tier, group) {
  const [, tokens = 0, , , framing] = currentTurn().tiers.find(([name]) => name === tier) ?? [];
  const addsUp = !state.search && ["all", "sent"].includes(chosenFilter());
  return h("div", { class: "tier", "data-name": tier },
    h("h3", {}, dot(tier), addsUp && h("span", { class: "total" }, number(tokens))),
    h("div", { class: "rows" }, rowsOf(group), addsUp && framing && framingRow(framing)));
}

// A long run has hundreds of messages that were shed alike, and a catalogue has as many deferred tools.
function rowsOf(group) {
  const { tier } = group[0];
  const isBrowsing = !state.search && chosenFilter() !== "new";
  let rows = group.map((item) => [item]);
  if (isBrowsing && ["history", "tools"].includes(tier)) {
    rows = stretches(group, (item) => item.action).flatMap((alike) => (
      isShed(alike[0]) && alike.length >= LEAST_FOLDED ? [alike] : alike.map((item) => [item])
    ));
  }
  const excess = rows.length - MOST_ROWS;
  if (excess >= LEAST_FOLDED) {
    // History keeps its first rows, which hold the summary, and its newest.
    const start = isBrowsing && tier === "history" ? FIRST_HISTORY_ROWS : MOST_ROWS;
    rows.splice(start, excess, rows.slice(start, start + excess).flat());
  }
  return rows.map((row) => (row.length > 1 ? foldedRow(row) : itemRow(row[0])));
}

// It stays open from turn to turn, if the reader opened it.
function disclosure(attributes, key, heading, drawBody) {
  const summary = h("summary", { "data-key": key }, heading);
  const details = h("details", attributes, summary);
  details.expand = () => {
    if (details.children.length === 1) details.append(drawBody());
    details.open = true;
  };
  summary.onclick = (event) => {
    event.preventDefault();
    if (details.open) {
      details.open = false;
      state.open.delete(key);
    } else {
      details.expand();
      state.open.add(key);
    }
  };
  if (state.open.has(key)) details.expand();
  return details;
}

function sizeCell(before, tokens) {
  const offered = before && before !== tokens && h("span", { class: "soft" }, `${number(before)} → `);
  return h("span", { class: "size small" }, offered, h("span", { class: "tokens" }, number(tokens)));
}

function framingRow(tokens) {
  const why = tokens > 0 ? "What the API and separators add" : "The API writes these more tightly than the rows count them";
  return h("div", { class: "line soft" },
    h("span"),
    h("span", { class: "id" }, "framing"),
    h("span", { class: "gist" }, h("span", {}, why)),
    sizeCell(0, tokens));
}

function foldedRow(alike) {
  const [first] = alike;
  const reasons = new Set(alike.map((item) => item.reason));
  const actions = new Set(alike.map((item) => item.action));
  const noun = { tools: "tool", history: "message" }[first.tier] ?? "item";
  const reason = reasons.size === 1 && first.reason && sentence(`: ${first.reason}`);
  const heading = h("span", { class: "line" },
    badge(actions.size === 1 ? first.action : "mixed"),
    h("span", { class: "id" }, isolated(unmarked(first.id)), " … ", isolated(unmarked(alike.at(-1).id))),
    h("span", { class: "gist" }, h("span", {}, h("b", {}, counted(alike.length, noun)), reason)),
    sizeCell(sum(alike, "before"), sum(alike, "tokens")));
  const row = disclosure({ class: "folded" }, `folded ${first.key}`, heading, () => h("div", {}, alike.map(itemRow)));
  row.holds = (item) => alike.some(({ key }) => key === item.key);
  return row;
}

// The row of an item in the list, drawn now if it was folded away.
function rowOf(item) {
  [...document.querySelectorAll(".folded")].find((folded) => folded.holds(item))?.expand();
  return byKey(`item ${item.key}`).parentElement;
}

function itemRow(item) {
  const gist = item.text.slice(0, GIST_CHARACTERS).replace(OPENING, "").replace(REST_OF_TOOL, "");
  const score = item.score !== null && `score ${Number(item.score.toPrecision(4))}`;
  const detail = item.role || score;
  const heading = h("span", { class: "line" },
    badge(item.action),
    h("span", { class: "id" }, isolated(marked(unmarked(item.id))), detail && [" ", h("span", { class: "detail soft" }, detail)]),
    h("span", { class: "gist" },
      item.reason && h("span", {}, sentence(item.reason), gist && " ·"),
      h("bdi", { class: "soft" }, gist)),
    item.tier !== "request" && sizeCell(item.before, item.tokens),
    state.search && hitLine(item));
  return disclosure({ class: "item" }, `item ${item.key}`, heading, () => itemTexts(item));
}

function itemTexts({ key, text, sent, action, reason, files }) {
  const panel = (title, body) => (
    h("div", {}, h("h4", {}, title), h("pre", { tabindex: 0, "data-key": `${title} ${key}` }, marked(body)))
  );
  return h("div", { class: "texts" },
    reason && h("p", { class: "small" }, sentence(`It was ${action}: ${reason}.`)),
    files && h("p", { class: "soft small" }, `It was sent with ${filesPhrase(files)}, which this page does not hold.`),
    !text && !sent && !files && h("p", { class: "soft small" }, "No text was recorded for this item."),
    sent && panel("As sent", sent),
    text && text !== sent && panel("As offered", text));
}

const filesPhrase = (count) => (count === 1 ? "1 image or file" : `${number(count)} images or files`);
