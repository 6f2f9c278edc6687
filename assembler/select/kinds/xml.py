"""XML: the whole elements that were asked about, the unusual ones and the first, inside the tags that hold them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from assembler.select.cutting import CutRequest
from assembler.select.json_source import WRAPPING
from assembler.select.lines import without_number
from assembler.select.markers import excerpt, gap_tokens
from assembler.select.records import Columns, asked_about, choose
from assembler.select.selection import Candidate, Selection
from assembler.select.sentences import pieces

ORDER = 35

_WHOLE_SHARE = 0.3  # of the room; a larger element is opened, and its children are chosen one by one
_FEWEST_ELEMENTS = 10
_DEEPEST = 100
_MOST_WRAPPING_TAGS = 8
_MOST_NAMES = 3
_LONGEST_PIECE = 300  # characters of a long text
_LONGEST_NAME = 120  # characters of a child that says which element its parent is
_NAMING_TAG = re.compile(r"(?i)(?:\w+:)?(?:\w*id|key|name|title)")
_LINE_END = re.compile(r"\s*\n")
# A parser would not say at which character an element ends, and would refuse the line numbers of a read tool.
_MARKUP = re.compile(
    r"<(?:!--(?P<comment>.*?)(?:-->|\Z)"
    r"|!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)"
    r"|![A-Z][^<>]*"
    r"|(?P<closes>/)?(?P<tag>[^\W\d][\w.:-]*+)(?P<attributes>(?:[^<>\"']++|\"[^<\"]*+\"|'[^<']*+')*+)>)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s([\w.:-]++)\s*=\s*("[^"]*"|'[^']*')""")


@dataclass(slots=True)
class _Element:
    """Where an element and its content are, by character.

    A comment or a CDATA section counts as one, so that no piece of it is shown without its delimiters.
    """

    tag: str
    attributes: str
    start: int
    content_start: int
    content_end: int
    end: int
    children: list[_Element] = field(default_factory=list)


class _Slice(NamedTuple):
    """A whole element, one tag of an open element, or a piece of an open element's own text."""

    start: int
    end: int
    ancestors: tuple[list[int], ...]  # for each element around it, the parts that hold its tags and its name

    @property
    def needs(self) -> tuple[int, ...]:
        return tuple(chain.from_iterable(self.ancestors))


def cut(text: str, request: CutRequest) -> str | None:
    """The cut, or None if the text is not XML or none of it fits."""
    root = _root(text)
    if root is None:
        return None
    room = len(text) * request.max_tokens // request.count(text)  # in characters
    tree = _Tree(text, root, longest=int(room * _WHOLE_SHARE))
    parts = tree.parts
    texts = [text[part.start : part.end] for part in parts]
    candidates = [Candidate(source, worth=0, needs=part.needs) for source, part in zip(texts, parts, strict=True)]
    selection = Selection(candidates, request.count, joint_tokens=0, gap_tokens=gap_tokens(text, request.count))
    max_tokens = request.max_tokens - request.count(request.source)
    # The last part is the root's end tag, which brings its start tag and the tool's own words.
    if not selection.take([len(parts) - 1], max_tokens // 2):
        return None
    choose(
        selection,
        max_tokens,
        asked=asked_about(texts, request),
        unusual=tree.unusual,
        first=tree.earliness,
        last=len(parts) - 2,
    )

    def write(chosen: list[int]) -> str:
        return excerpt(text, [(parts[index].start, parts[index].end) for index in chosen], source=request.source)

    return selection.write(write, request.max_tokens) or None


def _root(text: str) -> _Element | None:
    """The element that is nearly all of the text. A tool may have put a few words or tags of its own around it."""
    if "</" not in text[-WRAPPING:]:
        return None
    for start in islice(_first_tags(text), _MOST_WRAPPING_TAGS):
        root = _element_at(text, start)
        if root and len(text) - root.end <= WRAPPING and _is_structured(root):
            return root
    return None


def _first_tags(text: str) -> Iterator[int]:
    """Where the tags near the start open. Comments and declarations, which may be long, do not count as distance."""
    position = 0
    for markup in _MARKUP.finditer(text):
        if markup.start() - position > WRAPPING:
            return
        if not markup["tag"]:
            position = markup.end()
        elif not markup["closes"]:
            yield markup.start()


def _element_at(text: str, start: int) -> _Element | None:
    """The element that starts here, or None if its tags do not pair."""
    holders: list[_Element] = []
    for markup in _MARKUP.finditer(text, start):
        tag = markup["tag"]
        if markup["closes"]:
            element = holders.pop()
            if element.tag != tag:
                return None
            element.content_end = markup.start()
            element.end = markup.end()
        else:
            element = _opened(markup)
            if holders:
                holders[-1].children.append(element)
            if tag and not element.attributes.endswith("/"):
                holders.append(element)
        if not holders:
            return element
        if len(holders) > _DEEPEST:
            return None
    return None


def _opened(markup: re.Match[str]) -> _Element:
    start, end = markup.span()
    if markup.lastgroup in ("comment", "cdata"):
        content_start, content_end = markup.span(markup.lastgroup)
        return _Element("", "", start=start, content_start=content_start, content_end=content_end, end=end)
    tag = markup["tag"] or ""
    return _Element(tag, markup["attributes"] or "", start=start, content_start=end, content_end=end, end=end)


def _is_structured(root: _Element) -> bool:
    """Whether it is made of many elements. A log or a file in a few tags is better cut as what it is."""
    number = 0
    level = [root]
    while level:
        for element in level:
            own_text = _length(element) - sum(map(_length, element.children))
            if own_text > _length(root) * 0.6:
                return False
        number += len(level)
        level = [child for element in level for child in element.children]
    return number >= _FEWEST_ELEMENTS


def _length(element: _Element) -> int:
    return element.end - element.start


class _Tree:
    """The parts of some XML, which join to its text."""

    def __init__(self, text: str, root: _Element, *, longest: int) -> None:
        """An element of more than `longest` characters is not kept whole."""
        self._text = text
        self._longest = longest
        self.parts: list[_Slice] = []
        self.unusual: dict[int, float] = {}  # by part, how far it stands out among its like siblings
        self.earliness: dict[int, float] = {}  # by part; it is highest for the first sibling with each tag
        opening = []
        declarations = text.find("<!", 0, root.start)
        if root.start > WRAPPING and declarations >= 0:
            # A long licence or DTD is one part, which may go.
            opening.append(self._add(declarations, ancestors=()))
            self._add(root.start, ancestors=())
        self._open(root, ancestors=(opening,), place=0)
        self.parts[-1] = self.parts[-1]._replace(end=len(text))

    def _open(self, element: _Element, *, ancestors: tuple[list[int], ...], place: int) -> int:
        """Add the parts of an element that is too large to keep whole. Gives the index of its first content."""
        context: list[int] = []
        ancestors = (*ancestors, context)
        context.append(self._add(element.content_start, ancestors))
        siblings: dict[str, dict[int, _Element]] = defaultdict(dict)
        for child in element.children:
            self._add_text(child.start, ancestors, place=place)
            like = siblings[child.tag]
            if _length(child) > self._longest:
                index = self._open(child, ancestors=ancestors, place=place + len(like))
            else:
                index = self._add(child.end, ancestors)
                self.earliness[index] = 1 / (1 + place + len(like))
            like[index] = child
        self._add_text(element.content_end, ancestors, place=place)
        context.append(self._add(element.end, ancestors))

        names = []
        for tag, like in siblings.items():
            indices = list(like)
            if len(like) == 1 and _NAMING_TAG.fullmatch(tag) and _length(like[indices[0]]) <= _LONGEST_NAME:
                names += indices
            columns = Columns([self._value(child) for child in like.values()])
            self.unusual |= {indices[number]: worth for number, worth in columns.unusual().items()}
        context += names[:_MOST_NAMES]
        return context[0] + 1

    def _add(self, end: int, ancestors: tuple[list[int], ...]) -> int:
        """Add the text up to `end` as one part, with the rest of that line if it is blank. Returns its index."""
        line_end = _LINE_END.match(self._text, end)
        if line_end:
            end = line_end.end()
        self.parts.append(_Slice(self._done(), end, ancestors))
        return len(self.parts) - 1

    def _add_text(self, end: int, ancestors: tuple[list[int], ...], *, place: int) -> None:
        """Add the text before a tag, in pieces. Mere indentation is left to go with the tag."""
        start = self._done()
        text = self._text[start:end]
        if not without_number(text).strip():
            return
        for number, piece in enumerate(pieces(text, _LONGEST_PIECE, prefer_lines=True)):
            self.earliness[len(self.parts)] = 1 / (1 + place + number)
            self.parts.append(_Slice(start, start + len(piece), ancestors))
            start += len(piece)

    def _done(self) -> int:
        return self.parts[-1].end if self.parts else 0

    def _value(self, element: _Element) -> dict[str, object]:
        """An element as a record that can be compared with others. Of children with one tag, the last counts."""
        value: dict[str, object] = dict(_ATTRIBUTE.findall(element.attributes))
        for child in element.children:
            value[child.tag] = self._value(child)
        if not element.children:
            value[""] = self._text[element.content_start : element.content_end]
        return value
