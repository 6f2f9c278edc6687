"""Where the instructions of a loaded skill go. That follows from the history alone, so there is no state.

They arrive as a tool result, which leaves the cached prefix as it was. When a step takes that result away, the cache
is missed anyway, and the skill's tier takes the instructions over.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from assembler.plan.shrinking import TierShrinker, planned_whole
from assembler.tokens import Counter
from assembler.values.items import FETCH_TOOL
from assembler.values.layout import PlannedItem, PlannedMessage
from assembler.values.messages import Call, Unit
from assembler.values.plain import parsed
from assembler.values.shed import Cause
from assembler.values.spec import Spec

Tiers = Mapping[str, Sequence[PlannedItem]]

ALREADY_LOADED = "[This skill is already loaded. Its instructions are above.]"

_IN_HISTORY = Cause("cited", "its instructions are in the history, where the model loaded them")


def asks_for_all(*, page: object, query: object, range: object) -> bool:
    """Whether the arguments of a fetch ask for an item from its start, as loading a skill does."""
    return page in (None, 1, "1") and not query and not range


def loaded(tiers: Tiers, units: Sequence[Unit]) -> list[str]:
    """The ids of the skills that the model has loaded, the latest first."""
    skills = {planned.item.id for tier in tiers.values() for planned in tier if planned.item.kind == "skill"}
    if not skills:
        return []
    ids = [_loaded_id(call) for call in _calls(units)]
    return [item_id for item_id in dict.fromkeys(reversed(ids)) if item_id in skills]


def in_history(messages: Sequence[PlannedMessage]) -> set[str]:
    """The ids of the items whose text is in a result that is sent intact."""
    ids = set()
    for planned in messages:
        for offered, sent in zip(planned.message.results, planned.edited().results, strict=True):
            answered = not offered.failed and offered.call not in planned.message.closes
            if answered and sent.text == offered.text and sent.text != ALREADY_LOADED:
                ids.add(_loaded_id(offered.call))
    return ids


def promote(tiers: Tiers, ids: Sequence[str], count: Counter) -> Tiers:
    """The tiers with these skills whole, and first in this order, so that they are the last to give way."""
    if not ids:
        return tiers
    promoted = {}
    for name, tier in tiers.items():
        items = [planned.item._replace(cited=False) for planned in tier if planned.item.id in ids]
        items.sort(key=lambda item: ids.index(item.id))
        others = [planned for planned in tier if planned.item.id not in ids]
        promoted[name] = planned_whole(items, count) + others
    return promoted


def without_oversized(spec: Spec, tiers: Tiers, shrinker: TierShrinker, *, room: int) -> Tiers:
    """A skill that can never fit falls back to its description at once, so that nothing gives way for it in vain."""
    room = max(room, spec.tiers["skills"].budget.floor)
    oversized = {planned.item.id for planned in tiers["skills"] if planned.tokens > room}
    cause = Cause("over-trigger", f"it could never fit under the trigger of {spec.trigger:,} tokens")
    return _described(tiers, oversized, shrinker, cause)


def without_repeats(tiers: Tiers, in_history: Collection[str], shrinker: TierShrinker) -> Tiers:
    """The tiers without the instructions that the history holds."""
    return _described(tiers, in_history, shrinker, _IN_HISTORY)


def _described(tiers: Tiers, ids: Collection[str], shrinker: TierShrinker, cause: Cause) -> Tiers:
    if not ids:
        return tiers
    described = {name: list(tier) for name, tier in tiers.items()}
    for tier in described.values():
        for index, planned in enumerate(tier):
            if planned.item.id in ids and planned.item.kind == "skill" and not planned.item.pinned:
                tier[index] = shrinker.cited(planned, cause)
    return described


def _calls(units: Sequence[Unit]) -> Iterator[Call]:
    for unit in units:
        for message in unit.messages:
            yield from message.calls


def _loaded_id(call: Call) -> str:
    """The id of the item that a call loads, or no text if it loads none."""
    arguments = parsed(call.arguments) if call.name == FETCH_TOOL else None
    if not isinstance(arguments, dict):
        return ""
    if not asks_for_all(page=arguments.get("page"), query=arguments.get("query"), range=arguments.get("range")):
        return ""
    return str(arguments.get("id")).strip()
