"""Tools, as they are read and as they are sent."""

from __future__ import annotations

import marshal
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from assembler.values.messages import Wire
from assembler.values.shed import Shed


class Function(NamedTuple):
    """A function tool, whatever shape it came in."""

    name: str
    description: str | None
    schema: Wire | None
    extras: Wire  # the keys of its own API, such as `strict`


class Catalogue(NamedTuple):
    """All the tools that a call offers, in a fixed order, so that equal tools give equal bytes."""

    functions: tuple[Function, ...]
    builtin: tuple[Wire, ...]  # the provider's own tools
    shed: tuple[Shed, ...]  # repeats and repairs
    sizes: Mapping[str, int]  # of each function, roughly
    own: frozenset[str]  # the names of those that the library offers
    read_only: Mapping[str, bool]  # by name, for the tools that say whether they change anything
    key: object  # stands for this very catalogue, in the caches of what is derived from it


class PlannedTool(NamedTuple):
    """A function tool as it stands in the request."""

    name: str
    text: str  # its name, description and parameters, as JSON
    tokens: int  # roughly, since only the whole list is billed
    tokens_before: int


@dataclass(frozen=True, slots=True, eq=False)
class Toolset:
    """The tools of one request."""

    frozen: bytes  # the definitions, marshalled so that each request gets its own copy
    tokens: int
    saved_tokens: int = 0
    parts: tuple[PlannedTool, ...] = ()
    shed: tuple[Shed, ...] = ()
    deferred: tuple[Shed, ...] = ()

    @property
    def wire(self) -> list[Wire]:
        """A fresh copy of the definitions, in the provider's format."""
        definitions: list[Wire] = marshal.loads(self.frozen)
        return definitions
