"""OpenAI Chat Completions, and the many servers that copy it."""

from __future__ import annotations

from collections.abc import Iterable

from assembler.items import Call, Message, Result, Role
from assembler.plain import duplicate
from assembler.providers.dialect import (
    NO_RESULT,
    Dialect,
    Function,
    Malformed,
    Wire,
    blocks_of,
    field,
    mark_last,
    text_of,
    with_text,
)
from assembler.spec import Spec

BREAKPOINT = "prompt_cache_breakpoint"
ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_REASONING = ("reasoning_content", "reasoning")  # not OpenAI's, but common among compatible servers
_MARKABLE = ("text", "image_url", "input_audio", "file")


class OpenAIChat(Dialect):
    api = "openai-chat"
    markers = 3  # the server adds a fourth at the end

    def tidy(self, wire: Wire) -> str | None:
        for block in blocks_of(wire):
            block.pop(BREAKPOINT, None)
        if wire.get("tool_calls") == []:
            del wire["tool_calls"]
        return None

    def read(self, wire: Wire) -> Message | None:
        role = field(wire, "role")
        text, opaque = text_of(wire.get("content"))
        if role in ("tool", "function"):
            answers = field(wire, "tool_call_id" if role == "tool" else "name")
            return Message("tool", results=(Result(answers, text, opaque),))
        if role not in ROLES:
            raise Malformed(f"its role is {role!r}. Use system, developer, user, assistant or tool")
        calls = tuple(
            Call(call_id, field(body, "name"), field(body, "input" if "input" in body else "arguments"))
            for call_id, body in _calls(wire)
        )
        if wire.get("content") in (None, []) and not (calls or wire.get("audio") or wire.get("refusal")):
            return None
        reasoning = next((wire[key] for key in _REASONING if wire.get(key) and isinstance(wire[key], str)), None)
        return Message(ROLES[role], text, calls, (), reasoning, opaque)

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
        return {"role": "tool", "tool_call_id": call.id, "content": NO_RESULT}

    def tools(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        return [{"type": "function", "function": declare(function)} for function in functions] + builtin

    def request(self, spec: Spec, system: str, messages: list[Wire], tools: list[Wire]) -> Wire:
        if system:
            messages.insert(0, {"role": "system", "content": system})
            self.mark(spec, messages[0])
        request = {"model": spec.model.name, "messages": messages}
        # Compatible servers know only the older name of the output limit.
        request["max_completion_tokens" if spec.model.known else "max_tokens"] = spec.reserve_output  # type: ignore[assignment]
        return with_options(spec, request, tools, no_reasoning=spec.model.tools_need_no_reasoning)

    def mark(self, spec: Spec, wire: Wire) -> bool:
        if not (spec.cache and spec.model.breakpoints):
            return False
        marker = {BREAKPOINT: {"mode": "explicit"}}
        return mark_last(wire, "content", "text", lambda block: block.get("type") in _MARKABLE, marker)


def declare(function: Function) -> Wire:
    known = {"name": function.name, "description": function.description, "parameters": function.schema}
    return {key: value for key, value in known.items() if value is not None} | function.extras


def with_options(spec: Spec, request: Wire, tools: list[Wire], no_reasoning: bool = False) -> Wire:
    """Add what both of OpenAI's APIs take in the same form."""
    if tools:
        request["tools"] = tools
        if no_reasoning:
            request["reasoning_effort"] = "none"
    request.update(duplicate(dict(spec.request)))
    if spec.model.breakpoints and (spec.cache_ttl or not spec.cache):
        # Explicit mode with no markers is the only way not to pay for cache writes.
        options = {"ttl": spec.cache_ttl} if spec.cache else {"mode": "explicit"}
        request["prompt_cache_options"] = options | request.get("prompt_cache_options", {})
    return request


def _calls(wire: Wire) -> list[tuple[str, Wire]]:
    """The id and the body of each call. A legacy function call is answered by name."""
    if legacy := wire.get("function_call"):
        return [(field(legacy, "name"), legacy)]
    calls = wire.get("tool_calls") or []
    if not isinstance(calls, list):
        raise Malformed("its `tool_calls` is not a list. Pass the message as the provider returned it")
    return [(field(call, "id"), call.get("function") or call.get("custom") or {}) for call in calls]
