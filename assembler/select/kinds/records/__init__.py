"""JSON, JSON Lines and tables: the shape, the totals, the records that were asked about, and the unusual ones."""

from __future__ import annotations

from assembler.select.kinds.records.json_cut import cut_json
from assembler.select.kinds.records.json_source import item_count, items, string_at
from assembler.select.kinds.records.tables import cut_table
from assembler.select.request import CutRequest

__all__ = ["ORDER", "cut", "item_count", "items", "string_at"]

ORDER = 10


def cut(text: str, request: CutRequest) -> str | None:
    """Whole records in their order, still as JSON or under their header."""
    return cut_json(text, request) or cut_table(text, request)
