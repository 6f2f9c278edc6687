"""The tool definitions of Chat Completions, and what they share with those of Responses."""

from __future__ import annotations

from assembler.providers.schemas import has_open_object, has_optional, sort_keywords
from assembler.providers.tools import ToolDefinitionError, ToolFormat, Unpacked, describe
from assembler.values.messages import Wire
from assembler.values.tools import Function


class OpenAITools(ToolFormat):
    """The rules for schemas that both of OpenAI's APIs have."""

    refused_at_top = ("allOf", "anyOf", "oneOf", "enum", "not")
    arrays_need_items = True

    def check(self, function: Function) -> None:
        """Strict mode takes only closed objects whose properties are all required."""
        if function.extras.get("strict") and (has_optional(function.schema) or has_open_object(function.schema)):
            raise ToolDefinitionError(
                f"Tool {function.name!r} is strict, but has an optional parameter or an open object.",
                fix="Require every property and set `additionalProperties: false`, or turn `strict` off.",
            )

    def adopt(self, function: Function, source: ToolFormat | None) -> Function:
        """OpenAI refuses an object that has no `properties`, and a strict function with optional parameters."""
        if isinstance(source, OpenAITools):
            return function
        schema = function.schema
        if schema is not None and "properties" not in schema and "$ref" not in schema:
            schema = sort_keywords(schema | {"properties": {}})
        extras = function.extras
        is_lenient = source is not None and source.strict_allows_optional
        if is_lenient and extras.get("strict") and (has_optional(schema) or has_open_object(schema)):
            extras = extras | {"strict": False}
        return function._replace(schema=schema, extras=extras)


class ChatTools(OpenAITools):
    """A function is declared under the key `function`."""

    max_functions = 128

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
