"""What each line of a log is worth to its reader. A line that is worth nothing is not listed."""

from __future__ import annotations

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from assembler.select.failures import Sign
from assembler.select.kinds.log.failures import signs
from assembler.select.kinds.log.lines import Lines
from assembler.select.ranking import lexical_rank
from assembler.select.request import CutRequest

_WORTH = {Sign.EXIT: 12.0, Sign.TOTALS: 11.0, Sign.FAILURE: 10.0, Sign.TROUBLE: 3.0, Sign.WARNING: 1.2}
_TOKENS_PER_FINDING = 25  # no more findings are weighed than could fit at this size
_RARE = 0.05  # the share of a field that a rare value has, at most
_LONGEST_TRACE = 60  # lines
_LONGEST_ENTRY = 20  # lines
_LEAD_UP = 40  # lines before a failing exit status, which are the end of that command's output
# Names, paths and values are what differs between reports of one fault.
_PARTICULARS = re.compile(r"""\S*[/\\_\d]\S*|"[^"]*"|'[^']*'""")
_LIBRARY_FRAME = re.compile(r"site-packages|node_modules|node:internal|/rustc/|at (?:java|jdk|sun|org\.junit)\.")
_LOCATION = re.compile(r"\w\.\w+(?::\d|\", line \d)")


def weigh(lines: Lines, request: CutRequest) -> dict[int, float]:
    """The worth of the lines that could be kept, by their numbers."""
    found = signs(lines)
    has_failed = Sign.EXIT in found.values() or Sign.TOTALS in found.values()
    scale = _Scale(lines, pads=not has_failed)
    most = request.max_tokens // _TOKENS_PER_FINDING + 5
    for number, worth in _findings(lines, found, most):
        scale.raise_to(number, worth)
        if found[number] is Sign.EXIT:
            scale.stretch(range(number - 1, max(-1, number - _LEAD_UP), -1), worth * 0.7, half_at=14)
        elif found[number] is not Sign.WARNING:
            scale.surround(number, worth)

    for number, worth in _matches(lines, request, most, has_failed=has_failed):
        scale.raise_to(number, worth)
        scale.surround(number, worth / 4, only_trace=True)
        scale.complete(number, worth * 0.9)

    for number in _unusual(lines)[-most:]:
        scale.raise_to(number, 1.5)
        scale.complete(number, 1.45)

    # Beside a failure that is spelled out, an odd value says less.
    for number, rarity in _rare_values(lines, most):
        scale.raise_to(number, rarity * (2 if has_failed else 8))

    last = len(lines) - 1
    reach = request.max_tokens * 5
    scale.stretch(range(len(lines)), 2.0, half_at=4, characters=reach // 4 if has_failed else reach)
    scale.stretch(range(last, -1, -1), 3.0, half_at=5, characters=reach)
    scale.raise_to(0, 9.0)
    scale.raise_to(last, 13.0)
    # The last line may only close a wrapper.
    scale.stretch(range(last - 1, max(-1, last - 3), -1), 6.0, half_at=4)
    return scale.worths


def _findings(lines: Lines, found: dict[int, Sign], most: int) -> list[tuple[int, float]]:
    """The best reports. Each fault comes before any second report of one, and those near the exit come first."""
    exits = [number for number, sign in found.items() if sign is Sign.EXIT]
    end = len(lines)
    # A wrapper may put the status above the output.
    if exits and exits[-1] > 2:
        end = exits[-1]
    families = defaultdict(list)
    for number in found:
        families[_PARTICULARS.sub("", lines.clean(number)[:200]).strip()].append(number)

    worths = {}
    for numbers in families.values():
        seen: Counter[bytes] = Counter()
        # The first report has the details, and the last is often in a summary.
        for place, number in enumerate(dict.fromkeys([numbers[0], numbers[-1], *numbers[:most]])):
            seen[lines.shapes[number]] += 1
            nearness = 0.5
            if number <= end:
                nearness = 0.65 + 0.35 / (1 + (end - number) / 200)
            freshness = 1 / (1 + place) ** 0.4 / seen[lines.shapes[number]]
            worths[number] = _WORTH[found[number]] * nearness * freshness
    if exits:
        worths[exits[-1]] = _WORTH[Sign.EXIT]
    return heapq.nlargest(most, worths.items(), key=lambda item: item[1])


def _matches(lines: Lines, request: CutRequest, most: int, *, has_failed: bool) -> list[tuple[int, float]]:
    """The lines that match the request. Only those with its rarest words are ranked, as ranking all is slow."""
    rarity: dict[int, float] = defaultdict(float)
    for term in lines.sought:
        holders = lines.holding(term)
        if len(holders) <= len(lines) // 2:
            for number in holders:
                rarity[number] += 1 / len(holders)
    shortlist = heapq.nlargest(most, rarity, key=rarity.__getitem__)
    if not shortlist:
        return []
    rank = request.rank or lexical_rank
    scores = rank(f"{request.question} {request.arguments}", [lines.shown(number) for number in shortlist])
    best = max(scores)
    worths = []
    for number, score in zip(shortlist, scores, strict=True):
        if score > 0:
            # Beside a failure, a word that many lines hold is likely to be there by chance.
            weight = min(1.0, rarity[number] * 2) ** 2 if has_failed else 0.4 + min(0.6, rarity[number] * 5)
            worths.append((number, 10 * weight * score / best))
    return worths


def _unusual(lines: Lines) -> list[int]:
    """The first of each rare sort of line, in a log where nearly all are like many."""
    for sorts in (lines.shapes, lines.fields.layouts):
        times = Counter(sorts)
        if len(times) <= len(lines) // 10:
            firsts = {sort: number for number, sort in reversed(list(enumerate(sorts)))}
            return sorted(number for sort, number in firsts.items() if times[sort] <= max(1, len(lines) // 100))
    return []


def _rare_values(lines: Lines, most: int) -> list[tuple[int, float]]:
    """The lines that depart from the usual value of a field, each with how far it stands out, up to 1."""
    rarities = []
    for usual, *others in lines.fields.holders:
        size = len(usual) + sum(map(len, others))
        for holders in others:
            # A value says the most where nearly all lines agree on another, and its first example says the most.
            rarity = len(usual) / size
            examples = holders[:most] if len(holders) <= size * _RARE else holders[:1]
            rarities += [(number, rarity / place) for place, number in enumerate(examples, start=1)]
    return heapq.nlargest(most, rarities, key=lambda item: item[1])


class _Scale:
    """Gives each line the most that any reason makes it worth."""

    def __init__(self, lines: Lines, *, pads: bool) -> None:
        """With `pads`, spare room goes to lines that differ from their neighbours only in their numbers."""
        self._lines = lines
        self._pads = pads
        self.worths: dict[int, float] = {}

    def raise_to(self, number: int, worth: float) -> None:
        if worth > self.worths.get(number, 0):
            self.worths[number] = worth

    def stretch(self, numbers: Iterable[int], worth: float, *, half_at: int, characters: int = 20_000) -> None:
        """Lines whose worth falls with their distance. A run of like lines counts as one, and its rest comes last."""
        distance = 0
        previous = None
        before = None
        for number in numbers:
            line = self._lines.clean(number)
            shape = self._lines.shapes[number]
            characters -= min(len(line), 500) + 1
            if characters < 0:
                return
            if shape != previous:
                self.raise_to(number, worth / (1 + distance / half_at))
                distance += 1
            elif self._pads and line != before:
                self.raise_to(number, characters * 1e-9)
            previous = shape
            before = line

    def complete(self, number: int, worth: float) -> None:
        """The short indented entry that a line is in, such as an item of YAML, which says what the line is about."""
        lines = self._lines
        depth = _indent(lines.clean(number))
        above = range(number - 1, max(-1, number - _LONGEST_ENTRY), -1)
        first = next((line for line in above if _indent(lines.clean(line)) < depth), number)
        outer_depth = _indent(lines.clean(first))
        for end in range(number + 1, first + _LONGEST_ENTRY + 1):
            if end == len(lines) or _indent(lines.clean(end)) <= outer_depth:
                for line in range(first, end):
                    self.raise_to(line, worth)
                return

    def surround(self, number: int, worth: float, *, only_trace: bool = False) -> None:
        """The lines that go with a report: its trace or details below, and its name or location above."""
        lines = self._lines
        depth = _indent(lines.clean(number))
        share = 0.9
        for below in range(number + 1, min(len(lines), number + _LONGEST_TRACE)):
            line = lines.clean(below)
            if _LIBRARY_FRAME.search(line) or lines.shapes[below] == lines.shapes[below - 1]:
                share *= 0.8
            elif not line or _indent(line) > depth:
                share *= 0.97
            elif only_trace:
                return
            else:
                share *= 0.85
            if share * worth < 1.5:
                break
            self.raise_to(below, worth * share)
        if only_trace:
            return

        share = 0.85
        for above in range(number - 1, max(-1, number - 12), -1):
            line = lines.clean(above)
            if line and not _LOCATION.search(line[:300]):
                share *= 0.88 if _indent(line) > depth else 0.75
            else:
                share *= 0.92
            if share * worth < 1.5:
                break
            self.raise_to(above, worth * share)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
