"""A compiled spec: frozen, picklable, with files read in and every size in tokens."""

from __future__ import annotations

import os
from collections.abc import Callable, ItemsView, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from assembler.caches import Derived
from assembler.errors import Diagnostic, Location
from assembler.tokens import Model

if TYPE_CHECKING:
    from assembler.spec.loading.nodes import Node
    from assembler.spec.loading.snapshot import FileSnapshot

V = TypeVar("V")

EntrySource = Literal["text", "template", "file", "skill", "input", "memory", "path", "examples"]


class ReadOnly(Mapping[str, V]):
    """A mapping that cannot be changed and, unlike a mapping proxy, pickles."""

    def __init__(self, values: Mapping[str, V]) -> None:
        self._values = dict(values)

    def __getitem__(self, key: str) -> V:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, key: object) -> bool:
        return key in self._values

    def items(self) -> ItemsView[str, V]:
        """The dict's own view, which is several times faster than the one that a Mapping inherits."""
        return self._values.items()

    def __repr__(self) -> str:
        return repr(self._values)


@dataclass(frozen=True, slots=True)
class Budget:
    """The tokens that a tier is promised, and the most that it may take."""

    floor: int = 0
    ceiling: int | None = None


@dataclass(frozen=True, slots=True)
class Example:
    """One exchange that shows the model how to reply."""

    user: str
    assistant: str


@dataclass(frozen=True, slots=True)
class Entry:
    """One piece of a tier's content. A glob becomes one entry for each file, in path order.

    `value` is the text itself for `text`, `file` and `skill` (the body, without front matter), the Jinja source for
    `template` (`.j2` files too), the input's name for `input`, and the path as written for `memory` and for
    `path`, which is a `file` whose path holds an input.
    """

    source: EntrySource
    value: str
    id: str  # as given, else the file's path relative to the spec, the input's name, or a position such as task[0]
    location: Location
    pin: bool = False
    cite: bool = False
    when: str | None = None
    each: str | None = None  # a template for each element of the input, which it sees as `item`
    uses: frozenset[str] = frozenset()  # the inputs that shape its text; `when` does not count
    ceiling: int | None = None  # on the tokens of its documents
    top_k: int | None = None
    min_score: float | None = None
    globbed: bool = False
    last: bool = False  # it is sent after the history, apart from the rest of its tier
    pairs: tuple[Example, ...] = ()  # the `examples` that the spec writes out; else `value` names their input
    heading: str = ""  # of an input that holds constraints or invariants
    name: str = ""  # of a skill
    description: str = ""  # of a skill
    folder: str = ""  # absolute: the one that a memory's `value` is relative to, or that holds a skill's files
    shown_folder: str = ""  # a skill's folder as the model is told it
    written: Node | None = field(default=None, repr=False, compare=False)  # its text, in the spec or in its own file

    def locate(self, pattern: str) -> Location:
        """Where a pattern first matches in the entry's text, else where the entry is."""
        if self.written is None:
            return self.location
        return self.written.locate(pattern)


@dataclass(frozen=True, slots=True)
class Tier:
    """The content of one tier, with its budget and the rules that it states to the model."""

    budget: Budget = Budget()
    entries: tuple[Entry, ...] = ()
    constraints: tuple[str, ...] = ()
    invariants: tuple[str, ...] = ()
    query: str | None = None  # a template for what the documents were retrieved for
    position: Literal["first", "last"] | None = None


@dataclass(frozen=True, slots=True)
class HistoryRules:
    """Which input holds the conversation, and how it is kept within its budget."""

    input: str
    cap: int  # on one tool result
    caps: tuple[tuple[str, int], ...] = ()  # by tool name
    results_budget: int | None = None
    exempt: frozenset[str] = frozenset()  # tools whose results are never cleared
    keep_recent: int = 3
    strategy: Literal["fold", "window", "periodic"] = "fold"
    every: int | None = None  # turns between the steps of the periodic strategy
    recall: int | None = None  # the room for recalled passages; zero turns recall off
    summary: int | None = None  # the summary's allowance
    pin: tuple[str, ...] = ()  # regular expressions
    expire_system_after: int | None = None  # turns
    unanswered: Literal["error", "close"] = "error"


@dataclass(frozen=True, slots=True)
class ToolRules:
    """Where tool definitions come from, what they may cost, and which built-in tools are offered."""

    input: str | None = None
    definitions: tuple[Mapping[str, Any], ...] = ()  # from `tools.file`, as written
    ceiling: int | None = None
    fetch: bool = False
    remember: bool = False
    shorten: bool = False
    search: bool = False
    native_search: bool = True  # adapters switch it off, since a framework may not pass on the provider's own search
    always: frozenset[str] = frozenset()  # the tools that are sent without a search


@dataclass(frozen=True, slots=True)
class Input:
    """An input that the spec declares or names."""

    schema: Mapping[str, Any] | None = None  # without `default` and `max_tokens`; None when nothing else is said
    required: bool = True
    default: Any = None
    max_tokens: int | None = None


@dataclass(frozen=True, slots=True, eq=False)
class SpecOrigin:
    """What a spec was compiled from, so that it can be compiled again with overrides and without the disk."""

    root: Node
    files: FileSnapshot
    folder: str  # what the ids of files are relative to
    name: str


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class Spec:
    """A spec that is ready to assemble. Every size in it is in tokens."""

    name: str
    model: Model  # `model.name` is the name as written, which requests carry
    api: str
    tokenizer: str | Callable[[str], int]
    window: int
    reserve_output: int
    limit: int  # the hard limit on a request's input
    trigger: int  # the threshold, which is never over the limit
    inputs: Mapping[str, Input]
    tiers: Mapping[str, Tier] = field(repr=False)  # all six, in order
    history: HistoryRules | None = None
    tools: ToolRules = field(default=ToolRules(), repr=False)
    cache: bool = True
    cache_ttl: str | None = None
    request: Mapping[str, Any] = field(default_factory=dict)  # further arguments for the API
    log: str | None = None  # an absolute path
    log_content: bool = False
    warnings: tuple[Diagnostic, ...] = field(default=(), repr=False)
    origin: SpecOrigin | None = field(default=None, repr=False)
    derived: Derived = field(default_factory=Derived, init=False, repr=False)


SpecSource = str | os.PathLike[str] | Mapping[str, Any] | Spec
