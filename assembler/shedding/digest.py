"""The built-in summary: the calls that were made, each with the names and lines most likely to be needed again.

Everything in it is copied from the history. What the agent wrote itself, and what it met lately or often, ranks first.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from assembler.items import Call, Count, Message
from assembler.shedding.editing import parsed
from assembler.shedding.excerpt import boundary

P = dict(
    wrote=3.0,
    said=1.0,
    returned=1.0,
    nwrote=3.0,
    nsaid=2.0,
    nreturned=1.0,
    half=12,
    nhalf=30,
    name=1.0,
    call=1.0,
    minline=24,
    bonus=1.0,
    look=30,
    head=100,
    damp=0.0,
    rec=1.0,
    lcost=1.0,
)

_WORD = re.compile(r"[#/]?\w[\w./@-]{3,}\w")
_IS_NAME = re.compile(r"\w[_/.@]\w|[a-z][A-Z]|[A-Za-z]-?\d|\d[A-Za-z]|\d{5}").search
_LINE_NUMBER = re.compile(r"^(?:[\w./-]+[:-](?=\d))? *\d+[:\t-]", re.MULTILINE)
_MOST_READ = 20_000  # characters of one text
_LONGEST_LINE = 200
_SMALL_GAP = 24  # characters; it costs less to show these than to mark that they are missing


class _Source(NamedTuple):
    """One text of the history: what the agent said, what it wrote in a call, or what came back."""

    heading: str
    kind: str
    age: int  # in replies
    text: str
    labels: dict[str, str]  # for JSON: the key that each value came under


class _Pick(NamedTuple):
    worth: float  # for each character
    source: int
    line: int | None = None
    name: str = ""


def names_in(text: str) -> list[str]:
    """The paths, ids and symbols in a text."""
    return [word for word in dict.fromkeys(_WORD.findall(text)) if len(word) <= 120 and _IS_NAME(word)]


def digest(shed: Sequence[Message], visible: Sequence[Message], most: int, count: Count) -> str:
    """At most `most` tokens on the `shed` messages, that do not repeat what is `visible`."""
    seen = list(_sources(visible, 0))
    sources, unread = [], P["look"] * most
    for source in _sources(shed, sum(message.role == "assistant" for message in visible) // 2):
        sources.append(source if unread > 0 else source._replace(text="", labels={}))
        unread -= len(source.text)
        if len(sources) > most // 4:
            break
    lines = [[] if source.labels else source.text.split("\n") for source in sources]
    picks = sorted(_picks(sources, lines, seen), key=lambda pick: -pick.worth)

    best, low, high = "", 0, len(picks) + 1
    guess = min(len(picks), most // 12)
    while high - low > 1 + low // 50:
        text = _written(sources, lines, picks[:guess])
        size = count(text)
        best, low, high = (text, guess, high) if size <= most else (best, low, guess)
        guess = min(high - 1, max(low + 1 + low // 50, int(guess * most / max(1, size) * 0.995)))
    return best


def _sources(messages: Sequence[Message], age: int) -> Iterator[_Source]:
    """Newest first."""
    for message in reversed(messages):
        for slot, result in reversed(list(enumerate(message.results))):
            yield _source(_heading(result.call), "returned", age, result.text)
        for call in reversed(message.calls):
            yield _Source(
                _heading(call), "wrote", age, "\n".join(text for _, text in _leaves(parsed(call.arguments))), {}
            )
        if message.text:
            speaker = "The assistant" if message.role == "assistant" else "The user"
            yield _source(f"{speaker} ({message.id})", "said", age, message.text)
        age += message.role == "assistant"


def _source(heading: str, kind: str, age: int, text: str) -> _Source:
    value = parsed(text) if len(text) < 5 * _MOST_READ else text
    if value is not text:
        leaves = list(_leaves(value))
        if all("\n" not in leaf for _, leaf in leaves):
            return _Source(
                heading, kind, age, "\n".join(leaf for _, leaf in leaves), {v: k for k, v in reversed(leaves)}
            )
        text = "\n".join(leaf for _, leaf in leaves)
    if len(text) > _MOST_READ:
        text = text[: boundary(text, _MOST_READ, _LONGEST_LINE)]
    return _Source(heading, kind, age, _LINE_NUMBER.sub("", text), {})


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, child in value.items():
            if isinstance(child, dict) and _IS_NAME(name) and any(map(str.isdigit, name)):
                yield key, name  # a record, filed under its id
            yield from _leaves(child, name)
    elif isinstance(value, list):
        for child in value:
            yield from _leaves(child, key)
    elif value is not None:
        yield key, str(value)


def _heading(call: Call) -> str:
    given = parsed(call.arguments)
    values = [f"{key}={text}" if key else text for key, text in _leaves(given)]
    text = ", ".join(values) if len(values) != 1 else next(_leaves(given))[1]
    short = text[: boundary(text, P["head"], P["head"] // 3)].partition("\n")[0]
    return f"{call.name}({short}{'' if short == text else '…'})"


def _picks(sources: list[_Source], lines: list[list[str]], seen: list[_Source]) -> Iterator[_Pick]:
    shown = "\n".join(source.text for source in seen)
    use: dict[str, float] = defaultdict(float)
    found = [names_in(source.text) for source in sources]
    for source, names in zip(seen + sources, [names_in(source.text) for source in seen] + found, strict=True):
        weight = P["n" + source.kind] * 0.5 ** (source.age / P["nhalf"]) / (1 + P["damp"] * len(names))
        for name in names:
            use[name] += weight
    homes = {name: at for at in reversed(range(len(sources))) for name in found[at]}
    for name, at in homes.items():
        if name not in shown:
            yield _Pick(P["name"] * use[name] / (len(name) + 4), at, name=name)

    worth: dict[str, float] = defaultdict(float)
    places: dict[str, tuple[int, int]] = {}
    for at, source in enumerate(sources):
        weight = P[source.kind] * 0.5 ** (source.age / P["half"])
        if source.kind == "wrote":
            yield _Pick(P["call"] * weight / len(source.heading), at)
        for number, line in enumerate(lines[at]):
            if (
                P["minline"] <= len(line := line.strip()) <= _LONGEST_LINE
                and places.setdefault(line, (at, number))[0] >= 0
            ):
                worth[line] += weight
    shown_lines = set(map(str.strip, shown.split("\n")))
    for line, (at, number) in places.items():
        if line not in shown_lines:
            yield _Pick(worth[line] / (50 + P["lcost"] * (len(line) - 50)), at, number)


def _written(sources: list[_Source], lines: list[list[str]], picks: list[_Pick]) -> str:
    numbers: dict[int, list[int]] = defaultdict(list)
    for pick in picks:
        numbers[pick.source] += [] if pick.line is None else [pick.line]
    quotes = {at: _quoted(lines[at], sorted(chosen), sources[at].heading) for at, chosen in numbers.items()}
    said = "\n".join([*(sources[at].heading for at in quotes), *(line for each in quotes.values() for line in each)])
    names: dict[int, dict[str, list[str]]] = defaultdict(dict)
    for pick in sorted((pick for pick in picks if pick.name), key=lambda pick: -len(pick.name)):
        if pick.name not in said:
            said += f" {pick.name}"
            names[pick.source].setdefault(sources[pick.source].labels.get(pick.name) or "mentions", []).append(
                pick.name
            )

    parts, heading = [], ""
    for at in sorted(quotes, reverse=True):
        source = sources[at]
        if source.heading != heading:
            parts.append(f"- {(heading := source.heading)}")
        if quotes[at]:
            parts += [f" {source.kind}:", *quotes[at]]
        if at in names:
            parts.append(" " + "; ".join(f"{label}: {', '.join(each)}" for label, each in names[at].items()))
    return "\n".join(parts)


def _quoted(lines: list[str], numbers: list[int], heading: str) -> list[str]:
    quoted, done = [], None
    for number in numbers:
        if lines[number].strip() in heading:
            continue
        if done is not None and (gap := [line for line in lines[done + 1 : number] if line.strip()]):
            quoted += gap if sum(len(line.strip()) for line in gap) <= _SMALL_GAP else ["…"]
        quoted.append(lines[number])
        done = number
    return [f"  {line.rstrip()}" for line in quoted]
