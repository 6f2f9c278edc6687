"""Finds the tools of a catalogue that a request needs, and says what kinds of tool the catalogue has."""

from __future__ import annotations

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from assembler.caches import Cache
from assembler.select.ranking import STOP_WORDS, Index
from assembler.values.tools import Catalogue, Function

_MOST_KINDS = 40
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# These say what a tool does to something, and not what it is about.
_VERBS = frozenset(
    "add create delete edit fetch find get list make mcp read remove run search set tool update write".split()  # noqa: SIM905
)

_indexes: Cache[Index] = Cache()


def best_tools(
    catalogue: Catalogue, query: str, *, limit: int, rank: Callable[[str, Sequence[str]], Sequence[float]] | None
) -> list[str]:
    """The names of the tools that match a query, best first."""
    functions = catalogue.functions
    if rank is None:
        scores: Sequence[float] = _index(catalogue).scores(query)
    else:
        scores = rank(query, [_text(function) for function in functions])
    best = heapq.nlargest(limit, range(len(functions)), key=scores.__getitem__)
    # Only the lexical ranking has a score that means no match at all.
    return [functions[index].name for index in best if rank or scores[index] > 0]


def kinds_of(functions: Sequence[Function]) -> list[str]:
    """A few words from the tools' names, which between them describe as many tools as can be."""
    described: dict[str, set[str]] = defaultdict(set)
    for function in functions:
        for word in map(str.lower, _NAME_WORD.findall(function.name)):
            if len(word) > 2 and word not in _VERBS and word not in STOP_WORDS:
                described[word].add(function.name)
    kinds: list[str] = []
    covered: set[str] = set()
    while described and len(kinds) < _MOST_KINDS:
        word = max(described, key=lambda word: (len(described[word] - covered), len(described[word])))
        covered |= described.pop(word)
        kinds.append(word)
    return kinds


def _index(catalogue: Catalogue) -> Index:
    index = _indexes.get(catalogue.key)
    if index is None:
        index = Index(_text(function) for function in catalogue.functions)
        _indexes.put(catalogue.key, index, index.size)
    return index


def _text(function: Function) -> str:
    properties = (function.schema or {}).get("properties")
    lines = [function.name, function.description or ""]
    for name, schema in properties.items() if isinstance(properties, dict) else ():
        description = schema.get("description", "") if isinstance(schema, dict) else ""
        lines.append(f"{name} {description}")
    return "\n".join(lines)
