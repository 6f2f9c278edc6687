"""What an adapter says about a framework's messages, and what it is told to do with them."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

from assembler.values.layout import GeneratedTurn, Layout, PlannedMessage
from assembler.values.messages import Call, Edit, Role
from assembler.values.plain import mend

T = TypeVar("T")

Use = tuple[str, str, Any]  # a call's id, its tool's name, and its arguments as a mapping or as text


class Media(NamedTuple):
    mime: str
    data: bytes | str = ""  # raw, or in base64
    url: str = ""


class Piece(NamedTuple):
    """A framework's message, or a part of one: all that is needed to count it, pair it and summarise it."""

    role: Role
    text: str = ""
    calls: Sequence[Use] = ()  # for a result, the one call that it answers
    media: Sequence[Media] = ()
    thoughts: Sequence[tuple[str, str]] = ()  # the readable and the encrypted form of each
    pinned: bool = False
    joins: bool = False  # it continues the reply that the piece before it is in


class Change(NamedTuple):
    """What to do to a copy of a piece. The copy also loses its pin and its lone surrogates."""

    ids: Sequence[str]  # of its calls, or of the call that it answers
    arguments: Mapping[int, str]  # new ones, by the call's place in the piece
    result: str | None = None  # a new text
    keeps_media: bool = True
    keeps_reasoning: bool = True


class Kept(NamedTuple):
    message: int
    part: int  # which of the message's pieces
    change: Change | None  # None: the framework's own object goes through


Step = GeneratedTurn | Kept | Call  # a Call was never answered, and needs a result that says so


def retrace(
    layout: Layout, pieces: Sequence[Piece], places: Sequence[tuple[int, int]], owners: Sequence[range]
) -> tuple[list[Step], list[int]]:
    """A layout's turns and marks in terms of pieces. `owners` holds the pieces that each stand-in was written for."""

    def owner(turn: GeneratedTurn | PlannedMessage) -> range | None:
        return (
            None if isinstance(turn, GeneratedTurn) or turn.message.position is None else owners[turn.message.position]
        )

    steps: list[Step] = []
    ends: list[int] = []
    for span, group in groupby(layout.turns, owner):
        turns = list(group)
        if span is None:
            for turn in turns:
                steps += [turn] if isinstance(turn, GeneratedTurn) else turn.message.closes
                ends.append(len(steps) - 1)
        else:
            sent = [turn for turn in turns if isinstance(turn, PlannedMessage)]
            changes = _changes(sent, pieces[span.start : span.stop])
            steps += [Kept(*places[at], change) for at, change in zip(span, changes, strict=True)]
            steps += sent[-1].message.closes
            ends += [len(steps) - 1] * len(sent)
    return steps, list(dict.fromkeys(ends[mark] for mark in layout.marks))


def _changes(sent: list[PlannedMessage], pieces: Sequence[Piece]) -> Iterator[Change | None]:
    """Hand the edits of some stand-ins to the pieces that they stand for. Both list their calls in the same order."""
    repaired = any(each.message.repaired for each in sent)
    if not (repaired or any(each.edit for each in sent)):
        yield from [None] * len(pieces)
        return
    slots: list[tuple[str, str | None, bool]] = []  # the id, the new text, and whether media stay
    for message, _, edit in sent:
        cut, cleared, arguments, _ = edit or Edit()
        texts, ids = dict(cut + cleared + arguments), [c.id for c in message.calls] + [r.id for r in message.results]
        slots += [(id, texts.get(slot), slot not in dict(cleared)) for slot, id in enumerate(ids)]
    thoughtless = any(each.edit and each.edit.without_reasoning for each in sent)
    for piece in pieces:
        own, slots = slots[: len(piece.calls)], slots[len(piece.calls) :]
        ids, texts = [id for id, _, _ in own], {at: text for at, (_, text, _) in enumerate(own) if text is not None}
        if not (repaired or texts or (thoughtless and piece.thoughts)):
            yield None
        elif piece.role == "tool" and own:
            yield Change(ids, {}, texts.get(0), own[0][2])
        else:
            yield Change(ids, texts, keeps_reasoning=not (thoughtless and piece.thoughts))


def mended(value: T) -> T:
    """A framework's object with lone surrogates replaced, on copies. What holds none is returned as it is."""
    old: Any = value
    if isinstance(old, str):
        return mend(old)  # type: ignore[return-value]
    if isinstance(old, list | tuple):
        new: Any = [mended(child) for child in old]
        return value if all(a is b for a, b in zip(old, new, strict=True)) else new
    is_record = (dataclasses.is_dataclass(old) or hasattr(old, "model_fields_set")) and hasattr(old, "__dict__")
    fields = old if isinstance(old, dict) else vars(old) if is_record and not isinstance(old, type) else {}
    changed = {key: new for key, child in fields.items() if (new := mended(child)) is not child}
    if changed:
        value = new = copy.copy(old)
        (new if isinstance(new, dict) else vars(new)).update(changed)
    return value
