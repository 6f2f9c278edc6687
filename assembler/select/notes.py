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

    candidates = [Candidate(note, worth=index + 1) for index, note in enumerate(notes)]
    selection = Selection(candidates, count, joint_tokens=0).fill(max_tokens - count(render([])))
    return selection.write(render, max_tokens)
