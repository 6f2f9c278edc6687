"""The tool definitions of Responses."""

from __future__ import annotations

from assembler.providers.openai_chat.tools import OpenAITools
from assembler.providers.tools import NativeSearch, ToolFormat, Unpacked, describe
from assembler.values.messages import Wire
from assembler.values.tools import Function


class ResponsesTools(OpenAITools):
    """A function is a flat mapping of the type `function`."""

    # No limit is published for this API, so Chat's is kept to.
    search = NativeSearch(tool={"type": "tool_search"}, max_tools=128, shows_names=True, is_required=True)

    def recognises(self, tool: Wire) -> bool:
        """Chat Completions has the same type, but nests the declaration."""
        return tool.get("type") == "function" and "function" not in tool

    def unpack(self, tool: Wire) -> Unpacked:
        """The declaration is all but the type."""
        declaration = {key: value for key, value in tool.items() if key != "type"}
        return Unpacked([declaration])

    def adopt(self, function: Function, source: ToolFormat | None) -> Function:
        """If `strict` is left out, this API tightens the schema, which no other does."""
        function = super().adopt(function, source)
        return function._replace(extras={"strict": False} | function.extras)

    def write(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        """The functions come first."""
        declared = [{"type": "function", **describe(function)} for function in functions]
        return [*declared, *builtin]
