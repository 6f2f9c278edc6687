// One call: its size, what happened on it, and how its tiers fill the window.

function facts({ sent, everything, messages }) {
  const costs = `cost ${cost(sent.dollars, sent.cost)}, or ${cost(everything.dollars, everything.cost)} if all were sent`;
  return [counted(messages, "message"), `${share(sent.cached, sent.tokens)} cached`, costs].join(" · ");
}

function standing(turn) {
  const side = turn.tokens > state.run.trigger ? "over" : "under";
  return `${share(turn.tokens, state.run.window)} of the window, ${side} the trigger`;
}

function drawTurn() {
  const { name, model, api } = state.run;
  const turn = currentTurn();
  const lead = isReplay ? `Turn ${state.turn + 1}: ` : "";
  document.title = name;
  $("#name").textContent = name;
  $("#about").textContent = [model, api, turn.counting].filter(Boolean).join(" · ");
  $("#size").textContent = lead + (turn.overflow ? "overflow" : counted(turn.tokens, "token"));
  redraw("#facts", sentence(turn.overflow || (isReplay ? facts(turn) : standing(turn))));
  $("#context").hidden = Boolean(turn.overflow);
  redraw("#events", isReplay ? replayEvents(turn) : turn.step_reason && stepLine(turn));
  if (!turn.overflow) {
    drawWindow(turn);
    drawTiers(turn);
  }
}

const eventLine = (label, ...words) => h("li", {}, label, h("span", {}, words));

function stepLine({ step, step_reason: reason }) {
  return eventLine(badge("step", `step ${step}`), sentence(reason || "History took a step."));
}

const causesOf = (miss) => miss.causes.join(" and ");
const missWords = (miss) => [h("b", {}, `${causesOf(miss)}: `), sentence(miss.explanation)];

function replayEvents(turn) {
  const losses = lossList(turn.lost, (text) => searchButton(text, "lost"));
  return [
    turn.stepped && stepLine(turn),
    turn.miss && eventLine(badge("miss", "cache miss"), missWords(turn.miss)),
    newlyShedLine(),
    losses.length && eventLine(badge("dropped", "lost"), "The reply used what this request no longer showed:", losses),
  ];
}

function newlyShedLine() {
  const shed = newlyShed();
  if (!shed.length) return null;
  const actions = [...Map.groupBy(shed, (item) => item.action)].map(([action, group]) => `${number(group.length)} ${action}`);
  const button = h("button", { type: "button", class: "link", "data-key": "newly shed" }, actions.join(", "));
  button.onclick = showNewlyShed;
  return eventLine(badge("shed", "newly shed"), button);
}

function drawWindow(turn) {
  const { window: whole, limit, trigger } = state.run;
  const early = trigger < whole / 3;
  const place = early ? `left:${percent(trigger, whole)}` : `right:${percent(whole - trigger, whole)}`;
  $("#window").ariaLabel = `${counted(turn.tokens, "token")}: ${standing(turn)}`;
  redraw("#window",
    turn.tiers.map(([tier, tokens]) => (
      h("span", { "data-tier": tier, title: `${tier}: ${number(tokens)}`, style: `width:${percent(tokens, whole)}` })
    )),
    h("b", { class: "reserve", title: "Kept free for the reply", style: `width:${percent(whole - limit, whole)}` }),
    h("b", { class: early ? "trigger early" : "trigger", style: place }, `trigger ${number(trigger)}`),
    h("b", { class: "limits" }, `hard limit ${number(limit)} · window ${number(whole)}`));
}

function drawTiers(turn) {
  const widest = Math.max(...turn.tiers.flatMap(([, tokens, before]) => [tokens, before]));
  const rows = turn.tiers.map(([tier, tokens, before, budget]) => {
    const parts = [tokens, Math.max(0, before - tokens)].map((part) => h("span", { style: `width:${percent(part, widest)}` }));
    return h("tr", {},
      h("td", {}, dot(tier)),
      h("td", {}, number(tokens)),
      h("td", { class: before === tokens ? "soft" : "" }, number(before)),
      h("td", { class: "soft" }, budget && number(budget)),
      h("td", { class: "wide" }, h("div", { class: "bar", "data-tier": tier }, parts)));
  });
  const framing = turn.tokens - sum(turn.tiers, 1);
  const framingRow = h("tr", { class: "soft" },
    h("td", {}, h("span", { class: "dot" }, "framing")),
    h("td", {}, number(framing)),
    h("td", { colspan: 2 }),
    h("td", { class: "wide small" }, "Roles, separators, a response schema, and whatever else is in no tier"));
  redraw("#tiers tbody", rows, framing && framingRow);
}
