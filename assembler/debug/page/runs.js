// The replay as a whole: what each spec cost and lost, and the turns worth a look.

// Each column's heading, what it means, and its cell.
const COLUMNS = [
  ["Cost", "Of the input, with the cache", (totals) => h("b", {}, cost(totals.dollars, totals.cost))],
  ["If all sent", "The cost with nothing shed", (totals) => cost(totals.everything_dollars, totals.everything_cost)],
  ["Ratio", "The cost over that of sending all", ratioCell],
  ["Lost", "Of what later calls used, how much was no longer shown", lostCell],
  ["Cached", "The share of all tokens that the cache served", (totals) => share(totals.cached_share, 1)],
  ["Misses", "Turns that missed the cache", (totals) => number(totals.misses)],
  ["Steps", "Turns on which history took a step", (totals) => number(totals.steps)],
  ["Peak", "The largest request, in tokens", (totals) => number(totals.peak)],
  ["Turns", "Calls that made a request", turnsCell],
];

function ratioCell({ cost: spent, everything_cost: all }) {
  if (!all) return "–";
  return h("b", { class: spent <= all ? "good" : "warn" }, `${(spent / all).toFixed(2)}×`);
}

function lostCell({ lost, used }) {
  if (!used) return "–";
  return [h("b", { class: lost ? "warn" : "good" }, number(lost)), ` of ${number(used)}`];
}

function lostWords({ lost, used }) {
  if (!used) return "";
  const uses = `the recorded replies used ${counted(used, "thing")} from earlier messages, such as paths, names and lines`;
  return `Lost ${number(lost)} of ${number(used)}: ${uses}, and the request no longer showed ${number(lost)} of them.`;
}

function turnsCell({ turns, overflows }) {
  if (!overflows) return number(turns);
  return h("span", { class: "bad" }, `${number(turns - overflows)} of ${number(turns)}`);
}

function drawRuns() {
  const headings = COLUMNS.map(([heading, meaning]) => h("th", { title: meaning }, heading));
  redraw("#runs thead", h("tr", {}, h("th", {}, "Spec"), headings));
  redraw("#runs tbody", runs.map((run) => {
    const choice = h("input", { type: "radio", name: "run" });
    choice.hidden = runs.length === 1;
    choice.onchange = () => jump(state.turn, run);
    const cells = COLUMNS.map(([heading, , cell]) => h("td", { "data-label": heading }, cell(run.totals)));
    return h("tr", {}, h("td", {}, h("label", {}, choice, isolated(unmarked(run.name)))), cells);
  }));
}

function drawRun() {
  const { turns, totals, notes, expectations } = state.run;
  document.getElementsByName("run")[runs.indexOf(state.run)].checked = true;
  $("#turn").max = turns.length;
  $("#lost").textContent = lostWords(totals);
  const unit = totals.dollars == null ? "in tokens at the plain input price" : "of the input alone";
  $("#notes").textContent = [`Costs are ${unit}, with the cache.`, ...notes].join(" ");
  redraw("#expectations", expectations.map(expectationLine));
  redraw("#findings",
    findings("losses", "used what was no longer shown", (turn) => turn.lost.length && lossList(turn.lost, asCode)),
    findings("misses", "missed the cache", (turn) => turn.miss && missWords(turn.miss)),
    findings("overflows", "overflowed", (turn) => turn.overflow && sentence(turn.overflow)));
  drawChart();
}

function expectationLine({ text, lost_at: lostAt, reason }) {
  if (lostAt == null) return eventLine(badge("kept", "survived"), searchButton(text, "expected"));
  const where = turnLink(lostAt - 1, `turn ${lostAt}`, `expected ${text}`);
  return eventLine(badge("dropped", "lost"), searchButton(text, "expected", lostAt - 1), " was not sent on ", where, ". ", sentence(reason));
}

// The turns of which `describe` has something to say, in a list that is drawn when it is opened.
function findings(id, title, describe) {
  const { turns } = state.run;
  const count = turns.filter(describe).length;
  if (!count) return null;
  const lines = () => turns.map((turn, at) => {
    const description = describe(turn);
    return description && eventLine(turnLink(at, `Turn ${at + 1}`, id), description);
  });
  const heading = `${counted(count, "turn")} ${title}`;
  return disclosure({ id }, `findings ${id}`, heading, () => h("ul", { class: "events" }, lines()));
}

// As the list of items names it. An entry that is only part of a message has no row there.
function messageName(index) {
  return items.find(({ tier, id }) => tier === "history" && id.endsWith(`[${index}]`))?.id ?? `message ${index}`;
}

function lossList(lost, drawText) {
  return lost.map(({ text, message, source }) => (
    h("div", {}, drawText(text), h("span", { class: "soft" }, unmarked(` from ${messageName(message)}, ${source}`)))
  ));
}
