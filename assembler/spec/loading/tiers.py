"""The six tiers, with their budgets and rules."""

from __future__ import annotations

from assembler.spec.loading.entries import EntryReader
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.sizes import PLAUSIBLE_BUDGET, SizeReader
from assembler.spec.loading.slips import check_ending
from assembler.spec.problems import Problems
from assembler.values.items import TIERS
from assembler.values.spec import Budget, Entry, Tier

# The share of the window that a tier is promised when it has no `min`.
_DEFAULT_FLOORS = {"history": 0.1}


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
