"""What the agent's own lines are worth to someone who takes over, by a linear model of their form and their place.

Each line is described by a few named features, and weights.json holds a weight for each. scripts/fit_work_log.py fits
those. Most features hold in any language. The few that are English words only add to the others.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from assembler.select.history.actions import Action, command_of
from assembler.select.history.entries import Entry, Section
from assembler.select.history.writing import HEADING, Place
from assembler.select.outcome import ERROR_LINE
from assembler.select.sentences import is_question

_SHORTEST = 12  # characters; less than this says nothing alone
_MOST_LINES = 80  # that are weighed from each end of a long text

_NAME = re.compile(r"`[^`]+`|\w(?:[_/.]\w|(?<=[a-z])[A-Z])\S+")
_LIST_ITEM = re.compile(r"(?:[-*•]|\d+[.)]) ")
_COMMENT = re.compile(r"#|//|/\*|\* |--")
_BOILERPLATE = re.compile(r"(?:import|from|print|console\.log|try|except|else|sys\.path|traceback)\b")
_FRAME = re.compile(r'File "|at \S+ \(|\^')
_VERDICT = re.compile(r"\d+ (?:passed|failed|tests?|errors?)|^(?:OK|FAILED|FAIL|ERROR|PASS)\b|[✓✗✅❌]")
_CUES = {
    "plan": re.compile(r"\b(?:let me|let's|i'll|i will|i need to|now i|we need to)\b"),
    "cause": re.compile(r"\b(?:(?:issue|problem|bug|fix|cause|reason) (?:is|was)|because|that's why|instead of)\b"),
    "verdict": re.compile(r"\b(?:pass(?:es|ed|ing)?|work(?:s|ed|ing)|fail(?:s|ed|ing)?|confirm\w*|fixed|still|now)\b"),
    "contrast": re.compile(r"\b(?:but|not|never|only|however)\b|n't\b"),
    "inference": re.compile(r"^(?:so|this means|the issue|i see)\b"),
    "doubt": re.compile(r"\b(?:wait|maybe|might|actually|hmm|perhaps)\b"),
}


class Described(NamedTuple):
    """A line that could go in the log, and its features."""

    place: Place
    text: str
    features: tuple[str, ...]


def chance(features: Sequence[str]) -> float:
    """The model's estimate that a line with these features states a fact that a successor needs."""
    weights = _weights()
    return 1 / (1 + math.exp(-sum([weights.get(feature, 0.0) for feature in features])))


def described(entries: Sequence[Entry], actions: Sequence[Action | None]) -> list[Described]:
    """The agent's words, calls and results that are out of the request, less what is later repeated or replaced."""
    first_seen = _first_sightings(entries)
    later_lines: set[str] = set()
    later_commands: set[str] = set()
    later_actions: set[Action | None] = set()
    found: list[Described] = []
    for index in reversed(range(len(entries))):
        entry = entries[index]
        action = actions[index]
        shared = [f"age {min(4, 5 * (len(entries) - index) // len(entries))}"]
        lines: Iterator[Described] = iter(())
        if action:
            command = command_of(entry)
            if action not in later_actions:
                shared.append("latest of its kind")
            if command not in later_commands:
                lines = _call(entry, index, action, shared, first_seen)
            later_commands.add(command)
            later_actions.add(action)
        elif entry.author == "assistant":
            before = actions[index - 1] if index else None
            after = actions[index + 1] if index + 1 < len(entries) else None
            lines = _speech(entry.sections[0], index, [*shared, f"said after {before}", f"said before {after}"])

        if entry.in_request:
            later_lines.update(line for section in entry.sections for line in section.lines)
        else:
            new = [line for line in lines if not line.text or line.text not in later_lines]
            later_lines.update([line.text for line in new])
            found += reversed(new)
    return found[::-1]


def _first_sightings(entries: Sequence[Entry]) -> dict[str, int]:
    """For each line of a call's arguments, the entry in which it first occurs, in a call or in a result."""
    calls = {index: entry for index, entry in enumerate(entries) if entry.call}
    unseen = {line for entry in calls.values() for section in entry.sections[:-1] for line in section.lines}
    first_seen: dict[str, int] = {}
    for index, entry in calls.items():
        for section in entry.sections:
            for line in unseen.intersection(section.lines):
                first_seen[line] = index
                unseen.remove(line)
    return first_seen


def _speech(section: Section, entry: int, shared: list[str]) -> Iterator[Described]:
    shared = [*shared, "said", f"said among {_magnitude(len(section.lines))}"]
    in_code = False
    for number, text in enumerate(section.lines):
        if text.startswith("```"):
            in_code = not in_code
        elif len(text) >= _SHORTEST:
            form = ["said in code"] if in_code else _sentence_form(text)
            if "said after test" in shared and number == 0:
                form.append("said first about a test")
            features = (*shared, *form, f"said as sentence {min(number, 3)}", f"said at length {_magnitude(len(text))}")
            yield Described(Place(entry, 0, number), text, features)


def _sentence_form(text: str) -> list[str]:
    lower = text.lower()
    form = [f"said a {cue}" for cue, pattern in _CUES.items() if pattern.search(lower)]
    if text.endswith((":", "\uff1a")):
        form.append("said a lead-in")
    if is_question(text):
        form.append("said a question")
    form.append(f"said {min(3, len(_NAME.findall(text)))} names")
    if _LIST_ITEM.match(text):
        form.append("said in a list")
    return form


def _call(
    entry: Entry, index: int, action: Action, shared: list[str], first_seen: dict[str, int]
) -> Iterator[Described]:
    *arguments, returned = entry.sections
    outcome = ["called and failed"] if entry.failed else []
    body = ["called with a body"] if any(section.lines for section in arguments) else []
    # That a file was read says nothing to a successor, though that it could not be read does.
    if not entry.call_stays and (action != "read" or entry.failed):
        yield Described(Place(index, HEADING), "", (*shared, *outcome, *body, "called", f"called to {action}"))

    for number, section in enumerate(() if entry.call_stays else arguments):
        others = {line for other in arguments if other is not section for line in other.lines}
        context = [*shared, *outcome, "wrote", f"wrote to {action}", f"wrote among {_magnitude(len(section.lines))}"]
        if number < len(arguments) - 1:
            # Of an edit's two texts, the first is what it removed.
            context.append("wrote in an earlier argument")
        for line, text in _weighed(section):
            if text not in others:
                form = _written_form(text, is_new=first_seen[text] == index)
                yield Described(Place(index, number, line), text, (*context, *form))

    if action != "read" and not returned.is_json:
        context = [*shared, "got", f"got from {action}", f"got among {_magnitude(len(returned.lines))}"]
        for line, text in _weighed(returned):
            if not (entry.failed and text in entry.heading):
                form = _returned_form(text, action, from_end=len(returned.lines) - 1 - line)
                yield Described(Place(index, len(arguments), line), text, (*context, *form))


def _weighed(section: Section) -> Iterator[tuple[int, str]]:
    total = len(section.lines)
    for line in (*range(min(total, _MOST_LINES)), *range(max(_MOST_LINES, total - _MOST_LINES), total)):
        text = section.lines[line]
        if len(text) >= _SHORTEST or total <= 3 or line == total - 1:
            yield line, text


def _written_form(text: str, *, is_new: bool) -> list[str]:
    form = [f"wrote at length {_magnitude(len(text))}"]
    if is_new:
        form.append("wrote a new line")
    if _COMMENT.match(text):
        form.append("wrote a comment")
    elif _BOILERPLATE.match(text):
        form.append("wrote boilerplate")
    elif text[0] in "+-":
        form.append(f"wrote a {text[0]} line")
    return form


def _returned_form(text: str, action: Action, *, from_end: int) -> list[str]:
    form = [f"got at length {_magnitude(len(text))}", f"got from the end {_magnitude(from_end)}"]
    if action == "diff":
        is_change = text[0] in "+-" and text[:3] not in ("+++", "---")
        form.append(f"got a {text[0]} line" if is_change else "got a diff's context")
    elif ERROR_LINE.match(text):
        form.append("got an error")
    elif _VERDICT.search(text):
        form.append("got a verdict")
    elif _FRAME.match(text):
        form.append("got a stack frame")
    elif not any(map(str.isalpha, text[:20])):
        form.append("got a rule")
    return form


def _magnitude(number: int) -> int:
    """A number's size in doublings, up to 128 and over."""
    return min(8, number.bit_length())


@cache
def _weights() -> dict[str, float]:
    weights: dict[str, float] = json.loads(Path(__file__).with_name("weights.json").read_bytes())
    return weights
