"""Finds the part of a source file that was asked about."""

from __future__ import annotations

import re
from collections import Counter
from itertools import pairwise

from assembler.select.kinds.source.syntax import COMMENT, Definition
from assembler.select.ranking import Index, lexical_rank, terms
from assembler.select.request import CutRequest

_LONGEST_QUERY = 4000  # characters
_MOST_RANKED_LINES = 50_000
_LONGEST_BLOCK = 60  # lines
_LINES_BEFORE = 10
_DATA_LINES_BEFORE = 3
# A file's own name says nothing of where to look in it, and nor do the keys of the call's arguments.
_PATH_OR_KEY = re.compile(r'(?<!\S)[^\s/]*/\S*|\b[\w-]+\.(?:py|[jt]sx?|go|rs|java|rb|c|h|cpp|cs|php|kt|sh)\b|"\w+":')
_LINE = re.compile(r"(?i)\bline (\d{1,9})\b")
# A short, plain word such as "read" names a function only if it is written as code, or is called one.
_NAME = re.compile(
    r"\b(\w*_\w+|\w+[A-Z]\w*|\w{8,}|\w+(?=\(|`| (?:function|method|class)\b))"
    r"|(?:\.|\b(?:function|method|class|def) )(\w+)"
)


def asked_about(lines: list[str], defined: list[Definition], request: CutRequest, *, first_number: int | None) -> range:
    """The lines to show if nothing else is, or none. `first_number` is the first line's, if numbers are shown."""
    query = _PATH_OR_KEY.sub(" ", f"{request.question[:_LONGEST_QUERY]} {request.arguments[:_LONGEST_QUERY]}")
    for number in _LINE.findall(query):
        line = int(number) - (first_number or 1)
        if 0 <= line < len(lines):
            return range(max(0, line - _LINES_BEFORE), line + 1)

    starts = sorted({0, len(lines), *(definition.line for definition in defined)})
    blocks = [range(start, end) for start, end in pairwise(starts)]
    block = _named(lines, blocks, defined, query) or _described(lines, blocks, query)
    if block and not defined:
        # In data, a line stands by itself, and the block around it may be too long to reach it.
        scores = lexical_rank(query, lines[block.start : block.stop])
        line = block[scores.index(max(scores))]
        return range(max(0, line - _DATA_LINES_BEFORE), line + 1)
    start = block.start
    # The comments and decorators above a definition belong to it.
    while start > max(0, block.start - _LINES_BEFORE) and _is_preface(lines[start - 1]):
        start -= 1
    return range(start, block.stop)


def _named(lines: list[str], blocks: list[range], defined: list[Definition], query: str) -> range | None:
    names = {name for groups in _NAME.findall(query) for name in groups}
    named = {definition.line: definition for definition in defined if definition.name in names}
    blocks = [block for block in blocks if block.start in named][:1000]
    if not blocks:
        return None
    scores = lexical_rank(query, [_text(lines, block) for block in blocks])
    times = Counter(definition.name for definition in named.values())
    parents = parents_of(defined)

    def merit(index: int) -> tuple[bool, float]:
        # Of `Reader.close`, the method is meant, and only the one in that class.
        definition = named[blocks[index].start]
        return parents.get(definition.line) in named, scores[index] / times[definition.name]

    return blocks[max(range(len(blocks)), key=merit)]


def _described(lines: list[str], blocks: list[range], query: str) -> range:
    """The block that has most of what the query says. A word or two in common is chance."""
    wanted = terms(query)
    if not wanted or len(lines) > _MOST_RANKED_LINES:
        return range(0)
    blocks = [block[at : at + _LONGEST_BLOCK] for block in blocks for at in range(0, len(block), _LONGEST_BLOCK)]
    index = Index((_text(lines, block) for block in blocks), only_for=wanted)
    scores = index.scores(query)
    best = max(range(len(blocks)), key=scores.__getitem__)
    held = [term for term in wanted if best in index.matches(term)]
    if len(held) < 2 or 2 * sum(map(index.rarity, held)) < sum(map(index.rarity, wanted)):
        return range(0)
    return blocks[best]


def parents_of(defined: list[Definition]) -> dict[int, int]:
    """For the line of each nested definition, the line of the one that holds it."""
    parents = {}
    holders: list[Definition] = []
    for definition in defined:
        while holders and holders[-1].indent >= definition.indent:
            holders.pop()
        if holders:
            parents[definition.line] = holders[-1].line
        holders.append(definition)
    return parents


def _text(lines: list[str], block: range) -> str:
    return "\n".join(lines[block.start : block.stop][:_LONGEST_BLOCK])


def _is_preface(line: str) -> bool:
    return bool(COMMENT.match(line)) or line.lstrip().startswith("@")
