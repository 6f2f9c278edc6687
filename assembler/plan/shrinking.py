"""How the tiers of skills, documents and background give way. In each, the least relevant item goes first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from assembler.plugins import Ranker
from assembler.select.cutting import CutRequest, cut, newest_notes
from assembler.select.markers import pointer
from assembler.tokens import Counter
from assembler.values.items import Item
from assembler.values.layout import PlannedItem
from assembler.values.shed import Action, Cause
from assembler.values.spec import Entry
from assembler.values.text import SEPARATOR

_LEAST_EXCERPT = 60  # tokens; less than this says no more than a title does
_JOIN_TOKENS = 2  # what joining an excerpt to its wrapper may add
_CITED = Cause("cited", "the spec cites it")


def tier_tokens(tier: Sequence[PlannedItem]) -> int:
    """The size of a tier as it stands."""
    return sum([planned.tokens for planned in tier])


def planned_whole(items: Sequence[Item], count: Counter) -> list[PlannedItem]:
    """A tier before anything gives way: each item whole, or named if the spec only cites it."""
    if not items:
        return []
    separator = count(SEPARATOR)
    tier = []
    for item, tokens in zip(items, count.many([item.whole for item in items]), strict=True):
        tokens += item.media_tokens
        planned = PlannedItem(item, item.whole, tokens=tokens + separator, tokens_before=tokens + separator)
        if item.cited:
            planned = _changed(planned, "cited", _CITED, text=item.brief, tokens=count(item.brief) + separator)
        tier.append(planned)
    return tier


class TierShrinker(NamedTuple):
    """Makes a tier smaller."""

    count: Counter
    fetch: bool  # the model has the fetch tool, so markers name it
    query: str  # what the documents were retrieved for
    ranker: Ranker | None

    def shrink(self, tier: Sequence[PlannedItem], cause: Cause, *, room: int, floor: int) -> list[PlannedItem]:
        """The tier within `room` tokens, or as near as its pins and its floor allow."""
        target = max(room, floor)
        name = tier[0].item.tier
        if name == "skills":
            return self._shrink_skills(tier, cause, target=target, floor=floor)
        # A document is cut to use the room that is left. Background is cut only to keep its floor.
        return self._shrink_documents(tier, cause, target=target, cut_below=target if name == "retrieved" else floor)

    def within_entry_budgets(self, tier: Sequence[PlannedItem], entries: Sequence[Entry]) -> list[PlannedItem]:
        """The tier with each entry's documents held to that entry's own ceiling."""
        tier = list(tier)
        for order, entry in enumerate(entries):
            if entry.ceiling is None:
                continue
            places = [index for index, planned in enumerate(tier) if planned.item.order == order]
            cause = Cause("over-ceiling", f"{entry.id} was over its budget of {entry.ceiling:,} tokens")
            own = [tier[place] for place in places]
            shrunk = self._shrink_documents(own, cause, target=entry.ceiling, cut_below=entry.ceiling)
            for place, planned in zip(places, shrunk, strict=True):
                tier[place] = planned
        return tier

    def _shrink_skills(
        self, tier: Sequence[PlannedItem], cause: Cause, *, target: int, floor: int
    ) -> list[PlannedItem]:
        """Every skill loses its body before any loses its name, and a large one does not keep smaller ones out."""
        shrunk = self._give_way(tier, cause, target=target, floor=floor)
        if any(before.text and not after.text for before, after in zip(tier, shrunk, strict=True)):
            return shrunk
        spare = target - tier_tokens(shrunk)
        for index, before in enumerate(tier):
            growth = before.tokens - shrunk[index].tokens
            if growth <= spare:
                shrunk[index] = before
                spare -= growth
        return shrunk

    def _give_way(self, tier: Sequence[PlannedItem], cause: Cause, *, target: int, floor: int) -> list[PlannedItem]:
        tier = list(tier)
        total = tier_tokens(tier)
        order = _least_relevant_first(tier)
        for give_way in (self.cited, _dropped):
            for index in order:
                if total <= target:
                    return tier
                smaller = give_way(tier[index], cause)
                if tier[index].item.kind == "memory" and give_way is not _dropped:
                    # Part of a memory is still useful, unlike part of a skill's instructions.
                    notes = self._cut(tier[index], cause, room=target - (total - tier[index].tokens))
                    smaller = notes if notes.text else smaller
                total -= tier[index].tokens - smaller.tokens
                if total < floor:
                    return tier
                tier[index] = smaller
        return tier

    def _shrink_documents(
        self, tier: Sequence[PlannedItem], cause: Cause, *, target: int, cut_below: int
    ) -> list[PlannedItem]:
        """Drop whole items. If dropping one would take the tier under `cut_below`, cut it instead."""
        tier = list(tier)
        total = tier_tokens(tier)
        for index in _least_relevant_first(tier):
            if total <= target:
                break
            others = total - tier[index].tokens
            if others < (target if tier[index].item.kind == "memory" else cut_below):
                tier[index] = self._cut(tier[index], cause, room=target - others)
            else:
                tier[index] = _dropped(tier[index], cause)
            total = others + tier[index].tokens
        return tier

    def _cut(self, planned: PlannedItem, cause: Cause, *, room: int) -> PlannedItem:
        """The item's most relevant passages, or else its title, or else nothing."""
        item = planned.item
        if item.media:
            return _dropped(planned, cause)
        max_tokens = room - self._tokens(item.opening + item.closing) - _JOIN_TOKENS
        if max_tokens >= _LEAST_EXCERPT and not item.cited and item.kind != "example":
            source = pointer(item.id, self.fetch)
            if item.kind == "memory":
                body = newest_notes(item.text, max_tokens, self.count, source=source)
            else:
                rank = self.ranker.for_tier(item.tier) if self.ranker else None
                body = cut(item.text, CutRequest(max_tokens, self.count, source, question=self.query, rank=rank))
            text = f"{item.opening}{body}{item.closing}"
            if body and self._tokens(text) <= room:
                return _changed(planned, "cut", cause, text=text, tokens=self._tokens(text))
        cited = self.cited(planned, cause)
        return cited if cited.tokens <= room else _dropped(planned, cause)

    def cited(self, planned: PlannedItem, cause: Cause) -> PlannedItem:
        """The item with its brief in place of its text, if that is smaller."""
        brief = planned.item.brief
        if not brief or self._tokens(brief) >= planned.tokens:
            return planned
        return _changed(planned, "cited", cause, text=brief, tokens=self._tokens(brief))

    def _tokens(self, text: str) -> int:
        return self.count(text) + self.count(SEPARATOR)


def _least_relevant_first(tier: Sequence[PlannedItem]) -> list[int]:
    return [index for index in reversed(range(len(tier))) if tier[index].text and not tier[index].item.pinned]


def _dropped(planned: PlannedItem, cause: Cause) -> PlannedItem:
    return _changed(planned, "dropped", cause, text="", tokens=0)


def _changed(planned: PlannedItem, action: Action, cause: Cause, *, text: str, tokens: int) -> PlannedItem:
    item = planned.item
    record = cause.record(item.tier, item.id, action, before=planned.tokens_before, after=tokens)
    return PlannedItem(item, text, tokens=tokens, tokens_before=planned.tokens_before, shed=record)
