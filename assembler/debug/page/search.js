// Was this text in the context? It answers for the chosen turn, and says on which other turns the text was sent.

const EXCERPT_CHARACTERS = 60; // on each side of a match
const MOST_STRETCHES = 4; // of turns, in the answer
const MOST_MARKS = 100; // in one text

let normalisedTexts = null; // made at the first search

class Search {
  constructor(phrase) {
    normalisedTexts ??= texts.map((text) => new Normalised(text));
    const loose = normalisedTexts.filter((text) => text.holds(phrase, false));
    const whole = loose.filter((text) => text.holds(phrase));
    this.phrase = phrase;
    // The whole number is what was meant if any text has it. If none does, a part was meant, such as of an id.
    this.isPartial = !whole.length;
    this.position = 0; // which match was last shown
    this.looseHolders = new Set(loose.map(({ text }) => text));
    this.holders = this.isPartial ? this.looseHolders : new Set(whole.map(({ text }) => text));
    this.sentItems = items.map((item) => this.holders.has(item.sent));
    this.sentPassages = passages.map((passage) => this.holders.has(passage));
  }

  spanIn(text) {
    return new Normalised(text).span(this.phrase, !this.isPartial);
  }

  wasSentOn(turn) {
    const holds = (flags, ranges = []) => ranges.some(([first, count]) => flags.slice(first, first + count).includes(true));
    return holds(this.sentItems, turn.items) || holds(this.sentPassages, turn.passages);
  }

  isInLongerNumberOn(turn) {
    const sent = [...inRanges(passages, turn.passages), ...itemsOf(turn).map((item) => item.sent)];
    return sent.some((text) => this.looseHolders.has(text));
  }

  // The items that hold the text, or have it in their id.
  itemsOn(turn) {
    const holding = itemsOf(turn).filter((item) => (
      this.holders.has(item.sent) || this.holders.has(item.text) || this.spanIn(item.id)
    ));
    if (holding.some((item) => this.holders.has(item.sent))) return holding;
    // It may span two items, or be in a part of the request that is no item, such as a response schema.
    const text = inRanges(passages, turn.passages).find((passage) => this.holders.has(passage));
    if (!text) return holding;
    const id = "outside any one item";
    return [{ key: "request", tier: "request", id, action: "kept", reason: "", text, sent: text, score: null }, ...holding];
  }
}

function drawVerdict() {
  redraw("#verdict", state.search && [verdict(state.search), isReplay && otherTurns(state.search)]);
}

function verdict(search) {
  const turn = currentTurn();
  const lead = isReplay ? `Turn ${state.turn + 1}: ` : "";
  const say = (kind, answer, detail) => [h("b", { class: kind }, lead + answer), detail];
  if (turn.overflow) return say("bad", "Not sent.", " The turn overflowed, and made no request.");
  if (!turn.passages) {
    const remedy = " This page was made from a log without content, so only ids are searched. Set log.content to true.";
    return say("warn", "Cannot know.", remedy);
  }
  const found = search.itemsOn(turn);
  const sent = found.filter((item) => search.holders.has(item.sent)).length;
  const shed = found.filter((item) => search.holders.has(item.text) && !search.holders.has(item.sent)).length;
  const fromItems = shed ? ` Shed from ${counted(shed, "item")}.` : "";
  if (sent && !search.isPartial) return say("good", found[0].tier === "request" ? "Sent." : `Sent in ${counted(sent, "item")}.`, fromItems);
  if (search.isInLongerNumberOn(turn)) return say("warn", "Sent only as part of a longer number.", fromItems);
  const files = sum(itemsOf(turn), "files");
  if (files) return say("warn", "Not sent as text.", `${fromItems} The request also held ${filesPhrase(files)}, which cannot be searched.`);
  if (!shed && found.length) return say("warn", "Only in ids.", " No item's text holds it.");
  return say("bad", "Not sent.", fromItems || " No item held it.");
}

function otherTurns(search) {
  const sentOn = state.run.turns.flatMap((turn, at) => (search.wasSentOn(turn) ? [at] : []));
  if (!sentOn.length) return !state.run.turns.some((turn) => search.isInLongerNumberOn(turn)) && " It was sent on no turn.";
  const all = stretches(sentOn, (turn, at) => turn - at);
  const link = (turn) => turnLink(turn, `${turn + 1}`, "sent on");
  const listed = all.map((turns, at) => [at && ", ", link(turns[0]), turns.length > 1 && ["–", link(turns.at(-1))]]);
  if (listed.length > MOST_STRETCHES) listed.splice(1, listed.length - MOST_STRETCHES, ", …");
  return [` It was sent on ${sentOn.length === 1 ? "turn" : "turns"} `, listed, "."];
}

function marked(text) {
  if (!state.search) return text;
  const pieces = [];
  let rest = text;
  while (pieces.length < MOST_MARKS) {
    const span = state.search.spanIn(rest);
    if (!span) break;
    pieces.push([rest.slice(0, span[0]), h("mark", {}, rest.slice(...span))]);
    rest = rest.slice(span[1]);
  }
  return [...pieces.flat(), rest];
}

function hitLine(item) {
  const wasSent = state.search.holders.has(item.sent);
  const text = wasSent ? item.sent : item.text;
  const span = state.search.spanIn(text);
  if (!span) return null;
  const [start, end] = span;
  const before = text.slice(Math.max(0, start - EXCERPT_CHARACTERS), start);
  const after = text.slice(end, end + EXCERPT_CHARACTERS);
  const answer = h("b", { class: wasSent ? "good" : "bad" }, wasSent ? "sent " : "not sent ");
  const match = h("mark", {}, shortened(text.slice(start, end)));
  return h("span", { class: "hit-line soft" }, answer, isolated(`…${before}`, match, `${after}…`));
}

// A long match shows its two ends, as the row's own text has the rest.
function shortened(match) {
  if (match.length <= 3 * EXCERPT_CHARACTERS) return match;
  return `${match.slice(0, EXCERPT_CHARACTERS)} … ${match.slice(-EXCERPT_CHARACTERS)}`;
}

// Opens the row of a match, and scrolls both the page and the row's text to it.
function showMatch(move = 0) {
  const matches = state.search?.itemsOn(currentTurn()) ?? [];
  if (!matches.length) return;
  const previous = $("#items .current");
  if (previous) {
    previous.classList.remove("current");
    previous.open = state.open.has(previous.firstChild.dataset.key);
  }
  state.search.position = (state.search.position + move + matches.length) % matches.length;
  const row = rowOf(matches[state.search.position]);
  row.classList.add("current");
  row.expand();
  scrollUnderBar(state.search.position ? row : $("#list"));
  const mark = row.querySelector("pre mark");
  if (!mark) return;
  const panel = mark.closest("pre");
  panel.scrollTop = mark.offsetTop - panel.clientHeight / 3;
  if (mark.getBoundingClientRect().bottom > innerHeight) mark.scrollIntoView({ block: "center" });
}

function search(phrase) {
  if ($("#search").value !== phrase) $("#search").value = phrase;
  const wanted = new Normalised(phrase);
  state.search = wanted.isBlank ? null : new Search(wanted);
  drawVerdict();
  drawItems();
  showMatch();
}

// Searches for a text, on the chosen turn or on the one that is given.
function searchButton(text, place, turn) {
  const button = h("button", { type: "button", class: "link", "data-key": `${place} ${text}` }, asCode(text));
  button.onclick = () => {
    jump(turn ?? state.turn);
    search(text.replace(/\s+/g, " "));
  };
  return button;
}
