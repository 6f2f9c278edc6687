"""The notes of a memory file that fit, newest first."""

from __future__ import annotations

import re

from assembler.select.selection import Candidate, Selection
from assembler.values.text import Count

# A note starts at the margin, and its further lines are indented.
_NOTE_START = re.compile(r"(?<=\n)(?=\S)")


def newest_notes(text: str, max_tokens: int, count: Count, *, source: str) -> str:
    """The last notes that fit, in their order, or no text if none does. `source` is the pointer to them all."""
    notes = _NOTE_START.split(text)

    def render(chosen: list[int]) -> str:
        kept = "".join([notes[index] for index in chosen])
        return (
            f"[{len(notes) - len(chosen)} of the {len(notes)} notes were left out for want of room; {source}]\n{kept}"
        )

    selection = Selection([Candidate(note, worth=1) for note in notes], count, joint_tokens=0)
    room = max_tokens - count(render([]))
    # Every note is tried, since a run of long ones must not keep out a short one before them.
    for index in reversed(range(len(notes))):
        selection.take([index], room)
    return selection.write(render, max_tokens)
