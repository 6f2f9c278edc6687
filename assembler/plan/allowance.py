"""How much room history gets.

The steps of a fold fall where history passes its allowance. So the allowance must follow no size that changes from turn
to turn, or the steps would move and every turn would miss the cache. Such sizes count at their largest, or rounded up.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from assembler.values.spec import Spec
from assembler.values.text import Count

_ENTRY_TOKENS = 4  # what joins one entry of a tier to the next
_STATE_ENTRY_TOKENS = 24  # the same, with the tags of a document
_STATE_GRAIN = 4000  # tokens
_ALLOWANCE_GRAINS = 200  # in a window


def history_room(spec: Spec, *, protected: int, sizes: Mapping[str, int]) -> int:
    """The tokens under the trigger that history and background share."""
    retrieved = spec.tiers["retrieved"]
    documents = retrieved.budget.ceiling
    if documents is None or not retrieved.entries:
        documents = _rounded_up(sizes["retrieved"], grain=spec.window // 4)
    return spec.trigger - protected - sizes["skills"] - documents


def history_allowance(spec: Spec, *, room: int, background: int) -> int:
    """History's part of that room, within its floor and ceiling."""
    budget = spec.tiers["history"].budget
    room -= min(background, spec.tiers["background"].budget.floor)
    room -= room % max(1, spec.window // _ALLOWANCE_GRAINS)
    if budget.ceiling is not None:
        room = min(room, budget.ceiling)
    return max(budget.floor, room)


def steady_task_tokens(spec: Spec, tokens: int, count: Count) -> int:
    """What a task of this size counts as, when it comes last and so is new on every turn."""
    tier = spec.tiers["task"]
    entries = [entry for entry in tier.entries if not entry.last]
    bounds = [spec.inputs[name].max_tokens or 0 for entry in entries for name in entry.uses]
    if all(bounds):
        own_texts = [*(entry.value for entry in entries), *tier.constraints, *tier.invariants]
        declared = sum(bounds) + sum(count(text) + _ENTRY_TOKENS for text in own_texts)
    else:
        declared = tier.budget.ceiling or 0
    if tokens <= declared:
        return declared
    return _rounded_up(tokens, grain=spec.window // 8)


def steady_state_tokens(spec: Spec, tokens: int, count: Count) -> int:
    """What state of this size counts as. Background's is left out, since it gives way before history does."""
    entries = [entry for name in ("system", "task", "skills") for entry in spec.tiers[name].entries if entry.last]
    if not entries:
        return 0
    bounds = [spec.inputs[name].max_tokens or 0 for entry in entries for name in entry.uses]
    reads_files = any(entry.source in ("memory", "path") for entry in entries)
    if all(bounds) and not reads_files:
        declared = sum(bounds) + sum(count(entry.value) + _STATE_ENTRY_TOKENS for entry in entries)
        if tokens <= declared:
            return declared
    return _rounded_up(max(1, tokens), grain=min(spec.window // 8, _STATE_GRAIN))


def _rounded_up(tokens: int, *, grain: int) -> int:
    grain = max(1, grain)
    return math.ceil(tokens / grain) * grain
