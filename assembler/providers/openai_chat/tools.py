"""The tool definitions of Chat Completions, and what they share with those of Responses."""

from __future__ import annotations

from assembler.providers.schemas import has_optional, sort_keywords
from assembler.providers.tools import ToolFormat, Unpacked, describe
from assembler.values.messages import Wire
from assembler.values.tools import Function


class OpenAITools(ToolFormat):
    """The rules for schemas that both of OpenAI's APIs have."""

    def adopt(self, function: Function, source: ToolFormat | None) -> Function:
        """OpenAI refuses an object that has no `properties`, and a strict function with optional parameters."""
        if isinstance(source, OpenAITools):
            return function
        schema = function.schema
        if schema is not None and "properties" not in schema and "$ref" not in schema:
            schema = sort_keywords(schema | {"properties": {}})
        extras = function.extras
        if source is not None and source.strict_allows_optional and extras.get("strict") and has_optional(schema):
            extras = extras | {"strict": False}
        return function._replace(schema=schema, extras=extras)


class ChatTools(OpenAITools):
    """A function is declared under the key `function`."""

    def recognises(self, tool: Wire) -> bool:
        """No other API nests the declaration."""
        return "function" in tool

    def unpack(self, tool: Wire) -> Unpacked:
        """Take the declaration out of its wrapping."""
        return Unpacked([tool["function"]])

    def write(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        """The functions come first."""
        declared = [{"type": "function", "function": describe(function)} for function in functions]
        return [*declared, *builtin]
