"""What a model says, and the response body in which each API says it."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass

from .rules.thinking import sign, unbound


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[tuple[str, dict]] = ()  # (tool name, arguments)
    thinking: str = ""
    prompt_tokens: int | None = None  # cached ones included; by default a quarter of the body's bytes
    cached_tokens: int = 0


def said(api, text, calls, thinking, number, *, body=None):
    """One model turn as history entries. `calls` holds (id, name, arguments), and `number` makes item ids unique."""
    if api == "openai-chat":
        return _chat_turn(text, calls)
    if api == "anthropic":
        return _anthropic_turn(text, calls, thinking, body)
    if api == "gemini":
        return _gemini_turn(text, calls, thinking, number)
    if api == "bedrock":
        return _bedrock_turn(text, calls, thinking, number)
    return _responses_turn(text, calls, thinking, number)


def _signature(number):
    return base64.urlsafe_b64encode(f"signature of turn {number:06}".encode()).decode()


def _chat_turn(text, calls):
    functions = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for id_, name, arguments in calls
    ]
    return [{"role": "assistant", "content": text or None} | ({"tool_calls": functions} if calls else {})]


def _anthropic_turn(text, calls, thinking, body):
    content = [sign(thinking, body)] if thinking else []
    content += [{"type": "text", "text": text}] if text.strip() else []
    content += [{"type": "tool_use", "id": id_, "name": name, "input": args} for id_, name, args in calls]
    return [{"role": "assistant", "content": content}]


def _bedrock_turn(text, calls, thinking, number):
    thought = {"reasoningText": {"text": thinking, "signature": _signature(number)}}
    content = [{"reasoningContent": thought}] if thinking else []
    content += [{"text": text}] if text.strip() else []
    content += [{"toolUse": {"toolUseId": id_, "name": name, "input": args}} for id_, name, args in calls]
    return [{"role": "assistant", "content": content}]


def _gemini_turn(text, calls, thinking, number):
    parts = [{"text": thinking, "thought": True}] if thinking else []
    parts += [{"text": text}] if text.strip() else []
    for k, (id_, name, arguments) in enumerate(calls):
        signature = {} if k else {"thoughtSignature": _signature(number)}
        parts.append({"functionCall": {"id": id_, "name": name, "args": arguments}} | signature)
    return [{"role": "model", "parts": parts}]


def _responses_turn(text, calls, thinking, number):
    opaque = _signature(number)
    items, tag = [], f"{number}_after_rs_{number}" if thinking else number
    if thinking:
        summary = [{"type": "summary_text", "text": thinking}]
        items.append({"type": "reasoning", "id": f"rs_{number}", "summary": summary, "encrypted_content": opaque})
    if text.strip():
        parts = [{"type": "output_text", "text": text, "annotations": []}]
        items.append(
            {"type": "message", "id": f"msg_{tag}", "role": "assistant", "status": "completed", "content": parts}
        )
    for k, (id_, name, arguments) in enumerate(calls):
        call = {"call_id": id_, "name": name, "arguments": json.dumps(arguments)}
        items.append({"type": "function_call", "id": f"fc_{k}_{tag}"} | call)
    return items


def response(api, body, reply, number):
    """The response body that answers the request `body` with `reply`."""
    calls = [(f"call_{number}_{k}", name, arguments) for k, (name, arguments) in enumerate(reply.calls)]
    turn = said(api, reply.text, calls, reply.thinking, number, body=body)
    prompt = len(json.dumps(body)) // 4 if reply.prompt_tokens is None else reply.prompt_tokens
    cached, output = reply.cached_tokens, len(json.dumps(turn)) // 4
    if api == "gemini":
        return {
            "modelVersion": body["model"],
            "candidates": [{"index": 0, "content": turn[0], "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": prompt,
                "cachedContentTokenCount": cached,
                "candidatesTokenCount": output,
                "totalTokenCount": prompt + output,
            },
        }
    if api == "bedrock":
        return {
            "output": {"message": turn[0]},
            "stopReason": "tool_use" if calls else "end_turn",
            "usage": {
                "inputTokens": prompt - cached,
                "cacheReadInputTokens": cached,
                "outputTokens": output,
                "totalTokens": prompt + output,
            },
        }
    head = {"id": f"reply_{number}", "model": body["model"]}
    if api == "anthropic":
        dropped = {"type": "thinking_dropped", "reason": "prefix_binding_mismatch"}
        return {
            **head,
            **turn[0],
            "type": "message",
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "input_transformations": [dropped | {"path": path} for path in unbound(body)],
            "usage": {
                "input_tokens": prompt - cached,
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": cached,
                "output_tokens": output,
            },
        }
    details = {"cached_tokens": cached, "cache_write_tokens": 0}
    if api == "openai-chat":
        return {
            **head,
            "object": "chat.completion",
            "created": 0,
            "choices": [{"index": 0, "message": turn[0], "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {
                "prompt_tokens": prompt,
                "prompt_tokens_details": details,
                "completion_tokens": output,
                "total_tokens": prompt + output,
            },
        }
    return {
        **head,
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "output": turn,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": body.get("tools", []),
        "usage": {
            "input_tokens": prompt,
            "input_tokens_details": details,
            "output_tokens": output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": prompt + output,
        },
    }
