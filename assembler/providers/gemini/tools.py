"""Gemini's tool definitions."""

from __future__ import annotations

import re

from assembler.providers.schemas import sort_keywords
from assembler.providers.tools import ToolDefinitionError, ToolFormat, Unpacked, describe
from assembler.providers.wire import listed
from assembler.values.messages import Wire
from assembler.values.tools import Function

DECLARATIONS = ("functionDeclarations", "function_declarations")


class GeminiTools(ToolFormat):
    """One entry declares many functions, and may switch on the provider's own tools beside them."""

    name_pattern = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")
    shared_keys = frozenset()
    max_functions = 512

    def recognises(self, tool: Wire) -> bool:
        """It has a list of declarations, in either spelling."""
        return not tool.keys().isdisjoint(DECLARATIONS)

    def unpack(self, tool: Wire) -> Unpacked:
        """Every key beside the declarations is one of the provider's own tools."""
        builtin = dict(tool)
        key = min(tool.keys() & DECLARATIONS)
        declarations = listed(builtin.pop(key))
        return Unpacked(declarations, builtin=builtin)

    def is_builtin(self, tool: Wire, where: str) -> bool:
        """Its own tools have neither a name nor a type, as in `{"google_search": {}}`."""
        if "type" in tool:
            raise ToolDefinitionError(
                f"{where} is another provider's own tool, of type {tool['type']!r}.", fix="Use one that Gemini has."
            )
        return "name" not in tool

    def native_schema(self, declaration: Wire) -> Wire:
        """Its `parameters` are in a dialect of OpenAPI, which is passed on as it is."""
        if not declaration.get("parameters"):
            return {}
        return {"parameters": sort_keywords(declaration["parameters"])}

    def write(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        """All the functions share the first entry."""
        if not functions:
            return list(builtin)
        declarations = [describe(function, schema_key="parameters_json_schema") for function in functions]
        return [{"function_declarations": declarations}, *builtin]
