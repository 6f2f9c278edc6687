"""Says what to send for a layout, in terms of the framework's own objects."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

from assembler.errors import InputError
from assembler.values.framing import quoted
from assembler.values.layout import GeneratedTurn, Layout, PlannedMessage, Turn
from assembler.values.messages import Call, Edit, Origin
from assembler.values.plain import mend, with_texts

_NO_EDIT = Edit()


class KeptMessage(NamedTuple):
    """A message of the framework's, or a part of one, that stays in the request.

    With no `edit`, the framework's own object goes through. With one, even an empty one, a copy is sent that has the
    edit and the `ids`, and has lost its pin and its lone surrogates.
    """

    position: int
    part: int
    edit: Edit | None = None
    ids: Sequence[str] = ()  # of its calls, or of the call that it answers


Outgoing = GeneratedTurn | KeptMessage | Call
"""One thing to send: a turn that we wrote, a message of the framework's, or a result for an unanswered call."""


def outgoing_of(layout: Layout) -> tuple[list[Outgoing], list[int]]:
    """What to send for a layout, and the indexes in it after which to mark the cache, most useful first."""
    outgoing: list[Outgoing] = []
    last_indexes: list[int] = []  # for each turn
    for _, group in groupby(layout.turns, _group_key):
        turns = list(group)
        last = turns[-1]
        if isinstance(last, PlannedMessage):
            outgoing += _kept([turn for turn in turns if isinstance(turn, PlannedMessage)])
            outgoing += last.message.closes
        elif last.files:
            raise InputError("An adapter sends documents only as text. Attach images and files to a message.")
        else:
            outgoing.append(last)
        last_indexes += [len(outgoing) - 1] * len(turns)
    cache_marks = [last_indexes[mark] for mark in layout.marks]
    return outgoing, list(dict.fromkeys(cache_marks))


def with_safe_texts(value: Any, edit: Edit) -> Any:
    """A framework's object with lone surrogates replaced, and with imitations of our framing quoted, on copies."""
    value = with_texts(value, mend)
    return with_texts(value, quoted) if edit.quoted else value


def _group_key(turn: Turn) -> object:
    """Messages that were encoded from the same objects go together. Any other turn stands alone."""
    if isinstance(turn, PlannedMessage) and turn.message.origins:
        return turn.message.origins
    return object()


def _kept(planned: list[PlannedMessage]) -> list[KeptMessage]:
    """Hand the edits of messages to their origins. Both list their calls and results in one order."""
    first = planned[0].message
    if first.position is None:  # It holds only a result that we added.
        return []
    origins = first.origins or [Origin.of(first, position=first.position)]
    edits = [turn.edit for turn in planned if turn.edit]
    repaired = any(turn.message.repaired for turn in planned)
    if not (repaired or edits):
        return [KeptMessage(origin.position, origin.part) for origin in origins]

    ids = iter([part.id for turn in planned for part in turn.message.calls + turn.message.results])
    result_edits = (_result_edit(turn, slot) for turn in planned for slot in range(len(turn.message.results)))
    without_reasoning = any(edit.without_reasoning for edit in edits)
    is_quoted = any(edit.quoted for edit in edits)
    media_marker = "".join([edit.media_marker for edit in edits])
    kept = []
    for origin in origins:
        edit = next(result_edits) if origin.results else _NO_EDIT
        edit = edit._replace(without_reasoning=without_reasoning and origin.has_reasoning, quoted=is_quoted)
        if media_marker and origin.has_attachments:
            edit = edit._replace(media_marker=media_marker)
            # The marker counts the media of all the origins, so it is said once.
            media_marker = "[Removed too.]"
        own_ids = list(islice(ids, origin.calls + origin.results))
        needs_copy = repaired or edit != _NO_EDIT
        kept.append(KeptMessage(origin.position, origin.part, edit=edit if needs_copy else None, ids=own_ids))
    return kept


def _result_edit(turn: PlannedMessage, slot: int) -> Edit:
    """The edit of one result, for a message that holds it alone."""
    edit = turn.edit or _NO_EDIT
    cleared = tuple([(0, text) for index, text in edit.cleared if index == slot])
    if cleared:
        return Edit(cleared=cleared)
    return Edit(cut=tuple([(0, cut) for index, cut in edit.cut if index == slot]))
