"""Gemini's implicit cache, which takes no markers and may find any prefix again."""

from __future__ import annotations

from assembler.providers.cache import Block, CacheRules, Splitter
from assembler.providers.gemini.request import GeminiRequests
from assembler.providers.gemini.tools import DECLARATIONS
from assembler.providers.wire import mapping
from assembler.values.messages import Wire


class GeminiCache(CacheRules):
    """The cache rules of generateContent."""

    system_keys = ("system_instruction", "systemInstruction")
    transport_keys = ("http_options",)
    usual_model = "gemini-2.5-flash"
    splitter = Splitter(verbatim_keys=("args", "parameters", "parameters_json_schema", "parametersJsonSchema"))

    def options(self, request: Wire) -> Wire:
        """The SDK takes them in `config`, while a request's body has them at the top."""
        return mapping(request.get(GeminiRequests.options_key)) or request

    def tool_blocks(self, tools: list[Wire]) -> list[Block]:
        """One tool may declare many functions, and each of them is a block."""
        blocks = []
        for index, tool in enumerate(tools):
            key = next((key for key in DECLARATIONS if key in tool), None)
            if key:
                blocks += self.splitter.content("tools", f"tools[{index}].{key}", tool[key])
            else:
                blocks.append(self.splitter.block("tools", f"tools[{index}]", tool))
        return blocks

    def message_blocks(self, path: str, message: Wire) -> list[Block]:
        """One for each part."""
        return self.splitter.message(path, message, content_key="parts", is_system=message.get("role") == "system")
