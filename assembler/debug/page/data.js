// The data that __init__.py stores, and what the reader has chosen of it.

const data = JSON.parse(document.getElementById("data").textContent);
const { runs, texts } = data;
const items = data.items.map(([tier, id, role, before, tokens, action, reason, text, sent, score, files]) => ({
  key: `${tier} ${id}`, // the same from turn to turn
  tier, id, role, before, tokens, action, score, files,
  reason: texts[reason], text: texts[text], sent: texts[sent],
}));
const passages = data.passages.map((number) => texts[number]);
const isReplay = Boolean(runs[0].totals);

// A variant that shed nothing has nothing to explain.
const openingRun = runs.find((run) => run.totals?.steps) ?? runs.find((run) => run.totals?.items_shed) ?? runs[0];

const state = {
  run: openingRun,
  turn: openingRun.turns.length - 1, // counted from 0
  open: new Set(), // the keys of the rows that the reader opened
  search: null,
};

const currentTurn = () => state.run.turns[state.turn];
const inRanges = (table, ranges = []) => ranges.flatMap(([first, count]) => table.slice(first, first + count));
const itemsOf = (turn) => inRanges(items, turn.items);
const isShed = (item) => !["kept", "repaired"].includes(item.action);
const isSummary = (item) => item.key === "history summary";

// What this turn shed, or shed more of, that the request before it had not.
function newlyShed() {
  const previous = state.run.turns.slice(0, state.turn).findLast((turn) => turn.items);
  const earlier = new Map(itemsOf(previous ?? {}).map((item) => [item.key, item]));
  return itemsOf(currentTurn()).filter((item) => {
    const was = earlier.get(item.key);
    return isShed(item) && (!was || !isShed(was) || item.tokens < was.tokens);
  });
}

// The nearest turn with a history step, forward (1) or back (-1). It is -1 if there is none.
function nearestStep(direction) {
  const { turns } = state.run;
  if (direction > 0) return turns.findIndex((turn, at) => turn.stepped && at > state.turn);
  return turns.findLastIndex((turn, at) => turn.stepped && at < state.turn);
}

// Neighbours that have the same key, as lists.
function stretches(values, keyOf) {
  const groups = [];
  values.forEach((value, at) => {
    if (at && keyOf(value, at) === keyOf(values[at - 1], at - 1)) groups.at(-1).push(value);
    else groups.push([value]);
  });
  return groups;
}
