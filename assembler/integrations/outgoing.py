"""Turns a layout into the outgoing messages, which an adapter makes from its framework's own objects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

from assembler.errors import InputError
from assembler.integrations.transcript import Described, Transcript
from assembler.values.framing import quoted
from assembler.values.layout import GeneratedTurn, Layout, PlannedMessage, Turn
from assembler.values.messages import Call, Cut, Edit, is_attachment
from assembler.values.plain import mend, with_texts

_NO_EDIT = Edit()


class Kept(NamedTuple):
    """One of the described messages, which stays in the request.

    With no `edit`, the framework's own object goes through. With one, even an empty one, a copy is sent that has the
    edit and the `ids`, and has lost its pin and its lone surrogates.
    """

    position: int  # of the framework's message
    part: int  # which of the messages that describe it
    edit: Edit | None = None
    ids: Sequence[str] = ()  # of its calls, or of the call that it answers


class MissingResult(NamedTuple):
    """A result to add, which says that its call was never answered."""

    call: Call


Outgoing = GeneratedTurn | Kept | MissingResult
"""One thing to send: a turn that we wrote, a message of the framework's, or a result that it lacks."""


class _Slot(NamedTuple):
    """A call or a result as it is sent, with the texts that an Edit holds for it."""

    id: str
    cut: Cut | None = None
    cleared: str | None = None


def retrace(layout: Layout, transcript: Transcript) -> tuple[list[Outgoing], list[int]]:
    """What to send for a layout, and the indexes in it after which to mark the cache, most useful first."""

    def source_of(turn: Turn) -> tuple[Described, ...] | None:
        if isinstance(turn, GeneratedTurn) or turn.message.position is None:
            return None
        return transcript.sources[turn.message.position]

    outgoing: list[Outgoing] = []
    last_indexes: list[int] = []  # for each turn
    for source, turns in groupby(layout.turns, source_of):
        if source is None:
            for turn in turns:
                if isinstance(turn, GeneratedTurn) and turn.files:
                    raise InputError("An adapter sends documents only as text. Attach images and files to a message.")
                if isinstance(turn, GeneratedTurn):
                    outgoing.append(turn)
                else:
                    outgoing += map(MissingResult, turn.message.closes)
                last_indexes.append(len(outgoing) - 1)
        else:
            planned = [turn for turn in turns if isinstance(turn, PlannedMessage)]
            outgoing += _kept(source, planned)
            outgoing += map(MissingResult, planned[-1].message.closes)
            last_indexes += [len(outgoing) - 1] * len(planned)
    cache_marks = [last_indexes[mark] for mark in layout.marks]
    return outgoing, list(dict.fromkeys(cache_marks))


def _kept(source: Sequence[Described], planned: list[PlannedMessage]) -> list[Kept]:
    """Hand the edits of encoded messages to the described ones. Both list their calls and results in one order."""
    repaired = False
    edits = []
    for turn in planned:
        repaired |= turn.message.repaired
        if turn.edit:
            edits.append(turn.edit)
    if not (repaired or edits):
        return [Kept(described.position, described.part) for described in source]

    without_reasoning = any(edit.without_reasoning for edit in edits)
    media_marker = "".join([edit.media_marker for edit in edits])
    slots = _slots(planned)
    kept = []
    for position, part, message in source:
        own = list(islice(slots, len(message.calls) + len(message.results)))
        edit = _edit_of(own, without_reasoning=without_reasoning and message.reasoning is not None)
        if any(edit.quoted for edit in edits):
            edit = edit._replace(quoted=True)
        if media_marker and any(map(is_attachment, message.parts)):
            edit = edit._replace(media_marker=media_marker)
            # The marker counts all the media of the encoded message, so it is said once.
            media_marker = "[Removed too.]"
        if repaired or edit != _NO_EDIT:
            kept.append(Kept(position, part, edit=edit, ids=[slot.id for slot in own]))
        else:
            kept.append(Kept(position, part))
    return kept


def _slots(planned: list[PlannedMessage]) -> Iterator[_Slot]:
    for turn in planned:
        edit = turn.edit or _NO_EDIT
        for call in turn.message.calls:
            yield _Slot(call.id)
        for index, result in enumerate(turn.message.results):
            yield _Slot(result.id, cut=dict(edit.cut).get(index), cleared=dict(edit.cleared).get(index))


def _edit_of(slots: list[_Slot], *, without_reasoning: bool) -> Edit:
    cut = []
    cleared = []
    for index, slot in enumerate(slots):
        if slot.cleared is not None:
            cleared.append((index, slot.cleared))
        elif slot.cut is not None:
            cut.append((index, slot.cut))
    return Edit(cut=tuple(cut), cleared=tuple(cleared), without_reasoning=without_reasoning)


def mended(value: Any, edit: Edit) -> Any:
    """A framework's object with lone surrogates replaced and imitations quoted, on copies."""
    value = with_texts(value, mend)
    return with_texts(value, quoted) if edit.quoted else value
