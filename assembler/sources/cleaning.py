"""Gives every item an id of its own, repairs its text, and drops those that are blank or repeated."""

from __future__ import annotations

from typing import Any

from assembler.values.items import Item
from assembler.values.layout import PlannedItem
from assembler.values.plain import mend
from assembler.values.shed import Cause, Code, Shed
from assembler.values.text import Count


class Cleaner:
    """Cleans the tiers of one call, one after another. `shed` records what it has dropped or repaired."""

    def __init__(self, count: Count) -> None:
        self.shed: list[Shed] = []
        self.left_out: list[PlannedItem] = []
        self._count = count
        self._ids: set[str] = set()

    def clean(self, items: list[Item]) -> list[Item]:
        """The items of one tier that are worth sending, in their order."""
        kept: dict[tuple[str, str], Item] = {}
        for item in items:
            item = self._with_own_id(item)
            if not item.authored and mend(item.whole) is not item.whole:
                item = self._repair(item)

            if item.text and not item.text.isspace():
                self._keep_once(item, kept)
            elif item.title or item.kind == "skill":
                # A title or a description says something even with no text under it.
                kept["", item.id] = item
            elif item.kind == "document" and not item.authored:
                self._drop(item, code="empty", reason="it was empty")
        return list(kept.values())

    def leave_out(self, item: Item, cause: Cause) -> None:
        """Record an item that its entry does not take. Its text can still be found and fetched."""
        item = self._with_own_id(item)
        if mend(item.whole) is not item.whole:
            item = self._repair(item)
        self._drop(item, code=cause.code, reason=cause.reason)

    def _with_own_id(self, item: Item) -> Item:
        if item.id in self._ids:
            # Chunks of one document often share its id.
            item = item._replace(id=self._free_id(item.id))
        self._ids.add(item.id)
        return item

    def _free_id(self, taken: str) -> str:
        number = len(self._ids)
        while f"{taken}#{number}" in self._ids:
            number += 1
        return f"{taken}#{number}"

    def _repair(self, item: Item) -> Item:
        texts: dict[str, Any] = {name: mend(value) for name, value in item._asdict().items() if isinstance(value, str)}
        repaired = item._replace(**texts)
        tokens = self._count(repaired.whole)
        record = Shed(
            tier=repaired.tier,
            id=repaired.id,
            action="repaired",
            reason="it held lone surrogates, which UTF-8 cannot carry",
            tokens_before=tokens,
            tokens_after=tokens,
            code="invalid",
        )
        self.shed.append(record)
        return repaired

    def _keep_once(self, item: Item, kept: dict[tuple[str, str], Item]) -> None:
        """Keep an item, unless it repeats one. Then the first copy gets whatever protection either had."""
        key = (item.text, item.title)
        if item.tier == "task":
            # A task may well compare two equal texts.
            key = (item.id, item.title)

        first = kept.get(key)
        if first is None:
            kept[key] = item
            return
        kept[key] = first._replace(pinned=first.pinned or item.pinned, cited=first.cited and item.cited)
        self._drop(item, code="duplicate", reason=f"it was a duplicate of {first.id}", refers_to=first.id)

    def _drop(self, item: Item, *, code: Code, reason: str, refers_to: str = "") -> None:
        record = Shed(
            tier=item.tier,
            id=item.id,
            action="dropped",
            reason=reason,
            tokens_before=self._count(item.whole),
            tokens_after=0,
            code=code,
            refers_to=refers_to,
        )
        self.shed.append(record)
        if code != "empty":
            self.left_out.append(PlannedItem(item, "", tokens=0, tokens_before=record.tokens_before, shed=record))
