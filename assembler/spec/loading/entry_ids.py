"""Gives every entry of a spec an id that no other has."""

from __future__ import annotations

from dataclasses import replace

from assembler.errors import Location
from assembler.spec.loading.nodes import Node
from assembler.spec.problems import Problems
from assembler.values.spec import Entry


class EntryIds:
    """The ids in use. A default id gives way to any that the spec writes, even further down."""

    def __init__(self, root: Node, problems: Problems) -> None:
        self._problems = problems
        self._taken: dict[str, Location] = {}
        self._written: set[str] = set()
        for tier in root.children("tiers"):
            self._written.update(entry.get("id") for entry in tier.children("content"))

    def __len__(self) -> int:
        return len(self._taken)

    def claim(self, entry: Entry, written_id: Node | None) -> Entry:
        """The entry with its final id. A repeated default id is numbered, and a repeated written one is reported."""
        if written_id is None:
            return self._claim_default(entry)
        if entry.id in self._taken:
            self._problems.add(
                "duplicate-id",
                written_id.location,
                message=f"Two entries have the id `{entry.id}`.",
                fix="Rename one of them.",
                related=self._taken[entry.id],
            )
        else:
            self._taken[entry.id] = written_id.location
        return entry

    def _claim_default(self, entry: Entry) -> Entry:
        free_id = entry.id
        number = 1
        while free_id in self._taken or free_id in self._written:
            number += 1
            free_id = f"{entry.id}#{number}"
        self._taken[free_id] = entry.location
        if free_id == entry.id:
            return entry
        return replace(entry, id=free_id)
