"""OpenAI Responses, where one reply is a run of items."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence

from assembler.providers.codec import (
    NO_RESULT,
    Codec,
    Links,
    Malformed,
    blocks_of,
    dumps,
    field,
    mark_last,
    message_of,
    text_of,
    with_text,
)
from assembler.providers.openai_chat.codec import BREAKPOINT, ROLES, SHARED_ARGUMENTS, declare, with_options
from assembler.values.messages import Call, Message, Result, Wire
from assembler.values.plain import duplicate
from assembler.values.spec import Spec
from assembler.values.tools import Function

_LASTING = ("additional_tools", "configuration_update", "mcp_list_tools")  # later turns depend on these
_CONTROLS = ("reasoning_deadline", "current_time_reminder", "compaction_trigger")
_PROGRAM = ("program", "program_output")  # the server runs it, and pauses it for each call that it makes
_ARGUMENTS = ("arguments", "input", "action", "operation")  # where each kind of call keeps them

# For each kind of call that words can answer, the rest of an output that says that it was interrupted.
_UNANSWERED: dict[str, Wire] = {
    "function_call": {"output": NO_RESULT},
    "custom_tool_call": {"output": NO_RESULT},
    "local_shell_call": {"output": NO_RESULT},
    "apply_patch_call": {"output": NO_RESULT, "status": "failed"},
    "shell_call": {"output": [{"stdout": "", "stderr": NO_RESULT, "outcome": {"type": "timeout"}}]},
}

SDK_ARGUMENTS = SHARED_ARGUMENTS | (
    {"access_programs", "background", "background_options", "context_management", "conversation", "image", "include"}
    | {"max_tool_calls", "previous_response_id", "prompt", "reasoning", "storage_routing", "text", "truncation"}
)


class OpenAIResponses(Codec):
    api = "openai-responses"
    call_id = re.compile(r".{1,64}")
    splits_replies = True
    markers = 3  # the server adds a fourth at the end

    def tidy(self, wire: Wire) -> str | None:
        for key in ("content", "output"):
            if isinstance(wire.get(key), list):
                for block in blocks_of(wire, key):
                    block.pop(BREAKPOINT, None)
                    block.pop("parsed", None)
        # What a reply or its `model_dump()` holds, and the API does not take back.
        wire.pop("created_by", None)
        wire.pop("parsed_arguments", None)
        if wire.get("status", "") is None:
            del wire["status"]
        if (is_async := wire.pop("async_", None)) is not None:
            wire["async"] = is_async
        return None

    def read(self, wire: Wire) -> Message | None:
        kind = field(wire, "type") if wire.get("type") else "message"
        if wire.keys() == {"id"}:  # a reference to an item that the server holds
            return message_of("assistant", opaque=True)
        if kind == "message":
            role = field(wire, "role")
            if role not in ROLES:
                raise Malformed("its role is not one that this API has. Use system, developer, user or assistant")
            if any(block.get("type") == "text" for block in blocks_of(wire)):
                raise Malformed("it has a part of type `text`. Use `input_text`, or `output_text` for the assistant")
            text, opaque = text_of(wire.get("content"))
            return message_of(ROLES[role], text, opaque=opaque) if wire.get("content") not in (None, []) else None
        if kind == "reasoning":
            parts = blocks_of(wire, "summary") + blocks_of(wire, "content")
            return message_of(
                "assistant", reasoning="\n".join(str(part.get("text", "")) for part in parts), opaque=True
            )
        if kind in _LASTING or kind in _CONTROLS:
            role = "assistant" if kind == "mcp_list_tools" else "system"
            return message_of(ROLES[role], opaque=True, pinned=kind in _LASTING)
        if kind == "mcp_approval_response":
            return message_of("tool", opaque=True)
        if not (key := _id_key(wire)) or kind in _PROGRAM:
            return message_of("assistant", opaque=True)  # the server ran it, and it holds its own result
        if kind.endswith("_output"):
            return message_of("tool", results=(_result(field(wire, key), wire),))
        given = field(wire, "arguments") if kind == "function_call" else wire.get(_arguments_key(wire), {})
        arguments = given if isinstance(given, str) else dumps(given)
        return message_of("assistant", calls=(Call(field(wire, key), str(wire.get("name") or kind), arguments, kind),))

    def links(self, wire: Wire) -> Links:
        kind, caller = wire.get("type"), wire.get("caller")
        offers = (
            wire.get("id") if kind == "mcp_approval_request" else None,
            wire.get("call_id") if kind == "program" or wire.get("async") else None,
        )
        refers = (
            wire.get("approval_request_id"),
            wire.get("call_id") if kind == "program_output" else None,
            caller.get("caller_id") if isinstance(caller, dict) else None,
        )
        return Links(_ids(offers), _ids(refers), needs_next=kind == "reasoning", compacts=kind == "compaction")

    def set_result(self, wire: Wire, slot: int, text: str, keep_media: bool) -> None:
        if wire["type"] == "shell_call_output":
            for number, run in enumerate(wire["output"]):
                run.update(stdout="" if number else text, stderr="")
        else:
            wire["output"] = with_text(wire["output"], text, "input_text", keep_media)

    def set_arguments(self, wire: Wire, slot: int, arguments: str) -> None:
        key = _arguments_key(wire)
        wire[key] = arguments if isinstance(wire[key], str) else json.loads(arguments)

    def set_ids(self, wire: Wire, message: Message) -> None:
        for part in message.calls + message.results:
            wire[_id_key(wire)] = part.id

    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        (call,) = calls
        if call.kind not in _UNANSWERED:
            raise Malformed(f"no words can stand in for the output of a {call.kind}. Add its output, or remove it")
        key = "id" if call.kind == "local_shell_call" else "call_id"
        return {"type": f"{call.kind}_output", key: call.id, **duplicate(_UNANSWERED[call.kind])}

    def tools(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        return [{"type": "function", **declare(function)} for function in functions] + builtin

    def request(self, spec: Spec, system: str, messages: list[Wire], tools: list[Wire], opaque: Sequence[Wire]) -> Wire:
        # `instructions` cannot carry a marker. But a message would pile up in a conversation that the server holds,
        # and be replaced by a compaction.
        held = spec.request.get("previous_response_id") or spec.request.get("conversation")
        lasts = not held and not any(wire.get("type") == "compaction" for wire in opaque)
        request: Wire = {"model": spec.model.name}
        if system and lasts and self.mark(spec, developer := {"role": "developer", "content": system}):
            messages.insert(0, developer)
        elif system:
            request["instructions"] = system
        request |= {"input": messages, "max_output_tokens": spec.reserve_output}
        return with_options(spec, request, tools, SDK_ARGUMENTS)

    def keeps_system(self, spec: Spec, wire: Wire, before: Message | None, after: Message | None) -> bool:
        if wire.get("type") == "compaction_trigger":
            return after is None
        return spec.model.known or "role" not in wire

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


def _arguments_key(wire: Wire) -> str:
    return next((key for key in _ARGUMENTS if key in wire), "")


def _ids(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(value for value in values if isinstance(value, str))


def _result(call_id: str, wire: Wire) -> Result:
    output = wire.get("output")
    if wire["type"] == "shell_call_output":
        streams = (run.get(stream) for run in blocks_of(wire, "output") for stream in ("stdout", "stderr"))
        return Result(call_id, "\n".join(str(text) for text in streams if text))
    if isinstance(output, str | list) and wire["type"].removesuffix("_output") in _UNANSWERED:
        return Result(call_id, *text_of(output))
    if wire["type"] == "function_call_output":
        raise Malformed("its `output` is not text or a list of parts. Serialise it with json.dumps")
    return Result(call_id, "", media=True, editable=False)  # such as a screenshot, which the API requires
