"""Describes LangChain's messages, and makes changed copies of them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from assembler.integrations.pieces import Change, Media, Piece, Use, mended
from assembler.integrations.transcript import Messages
from assembler.providers.wire import dumps, with_text
from assembler.values.messages import Role, Wire
from assembler.values.plain import parsed

M = TypeVar("M", bound=BaseMessage)

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("ai", "AIMessageChunk", "assistant"), "assistant"),
    **dict.fromkeys(("tool", "ToolMessageChunk"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}
# A provider's blocks repeat what `tool_calls` holds, each with its own key for the arguments.
_CALLS = {"tool_use": "input", "tool_call": "args", "invalid_tool_call": "args", "function_call": "arguments"}
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_MIMES = {"image": "image/png", "audio": "audio/wav", "video": "video/mp4", "file": "application/pdf"}


def history(messages: Sequence[BaseMessage]) -> Messages:
    states = [
        [f["type"], f["content"], f["additional_kwargs"], f.get("tool_call_id") or f.get("role"), f["name"]]
        if "tool_calls" not in f
        else [f["content"], f["additional_kwargs"], f["tool_calls"], f["invalid_tool_calls"]]
        for f in map(vars, messages)
    ]
    return Messages(messages[0].id if messages else None, states, lambda at: [described(messages[at])])


def described(message: Any) -> Piece:
    role = _ROLES.get(message.role if message.type == "chat" else message.type, "user")
    content, extra = message.content, message.additional_kwargs
    calls: list[Use] = []
    if role == "tool":
        calls = [(getattr(message, "tool_call_id", ""), message.name or "tool", None)]
    elif isinstance(message, AIMessage):
        calls = [(call["id"] or "", call["name"] or "", call["args"] or {}) for call in _calls(message)]
    return _from_blocks(role, [content] if isinstance(content, str) else content, calls, extra)


def _from_blocks(role: Role, blocks: list[Any], calls: list[Use], extra: Wire) -> Piece:
    texts, media, pinned = [], [], bool(extra.get("pin"))
    thoughts = [_thought(extra[key]) for key in _THOUGHTS if extra.get(key)]
    for block in blocks:
        kind = "" if isinstance(block, str) else block.get("type")
        if kind in ("", "text"):
            texts.append(block.get("text", "") if kind else block)
        elif kind in _THOUGHTS:
            thoughts.append(_thought(block))
        elif kind not in _CALLS:
            standard: Any = HumanMessage([block]).content_blocks[0]
            if standard["type"] in _MIMES or kind == "media":
                data = standard.get("base64") or block.get("data") or ""
                mime = standard.get("mime_type") or block.get("mime_type") or _MIMES.get(standard["type"], "")
                media.append(Media(mime, data, standard.get("url") or ""))
            else:
                texts.append(dumps(block))  # the provider bills it, whatever it is
                pinned = pinned or kind == "compaction"  # it stands for all that came before
    return Piece(role, "\n".join(texts), calls, media, thoughts, pinned)


def _thought(block: Any) -> tuple[str, str]:
    if not isinstance(block, dict):
        return str(block), ""
    if isinstance(block.get("reasoning_content"), dict):
        block = block["reasoning_content"]
    block = {**block.get("extras", {}), **block}
    parts = [block.get(key) for key in ("thinking", "reasoning", "text")]
    parts += [part.get("text") for part in block.get("summary") or ()]
    sealed = block.get("signature") or block.get("encrypted_content") or block.get("data") or ""
    return "\n".join([part for part in parts if isinstance(part, str)]), sealed


def _calls(message: AIMessage) -> list[Any]:
    return [*message.tool_calls, *message.invalid_tool_calls]


def changed(message: M, change: Change) -> M:
    content, extra = message.content, {key: value for key, value in message.additional_kwargs.items() if key != "pin"}
    update: Wire = {}
    if isinstance(message, ToolMessage):
        update["tool_call_id"] = change.ids[0]
        if change.result is not None:
            kept = (
                [block for block in content if described(HumanMessage([block])).media] if type(content) is list else []
            )
            content = with_text(kept, change.result, "text", change.keeps_media)
    elif isinstance(message, AIMessage):
        old = _calls(message)
        new = [_call(call, change.ids[slot], change.arguments.get(slot)) for slot, call in enumerate(old)]
        if new != old:
            valid = len(message.tool_calls)
            update |= {"tool_calls": new[:valid], "invalid_tool_calls": new[valid:]}
            for key in ("tool_calls", "function_call"):  # raw copies of the calls as they were
                extra.pop(key, None)
            if isinstance(content, list):
                by_id = {before["id"]: after for before, after in zip(old, new, strict=True)}
                content = [_call_block(block, by_id) for block in content]
        if not change.keeps_reasoning:
            extra |= {key: "" for key in _THOUGHTS if isinstance(extra.get(key), str)}
            if isinstance(content, list):
                content = [block for block in content if isinstance(block, str) or block.get("type") not in _THOUGHTS]
    fields = update | {"content": content, "additional_kwargs": extra}
    fields = {key: value for key, value in fields.items() if value != getattr(message, key)}
    return mended(message.model_copy(update=fields) if fields else message)


def _call(call: Any, id: str, arguments: str | None) -> Any:
    if arguments is None:
        return call | {"id": id if call["id"] else call["id"]}
    return call | {"id": id, "args": parsed(arguments) if isinstance(call["args"], dict) else arguments}


def _call_block(block: Any, by_id: dict[str, Any]) -> Any:
    if isinstance(block, str) or block.get("type") not in _CALLS:
        return block
    id_key, key = "call_id" if "call_id" in block else "id", _CALLS[block["type"]]
    if (call := by_id.get(block.get(id_key))) is None:
        return block
    is_text = key == "arguments" and not isinstance(call["args"], str)
    block = block | {id_key: call["id"], key: json.dumps(call["args"], ensure_ascii=False) if is_text else call["args"]}
    block.pop("partial_json", None)  # a stream leaves the arguments here too
    return block


def has_marker(message: BaseMessage) -> bool:
    return not isinstance(message.content, str) and any(
        "cache_control" in b for b in message.content if type(b) is dict
    )


def with_marker(message: M, marker: Wire) -> M:
    """A copy with Anthropic's cache marker on its last text."""
    content = [message.content] if isinstance(message.content, str) else message.content
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
    for at in reversed(range(len(blocks))):
        if blocks[at].get("type") == "text" and blocks[at].get("text", "").strip():
            blocks[at] = blocks[at] | {"cache_control": marker}
            return message.model_copy(update={"content": blocks})
    return message
