"""How the tiers of skills, documents and background give way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from assembler.select.excerpt import Focus, excerpt, pointer
from assembler.select.words import terms
from assembler.values.layout import PlannedItem
from assembler.values.shed import Action, Shed
from assembler.values.text import SEPARATOR, Count

_LEAST_EXCERPT = 60  # tokens; less than this says no more than a title does


def size(tier: Sequence[PlannedItem]) -> int:
    return sum([shown.tokens for shown in tier])


class Shrinker(NamedTuple):
    count: Count
    fetch: bool
    query: str  # what the documents were retrieved for

    def shrink(self, tier: Sequence[PlannedItem], room: int, reason: str, floor: int = 0) -> list[PlannedItem]:
        """The tier within `room` tokens, or as near as its pins and its floor allow. The least relevant goes first."""
        result, total = list(tier), size(tier)
        if total <= (target := max(room, floor)):
            return result
        name = tier[0].item.tier
        order = [at for at in reversed(range(len(tier))) if tier[at].text and not tier[at].item.pinned]
        # Every skill loses its body before any loses its name.
        for give_way in (self._brief, self._gone) if name == "skills" else (self._gone,):
            for at in order:
                if total <= target:
                    return result
                shown = result[at]
                others, less = total - shown.tokens, give_way(shown, reason)
                if name == "skills" and others + less.tokens < floor:
                    return result
                if name != "skills" and others < (target if name == "retrieved" else floor):
                    less = self._cut(shown, target - others, reason)
                result[at], total = less, others + less.tokens
        return result

    def _cut(self, shown: PlannedItem, room: int, reason: str) -> PlannedItem:
        """The item on the boundary: its most relevant passages, or else its title."""
        item = shown.item
        most = room - self._size(item.opening + item.closing) - 2
        if most >= _LEAST_EXCERPT and not item.cited:
            body = excerpt(item.text, most, self.count, Focus(terms(self.query)), pointer(item.id, self.fetch))
            if (tokens := self._size(text := f"{item.opening}{body}{item.closing}")) <= room:
                return changed(shown, text, tokens, "cut", reason)
        brief = self._brief(shown, reason)
        return brief if brief.tokens <= room else self._gone(shown, reason)

    def _brief(self, shown: PlannedItem, reason: str) -> PlannedItem:
        brief = shown.item.brief
        if not brief or (tokens := self._size(brief)) >= shown.tokens:
            return shown
        return changed(shown, brief, tokens, "cited", reason)

    def _gone(self, shown: PlannedItem, reason: str) -> PlannedItem:
        return changed(shown, "", 0, "dropped", reason)

    def _size(self, text: str) -> int:
        return self.count(text) + self.count(SEPARATOR)


def changed(shown: PlannedItem, text: str, tokens: int, action: Action, reason: str) -> PlannedItem:
    record = Shed(shown.item.tier, shown.item.id, action, reason, shown.tokens_before, tokens)
    return PlannedItem(shown.item, text, tokens, shown.tokens_before, record)
