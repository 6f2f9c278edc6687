"""Anthropic's content blocks, to and from typed parts."""

from __future__ import annotations

from assembler.providers.enclosures import read_enclosure
from assembler.providers.wire import (
    ANY_IMAGE,
    arguments_object,
    blocks_of,
    decode_output,
    dumps,
    encode_content,
    field,
    in_base64,
    optional_field,
)
from assembler.values.messages import Call, Enclosure, Media, Opaque, Part, Reasoning, Result, Text, Wire

CACHE_MARKER = "cache_control"
THINKING = ("thinking", "redacted_thinking")
_TYPE_BY_ADDRESS = {"image": ANY_IMAGE, "document": "application/pdf"}


def blocks_of_type(wire: Wire, *types: str) -> list[Wire]:
    """Those of a message's blocks that have one of these types."""
    return [block for block in blocks_of(wire) if block.get("type") in types]


def referenced_tools(block: Wire) -> list[str]:
    """The tools that a block loads. It is the result of the server's search, or of one that the caller ran."""
    content = block.get("content")
    if isinstance(content, dict):
        content = content.get("tool_references")
    if not isinstance(content, list):
        return []
    references = [inner for inner in content if optional_field(inner, "type") == "tool_reference"]
    return [optional_field(reference, "tool_name") for reference in references]


def decode_block(block: Wire) -> Part:
    """The part that a block holds."""
    match field(block, "type"):
        case "text":
            return Text(field(block, "text"))
        case "tool_use":
            return Call(id=field(block, "id"), name=field(block, "name"), arguments=dumps(block.get("input")))
        case "tool_result":
            call_id = field(block, "tool_use_id")
            failed = bool(block.get("is_error"))
            result = decode_output(block.get("content"), _decode_media, call_id=call_id, failed=failed)
            if result.media and referenced_tools(block):
                # Clearing it would unload the tools.
                return result._replace(editable=False)
            return result
        case "thinking":
            return Reasoning(text=str(block.get("thinking", "")), sealed=optional_field(block, "signature"))
        case "redacted_thinking":
            return Reasoning(text="", sealed=optional_field(block, "data"))
        case _:
            return read_enclosure(block) or _decode_media(block)


def encode_part(part: Part) -> Wire | None:
    """The block for a part, or None for blank text, which the API refuses, and for an opaque part."""
    match part:
        case Text() if part.text.strip():
            return {"type": "text", "text": part.text}
        case Call():
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments_object(part.arguments)}
        case Result():
            return encode_result(part)
        case Reasoning() if part.text:
            return {"type": "thinking", "thinking": part.text, "signature": part.sealed}
        case Reasoning():
            return {"type": "redacted_thinking", "data": part.sealed}
        case Enclosure():
            return _encode_media(part.as_file())
        case Media():
            return _encode_media(part)
        case _:
            return None


def encode_result(result: Result) -> Wire:
    """The block for a tool's result."""
    content = encode_content([Text(result.words), *result.attached], "text", _encode_media)
    block: Wire = {"type": "tool_result", "tool_use_id": result.id, "content": content}
    if result.failed:
        block["is_error"] = True
    return block


def _decode_media(block: Wire) -> Media | Opaque:
    block_type = optional_field(block, "type")
    if block_type in _TYPE_BY_ADDRESS:
        source = block.get("source")
        name = optional_field(block, "title")
        match optional_field(source, "type"):
            case "base64":
                return Media(mime=optional_field(source, "media_type"), data=optional_field(source, "data"), name=name)
            case "url":
                return Media(mime=_TYPE_BY_ADDRESS[block_type], url=optional_field(source, "url"), name=name)
    return Opaque(block_type, name=optional_field(block, "title"))


def _encode_media(media: Media) -> Wire:
    source = _encode_source(media)
    if media.mime.startswith("image/"):
        return {"type": "image", "source": source}
    document: Wire = {"type": "document", "source": source}
    if media.name:
        document["title"] = media.name
    return document


def _encode_source(media: Media) -> Wire:
    if media.mime == "text/plain" and isinstance(media.data, bytes):
        return {"type": "text", "media_type": media.mime, "data": media.data.decode(errors="replace")}
    media = in_base64(media)
    if media.data:
        return {"type": "base64", "media_type": media.mime, "data": media.data}
    return {"type": "url", "url": media.url}
