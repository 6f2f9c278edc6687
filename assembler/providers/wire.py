"""Helpers for the JSON that several APIs share: content that is a string or a list of typed blocks."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Iterable
from typing import Any

from assembler.providers.enclosures import read_enclosure, with_enclosures
from assembler.values.messages import Cut, Enclosure, Media, Opaque, Part, Result, Text, Wire
from assembler.values.plain import parsed

ANY_IMAGE = "image/*"  # the type of an image that is known only by its address
_TEXT_TYPES = ("text", "input_text", "output_text")

# Keys are sorted, so that what is derived from a message does not depend on their order.
dumps = json.JSONEncoder(ensure_ascii=False, sort_keys=True, default=lambda data: f"<{len(data)} bytes>").encode

DecodeBlock = Callable[[Wire], Media | Opaque]


class Malformed(Exception):
    """A message that its API would refuse. The reader adds the position."""


def field(block: Any, key: str) -> str:
    """A string that the API requires."""
    if isinstance(block, dict):
        value = block.get(key)
        if isinstance(value, str):
            return value
    raise Malformed(f"it needs a string in `{key}`. Pass the message as the provider returned it")


def optional_field(block: Any, key: str) -> str:
    """A string that may be missing, in which case it is empty."""
    if isinstance(block, dict):
        value = block.get(key)
        if isinstance(value, str):
            return value
    return ""


def listed(value: Any) -> list[Any]:
    """A value that may be a list, one element or None, as a list."""
    if type(value) is list:
        return value
    if value is None:
        return []
    return [value]


def mapping(value: Any) -> Wire:
    """The value if it is a mapping, and otherwise an empty one, so that any JSON can be counted."""
    if type(value) is dict:
        return value
    return {}


def user_turn(text: str) -> Wire:
    """A user turn of plain text."""
    return {"role": "user", "content": text}


def blocks_of(wire: Wire, key: str = "content") -> list[Wire]:
    """The blocks of a message, whose content must be text or a list."""
    content = wire.get(key)
    if content is None or type(content) is str:
        return []
    if isinstance(content, list):
        blocks = [block for block in content if isinstance(block, dict)]
        if len(blocks) == len(content) or all(isinstance(block, dict | str) for block in content):
            return blocks
    raise Malformed(f"its `{key}` is a {type(content).__name__}. Make it a string or a list of blocks")


def has_block(wire: Wire, types: tuple[str, ...]) -> bool:
    """Whether a message, which may be in any format, holds a block of one of these types."""
    content = wire.get("content")
    if isinstance(content, list):
        for block in content:
            if isinstance(block, dict) and block.get("type") in types:
                return True
    return False


def block_text(block: Any) -> str | None:
    """The text of a block, or None if it is not a text block."""
    if isinstance(block, str):
        return block
    if isinstance(block, dict) and block.get("type") in _TEXT_TYPES:
        text = block.get("text")
        if isinstance(text, str):
            return text
    return None


def text_of(content: Any) -> tuple[str, bool]:
    """The text in a string or a list of blocks, and whether it holds anything else."""
    if type(content) is str:
        return content, False
    blocks = content or ()
    texts = [text for text in map(block_text, blocks) if text is not None]
    return "\n".join(texts), len(texts) < len(blocks)


def with_text(content: Any, text: Cut, text_type: str, keep_media: bool) -> Any:
    """The content with all of its text replaced."""
    others = []
    if keep_media and isinstance(content, list):
        others = [block for block in content if block_text(block) is None]
    words, others = apply_cut(text, others)
    if not others:
        return words
    if not words.strip():
        return others
    return [{"type": text_type, "text": words}, *others]


def apply_cut(cut: Cut, blocks: Iterable[Any]) -> tuple[str, list[Any]]:
    """The tool's own words after a cut, and what is left of the blocks that came beside them."""
    if isinstance(cut, str):
        return cut, with_enclosures(blocks, ())
    return cut[0].text, with_enclosures(blocks, cut[1:])


def as_blocks(content: str | Iterable[Any], text_type: str = "text") -> list[Wire]:
    """The content as a new list, in which every bare string has become a text block."""
    if isinstance(content, str):
        content = [content]
    blocks = []
    for block in content:
        if isinstance(block, str):
            block = {"type": text_type, "text": block}
        blocks.append(block)
    return blocks


def decode_content(content: Any, decode_block: DecodeBlock) -> list[Part]:
    """The parts of a string or a list of blocks. `decode_block` reads each block that is not text."""
    if not content:
        return []
    if isinstance(content, str):
        return [Text(content)]
    parts: list[Part] = []
    for block in content:
        text = block_text(block)
        if text is None:
            parts.append(read_enclosure(block) or decode_block(block))
        else:
            parts.append(Text(text))
    return parts


def decode_output(content: Any, decode_block: DecodeBlock, *, call_id: str, failed: bool = False) -> Result:
    """The result that a tool's output makes."""
    text, has_media = text_of(content)
    result = Result(id=call_id, text=text, failed=failed)
    if not has_media:
        return result
    others = [block for block in content if block_text(block) is None]
    return result.enclosing(read_enclosure(block) or decode_block(block) for block in others)


def encode_content(parts: Iterable[Part], text_type: str, encode_media: Callable[[Media], Wire]) -> str | list[Wire]:
    """The text and media among the parts: a string if it is all text, and otherwise blocks."""
    texts = []
    blocks = []
    has_media = False
    for part in parts:
        if isinstance(part, Enclosure):
            part = part.as_file()
        if isinstance(part, Media):
            has_media = True
            blocks.append(encode_media(part))
        elif isinstance(part, Text):
            texts.append(part.text)
            if part.text.strip():
                blocks.append({"type": text_type, "text": part.text})
    if has_media:
        return blocks
    return "\n".join(texts)


def media_at(url: str, *, mime: str = "", name: str = "") -> Media:
    """The media at an address. A `data:` URL holds the data itself, and says its own type."""
    if url.startswith("data:"):
        header, _, data = url.partition(",")
        own_mime = header.removeprefix("data:").partition(";")[0]
        return Media(mime=own_mime, data=data, name=name)
    return Media(mime=mime, url=url, name=name)


def in_base64(media: Media) -> Media:
    """The media with its data, if it has any, in base64."""
    if media.url.startswith("data:"):
        return media_at(media.url, name=media.name)
    if isinstance(media.data, bytes):
        return media._replace(data=base64.b64encode(media.data).decode())
    return media


def url_of(media: Media) -> str:
    """The media's address, or a `data:` URL that holds it."""
    media = in_base64(media)
    if media.data:
        return f"data:{media.mime};base64,{media.data!s}"
    return media.url


def arguments_object(arguments: str) -> Wire:
    """A call's arguments for an API that takes only a JSON object. Anything else is wrapped in one."""
    value = parsed(arguments)
    if isinstance(value, dict):
        return value
    return {"arguments": value}


def arguments_text(arguments: Any) -> str:
    """A call's arguments as `Call` holds them. Keys keep their order, which is the order in which they are sent."""
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments, ensure_ascii=False, default=str)
