"""The six tiers, and the rules for history and tools."""

from __future__ import annotations

import re
from typing import Any

from assembler.errors import InputError, SpecError
from assembler.spec.loading.entries import Entries
from assembler.spec.loading.files import absolute
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.parsing import read_data
from assembler.spec.loading.sizes import PLAUSIBLE_ALLOWANCE, PLAUSIBLE_BUDGET, SizeReader
from assembler.spec.loading.slips import check_ending, check_name
from assembler.values.items import TIERS
from assembler.values.spec import Budget, HistoryRules, Tier, ToolRules

HISTORY_FLOOR = 0.1  # of the window
CAP_SHARE, CAP_MOST = 1 / 8, 20_000  # the default cap on one tool result


def read_tiers(root: Node, entries: Entries, sizes: SizeReader) -> dict[str, Tier]:
    tiers = dict.fromkeys(TIERS, Tier())
    for name in TIERS:
        if node := root.find("tiers", name):
            for rule in (*node.children("constraints"), *node.children("invariants")):
                check_ending(rule, sizes.problems)
            tiers[name] = Tier(
                _budget(node.find("budget"), sizes, int(sizes.whole * HISTORY_FLOOR) if name == "history" else 0),
                entries.of_tier(name, node.children("content")),
                tuple(node.get("constraints", default=())),
                tuple(node.get("invariants", default=())),
                node.get("position"),
            )
    return tiers


def _budget(node: Node | None, sizes: SizeReader, usual_floor: int) -> Budget:
    if node is None:
        return Budget(usual_floor)
    ceiling = sizes.read(node.find("max") if isinstance(node.value, dict) else node, plausible=PLAUSIBLE_BUDGET)
    floor = sizes.read(node.find("min"), plausible=PLAUSIBLE_BUDGET)
    if floor is not None and ceiling is not None and floor > ceiling:
        message = f"The floor of {floor:,} tokens is over the ceiling of {ceiling:,}."
        sizes.problems.add("floor-over-ceiling", node.value["min"].location, message, "Lower `min`, or raise `max`.")
    floor = usual_floor if floor is None else floor
    return Budget(floor if ceiling is None else min(floor, ceiling), ceiling)


def read_history(root: Node, entries: Entries, sizes: SizeReader) -> HistoryRules | None:
    node, problems = root.find("tiers", "history"), sizes.problems
    name = entries.name_input(root.find("tiers", "history", "input"))
    if node is None or name is None:
        return None
    for pattern in node.children("pin"):
        check_ending(pattern, problems)
        try:
            re.compile(pattern.value)
        except (re.error, RecursionError, OverflowError) as error:
            message = f"This is not a regular expression: {error}."
            problems.add("bad-value", pattern.location, message, "Put a backslash before any literal ( [ * + or ?.")
    for tool in node.children("tool_results", "exempt"):
        check_name(tool, problems)
    for size in node.children("tool_results", "caps"):
        check_name(size.key, problems)
    every = node.find("every")
    strategy = node.get("strategy", default="periodic" if every else "fold")
    if strategy == "periodic" and not every and not node.pruned:
        message = "The periodic strategy needs `every`."
        problems.add(
            "missing-key", node.value["strategy"].location, message, "Add the turns between steps: `every: 10`."
        )
    if every and strategy != "periodic":
        message = f"`every` has no effect on the {strategy} strategy."
        problems.add("bad-value", every.heading, message, "Remove it, or set `strategy: periodic`.")
    cap = sizes.read(node.find("tool_results", "cap"), min_tokens=1, plausible=PLAUSIBLE_ALLOWANCE)
    caps = [
        (tool, sizes.read(size, min_tokens=1, plausible=PLAUSIBLE_ALLOWANCE))
        for tool, size in node.items("tool_results", "caps")
    ]
    counts = {key: int(node.get(key)) for key in ("keep_recent", "every", "expire_system_after") if node.find(key)}
    return HistoryRules(
        input=name,
        cap=cap or max(1, min(int(sizes.whole * CAP_SHARE), CAP_MOST)),
        caps=tuple((tool, size) for tool, size in caps if size),
        results_budget=sizes.read(node.find("tool_results", "budget"), plausible=PLAUSIBLE_BUDGET),
        exempt=frozenset(node.get("tool_results", "exempt", default=())),
        keep_recent=counts.get("keep_recent", 3),
        strategy=strategy,
        every=counts.get("every"),
        summary=sizes.read(node.find("summary"), plausible=PLAUSIBLE_BUDGET),
        pin=tuple(node.get("pin", default=())),
        expire_system_after=counts.get("expire_system_after"),
        unanswered=node.get("unanswered", default="error"),
    )


def read_tools(root: Node, tiers: dict[str, Tier], entries: Entries, sizes: SizeReader) -> ToolRules:
    node = root.find("tools")
    if node is None:
        return ToolRules()
    memories = sum(entry.source == "memory" for tier in tiers.values() for entry in tier.entries)
    if node.get("remember") and memories != 1:
        message = f"The remember tool writes to the spec's one memory file, and it has {memories}."
        fix = "Give the spec exactly one entry such as `- memory: notes.md`."
        sizes.problems.add("bad-tool", node.value["remember"].heading, message, fix)
    file = node.find("file")
    return ToolRules(
        input=entries.name_input(node.find("input")),
        definitions=_definitions(file, entries) if file else (),
        ceiling=sizes.read(node.find("budget"), plausible=PLAUSIBLE_BUDGET),
        fetch=node.get("fetch", default=False),
        remember=node.get("remember", default=False),
        shorten=node.get("shorten", default=False),
    )


def _definitions(node: Node, entries: Entries) -> tuple[Any, ...]:
    try:
        source = entries.files.read(absolute(node.source.folder, node.value), node.location)
        data = read_data(source.text, source.name)
    except SpecError as error:
        entries.problems += error.diagnostics
        return ()
    except InputError as error:
        entries.problems.add("bad-tool", node.location, "The tools file cannot be read.", str(error))
        return ()
    tools = data.get("tools") if isinstance(data, dict) else data
    if isinstance(tools, list):
        return tuple(tools)
    fix = "Make it a list of tool definitions, or an object with a `tools` list."
    entries.problems.add("bad-tool", node.location, f"{source.name} holds no list of tools.", fix)
    return ()
