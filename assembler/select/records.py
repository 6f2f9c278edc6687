"""Chooses among the records of JSON, XML or a table: those that were asked about, the unusual ones, then the first."""

from __future__ import annotations

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from assembler.select.cutting import CutRequest
from assembler.select.ranking import MOST_PROBES, Index, probe_for, shortlist, terms
from assembler.select.selection import Selection
from assembler.values.text import Count

TOTALS_SHARE = 0.08  # of the room

_MOST_RANKED = 4000  # Of more records than this, only a sample and those that may match are ranked.
_MOST_SHORTLISTED = 1000
_WEAKEST_MATCH = 0.4  # as a share of the best
_ARGUMENTS_WEIGHT = 0.5  # The tool has already answered its arguments, so they say less than the question.

_FEWEST_RECORDS = 8  # Among fewer, nothing is usual.
_RARE = 0.05  # the share of a column that a rare value has, at most
_ALL_RARE = 0.15  # If the rare values make up more than this, the column holds names and none stands out.
_MOST_EXAMPLES = 200  # of one rare value
_MOST_CATEGORIES = 6
_LONGEST_CATEGORY = 40  # characters
_OUTLYING = 3  # times the spread of the middle nine tenths
_DIGITS = re.compile(r"\d+")

Field = tuple[str, ...]


def asked_about(texts: Sequence[str], request: CutRequest) -> dict[int, float]:
    """The scores of the records that match the request well, by their numbers."""
    weights = dict.fromkeys(terms(request.arguments), _ARGUMENTS_WEIGHT) | dict.fromkeys(terms(request.question), 1.0)
    if not weights:
        return {}
    pool = _pool(texts, list(weights))
    pooled = [texts[number] for number in pool]
    if request.rank:
        scores = list(request.rank(request.query, pooled))
    else:
        index = Index(pooled, only_for=list(weights))
        scores = [0.0] * len(pool)
        for term, weight in weights.items():
            matches = index.matches(term)
            # A word that most records have, such as a field's name, points at none of them.
            if len(matches) <= max(1, len(pool) * 0.6):
                for place, score in matches.items():
                    scores[place] += weight * score
    weakest = max(scores, default=0) * _WEAKEST_MATCH
    return {number: score for number, score in zip(pool, scores, strict=True) if score > 0 and score >= weakest}


def choose(
    selection: Selection,
    max_tokens: int,
    *,
    asked: Mapping[int, float],
    unusual: Mapping[int, float],
    first: Mapping[int, float],
    last: int,
) -> None:
    """Fill the room. Each reason to keep a record has a share first, so that none crowds out the others."""

    def fill(worth: Mapping[int, float], share: float) -> None:
        limit = selection.tokens + int((max_tokens - selection.tokens) * share)
        # Of two equal records, the earlier one is kept.
        selection.fill(limit, among=worth, worth=lambda index: worth[index] * (1 - index * 1e-12))

    if asked:
        selection.take([max(asked, key=asked.__getitem__)], max_tokens)
    fill(asked, 0.6)
    if unusual:
        selection.take([max(unusual, key=unusual.__getitem__)], max_tokens)
    if first:
        selection.take([max(first, key=first.__getitem__)], max_tokens)
    fill(unusual, 0.7)
    fill(asked, 1)
    selection.take([last], max_tokens)
    fill(first, 1)


def _pool(texts: Sequence[str], wanted: list[str]) -> list[int]:
    """The records to rank. Where there are too many, an even sample shows which words are common."""
    if len(texts) <= _MOST_RANKED:
        return list(range(len(texts)))
    sample = range(0, len(texts), len(texts) // _MOST_RANKED + 1)
    # Terms with digits are likely to be ids, so they go first.
    probes = map(probe_for, sorted(wanted, key=str.isalpha)[:MOST_PROBES])
    matches = shortlist(probes, [text.casefold() for text in texts], _MOST_SHORTLISTED, whole_numbers=True)
    return sorted({*sample, *matches})


class Columns:
    """The values of some records, by field. Numbers are floats."""

    def __init__(self, records: Sequence[Any]) -> None:
        self._size = len(records)
        self._holders: dict[Field, list[int]] = defaultdict(list)
        self._values: dict[Field, list[Any]] = defaultdict(list)
        self._names: dict[str, str] = {}
        if self._size >= _FEWEST_RECORDS:
            for number, record in enumerate(records):
                self._add(number, (), record)

    def unusual(self) -> dict[int, float]:
        """How far each record that stands out does so, by its number."""
        worth: dict[int, float] = {}
        for field, values in self._values.items():
            holders = self._holders[field]
            groups = [[holders[place] for place in places] for places in _odd_values(values)]
            for group in groups:
                # The first example of an oddity says the most, and an oddity says more where there are few others.
                self._credit(worth, group, weight=1 / math.sqrt(len(groups)))
            self._credit(worth, self._odd_presence(holders), weight=0.4)
        return worth

    def totals(self, max_tokens: int, count: Count) -> str:
        """How often each value occurs, in the fields that have only a few, as far as there is room."""
        tallies = []
        for field, values in self._values.items():
            if not field or "*" in field or not self._size / 2 <= len(values) <= self._size:
                continue
            times = Counter(zip(map(type, values), values, strict=True))
            if len(times) > min(_MOST_CATEGORIES, len(values) // 3):
                continue
            spelled = [(_spell(value), number) for (_, value), number in times.most_common()]
            if all(0 < len(value) <= _LONGEST_CATEGORY for value, _ in spelled):
                tally = ", ".join(f"{value} ({number})" for value, number in spelled)
                tallies.append((len(times) == 1, len(field), f"{'.'.join(field)}: {tally}"))

        text = ""
        for _, _, tally in sorted(tallies, key=lambda tally: tally[:2])[:20]:
            longer = f"{text}; {tally}" if text else f"counts over all {self._size} records: {tally}"
            if count(longer) <= max_tokens:
                text = longer
        return text

    def _add(self, number: int, field: Field, value: Any) -> None:
        if isinstance(value, dict) and value:
            for key, member in value.items():
                self._add(number, (*field, self._name(key) if field else key), member)
        elif isinstance(value, list) and value:
            inner = (*field, "*")
            for member in value:
                self._add(number, inner, member)
        else:
            self._holders[field].append(number)
            self._values[field].append(() if isinstance(value, dict | list) else value)

    def _name(self, key: str) -> str:
        """The keys of an inner mapping that are ids all name one field."""
        if key not in self._names:
            self._names[key] = "*" if sum(map(str.isdigit, key)) > 2 else key
        return self._names[key]

    def _odd_presence(self, holders: list[int]) -> list[int]:
        """The few records that have a field, or the few that lack it."""
        present = set(holders)
        few = max(1, self._size * _RARE)
        if len(present) <= few and len(self._values) < self._size + 50:
            return sorted(present)
        if 0 < self._size - len(present) <= few:
            return [number for number in range(self._size) if number not in present]
        return []

    def _credit(self, worth: dict[int, float], group: list[int], weight: float) -> None:
        for place, number in enumerate(group[:_MOST_EXAMPLES], start=1):
            surprise = math.log(1 + self._size / len(group))
            worth[number] = max(worth.get(number, 0), weight * surprise / place)


def _odd_values(values: list[Any]) -> list[list[int]]:
    """The places of the values that stand out in a column, in groups of like ones."""
    if len(values) < _FEWEST_RECORDS:
        return []
    views: list[Callable[[Any], object]] = [lambda value: value, _pattern, _sort_of]
    for view in views:
        # A column that is varied throughout shows it early, which saves looking at all of it.
        sample = values[:: max(1, len(values) // 1000)]
        if len(set(map(view, sample))) > len(sample) / 2:
            continue
        seen = list(map(view, values))
        rare = {kind: times for kind, times in Counter(seen).items() if times <= max(1, len(seen) * _RARE)}
        if sum(rare.values()) <= len(seen) * _ALL_RARE:
            places = defaultdict(list)
            for place, kind in enumerate(seen):
                if kind in rare:
                    places[kind].append(place)
            return [*places.values(), *_outliers(values)]
    return _outliers(values)


def _pattern(value: Any) -> object:
    """What is left of a value without its numbers, so that messages that differ only in those are alike."""
    if isinstance(value, str):
        return _DIGITS.sub("0", value[:200])
    return type(value)


def _sort_of(value: Any) -> object:
    return type(value), value == ""


def _outliers(values: list[Any]) -> list[list[int]]:
    """The places of the numbers that lie far above the rest, and far below, the farthest first."""
    places = [place for place, value in enumerate(values) if isinstance(value, float) and math.isfinite(value)]
    if len(places) < _FEWEST_RECORDS:
        return []
    places.sort(key=values.__getitem__)
    edge = max(1, int(len(places) * _RARE))
    low = values[places[edge]]
    high = values[places[-1 - edge]]
    reach = _OUTLYING * (high - low)
    above = [place for place in reversed(places[-edge:]) if values[place] > high + reach]
    below = [place for place in places[:edge] if values[place] < low - reach]
    return [group for group in (above, below) if group]


def _spell(value: Any) -> str:
    """A category's name. A number that a float may not hold exactly has none."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else ""
    if value in ("", ()):
        return "empty"
    if isinstance(value, str) and re.fullmatch(r"[\w ./-]+", value):
        return value
    return json.dumps(value, ensure_ascii=False)
