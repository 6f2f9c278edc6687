"""What a log says over many calls: what they cost, how full each tier is, what is shed most, and what to do."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from assembler.debug.logs.oversized_tasks import Adviser
from assembler.debug.logs.reading import Log
from assembler.debug.logs.spending import LogBiller, Spending
from assembler.debug.record import Record

_MAX_SHED_ROWS = 10
_POSITION = re.compile(r"\[\d+\](\.\d+)?$")


def stats(path: str | os.PathLike[str], *, labels: Mapping[str, str | int] | None = None) -> dict[str, Any]:
    """A summary of each spec in a log and the cost of each label, as plain data. Lines with no record are `skipped`.

    With `labels`, only the calls that have all of them are counted.
    """
    log = Log(path)
    # The other calls are still billed, because they fill the cache that the chosen ones read.
    chosen = {line for line, _ in log.labelled(labels)} if labels else None
    biller = LogBiller()
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    by_label: dict[tuple[str, str], Spending] = defaultdict(Spending)
    for line, record in log:
        bill = None if "overflow" in record else biller.bill(record)
        if chosen is not None and line not in chosen:
            continue
        tally = tallies[record["spec"]]
        tally.add(record)
        if bill:
            tally.spending.add(record, bill)
            for name, value in record.get("labels", {}).items():
                by_label[name, str(value)].add(record, bill)
    summaries = [{"spec": name, **tally.summary()} for name, tally in tallies.items()]
    return {"specs": summaries, "labels": _label_costs(by_label), "skipped": log.skipped}


def _label_costs(by_label: Mapping[tuple[str, str], Spending]) -> dict[str, dict[str, Any]]:
    """By each label's name, the cost of each of its values, with the dearest first."""
    costs: dict[str, dict[str, Any]] = {}
    for name, value in sorted(by_label, key=lambda label: (-by_label[label].dollars, -by_label[label].tokens)):
        costs.setdefault(name, {})[value] = by_label[name, value].summary()
    return costs


class _ShedKind(NamedTuple):
    """A kind of shedding that can be counted over calls."""

    tier: str
    id: str
    action: str


class _Bound(NamedTuple):
    """The limit that an overflow passed."""

    scope: str
    input: str | None = None  # Each input has a limit of its own.


class _TierTally:
    """The sizes of one tier, call by call."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.tokens_before: list[int] = []
        self.budget: int | None = None
        self.calls_that_shed = 0

    def add(self, use: Record, *, has_shed: bool) -> None:
        self.tokens.append(use["tokens"])
        self.tokens_before.append(use["tokens_before"])
        self.budget = use["budget"]
        if has_shed:
            self.calls_that_shed += 1

    def was_used(self) -> bool:
        return any(self.tokens) or any(self.tokens_before)

    def summary(self) -> dict[str, Any]:
        return {
            "tokens": _spread(self.tokens),
            "tokens_before": _spread(self.tokens_before),
            "budget": self.budget,
            "calls_that_shed": self.calls_that_shed,
        }


class _Tally:
    """The calls of one spec. It keeps numbers and no whole records, so that a log may be far larger than memory."""

    def __init__(self) -> None:
        self.calls = 0
        self.calls_over_threshold = 0
        self.calls_that_shed = 0
        self.limits: dict[str, int] = {}
        self.period: list[str] = []
        self.tokens: list[int] = []
        self.tiers: dict[str, _TierTally] = defaultdict(_TierTally)
        self.calls_by_loss: Counter[_ShedKind] = Counter()
        self.tokens_by_loss: Counter[_ShedKind] = Counter()
        self.overflows: dict[_Bound, list[Record]] = defaultdict(list)
        self.adviser = Adviser()
        self.spending = Spending()
        self.calls_by_version: Counter[str] = Counter()

    def add(self, record: Record) -> None:
        self.calls += 1
        self.calls_by_version[record.get("library_version", "before 0.3.0")] += 1
        self.limits = {key: record[key] for key in ("window", "limit", "trigger")}
        if "time" in record:
            times = [*self.period, record["time"]]
            self.period = [min(times), max(times)]
        self.adviser.add(record)
        if "overflow" in record:
            overflow = record["overflow"]
            self.overflows[_bound_of(overflow)].append(overflow)
        else:
            self._add_request(record)

    def _add_request(self, record: Record) -> None:
        self.tokens.append(record["tokens"])
        if record["over_threshold"]:
            self.calls_over_threshold += 1
        if record["shed"]:
            self.calls_that_shed += 1
        losses = _losses(record)
        self.calls_by_loss.update(losses.keys())
        self.tokens_by_loss.update(losses)
        tiers_that_shed = {loss.tier for loss in losses}
        for name, use in record["tiers"].items():
            self.tiers[name].add(use, has_shed=name in tiers_that_shed)

    def summary(self) -> dict[str, Any]:
        most_shed = [
            {**loss._asdict(), "calls": self.calls_by_loss[loss], "tokens": tokens}
            for loss, tokens in self.tokens_by_loss.most_common(_MAX_SHED_ROWS)
        ]
        return {
            "calls": self.calls,
            "period": self.period,
            "library_versions": dict(self.calls_by_version),
            "cost": self.spending.summary(),
            **self.limits,
            "tokens": _spread(self.tokens),
            "calls_that_shed": self.calls_that_shed,
            "over_threshold": self.calls_over_threshold,
            "tiers": {name: tier.summary() for name, tier in self.tiers.items() if tier.was_used()},
            "most_shed": most_shed,
            "overflows": [_overflow_summary(overflows) for overflows in self.overflows.values()],
            "advice": self.adviser.advice(),
        }


def _losses(record: Record) -> Counter[_ShedKind]:
    """The tokens that one call lost. A position means nothing from call to call, so ids are counted without it."""
    losses: Counter[_ShedKind] = Counter()
    for shed in record["shed"]:
        loss = _ShedKind(shed["tier"], _POSITION.sub("[*]", shed["id"]), shed["action"])
        losses[loss] += shed["tokens_before"] - shed["tokens_after"]
    return losses


def _bound_of(overflow: Record) -> _Bound:
    if overflow["scope"] == "input" and overflow["largest"]:
        return _Bound("input", overflow["largest"][0]["id"])  # The input is the only part that is listed.
    return _Bound(overflow["scope"])


def _overflow_summary(overflows: Sequence[Record]) -> dict[str, Any]:
    latest = overflows[-1]
    return {
        "what": latest["what"],
        "calls": len(overflows),
        "needed": _spread([overflow["needed"] for overflow in overflows]),
        "available": latest["available"],
    }


def _spread(numbers: Sequence[int]) -> dict[str, int]:
    if not numbers:
        return {"median": 0, "p95": 0, "max": 0}
    ordered = sorted(numbers)
    return {
        "median": ordered[len(ordered) // 2],
        "p95": ordered[len(ordered) * 95 // 100],
        "max": ordered[-1],
    }
