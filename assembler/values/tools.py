"""Tools, as they are read and as they are sent."""

from __future__ import annotations

import marshal
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from assembler.caches import Derived
from assembler.values.messages import Wire
from assembler.values.shed import Shed

DEFER_LOADING = "defer_loading"


class Function(NamedTuple):
    """A function tool, whatever shape it came in."""

    name: str
    description: str | None
    schema: Wire | None
    extras: Wire  # the keys of its own API, such as `strict`

    @property
    def is_deferred(self) -> bool:
        """Whether the provider keeps it from the model until a search finds it."""
        return bool(self.extras.get(DEFER_LOADING))

    def deferred(self) -> Function:
        """A copy that the provider keeps back."""
        return self._replace(extras=self.extras | {DEFER_LOADING: True})

    def undeferred(self) -> Function:
        """A copy that the model sees from the start."""
        return self._replace(extras={key: value for key, value in self.extras.items() if key != DEFER_LOADING})


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class Catalogue:
    """All the tools that a call offers, in a fixed order, so that equal tools give equal bytes."""

    functions: tuple[Function, ...]
    builtin: tuple[Wire, ...]  # the provider's own tools
    shed: tuple[Shed, ...]  # repeats and repairs
    sizes: Mapping[str, int]  # of each function, roughly
    own: frozenset[str]  # the names of those that the library offers
    read_only: Mapping[str, bool]  # by name, for the tools that say whether they change anything
    given_names: Mapping[str, str] = field(default_factory=dict)  # of the renamed tools, by the name that is sent
    derived: Derived = field(default_factory=Derived, init=False, repr=False)


class PlannedTool(NamedTuple):
    """A function tool as it stands in the request."""

    name: str
    text: str  # its name, description and parameters, as JSON
    tokens: int  # roughly, since only the whole list is billed
    tokens_before: int


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class Toolset:
    """The tools of one request."""

    frozen: bytes  # the definitions, marshalled so that each request gets its own copy
    tokens: int
    saved_tokens: int = 0
    parts: tuple[PlannedTool, ...] = ()
    shed: tuple[Shed, ...] = ()
    deferred: tuple[Shed, ...] = ()
    notice: str = ""  # for the system text: what kinds of tool the provider's search can find

    @property
    def wire(self) -> list[Wire]:
        """A fresh copy of the definitions, in the provider's format."""
        definitions: list[Wire] = marshal.loads(self.frozen)
        return definitions
