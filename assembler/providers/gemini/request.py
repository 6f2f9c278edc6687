"""Gemini's requests, their tools, and its implicit cache, which takes no markers and may find any prefix again."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from assembler.providers.gemini.codec import spelled
from assembler.providers.request import Block, Body, CacheRules, CacheSplitter, RequestFormat
from assembler.providers.tools import ToolDefinitionError, ToolFormat, Unpacked, declaration_of, sort_keywords
from assembler.providers.wire import listed, mapping
from assembler.values.messages import Message, Wire
from assembler.values.plain import duplicate
from assembler.values.spec import Spec
from assembler.values.tools import Function

DECLARATIONS = ("functionDeclarations", "function_declarations")


class GeminiRequests(RequestFormat):
    """The arguments of `client.models.generate_content`. Its cache needs no markers."""

    history_key = "contents"
    assembled_arguments: ClassVar[Mapping[str, str]] = {
        "model": "model",
        history_key: "history",
        "system_instruction": "system",
        "systemInstruction": "system",
        "tools": "tools",
        "max_output_tokens": "reserve_output",
        "maxOutputTokens": "reserve_output",
    }
    unseen_state = ("cached_content", "cachedContent")  # The API also refuses system text and tools beside it.
    options_key = "config"

    def response_schema(self, model: Any) -> Wire:
        """The API takes JSON Schema as pydantic writes it."""
        return {"response_mime_type": "application/json", "response_json_schema": model.model_json_schema()}

    def write(self, spec: Spec, body: Body) -> Wire:
        """Everything but the model and the contents goes in `config`."""
        options = duplicate(dict(spec.request))
        config = options.pop(self.options_key, {}) | options
        if body.system:
            config["system_instruction"] = body.system
        if body.tools:
            config["tools"] = body.tools
        if spec.reserve_output:
            config["max_output_tokens"] = spec.reserve_output
        return {"model": spec.model.name, "contents": body.messages, self.options_key: config}

    def keeps_system(self, spec: Spec, wire: Wire, *, before: Message | None, after: Message | None) -> bool:
        """The contents have no system role."""
        return False

    def reasoning_budget(self, options: Wire) -> int:
        """The budget in its thinking config. A negative one leaves the choice to the model."""
        config = spelled(options, ("thinkingConfig", "thinking_config"))
        budget = spelled(config, ("thinkingBudget", "thinking_budget"))
        if isinstance(budget, int):
            return max(0, budget)
        return 0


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

    def builtin_stub(self, kind: str) -> Wire:
        """It has names of its own for searching and fetching."""
        names = {"web_search": "google_search", "web_fetch": "url_context"}
        return {names.get(kind, kind): {}}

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
        declarations = [declaration_of(function, schema_key="parameters_json_schema") for function in functions]
        return [{"function_declarations": declarations}, *builtin]


class GeminiCache(CacheRules):
    """The cache rules of generateContent."""

    content_key = "parts"
    system_keys = ("system_instruction", "systemInstruction")
    transport_keys = ("http_options",)
    usual_model = "gemini-2.5-flash"
    splitter = CacheSplitter(verbatim_keys=("args", "parameters", "parameters_json_schema", "parametersJsonSchema"))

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
