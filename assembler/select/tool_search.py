"""Finds the tools of a catalogue that a request needs, and says what kinds of tool the catalogue has."""

from __future__ import annotations

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from functools import cache

from assembler.select.ranking import STOP_WORDS, Index, terms
from assembler.values.tools import Catalogue, Function

_MOST_KINDS = 40
_FEEDBACK_TOOLS = 5
_FEEDBACK_WEIGHT = 0.5
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_QUERY_WORD = re.compile(r"\w(?:[\w.-]*\w)?")
_NAME_GAP = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
# These say what a tool does to something, and not what it is about.
_VERBS = frozenset(
    "add create delete edit fetch find get list make mcp read remove run search set tool update write".split()  # noqa: SIM905
)


def best_tools(
    catalogue: Catalogue, query: str, *, limit: int, rank: Callable[[str, Sequence[str]], Sequence[float]] | None
) -> list[str]:
    """The names of the tools that match a query, best first."""
    functions = catalogue.functions
    if rank is None:
        scores: Sequence[float] = catalogue.derived.get(_ToolIndex, lambda: _ToolIndex(functions)).scores(query)
    else:
        scores = rank(query, [_text(function) for function in functions])
    best = heapq.nlargest(limit, range(len(functions)), key=scores.__getitem__)
    # Only the lexical ranking has a score that means no match at all.
    return [functions[index].name for index in best if rank or scores[index] > 0]


def named_in(query: str, names: Container[str]) -> list[str]:
    """The tools that a query asks for by name. Amid other words, a name such as `search` is taken for a word."""
    words = list(dict.fromkeys(_QUERY_WORD.findall(query)))
    named = [word for word in words if word in names]
    if named == words:
        return named
    return [name for name in named if not (name.isalpha() and name.islower())]


def kinds_of(functions: Sequence[Function]) -> list[str]:
    """A few words from the tools' names, which between them describe as many tools as can be."""
    described: dict[str, set[str]] = defaultdict(set)
    spellings: dict[tuple[str, ...], str] = {}
    terms_of = cache(terms)
    for function in functions:
        for word in map(str.lower, _NAME_WORD.findall(function.name)):
            if len(word) > 2 and word not in _VERBS and word not in STOP_WORDS:
                # A singular and its plural are one kind, which is named as it was first spelt.
                described[spellings.setdefault(tuple(terms_of(word)), word)].add(function.name)
    kinds: list[str] = []
    covered: set[str] = set()
    while described and len(kinds) < _MOST_KINDS:
        word = max(described, key=lambda word: (len(described[word] - covered), len(described[word])))
        covered |= described.pop(word)
        kinds.append(word)
    return kinds


class _ToolIndex:
    """BM25 over all that a tool says of itself, with more weight on what the tools are named."""

    def __init__(self, functions: Sequence[Function]) -> None:
        self._texts = Index(_text(function) for function in functions)
        self._names = [terms(_NAME_GAP.sub(" ", function.name)) for function in functions]
        self._named: dict[str, list[int]] = defaultdict(list)
        for number, name in enumerate(self._names):
            for term in name:
                self._named[term].append(number)

    def scores(self, query: str) -> list[float]:
        """Each tool's score, which is zero if it shares no term with the query."""
        scores = self._texts.scores(query)
        self._favour_named(scores, query)
        self._favour_related(scores)
        return scores

    def _favour_named(self, scores: list[float], query: str) -> None:
        """A tool counts up to double, as the query covers its name."""
        covered: Counter[int] = Counter()
        for term in terms(query):
            covered.update(self._named.get(term, ()))
        for number, length in covered.items():
            scores[number] *= 1 + length / len(self._names[number])

    def _favour_related(self, scores: list[float]) -> None:
        """Relevance feedback: a task needs tools that go together, so the best matches' names join the query."""
        best = heapq.nlargest(_FEEDBACK_TOOLS, range(len(scores)), key=scores.__getitem__)
        feedback = Counter(term for number in best if scores[number] for term in self._names[number])
        for term, times in feedback.items():
            weight = _FEEDBACK_WEIGHT * times / _FEEDBACK_TOOLS
            for number, score in self._texts.matches(term).items():
                if scores[number]:
                    scores[number] += weight * score


def _text(function: Function) -> str:
    properties = (function.schema or {}).get("properties")
    lines = [function.name, function.description or ""]
    for name, schema in properties.items() if isinstance(properties, dict) else ():
        lines.append(_parameter_text(name, schema))
    return "\n".join(lines)


def _parameter_text(name: str, schema: object) -> str:
    if not isinstance(schema, dict):
        return name
    words = [name, schema.get("description", "")]
    # A tool that does several things often names them only as the values of one parameter.
    if isinstance(schema.get("enum"), list):
        words += schema["enum"]
    return " ".join(map(str, words))
