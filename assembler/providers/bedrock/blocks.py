"""Converse's content blocks, to and from typed parts. A block has one key, which says what it is."""

from __future__ import annotations

import re
from typing import Any

from assembler.providers.enclosures import read_enclosure
from assembler.providers.metering.media import content
from assembler.providers.wire import (
    Malformed,
    arguments_object,
    arguments_text,
    blocks_of,
    dumps,
    field,
    in_base64,
    listed,
    mapping,
    optional_field,
)
from assembler.values.messages import Call, Enclosure, Media, Opaque, Part, Reasoning, Result, Text, Wire

CACHE_POINT = "cachePoint"
REASONING = "reasoningContent"
DOCUMENT_TYPES = {
    "pdf": "application/pdf",
    "txt": "text/plain",
    "md": "text/markdown",
    "csv": "text/csv",
    "html": "text/html",
    "doc": "application/msword",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "xls": "application/vnd.ms-excel",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_DOCUMENT_FORMATS = {mime: name for name, mime in DOCUMENT_TYPES.items()}
_NAME_WORD = re.compile(r"[a-zA-Z0-9()\[\]-]+")  # A document's name may hold these, with single spaces between them.
_LONGEST_NAME = 190  # This leaves room for a number that makes it unique.


def bodies(wire: Wire, kind: str) -> list[Wire]:
    """What a message's blocks of one kind hold."""
    return [block[kind] for block in blocks_of(wire) if kind in block]


def is_words(block: Wire) -> bool:
    """Whether a block of a result is the tool's own words."""
    return "text" in block or "json" in block


def decode_block(block: Wire) -> Part:
    """The part that a block holds."""
    match block:
        case {"text": _}:
            return Text(field(block, "text"))
        case {"toolUse": call}:
            return Call(id=field(call, "toolUseId"), name=field(call, "name"), arguments=dumps(call.get("input")))
        case {"toolResult": result}:
            return _decode_result(result)
        case {"reasoningContent": {"reasoningText": thought}}:
            return Reasoning(text=optional_field(thought, "text"), sealed=optional_field(thought, "signature"))
        case {"reasoningContent": _}:
            return Reasoning(text="")
        case {"citationsContent": {"content": list(pieces)}}:
            return Text("".join(optional_field(piece, "text") for piece in pieces))
        case {"guardContent": {"text": {"text": str(text)}}}:
            return Text(text)
    return _decode_attached(block)


def encode_part(part: Part) -> Wire | None:
    """The block for a part, or None for blank text, which the API refuses, and for an opaque part."""
    match part:
        case Text() if part.text.strip():
            return {"text": part.text}
        case Call():
            return {"toolUse": {"toolUseId": part.id, "name": part.name, "input": arguments_object(part.arguments)}}
        case Result():
            return encode_result(part)
        case Reasoning() if part.text:
            return {REASONING: {"reasoningText": {"text": part.text, "signature": part.sealed}}}
        case Enclosure():
            return _encode_media(part.as_file())
        case Media():
            return _encode_media(part)
    return None


def encode_result(result: Result) -> Wire:
    """The block for a tool's result."""
    blocks = map(encode_part, [Text(result.words), *result.attached])
    body: Wire = {"toolUseId": result.id, "content": list(filter(None, blocks))}
    if result.failed:
        body["status"] = "error"
    mend_empty_failure(body)
    return {"toolResult": body}


def mend_empty_failure(result: Wire) -> bool:
    """Give words to a failure that has no content, which Claude refuses. True if it had none."""
    if result.get("status") != "error" or result.get("content"):
        return False
    result["content"] = [{"text": "[The tool failed with no output.]"}]
    return True


def _decode_result(body: Any) -> Result:
    call_id = field(body, "toolUseId")
    if not isinstance(body.get("content"), list):
        raise Malformed('the `content` of its toolResult is not a list. Give blocks such as {"text": ...}')
    texts = []
    attached = []
    for block in map(mapping, listed(body["content"])):
        if "json" in block:
            texts.append(arguments_text(block["json"]))
        elif "text" in block:
            texts.append(field(block, "text"))
        else:
            attached.append(_decode_attached(block))
    return Result(id=call_id, text="\n".join(texts), failed=body.get("status") == "error").enclosing(attached)


def _decode_attached(block: Wire) -> Media | Opaque | Enclosure:
    kind = next(iter(block), "")
    body = mapping(block.get(kind))
    name = optional_field(body, "name")
    enclosure = read_enclosure(block)
    if enclosure:
        return enclosure._replace(name=name)
    if kind not in ("image", "document", "video", "audio"):
        return Opaque(kind)

    file_format = optional_field(body, "format")
    mime = f"{kind}/{file_format}"
    if kind == "document":
        mime = DOCUMENT_TYPES.get(file_format, "")
    source = mapping(body.get("source"))
    address = optional_field(source.get("s3Location"), "uri")
    return in_base64(Media(mime, data=source.get("bytes", ""), url=address, name=name))


def _encode_media(media: Media) -> Wire:
    media = in_base64(media)
    # boto3 takes raw bytes, and would encode a string in base64 a second time.
    source: Wire = {"bytes": content(media.data)}
    if not media.data:
        source = {"s3Location": {"uri": media.url}}
    if media.mime not in _DOCUMENT_FORMATS:
        kind, _, file_format = media.mime.partition("/")
        return {kind: {"format": file_format, "source": source}}
    name = " ".join(_NAME_WORD.findall(media.name))[:_LONGEST_NAME].strip()
    return {"document": {"format": _DOCUMENT_FORMATS[media.mime], "name": name or "document", "source": source}}
