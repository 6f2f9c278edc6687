"""Tools, as they are read and as they are sent."""

from __future__ import annotations

import marshal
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


class PlannedTool(NamedTuple):
    """A function tool as it stands in the request."""

    name: str
    text: str  # its name, description and parameters, as JSON
    tokens: int  # roughly, since only the whole list is billed


@dataclass(frozen=True, slots=True, eq=False)
class Toolset:
    """The tools of one request."""

    frozen: bytes  # the definitions, marshalled so that each request gets its own copy
    tokens: int
    parts: tuple[PlannedTool, ...] = ()
    shed: tuple[Shed, ...] = ()

    @property
    def wire(self) -> list[Wire]:
        """A fresh copy of the definitions, in the provider's format."""
        definitions: list[Wire] = marshal.loads(self.frozen)
        return definitions
