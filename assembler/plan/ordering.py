"""The order of a request, and where its cache markers go.

Priority has decided what survives. Order is for the cache, with what changes least first.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from assembler.values.framing import tagged
from assembler.values.items import Item
from assembler.values.layout import EXAMPLES_END, GeneratedTurn, Layout, PlannedItem, PlannedMessage, Turn
from assembler.values.messages import Message, Unit
from assembler.values.spec import Spec
from assembler.values.text import SEPARATOR

_START = GeneratedTurn("opening", "[The conversation began here.]")
_GAP = GeneratedTurn("opening", "[Some messages were left out here.]")
_STATE_NOTE = "[The application supplies this with each request. The user did not write it, and it needs no reply.]"


class FixedParts(NamedTuple):
    """The parts of a request that are the same in every plan."""

    system: str
    task: str
    state: str = ""  # the entries of those two tiers that say `position: last`
    task_is_last: bool = False
    compacted: Sequence[Turn] = ()  # these come first, since the server ignores whatever precedes its compaction


def joined(items: Sequence[Item]) -> str:
    """The text of a tier that is sent whole."""
    return SEPARATOR.join([item.whole for item in items])


def fixed_parts(items: Mapping[str, Sequence[Item]]) -> FixedParts:
    """The texts of the protected tiers."""
    return FixedParts(
        system=joined([item for item in items["system"] if not item.last]),
        task=joined([item for item in items["task"] if not item.last]),
        state=joined([item for item in (*items["system"], *items["task"]) if item.last]),
    )


def framed_state(text: str) -> str:
    """State is sent in the user's role, so a note says that the user did not write it."""
    return tagged("current_state", f"{_STATE_NOTE}\n{text}")


def task_is_last(spec: Spec, units: Sequence[Unit]) -> bool:
    """After a conversation that the user opened and the model has finished, the task is all that is left to answer."""
    last = next((unit.messages[-1] for unit in reversed(units) if unit.role != "system"), None)
    if last and last.paused:
        # Nothing may follow a reply that the server has yet to finish.
        return False
    position = spec.tiers["task"].position
    if position:
        return position == "last"
    first = next((unit for unit in units if unit.role != "system"), None)
    return first is not None and last is not None and first.role == "user" and last.role == "assistant"


def arrange(
    spec: Spec,
    fixed: FixedParts,
    tiers: Mapping[str, Sequence[PlannedItem]],
    *,
    history: Sequence[PlannedMessage] = (),
    note: str = "",
    recalled: str | None = None,
) -> Layout:
    """Put a plan in order: the system text, then the head, the history and the tail.

    `recalled` is None if recall is off, and empty if it found nothing this time.
    """
    authored, supplied = _references(tiers)
    head = _examples(tiers) + _turn("reference", supplied)
    tail: list[Turn] = []
    instructions, conversation = _split_leading_instructions(history)
    body: list[Turn] = list(conversation)
    if note:
        body = [GeneratedTurn("summary", note), *_with_gaps_marked(conversation)]

    recall = _turn("recall", [recalled or ""])
    documents = _documents_turn(tiers["retrieved"])
    state = _state(fixed, tiers)
    # A reply that the model is to continue must stay at the end.
    ends_with_reply = bool(conversation) and conversation[-1].message.role == "assistant"
    state_position: Literal["last"] | None = None if ends_with_reply else "last"
    for served, position in ((recall, None), (documents, spec.tiers["retrieved"].position), (state, state_position)):
        if served:
            place = _place(position, fixed, body, history)
            if place == "first":
                head += served
            elif place == "last":
                tail += served
            else:
                body[place:place] = served

    task = _turn("task", [fixed.task])
    if fixed.task_is_last:
        tail += task
    else:
        head += task
    if not head and not fixed.compacted and _opens_with_reply(body):
        # Providers want the user to speak first.
        head.append(_START)

    turns = (*fixed.compacted, *instructions, *head, *body, *tail)
    changing = [turns.index(turn) for turn in (*recall, *documents, *tail)]
    changing = [index for index in changing if turns[index] not in state]
    if recalled is not None and not changing and latest(turns, "user") > 0:
        # The previous request may have had recalled passages before its user message, and marked the place.
        changing.append(latest(turns, "user"))
    # No later request repeats the state, so nothing from there on is worth a marker.
    end = turns.index(state[0]) if state else len(turns)
    marks = cache_marks(
        spec,
        turns[:end],
        history_start=min(end, len(turns) - len(body) - len(tail)),
        first_changing=min([index for index in changing if index < end], default=None),
    )
    return Layout(SEPARATOR.join(filter(None, [fixed.system, *authored])), turns, marks)


def _references(tiers: Mapping[str, Sequence[PlannedItem]]) -> tuple[list[str], list[str]]:
    """Skills and background in the spec's order: those from its own files, and those that come from elsewhere."""
    authored = []
    supplied = []
    for name in ("skills", "background"):
        for planned in sorted(tiers[name], key=lambda planned: planned.item.order):
            if planned.item.last or planned.item.kind == "example":
                continue
            if planned.item.authored:
                authored.append(planned.text)
            else:
                supplied.append(planned.text)
    return authored, supplied


def _examples(tiers: Mapping[str, Sequence[PlannedItem]]) -> list[Turn]:
    """A pair of turns for each example that stays, and then one that says where they end."""
    turns: list[Turn] = []
    for name in ("skills", "background"):
        for planned in sorted(tiers[name], key=lambda planned: planned.item.order):
            if planned.item.kind == "example" and planned.text:
                turns.append(GeneratedTurn("example", planned.item.prompt))
                turns.append(GeneratedTurn("example", planned.item.reply, role="assistant"))
    return [*turns, EXAMPLES_END] if turns else []


def _state(fixed: FixedParts, tiers: Mapping[str, Sequence[PlannedItem]]) -> list[Turn]:
    """One turn for all the entries that say `position: last`."""
    texts = [fixed.state]
    for name in ("skills", "background"):
        in_order = sorted(tiers[name], key=lambda planned: planned.item.order)
        texts += [planned.text for planned in in_order if planned.item.last]
    text = SEPARATOR.join(filter(None, texts))
    return [GeneratedTurn("state", framed_state(text))] if text else []


def _documents_turn(tier: Sequence[PlannedItem]) -> list[Turn]:
    text = SEPARATOR.join([planned.text for planned in tier if planned.text])
    whole = [planned.item for planned in tier if planned.text == planned.item.whole]
    files = tuple([(item.id, item.media) for item in whole if item.media])
    return [GeneratedTurn("documents", text, files=files)] if text else []


def _turn(part: Literal["reference", "documents", "task", "recall"], texts: Sequence[str]) -> list[Turn]:
    text = SEPARATOR.join(filter(None, texts))
    return [GeneratedTurn(part, text)] if text else []


def _split_leading_instructions(history: Sequence[PlannedMessage]) -> tuple[Sequence[Turn], Sequence[PlannedMessage]]:
    for index, planned in enumerate(history):
        if planned.message.role != "system":
            return history[:index], history[index:]
    return history, ()


def _place(
    position: Literal["first", "last"] | None,
    fixed: FixedParts,
    body: Sequence[Turn],
    history: Sequence[PlannedMessage],
) -> Literal["first", "last"] | int:
    """Where documents go: before the history, after it, or by default beside the request that they serve."""
    ends_paused = bool(history) and history[-1].message.paused
    if position == "first" or (position == "last" and not ends_paused):
        return position
    if fixed.task_is_last and fixed.task:
        return "last"
    request = latest(body, "user")
    if request < 0:
        return "first"
    # Nothing may come between calls and their results, so documents follow a user message that holds any.
    return request + 1 if has_results(body[request]) else request


def _opens_with_reply(body: Sequence[Turn]) -> bool:
    return bool(body) and isinstance(body[0], PlannedMessage) and body[0].message.role == "assistant"


def _with_gaps_marked(history: Sequence[PlannedMessage]) -> list[Turn]:
    """A pinned reply may have lost what came after it, and two replies side by side would read as one."""
    turns: list[Turn] = list(history[:1])
    for first, second in pairwise(history):
        if first.message.role == "assistant" == second.message.role and _were_apart(first.message, second.message):
            turns.append(_GAP)
        turns.append(second)
    return turns


def _were_apart(first: Message, second: Message) -> bool:
    if (first.position or 0) + 1 == second.position:
        return False
    only_reasons = first.reasoning is not None and not first.text
    return not (first.calls or first.paused or only_reasons)


def cache_marks(
    spec: Spec, turns: Sequence[Turn], *, history_start: int, first_changing: int | None
) -> tuple[int, ...]:
    """The turns at whose end a later request may find the cache, most useful first.

    `first_changing` is the first turn that the next request may not repeat, such as the documents.
    """
    if spec.history is None:
        # There is no next turn, so only what other calls share is worth writing to the cache.
        return tuple(index for index, turn in enumerate(turns) if _is_reference(turn))

    # A server looks back only so far from a marker, so the place that the previous request marked is marked again.
    end = len(turns) - 1
    if first_changing is None:
        previous_end = latest(turns, "assistant") - 1
        marks = [end, history_start - 1, previous_end]
    else:
        marks = [first_changing - 1]
        # The next request of a tool loop repeats the documents too.
        documents_stay = isinstance(turns[end], PlannedMessage) or first_changing < history_start
        if documents_stay and _may_call_tools(spec, turns[end]):
            marks.append(end)
        previous_end = latest(turns[:first_changing], "user") - 1
        marks += [previous_end, min(history_start, first_changing) - 1]
    return tuple(mark for mark in marks if mark >= 0)


def latest(turns: Sequence[Turn], role: str) -> int:
    """The index of the latest history message with this role, or -1."""
    for index in reversed(range(len(turns))):
        turn = turns[index]
        if isinstance(turn, PlannedMessage) and turn.message.role == role:
            return index
    return -1


def has_results(turn: Turn) -> bool:
    """Whether a turn answers tool calls."""
    return isinstance(turn, PlannedMessage) and bool(turn.message.results)


def _is_reference(turn: Turn) -> bool:
    return isinstance(turn, GeneratedTurn) and turn.part == "reference"


def _may_call_tools(spec: Spec, last: Turn) -> bool:
    rules = spec.tools
    return bool(rules.input or rules.definitions or rules.fetch or rules.remember) or has_results(last)
