"""The built-in summary: the calls that were made, each with the names and lines most likely to be needed again.

Everything in it is copied from the history. What the agent wrote itself, and what it met lately or often, ranks first.
"""

from __future__ import annotations

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import countOf
from typing import NamedTuple

from assembler.select.excerpt import boundary
from assembler.select.sources import Source, sources_of
from assembler.select.words import names_in
from assembler.values.messages import Message
from assembler.values.text import Count

# What one sighting is worth, by who produced it. Worth halves with age, which is counted in replies.
_LINE = {"wrote": 1.0, "said": 0.12, "returned": 0.05}
_NAME = {"wrote": 0.55, "said": 0.15, "returned": 0.085}
_CALL = 0.5
_NAME_HALF_LIFE, _HALF_LIFE, _CALL_HALF_LIFE = 60, 30, 8
_LOOSE = 0.3  # a line that is no part of a block, such as a command or a log line, is seldom quoted again
_REPEATS = 1.3  # the power by which a line that came up twice beats two that came up once

_USUAL_LINE, _LINE_LENGTHS = 50, range(28, 201)  # in characters; a shorter line says little alone
_HEADING = 80
_BRIDGE = 8  # so few characters between two quoted lines are quoted too
_READ_PER_TOKEN = 60  # characters of history read for each token of room; the rest is too old to rank
_CHARACTERS_PER_TOKEN = 4  # of picks, for a first guess at how many fit
_JOINT = re.compile("[./]")
_NAME_LISTS = {"wrote": "used", "said": "named", "returned": "result named"}


class _Pick(NamedTuple):
    """A line of a source, a name in it, or with neither, just its heading."""

    worth: float  # for each character
    length: int
    source: int
    line: int | None = None
    name: str = ""


def digest(shed: Sequence[Message], visible: Sequence[Message], most: int, count: Count) -> str:
    """At most `most` tokens on the `shed` messages, that do not repeat what is `visible`."""
    sources, unread = [], _READ_PER_TOKEN * most
    for source in sources_of(shed):
        sources.append(source)
        if (unread := unread - len(source.text) - len(source.heading)) < 0:
            break
    seen = list(sources_of(visible))
    picks = sorted([*_calls(sources), *_lines(sources, seen), *_names(sources, seen)], key=lambda pick: -pick.worth)

    best, low, high = "", 0, len(picks) + 1
    guess = bisect(list(accumulate(pick.length for pick in picks)), most * _CHARACTERS_PER_TOKEN)
    while high - low > 1 + low // 50:  # the most picks that fit, to within 2%
        text = _written(sources, picks[:guess], picks[guess].worth if guess < len(picks) else 0)
        size = count(text)
        best, low, high = (text, guess, high) if size <= most else (best, low, guess)
        if most * 0.98 < size <= most:
            break
        guess = min(high - 1, max(low + 1 + low // 50, int(guess * (0.99 * most / max(1, size)) ** 0.7)))
    return best


def _calls(sources: list[Source]) -> Iterator[_Pick]:
    for at, source in enumerate(sources):
        if source.kind == "wrote":
            yield _Pick(_CALL * 0.5 ** (source.age / _CALL_HALF_LIFE) / _USUAL_LINE, _USUAL_LINE, at)


def _lines(sources: list[Source], seen: list[Source]) -> Iterator[_Pick]:
    worth: dict[str, float] = defaultdict(float)
    places: dict[str, tuple[int, int]] = {}
    for at, source in enumerate(sources):
        weight = _LINE[source.kind] * 0.5 ** (source.age / _HALF_LIFE)
        for number, line in enumerate(source.lines):
            if len(text := line.strip()) in _LINE_LENGTHS:
                places.setdefault(text, (at, number))
                worth[text] += weight * _promise(source, number)
    shown = {line.strip() for source in seen for line in source.lines}
    for text, (at, number) in places.items():
        if worth[text] and text not in shown:
            brevity = (_USUAL_LINE / max(35, len(text))) ** 1.5
            yield _Pick(worth[text] ** _REPEATS * brevity / _USUAL_LINE, len(text), at, number)


def _promise(source: Source, number: int) -> float:
    """How likely a line is to be needed again, from its form alone."""
    lines, line = source.lines, source.lines[number]
    if source.kind == "wrote":  # a script's first lines set up what the next script needs too
        return (1 - 0.6 * number / len(lines)) * (1 if len(lines) > 3 else _LOOSE)
    if source.kind == "returned":
        return 1 if line[0] in " \t" or source.labels else _LOOSE
    # A statement with a name or a figure in it is a finding. A question, a lead-in or a greeting is not.
    if line.rstrip().endswith((":", "?", "!")):
        return 0
    return 1 if names_in(line) or any(map(str.isdigit, line[3:])) else _LOOSE**2


def _names(sources: list[Source], seen: list[Source]) -> Iterator[_Pick]:
    worth: dict[str, float] = defaultdict(float)
    found = [names_in(source.text) for source in sources]
    for source, names in zip(sources, found, strict=True):
        weight = _NAME[source.kind] * 0.5 ** (source.age / _NAME_HALF_LIFE) / (1 + len(names) / 50)
        for name in names:
            worth[name] += weight
    # A name is listed under the call that holds the most names, so that few headings are needed.
    order = sorted(range(len(sources)), key=lambda at: (sources[at].kind != "said", len(found[at]), -at))
    homes = {name: at for at in order for name in found[at]}
    shown = set(names_in("\n".join(source.text for source in seen)))
    for name, at in homes.items():
        if name not in shown:
            yield _Pick(worth[name] / (len(name) + 6), len(name) + 6, at, name=name)


def _written(sources: list[Source], picks: list[_Pick], bar: float) -> str:
    """The picks as notes, oldest call first. `bar` is the worth of the best pick that was left out."""
    gain: dict[str, float] = defaultdict(float)
    for pick in picks:
        gain[sources[pick.source].heading] += (pick.worth - bar) * pick.length
    calls = {pick.source for pick in picks if pick.line is None and not pick.name}
    paid = {heading for heading, worth in gain.items() if worth >= bar * min(_HEADING, len(heading))}
    paid.update(sources[at].heading for at in calls)
    picks = [pick for pick in picks if sources[pick.source].heading in paid]  # a heading takes room too

    numbers: dict[int, list[int]] = defaultdict(list)
    for pick in picks:
        numbers[pick.source] += [] if pick.line is None else [pick.line]
    # A call that is listed reads as one that worked, so an error always stands with it.
    headings = {at: " -> ".join(filter(None, (_short(sources[at].heading), sources[at].failure))) for at in numbers}
    quotes = {at: _quoted(sources[at].lines, sorted(chosen), headings[at]) for at, chosen in numbers.items()}
    said = {part for name in names_in("\n".join([*headings.values(), *quotes.values()])) for part in _within(name)}
    names: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for pick in sorted((pick for pick in picks if pick.name), key=lambda pick: -pick.length):
        if pick.name not in said:
            source = sources[pick.source]
            said.update(_within(pick.name))
            names[pick.source][source.labels.get(pick.name) or _NAME_LISTS[source.kind]].append(pick.name)

    parts, heading = [], ""
    for at in sorted(quotes, reverse=True):
        if (quotes[at] or at in names or at in calls) and headings[at] != heading:
            parts.append(f"- {(heading := headings[at])}")
        if quotes[at]:
            parts += [quotes[at]] if sources[at].kind == "said" else [f" {sources[at].kind}:", quotes[at]]
        if at in names:
            parts.append(" " + "; ".join(_listed(sources[at], *pair) for pair in names[at].items()))
    return "\n".join(parts)


def _listed(source: Source, label: str, names: list[str]) -> str:
    """Under a record's own key, a list would read as whole unless it says that it is not."""
    partial = countOf(source.labels.values(), label) > len(names)
    return f"{label}: {', '.join(names)}{', …' * partial}"


def _within(name: str) -> list[str]:
    """A name, and the shorter paths at either end of it, which a reader of it has seen too."""
    cuts = [found.start() for found in _JOINT.finditer(name)]
    return [name, *[name[:at] for at in cuts], *[name[at + 1 :] for at in cuts]]


def _short(heading: str) -> str:
    short = heading[: boundary(heading, _HEADING, _HEADING // 3)].partition("\n")[0]
    return heading if short == heading else f"{short.rstrip()}…)"


def _quoted(lines: Sequence[str], numbers: list[int], heading: str) -> str:
    quoted: list[str] = []
    done = None
    for number in numbers:
        if lines[number].strip() in heading:
            continue
        if done is not None and (gap := [line for line in lines[done + 1 : number] if line.strip()]):
            if sum(len(line.strip()) for line in gap) <= _BRIDGE:
                quoted += gap
            else:
                quoted[-1] += " …"
        quoted.append(lines[number])
        done = number
    return "\n".join(f" {line.rstrip()}" for line in quoted)
