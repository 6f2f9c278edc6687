// Moves between turns, by the bar, the chart, the keyboard or the address, and starts the page.

const ADDRESS_DELAY = 150; // in milliseconds; browsers refuse to change the address very often
let addressTimer;

function go(turn, run = state.run) {
  const isNewRun = run !== state.run;
  state.run = run;
  state.turn = Math.max(0, Math.min(turn, run.turns.length - 1));
  if (isNewRun) drawRun();
  draw();
  clearTimeout(addressTimer);
  addressTimer = setTimeout(writeAddress, ADDRESS_DELAY);
}

function writeAddress() {
  clearTimeout(addressTimer);
  history.replaceState(null, "", addressOf(state.turn));
}

// Goes as a link does, so that Back returns.
function jump(turn, run = state.run) {
  writeAddress();
  go(turn, run);
  if (location.hash !== addressOf(state.turn)) history.pushState(null, "", addressOf(state.turn));
}

function draw() {
  const wasAtMatch = state.search && $("#list").getBoundingClientRect().top < innerHeight / 2;
  drawBar();
  drawTurn();
  drawVerdict();
  drawItems();
  if (wasAtMatch) showMatch();
}

function drawBar() {
  // A button that is `disabled` would lose the focus.
  const enable = (selector, isEnabled) => $(selector).setAttribute("aria-disabled", !isEnabled);
  enable("#summary", itemsOf(currentTurn()).some(isSummary));
  if (!isReplay) return;
  const { length } = state.run.turns;
  enable("#previous-turn", state.turn > 0);
  enable("#next-turn", state.turn < length - 1);
  enable("#previous-step", nearestStep(-1) >= 0);
  enable("#next-step", nearestStep(1) >= 0);
  const variant = runs.length > 1 && h("bdi", { id: "variant" }, state.run.name);
  redraw("#link", h("b", {}, `Turn ${state.turn + 1}`), h("span", { class: "soft" }, ` of ${length}`), variant);
  $("#link").href = addressOf(state.turn);
  $("#turn").value = state.turn + 1;
  placeCursor();
}

function goToStep(direction) {
  const turn = nearestStep(direction);
  if (turn >= 0) go(turn);
}

function followAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const run = runs[address.get("spec") - 1] ?? openingRun;
  const turn = parseInt(address.get("turn"), 10) || run.turns.length;
  go(turn - 1, run);
  if (state.search) showMatch();
  else bringIntoView($("#call"));
}

function showList(filter) {
  $(`#filter [value="${filter}"]`).checked = true;
  search("");
}

function showNewlyShed() {
  showList("new");
  scrollUnderBar($("#list"));
  $("#filter :checked").focus({ preventScroll: true });
}

function showSummary() {
  const summary = itemsOf(currentTurn()).find(isSummary);
  if (!summary) return;
  const key = `item ${summary.key}`;
  state.open.add(key);
  showList(chosenFilter() === "sent" ? "sent" : "all");
  scrollUnderBar(byKey(key));
  byKey(key).focus({ preventScroll: true });
}

async function copyLink(event) {
  event.preventDefault();
  // Where the browser keeps its clipboard to itself, the address bar still holds the link.
  const said = await navigator.clipboard?.writeText($("#link").href).then(() => "Link copied", () => null);
  $("#link").dataset.said = said ?? "The address links here";
  setTimeout(() => delete $("#link").dataset.said, 1500);
}

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

const shortcuts = { "/": () => $("#search").select(), s: showSummary };

function pressKey(event) {
  if (event.target === $("#search")) {
    if (event.key === "Enter") showMatch(event.shiftKey ? -1 : 1);
    return;
  }
  const isCommand = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isCommand || !Object.hasOwn(shortcuts, event.key)) return;
  event.preventDefault();
  shortcuts[event.key]();
}

function startReplay() {
  for (const selector of ["#replay", "#turns", "#newly"]) $(selector).hidden = false;
  $("#steps").hidden = !runs.some((run) => run.totals.steps);
  const moves = [
    ["#previous-turn", "ArrowLeft", () => go(state.turn - 1)],
    ["#next-turn", "ArrowRight", () => go(state.turn + 1)],
    ["#previous-step", "[", () => goToStep(-1)],
    ["#next-step", "]", () => goToStep(1)],
  ];
  for (const [selector, key, move] of moves) {
    $(selector).onclick = move;
    shortcuts[key] = move;
  }
  $("#link").onclick = copyLink;
  $("#turn").oninput = () => go($("#turn").value - 1);
  $("#chart").onclick = (event) => {
    jump(turnAt(event.clientX));
    $("#turn").focus({ preventScroll: true });
  };
  // The address may lag behind the turn, and Back must return to the turn that a link was followed from.
  document.addEventListener("click", ({ target }) => target.closest("a") && writeAddress(), { capture: true });
  onhashchange = followAddress;
  onresize = drawChart;
  drawRuns();
  drawRun();
}

$("#search").oninput = () => search($("#search").value);
$("#filter").onchange = drawItems;
$("#summary").onclick = showSummary;
$("#summary").hidden = !items.some(isSummary);
$("#theme").onclick = switchTheme;
document.onkeydown = pressKey;
// A browser takes what is under the bar to be in view.
document.addEventListener("focusin", ({ target }) => target.matches(":focus-visible") && bringIntoView(target));

if (isReplay) startReplay();
draw();
if (isReplay && location.hash) followAddress();
