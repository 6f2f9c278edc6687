"""A tree of plain values that remember where they were written."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from math import isfinite
from typing import Any

from assembler.errors import Location
from assembler.spec.problems import refusal
from assembler.values import limits
from assembler.values.plain import mend


@dataclass(frozen=True)
class Source:
    """A file, or a mapping's stand-in for one. The paths that it names are relative to `folder`."""

    name: str
    folder: str = ""
    text: str = ""

    @cached_property
    def lines(self) -> list[str]:
        return re.split("[\n\x85\u2028\u2029]", self.text)  # what YAML takes for the end of a line

    def whole(self) -> Node:
        return Node(self.text, self, (0, 0, len(self.text), 0))  # it has no more lines than characters

    def at(self, line: int, column: int = 0, width: int | None = None) -> Location:
        """The place at a line and column counted from zero. With no width, it runs to the end of the line."""
        text = self.lines[line] if line < len(self.lines) else ""
        return Location(self.name, line + 1, column + 1, max(1, width or len(text.rstrip()) - column), text)


@dataclass(slots=True, eq=False)
class Node:
    value: Any  # a scalar, a list of nodes, or a dict from text to nodes
    source: Source
    span: tuple[int, int, int, int] | None = None  # line and column of the start and of the end, from zero
    path: str = ""  # stands in for the span in a mapping from Python
    bare: str | None = None  # the spelling of an unquoted scalar
    key: Node | None = None
    pruned: bool = False  # a part was reported and removed, so its absence is no news

    @property
    def location(self) -> Location:
        if self.span is None:
            return Location(f"{self.source.name}:{self.path}" if self.path else self.source.name)
        line, column, last, end = self.span
        return self.source.at(line, column, end - column if last == line else None)

    @property
    def heading(self) -> Location:
        """Where its key is."""
        return (self.key or self).location

    def locate(self, pattern: str, skip: int = 0) -> Location:
        """Where a pattern first matches in this node's text, at least `skip` lines down; else where the node is."""
        if self.span:
            first, column, last, _ = self.span
            for line in range(first + skip, min(last + 1, len(self.source.lines))):
                if match := re.compile(pattern).search(self.source.lines[line], column if line == first else 0):
                    return self.source.at(line, match.start(), len(match[0]))
        return self.location

    def find(self, *keys: str | int) -> Node | None:
        node = self
        for key in keys:
            if not (key in node.value if isinstance(node.value, dict) else isinstance(key, int)):
                return None
            node = node.value[key]
        return node

    def closest(self, *keys: str | int) -> Node:
        """The node at `keys`, or the deepest one on the way there."""
        return self.find(*keys) or self.closest(*keys[:-1])

    def get(self, *keys: str, default: Any = None) -> Any:
        node = self.find(*keys)
        return default if node is None else node.data()

    def children(self, *keys: str) -> list[Node]:
        node = self.find(*keys)
        value = node.value if node else None
        return list(value.values()) if isinstance(value, dict) else list(value) if isinstance(value, list) else []

    def items(self, *keys: str) -> list[tuple[str, Node]]:
        node = self.find(*keys)
        return list(node.value.items()) if node and isinstance(node.value, dict) else []

    def walk(self, depth: int = 0) -> Iterator[tuple[Node, int]]:
        yield self, depth
        for child in self.children():
            yield from child.walk(depth + 1)

    def data(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.data() for key, node in self.value.items()}
        return [node.data() for node in self.value] if isinstance(self.value, list) else self.value

    def copy(self) -> Node:
        if isinstance(self.value, dict):
            return replace(self, value={key: node.copy() for key, node in self.value.items()})
        return replace(self, value=[node.copy() for node in self.value] if isinstance(self.value, list) else self.value)


def from_python(value: Any, source: Source, path: str = "", depth: int = 0) -> Node:
    """A tree that shares nothing mutable with `value`."""
    node = Node(value, source, path=path)
    if depth > limits.NESTING:
        message = f"The spec is nested more than {limits.NESTING} deep."
        raise refusal("too-large", Location(source.name), message, "Flatten it, and let no value contain itself.")
    if isinstance(value, Mapping):
        prefix = f"{path}." if path else ""
        node.value = {str(key): from_python(item, source, f"{prefix}{key}", depth + 1) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        node.value = [from_python(item, source, f"{path}[{index}]", depth + 1) for index, item in enumerate(value)]
    elif isinstance(value, os.PathLike):
        node.value = os.fspath(value)
    elif isinstance(value, date):
        node.value = value.isoformat()
    elif (isinstance(value, str) and mend(value) is not value) or (isinstance(value, float) and not isfinite(value)):
        raise refusal("bad-value", node.location, f"JSON in UTF-8 cannot carry {value!a:.60}.", "Remove it.")
    elif not (isinstance(value, str | int | float | None) or (path == "tokenizer" and callable(value))):
        message = f"A spec cannot hold a value of type {type(value).__name__}."
        raise refusal("bad-value", node.location, message, "Use mappings, lists, text, numbers and booleans.")
    return node
