"""The built-in summary: the calls that were made, each with the names and lines most likely to be needed again.

Everything in it is copied from the history. What the agent wrote itself, and what it met lately or often, ranks first.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from assembler.items import Count, Message
from assembler.shedding.excerpt import boundary
from assembler.shedding.sources import Source, sources_of
from assembler.shedding.words import names_in

P = dict(
    wrote=1.0,
    said=0.1,
    returned=0.1,
    nwrote=1.0,
    nsaid=0.3,
    nreturned=0.1,
    half=15,
    rhalf=50,
    nhalf=25,
    name=1.0,
    call=1.0,
    chalf=8,
    minline=24,
    look=60,
    head=80,
    damp=0.02,
    late=0.6,
    focus=1.0,
    flat=0.3,
    power=1.3,
    npower=1.0,
    gap=24,
    hcost=1.0,
    lenp=1.5,
)
_LONGEST_LINE = 200


class _Pick(NamedTuple):
    """A line of a source, a name in it, or with neither, just its heading."""

    worth: float  # for each character
    length: int
    source: int
    line: int | None = None
    name: str = ""


def digest(shed: Sequence[Message], visible: Sequence[Message], most: int, count: Count) -> str:
    """At most `most` tokens on the `shed` messages, that do not repeat what is `visible`."""
    seen = list(sources_of(visible))
    sources, unread = [], P["look"] * most
    for source in sources_of(shed):
        sources.append(source)
        if (unread := unread - len(source.text) - len(source.heading)) < 0:
            break
    notes = _Notes(sources)
    picks = sorted(_picks(sources, notes.lines, seen), key=lambda pick: -pick.worth)

    best, low, high = "", 0, len(picks) + 1
    guess = min(len(picks), most // 10)
    while high - low > 1 + low // 50:
        text = notes.written(picks[:guess], picks[guess].worth if guess < len(picks) else 0)
        size = count(text)
        best, low, high = (text, guess, high) if size <= most else (best, low, guess)
        if most * 0.98 < size <= most:
            break
        guess = min(high - 1, max(low + 1 + low // 50, int(guess * most / max(1, size) * 0.99)))
    return best


def _picks(sources: list[Source], lines: list[list[str]], seen: list[Source]) -> Iterator[_Pick]:
    names = [names_in(source.text) for source in (*seen, *sources)]
    use: dict[str, float] = defaultdict(float)
    own: dict[str, float] = defaultdict(float)
    for source, found in zip((*seen, *sources), names, strict=True):
        weight = P["n" + source.kind] * 0.5 ** (source.age / P["nhalf"]) / (1 + P["damp"] * len(found))
        for name in found:
            use[name] += weight
            if source.kind != "returned":
                own[name] += weight

    worth: dict[str, float] = defaultdict(float)
    places: dict[str, tuple[int, int]] = {}
    for at, source in enumerate(sources):
        weight = P[source.kind] * 0.5 ** (source.age / (P["rhalf"] if source.kind == "returned" else P["half"]))
        if source.kind == "wrote":
            yield _Pick(P["call"] * 0.5 ** (source.age / P["chalf"]) / 50, 50, at)
        elif source.kind == "returned":
            interest = max((own.get(name, 0) for name in names_in(source.heading)), default=0)
            weight *= (1 + interest) ** P["focus"] / 3 ** P["focus"]
        for number, line in enumerate(lines[at]):
            if P["minline"] <= len(text := line.strip()) <= _LONGEST_LINE:
                places.setdefault(text, (at, number))
                if source.kind == "wrote":
                    worth[text] += (
                        weight * (1 - P["late"] * number / len(lines[at])) * (1 if len(lines[at]) > 3 else P["flat"])
                    )
                else:
                    worth[text] += weight * (1 if line[0] in " \t" else P["flat"])

    shown = "\n".join(source.text for source in seen)
    shown_lines = set(map(str.strip, shown.split("\n")))
    for text, (at, number) in places.items():
        if text not in shown_lines:
            yield _Pick(worth[text] ** P["power"] / 50 * (50 / max(35, len(text))) ** P["lenp"], len(text), at, number)
    shown_names = {name for found in names[: len(seen)] for name in found}
    homes = {name: at for at in reversed(range(len(sources))) for name in names[len(seen) + at]}
    for name, at in homes.items():
        if name not in shown_names:
            yield _Pick(P["name"] * use[name] ** P["npower"] / (len(name) + 6), len(name) + 6, at, name=name)


class _Notes:
    """Writes picks out, oldest call first."""

    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources
        self.lines = [[] if source.labels else source.text.split("\n") for source in sources]

    def written(self, picks: list[_Pick], bar: float) -> str:
        sources = self.sources
        gain: dict[str, float] = defaultdict(float)
        for pick in picks:
            gain[sources[pick.source].heading] += (pick.worth - bar) * pick.length + (
                1e9 if pick.line is None and not pick.name else 0
            )
        picks = [
            p
            for p in picks
            if gain[sources[p.source].heading] >= bar * P["hcost"] * min(P["head"], len(sources[p.source].heading))
        ]

        numbers: dict[int, list[int]] = defaultdict(list)
        for pick in picks:
            numbers[pick.source] += [] if pick.line is None else [pick.line]
        headings = {at: _short(sources[at].heading) for at in numbers}
        quotes = {at: _quoted(self.lines[at], sorted(chosen), headings[at]) for at, chosen in numbers.items()}
        said = "\n".join([*headings.values(), *quotes.values()])
        names: dict[int, dict[str, list[str]]] = defaultdict(dict)
        for pick in sorted((pick for pick in picks if pick.name), key=lambda pick: -pick.length):
            if pick.name not in said:
                said += f" {pick.name}"
                names[pick.source].setdefault(sources[pick.source].labels.get(pick.name) or "mentions", []).append(
                    pick.name
                )

        bare = {p.source for p in picks if p.line is None and not p.name}
        parts, heading = [], ""
        for at in sorted(quotes, reverse=True):
            if not (quotes[at] or at in names or at in bare):
                continue
            if headings[at] != heading:
                parts.append(f"- {(heading := headings[at])}")
            if quotes[at]:
                parts += [f" {sources[at].kind}:", quotes[at]]
            if at in names:
                parts.append(" " + "; ".join(f"{label}: {', '.join(each)}" for label, each in names[at].items()))
        return "\n".join(parts)


def _short(heading: str) -> str:
    short = heading[: boundary(heading, int(P["head"]), int(P["head"]) // 3)].partition("\n")[0]
    return heading if short == heading else f"{short.rstrip()}…)"


def _quoted(lines: list[str], numbers: list[int], heading: str) -> str:
    quoted, done = [], None
    for number in numbers:
        if lines[number].strip() in heading:
            continue
        if done is not None and (gap := [line for line in lines[done + 1 : number] if line.strip()]):
            if sum(len(line.strip()) for line in gap) <= P["gap"]:
                quoted += gap
            else:
                quoted[-1] += " …"
        quoted.append(lines[number])
        done = number
    return "\n".join(f" {line.rstrip()}" for line in quoted)
