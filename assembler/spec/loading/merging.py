"""Merges one layer of a spec over another, so that no rule or standing instruction is lost by accident."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from assembler.spec.loading.nodes import Node
from assembler.spec.loading.shape import SWITCHES
from assembler.spec.problems import Problems
from assembler.values.items import TIERS

KeyPath = tuple[str, ...]

_RULES = [("tiers", tier, key) for tier in ("system", "task") for key in ("constraints", "invariants")]
_SYSTEM_CONTENT = ("tiers", "system", "content")
# What a key left blank may not remove.
_GUARDED = [*(("tiers", tier, "content") for tier in TIERS), *_RULES, ("tiers", "history")]
# The lists of a tier that its `inherit` decides on.
_INHERITED_LISTS = (("content",), ("pin",), ("tool_results", "exempt"))


def inherit_choices(root: Node) -> dict[str, bool]:
    """What a layer says under `inherit`, by tier. A value that is no switch is left for the schema to report."""
    choices = {}
    for name, tier in root.items("tiers"):
        node = tier.find("inherit")
        if node is None:
            continue
        choice = SWITCHES.get((node.bare or "").lower(), node.value)
        if isinstance(choice, bool):
            choices[name] = choice
    return choices


def merge(base: Node, over: Node, problems: Problems, *, unsaid: Mapping[str, bool]) -> Node:
    """A tree of `over` laid on `base`. `unsaid` gives `inherit` for the tiers where `over` does not say."""
    choices = inherit_choices(over)
    base = base.copy()
    for name, tier in base.items("tiers"):
        if over.find("tiers", name) and isinstance(tier.value, dict):
            tier.value.pop("inherit", None)  # Each layer speaks for itself.
        if choices.get(name) is False:
            _remove_inherited_lists(tier)
    return _Merger({**unsaid, **choices}, problems).merge(base, over, path=())


def _remove_inherited_lists(tier: Node) -> None:
    for *parents, key in _INHERITED_LISTS:
        owner = tier.find(*parents)
        if owner and isinstance(owner.value, dict):
            owner.value.pop(key, None)


@dataclass(frozen=True, slots=True)
class _Merger:
    inherit: Mapping[str, bool]
    problems: Problems

    def merge(self, base: Node, over: Node, path: KeyPath) -> Node:
        if isinstance(base.value, dict) and isinstance(over.value, dict) and not _is_default(path):
            return self._mappings(base, over, path)
        if isinstance(base.value, list) and isinstance(over.value, list):
            return self._lists(base, over, path)
        if over.bare == "":
            return self._blank(base, over, path)
        return over

    def _mappings(self, base: Node, over: Node, path: KeyPath) -> Node:
        merged = dict(base.value)
        for key, node in over.value.items():
            if key in merged:
                merged[key] = self.merge(merged[key], node, (*path, key))
            else:
                merged[key] = node
        if base.span and not over.span:
            return replace(base, value=merged)  # A place in a file makes the better diagnostic.
        return replace(over, value=merged)

    def _lists(self, base: Node, over: Node, path: KeyPath) -> Node:
        if path in _RULES:
            inherited = [node.value for node in base.value]
            added = [node for node in over.value if node.value not in inherited]
            return replace(over, value=[*base.value, *added])
        if self._inherits(path):
            return replace(over, value=[*base.value, *_new_entries(over, known=base)])
        if path == _SYSTEM_CONTENT and "system" not in self.inherit:
            return self._undecided_system_content(base, over)
        return over

    def _undecided_system_content(self, base: Node, over: Node) -> Node:
        # Two parents may hold the same entries of a base that they share, and then there is nothing to decide.
        if not _new_entries(base, known=over):
            return over
        if over.value and not _new_entries(over, known=base):
            return base
        message = f"This `system` content would replace the content from {base.source.name}."
        fix = (
            "Under `system`, in the spec that has `extends` or in the override, write `inherit: true` to keep that "
            "content and add this after it, or `inherit: false` to replace it."
        )
        self.problems.add("unclear-inherit", over.heading, message, fix, base.heading)
        return over

    def _blank(self, base: Node, over: Node, path: KeyPath) -> Node:
        """A key with nothing after it is often one whose lines were commented out, so it removes no content or rule."""
        if self._inherits(path):
            return base
        for guarded in _GUARDED:
            if guarded[: len(path)] == path and base.children(*guarded[len(path) :]):
                message = f"`{path[-1]}` is blank, which would remove the inherited `{'.'.join(guarded[1:])}`."
                fix = f"Delete this line to keep what is inherited, or write `{path[-1]}: null` to remove it."
                self.problems.add("unclear-inherit", over.heading, message, fix, base.heading)
                return base
        return over

    def _inherits(self, path: KeyPath) -> bool:
        return path[:1] == ("tiers",) and path[2:] in _INHERITED_LISTS and self.inherit.get(path[1], False)


def _new_entries(entries: Node, *, known: Node) -> list[Node]:
    """Leaves out each entry that `known` has from the very same place, as when two parents share a base."""
    places = {_identity(node) for node in known.value}
    return [node for node in entries.value if _identity(node) not in places]


def _identity(node: Node) -> tuple[object, ...]:
    # Successive overrides share a source and paths, so the value is part of it.
    return node.source, node.span, node.path, repr(node.data())


def _is_default(path: KeyPath) -> bool:
    return len(path) == 3 and path[::2] == ("inputs", "default")
