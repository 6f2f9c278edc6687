"""Reads a spec with all that it extends, and merges them into one tree."""

from __future__ import annotations

import os
from dataclasses import replace

from assembler.errors import Location
from assembler.spec import limits
from assembler.spec.files import Files, absolute, shown
from assembler.spec.nodes import Node
from assembler.spec.parsing import parse
from assembler.spec.problems import Problems, refusal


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
        merged = Node({}, root.source)
        for base in extends.value if isinstance(extends.value, list) else [extends]:
            if not isinstance(base.value, str):
                fix = "Write a path, or a list of paths."
                raise refusal("bad-value", base.location, "`extends` names other spec files.", fix)
            self.bases += 1
            if self.bases > limits.EXTENDS:
                message = f"The spec builds on more than {limits.EXTENDS} others."
                raise refusal("too-large", base.location, message, "Join some of them.")
            merged = merge(merged, self.read(absolute(root.source.folder, base.value), base.location, chain))
        return merge(merged, root)


def merge(base: Node, over: Node, path: tuple[str, ...] = ()) -> Node:
    """Mappings merge key by key, and other values replace. Rules add up, so that adding one never drops another."""
    if isinstance(base.value, dict) and isinstance(over.value, dict) and not _is_default(path):
        changed = {
            key: merge(base.value[key], node, (*path, key)) if key in base.value else node
            for key, node in over.value.items()
        }
        return replace(over if over.span or not base.span else base, value=base.value | changed)
    are_rules = len(path) == 3 and path[0] == "tiers" and path[2] in ("constraints", "invariants")
    if are_rules and isinstance(base.value, list) and isinstance(over.value, list):
        inherited = [node.value for node in base.value]
        return replace(over, value=[*base.value, *(node for node in over.value if node.value not in inherited)])
    return over


def drop_nulls(node: Node, path: tuple[str, ...] = ()) -> None:
    """A key with no value counts as absent, which lets a layer remove what it inherits."""
    if isinstance(node.value, dict) and not (len(path) == 2 and path[0] in ("request", "inputs")):
        for key, child in node.items():
            if child.value is None and not (path == ("inputs",) and child.bare == ""):  # a bare name declares an input
                del node.value[key]
            drop_nulls(child, (*path, key))


def _is_default(path: tuple[str, ...]) -> bool:
    return len(path) == 3 and path[::2] == ("inputs", "default")


def spec_name(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0].removesuffix(".context")
