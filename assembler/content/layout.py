"""The order of a request. Priority has decided what survives; order is for the cache, with what changes least first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise

from assembler.items import SEPARATOR, Item, Layout, Said, Sent, Unit
from assembler.shedding.tiers import Shown
from assembler.spec import Spec

_START = Said("opening", "[The conversation began here.]")
_GAP = Said("opening", "[Some messages were left out here.]")

Turn = Said | Sent


def joined(items: Sequence[Item]) -> str:
    return SEPARATOR.join([item.whole for item in items])


def task_is_last(spec: Spec, units: Sequence[Unit]) -> bool:
    """After a conversation that the user opened and the model has finished, the task is all that is left to answer."""
    if position := spec.tiers["task"].position:
        return position == "last"
    first = next((unit for unit in units if unit.role != "system"), None)
    last = next((unit.messages[-1] for unit in reversed(units) if unit.role != "system"), None)
    return bool(first and last and first.role == "user" and last.role == "assistant")


def arrange(
    spec: Spec,
    system: str,
    task: str,
    task_last: bool,
    tiers: Mapping[str, Sequence[Shown]],
    note: str,
    history: Sequence[Sent],
    settled: Sequence[Sent] = (),
) -> Layout:
    """`settled` messages come first: the server ignores whatever precedes its own compaction."""
    ours, theirs = [system], []
    for name in ("skills", "background"):
        for shown in sorted(tiers[name], key=lambda shown: shown.item.order):
            (ours if shown.item.authored else theirs).append(shown.text)
    documents = _said("documents", [shown.text for shown in tiers["retrieved"]])
    head: list[Turn] = _said("reference", theirs)
    tail: list[Turn] = []
    tasks = _said("task", [task])

    leading = next((at for at, sent in enumerate(history) if sent.message.role != "system"), len(history))
    body: list[Turn] = [*_said("summary", [note]), *_bridged(history[leading:], bool(note))]
    asks = (
        [at for at, turn in enumerate(body) if isinstance(turn, Sent) and turn.message.role == "user"]
        if documents
        else []
    )
    position = spec.tiers["retrieved"].position
    if position == "last" or (position is None and task_last and task):
        tail += documents
    elif position is None and asks:
        at = _before_request(body, asks[-1])
        body[at:at] = documents
    else:
        head += documents
    (tail if task_last else head).extend(tasks)

    if not (head or settled) and body and isinstance(body[0], Sent) and body[0].message.role == "assistant":
        head.append(_START)  # providers want the user to speak first
    turns = (*settled, *history[:leading], *head, *body, *tail)
    changing = [*documents, *(tasks if task_last else ())]
    marks = _marks(spec, turns, turns.index(changing[0]) if changing else None, len(turns) - len(body) - len(tail))
    return Layout(SEPARATOR.join(filter(None, ours)), turns, marks)


def _said(part: str, texts: Sequence[str]) -> list[Turn]:
    text = SEPARATOR.join(filter(None, texts))
    return [Said(part, text)] if text else []  # type: ignore[arg-type]


def _bridged(history: Sequence[Sent], has_gaps: bool) -> Sequence[Turn]:
    """A pinned reply may have lost what came after it, and two replies side by side would read as one."""
    if not has_gaps:
        return history
    turns: list[Turn] = list(history[:1])
    for first, second in pairwise(history):
        if (
            first.message.role == "assistant" == second.message.role
            and (first.message.position or 0) + 1 != second.message.position
        ):
            turns.append(_GAP)
        turns.append(second)
    return turns


def _before_request(body: Sequence[Turn], latest: int) -> int:
    """The place just before the latest user message; or just after it, if it also answers calls."""
    turn = body[latest]
    return latest + 1 if isinstance(turn, Sent) and turn.message.results else latest


def _marks(spec: Spec, turns: Sequence[Turn], changing: int | None, body: int) -> tuple[int, ...]:
    """`changing` is where the next request may stop repeating this one, and `body` is where history starts."""
    if spec.history is None:  # there is no next turn, so only what other calls share is worth writing to the cache
        return tuple(at for at, turn in enumerate(turns) if isinstance(turn, Said) and turn.part == "reference")
    last = len(turns) - 1
    if changing is None:
        marks = [last, body - 1]
    else:
        # A tool loop repeats the documents too. And when they move on, the server looks back only so far for the
        # place where they were, so that place is marked again.
        loops = isinstance(turns[last], Sent) or changing < body
        loops = loops and bool(
            spec.tools.input or spec.tools.definitions or spec.tools.fetch or _has_results(turns[last])
        )
        asks = (at for at in reversed(range(body, changing)) if _asks(turns[at]))
        marks = [changing - 1, *([last] if loops else []), next(asks, 0) - 1, min(body, changing) - 1]
    return tuple(mark for mark in marks if mark >= 0)


def _asks(turn: Turn) -> bool:
    return isinstance(turn, Sent) and turn.message.role == "user"


def _has_results(turn: Turn) -> bool:
    return isinstance(turn, Sent) and bool(turn.message.results)
