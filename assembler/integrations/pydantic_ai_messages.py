"""Describes pydantic-ai's messages, and makes edited copies of their parts.

A response is described as one message. A request holds results, prompts and records side by side, so each of its
parts is described as a message of its own.
"""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

from pydantic_ai import messages as m

from assembler.integrations.outgoing import Kept, mended
from assembler.integrations.transcript import FrameworkHistory
from assembler.providers.wire import arguments_text, is_text
from assembler.values.messages import Call, Edit, Enclosure, Flags, Media, Message, Part, Reasoning, Result, Text

_UNSENT = {"metadata": None}  # A tool may leave anything there.

# Asking a URL for its type raises when its name does not say.
_URL_MIMES = {
    "image-url": "image/png",
    "audio-url": "audio/wav",
    "video-url": "video/mp4",
    "document-url": "application/pdf",
}


def history(messages: Sequence[m.ModelMessage]) -> FrameworkHistory:
    """The messages of a run or of a request."""
    states = []
    for message in messages:
        parts = [vars(part) | _UNSENT for part in message.parts]
        states.append(vars(message) | {"parts": parts})
    return FrameworkHistory(messages=messages, states=states, describe=_describe)


def _describe(messages: Sequence[m.ModelMessage], position: int) -> list[Message]:
    message = messages[position]
    if not message.parts:
        return []
    if message.kind == "response":
        described = [_describe_response(message)]
    else:
        parts = _in_sent_order(message)
        described = [_describe_request_part(part, f"{position}.{index}") for index, part in enumerate(parts)]
    if message.metadata:
        return [entry.flagged(Flags.taken_from(dict(message.metadata))) for entry in described]
    return described


def _in_sent_order(request: m.ModelRequest) -> Sequence[Any]:
    """The framework sends a request's results before its other parts."""
    if len(request.parts) == 1:
        return request.parts
    return sorted(request.parts, key=lambda part: not _is_result(part))


def _is_result(part: Any) -> bool:
    if part.part_kind == "retry-prompt":
        return part.tool_name is not None
    return isinstance(part, m.ToolReturnPart)


def _describe_response(response: m.ModelResponse) -> Message:
    parts: list[Part] = []
    for part in response.parts:
        if isinstance(part, m.ToolCallPart):
            parts.append(Call(part.tool_call_id, part.tool_name, arguments_text(part.args or {})))
        elif isinstance(part, m.ThinkingPart):
            parts.append(Reasoning(part.content, sealed=part.signature or ""))
        else:
            text, media = _text_and_media(part)
            parts += [Text(text), *media]
    compacts = any(isinstance(part, m.CompactionPart) for part in response.parts)
    return Message("assistant", tuple(parts), pinned=compacts)


def _describe_request_part(part: Any, place: str) -> Message:
    text, media = _text_and_media(part)
    if _is_result(part):
        call = Call(part.tool_call_id, part.tool_name, "")
        failed = part.part_kind == "retry-prompt" or part.outcome != "success"
        return Message("tool", (Result(call.id, text, failed=failed, call=call).enclosing(media),))
    if isinstance(part, m.SystemPromptPart):
        return Message("system", (Text(text),))
    is_record = part.part_kind.endswith(("-delta", "-baseline", "compaction"))
    if is_record or isinstance(part, m.StatePart | m.InstructionCapabilityPart):
        # Later turns depend on it. Its place keeps it from being taken for a repeat.
        return Message("system", (Text(f"[{part.part_kind} {place}] {text}"), *media), pinned=True)
    return Message("user", (Text(text), *media))


def _text_and_media(part: Any) -> tuple[str, tuple[Media | Enclosure, ...]]:
    content = _content(part)
    if not isinstance(content, list | tuple):
        content = [content]
    texts = []
    media: list[Media | Enclosure] = []
    for item in content:
        if isinstance(item, str):
            texts.append(item)
        elif isinstance(item, m.TextContent):
            texts.append(item.content)
        elif isinstance(item, m.BinaryContent):
            media.append(_enclosure(item) or Media(item.media_type, data=item.data, name=item.identifier))
        elif m.is_multi_modal_content(item):
            mime = _URL_MIMES.get(item.kind) or item.media_type
            media.append(Media(mime, url=getattr(item, "url", None) or getattr(item, "file_id", "")))
    return "\n".join(texts), tuple(media)


def _enclosure(file: Any) -> Enclosure | None:
    if not (isinstance(file, m.BinaryContent) and is_text(file.media_type)):
        return None
    text = file.data.decode("utf-8-sig", errors="replace")
    if not text.strip():
        return None
    return Enclosure(text, name=file.identifier, kind=file.media_type)


def _content(part: Any) -> Any:
    """What the model gets from a part of any kind, as one item or a list of them."""
    if isinstance(part, m.BaseToolReturnPart):
        if type(part.content) is str and part.outcome == "success":
            return part.content
        return [part.model_response_str(), *part.files]
    if isinstance(part, m.BaseToolCallPart):
        return [part.tool_name, part.args_as_json_str()]
    if part.part_kind in ("retry-feedback", "retry-prompt"):
        return part.model_response()
    if isinstance(part, m.SpeechPart):
        return [part.transcript, part.audio]
    if isinstance(part, m.CompactionPart):
        return [part.content, part.encrypted_content]
    if isinstance(part, m.CapabilityPart):
        return part.model_content()
    return getattr(part, "content", None)


def kept_parts(message: m.ModelMessage, kept: Kept) -> Sequence[Any]:
    """The parts of a message that are sent."""
    if message.kind == "response":
        if kept.edit is None:
            return message.parts
        return _edited_response(message, kept.edit, kept.ids)
    part = _in_sent_order(message)[kept.part]
    if kept.edit is None:
        return [part]
    if _is_result(part):
        part = _edited_result(part, kept.edit, kept.ids[0])
    elif kept.edit.media_marker and isinstance(part, m.UserPromptPart):
        words = [item for item in part.content if not m.is_multi_modal_content(item)]
        part = copy.copy(part)
        part.content = [*words, kept.edit.media_marker]
    return [mended(part, kept.edit)]


def _edited_response(response: m.ModelResponse, edit: Edit, ids: Sequence[str]) -> list[Any]:
    parts = []
    slot = 0
    for part in response.parts:
        if isinstance(part, m.ToolCallPart):
            parts.append(_with_fields(part, tool_call_id=ids[slot]))
            slot += 1
        elif not (edit.without_reasoning and isinstance(part, m.ThinkingPart)):
            parts.append(part)
    return [mended(part, edit) for part in parts]


def _edited_result(part: Any, edit: Edit, call_id: str) -> Any:
    if edit.cleared:
        return _with_fields(part, tool_call_id=call_id, content=dict(edit.cleared)[0])
    if not edit.cut:
        return _with_fields(part, tool_call_id=call_id)
    cut = dict(edit.cut)[0]
    words, *documents = (Enclosure(cut),) if isinstance(cut, str) else cut
    text = words.text
    files = []
    for file in getattr(part, "files", ()):
        if _enclosure(file) is None:
            files.append(file)
        elif documents:
            data = documents.pop(0).text.encode()
            files.append(dataclasses.replace(file, data=data, _identifier=file.identifier))
    if files:
        return _with_fields(part, tool_call_id=call_id, content=[text, *files])
    return _with_fields(part, tool_call_id=call_id, content=text)


def _with_fields(part: Any, **fields: Any) -> Any:
    """A copy with these fields, or the part itself if its id is all that they hold and it is the same."""
    if fields == {"tool_call_id": part.tool_call_id}:
        return part
    changed = copy.copy(part)
    vars(changed).update(fields)
    return changed
