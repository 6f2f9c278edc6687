// The chart of a replay: a column of tiers for each turn, over a strip for the cache and one for losses.

const AXIS = 44; // the left margin
const PLOT = { top: 16, bottom: 186 };
const CACHE_STRIP = { top: 194, bottom: 216 };
const LOSS_STRIP = { top: 220, bottom: 230 };
const NUMBERS_Y = 246;

const columnWidth = () => ($("#chart").clientWidth - AXIS) / state.run.turns.length;

// A round distance that divides a span into at most about `count` parts.
function stride(span, count) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, span / count)));
  return unit * [1, 2, 5, 10].find((times) => unit * times * count >= span);
}

function drawChart() {
  const { turns, trigger, totals } = state.run;
  const each = columnWidth();
  const right = AXIS + each * turns.length;
  const peak = Math.max(1, totals.peak);
  const most = trigger < 3 * peak ? Math.max(trigger, peak) : peak; // A far trigger would flatten the columns.
  const y = (tokens) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * tokens) / most;
  const rule = (tokens, kind) => svg("line", { class: kind, x1: AXIS, x2: right, y1: y(tokens), y2: y(tokens) });
  const label = (text, at) => svg("text", { x: AXIS - 7, y: at, "text-anchor": "end" }, text);

  const shapes = [label("cache", CACHE_STRIP.bottom - 7), label("lost", LOSS_STRIP.bottom - 1)];
  const lossHeight = LOSS_STRIP.bottom - LOSS_STRIP.top;
  shapes.push(svg("rect", { class: "track", x: AXIS, width: right - AXIS, y: LOSS_STRIP.top, height: lossHeight }));
  for (let tokens = 0; tokens <= most; tokens += stride(most, 5)) {
    shapes.push(rule(tokens, "grid"), label(tokens < 1000 ? `${tokens}` : `${tokens / 1000}k`, y(tokens) + 4));
  }
  const numberEvery = stride(turns.length, (right - AXIS) / 50);
  turns.forEach((turn, at) => {
    const middle = AXIS + each * (at + 0.5);
    shapes.push(column(turn, { at, middle, each, y }));
    if ((at + 1) % numberEvery === 0 && middle < right - 12) {
      shapes.push(svg("text", { x: middle, y: NUMBERS_Y, "text-anchor": "middle" }, `${at + 1}`));
    }
  });
  if (trigger <= most) shapes.push(rule(trigger, "trigger"));
  shapes.push(svg("rect", { id: "cursor", width: Math.max(2, each), y: 1, height: LOSS_STRIP.bottom + 1, rx: 2 }));
  redraw("#chart", shapes);
  placeCursor();
  drawLegend();
}

function column(turn, { at, middle, each, y }) {
  const width = each > 4 ? each - Math.min(4, each / 5) : each + 0.4; // Thin columns overlap, or seams would show.
  const box = (attributes, { top, bottom }, least = 0) => {
    const wide = Math.max(width, least);
    return svg("rect", { ...attributes, x: middle - wide / 2, width: wide, y: top, height: bottom - top });
  };
  const miss = turn.miss ? ` · cache miss: ${causesOf(turn.miss)}` : "";
  const group = svg("g", {}, svg("title", {}, `Turn ${at + 1}: ${turn.overflow || facts(turn)}${miss}`));
  let total = 0;
  for (const [tier, tokens] of turn.tiers ?? []) {
    group.append(box({ "data-tier": tier }, { top: y(total + tokens), bottom: y(total) }));
    total += tokens;
  }
  if (turn.overflow) group.append(box({ class: "overflow" }, PLOT));
  if (turn.stepped) group.append(svg("path", { class: "step", d: `M${middle - 4} 3h8l-4 7z` }));
  const cached = ((CACHE_STRIP.bottom - CACHE_STRIP.top) * turn.sent.cached) / (turn.sent.tokens || 1);
  group.append(box({ class: turn.miss ? "miss" : "track" }, CACHE_STRIP));
  group.append(box({ class: "hit" }, { top: CACHE_STRIP.bottom - cached, bottom: CACHE_STRIP.bottom }));
  if (turn.lost.length) group.append(box({ class: "loss" }, LOSS_STRIP, 2));
  return group;
}

function drawLegend() {
  const tiers = new Set(state.run.turns.flatMap((turn) => (turn.tiers ?? []).map(([name]) => name)));
  const swatch = (kind, text) => h("span", { class: `dot soft ${kind}` }, text);
  const marks = ["▼ history step", "┄ trigger"].map((mark) => h("span", { class: "soft" }, mark));
  redraw("#legend", [...tiers].map(dot), marks, swatch("hit", "cached"), swatch("miss", "cache miss"), swatch("loss", "lost"));
}

function placeCursor() {
  $("#cursor").setAttribute("x", AXIS + state.turn * columnWidth());
}

function turnAt(clientX) {
  return Math.floor((clientX - $("#chart").getBoundingClientRect().left - AXIS) / columnWidth());
}
