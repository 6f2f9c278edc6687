"""The readable text of an HTML page, with its headings, lists, tables and code still legible."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from assembler.select.sentences import sentences
from assembler.select.stylesheets import Names, Style, Stylesheet, names_of

# After an item's id or a string's path, this names its readable text, so that a range of that text can be fetched.
TEXT_SUFFIX = "#text"

# What these hold is not shown, or makes no sense as a run of text: a formula's 1 over 2 would read as 12.
_UNSEEN = frozenset("script style svg math template iframe canvas datalist video audio rp".split())  # noqa: SIM905
_BLOCKS = frozenset(
    """address article aside blockquote body br caption center dd details dialog div dl dt fieldset figcaption figure
    footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav noscript ol p pre search section summary
    table tbody td textarea tfoot th thead title tr ul""".split()  # noqa: SIM905
)
_STRUCK = ("s", "strike", "del")
_WITHIN_WORDS = ("b", "em", "mark", "strong", "wbr")
_ROW_GROUPS = ("table", "thead", "tbody", "tfoot")
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_MARKS = {"option": (" ", ";"), "button": (" ", " "), "q": ('"', '"'), "rt": ("(", ")")}
_SCRIPTS = {"super": ("^{", "}"), "sub": ("_{", "}")}
_LONGEST_CELL = 1000  # characters; a table with more in a cell only lays out the page
_MOST_CELL_LINES = 100
_LONGEST_STRUCK = 80  # characters between one pair of marks
_MOST_GROWTH = 10  # how many times longer than the page its rows may be, with their spanning cells repeated

_LONGEST_REPEATED = 100  # characters
_MOST_COLUMNS = 200


def readable_text(html: str) -> str:
    """What a reader of the page sees, with one block to a line and Markdown's marks for structure."""
    from lxml import etree

    # The parser would drop what follows the closing tags, such as an exit status.
    html = re.sub(r"(?i)</(?:body|html)\s*>", "<br>", html)
    html = re.sub(r"<returncode>(-?\d+)</returncode>", r"<p>&lt;returncode>\1&lt;/returncode></p>", html)
    # With a target, the parser builds no tree, so no depth of nesting makes it give up.
    writer = _TextWriter(Stylesheet(html), room_for_rows=_MOST_GROWTH * len(html))
    parser = etree.HTMLParser(target=writer, encoding="utf-8", huge_tree=True)
    return str(etree.fromstring(html.encode(errors="replace") or b" ", parser))


@dataclass(slots=True)
class _OpenElement:
    """An element that is open."""

    attributes: Mapping[str, str]
    is_unseen: bool = False  # Its content is left out.
    is_struck: bool = False
    is_code: bool = False
    is_block: bool = False
    closing: str = ""
    first_line: int = 0
    cells: list[_Cell] = field(default_factory=list)  # of a row
    lines_in_cells: int = 0
    is_layout: bool = False  # A cell of this row is too large for a line.


@dataclass(slots=True)
class _List:
    number: int | None = None  # of the next item, if it is known
    step: int = 1
    has_numbers: bool = False


class _TextWriter:
    """Receives the parser's events, and writes lines."""

    def __init__(self, stylesheet: Stylesheet, *, room_for_rows: int) -> None:
        self._stylesheet = stylesheet
        self._room_for_rows = room_for_rows
        self._lines: list[str] = []
        self._words: list[str] = []  # of the line being written
        self._prefix = ""
        self._open = [_OpenElement({})]
        self._lineage: list[Names] = []  # of the open elements
        self._lists = [_List()]
        self._grids = [_Grid()]
        self._rows = [_OpenElement({})]
        self._is_at_edge = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        attributes = attributes or {}  # The parser's own empty mapping is slow to search.
        parent = self._open[-1]
        self._lineage.append(names_of(tag, attributes))
        self._is_at_edge |= tag not in _WITHIN_WORDS
        style = self._stylesheet.style_of(tag, attributes, self._lineage)
        # A page that hides all of itself does so only until it has loaded.
        if tag in ("html", "body"):
            style = {}
        display = style.get("display", "")
        if parent.is_unseen or display == "none":
            self._open.append(_OpenElement(attributes, is_unseen=True))
            return
        is_visible = style.get("visibility") not in ("hidden", "collapse")
        element = _OpenElement(
            attributes,
            is_unseen=tag in _UNSEEN or not is_visible,
            is_struck=parent.is_struck or tag in _STRUCK or "line-through" in style.get("text-decoration", ""),
            is_code=parent.is_code or tag == "pre",
            is_block=not parent.is_code and (tag in _BLOCKS or display in ("block", "flex", "grid")),
        )
        self._open.append(element)
        if element.is_block:
            self._end_line()
            element.first_line = len(self._lines)
            self._start_block(tag, attributes, style)
        elif parent.is_code and tag == "br":
            self._words.append("\n")
        elif not element.is_unseen:
            opening, element.closing = _marks(tag, attributes, style)
            self._words += filter(None, [opening])
        if is_visible:
            self._write(_stand_in(tag, attributes))

    def data(self, text: str) -> None:
        element = self._open[-1]
        if element.is_unseen:
            return
        # Numbers in neighbouring elements, such as a price and its cents, are parted by a style that we may not have.
        follows_digit = bool(self._words) and self._words[-1][-1].isdigit()
        if self._is_at_edge and follows_digit and text[:1].isdigit() and not element.is_code:
            self._words.append(" ")
        self._is_at_edge = False
        self._write(text)

    def end(self, tag: str) -> None:
        element = self._open.pop()
        self._lineage.pop()
        self._words += filter(None, [element.closing])
        self._is_at_edge = tag not in _WITHIN_WORDS
        if not element.is_block:
            return
        if element.is_code:
            self._end_code()
        else:
            self._end_line()
            self._end_block(tag, element)

    def close(self) -> str:
        self._end_line()
        return "\n".join(self._lines).strip()

    def _write(self, text: str) -> None:
        if self._open[-1].is_struck:
            # Each short run has its own marks, as a cut may keep any line or sentence alone.
            runs = sentences(text, _LONGEST_STRUCK)
            text = "".join(re.sub(r"\S(?:.*\S)?", r"~~\g<0>~~", run) for run in runs)
        if text:
            self._words.append(text)

    def _start_block(self, tag: str, attributes: Mapping[str, str], style: Style) -> None:
        if tag in _HEADINGS:
            self._prefix = "\n" + _HEADINGS[tag]
        elif tag in ("ul", "ol"):
            self._lists.append(_new_list(tag, attributes, style))
        elif tag == "li":
            self._prefix = "  " * len(self._lists[2:7]) + self._bullet(attributes)
        elif tag in _ROW_GROUPS:
            self._grids.append(_Grid())
        elif tag == "tr":
            self._rows.append(self._open[-1])

    def _end_block(self, tag: str, element: _OpenElement) -> None:
        if tag in _HEADINGS or tag == "li":
            self._prefix = ""
        elif tag in ("ul", "ol"):
            self._lists.pop()
        elif tag in _ROW_GROUPS:
            self._grids.pop()
        elif tag in ("td", "th"):
            self._end_cell(element)
        elif tag == "tr":
            self._end_row(self._rows.pop())

    def _bullet(self, attributes: Mapping[str, str]) -> str:
        items = self._lists[-1]
        number = _integer(attributes.get("value"), items.number)
        if number is None or not items.has_numbers:
            return "- "
        items.number = number + items.step
        return f"{number}. "

    def _end_cell(self, cell: _OpenElement) -> None:
        lines = self._lines[cell.first_line : cell.first_line + _MOST_CELL_LINES]
        text = "; ".join(lines)
        row = self._rows[-1]
        row.lines_in_cells += len(lines)
        if len(lines) == _MOST_CELL_LINES or len(text) > _LONGEST_CELL or "\n" in text:
            row.is_layout = True
        columns = _integer(cell.attributes.get("colspan"), 1) or 1
        rows = _integer(cell.attributes.get("rowspan"), 1) or 0
        row.cells.append(_Cell(text.replace("|", r"\|"), columns=max(1, columns), rows=rows if rows >= 0 else 1))

    def _end_row(self, row: _OpenElement) -> None:
        """Join a row's lines into one. Where that cannot be done they stay as they are, which claims no columns."""
        if self._room_for_rows < 0:
            return
        line = f"| {' | '.join(self._grids[-1].row(row.cells))} |"
        self._room_for_rows -= len(line)
        # Tags that were never closed can put one cell inside another, or text between two.
        is_well_formed = row.lines_in_cells == len(self._lines) - row.first_line
        if row.cells and is_well_formed and not row.is_layout:
            self._lines[row.first_line :] = [line]

    def _end_code(self) -> None:
        code = "".join(self._words).strip("\r\n")
        fence = max(["``", *re.findall("`+", code)], key=len) + "`"
        self._lines += [fence, code, fence]
        self._words = []

    def _end_line(self) -> None:
        line = " ".join("".join(self._words).split())
        self._words = []
        if line:
            self._lines.append(self._prefix + line)
            self._prefix = ""


def _marks(tag: str, attributes: Mapping[str, str], style: Style) -> tuple[str, str]:
    """What goes before and after an inline element whose look changes its meaning: 10<sup>3</sup> is not 103."""
    # Stylesheets often move these two tags by other means, and reset their alignment.
    alignment = {"sup": "super", "sub": "sub"}.get(tag) or style.get("vertical-align", "")
    if alignment in _SCRIPTS:
        return _SCRIPTS[alignment]
    if tag == "option" and "selected" in attributes:
        return " ", " (selected);"
    return _MARKS.get(tag, ("", ""))


def _stand_in(tag: str, attributes: Mapping[str, str]) -> str:
    """The words for an element that shows something other than its text."""
    if tag in ("img", "svg"):
        label = attributes.get("alt") or attributes.get("aria-label")
        return f" (image: {label}) " if label else " "
    if tag == "math":
        return f" (formula: {attributes.get('alttext', 'left out')}) "
    if tag != "input":
        return ""
    kind = attributes.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return " [x] " if "checked" in attributes else " [ ] "
    if kind in ("hidden", "password") or not attributes.get("value"):
        return ""
    return f" [{attributes['value']}] "


def _new_list(tag: str, attributes: Mapping[str, str], style: Style) -> _List:
    """A list gets bullets if it counts in letters, or down from a length that is not known yet."""
    counter = style.get("list-style") or attributes.get("type", "1")
    has_numbers = tag == "ol" and (counter == "1" or "decimal" in counter)
    if "reversed" in attributes:
        return _List(_integer(attributes.get("start"), None), step=-1, has_numbers=has_numbers)
    return _List(_integer(attributes.get("start"), 1), has_numbers=has_numbers)


def _integer(attribute: str | None, default: int | None) -> int | None:
    """As a browser reads it, which ignores whatever follows the digits."""
    digits = re.match(r"\s*([-+]?\d{1,9})", attribute or "")
    return int(digits[1]) if digits else default


class _Cell(NamedTuple):
    """One `td` or `th`."""

    text: str
    columns: int
    rows: int  # 0 spans all the rows that follow


class _Grid:
    """One group of rows. A cell is repeated wherever it reaches, as a cut may keep any row without its neighbours."""

    def __init__(self) -> None:
        self._from_above: dict[int, _Cell] = {}  # by column, with the rows that are left to span

    def row(self, cells: Sequence[_Cell]) -> list[str]:
        """The text in each column of the next row."""
        placed = dict(self._from_above)
        column = 0
        for cell in cells:
            while column in placed:
                column += 1
            placed[column] = cell
            for spanned in range(column + 1, min(column + cell.columns, _MOST_COLUMNS)):
                placed.setdefault(spanned, _repeated(cell))
        self._from_above = {
            column: _repeated(cell)._replace(rows=cell.rows - 1)
            for column, cell in placed.items()
            if cell.rows != 1 and column < _MOST_COLUMNS
        }
        # A banner across the table has no neighbours to keep in line.
        if len(cells) == 1 and len(placed) == cells[0].columns:
            return [cells[0].text]
        return [placed[column].text if column in placed else "" for column in range(max(placed, default=-1) + 1)]


def _repeated(cell: _Cell) -> _Cell:
    return cell if len(cell.text) <= _LONGEST_REPEATED else cell._replace(text="(merged cell)")
