"""Anthropic's tool definitions."""

from __future__ import annotations

import re

from assembler.providers.tools import NativeSearch, ToolDefinitionError, ToolFormat, Unpacked, describe
from assembler.providers.wire import mapping
from assembler.values.messages import Wire
from assembler.values.tools import Function

_PARAMETER_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


class AnthropicTools(ToolFormat):
    """A function is a flat mapping with an `input_schema`."""

    strict_allows_optional = True
    refused_at_top = ("allOf", "anyOf", "oneOf")
    max_strict = 20
    search = NativeSearch(
        tool={"name": "tool_search_tool_bm25", "type": "tool_search_tool_bm25_20251119"},
        max_tools=10_000,
        shows_names=False,
        is_required=False,
    )

    def recognises(self, tool: Wire) -> bool:
        """No other API spells the schema's key this way."""
        return "input_schema" in tool

    def unpack(self, tool: Wire) -> Unpacked:
        """The definition is itself the declaration."""
        return Unpacked([tool])

    def check(self, function: Function) -> None:
        """A parameter cannot be renamed, since the model would then call the tool with the wrong name."""
        for name in mapping(mapping(function.schema).get("properties")):
            if not _PARAMETER_NAME.fullmatch(str(name)):
                raise ToolDefinitionError(
                    f"Tool {function.name!r} has a parameter named {name!r}, which the API refuses.",
                    fix=f"Make the name match {_PARAMETER_NAME.pattern}.",
                )

    def write(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        """The provider's own tools have names too, so all are sorted together."""
        declared = []
        for function in functions:
            if not function.schema:
                # The API requires a schema, even of a function that has no parameters.
                function = function._replace(schema={"type": "object", "properties": {}})
            declared.append(describe(function, schema_key="input_schema"))
        return sorted(declared + builtin, key=lambda tool: str(tool.get("name", "")))
