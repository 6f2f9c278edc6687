"""Reads and replaces the text in blocks that are not text blocks: documents, search results, resources, text files."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from assembler.providers.metering import media
from assembler.values.messages import Enclosure, Wire
from assembler.values.plain import duplicate

_TEXT_MIME = re.compile(r"text/|application/(?:[\w.-]+\+)?(?:json|x-ndjson|xml|(?:x-)?yaml|toml|javascript|sql)\b")
_NAME_KEYS = ("title", "filename", "displayName", "display_name", "uri", "source")
_MIME_KEYS = ("media_type", "mimeType", "mime_type")
_FILE_KEYS = ("source", "resource", "file", "inlineData", "inline_data")  # a block may keep its file under one of these
_FILE_TYPES = ("document", "resource", "file", "input_file", "text-plain", "media", None)  # Gemini's parts have no type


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
        text = media.content(text).decode("utf-8-sig", errors="replace")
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
