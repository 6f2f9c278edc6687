"""What the readers of transcripts share."""

from __future__ import annotations

from collections import Counter
from typing import Any

from assembler.errors import InputError
from assembler.values.messages import Wire

ABANDONED = "on a branch that was rewound or abandoned"
COMPACTION = "with a compaction summary, as the history before it is replayed whole"
UNPAIRED = "with nothing in it, or a result that no call awaits"


def notes_on(kind: str, left_out: Counter[str], *, unanswered: int) -> list[str]:
    """The notes on a transcript of this kind. `left_out` counts lines by the reason."""
    notes = [f"This is a {kind}. Its own system text, tools and reminders are not counted."]
    counts = [f"{count:,} {reason}" for reason, count in left_out.most_common() if count]
    if counts:
        notes.append(f"Lines left out: {'; '.join(counts)}.")
    if unanswered:
        notes.append(f"Calls with no recorded result, which get one that says so: {unanswered:,}.")
    return notes


def as_blocks(content: Any) -> list[Wire]:
    """A message's content as a list of blocks."""
    if not content:
        return []
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if isinstance(content, list) and all(isinstance(block, dict) for block in content):
        return content
    raise InputError("A message in this transcript is neither text nor a list of blocks. Correct it there.")


def as_mapping(value: Any) -> Wire:
    """The value if it is an object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}
