"""Gives LangChain's messages to the planner, and makes edited copies of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from assembler.integrations.outgoing import mended
from assembler.integrations.transcript import FrameworkHistory
from assembler.providers.langchain import (
    CALL_BLOCKS,
    REASONING,
    Block,
    as_block,
    blocks_in,
    calls_in,
    describe,
    media_in,
)
from assembler.providers.wire import apply_cut, read_enclosure
from assembler.values.messages import Edit, Message

M = TypeVar("M", bound=BaseMessage)

_UNSENT = {"artifact": None}  # A tool may leave anything there.


def history(messages: Sequence[BaseMessage]) -> FrameworkHistory:
    """The messages of an agent's state or of a request."""
    states = [[vars(message) | _UNSENT, message.model_extra] for message in messages]
    return FrameworkHistory(messages=messages, states=states, describe=_describe_at)


def _describe_at(messages: Sequence[BaseMessage], position: int) -> list[Message]:
    return [describe(messages[position])]


def edited(message: M, edit: Edit, ids: Sequence[str]) -> M:
    """The message with an edit and new ids, and without its flags."""
    extra = {key: value for key, value in message.additional_kwargs.items() if key not in ("pin", "compact")}
    fields: dict[str, Any] = {"content": message.content, "additional_kwargs": extra}
    if isinstance(message, ToolMessage):
        fields["tool_call_id"] = ids[0]
        fields["content"] = _edited_result(message, edit)
    elif isinstance(message, AIMessage):
        _set_call_ids(fields, message, ids)
        if edit.without_reasoning:
            _drop_reasoning(fields)
    elif edit.media_marker:
        words = [block for block in blocks_in(message) if media_in(block) is None]
        fields["content"] = [*words, as_block(edit.media_marker)]

    changes = {key: value for key, value in fields.items() if value != getattr(message, key)}
    if changes:
        message = message.model_copy(update=changes)
    repaired: M = mended(message, edit)
    return repaired


def _edited_result(message: ToolMessage, edit: Edit) -> str | list[Any]:
    if edit.cleared:
        return dict(edit.cleared)[0]
    if not edit.cut:
        return message.content
    attached = [block for block in blocks_in(message) if read_enclosure(block) or media_in(block)]
    words, attached = apply_cut(dict(edit.cut)[0], attached)
    if not attached:
        return words
    if not words.strip():
        return attached
    return [as_block(words), *attached]


def _set_call_ids(fields: dict[str, Any], message: AIMessage, ids: Sequence[str]) -> None:
    old_calls = calls_in(message)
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
    if isinstance(block, str) or block.get("type") not in CALL_BLOCKS:
        return block
    id_key = "call_id" if "call_id" in block else "id"
    new_id = new_ids.get(block.get(id_key))
    if new_id is None:
        return block
    return block | {id_key: new_id}


def _drop_reasoning(fields: dict[str, Any]) -> None:
    extra = fields["additional_kwargs"]
    for key in REASONING:
        if isinstance(extra.get(key), str):
            extra[key] = ""
    if isinstance(fields["content"], list):
        fields["content"] = [item for item in fields["content"] if as_block(item).get("type") not in REASONING]


def has_cache_marker(message: BaseMessage, keys: set[str]) -> bool:
    """Whether a block of the message already carries a cache marker under one of these keys."""
    if isinstance(message.content, str):
        return False
    return any(keys & block.keys() for block in blocks_in(message))
