"""OpenAI Chat Completions, and the many servers that copy it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from assembler.providers.codec import (
    NO_RESULT,
    Codec,
    Malformed,
    blocks_of,
    field,
    mapping_in,
    mark_last,
    message_of,
    options_of,
    refused,
    text_of,
    with_text,
)
from assembler.values.messages import Call, Message, Result, Role, Wire
from assembler.values.spec import Spec
from assembler.values.tools import Function

BREAKPOINT = "prompt_cache_breakpoint"
ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_REASONING = ("reasoning_content", "reasoning")  # not OpenAI's, but common among compatible servers
_MARKABLE = ("text", "image_url", "input_audio", "file")

# What the SDK's two create calls take by name, other than what is assembled.
SHARED_ARGUMENTS = frozenset(
    {"metadata", "moderation", "parallel_tool_calls", "prompt_cache_key", "prompt_cache_options", "safety_identifier"}
    | {"prompt_cache_retention", "service_tier", "store", "stream", "stream_options", "temperature", "tool_choice"}
    | {"top_logprobs", "top_p", "user"}
)
SDK_ARGUMENTS = SHARED_ARGUMENTS | (
    {"audio", "frequency_penalty", "function_call", "logit_bias", "logprobs", "modalities", "n", "prediction", "seed"}
    | {"presence_penalty", "reasoning_effort", "response_format", "stop", "verbosity", "web_search_options"}
)


class OpenAIChat(Codec):
    api = "openai-chat"
    markers = 3  # the server adds a fourth at the end

    def tidy(self, wire: Wire) -> str | None:
        for block in blocks_of(wire):
            field(block, "type")
            block.pop(BREAKPOINT, None)
        if wire.get("tool_calls") == []:
            del wire["tool_calls"]
        # What the SDK adds to a reply, and the API does not take back.
        wire.pop("parsed", None)
        for _, body, _ in _calls(wire):
            body.pop("parsed_arguments", None)
        if isinstance(wire.get("audio"), dict) and wire.get("role") == "assistant":
            wire["audio"] = {"id": field(wire["audio"], "id")}
        if wire.get("role") == "tool" and wire.get("content") in (None, []):
            wire["content"] = ""
            return "it had no content, which the API refuses"
        return None

    def read(self, wire: Wire) -> Message | None:
        role = field(wire, "role")
        text, opaque = text_of(wire.get("content"))
        if role in ("tool", "function"):
            answers = field(wire, "tool_call_id" if role == "tool" else "name")
            return message_of("tool", results=(Result(answers, text, opaque),))
        if role not in ROLES:
            raise Malformed("its role is not one that this API has. Use system, developer, user, assistant or tool")
        calls = tuple(
            Call(call_id, field(body, "name"), field(body, "input" if "input" in body else "arguments"), kind)
            for call_id, body, kind in _calls(wire)
        )
        if calls and role != "assistant":
            raise Malformed(f"it holds calls, but its role is {role!r}. Use assistant")
        if wire.get("content") in (None, []) and not (calls or wire.get("audio") or wire.get("refusal")):
            return None
        reasoning = next((wire[key] for key in _REASONING if wire.get(key) and isinstance(wire[key], str)), None)
        return message_of(ROLES[role], text, calls, (), reasoning, opaque)

    def set_result(self, wire: Wire, slot: int, text: str, keep_media: bool) -> None:
        wire["content"] = with_text(wire.get("content"), text, "text", keep_media)

    def set_arguments(self, wire: Wire, slot: int, arguments: str) -> None:
        body = _calls(wire)[slot][1]
        body["input" if "input" in body else "arguments"] = arguments

    def drop_reasoning(self, wire: Wire) -> None:
        # Servers that replay reasoning want the key on every message with calls, so only its text goes.
        wire.update({key: "" for key in _REASONING if isinstance(wire.get(key), str)})

    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        (call,) = calls
        if call.kind == "function_call":
            return {"role": "function", "name": call.name, "content": NO_RESULT}
        return {"role": "tool", "tool_call_id": call.id, "content": NO_RESULT}

    def tools(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        return [{"type": "function", "function": declare(function)} for function in functions] + builtin

    def request(self, spec: Spec, system: str, messages: list[Wire], tools: list[Wire], opaque: Sequence[Wire]) -> Wire:
        if system:
            messages.insert(0, {"role": "system", "content": system})
            self.mark(spec, messages[0])
        # Compatible servers know only the older name of the output limit.
        limit = "max_completion_tokens" if spec.model.known else "max_tokens"
        request: Wire = {"model": spec.model.name, "messages": messages, limit: spec.reserve_output}
        if tools and spec.model.tools_need_no_reasoning:
            request["reasoning_effort"] = "none"
            if spec.request.get("reasoning_effort") not in (None, "none"):
                message = f"On this API, {spec.model.name} takes tools only with no reasoning."
                raise refused(spec, "reasoning_effort", message, "Remove it, or set `api: openai-responses`.")
        request = with_options(spec, request, tools, SDK_ARGUMENTS)
        if not tools and request.get("tool_choice") in (None, "auto", "none"):  # the API takes neither without tools
            request = {key: each for key, each in request.items() if key not in ("tool_choice", "parallel_tool_calls")}
        return request

    def mark(self, spec: Spec, wire: Wire) -> bool:
        if not (spec.cache and spec.model.breakpoints):
            return False
        marker = {BREAKPOINT: {"mode": "explicit"}}
        return mark_last(wire, "content", "text", lambda block: block.get("type") in _MARKABLE, marker)


def declare(function: Function) -> Wire:
    known = {"name": function.name, "description": function.description, "parameters": function.schema}
    return {key: value for key, value in known.items() if value is not None} | function.extras


def with_options(spec: Spec, request: Wire, tools: list[Wire], named: frozenset[str]) -> Wire:
    """Add what both of OpenAI's APIs take in the same form."""
    if tools:
        request["tools"] = tools
    request.update(options_of(spec, named))
    if spec.model.breakpoints and (spec.cache_ttl or not spec.cache):
        # Explicit mode with no markers is the only way not to pay for cache writes.
        options = {"ttl": spec.cache_ttl} if spec.cache else {"mode": "explicit"}
        request["prompt_cache_options"] = options | mapping_in(spec, request, "prompt_cache_options")
    return request


def _calls(wire: Wire) -> list[tuple[str, Wire, str]]:
    """The id, the body and the kind of each call. A legacy function call is answered by name."""
    if legacy := wire.get("function_call"):
        return [(field(legacy, "name"), legacy, "function_call")]
    calls = wire.get("tool_calls") or []
    if not isinstance(calls, list):
        raise Malformed("its `tool_calls` is not a list. Pass the message as the provider returned it")
    found = [(field(call, "id"), call.get("function") or call.get("custom"), "") for call in calls]
    if not all(isinstance(body, dict) for _, body, _ in found):
        raise Malformed("one of its calls has no `function`. Pass the message as the provider returned it")
    return found
