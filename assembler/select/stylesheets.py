"""The little of CSS that changes what a page says: whether text is shown, struck out, raised or set apart."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

Style = dict[str, str]
Names = frozenset[str]  # an element's tag, classes and id, as a selector spells them
_Selector = tuple[Names, ...]  # an element, and then those that it must lie in, from the nearest

# A sheet inside a comment, a script or a fallback does not apply, so those are matched only to be passed over.
_STYLE = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"|<(script|noscript|template)\b.*?(?:</\1|\Z)"
    r"|<style\b(?P<attributes>[^<>]*)>(?P<css>.*?)(?:</style|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_FOR_SOME_MEDIA = re.compile(r"print|width")
_DECLARATION = re.compile(
    r"(?:^|;)\s*+(display|visibility|opacity|text-decoration|vertical-align|list-style)(?:-line|-type)?"
    r"\s*:([^;!]*)"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_BRACE = re.compile(r"([^{}]*+)([{}]|\Z)")
_SELECTOR = re.compile(r"(?:[.#]?[\w-]++\s*+)++")  # of an element and its ancestors, by their names alone
_NAME = re.compile(r"[.#]?[\w-]+")
_MOST_RULES_TO_A_NAME = 50
_MOST_ANCESTORS = 30
# A linked stylesheet is not at hand, so this stands for the classes of the common frameworks.
_USUAL_RULES = """
    .hidden, .d-none, .is-hidden { display: none }
    .invisible { visibility: hidden }
    .line-through, .text-decoration-line-through { text-decoration: line-through }
"""
_SHOWN_WHEN_WIDE = re.compile(r"\b(?:sm|md|lg|xl)[:-](?:block|inline|flex|grid|table)")


class Stylesheet:
    """The rules that hold whatever the screen."""

    def __init__(self, html: str) -> None:
        """Read a whole page first, as a rule also holds for the elements before it."""
        # Each selector is filed under its last name, so that an element is tried against few.
        self._rules: dict[str, dict[_Selector, tuple[int, Style]]] = defaultdict(dict)
        self._order = 0
        self._add(_USUAL_RULES)
        for element in _STYLE.finditer(html):
            if element["css"] and not _FOR_SOME_MEDIA.search(element["attributes"]):
                self._add(element["css"])

    def _add(self, css: str) -> None:
        for words, style in _rules(css):
            selector = tuple(frozenset(_NAME.findall(word)) for word in reversed(words.split()))
            rules = self._rules[_NAME.findall(words)[-1]]
            if len(rules) < _MOST_RULES_TO_A_NAME:
                _, earlier = rules.get(selector, (0, {}))
                self._order += 1
                rules[selector] = (self._order, earlier | style)

    def style_of(self, tag: str, attributes: Mapping[str, str], lineage: Sequence[Names]) -> Style:
        """An element's own style, without what it inherits. `lineage` names its ancestors, and last itself."""
        names = lineage[-1]
        matches = [
            (_specificity(selector), order, style)
            for name in names & self._rules.keys()
            for selector, (order, style) in self._rules[name].items()
            if selector[0] <= names and _lies_in(selector[1:], lineage)
        ]
        style: Style = {}
        for _, _, declared in sorted(matches):
            style |= declared
        if _SHOWN_WHEN_WIDE.search(attributes.get("class", "")):
            style.pop("display", None)
        if "style" in attributes:
            own = _declarations(attributes["style"])
            style |= own
            # A sheet's rule for no opacity is usually the start of a fade, but an element's own is there to hide it.
            if own.get("opacity") in ("0", "0.0", "0%"):
                style["visibility"] = "hidden"
        if "hidden" in attributes or (tag == "dialog" and "open" not in attributes):
            style["display"] = "none"
        return style


def names_of(tag: str, attributes: Mapping[str, str]) -> Names:
    """All that a selector can call an element."""
    classes = attributes.get("class", "").split()
    return frozenset([tag, "#" + attributes.get("id", ""), *("." + name for name in classes)])


def _lies_in(wanted: Iterable[Names], lineage: Sequence[Names]) -> bool:
    outwards = reversed(lineage[-_MOST_ANCESTORS:-1])
    return all(any(names <= ancestor for ancestor in outwards) for names in wanted)


def _rules(css: str) -> Iterator[tuple[str, Style]]:
    """Each plain selector with what it declares. Rules inside a block such as `@media` are passed over."""
    preludes = []
    for text, brace in _BRACE.findall(_COMMENT.sub("", css)):
        if brace == "{":
            preludes.append(text.rpartition(";")[2])
        elif preludes:
            selectors = map(str.strip, preludes.pop().split(","))
            style = _declarations(text)
            if style and not preludes:
                yield from ((selector, style) for selector in selectors if _SELECTOR.fullmatch(selector))


def _declarations(css: str) -> Style:
    return {name: value.strip() for name, value in _DECLARATION.findall(css.lower())}


def _specificity(selector: _Selector) -> tuple[int, int, int]:
    kinds = [name[0] for names in selector for name in names]
    return kinds.count("#"), kinds.count("."), len(kinds)
