"""The requests, tools and prompt cache of Responses."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from assembler.providers.openai_chat.codec import SYSTEM_ROLES
from assembler.providers.openai_chat.request import (
    SHARED_ARGUMENTS,
    OpenAICache,
    OpenAIRequests,
    OpenAITools,
    strict_schema,
)
from assembler.providers.request import Block, Body, add_cache_marker, sent_body
from assembler.providers.tools import NativeSearch, ToolFormat, Unpacked, declaration_of
from assembler.values.messages import Message, Wire
from assembler.values.spec import Spec
from assembler.values.tools import Function

SDK_ARGUMENTS = SHARED_ARGUMENTS | (
    {"access_programs", "background", "background_options", "context_management", "conversation", "image", "include"}
    | {"max_tool_calls", "previous_response_id", "prompt", "reasoning", "storage_routing", "text", "truncation"}
)


class ResponsesRequests(OpenAIRequests):
    """The arguments of `client.responses.create`."""

    history_key = "input"
    assembled_arguments: ClassVar[Mapping[str, str]] = {
        "model": "model",
        history_key: "history",
        "instructions": "system",
        "tools": "tools",
        "max_output_tokens": "reserve_output",
    }
    cache_lifetimes = ("30m", "12h")

    def response_schema(self, model: Any) -> Wire:
        """A strict format for the text."""
        return {"text": {"format": {"type": "json_schema", **strict_schema(model)}}}

    def write(self, spec: Spec, body: Body) -> Wire:
        """The system text goes in `instructions`, or in a first message so that it can carry a marker."""
        request: Wire = {"model": spec.model.name}
        if body.system and self._system_is_message(spec, body):
            system_message = {"role": "developer", "content": body.system}
            self.mark_cache(spec, system_message)
            body.messages.insert(0, system_message)
        elif body.system:
            request["instructions"] = body.system
        request["input"] = body.messages
        request["max_output_tokens"] = spec.reserve_output
        if body.tools:
            request["tools"] = body.tools
        self.add_options(spec, request, SDK_ARGUMENTS)
        return request

    def keeps_system(self, spec: Spec, wire: Wire, *, before: Message | None, after: Message | None) -> bool:
        """A trigger for compaction must come last. Other control items, which have no role, may stand anywhere."""
        if wire.get("type") == "compaction_trigger":
            return after is None
        return spec.model.known or "role" not in wire

    def continues(self, spec: Spec) -> bool:
        """The server holds the conversation if the request names it, or names its last response."""
        body = sent_body(spec.request)
        return bool(body.get("previous_response_id") or body.get("conversation"))

    def mark_cache(self, spec: Spec, wire: Wire) -> bool:
        """Only input takes a marker, and nothing that the model wrote."""
        if wire.get("role") == "assistant":
            return False
        key = "content"
        if wire.get("type") == "function_call_output":
            key = "output"
        return add_cache_marker(
            wire, self.cache_marker(spec), takes_cache_marker=_is_input, key=key, text_type="input_text"
        )

    def _system_is_message(self, spec: Spec, body: Body) -> bool:
        """A message would pile up in a conversation that the server holds, and a compaction would replace it."""
        is_compacted = any(wire.get("type") == "compaction" for wire in body.opaque)
        return bool(self.cache_marker(spec)) and not self.continues(spec) and not is_compacted


def _is_input(block: Wire) -> bool:
    return str(block.get("type")).startswith("input_")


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
        declared = [{"type": "function", **declaration_of(function)} for function in functions]
        return [*declared, *builtin]


class ResponsesCache(OpenAICache):
    """The cache rules of Responses."""

    system_keys = ("instructions",)
    setting_keys = ("text", "reasoning", "parallel_tool_calls")
    write_prices: ClassVar[Mapping[str, float]] = {"12h": 2.0}

    def message_blocks(self, path: str, message: Wire) -> list[Block]:
        """A call's output is split as a message's content is."""
        content_key = "output" if "output" in message else "content"
        is_system = message.get("role") in SYSTEM_ROLES
        return self.splitter.message(path, message, content_key=content_key, is_system=is_system)
