"""The readable text of an HTML page, with its headings, lists, tables and code still legible."""

from __future__ import annotations

import re

# After an item's id, this names the item's readable text, so that a range of that text can be fetched.
TEXT_SUFFIX = "#text"

_UNSEEN = frozenset({"script", "style", "svg", "template", "iframe", "canvas", "datalist"})
_BLOCKS = frozenset(
    """address article aside blockquote body br caption dd details div dl dt fieldset figcaption figure footer form h1
    h2 h3 h4 h5 h6 header hr legend li main nav noscript ol p pre section summary table title tr ul""".split()  # noqa: SIM905
)
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
# These tags change the meaning of what they hold: 10<sup>3</sup> is not 103, and a struck price is not the price.
_MARKS = {"sup": ("^", ""), "del": ("~~", "~~"), "s": ("~~", "~~"), "option": (" ", ";"), "button": (" ", " ")}
_LONGEST_CELL = 1000  # characters; a table with more in a cell only lays out the page


def readable_text(html: str) -> str:
    """What a reader of the page sees, with one block to a line and Markdown's marks for structure."""
    from lxml import etree

    # The parser would drop what follows the closing tags, such as an exit status.
    html = re.sub(r"(?i)</(?:body|html)\s*>", "<br>", html)
    html = re.sub(r"<returncode>(-?\d+)</returncode>", r"<p>&lt;returncode>\1&lt;/returncode></p>", html)
    # With a target, the parser builds no tree, so no depth of nesting makes it give up.
    parser = etree.HTMLParser(target=_Writer(), encoding="utf-8", huge_tree=True)
    return str(etree.fromstring(html.encode(errors="replace") or b" ", parser))


class _Writer:
    """Receives the parser's events, and writes lines."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._words: list[str] = []  # of the line being written
        self._prefix = ""
        self._unseen_depth = 0
        self._pre_depth = 0
        self._lists: list[int | None] = []  # the next number of each open list, if it has numbers
        self._cells: list[int] = []  # the first line of each open cell
        self._rows: list[int] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if self._unseen_depth or tag in _UNSEEN:
            self._unseen_depth += 1
        elif self._pre_depth:
            self._pre_depth += 1
            if tag == "br":
                self._words.append("\n")
        elif tag in _BLOCKS or tag in ("td", "th"):
            self._end_line()
            self._start_block(tag, attributes)
        elif tag in _MARKS:
            self._words.append(_MARKS[tag][0])
        elif tag == "img" and attributes.get("alt"):
            self._words.append(f" (image: {attributes['alt']}) ")

    def data(self, text: str) -> None:
        if not self._unseen_depth:
            self._words.append(text)

    def end(self, tag: str) -> None:
        if self._unseen_depth:
            self._unseen_depth -= 1
        elif self._pre_depth:
            self._pre_depth -= 1
            if not self._pre_depth:
                self._lines += ["```", "".join(self._words).strip("\r\n"), "```"]
                self._words = []
        elif tag in _BLOCKS or tag in ("td", "th"):
            self._end_line()
            self._end_block(tag)
        elif tag in _MARKS:
            self._words.append(_MARKS[tag][1])

    def close(self) -> str:
        self._end_line()
        return "\n".join(self._lines).strip()

    def _start_block(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _HEADINGS:
            self._prefix = "\n" + _HEADINGS[tag]
        elif tag == "pre":
            self._pre_depth = 1
        elif tag == "ul":
            self._lists.append(None)
        elif tag == "ol":
            first = attributes.get("start", "")[:9]
            self._lists.append(int(first) if first.isdecimal() else 1)
        elif tag == "li":
            self._prefix = "  " * len(self._lists[1:6]) + self._bullet()
        elif tag == "tr":
            self._rows.append(len(self._lines))
        elif tag in ("td", "th"):
            self._cells.append(len(self._lines))

    def _end_block(self, tag: str) -> None:
        if tag in _HEADINGS or tag == "li":
            self._prefix = ""
        elif tag in ("ul", "ol"):
            self._lists.pop()
        elif tag in ("td", "th"):
            self._join_lines(self._cells.pop(), "{}", " ", longest=_LONGEST_CELL)
        elif tag == "tr":
            self._join_lines(self._rows.pop(), "| {} |", " | ", longest=10 * _LONGEST_CELL)

    def _bullet(self) -> str:
        if not self._lists or self._lists[-1] is None:
            return "- "
        number = self._lists[-1]
        self._lists[-1] = number + 1
        return f"{number}. "

    def _join_lines(self, first: int, template: str, separator: str, *, longest: int) -> None:
        if len(self._lines) - first > 100:
            return
        lines = self._lines[first:]
        if sum(map(len, lines)) <= longest and not any("\n" in line for line in lines):
            self._lines[first:] = [template.format(separator.join(lines))]

    def _end_line(self) -> None:
        line = " ".join("".join(self._words).split())
        self._words = []
        if line:
            self._lines.append(self._prefix + line)
            self._prefix = ""
