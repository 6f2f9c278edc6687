"""Writes chosen lines of entries, in their order and with their gaps marked."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from assembler.select.history.entries import Entry, Section

HEADING = -1
"""In place of a section's index, this stands for an entry's heading alone."""


class Place(NamedTuple):
    """Where a line is, by index."""

    entry: int
    section: int
    line: int = 0


def text_at(entries: Sequence[Entry], place: Place) -> str:
    """The line at a place, or no text for a heading."""
    if place.section == HEADING:
        return ""
    return entries[place.entry].sections[place.section].lines[place.line]


def written(entries: Sequence[Entry], places: Sequence[Place]) -> str:
    """The lines at these places, under their headings."""
    lines = []
    next_entry = 0
    for index, of_entry in groupby(sorted(places), key=lambda place: place.entry):
        lines += _skipped_user_messages(entries[next_entry:index])
        # A user message may stay in the request while the work that followed it is shed.
        staying = [entry for entry in entries[next_entry:index] if entry.author == "user" and entry.in_request]
        lines += [f"[Here came the user's message {entry.id}, which is below.]" for entry in staying[-1:]]
        if entries[index].call_stays and not entries[max(0, next_entry - 1)].call_stays:
            lines.append("[From here on, the calls are also below, where their results were cleared.]")
        text = _entry(entries[index], list(of_entry))
        if index == next_entry > 0 and entries[index].id == entries[index - 1].id:
            # A call is on the line after the words that came with it, and shares their id.
            text = text.removeprefix(entries[index].id)
        if text not in lines[-1:]:
            lines.append(text)
        next_entry = index + 1
    lines += _skipped_user_messages(entries[next_entry:])
    return "\n".join(lines)


def _skipped_user_messages(entries: Sequence[Entry]) -> list[str]:
    """A reader must know when the user said more, since any of it may have overridden what is shown."""
    skipped = sum([entry.author == "user" and not entry.in_request for entry in entries])
    if not skipped:
        return []
    return [f"[{skipped} user messages left out]" if skipped > 1 else "[1 user message left out]"]


def _entry(entry: Entry, places: Sequence[Place]) -> str:
    text = entry.heading
    shown = {place.section for place in places}
    if entry.call and any(section.lines and index not in shown for index, section in enumerate(entry.sections)):
        text += " …"
    for index, section in enumerate(entry.sections):
        chosen = [place.line for place in places if place.section == index]
        if section.kind == "said" and section.lines:
            text += " " + " ".join(_with_gaps(section, chosen))
        elif chosen:
            mark = "->" if section.kind == "returned" else f"{section.label}|"
            text += "".join(f"\n {mark} {line}" for line in _with_gaps(section, chosen))
    return text


def _with_gaps(section: Section, chosen: Sequence[int]) -> list[str]:
    """The chosen lines, with an ellipsis wherever others were left out."""
    if not chosen:
        return ["…"]
    lines = []
    for index, following in zip(chosen, [*chosen[1:], len(section.lines)], strict=True):
        lines.append(section.lines[index] if following == index + 1 else f"{section.lines[index]} …")
    if chosen[0] > 0:
        lines[0] = f"… {lines[0]}"
    return lines
