"""Finds the images and files in a message, sizes them as a provider's limits do, and takes them out."""

from __future__ import annotations

import io
import json
import math
from collections.abc import Iterator
from typing import Any

from assembler.providers.codec import Codec
from assembler.providers.metering.media import content, document
from assembler.providers.wire import ANY_IMAGE, media_at, optional_field
from assembler.tokens import Counter
from assembler.values.messages import Attachment, Media, Message, Opaque, Part, Result, Wire, is_attachment


def attachments_of(message: Message, wire: Wire, count: Counter) -> tuple[Attachment, ...]:
    """Each image and file in a decoded message, whose native form is `wire`."""
    found = []
    slot = 0
    for part in message.parts:
        if type(part) is Result:
            for held in part.media:
                media = _media_of(held, wire)
                if media:
                    found.append(_sized(media, count, slot=slot, removable=part.editable))
            slot += 1
        elif isinstance(part, Media | Opaque):
            media = _media_of(part, wire)
            if media:
                # What a model made is signed, or tied to its reasoning.
                found.append(_sized(media, count, slot=None, removable=message.role == "user"))
    return tuple(found)


def results_apart(codec: Codec, wire: Wire) -> Iterator[Wire]:
    """For each result in a message, a message that holds that result alone. They share their blocks with `wire`."""
    if not codec.groups_results:
        yield wire
        return
    key = _blocks_key(wire)
    for block in wire[key]:
        if any(type(part) is Result for part in _parts_of(block, codec, wire)):
            yield wire | {key: [block]}


def replace_attachments(codec: Codec, wire: Wire, marker: str) -> None:
    """Put a marker where a user message's own images and files were. Those in its results stay."""
    key = _blocks_key(wire)
    blocks = wire[key]
    places = [index for index, block in enumerate(blocks) if any(map(is_attachment, _parts_of(block, codec, wire)))]
    for index in reversed(places):
        del blocks[index]
    blocks.insert(places[0], codec.text_block(marker))


def request_bytes(request: Wire) -> int:
    """The size of a request as JSON, in the longest form in which an SDK writes it."""
    return len(json.dumps(request, default=_as_long_text))


def _as_long_text(value: Any) -> str:
    if isinstance(value, bytes):
        return "x" * _base64_length(value)
    return str(value)


def _base64_length(data: bytes | str) -> int:
    if isinstance(data, bytes):
        return 4 * math.ceil(len(data) / 3)
    return len(data)


def _blocks_key(wire: Wire) -> str:
    return "parts" if "parts" in wire else "content"


def _parts_of(block: Any, codec: Codec, wire: Wire) -> tuple[Part, ...]:
    alone = codec.decode(wire | {_blocks_key(wire): [block]})
    return alone.parts if alone else ()


def _media_of(part: Media | Opaque, wire: Wire) -> Media | None:
    if isinstance(part, Media):
        return part
    if part.kind == "computer_call_output":
        return media_at(optional_field(wire.get("output"), "image_url"), mime=ANY_IMAGE)
    if part.kind == "image_generation_call":
        return Media(ANY_IMAGE, data=optional_field(wire, "result"))
    if is_attachment(part):
        return Media(ANY_IMAGE)
    return None


def _sized(media: Media, count: Counter, *, slot: int | None, removable: bool) -> Attachment:
    is_image = media.mime.startswith("image/")
    attachment = Attachment(slot=slot, removable=removable, is_image=is_image, size=_base64_length(media.data))
    if not media.data:
        return attachment
    if is_image:
        return attachment._replace(edge=_longest_edge(content(media.data)))
    if media.mime == "application/pdf":
        return attachment._replace(pages=document(media.data, count).pages)
    return attachment


def _longest_edge(file: bytes) -> int:
    import imagesize

    try:
        return int(max(0, *imagesize.get(io.BytesIO(file))))
    except Exception:  # The provider may still read it.
        return 0
