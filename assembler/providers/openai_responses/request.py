"""The requests of Responses."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from assembler.providers.cache_markers import add_cache_marker
from assembler.providers.openai_chat.request import SHARED_ARGUMENTS, OpenAIRequests, strict_schema
from assembler.providers.request import Body
from assembler.values.messages import Message, Wire
from assembler.values.spec import Spec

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
        return bool(spec.request.get("previous_response_id") or spec.request.get("conversation"))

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
