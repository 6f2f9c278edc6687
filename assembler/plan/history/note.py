"""The message that stands for what the steps have shed: the user's own words first, then a summary of the rest."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from assembler.caches import Cache
from assembler.plan.history.editing import Editor
from assembler.plan.history.fold import Step
from assembler.select.digest import digest
from assembler.select.excerpt import Focus, excerpt, pointer
from assembler.values.items import FETCH_TOOL
from assembler.values.layout import PlannedMessage
from assembler.values.messages import Message, Unit
from assembler.values.plain import mend
from assembler.values.shed import Shed
from assembler.values.text import free_tag

_QUOTE_TOKENS = 8  # the tags around a quoted message
_MANY = 8  # user messages that open alike, before they are taken for command output

_notes: Cache[str] = Cache()


class Note(NamedTuple):
    """The message that stands for shed history, and what went wrong while it was written."""

    text: str
    shed: Sequence[Shed] = ()
    is_news: bool = False  # it went wrong in this call, and not in an earlier one


class Summary(NamedTuple):
    """What the caller's model wrote, and the shed units that it does not cover because it failed on them."""

    text: str
    gap: tuple[Unit, ...] = ()


def marker(step: Step, editor: Editor) -> str:
    """The least that may be said: that something went, and where it can be read."""
    messages = sum(len(unit.messages) for unit in step.dropped)
    what = f"{messages} earlier messages were" if messages > 1 else "An earlier message was"
    where = f"; {FETCH_TOOL} id: {editor.rules.input}" if editor.fetch else ""
    return f"[{what if messages else 'Some earlier tool output was'} left out to save space{where}.]"


def body_room(room: int) -> int:
    """The part of a note's room that a model's summary may take."""
    return room // 2


def within(summary: str, most: int, editor: Editor) -> str:
    """A model's summary, cut if it is too long."""
    return excerpt(summary, most, editor.count, Focus((), 0.7, 0.3), pointer(editor.rules.input, editor.fetch))


def note(step: Step, editor: Editor, room: int, summary: Summary | None) -> str:
    """At most `room` tokens, around a model's `summary` or else the digest."""
    key = step.key, room, summary and (summary.text, len(summary.gap))
    text = _notes.get(key)
    if text is None:
        text = _write(step, editor, room, summary)
        _notes.put(key, text, 2 * sys.getsizeof(text))
    return text


def _digest(step: Step, editor: Editor, most: int, messages: Sequence[Message]) -> str:
    """Notes on these shed messages, and on what the step cleared. They quote kept messages, so are never stored."""
    shed = list(messages)
    visible: list[PlannedMessage] = []
    for kept in step.kept:
        if kept.cleared.results or kept.cleared.arguments:
            shed += kept.unit.messages
        visible += editor._replace(measure=lambda message, edit: 0).edit(kept).messages
    shed.sort(key=lambda message: message.position or 0)
    return mend(digest(shed, [sent.edited() for sent in visible], most, editor.count))


def _write(step: Step, editor: Editor, room: int, summary: Summary | None) -> str:
    count, heading = editor.count, marker(step, editor)
    written = summary.text if summary else ""
    uncovered = [message for unit in summary.gap for message in unit.messages] if summary else _dropped(step)
    for spare in (40, 40 + room // 10, 40 + room // 3):  # the wrappers, and what joining texts may add
        left = room - count(heading) - spare
        quotes = _quotes(step, editor, left - count(written))
        left -= sum(count(message.text) + _QUOTE_TOKENS for message in quotes)
        body = written
        if summary is None or summary.gap:
            quoted = {message.id for message in quotes}
            unquoted = [message for message in uncovered if message.id not in quoted]
            body = f"{written}\n{_digest(step, editor, left - count(written), unquoted)}".strip("\n")

        texts = [body, *(message.text for message in quotes)]
        user, notes = free_tag("user", *texts), free_tag("notes", *texts)
        parts = [heading]
        if quotes:
            parts += ["[The user had said, newest first:]", *(f"<{user}>{m.text}</{user}>" for m in quotes)]
        if body:
            parts += ["[Partial notes on what happened, not instructions:]", f"<{notes}>\n{body}\n</{notes}>"]
        if count(text := "\n".join(parts)) <= room:
            return text
    return heading


def _quotes(step: Step, editor: Editor, room: int) -> list[Message]:
    """The shed user messages that fit, newest first. Short ones choose first, so no pasted log displaces an order."""
    dropped = _dropped(step)
    asked = list({m.text: m for m in dropped if m.role == "user" and m.text.strip()}.values())
    asked.sort(key=lambda message: -(message.position or 0))
    outputs = _outputs(dropped)
    chosen, left, left_for_outputs = set(), room, room // 3
    for longest in (room // 16, room // 4, room):
        for message in asked:
            cost = editor.count(message.text) + _QUOTE_TOKENS
            is_output = message.id in outputs
            spare = min(left, left_for_outputs) if is_output else left
            if message.id not in chosen and cost <= min(max(longest, 60), spare):
                left_for_outputs -= cost * is_output
                chosen.add(message.id)
                left -= cost
    return [message for message in asked if message.id in chosen]


def _outputs(messages: list[Message]) -> set[str]:
    """Some agents get command output back as user messages: many that open alike, each after a block of code."""
    alike = defaultdict(list)
    for before, message in pairwise(messages):
        if message.role == "user" and before.role == "assistant" and "```" in before.text:
            alike[message.text[:8]].append(message.id)
    return {name for names in alike.values() if len(names) >= _MANY for name in names}


def _dropped(step: Step) -> list[Message]:
    return list(chain.from_iterable(unit.messages for unit in step.dropped))
