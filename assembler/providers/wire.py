"""The JSON that the APIs share: content as a string or as typed blocks, and the text and files in those blocks."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from assembler.errors import InputError
from assembler.values.messages import Cut, Enclosure, Media, Opaque, Part, Result, Text, Wire
from assembler.values.plain import duplicate, parsed, plain

ANY_IMAGE = "image/*"  # the type of an image that is known only by its address
TEXT_TYPES = ("text", "input_text", "output_text")

# Keys are sorted, so that what is derived from a message does not depend on their order.
dumps = json.JSONEncoder(ensure_ascii=False, sort_keys=True, default=lambda data: f"<{len(data)} bytes>").encode
# Keys stay in the order given, as the model reads them.
spaced = json.JSONEncoder(ensure_ascii=False, default=repr).encode
compact = json.JSONEncoder(ensure_ascii=False, default=repr, separators=(",", ":")).encode

DecodeBlock = Callable[[Wire], Media | Opaque]

_TEXT_MIME = re.compile(r"text/|application/(?:[\w.-]+\+)?(?:json|x-ndjson|xml|(?:x-)?yaml|toml|javascript|sql)\b")
_NAME_KEYS = ("title", "filename", "displayName", "display_name", "uri", "source")
_MIME_KEYS = ("media_type", "mimeType", "mime_type")
_FILE_KEYS = ("source", "resource", "file", "inlineData", "inline_data")  # a block may keep its file under one of these
_FILE_TYPES = ("document", "resource", "file", "input_file", "text-plain", "media", None)  # Gemini's parts have no type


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
    if isinstance(block, dict) and block.get("type") in TEXT_TYPES:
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


def inline_file(media: Media) -> Wire:
    """A file's data as both of OpenAI's APIs take it. They refuse one that has no name."""
    extension = "txt" if is_text(media.mime) else media.mime.rpartition("/")[2]
    return {"file_data": url_of(media), "filename": media.name or f"document.{extension}"}


def arguments_object(arguments: str) -> Wire:
    """A call's arguments for an API that takes only a JSON object. Anything else is wrapped in one."""
    try:
        value = plain(parsed(arguments), "A call")
    except InputError:
        # Python reads NaN, and numbers such as 1e999, which cannot be written as JSON again.
        value = arguments
    if isinstance(value, dict):
        return value
    return {"arguments": value}


def arguments_text(arguments: Any) -> str:
    """A call's arguments as `Call` holds them. Keys keep their order, which is the order in which they are sent."""
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments, ensure_ascii=False, default=str)


def file_bytes(data: Any) -> bytes:
    """The file behind bytes, base64 or a data URL. It is empty for an address, which is never opened."""
    if isinstance(data, bytes):
        return data
    if not isinstance(data, str):
        return b""
    if data.startswith("data:"):
        data = data.partition(",")[2]
    if ":" in data[:10]:
        return b""
    try:
        return base64.urlsafe_b64decode(data + "==")
    except ValueError:
        return b""


class _Site(NamedTuple):
    """Where a block keeps its text, and in what form."""

    holder: Wire
    key: str
    form: Literal["text", "blocks", "encoded"]
    mime: str = ""


def is_text(mime: str) -> bool:
    """Whether a file of this type is text."""
    return bool(_TEXT_MIME.match(mime))


def read_enclosure(block: Any) -> Enclosure | None:
    """The text that a block of any API or framework encloses, or None if it has none."""
    site = _site(block)
    if site is None:
        return None
    text = site.holder[site.key]
    if site.form == "blocks":
        text = "\n".join([child["text"] for child in text if _has_text(child)])
    elif site.form == "encoded":
        text = file_bytes(text).decode("utf-8-sig", errors="replace")
    if not text.strip():
        return None
    names = [holder.get(key) for holder in (block, site.holder) for key in _NAME_KEYS]
    name = ", ".join(dict.fromkeys(name for name in names if name and isinstance(name, str)))
    return Enclosure(text, name=name, kind=site.mime or block["type"])


def with_enclosures(blocks: Iterable[Any], enclosures: Sequence[Enclosure]) -> list[Any]:
    """The blocks, with these texts in those that enclose any. Such blocks go once the texts run out."""
    remaining = iter(enclosures)
    kept = []
    for block in blocks:
        if read_enclosure(block) is None:
            kept.append(block)
            continue
        enclosure = next(remaining, None)
        if enclosure is not None:
            kept.append(_rewritten(block, enclosure.text))
    return kept


def _rewritten(original: Wire, text: str) -> Wire:
    block: Wire = duplicate(original)
    site = _site(block)
    assert site
    old = site.holder[site.key]
    new: Any = text
    if site.form == "blocks":
        new = [{"type": "text", "text": text}, *(child for child in old if not _has_text(child))]
    elif isinstance(old, bytes):
        new = text.encode()
    elif site.form == "encoded":
        header = old[: old.find(",") + 1]  # Only a data URL has one.
        new = header + base64.b64encode(text.encode()).decode()
    site.holder[site.key] = new
    return block


def _site(block: Any) -> _Site | None:
    if not isinstance(block, dict):
        return None
    if block.get("type") == "search_result":
        return _content_site(block)
    if block.keys() == {"document"}:
        return _converse_site(block["document"])
    if block.get("type") not in _FILE_TYPES:
        return None
    file = next((block[key] for key in _FILE_KEYS if isinstance(block.get(key), dict)), block)
    if file is block and not block.get("type"):
        return None
    if file.get("type") == "content":
        return _content_site(file)
    if file.get("type") == "text" and isinstance(file.get("data"), str):
        return _Site(file, "data", "text")
    if isinstance(file.get("text"), str):
        return _Site(file, "text", "text")
    return _encoded_site(file)


def _converse_site(document: Any) -> _Site | None:
    match document:
        case {"source": {"text": str()}}:
            return _Site(document["source"], "text", "text", "document")
        case {"source": {"bytes": bytes()}, "format": "txt" | "md" | "csv" | "html"}:
            return _Site(document["source"], "bytes", "encoded", "document")
    return None


def _content_site(holder: Wire) -> _Site | None:
    if isinstance(holder.get("content"), str):
        return _Site(holder, "content", "text")
    if isinstance(holder.get("content"), list):
        return _Site(holder, "content", "blocks")
    return None


def _encoded_site(file: Wire) -> _Site | None:
    mime = next((str(file[key]) for key in _MIME_KEYS if file.get(key)), "")
    for key in ("data", "file_data", "base64", "blob"):
        data = file.get(key)
        if isinstance(data, str) and data.startswith("data:"):
            mime = data[:200].removeprefix("data:").partition(";")[0]
        if isinstance(data, str | bytes) and is_text(mime):
            return _Site(file, key, "encoded", mime)
    return None


def _has_text(block: Any) -> bool:
    return isinstance(block, dict) and isinstance(block.get("text"), str)
