"""Anthropic's tool definitions."""

from __future__ import annotations

from assembler.providers.tools import NativeSearch, ToolFormat, Unpacked, describe
from assembler.values.messages import Wire
from assembler.values.tools import Function


class AnthropicTools(ToolFormat):
    """A function is a flat mapping with an `input_schema`."""

    strict_allows_optional = True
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

    def write(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        """The provider's own tools have names too, so all are sorted together."""
        declared = []
        for function in functions:
            if not function.schema:
                # The API requires a schema, even of a function that has no parameters.
                function = function._replace(schema={"type": "object", "properties": {}})
            declared.append(describe(function, schema_key="input_schema"))
        return sorted(declared + builtin, key=lambda tool: str(tool.get("name", "")))
