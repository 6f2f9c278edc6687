"""OpenAI Responses, where one reply is a run of items."""

from __future__ import annotations

import re
from collections.abc import Iterable

from assembler.items import Call, Message, Result
from assembler.providers.dialect import (
    NO_LINKS,
    NO_RESULT,
    Dialect,
    Function,
    Links,
    Malformed,
    Wire,
    blocks_of,
    dumps,
    field,
    mark_last,
    text_of,
    with_text,
)
from assembler.providers.openai_chat import BREAKPOINT, ROLES, declare, with_options
from assembler.spec import Spec

_LASTING = ("additional_tools", "configuration_update", "mcp_list_tools")  # later turns depend on these
_CONTROLS = ("reasoning_deadline", "current_time_reminder", "compaction_trigger")


class OpenAIResponses(Dialect):
    api = "openai-responses"
    call_id = re.compile(r".{1,64}")
    splits_replies = True
    markers = 3  # the server adds a fourth at the end

    def tidy(self, wire: Wire) -> str | None:
        for key in ("content", "output"):
            if isinstance(wire.get(key), list):
                for block in blocks_of(wire, key):
                    block.pop(BREAKPOINT, None)
        # A plain `model_dump()` leaves these two behind, and the API refuses both.
        if wire.get("status", "") is None:
            del wire["status"]
        if (is_async := wire.pop("async_", None)) is not None:
            wire["async"] = is_async
        return None

    def read(self, wire: Wire) -> Message | None:
        kind = field(wire, "type") if wire.get("type") else "message"
        if kind == "message":
            role = field(wire, "role")
            if role not in ROLES:
                raise Malformed(f"its role is {role!r}. Use system, developer, user or assistant")
            blocks_of(wire)
            text, opaque = text_of(wire.get("content"))
            return Message(ROLES[role], text, opaque=opaque) if wire.get("content") not in (None, []) else None
        if kind == "reasoning":
            parts = blocks_of(wire, "summary") + blocks_of(wire, "content")
            return Message("assistant", reasoning="\n".join(str(part.get("text", "")) for part in parts), opaque=True)
        if kind in _LASTING or kind in _CONTROLS:
            role = "assistant" if kind == "mcp_list_tools" else "system"
            return Message(ROLES[role], opaque=True, pinned=kind in _LASTING)
        if kind == "mcp_approval_response":
            return Message("tool", opaque=True)
        if not (key := _id_key(wire)):
            return Message("assistant", opaque=True)  # the server ran it, and it holds its own result
        if kind.endswith("_output"):
            return Message("tool", results=(_result(field(wire, key), wire),))
        arguments = wire.get("arguments", wire.get("input"))
        if not isinstance(arguments, str):
            arguments = dumps(arguments or wire.get("action") or wire.get("operation") or {})
        return Message("assistant", calls=(Call(field(wire, key), str(wire.get("name") or kind), arguments),))

    def links(self, wire: Wire) -> Links:
        kind = wire.get("type")
        if kind == "mcp_approval_request":
            return Links(offers=(field(wire, "id"),))
        if wire.get("approval_request_id"):
            return Links(refers=(field(wire, "approval_request_id"),))
        if kind in ("reasoning", "compaction"):
            return Links(needs_next=kind == "reasoning", compacts=kind == "compaction")
        return NO_LINKS

    def set_result(self, wire: Wire, slot: int, text: str, keep_media: bool) -> None:
        if wire["type"] == "shell_call_output":
            for number, run in enumerate(wire["output"]):
                run.update(stdout="" if number else text, stderr="")
        else:
            wire["output"] = with_text(wire["output"], text, "input_text", keep_media)

    def set_arguments(self, wire: Wire, slot: int, arguments: str) -> None:
        for key in ("arguments", "input"):
            if isinstance(wire.get(key), str):
                wire[key] = arguments

    def set_ids(self, wire: Wire, message: Message) -> None:
        for part in message.calls + message.results:
            wire[_id_key(wire)] = part.id

    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        (call,) = calls
        kind = "function_call_output" if call.arguments.lstrip()[:1] in ("{", "") else "custom_tool_call_output"
        return {"type": kind, "call_id": call.id, "output": NO_RESULT}

    def tools(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        return [{"type": "function", **declare(function)} for function in functions] + builtin

    def request(self, spec: Spec, system: str, messages: list[Wire], tools: list[Wire]) -> Wire:
        request: Wire = {"model": spec.model.name}
        if system and self.mark(spec, developer := {"role": "developer", "content": system}):
            messages.insert(0, developer)  # `instructions` cannot carry a marker
        elif system:
            request["instructions"] = system
        return with_options(spec, request | {"input": messages, "max_output_tokens": spec.reserve_output}, tools)

    def mark(self, spec: Spec, wire: Wire) -> bool:
        if not (spec.cache and spec.model.breakpoints) or wire.get("role") == "assistant":
            return False
        key = "output" if wire.get("type") == "function_call_output" else "content"
        marker = {BREAKPOINT: {"mode": "explicit"}}
        return mark_last(wire, key, "input_text", lambda block: str(block.get("type")).startswith("input_"), marker)


def _id_key(wire: Wire) -> str:
    if wire["type"] in ("function_call", "function_call_output") or wire.get("call_id"):
        return "call_id"
    return "id" if wire["type"] == "local_shell_call_output" else ""


def _result(call_id: str, wire: Wire) -> Result:
    output = wire.get("output")
    if wire["type"] == "shell_call_output":
        streams = (run.get(stream) for run in blocks_of(wire, "output") for stream in ("stdout", "stderr"))
        return Result(call_id, "\n".join(str(text) for text in streams if text))
    if isinstance(output, str | list):
        return Result(call_id, *text_of(output))
    if wire["type"] == "function_call_output":
        raise Malformed("its `output` is not text or a list of parts. Serialise it with json.dumps")
    return Result(call_id, "", media=True, editable=False)  # such as a screenshot, which the API requires
