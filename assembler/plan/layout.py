"""The order of a request. Priority has decided what survives; order is for the cache, with what changes least first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal

from assembler.values.items import Item
from assembler.values.layout import GeneratedTurn, Layout, PlannedItem, PlannedMessage
from assembler.values.messages import Message, Unit
from assembler.values.spec import Spec
from assembler.values.text import SEPARATOR

_START = GeneratedTurn("opening", "[The conversation began here.]")
_GAP = GeneratedTurn("opening", "[Some messages were left out here.]")
_RESTATED = "[The conversation was compacted. These earlier messages were repeated here word for word.]"

Turn = GeneratedTurn | PlannedMessage


def joined(items: Sequence[Item]) -> str:
    return SEPARATOR.join([item.whole for item in items])


def task_is_last(spec: Spec, units: Sequence[Unit]) -> bool:
    """After a conversation that the user opened and the model has finished, the task is all that is left to answer."""
    last = next((unit.messages[-1] for unit in reversed(units) if unit.role != "system"), None)
    if last and last.paused:  # nothing may follow a reply that the server has yet to finish
        return False
    if position := spec.tiers["task"].position:
        return position == "last"
    first = next((unit for unit in units if unit.role != "system"), None)
    return bool(first and last and first.role == "user" and last.role == "assistant")


def after_compaction(replaced: Sequence[Unit], newest: Sequence[PlannedMessage], later: Sequence[Unit]) -> list[Turn]:
    """The history up to the server's compaction, which is in `newest`, and then what is protected among it.

    The server reads nothing before its compaction. So system messages move behind it, and pinned messages are said
    again, as is the user's request if the compaction cut into the answer to it.
    """
    last, following = newest[-1].message, next((unit for unit in later if unit.role != "system"), None)
    answered = following.has_user if following else last.role == "assistant" and bool(last.text) and not last.paused
    asked = None if answered or last.role == "user" else next((u for u in reversed(replaced) if u.has_user), None)
    kept: list[Turn] = []
    moved: list[Turn] = []
    restated = []
    for unit in replaced:
        for message in unit.messages:
            (moved if message.role == "system" and not message.opaque else kept).append(
                PlannedMessage(message, message.tokens)
            )
            protected = unit.pinned or (unit is asked and message.role == "user")
            if protected and message.role != "system" and (text := str(message.without_reasoning())):
                restated.append(f"[{message.id}, {message.role}]\n{text}")
    return [*kept, *newest, *moved, *_said("reference", [_RESTATED, *restated] if restated else [])]


def arrange(
    spec: Spec,
    system: str,
    task: str,
    task_last: bool,
    tiers: Mapping[str, Sequence[PlannedItem]],
    note: str,
    history: Sequence[PlannedMessage],
    settled: Sequence[Turn] = (),
) -> Layout:
    """`settled` messages come first: the server ignores whatever precedes its own compaction."""
    ours = [system]
    theirs: list[str] = []
    for name in ("skills", "background"):
        for shown in sorted(tiers[name], key=lambda shown: shown.item.order):
            (ours if shown.item.authored else theirs).append(shown.text)
    documents = _said("documents", [shown.text for shown in tiers["retrieved"]])
    head: list[Turn] = _said("reference", theirs)
    tail: list[Turn] = []
    tasks = _said("task", [task])

    leading = next((at for at, sent in enumerate(history) if sent.message.role != "system"), len(history))
    body: list[Turn] = [*_said("summary", [note]), *_bridged(history[leading:], bool(note))]
    if documents:
        position = spec.tiers["retrieved"].position
        if history and history[-1].message.paused and position == "last":
            position = None
        asked = _latest(body, "user")
        if position == "last" or (position is None and task_last and task):
            tail += documents
        elif position is None and asked >= 0:
            # Just before the latest user message; or just after it, if it also answers calls.
            at = asked + _has_results(body[asked])
            body[at:at] = documents
        else:
            head += documents
    (tail if task_last else head).extend(tasks)

    if not (head or settled) and body and isinstance(body[0], PlannedMessage) and body[0].message.role == "assistant":
        head.append(_START)  # providers want the user to speak first
    turns = (*settled, *history[:leading], *head, *body, *tail)
    changing = [*documents, *(tasks if task_last else ())]
    marks = _marks(spec, turns, turns.index(changing[0]) if changing else None, len(turns) - len(body) - len(tail))
    return Layout(SEPARATOR.join(filter(None, ours)), turns, marks)


def _said(part: Literal["reference", "documents", "task", "summary"], texts: Sequence[str]) -> list[Turn]:
    text = SEPARATOR.join(filter(None, texts))
    return [GeneratedTurn(part, text)] if text else []


def _bridged(history: Sequence[PlannedMessage], has_gaps: bool) -> Sequence[Turn]:
    """A pinned reply may have lost what came after it, and two replies side by side would read as one."""
    if not has_gaps:
        return history
    turns: list[Turn] = list(history[:1])
    for first, second in pairwise(history):
        if first.message.role == "assistant" == second.message.role and _parted(first.message, second.message):
            turns.append(_GAP)
        turns.append(second)
    return turns


def _parted(first: Message, second: Message) -> bool:
    finished = not first.calls and not first.paused and (first.reasoning is None or bool(first.text))
    return finished and (first.position or 0) + 1 != second.position


def _marks(spec: Spec, turns: Sequence[Turn], changing: int | None, body: int) -> tuple[int, ...]:
    """`changing` is where the next request may stop repeating this one, and `body` is where history starts."""
    if spec.history is None:  # there is no next turn, so only what other calls share is worth writing to the cache
        return tuple(
            at for at, turn in enumerate(turns) if isinstance(turn, GeneratedTurn) and turn.part == "reference"
        )
    last, rules = len(turns) - 1, spec.tools
    # A server looks back only so far from a marker, so the place that the last request marked is marked again.
    if changing is None:
        marks = [last, body - 1, _latest(turns, "assistant") - 1]
    else:
        has_tools = bool(rules.input or rules.definitions or rules.fetch or rules.remember or _has_results(turns[last]))
        loops = has_tools and (
            isinstance(turns[last], PlannedMessage) or changing < body
        )  # a tool loop repeats the documents
        marks = [changing - 1, *[last] * loops, _latest(turns[:changing], "user") - 1, min(body, changing) - 1]
    return tuple(mark for mark in marks if mark >= 0)


def _latest(turns: Sequence[Turn], role: str) -> int:
    """The place of the latest history message with this role, or -1."""
    places = reversed(range(len(turns)))
    return next(
        (at for at in places if isinstance(turn := turns[at], PlannedMessage) and turn.message.role == role), -1
    )


def _has_results(turn: Turn) -> bool:
    return isinstance(turn, PlannedMessage) and bool(turn.message.results)
