"""Reads the `tiers` and `tools` sections of a spec: budgets, rules, and how history and tools are kept."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Literal

from assembler.errors import InputError, SpecError
from assembler.spec.loading.amounts import PLAUSIBLE_ALLOWANCE, PLAUSIBLE_BUDGET, SizeReader
from assembler.spec.loading.data_files import read_data
from assembler.spec.loading.entries import EntryReader, InputUses
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.shape import SWITCHES
from assembler.spec.loading.slips import check_ending, check_name
from assembler.spec.loading.snapshot import FileSnapshot, absolute
from assembler.spec.problems import Problems
from assembler.values.items import SHEDDABLE, TIERS
from assembler.values.spec import Budget, Entry, HistoryRules, Tier, ToolRules

# The share of the window that a tier is promised when it has no `min`.
_DEFAULT_FLOORS = {"history": 0.1}

# By default one tool result may take this share of the window, up to this many tokens.
DEFAULT_CAP_SHARE = 1 / 8
MAX_DEFAULT_CAP = 20_000
DEFAULT_KEEP_RECENT = 3


def read_tiers(root: Node, *, entries: EntryReader, sizes: SizeReader, problems: Problems) -> dict[str, Tier]:
    """All six tiers in order. One that the spec leaves out is empty."""
    tiers = dict.fromkeys(TIERS, Tier())
    for name in TIERS:
        node = root.find("tiers", name)
        if node is None:
            continue
        content = entries.read_tier(name, node.children("content"), sizes)
        constraints, given_constraints = _read_rules(node, "constraints", entries, problems)
        invariants, given_invariants = _read_rules(node, "invariants", entries, problems)
        default_floor = int(sizes.whole * _DEFAULT_FLOORS.get(name, 0))
        tiers[name] = Tier(
            budget=_read_budget(node.find("budget"), sizes, problems, default_floor=default_floor),
            entries=(*content, *given_constraints, *given_invariants),
            constraints=constraints,
            invariants=invariants,
            query=entries.read_query(node.find("query")),
            position=node.get("position"),
        )
    return tiers


def _read_rules(tier: Node, key: str, entries: EntryReader, problems: Problems) -> tuple[tuple[str, ...], list[Entry]]:
    """The literal rules under a key, and an entry for each input that holds more."""
    literal = [rule for rule in tier.children(key) if isinstance(rule.value, str)]
    for rule in literal:
        check_ending(rule, problems)
    heading = f"Further {key}" if literal else key.capitalize()
    given = [entries.read_rules(rule, heading=heading) for rule in tier.children(key) if rule.find("input")]
    return tuple(rule.value for rule in literal), given


def _read_budget(node: Node | None, sizes: SizeReader, problems: Problems, *, default_floor: int) -> Budget:
    """A budget is a mapping of `min` and `max`, or a single size that is the ceiling."""
    if node is None:
        return Budget(floor=default_floor)
    if isinstance(node.value, dict):
        ceiling = sizes.read(node.find("max"), plausible=PLAUSIBLE_BUDGET)
    else:
        ceiling = sizes.read(node, plausible=PLAUSIBLE_BUDGET)

    floor = sizes.read(node.find("min"), plausible=PLAUSIBLE_BUDGET)
    if floor is None:
        floor = default_floor
    elif ceiling is not None and floor > ceiling:
        message = f"The floor of {floor:,} tokens is over the ceiling of {ceiling:,}."
        fix = "Lower `min`, or raise `max`."
        problems.add("floor-over-ceiling", node.value["min"].location, message=message, fix=fix)
    if ceiling is not None:
        floor = min(floor, ceiling)
    return Budget(floor=floor, ceiling=ceiling)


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


def read_tool_rules(
    root: Node,
    *,
    tiers: Mapping[str, Tier],
    files: FileSnapshot,
    uses: InputUses,
    sizes: SizeReader,
    problems: Problems,
) -> ToolRules:
    """The rules for tools. The definitions are kept as written, and are checked later."""
    tools = root.find("tools")
    loads_skills = _loads_skills(root, tiers)
    if tools is None:
        return ToolRules(fetch=loads_skills)
    if tools.get("remember"):
        _check_one_memory(tools.value["remember"], tiers, problems)
    return ToolRules(
        input=uses.add_named(tools.find("input")),
        definitions=_read_definitions(tools.find("file"), files, problems),
        ceiling=sizes.read(tools.find("budget"), plausible=PLAUSIBLE_BUDGET),
        fetch=tools.get("fetch", default=loads_skills),
        remember=tools.get("remember", default=False),
        shorten=tools.get("shorten", default=False),
        search=tools.get("search", default=False),
        always=_read_always(tools, problems),
    )


def _loads_skills(root: Node, tiers: Mapping[str, Tier]) -> bool:
    """Whether the model may need to load a skill. The spec alone decides, so the tools are the same on every turn."""
    skills = [entry for name in SHEDDABLE for entry in tiers[name].entries if entry.source == "skill" and not entry.pin]
    if root.find("tiers", "history", "input"):
        return bool(skills)
    # With no history, the caller may have no loop in which to answer a call.
    return any(skill.cite for skill in skills)


def _read_always(tools: Node, problems: Problems) -> frozenset[str]:
    always = tools.find("always")
    if always and not tools.get("search"):
        message = "`always` has no effect, since every tool is sent."
        problems.add("bad-value", always.heading, message=message, fix="Remove it, or add `search: true`.")
    for name in tools.children("always"):
        if check_name(name, problems) and re.search(r"[\s,;]", name.value):
            message = f"`{name.value}` is read as the name of one tool."
            fix = "Put a comma between names, outside any quotes: `[first, second]`."
            problems.add("bad-name", name.location, message=message, fix=fix)
    return frozenset(tools.get("always", default=()))


def _check_one_memory(remember: Node, tiers: Mapping[str, Tier], problems: Problems) -> None:
    memories = 0
    for tier in tiers.values():
        memories += sum(entry.source == "memory" for entry in tier.entries)
    if memories != 1:
        message = f"The remember tool writes to the spec's one memory file, and it has {memories}."
        fix = "Give the spec exactly one entry such as `- memory: notes.md`."
        problems.add("bad-tool", remember.heading, message=message, fix=fix)


def _read_definitions(path: Node | None, files: FileSnapshot, problems: Problems) -> tuple[Any, ...]:
    if path is None:
        return ()
    try:
        source = files.read(absolute(path.source.folder, path.value), path.location)
        definitions = read_data(source.text, source.name)
    except SpecError as error:
        problems.extend(error.diagnostics)
        return ()
    except InputError as error:
        problems.add("bad-tool", path.location, message="The tools file cannot be read.", fix=str(error))
        return ()
    if isinstance(definitions, dict):
        definitions = definitions.get("tools")
    if not isinstance(definitions, list):
        fix = "Make it a list of tool definitions, or an object with a `tools` list."
        problems.add("bad-tool", path.location, message=f"{source.name} holds no list of tools.", fix=fix)
        return ()
    return tuple(definitions)
