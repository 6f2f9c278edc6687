"""Decodes LangChain's messages. It is imported only when one is met, so LangChain stays optional."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from assembler.providers.wire import arguments_text, dumps, optional_field, read_enclosure
from assembler.values.messages import Call, Flags, Media, Message, Part, Reasoning, Result, Role, Text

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
CALL_BLOCKS = ("tool_use", "tool_call", "invalid_tool_call", "function_call")
REASONING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_DEFAULT_MIMES = {"image": "image/png", "audio": "audio/wav", "video": "video/mp4", "file": "application/pdf"}


def describe(message: BaseMessage) -> Message:
    """All that is needed to count a message, pair it and summarise it."""
    role = _role(message)
    extra = message.additional_kwargs
    reasoning = [_reasoning(extra[key]) for key in REASONING if extra.get(key)]
    pinned, compact = Flags.taken_from(dict(extra))
    texts = []
    media = []
    for block in blocks_in(message):
        kind = block.get("type")
        if kind == "text":
            texts.append(block.get("text", ""))
        elif kind in REASONING:
            reasoning.append(_reasoning(block))
        elif kind not in CALL_BLOCKS and "cachePoint" not in block:
            file = read_enclosure(block) or media_in(block)
            if file is None:
                texts.append(dumps(block))  # The provider bills it, whatever it is.
            else:
                media.append(file)
            if kind == "compaction":  # It stands for all that came before.
                pinned = True

    text = "\n".join(texts)
    if role == "tool":
        call = Call(getattr(message, "tool_call_id", ""), message.name or "tool", "")
        failed = getattr(message, "status", "") == "error"
        return Message(
            role, (Result(call.id, text, failed=failed, call=call).enclosing(media),), pinned=pinned, compact=compact
        )
    parts: list[Part] = [*reasoning, Text(text), *media]
    for given in calls_in(message):
        parts.append(Call(given["id"] or "", given["name"] or "", arguments_text(given["args"] or {})))
    speaker = message.name if role == "user" else ""
    return Message(role, tuple(parts), speaker=speaker or "", pinned=pinned, compact=compact)


def _role(message: Any) -> Role:
    if message.type == "chat":
        return _ROLES.get(message.role, "user")
    return _ROLES.get(message.type, "user")


def blocks_in(message: BaseMessage) -> list[Block]:
    """A message's content, as blocks."""
    if isinstance(message.content, str):
        return [as_block(message.content)]
    return [as_block(item) for item in message.content]


def as_block(item: str | Block) -> Block:
    """An item of a message's content, in its longer form."""
    if isinstance(item, str):
        return {"type": "text", "text": item}
    return item


def media_in(block: Block) -> Media | None:
    """The image or file that a block holds, in any provider's form."""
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


def calls_in(message: BaseMessage) -> list[Any]:
    """A message's calls, with those whose arguments could not be parsed."""
    if isinstance(message, AIMessage):
        return [*message.tool_calls, *message.invalid_tool_calls]
    return []
