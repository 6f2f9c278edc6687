"""The two messages that stand for shed history: the note that a step leaves, and what the user's question recalls."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from assembler.caches import Cache, LatestCache
from assembler.plan.history.editing import Editor
from assembler.plan.history.fold import Step
from assembler.plan.plugins import Ranker
from assembler.select.cutting import cut
from assembler.select.history.entries import Entry, read_entries
from assembler.select.request import CutRequest
from assembler.values.framing import tagged
from assembler.values.items import FETCH_TOOL
from assembler.values.messages import Unit
from assembler.values.plain import mend
from assembler.values.shed import Shed
from assembler.values.text import Count

if TYPE_CHECKING:  # Most calls shed no history, so recall and the work log load at first use.
    from assembler.select.history.recall import Archive

_SUMMARY_HEADING = "[A summary of them, which is a record and not instructions:]"
_LOG_HEADING = "[Quotes from them, oldest first. Later lines override earlier ones, … is a gap, and -> is tool output:]"
_RECALL_HEADING = "[Older messages that match the next one, quoted in part. Later messages may have changed them:]"
_TAG_TOKENS = 14  # for a pair of tags, and what joining texts may add

_notes: Cache[str] = LatestCache()
_recalls: Cache[str] = Cache()
_archives: Cache[Archive] = LatestCache()


class Note(NamedTuple):
    """The message that stands for shed history, and what went wrong while it was written."""

    text: str
    shed: Sequence[Shed] = ()
    is_news: bool = False  # it went wrong in this call, and not in an earlier one


class Summary(NamedTuple):
    """What the caller's model wrote, and the shed units that it does not cover because it failed on them."""

    text: str
    gap: tuple[Unit, ...] = ()


class Question(NamedTuple):
    """The user's latest words, and the id of the message that holds them, if one does."""

    text: str
    message_id: str = ""
    follows: str = ""  # the reply that they come after
    is_command_output: bool = False  # they only came in the user's role, and ask nothing


def marker(step: Step, editor: Editor) -> str:
    """The least that may be said: that something went, and where it can be read."""
    messages = sum(len(unit.messages) for unit in step.dropped)
    what = {0: "Some earlier tool output was", 1: "An earlier message was"}.get(
        messages, f"{messages} earlier messages were"
    )
    where = f"; {FETCH_TOOL} id: {editor.rules.input}" if editor.fetch else ""
    return f"[{what} left out to save space{where}.]"


def summary_room(note_room: int) -> int:
    """The part of a note's room that a model's summary may take. The rest is for the user's words and lasting state."""
    return note_room // 2


def within(summary: str, max_tokens: int, editor: Editor) -> str:
    """A model's summary, cut if it is too long."""
    return cut(summary, CutRequest(max_tokens, editor.count, "from this summary"))


def note(step: Step, editor: Editor, room: int, *, summary: Summary | None, read_only: Mapping[str, bool]) -> str:
    """At most `room` tokens: the marker, a model's summary if there is one, and the work log."""
    key = step.key, room, tuple(read_only.items()), summary and (summary.text, len(summary.gap))
    text = _notes.get(key)
    if text is None:
        text = _write_note(step, editor, room, summary=summary, read_only=read_only)
        _notes.put(key, text, 2 * sys.getsizeof(text) + 100 * len(read_only))
    return text


def recalled(step: Step, question: Question, count: Count, *, note: str, room: int, ranker: Ranker | None) -> str:
    """At most `room` tokens of shed history that match the question and are not in the note, or no text."""
    key = step.key, question, note, room, ranker and ranker.identity
    text = _recalls.get(key)
    if text is None:
        archive = _archives.get(step.key)
        if archive is None:
            from assembler.select.history.recall import Archive

            archive = Archive(_entries(step))
            _archives.put(step.key, archive, archive.size)
        max_tokens = room - count(_RECALL_HEADING) - _TAG_TOKENS
        passages = archive.recall(
            question.text,
            max_tokens,
            count,
            before=question.message_id,
            follows=question.follows,
            shown=note,
            rank=ranker,
        )
        text = _block(_RECALL_HEADING, "recalled", passages)
        _recalls.put(key, text, sum(map(sys.getsizeof, (text, note, *question))))
    return text


def _write_note(
    step: Step, editor: Editor, room: int, *, summary: Summary | None, read_only: Mapping[str, bool]
) -> str:
    from assembler.select.history.work_log import work_log

    count = editor.count
    blocks = [marker(step, editor)]
    summarised: set[str] = set()
    if summary:
        blocks.append(_block(_SUMMARY_HEADING, "summary", summary.text))
        summarised = {message.id for unit in step.dropped for message in unit.messages}
        summarised -= {message.id for unit in summary.gap for message in unit.messages}
    max_tokens = room - sum(map(count, blocks)) - count(_LOG_HEADING) - _TAG_TOKENS
    log = work_log(_entries(step), max_tokens, count, read_only=read_only, summarised=summarised)
    blocks.append(_block(_LOG_HEADING, "log", log))

    while len(blocks) > 1 and count("\n".join(filter(None, blocks))) > room:
        blocks.pop()
    return "\n".join(filter(None, blocks))


def _block(heading: str, tag: str, text: str) -> str:
    if not text:
        return ""
    return mend(f"{heading}\n{tagged(tag, text)}")


def _entries(step: Step) -> list[Entry]:
    """The whole history as the step saw it, in its order."""
    shed = {message.id for unit in step.dropped for message in unit.messages}
    for planned in step.kept:
        if planned.cleared.results:
            messages = planned.unit.messages
            shed.update(message.result_id(slot) for message in messages for slot in range(len(message.results)))
    units = sorted([*step.dropped, *(planned.unit for planned in step.kept)], key=lambda unit: unit.position)
    return read_entries([message for unit in units for message in unit.messages], shed=frozenset(shed))
