"""The calls whose effects last, such as a to-do list, an answer from the user or a ticket that was opened.

Routine calls are many, and these are few. So a tool's rarity finds them, whatever the tool is called.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from assembler.select.history.actions import Action, action_of, command_of
from assembler.select.history.entries import Entry

_RARE_CALLS = 3
_RARE_SHARE = 0.05  # of all calls
_LARGEST = 6000  # characters of a call with its result
_LARGEST_ROUTINE = 3000  # of the latest call to a tool that is not rare
_FEW_LINES = 24
_LATEST: dict[Action, int] = {"test": 2, "change": 4, "diff": 1, "run": 1}
_MOST_OF_A_TOOL = 40
_SAME_STATE = 0.9  # the share of a call's words that a later one must repeat to replace it
_ID_SIGN = re.compile(r"\d{3}|[A-Za-z#][-_]?\d")


def lasting_calls(entries: Sequence[Entry], read_only: Mapping[str, bool]) -> list[int]:
    """The entries to keep whole, by index and most needed first. `read_only` has what tools say of themselves."""
    uses = Counter(entry.call.name for entry in entries if entry.call)
    rare = max(_RARE_CALLS, _RARE_SHARE * uses.total())
    later: dict[str, list[Entry]] = defaultdict(list)
    ranked = []
    for index in reversed(range(len(entries))):
        entry = entries[index]
        if entry.call is None or read_only.get(entry.call.name):
            continue
        tool = entry.call.name
        all_matter = uses[tool] <= rare or tool in read_only
        newer = later[tool]
        if len(newer) >= (_MOST_OF_A_TOOL if all_matter else 1):
            continue
        if _is_replaced(entry, newer, changes_things=tool in read_only):
            continue
        if not entry.in_request and _is_state(entry, all_matter=all_matter):
            # Each tool's latest call comes before any tool's older ones, and the rarer tool before the commoner.
            ranked.append((len(newer), uses[tool], -index))
        # A failed call leaves the state as it was.
        if not entry.failed or all_matter:
            newer.append(entry)
    return [-negated for *_, negated in sorted(ranked)]


def replaced_states(entries: Sequence[Entry]) -> set[int]:
    """The calls that gave a tool records, where a later call gave it new ones. A part of one would read as current."""
    latest: dict[str, int] = {}
    replaced = set()
    for index, entry in enumerate(entries):
        if entry.call and not entry.failed and any(section.is_json for section in entry.sections[:-1]):
            if entry.call.name in latest:
                replaced.add(latest[entry.call.name])
            latest[entry.call.name] = index
    return replaced


def latest_work(entries: Sequence[Entry], actions: Sequence[Action | None]) -> list[int]:
    """The latest few tests, runs and successful changes, by index, which say where the work stands."""
    wanted = dict(_LATEST)
    found = []
    for index in reversed(range(len(entries))):
        action = actions[index] or "other"
        if wanted.get(action) and not (action == "change" and entries[index].failed):
            wanted[action] -= 1
            found.append(index)
    return found


def _is_state(entry: Entry, *, all_matter: bool) -> bool:
    size = sum(len(line) for section in entry.sections for line in section.lines)
    if all_matter:
        holds_code = any(len(section.lines) > _FEW_LINES and not section.is_json for section in entry.sections[:-1])
        return size <= _LARGEST and not holds_code and action_of(entry) != "read"
    # A tool in constant use holds state if it is given records, as a to-do list is, and not code or a command.
    return size <= _LARGEST_ROUTINE and any(section.is_json for section in entry.sections[:-1])


def _is_replaced(entry: Entry, newer: Sequence[Entry], *, changes_things: bool) -> bool:
    """Whether a later call says all that this one does. An id that only this one returned is a thing that it made."""
    if not newer:
        return False
    words = _words(entry)
    ids = _returned_ids(entry)
    each_call_counts = changes_things and not entry.failed and action_of(entry) == "other"
    for other in newer:
        if command_of(other) == command_of(entry) and not each_call_counts:
            return True
        repeats_it = len(words & _words(other)) >= _SAME_STATE * len(words)
        if repeats_it and not other.failed and ids <= _returned_ids(other):
            return True
    return False


def _returned_ids(entry: Entry) -> set[str]:
    return {word for line in entry.sections[-1].lines for word in line.split() if _ID_SIGN.search(word)}


def _words(entry: Entry) -> set[str]:
    lines = [entry.title, *(line for section in entry.sections for line in section.lines)]
    return set(" ".join(lines).split())
