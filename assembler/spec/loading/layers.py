"""Reads a spec with all that it extends, and merges them into one tree."""

from __future__ import annotations

import os

from assembler.errors import Location
from assembler.spec.loading.files import Files, absolute, shown
from assembler.spec.loading.merging import inherit_choices, merge
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.parsing import parse
from assembler.spec.problems import Problems, refusal
from assembler.values import limits


class Layers:
    """Its methods raise SpecError when a layer cannot be read, since nothing sound can be said without it."""

    def __init__(self, files: Files, problems: Problems) -> None:
        self.files, self.problems = files, problems
        self.bases = 0

    def read(self, path: str, at: Location, chain: tuple[str, ...] = ()) -> Node:
        if path in chain:
            cycle = " -> ".join(map(shown, (*chain[chain.index(path) :], path)))
            raise refusal("extends-cycle", at, f"The specs extend each other: {cycle}.", "Remove one `extends`.")
        root = parse(self.files.read(path, at, limits.SPEC_BYTES), self.problems)
        if not isinstance(root.value, dict):
            fix = "Give it `version`, `model` and `tiers`. `assembler init` writes an example."
            raise refusal("bad-value", root.location, "A spec must be a mapping of keys to values.", fix)
        return self.resolve(root, (*chain, path))

    def resolve(self, root: Node, chain: tuple[str, ...] = ()) -> Node:
        """`root` merged over whatever it extends."""
        extends = root.value.pop("extends", None)
        if extends is None or extends.value is None:
            return root
        choices = inherit_choices(root)
        merged = Node({}, root.source)
        for base in extends.value if isinstance(extends.value, list) else [extends]:
            if not isinstance(base.value, str):
                fix = "Write a path, or a list of paths."
                raise refusal("bad-value", base.location, "`extends` names other spec files.", fix)
            self.bases += 1
            if self.bases > limits.EXTENDS:
                message = f"The spec builds on more than {limits.EXTENDS} others."
                raise refusal("too-large", base.location, message, "Join some of them.")
            parent = self.read(absolute(root.source.folder, base.value), base.location, chain)
            # The child has the last word on how its parents combine.
            for name in choices.keys() & inherit_choices(parent).keys():
                del parent.closest("tiers", name).value["inherit"]
            merged = merge(merged, parent, self.problems, unsaid=choices)
        merged = merge(merged, root, self.problems, unsaid={})
        # `inherit: false` was said of this spec's own parents, and must not drop those listed beside it elsewhere.
        for name, inherits in inherit_choices(merged).items():
            if not inherits:
                del merged.closest("tiers", name).value["inherit"]
        return merged

    def override(self, root: Node, overrides: Node) -> Node:
        """`overrides` merged over `root`, as a child is over its parent."""
        return merge(root, self.resolve(overrides), self.problems, unsaid={})


def drop_nulls(node: Node, path: tuple[str, ...] = ()) -> None:
    """A key with no value counts as absent, which lets a layer remove what it inherits."""
    if isinstance(node.value, dict) and not (len(path) == 2 and path[0] in ("request", "inputs")):
        for key, child in node.items():
            if child.value is None and not (path == ("inputs",) and child.bare == ""):  # a bare name declares an input
                del node.value[key]
            drop_nulls(child, (*path, key))


def spec_name(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0].removesuffix(".context")
