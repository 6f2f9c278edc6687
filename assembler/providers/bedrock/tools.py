"""Converse's tool definitions."""

from __future__ import annotations

from assembler.providers.anthropic.tools import AnthropicTools
from assembler.providers.tools import ToolFormat, Unpacked, describe
from assembler.providers.wire import mapping
from assembler.values.messages import Wire
from assembler.values.tools import Function

PLACEHOLDER: Wire = {
    "toolSpec": {
        "name": "no_tools",
        "description": "No tool is available now, including those called earlier. Never call this. Reply in text.",
        "inputSchema": {"json": {"type": "object", "properties": {}}},
    }
}
"""The API refuses a history that holds calls unless the request has a tool. This one is sent if there is no other."""


class BedrockTools(ToolFormat):
    """A function is a `toolSpec`, whose schema is under `inputSchema.json`."""

    strict_allows_optional = True
    refused_at_top = AnthropicTools.refused_at_top

    def recognises(self, tool: Wire) -> bool:
        """It has a `toolSpec`, or it is a cache point among such tools."""
        return "toolSpec" in tool or "cachePoint" in tool

    def unpack(self, tool: Wire) -> Unpacked:
        """The declaration, with its schema unwrapped. A cache point declares nothing."""
        if "toolSpec" not in tool:
            return Unpacked([])
        declaration = mapping(tool["toolSpec"])
        schema = declaration.get("inputSchema")
        return Unpacked([declaration | {"inputSchema": mapping(schema).get("json", schema)}])

    def is_builtin(self, tool: Wire, where: str) -> bool:
        """Its own tools are named under `systemTool`."""
        return "systemTool" in tool

    def write(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        """The API requires a schema, and refuses an empty description."""
        declared = []
        for function in functions:
            schema = function.schema or {"type": "object", "properties": {}}
            wrapped = function._replace(schema={"json": schema}, description=function.description or None)
            declared.append({"toolSpec": describe(wrapped, schema_key="inputSchema")})
        return declared + builtin
