"""Reads a spec with all that it extends, and merges them into one tree."""

from __future__ import annotations

from assembler.errors import Location
from assembler.spec.loading.files import FileSnapshot, absolute, shown
from assembler.spec.loading.merging import inherit_choices, merge
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.yaml_tree import parse_yaml
from assembler.spec.problems import Problems, refusal
from assembler.values import limits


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
        # `inherit: false` was said of this spec's own parents, and must not drop those listed beside it elsewhere.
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
