"""Writes pieces in the format of the spec's API, so that they are counted as that provider bills them."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from assembler.integrations.pieces import Media, Piece
from assembler.values.messages import Wire
from assembler.values.plain import parsed

_dumps = json.JSONEncoder(ensure_ascii=False, default=str).encode


def stand_ins(api: str, pieces: Sequence[Piece], start: int) -> tuple[list[Wire], list[range]]:
    """The messages for the pieces from `start` on, and for each the pieces that it stands for."""
    write, results_key = _WRITERS[api]
    wires: list[Wire] = []
    owners: list[range] = []
    for end, (piece, following) in enumerate(pairwise([*pieces[start:], _END]), start + 1):
        if following.joins or (results_key and piece.role == "tool" == following.role):
            continue
        group = pieces[start:end]
        written: list[Wire]
        if results_key and piece.role == "tool":
            written = [{"role": "user", results_key: [write(each)[0][results_key][0] for each in group]}]
        else:
            written = write(_reply(group) if len(group) > 1 else piece)
        if any(each.pinned for each in group):
            written[-1]["pin"] = True
        wires += written
        owners += [range(start, end)] * len(written)
        start = end
    return wires, owners


def _reply(pieces: Sequence[Piece]) -> Piece:
    return Piece(
        "assistant",
        "\n".join([piece.text for piece in pieces if piece.text]),
        [call for piece in pieces for call in piece.calls],
        [media for piece in pieces for media in piece.media],
        [thought for piece in pieces for thought in piece.thoughts],
    )


def _chat(piece: Piece) -> list[Wire]:
    role, text, calls, media, thoughts, _, _ = piece
    wire: Wire = {"role": role, "content": _content(text, "text", media, _chat_media) if media else text}
    if role == "tool":
        wire["tool_call_id"] = calls[0][0]
    elif calls:
        wire["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": _as_text(arguments)}}
            for id, name, arguments in calls
        ]
    if thoughts:
        wire["reasoning_content"] = "\n".join([readable or sealed for readable, sealed in thoughts])
    return [wire]


def _responses(piece: Piece) -> list[Wire]:
    role, text, calls, media, thoughts, _, _ = piece
    content = _content(text, "input_text", media, _responses_media) if media else text
    if role == "tool":
        return [{"type": "function_call_output", "call_id": calls[0][0], "output": content}]
    wires: list[Wire] = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": readable}], "encrypted_content": sealed}
        for readable, sealed in thoughts
    ]
    if content or not calls:
        wires.append({"role": role, "content": content})
    for id, name, arguments in calls:
        wires.append({"type": "function_call", "call_id": id, "name": name, "arguments": _as_text(arguments)})
    return wires


def _anthropic(piece: Piece) -> list[Wire]:
    role, text, calls, media, thoughts, _, _ = piece
    if role == "tool":
        content = _content(text, "text", media, _anthropic_media) if media else text
        return [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": calls[0][0], "content": content}]}]
    blocks: list[Wire] = [
        {"type": "thinking", "thinking": readable, "signature": sealed}
        if readable
        else {"type": "redacted_thinking", "data": sealed}
        for readable, sealed in thoughts
    ]
    blocks += _content(text, "text", media, _anthropic_media)
    for id, name, arguments in calls:
        blocks.append({"type": "tool_use", "id": id, "name": name, "input": _as_object(arguments)})
    return [{"role": role, "content": blocks}]


def _gemini(piece: Piece) -> list[Wire]:
    role, text, calls, media, thoughts, _, _ = piece
    files = [_block(each, _gemini_media) for each in media]
    if role == "tool":
        answer = {"id": calls[0][0], "name": calls[0][1], "response": {"output": text}}
        return [{"role": "user", "parts": [{"function_response": answer | {"parts": files} if files else answer}]}]
    parts: list[Wire] = [{"text": readable, "thought": True} for readable, _ in thoughts if readable]
    parts += [{"text": text}, *files] if text else files
    parts += [{"function_call": {"id": id, "name": name, "args": _as_object(args)}} for id, name, args in calls]
    if parts and (sealed := "".join([sealed for _, sealed in thoughts])):
        parts[-1] = parts[-1] | {"thought_signature": sealed}
    return [{"role": "model" if role == "assistant" else role, "parts": parts}]


def _content(text: str, kind: str, media: Sequence[Media], write: Callable[[str, str, str], Wire]) -> list[Wire]:
    blocks = [{"type": kind, "text": text}] if text and not text.isspace() else []
    return blocks + [_block(each, write) for each in media] if media else blocks


def _block(media: Media, write: Callable[[str, str, str], Wire]) -> Wire:
    mime, data, url = media
    if url.startswith("data:"):
        header, _, data = url.partition(",")
        mime, url = header.removeprefix("data:").partition(";")[0], ""
    return write(mime, data if isinstance(data, str) else base64.b64encode(data).decode(), url)


def _chat_media(mime: str, data: str, url: str) -> Wire:
    if mime.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": f"data:{mime};base64,{data}" if data else url}}
    if mime.startswith("audio/") and data:
        return {"type": "input_audio", "input_audio": {"data": data, "format": mime.removeprefix("audio/")}}
    return {"type": "file", "file": {"file_data": f"data:{mime};base64,{data}"} if data else {"file_id": url}}


def _responses_media(mime: str, data: str, url: str) -> Wire:
    source = f"data:{mime};base64,{data}" if data else url
    if mime.startswith("image/"):
        return {"type": "input_image", "image_url": source}
    return {"type": "input_file", "file_data" if data else "file_url": source}


def _anthropic_media(mime: str, data: str, url: str) -> Wire:
    source = {"type": "base64", "media_type": mime, "data": data} if data else {"type": "url", "url": url}
    return {"type": "image" if mime.startswith("image/") else "document", "source": source}


def _gemini_media(mime: str, data: str, url: str) -> Wire:
    if data:
        return {"inline_data": {"mime_type": mime, "data": data}}
    return {"file_data": {"mime_type": mime, "file_uri": url}}


def _as_text(arguments: Any) -> str:
    return arguments if type(arguments) is str else _dumps(arguments)


def _as_object(arguments: Any) -> Any:
    value = parsed(arguments) if type(arguments) is str else arguments
    return value if isinstance(value, dict) else {"arguments": value}


_END = Piece("user")
# For each API: how a piece is written, and the key under which one message holds all the results of a round.
_WRITERS: dict[str, tuple[Callable[[Piece], list[Wire]], str]] = {
    "openai-chat": (_chat, ""),
    "openai-responses": (_responses, ""),
    "anthropic": (_anthropic, "content"),
    "gemini": (_gemini, "parts"),
}
