"""Describes LangChain's messages, and makes edited copies of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from assembler.integrations.outgoing import mended
from assembler.integrations.transcript import FrameworkHistory, arguments_text
from assembler.providers.enclosures import read_enclosure
from assembler.providers.wire import apply_cut, dumps, optional_field
from assembler.values.messages import Call, Edit, Media, Message, Part, Reasoning, Result, Role, Text

M = TypeVar("M", bound=BaseMessage)
Block = dict[str, Any]

_ROLES: dict[str, Role] = {
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "assistant": "assistant",
    "tool": "tool",
    "ToolMessageChunk": "tool",
    "system": "system",
    "developer": "system",
}
# These blocks repeat what `tool_calls` holds.
_CALL_BLOCKS = ("tool_use", "tool_call", "invalid_tool_call", "function_call")
_REASONING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_DEFAULT_MIMES = {"image": "image/png", "audio": "audio/wav", "video": "video/mp4", "file": "application/pdf"}


def history(messages: Sequence[BaseMessage]) -> FrameworkHistory:
    """The messages of an agent's state or of a request."""
    return FrameworkHistory(messages=messages, states=[_state(message) for message in messages], describe=_describe_at)


def _state(message: BaseMessage) -> list[Any]:
    fields = vars(message)
    if "tool_calls" in fields:
        return [fields["content"], fields["additional_kwargs"], fields["tool_calls"], fields["invalid_tool_calls"]]
    call_id_or_role = fields.get("tool_call_id") or fields.get("role")
    return [fields["type"], fields["content"], fields["additional_kwargs"], call_id_or_role, fields["name"]]


def _describe_at(messages: Sequence[BaseMessage], position: int) -> list[Message]:
    return [describe(messages[position])]


def describe(message: BaseMessage) -> Message:
    """All that is needed to count a message, pair it and summarise it."""
    role = _role(message)
    extra = message.additional_kwargs
    reasoning = [_reasoning(extra[key]) for key in _REASONING if extra.get(key)]
    pinned = bool(extra.get("pin"))
    texts = []
    media = []
    for block in _blocks(message):
        kind = block.get("type")
        if kind == "text":
            texts.append(block.get("text", ""))
        elif kind in _REASONING:
            reasoning.append(_reasoning(block))
        elif kind not in _CALL_BLOCKS:
            file = read_enclosure(block) or _media(block)
            if file is None:
                texts.append(dumps(block))  # The provider bills it, whatever it is.
            else:
                media.append(file)
            if kind == "compaction":  # It stands for all that came before.
                pinned = True

    text = "\n".join(texts)
    if role == "tool":
        call = Call(getattr(message, "tool_call_id", ""), message.name or "tool", "")
        return Message(role, (Result(call.id, text, call=call).enclosing(media),), pinned=pinned)
    parts: list[Part] = [*reasoning, Text(text), *media]
    for given in _calls(message):
        parts.append(Call(given["id"] or "", given["name"] or "", arguments_text(given["args"] or {})))
    return Message(role, tuple(parts), pinned=pinned)


def _role(message: Any) -> Role:
    if message.type == "chat":
        return _ROLES.get(message.role, "user")
    return _ROLES.get(message.type, "user")


def _blocks(message: BaseMessage) -> list[Block]:
    if isinstance(message.content, str):
        return [as_block(message.content)]
    return [as_block(item) for item in message.content]


def as_block(item: str | Block) -> Block:
    """An item of a message's content, in its longer form."""
    if isinstance(item, str):
        return {"type": "text", "text": item}
    return item


def _media(block: Block) -> Media | None:
    standard: Any = HumanMessage([block]).content_blocks[0]
    if standard["type"] not in _DEFAULT_MIMES and block.get("type") != "media":
        return None
    return Media(
        mime=standard.get("mime_type") or block.get("mime_type") or _DEFAULT_MIMES.get(standard["type"], ""),
        data=standard.get("base64") or block.get("data") or "",
        url=standard.get("url") or "",
        name=_file_name(block, standard),
    )


def _file_name(block: Block, standard: Block) -> str:
    """Each provider's package looks for the name in a place of its own."""
    holders = (block, block.get("file"), block.get("metadata"), standard.get("extras"))
    names = [optional_field(holder, key) for holder in holders for key in ("filename", "title")]
    return next(filter(None, names), "")


def _reasoning(block: Any) -> Reasoning:
    if not isinstance(block, dict):
        return Reasoning(str(block))
    if isinstance(block.get("reasoning_content"), dict):
        block = block["reasoning_content"]
    block = {**block.get("extras", {}), **block}
    texts = [block.get(key) for key in ("thinking", "reasoning", "text")]
    texts += [summary.get("text") for summary in block.get("summary") or ()]
    return Reasoning(
        text="\n".join([text for text in texts if isinstance(text, str)]),
        sealed=block.get("signature") or block.get("encrypted_content") or block.get("data") or "",
    )


def _calls(message: BaseMessage) -> list[Any]:
    if isinstance(message, AIMessage):
        return [*message.tool_calls, *message.invalid_tool_calls]
    return []


def edited(message: M, edit: Edit, ids: Sequence[str]) -> M:
    """The message with an edit and new ids, and without its pin."""
    extra = {key: value for key, value in message.additional_kwargs.items() if key != "pin"}
    fields: dict[str, Any] = {"content": message.content, "additional_kwargs": extra}
    if isinstance(message, ToolMessage):
        fields["tool_call_id"] = ids[0]
        fields["content"] = _edited_result(message, edit)
    elif isinstance(message, AIMessage):
        _set_call_ids(fields, message, ids)
        if edit.without_reasoning:
            _drop_reasoning(fields)
    elif edit.media_marker:
        words = [block for block in _blocks(message) if _media(block) is None]
        fields["content"] = [*words, as_block(edit.media_marker)]

    changes = {key: value for key, value in fields.items() if value != getattr(message, key)}
    if changes:
        message = message.model_copy(update=changes)
    repaired: M = mended(message)
    return repaired


def _edited_result(message: ToolMessage, edit: Edit) -> str | list[Any]:
    if edit.cleared:
        return dict(edit.cleared)[0]
    if not edit.cut:
        return message.content
    attached = [block for block in _blocks(message) if read_enclosure(block) or _media(block)]
    words, attached = apply_cut(dict(edit.cut)[0], attached)
    if not attached:
        return words
    if not words.strip():
        return attached
    return [as_block(words), *attached]


def _set_call_ids(fields: dict[str, Any], message: AIMessage, ids: Sequence[str]) -> None:
    old_calls = _calls(message)
    new_calls = [_renamed_call(call, ids[slot]) for slot, call in enumerate(old_calls)]
    if new_calls == old_calls:
        return
    valid = len(message.tool_calls)
    fields["tool_calls"] = new_calls[:valid]
    fields["invalid_tool_calls"] = new_calls[valid:]
    for key in ("tool_calls", "function_call"):  # These are raw copies of the calls as they were.
        fields["additional_kwargs"].pop(key, None)
    if isinstance(message.content, list):
        new_ids = {old["id"]: new["id"] for old, new in zip(old_calls, new_calls, strict=True)}
        fields["content"] = [_renamed_block(block, new_ids) for block in message.content]


def _renamed_call(call: dict[str, Any], call_id: str) -> dict[str, Any]:
    if call["id"]:
        return call | {"id": call_id}
    return call


def _renamed_block(block: str | Block, new_ids: dict[str | None, str | None]) -> str | Block:
    if isinstance(block, str) or block.get("type") not in _CALL_BLOCKS:
        return block
    id_key = "call_id" if "call_id" in block else "id"
    new_id = new_ids.get(block.get(id_key))
    if new_id is None:
        return block
    return block | {id_key: new_id}


def _drop_reasoning(fields: dict[str, Any]) -> None:
    extra = fields["additional_kwargs"]
    for key in _REASONING:
        if isinstance(extra.get(key), str):
            extra[key] = ""
    if isinstance(fields["content"], list):
        fields["content"] = [item for item in fields["content"] if as_block(item).get("type") not in _REASONING]


def has_cache_marker(message: BaseMessage, cache_marker: Block) -> bool:
    """Whether a block of the message already carries a cache marker of this kind."""
    if isinstance(message.content, str):
        return False
    return any(cache_marker.keys() & block.keys() for block in _blocks(message))
