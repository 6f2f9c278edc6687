"""Tells when a task is over its budget call after call, and which input to split."""

from __future__ import annotations

from collections import Counter, defaultdict
from statistics import median_high
from typing import Any, NamedTuple

from assembler.debug.record import Record

# Advice is given only when at least this many calls, and this share of all calls, were over the budget.
_MIN_CALLS = 3
_MIN_SHARE = 0.5

_PROTECTED_TIERS = frozenset({"system", "task"})
# History is meant to fold, and documents and background to go, so shedding is a sign of trouble only in skills.
_WATCHED_TIERS = frozenset({"skills"})


class _Culprit(NamedTuple):
    """The input whose splitting would help a call most. It has no name if no input is large enough."""

    name: str | None
    tokens: int


class Adviser:
    """Watches the calls of one spec."""

    def __init__(self) -> None:
        self._calls = 0
        self._culprit_sizes: dict[str | None, list[int]] = defaultdict(list)
        self._largest_ids: Counter[str] = Counter()

    def add(self, record: Record) -> None:
        """Take note of one call."""
        self._calls += 1
        culprit = _culprit(record)
        if culprit is not None:
            self._culprit_sizes[culprit.name].append(culprit.tokens)
        if "overflow" in record and record["overflow"]["largest"]:
            largest = record["overflow"]["largest"][0]
            self._largest_ids[largest["id"]] += 1

    def advice(self) -> dict[str, Any] | None:
        """The input to split and a message for people, or None if the task mostly fits."""
        sizes = self._culprit_sizes
        calls_over = sum(len(tokens) for tokens in sizes.values())
        if calls_over < max(_MIN_CALLS, self._calls * _MIN_SHARE):
            return None
        name = max(sizes, key=lambda name: len(sizes[name]))
        fact = f"This task was over its budget on {calls_over:,} of {self._calls:,} calls."
        return {"decompose": name, "message": f"{fact} {self._remedy(name)}"}

    def _remedy(self, name: str | None) -> str:
        if name is not None:
            typical = median_high(self._culprit_sizes[name])
            return (
                f"Split the input {name!r}, typically {typical:,} tokens on those calls, "
                f"with decompose(spec, inputs, over={name!r})."
            )
        remedy = "No input can be split. Raise `window` or the budget, or shorten what is protected"
        if not self._largest_ids:
            return f"{remedy}."
        [(largest_id, _)] = self._largest_ids.most_common(1)
        return f"{remedy}, above all {largest_id}."


def _culprit(record: Record) -> _Culprit | None:
    """What to blame for a call, or None if it was within its budget."""
    if "overflow" in record:
        return _culprit_of_overflow(record)
    if record["over_threshold"]:
        return _largest_input(record, _PROTECTED_TIERS, min_tokens=record["tokens"] - record["trigger"])
    return _culprit_of_shedding(record)


def _culprit_of_overflow(record: Record) -> _Culprit:
    overflow = record["overflow"]
    inputs = record.get("inputs", {})
    if overflow["largest"]:
        name, _, _ = overflow["largest"][0]["id"].partition("[")
        if name in inputs:
            return _Culprit(name, inputs[name]["tokens"])
    tiers = _PROTECTED_TIERS
    if overflow["scope"] != "request":
        # One part passed its own ceiling, so nothing outside it is to blame.
        tiers = tiers & {overflow["scope"]}
    return _largest_input(record, tiers, min_tokens=overflow["needed"] - overflow["available"])


def _culprit_of_shedding(record: Record) -> _Culprit | None:
    tiers = _WATCHED_TIERS & {item["tier"] for item in record["items"] if item.get("lacked_room")}
    if not tiers:
        return None
    uses = [use for name, use in record["tiers"].items() if name in tiers]
    # A tier that is held to its own ceiling was not crowded out by the task.
    was_crowded_out = any(use["budget"] is None or use["tokens_before"] <= use["budget"] for use in uses)
    if was_crowded_out:
        tiers = tiers | _PROTECTED_TIERS
    tokens_lost = sum(use["tokens_before"] - use["tokens"] for use in uses)
    return _largest_input(record, tiers, min_tokens=tokens_lost // 2)


def _largest_input(record: Record, tiers: frozenset[str], *, min_tokens: int) -> _Culprit:
    candidates = [
        _Culprit(name, use["tokens"])
        for name, use in record.get("inputs", {}).items()
        if use["tier"] in tiers and use["tokens"] >= min_tokens
    ]
    return max(candidates, key=lambda culprit: culprit.tokens, default=_Culprit(name=None, tokens=0))
