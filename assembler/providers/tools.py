"""What each API's tool format does: it reads and writes tool definitions."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from assembler.errors import InputError
from assembler.values.messages import Wire
from assembler.values.tools import Function


class ToolDefinitionError(InputError):
    """A tool definition that cannot be sent. `problem` and `fix` are a sentence each."""

    def __init__(self, problem: str, *, fix: str) -> None:
        self.problem = problem
        self.fix = fix
        super().__init__(f"{problem} {fix}")


class Unpacked(NamedTuple):
    """What one entry of a list of tools holds."""

    declarations: list[Any]  # one for each function, not yet checked
    builtin: Wire | None = None  # the provider's own tools, where they may share the entry


class NativeSearch(NamedTuple):
    """A provider's own search for deferred tools."""

    tool: Wire
    max_tools: int  # in one request
    shows_names: bool  # the model sees the name and description of a deferred tool
    is_required: bool  # otherwise, any tool's result may load one, so the caller may have a search of their own


def is_search_tool(tool: Wire) -> bool:
    """Whether one of a provider's own tools is its tool search, in any variant."""
    return str(tool.get("type")).startswith("tool_search")


class ToolFormat(ABC):
    """One API's tool definitions."""

    name_pattern: ClassVar[re.Pattern[str]] = re.compile(r"[a-zA-Z0-9_-]{1,64}")
    shared_keys: ClassVar[frozenset[str]] = frozenset({"strict"})  # the further keys that it takes from any shape
    strict_allows_optional: ClassVar[bool] = False  # a strict function may have optional parameters
    search: ClassVar[NativeSearch | None] = None
    refused_at_top: ClassVar[tuple[str, ...]] = ()  # keywords that a schema may have only below its top level
    arrays_need_items: ClassVar[bool] = False
    max_functions: ClassVar[int | None] = None  # in one request
    max_strict: ClassVar[int | None] = None  # strict functions in one request

    @abstractmethod
    def recognises(self, tool: Wire) -> bool:
        """Whether a definition declares functions in this API's shape."""

    @abstractmethod
    def unpack(self, tool: Wire) -> Unpacked:
        """The contents of a definition that this format recognises."""

    def is_builtin(self, tool: Wire, where: str) -> bool:
        """Whether a definition that no format recognises is one of the provider's own tools, such as a web search."""
        return "type" in tool

    def native_schema(self, declaration: Wire) -> Wire:
        """The keys of one of its own declarations that give the parameters in something other than JSON Schema."""
        return {}

    def adopt(self, function: Function, source: ToolFormat | None) -> Function:
        """A function that came in another shape, changed so that it means the same on this API."""
        return function

    def check(self, function: Function) -> None:
        """Refuse a function that the provider would refuse, and that no repair would leave with its meaning."""
        return

    def check_count(self, functions: Sequence[Function]) -> None:
        """Refuse more functions than one request may hold."""
        if self.max_functions and len(functions) > self.max_functions:
            raise InputError(
                f"The request has {len(functions)} tools, and the API takes {self.max_functions}. "
                "Give fewer, or set `tools.search` with a budget that holds fewer."
            )
        strict = [function for function in functions if function.extras.get("strict") and not function.is_deferred]
        if self.max_strict and len(strict) > self.max_strict:
            raise InputError(
                f"The request has {len(strict)} strict tools, and the API takes {self.max_strict}. "
                "Turn `strict` off for some."
            )

    @abstractmethod
    def write(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        """The request's list of tools."""


def describe(function: Function, *, schema_key: str = "parameters") -> Wire:
    """A function's name, description, parameters and further keys, without any API's wrapping."""
    declaration: Wire = {"name": function.name}
    if function.description is not None:
        declaration["description"] = function.description
    if function.schema is not None:
        declaration[schema_key] = function.schema
    return declaration | function.extras
