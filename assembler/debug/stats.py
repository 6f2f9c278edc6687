"""What a log says over many calls: how full each tier is, what is shed most, and what to do about it."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from assembler.debug.logs import Log
from assembler.debug.record import Record

_CONSISTENT_SHARE, _CONSISTENT_CALLS = 0.5, 3
_MOST_SHED = 10


def stats(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A summary of each spec in a log, as plain data. Lines that hold no record are listed under `skipped`."""
    log, specs = Log(path), defaultdict[str, _Tally](_Tally)
    for _, record in log:
        specs[record["spec"]].add(record)
    return {"specs": [{"spec": name} | tally.summary() for name, tally in specs.items()], "skipped": log.skipped}


class _Tally:
    """Keeps numbers and no records, so that a log may be far larger than memory."""

    def __init__(self) -> None:
        self.calls = self.over_threshold = self.shedding = 0
        self.limits: dict[str, int] = {}
        self.times: list[str] = []
        self.tokens: list[int] = []
        self.tiers: dict[str, list[tuple[int, int, bool]]] = defaultdict(list)
        self.budgets: dict[str, int | None] = {}
        self.shed_calls, self.shed_tokens = Counter[tuple[str, str, str]](), Counter[tuple[str, str, str]]()
        self.overflows: dict[str, list[Record]] = defaultdict(list)
        self.culprits: dict[str | None, list[int]] = defaultdict(list)

    def add(self, record: Record) -> None:
        self.calls += 1
        self.limits = {key: record[key] for key in ("window", "limit", "trigger")}
        if times := self.times + ([record["time"]] if "time" in record else []):
            self.times = [min(times), max(times)]
        if blamed := _blame(record):
            self.culprits[blamed[0]].append(blamed[1])
        if "overflow" in record:
            self.overflows[record["overflow"]["what"]].append(record["overflow"])
            return
        self.tokens.append(record["tokens"])
        self.over_threshold += record["over_threshold"]
        self.shedding += bool(record["shed"])
        lost = Counter[tuple[str, str, str]]()
        for each in record["shed"]:
            name = re.sub(r"\[\d+\](\.\d+)?$", "[*]", each["id"])  # a position means nothing from call to call
            lost[each["tier"], name, each["action"]] += each["tokens_before"] - each["tokens_after"]
        self.shed_calls.update(lost.keys())
        self.shed_tokens.update(lost)
        for name, tier in record["tiers"].items():
            self.tiers[name].append((tier["tokens"], tier["tokens_before"], any(key[0] == name for key in lost)))
            self.budgets[name] = tier["budget"]

    def summary(self) -> dict[str, Any]:
        tiers = {
            name: {
                "tokens": _spread([tokens for tokens, _, _ in uses]),
                "tokens_before": _spread([before for _, before, _ in uses]),
                "budget": self.budgets[name],
                "calls_that_shed": sum(shed for _, _, shed in uses),
            }
            for name, uses in self.tiers.items()
            if any(tokens or before for tokens, before, _ in uses)
        }
        most_shed = [
            dict(zip(("tier", "id", "action"), key, strict=True)) | {"calls": self.shed_calls[key], "tokens": tokens}
            for key, tokens in self.shed_tokens.most_common(_MOST_SHED)
        ]
        overflows = [
            {"what": what, "calls": len(found), "needed": _spread([each["needed"] for each in found])}
            | {"available": found[-1]["available"]}
            for what, found in self.overflows.items()
        ]
        return {
            "calls": self.calls,
            "period": self.times,
            **self.limits,
            "tokens": _spread(self.tokens),
            "calls_that_shed": self.shedding,
            "over_threshold": self.over_threshold,
            "tiers": tiers,
            "most_shed": most_shed,
            "overflows": overflows,
            "advice": self._advice(),
        }

    def _advice(self) -> dict[str, Any] | None:
        over = sum(map(len, self.culprits.values()))
        if over < max(_CONSISTENT_CALLS, self.calls * _CONSISTENT_SHARE):
            return None
        name, sizes = max(self.culprits.items(), key=lambda culprit: len(culprit[1]))
        fact = f"This task was over its budget on {over:,} of {self.calls:,} calls."
        if name is None:
            remedy = "No input can be split. Raise `window` or the budget, or shorten what is protected"
            largest = Counter(
                part["id"] for found in self.overflows.values() for each in found for part in each["largest"][:1]
            )
            remedy += f", above all {largest.most_common(1)[0][0]}." if largest else "."
        else:
            remedy = (
                f"Split the input {name!r}, typically {_spread(sizes)['median']:,} tokens on those calls, "
                f"with decompose(spec, inputs, over={name!r})."
            )
        return {"decompose": name, "message": f"{fact} {remedy}"}


def _blame(record: Record) -> tuple[str | None, int] | None:
    """For a call that was over its budget, the input whose splitting would help most, and its size.

    History is meant to fold and background to go, so shedding counts only in the tiers between them.
    """
    inputs, tiers, excess = record.get("inputs", {}), {"system", "task"}, 0
    if overflow := record.get("overflow"):
        largest = overflow["largest"][0]["id"].partition("[")[0] if overflow["largest"] else ""
        if largest in inputs:
            return largest, inputs[largest]["tokens"]
        if overflow["what"] != "Protected content":  # one tier, or the tools, passed its own ceiling
            tiers &= set(overflow["what"].split())
        excess = overflow["needed"] - overflow["available"]
    elif record["over_threshold"]:
        excess = record["tokens"] - record["trigger"]
    else:
        lost = {item["tier"] for item in record["items"] if item.get("lacked_room")} & {"skills", "retrieved"}
        if not lost:
            return None
        # A tier that is held to its own ceiling was not crowded out by the task.
        uses = [record["tiers"][name] for name in lost & record["tiers"].keys()]
        crowded = any(use["budget"] is None or use["tokens_before"] <= use["budget"] for use in uses)
        tiers = tiers | lost if crowded else lost
        excess = sum(use["tokens_before"] - use["tokens"] for use in uses) // 2
    sizes = {name: use["tokens"] for name, use in inputs.items() if use["tier"] in tiers and use["tokens"] >= excess}
    return max(sizes.items(), key=lambda size: size[1], default=(None, 0))


def _spread(numbers: Sequence[int]) -> dict[str, int]:
    ordered = sorted(numbers) or [0]
    return {"median": ordered[len(ordered) // 2], "p95": ordered[len(ordered) * 95 // 100], "max": ordered[-1]}
