"""The keys under `tiers.history`, which say how a conversation is kept within its budget."""

from __future__ import annotations

import re
from typing import Literal

from assembler.spec.loading.entries import InputUses
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.shape import SWITCHES
from assembler.spec.loading.sizes import PLAUSIBLE_ALLOWANCE, PLAUSIBLE_BUDGET, SizeReader
from assembler.spec.loading.slips import check_ending, check_name
from assembler.spec.problems import Problems
from assembler.values.spec import HistoryRules

# By default one tool result may take this share of the window, up to this many tokens.
DEFAULT_CAP_SHARE = 1 / 8
MAX_DEFAULT_CAP = 20_000
DEFAULT_KEEP_RECENT = 3


def read_history_rules(root: Node, *, uses: InputUses, sizes: SizeReader, problems: Problems) -> HistoryRules | None:
    """The rules for history, or None when the spec takes no conversation."""
    input_name = uses.add_named(root.find("tiers", "history", "input"))
    if input_name is None:
        return None
    history = root.closest("tiers", "history")
    for pattern in history.children("pin"):
        _check_pin(pattern, problems)
    for tool in history.children("tool_results", "exempt"):
        check_name(tool, problems)
    for cap in history.children("tool_results", "caps"):
        check_name(cap.key, problems)
    strategy = _read_strategy(history, problems)
    return HistoryRules(
        input=input_name,
        cap=_read_cap(history, sizes),
        caps=_read_caps_by_tool(history, sizes),
        results_budget=sizes.read(history.find("tool_results", "budget"), plausible=PLAUSIBLE_BUDGET),
        exempt=frozenset(history.get("tool_results", "exempt", default=())),
        keep_recent=int(history.get("keep_recent", default=DEFAULT_KEEP_RECENT)),
        strategy=strategy,
        every=_read_turns(history.find("every")),
        summary=sizes.read(history.find("summary"), plausible=PLAUSIBLE_BUDGET),
        recall=_read_recall(history, strategy, sizes),
        pin=tuple(history.get("pin", default=())),
        expire_system_after=_read_turns(history.find("expire_system_after")),
        unanswered=history.get("unanswered", default="error"),
    )


def _check_pin(pattern: Node, problems: Problems) -> None:
    check_ending(pattern, problems)
    try:
        re.compile(pattern.value)
    except (re.error, RecursionError, OverflowError) as error:
        message = f"This is not a regular expression: {error}."
        fix = "Put a backslash before any literal ( [ * + or ?."
        problems.add("bad-value", pattern.location, message=message, fix=fix)


def _read_strategy(history: Node, problems: Problems) -> Literal["fold", "window", "periodic"]:
    every = history.find("every")
    default = "periodic" if every else "fold"
    strategy: Literal["fold", "window", "periodic"] = history.get("strategy", default=default)
    if every and strategy != "periodic":
        message = f"`every` has no effect on the {strategy} strategy."
        problems.add("bad-value", every.heading, message=message, fix="Remove it, or set `strategy: periodic`.")
    if strategy == "periodic" and not every and not history.pruned:
        location = history.value["strategy"].location
        fix = "Add the turns between steps: `every: 10`."
        problems.add("missing-key", location, message="The periodic strategy needs `every`.", fix=fix)
    return strategy


def _read_recall(history: Node, strategy: str, sizes: SizeReader) -> int | None:
    """Zero is off, and None leaves the size to the planner. A plain window promises that what left stays out."""
    switch = history.get("recall", default=strategy != "window")
    switch = SWITCHES.get(switch, switch)
    if isinstance(switch, bool):
        return None if switch else 0
    return sizes.read(history.find("recall"), plausible=PLAUSIBLE_BUDGET)


def _read_cap(history: Node, sizes: SizeReader) -> int:
    cap = sizes.read(history.find("tool_results", "cap"), min_tokens=1, plausible=PLAUSIBLE_ALLOWANCE)
    if cap is not None:
        return cap
    share = int(sizes.whole * DEFAULT_CAP_SHARE)
    return max(1, min(share, MAX_DEFAULT_CAP))


def _read_caps_by_tool(history: Node, sizes: SizeReader) -> tuple[tuple[str, int], ...]:
    caps = []
    for tool, node in history.items("tool_results", "caps"):
        cap = sizes.read(node, min_tokens=1, plausible=PLAUSIBLE_ALLOWANCE)
        if cap is not None:
            caps.append((tool, cap))
    return tuple(caps)


def _read_turns(node: Node | None) -> int | None:
    if node is None:
        return None
    return int(node.value)  # JSON Schema takes 3.0 for an integer.
