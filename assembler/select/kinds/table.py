"""CSV, TSV and Markdown tables: the header and whole rows."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from assembler.select.cutting import CutRequest
from assembler.select.json_source import WRAPPING
from assembler.select.lines import shown_offset, split_lines, without_number
from assembler.select.markers import LineRanges, Markers
from assembler.select.records import TOTALS_SHARE, Columns, asked_about, choose
from assembler.select.selection import Candidate, Selection

ORDER = 20

_DELIMITERS = ",\t;|"
_SAMPLE = 20_000  # characters
_LATEST_HEADER = 5  # lines
_FEWEST_ROWS = 5
_REGULAR = 0.9  # the share of rows that must be as wide as the header
_COLUMN_NAME = re.compile(r"\ufeff?(?:<\w+>)?\"?[#*`]{0,2}[^\W\d][^=:{}<>]{0,50}")
_RULE = re.compile(r"[-:|+ ]*-[-:|+ ]*\s*")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


class _Row(NamedTuple):
    start: int  # its first line, counted from 0
    end: int
    cells: list[str]
    is_guess: bool = False  # It was read as if its quotes meant nothing.


def cut(text: str, request: CutRequest) -> str | None:
    """The cut, or None if the text is not a table or no row of it fits."""
    offset = shown_offset(text)
    layout = _layout(_bare(split_lines(text[:_SAMPLE]), offset))
    if not layout:
        return None
    header, delimiter = layout
    lines = split_lines(text)
    rows = _body(_bare(lines, offset), header, delimiter)
    if not _is_regular(header, rows):
        return None
    before = "".join(lines[: header.end])
    after = "".join(lines[rows[-1].end :])
    if len(after) > WRAPPING:
        return None

    texts = ["".join(lines[row.start : row.end]) for row in rows]
    columns = Columns([_record(header, row) for row in rows])
    is_countable = _can_be_counted(header, rows) and delimiter not in after
    totals = columns.totals(int(request.max_tokens * TOTALS_SHARE), request.count) if is_countable else ""

    ranges = LineRanges(lines, offset=offset or 0, total=None if offset is None else rows[-1].end + offset)

    def gap(markers: Markers, start: int, end: int) -> str:
        return markers.note(f"{ranges.name(start, end)} left out")

    def write(chosen: list[int]) -> str:
        markers = Markers(request.source)
        written = [before.removesuffix("\n") + "\n"]
        done = header.end
        for index in chosen:
            if rows[index].start > done:
                written.append(gap(markers, done, rows[index].start) + "\n")
            written.append(texts[index].removesuffix("\n") + "\n")
            done = rows[index].end
        if done < rows[-1].end:
            written.append(gap(markers, done, rows[-1].end) + "\n")
        if totals:
            written.append(markers.note(totals) + "\n")
        return "".join(written) + after

    gap_tokens = request.count(gap(Markers(""), len(lines) // 2 - 1, len(lines)))
    candidates = [Candidate(row, worth=0) for row in texts]
    selection = Selection(candidates, request.count, joint_tokens=0, gap_tokens=gap_tokens)
    choose(
        selection,
        request.max_tokens - request.count(write([])) + gap_tokens,
        asked=asked_about(texts, request),
        unusual=columns.unusual(),
        first={index: 1 / (1 + index) for index in range(min(len(rows), request.max_tokens))},
        last=len(rows) - 1,
    )
    return selection.write(write, request.max_tokens) or None


def _bare(lines: list[str], offset: int | None) -> list[str]:
    """The lines without the numbers that a read tool put before them, which are no part of the cells."""
    if offset is None:
        return lines
    return [without_number(line) for line in lines]


def _layout(lines: list[str]) -> tuple[_Row, str] | None:
    """The header and the delimiter of the table that these lines begin, if they begin one."""
    for start, line in enumerate(lines[:_LATEST_HEADER]):
        for delimiter in _DELIMITERS:
            if delimiter not in line:
                continue
            sample = list(islice(_rows(lines, start, delimiter, header_line=line), 40))
            if len(sample) <= _FEWEST_ROWS:
                continue
            header, *rows = sample
            is_ruled = delimiter == "|" and _RULE.fullmatch(lines[rows[0].start]) is not None
            if is_ruled:
                header = header._replace(end=rows.pop(0).end)
            if _is_regular(header, rows) and (is_ruled or _is_header(header, rows)):
                return header, delimiter
    return None


def _body(lines: list[str], header: _Row, delimiter: str) -> list[_Row]:
    """The rows under a header, without any lines of a tool's own that follow them."""
    rows = list(_rows(lines, header.end, delimiter, header_line=lines[header.start]))
    while rows and not _fits(header, rows[-1]):
        rows.pop()
    return rows


def _rows(lines: list[str], start: int, delimiter: str, *, header_line: str) -> Iterator[_Row]:
    """The rows from a line on, as far as they can be read."""
    source = islice(lines, start, None)
    if delimiter == "|":
        for number, line in enumerate(source, start):
            yield _Row(number, number + 1, [cell.strip() for cell in re.split(r"(?<!\\)\|", line)])
        return
    reader = csv.reader(source, delimiter=delimiter)
    done = start
    try:
        for cells in reader:
            end = start + reader.line_num
            if end - done > 1 and _are_rows(lines[done:end], header_line, delimiter):
                for number in range(done, end):
                    yield _Row(number, number + 1, lines[number].rstrip("\r\n").split(delimiter), is_guess=True)
            else:
                yield _Row(done, end, cells)
            done = end
    except csv.Error:
        return


def _are_rows(quoted: list[str], header_line: str, delimiter: str) -> bool:
    """Whether lines that quotes join into one row look like rows of their own, so that the quotes may be strays."""
    separators = header_line.rstrip("\r\n").removesuffix(delimiter).count(delimiter)
    return sum([line.count(delimiter) >= separators for line in quoted]) > 1


def _names(header: _Row) -> list[str]:
    """A header's cells, without the empty one that a separator at the end of the line makes."""
    return header.cells if header.cells[-1] else header.cells[:-1]


def _fits(header: _Row, row: _Row) -> bool:
    """Whether a row has a cell for each column, with or without a separator after the last."""
    width = len(_names(header))
    return len(row.cells) in (width, len(header.cells)) or row.cells[width:] == [""]


def _is_regular(header: _Row, rows: list[_Row]) -> bool:
    regular = sum([_fits(header, row) for row in rows])
    return len(_names(header)) > 1 and regular >= max(_FEWEST_ROWS, len(rows) * _REGULAR)


def _can_be_counted(header: _Row, rows: list[_Row]) -> bool:
    """Whether each row is surely one record, and each of its cells is surely under the right name."""
    names = [name for name in header.cells if name]
    widths = {len(row.cells) for row in rows}
    if len(set(names)) < len(names) or len(widths) > 1:
        return False
    return not any(row.is_guess or _is_heading(header, row) for row in rows)


def _is_heading(header: _Row, row: _Row) -> bool:
    """Whether a row repeats the header or is a rule, as where two tables were joined."""
    return row.cells == header.cells or all(not cell or cell.startswith(("---", ":--")) for cell in row.cells)


def _is_header(header: _Row, rows: list[_Row]) -> bool:
    """Whether a row names its columns, as the first line of a log, of prose or of code does not."""
    names = _names(header)
    if not names[0] and len(names) > 2:
        names = names[1:]  # A data frame's index has no name.
    if len(set(names)) < len(names) or any(not name or name[0] == " " for name in names):
        return False
    if not _COLUMN_NAME.fullmatch(names[0]):
        return False
    if not all(_COLUMN_NAME.fullmatch(name) or name.isdecimal() for name in names):
        return False
    return not any(name and name == cell for row in rows for name, cell in zip(header.cells, row.cells, strict=False))


def _record(header: _Row, row: _Row) -> dict[str, str | float]:
    named = zip(header.cells, row.cells, strict=False)
    return {name: float(cell) if _is_number(cell) else cell for name, cell in named if name}


def _is_number(cell: str) -> bool:
    """A code such as 007 is not one."""
    return _NUMBER.fullmatch(cell) is not None and not (cell[0] == "0" and cell[1:2].isdigit())
