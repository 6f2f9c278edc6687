"""Merges a spec over all that it extends, so that no rule or standing instruction is lost by accident."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from assembler.errors import Location
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.shape import read_switch
from assembler.spec.loading.snapshot import FileSnapshot, absolute, shown
from assembler.spec.loading.yaml_tree import parse_yaml
from assembler.spec.problems import Problems, refusal
from assembler.values import limits
from assembler.values.items import TIERS

KeyPath = tuple[str, ...]

_RULES = [
    ("tiers", "system", "constraints"),
    ("tiers", "system", "invariants"),
    ("tiers", "task", "constraints"),
    ("tiers", "task", "invariants"),
]
_CONTENTS = [("tiers", tier, "content") for tier in TIERS]
_SYSTEM_CONTENT = ("tiers", "system", "content")
# What a key left blank may not remove.
_GUARDED = [*_CONTENTS, *_RULES, ("tiers", "history")]
# The lists of a tier that its `inherit` decides on.
_INHERITED_LISTS = (("content",), ("pin",), ("tool_results", "exempt"))


class ExtendsResolver:
    """Follows `extends`. It raises SpecError when a file cannot be read, since nothing sound can be said without it.

    A `chain` holds the paths of the specs that led to the one being read, which is how a cycle is found.
    """

    def __init__(self, files: FileSnapshot, problems: Problems) -> None:
        self._files = files
        self._problems = problems
        self._parent_count = 0

    def read(self, path: str, named_at: Location, chain: tuple[str, ...] = ()) -> Node:
        """The spec in a file, merged over whatever it extends."""
        if path in chain:
            cycle = [*chain[chain.index(path) :], path]
            message = f"The specs extend each other: {' -> '.join(map(shown, cycle))}."
            raise refusal("extends-cycle", named_at, message=message, fix="Remove one `extends`.")
        source = self._files.read(path, named_at, max_bytes=limits.SPEC_BYTES)
        root = parse_yaml(source, self._problems)
        if not isinstance(root.value, dict):
            fix = "Give it `version`, `model` and `tiers`. `assembler init` writes an example."
            raise refusal("bad-value", root.location, message="A spec must be a mapping of keys to values.", fix=fix)
        return self.resolve(root, (*chain, path))

    def resolve(self, root: Node, chain: tuple[str, ...] = ()) -> Node:
        """`root` merged over whatever it extends."""
        extends = root.value.pop("extends", None)
        if extends is None or extends.value is None:
            return root
        choices = inherit_choices(root)
        merged = Node({}, root.source)
        for reference in extends.as_list():
            parent = self._read_parent(reference, root.source.folder, chain)
            # The child has the last word on how its parents combine.
            for tier in choices.keys() & inherit_choices(parent).keys():
                _forget_inherit(parent, tier)
            merged = merge(merged, parent, self._problems, default_choices=choices)
        merged = merge(merged, root, self._problems, default_choices={})
        # `inherit: false` applies only to this spec's own parents, and not to others that a child lists beside it.
        for tier, inherits in inherit_choices(merged).items():
            if not inherits:
                _forget_inherit(merged, tier)
        return merged

    def override(self, root: Node, overrides: Node) -> Node:
        """`overrides` merged over `root`, as a child is over its parent."""
        return merge(root, self.resolve(overrides), self._problems, default_choices={})

    def _read_parent(self, reference: Node, folder: str, chain: tuple[str, ...]) -> Node:
        if not isinstance(reference.value, str):
            fix = "Write a path, or a list of paths."
            raise refusal("bad-value", reference.location, message="`extends` names other spec files.", fix=fix)
        self._parent_count += 1
        if self._parent_count > limits.EXTENDS:
            message = f"The spec builds on more than {limits.EXTENDS} others."
            raise refusal("too-large", reference.location, message=message, fix="Join some of them.")
        return self.read(absolute(folder, reference.value), reference.location, chain)


def _forget_inherit(root: Node, tier: str) -> None:
    del root.closest("tiers", tier).value["inherit"]


def inherit_choices(root: Node) -> dict[str, bool]:
    """What a layer says under `inherit`, by tier. A value that is no switch is left for the schema to report."""
    choices = {}
    for name, tier in root.items("tiers"):
        node = tier.find("inherit")
        if node is None:
            continue
        choice = read_switch(node)
        if choice is None:
            choice = node.value
        if isinstance(choice, bool):
            choices[name] = choice
    return choices


def merge(base: Node, over: Node, problems: Problems, *, default_choices: Mapping[str, bool]) -> Node:
    """A tree of `over` laid on `base`. `default_choices` gives `inherit` for the tiers where `over` does not say."""
    choices = inherit_choices(over)
    base = base.copy()
    for name, tier in base.items("tiers"):
        if over.find("tiers", name) and isinstance(tier.value, dict):
            tier.value.pop("inherit", None)  # Each layer speaks for itself.
        if choices.get(name) is False:
            _remove_inherited_lists(tier)
    merger = _TreeMerger(inherit={**default_choices, **choices}, problems=problems)
    return merger.merge(base, over, path=())


def drop_nulls(node: Node, path: KeyPath = ()) -> None:
    """Remove the keys that have no value, which is how a layer takes away what it inherits."""
    if len(path) == 2 and path[0] in ("request", "inputs"):
        return  # Inside a request's argument or an input's declaration, null is data.
    for key, child in node.items():
        declares_input = path == ("inputs",) and child.is_blank
        if child.value is None and not declares_input:
            del node.value[key]
        drop_nulls(child, (*path, key))


def _remove_inherited_lists(tier: Node) -> None:
    for *parents, key in _INHERITED_LISTS:
        owner = tier.find(*parents)
        if owner and isinstance(owner.value, dict):
            owner.value.pop(key, None)


@dataclass(frozen=True, slots=True)
class _TreeMerger:
    """Mappings merge key by key, rules add up, and any other list is replaced unless its tier inherits."""

    inherit: Mapping[str, bool]  # By tier.
    problems: Problems

    def merge(self, base: Node, over: Node, path: KeyPath) -> Node:
        if isinstance(base.value, dict) and isinstance(over.value, dict) and not _is_input_default(path):
            return self._merge_mappings(base, over, path)
        if isinstance(base.value, list) and isinstance(over.value, list):
            return self._merge_lists(base, over, path)
        if over.is_blank:
            return self._merge_blank(base, over, path)
        return over

    def _merge_mappings(self, base: Node, over: Node, path: KeyPath) -> Node:
        merged = dict(base.value)
        for key, node in over.value.items():
            if key in merged:
                merged[key] = self.merge(merged[key], node, (*path, key))
            else:
                merged[key] = node
        if base.span and not over.span:
            return replace(base, value=merged)  # A place in a file makes the better diagnostic.
        return replace(over, value=merged)

    def _merge_lists(self, base: Node, over: Node, path: KeyPath) -> Node:
        if path in _RULES:
            inherited = [node.data() for node in base.value]
            added = [node for node in over.value if node.data() not in inherited]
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
        self.problems.add("unclear-inherit", over.heading, message=message, fix=fix, related=base.heading)
        return over

    def _merge_blank(self, base: Node, over: Node, path: KeyPath) -> Node:
        """A key with nothing after it is often one whose lines were commented out, so it removes no content or rule."""
        if self._inherits(path):
            return base
        for guarded in _GUARDED:
            if guarded[: len(path)] == path and base.children(*guarded[len(path) :]):
                message = f"`{path[-1]}` is blank, which would remove the inherited `{'.'.join(guarded[1:])}`."
                fix = f"Delete this line to keep what is inherited, or write `{path[-1]}: null` to remove it."
                self.problems.add("unclear-inherit", over.heading, message=message, fix=fix, related=base.heading)
                return base
        return over

    def _inherits(self, path: KeyPath) -> bool:
        if path[:1] != ("tiers",) or path[2:] not in _INHERITED_LISTS:
            return False
        tier = path[1]
        return self.inherit.get(tier, False)


def _new_entries(entries: Node, *, known: Node) -> list[Node]:
    """Leaves out each entry that `known` has from the very same place, as when two parents share a base."""
    places = {_identity(node) for node in known.value}
    return [node for node in entries.value if _identity(node) not in places]


def _identity(node: Node) -> tuple[object, ...]:
    # Successive overrides share a source and paths, so the value is part of it.
    return node.source, node.span, node.path, repr(node.data())


def _is_input_default(path: KeyPath) -> bool:
    """A default is one value, so it is replaced whole even when it is a mapping."""
    return len(path) == 3 and path[0] == "inputs" and path[2] == "default"
