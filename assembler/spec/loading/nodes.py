"""A tree of plain values that remember where they were written."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from math import isfinite
from typing import Any, NamedTuple

from assembler.caches import cached_property
from assembler.errors import Location
from assembler.spec.problems import refusal
from assembler.values import limits
from assembler.values.plain import mend


class Span(NamedTuple):
    """Where a value starts and ends in its file, counted from zero."""

    start_line: int
    start_column: int
    end_line: int
    end_column: int


@dataclass(frozen=True)
class SourceFile:
    """A file of a spec, or a stand-in for a mapping. The paths that it names are relative to `folder`."""

    name: str
    folder: str = ""
    text: str = ""

    @cached_property
    def lines(self) -> list[str]:
        """The text, split at whatever YAML takes for the end of a line."""
        return re.split("[\n\x85\u2028\u2029]", self.text)

    def whole(self) -> Node:
        """A node that holds the whole text."""
        # A text has no more lines than characters, so it need not be split to find an end.
        span = Span(start_line=0, start_column=0, end_line=len(self.text), end_column=0)
        return Node(self.text, self, span=span)

    def at(self, line: int, column: int = 0, width: int | None = None) -> Location:
        """The place at a line and column counted from zero. With no width, it runs to the end of the line."""
        text = ""
        if line < len(self.lines):
            text = self.lines[line]
        if not width:
            width = len(text.rstrip()) - column
        return Location(self.name, line=line + 1, column=column + 1, width=max(1, width), source=text)


@dataclass(slots=True, eq=False)
class Node:
    """A value in a spec. The methods that take `keys` follow them down from this node."""

    value: Any  # A scalar, a list of nodes, or a dict from text to nodes.
    source: SourceFile
    span: Span | None = None
    path: str = ""  # This stands in for the span in a mapping from Python.
    bare: str | None = None  # The spelling of an unquoted scalar.
    key: Node | None = None
    pruned: bool = False  # A faulty part was reported and removed, so it is not reported again as missing.

    @property
    def location(self) -> Location:
        """Where the value is."""
        span = self.span
        if span is None:
            if self.path:
                return Location(f"{self.source.name}:{self.path}")
            return Location(self.source.name)
        width = None
        if span.end_line == span.start_line:
            width = span.end_column - span.start_column
        return self.source.at(span.start_line, span.start_column, width=width)

    @property
    def heading(self) -> Location:
        """Where its key is, or the value itself when it has none."""
        return (self.key or self).location

    @property
    def spelling(self) -> str:
        """A scalar as it was written, so that `1.10` is not `1.1`."""
        if self.bare is None:
            return str(self.value)
        return self.bare

    @property
    def is_blank(self) -> bool:
        """Whether nothing at all was written here, not even `null`."""
        return self.bare == ""

    def locate(self, pattern: str, skip: int = 0) -> Location:
        """Where a pattern first matches in this node's text, at least `skip` lines down; else where the node is."""
        if self.span is None:
            return self.location
        regex = re.compile(pattern)
        lines = self.source.lines
        for line in range(self.span.start_line + skip, min(self.span.end_line + 1, len(lines))):
            column = 0
            if line == self.span.start_line:
                column = self.span.start_column
            match = regex.search(lines[line], column)
            if match:
                return self.source.at(line, match.start(), width=len(match[0]))
        return self.location

    def find(self, *keys: str | int) -> Node | None:
        """The node at `keys`, if there is one."""
        node = self
        for key in keys:
            if isinstance(node.value, dict):
                if key not in node.value:
                    return None
            elif not isinstance(key, int):
                return None
            node = node.value[key]
        return node

    def closest(self, *keys: str | int) -> Node:
        """The node at `keys`, or the deepest one on the way there."""
        return self.find(*keys) or self.closest(*keys[:-1])

    def get(self, *keys: str, default: Any = None) -> Any:
        """The plain data at `keys`."""
        node = self.find(*keys)
        if node is None:
            return default
        return node.data()

    def children(self, *keys: str) -> list[Node]:
        """The elements of the list at `keys`, or the values of the mapping there."""
        node = self.find(*keys)
        if node and isinstance(node.value, dict):
            return list(node.value.values())
        if node and isinstance(node.value, list):
            return list(node.value)
        return []

    def items(self, *keys: str) -> list[tuple[str, Node]]:
        """The keys and values of the mapping at `keys`."""
        node = self.find(*keys)
        if node and isinstance(node.value, dict):
            return list(node.value.items())
        return []

    def as_list(self) -> list[Node]:
        """The elements of a list, for the places where a single value may stand for a list of one."""
        if isinstance(self.value, list):
            return self.value
        return [self]

    def walk(self, depth: int = 0) -> Iterator[tuple[Node, int]]:
        """This node and all below it, each with its depth."""
        yield self, depth
        for child in self.children():
            yield from child.walk(depth + 1)

    def data(self) -> Any:
        """The value as plain dicts, lists and scalars."""
        if isinstance(self.value, dict):
            return {key: node.data() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.data() for node in self.value]
        return self.value

    def copy(self) -> Node:
        """A copy whose values can be changed at any depth."""
        value = self.value
        if isinstance(value, dict):
            value = {key: node.copy() for key, node in value.items()}
        elif isinstance(value, list):
            value = [node.copy() for node in value]
        return Node(
            value, self.source, span=self.span, path=self.path, bare=self.bare, key=self.key, pruned=self.pruned
        )


def from_python(value: Any, source: SourceFile, *, path: str = "", depth: int = 0) -> Node:
    """A tree that shares nothing mutable with `value`."""
    if depth > limits.NESTING:
        message = f"The spec is nested more than {limits.NESTING} deep."
        fix = "Flatten it, and let no value contain itself."
        raise refusal("too-large", Location(source.name), message=message, fix=fix)
    node = Node(value, source, path=path)
    if isinstance(value, Mapping):
        prefix = f"{path}." if path else ""
        node.value = {}
        for key, child in value.items():
            node.value[str(key)] = from_python(child, source, path=f"{prefix}{key}", depth=depth + 1)
    elif isinstance(value, list | tuple):
        node.value = []
        for index, child in enumerate(value):
            node.value.append(from_python(child, source, path=f"{path}[{index}]", depth=depth + 1))
    elif isinstance(value, os.PathLike):
        node.value = os.fspath(value)
    elif isinstance(value, date):
        node.value = value.isoformat()
    else:
        _require_json_scalar(node)
    return node


def _require_json_scalar(node: Node) -> None:
    value = node.value
    if node.path == "tokenizer" and callable(value):
        return
    if not isinstance(value, str | int | float | None):
        message = f"A spec cannot hold a value of type {type(value).__name__}."
        fix = "Use mappings, lists, text, numbers and booleans."
        raise refusal("bad-value", node.location, message=message, fix=fix)
    is_broken_text = isinstance(value, str) and mend(value) is not value
    is_not_finite = isinstance(value, float) and not isfinite(value)
    if is_broken_text or is_not_finite:
        message = f"JSON in UTF-8 cannot carry {value!a:.60}."
        raise refusal("bad-value", node.location, message=message, fix="Remove it.")
