"""Puts each cell of a table in the columns and rows that it spans."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

_LONGEST_REPEATED = 100  # characters
_MOST_COLUMNS = 200


class Cell(NamedTuple):
    """One `td` or `th`."""

    text: str
    columns: int
    rows: int  # 0 spans all the rows that follow


class Grid:
    """One group of rows. A cell is repeated wherever it reaches, as a cut may keep any row without its neighbours."""

    def __init__(self) -> None:
        self._from_above: dict[int, Cell] = {}  # by column, with the rows that are left to span

    def row(self, cells: Sequence[Cell]) -> list[str]:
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


def _repeated(cell: Cell) -> Cell:
    return cell if len(cell.text) <= _LONGEST_REPEATED else cell._replace(text="(merged cell)")
