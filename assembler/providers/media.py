"""Images, PDFs and recordings: where a message holds them, how large they are, and what they cost.

A size is read from the file, and base64 is never counted as text.
"""

from __future__ import annotations

import collections
import io
import json
import logging
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from assembler.caches import Cache
from assembler.providers.codec import Codec
from assembler.providers.wire import ANY_IMAGE, file_bytes, media_at, optional_field
from assembler.tokens import Counter, Model
from assembler.values.messages import Attachment, Enclosure, Media, Message, Opaque, Part, Result, Wire, is_attachment

UNSEEN_PAGES = 10  # for a document that is given by address, or cannot be read
UNSEEN_PAGE_TEXT = 1500  # the low end of Anthropic's published range
_FULL_PAGE_TEXT = 3000  # the high end
UNSEEN_RECORDING = 20_000  # ten minutes of sound
_UNSEEN_IMAGE = (4032, 3024)  # a phone's photograph
_PUBLISHED = ("claude", "gpt", "o", "gemini")  # the families whose makers give a formula for images
_BYTES_A_TOKEN = 125  # of sound at 32 kbit/s, which is as compressed as speech usually gets, and 32 tokens a second

_ENTRY_BYTES = 250  # of a remembered file's key and size

# Work is measured in bytes to parse, and not in time, so that a file always has the same size.
_LEAST_WORK = 1_000_000
_WORK_A_BYTE = 20  # of the file, which is more than ordinary pages are compressed by
_MOST_WORK = 10_000_000
_SETUP_WORK = 300  # for each page, form and font
_UNPACKING = 50  # bytes that are decompressed for the work of parsing one

_PICTURE = re.compile(rb"/Subtype\s*/Image")  # This heads a stream, so it is never compressed.
_QUIET = logging.NullHandler()  # keeps pypdf's remarks on a user's file off the terminal

_MOST_NAMED = 4
_LONGEST_NAME = 80
_UPLOADS = ("image", "document", "file", "input_image", "input_file", "container_upload")  # given by the provider's id


class DocumentSize(NamedTuple):
    """A document's pages, and the tokens of its text."""

    pages: int
    text_tokens: int
    scans: int = 0  # the pages with no text, in a file that holds pictures


_UNSEEN_DOCUMENT = DocumentSize(pages=UNSEEN_PAGES, text_tokens=UNSEEN_PAGES * UNSEEN_PAGE_TEXT)
_documents: Cache[DocumentSize] = Cache()
_UNREADABLE = (0, 0)
_images: Cache[tuple[int, int]] = Cache()


def image(model: Model, data: Any, detail: Any = None) -> int:
    """The tokens of an image, by the model's own rule."""
    if _has_one_price(model, detail):
        return model.image_base
    width, height = _image_size(data) or _UNSEEN_IMAGE
    if model.image == "crops":
        return _cropped(model, width, height)

    max_edge = 512 if detail == "low" else model.image_edge
    scale = min(1.0, max_edge / max(width, height))
    if model.image == "tiles":
        scale = min(scale, 768 / min(width, height))
        return model.image_base + model.image_tile * _cells(width * scale, height * scale, side=512)
    patches = _cells(width * scale, height * scale, side=model.patch)
    return math.ceil(min(patches, model.image_budget) * model.image_rate)


def image_is_exact(model: Model, data: Any, detail: Any = None) -> bool:
    """Whether the model's formula is published, and all that it needs of this image is known."""
    if model.family not in _PUBLISHED:
        return False
    return _has_one_price(model, detail) or _image_size(data) is not None


def document(data: Any, count: Counter) -> DocumentSize:
    """The size of a PDF, from all its pages. Reading them is slow, so the size is remembered."""
    if not isinstance(data, str | bytes):
        return _UNSEEN_DOCUMENT
    key = (count, isinstance(data, str), hash(data), len(data))  # Text is base64, yet hashes as its bytes do.
    size = _documents.get(key)
    if size is None:
        size = _documents.put(key, _measure_document(file_bytes(data), count), _ENTRY_BYTES)
    return size


def text(data: Any, count: Counter) -> int:
    """The tokens of an encoded text file."""
    return count(file_bytes(data).decode(errors="replace"))


def recording(data: Any) -> int:
    """The tokens of sound or video, going by the size of its file."""
    tokens = len(file_bytes(data)) // _BYTES_A_TOKEN
    if not tokens:
        return UNSEEN_RECORDING
    return tokens


def unlabelled(model: Model, data: str | bytes, count: Counter) -> int:
    """Base64 of no stated type: a picture or a PDF if it reads as one, and otherwise text that was encrypted."""
    file = file_bytes(data)
    if file.startswith(b"%PDF"):
        size = document(data, count)
        return size.pages * image(model, None) + size.text_tokens
    if _dimensions(file):
        return image(model, data)
    return max(len(file), len(data) // 2) // 3


def _image_size(data: Any) -> tuple[int, int] | None:
    """A request may be counted again on every turn, and decoding its images is slow, so their sizes are remembered."""
    if not isinstance(data, str | bytes):
        return None
    key = (isinstance(data, str), hash(data), len(data))
    size = _images.get(key)
    if size is None:
        size = _images.put(key, _dimensions(file_bytes(data)) or _UNREADABLE, _ENTRY_BYTES)
    return None if size == _UNREADABLE else size


def _dimensions(file: bytes) -> tuple[int, int] | None:
    import imagesize

    try:
        width, height = imagesize.get(io.BytesIO(file))
    except Exception:  # The provider may still read it.
        return None
    if min(width, height) <= 0:
        return None
    return width, height


def _has_one_price(model: Model, detail: Any) -> bool:
    return model.image == "flat" or (model.image == "tiles" and detail == "low")


def _cropped(model: Model, width: int, height: int) -> int:
    """A large image is billed once whole, and once more for each square that is cropped from it."""
    if not model.image_tile or max(width, height) <= 384:
        return model.image_base
    side = min(max(min(width, height) / 1.5, 256), 768)
    return model.image_base * (1 + _cells(width, height, side=side))


def _cells(width: float, height: float, *, side: float) -> int:
    columns = math.ceil(max(1, round(width)) / side)
    rows = math.ceil(max(1, round(height)) / side)
    return columns * rows


def _measure_document(file: bytes, count: Counter) -> DocumentSize:
    if b"%PDF" in file[:1024]:
        return _measure_pdf(file, count)
    if 0 < len(file) < _UNSEEN_DOCUMENT.text_tokens:
        # An office file is compressed text, at about a token a byte.
        return DocumentSize(pages=1, text_tokens=len(file))
    return _UNSEEN_DOCUMENT


def _measure_pdf(file: bytes, count: Counter) -> DocumentSize:
    pages = page_tokens(file, count)
    if pages is None:
        return _UNSEEN_DOCUMENT
    read = [tokens for tokens in pages if tokens is not None]
    # Too low a guess would overflow the window, so a page that was not read counts as the fullest.
    fullest = max([_FULL_PAGE_TEXT, *read])
    text_tokens = sum(read) + fullest * (len(pages) - len(read))
    return DocumentSize(len(pages), text_tokens, scans=read.count(0) if _PICTURE.search(file) else 0)


class _TooMuchWorkError(Exception):
    """Stops pypdf in the middle of a page."""


def page_tokens(file: bytes, count: Counter) -> list[int | None] | None:
    """The tokens of each page, with None for a page that was not read, and for a file that cannot be."""
    from pypdf import PdfReader

    logging.getLogger("pypdf").addHandler(_QUIET)
    try:
        pages = list(PdfReader(io.BytesIO(file)).pages)
    except Exception:  # It is damaged or locked, which is for the provider to say.
        return None
    reader = _PdfReader(work=min(_MOST_WORK, _LEAST_WORK + _WORK_A_BYTE * len(file)))
    texts = map(reader.read, pages)
    return [None if text is None else count(text) for text in texts]


class _PdfReader:
    """Pays for each page before pypdf parses it, and for a form each time that it is drawn."""

    def __init__(self, *, work: int) -> None:
        self._work = work
        self._resources: list[Any] = []  # of the page, and of each form that is being drawn inside it
        self._is_stopped = False

    def read(self, page: Any) -> str | None:
        """A page's text, or None if it is damaged or would take too much work."""
        self._is_stopped = False
        self._resources = []
        try:
            self._spend(_SETUP_WORK)
            self._enter(page, page.get_contents())
            text: str = page.extract_text(visitor_operand_before=self._before, visitor_operand_after=self._after)
        except Exception:  # One page that cannot be read says nothing about the others.
            return None
        return text

    def _before(self, operator: bytes, operands: list[Any], *_: object) -> None:
        if operator == b"Do" and operands:
            drawn = _member(_member(self._resources[-1], "/XObject"), operands[0])
            self._spend(_SETUP_WORK)
            self._enter(drawn, None if _member(drawn, "/Subtype") == "/Image" else drawn)

    def _after(self, operator: bytes, operands: list[Any], *_: object) -> None:
        # pypdf goes on after an error inside a form, so the error is raised again outside it.
        if self._is_stopped:
            raise _TooMuchWorkError
        if operator == b"Do" and operands:
            self._resources.pop()

    def _enter(self, owner: Any, contents: Any) -> None:
        resources = _member(owner, "/Resources")
        self._resources.append(resources)
        self._spend(_length(contents))
        fonts = _member(resources, "/Font")
        for name in fonts or ():
            self._spend(_SETUP_WORK + _length(_member(_member(fonts, name), "/ToUnicode")))

    def _spend(self, work: int) -> None:
        if work > self._work:
            # What is too large is only unpacked, so one detailed drawing leaves work for the pages after it.
            self._work -= work // _UNPACKING
            self._is_stopped = True
            raise _TooMuchWorkError
        self._work -= work


def _member(mapping: Any, key: str) -> Any:
    """A dictionary's value, or None. Only indexing follows a reference to another object."""
    return mapping[key] if isinstance(mapping, dict) and key in mapping else None


def _length(stream: Any) -> int:
    return len(stream.get_data()) if hasattr(stream, "get_data") else 0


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
        return attachment._replace(edge=max(_image_size(media.data) or _UNREADABLE))
    if media.mime == "application/pdf":
        return attachment._replace(pages=document(media.data, count).pages)
    return attachment


def name_attachments(parts: Iterable[Part]) -> str:
    """The name and kind of each attachment among the parts, on one line, to stand for those that are shed."""
    found = [label for label in map(_label, parts) if label]
    if not found:
        return ""
    labels = collections.Counter(found)
    named = []
    for label in list(labels)[:_MOST_NAMED]:
        times = labels.pop(label)
        named.append(label if times == 1 else f"{times} of {label}")
    if labels:
        named.append(f"{labels.total()} more")
    return ", ".join(named)


def _label(part: Part) -> str:
    if isinstance(part, Media):
        name = part.name or _file_name(part.url)
        kind = part.mime.removesuffix("/*") or "file"
    elif isinstance(part, Enclosure) or (isinstance(part, Opaque) and part.kind in _UPLOADS):
        name = part.name
        kind = part.kind.removeprefix("input_")
    else:
        return ""
    return " ".join(f"{name[:_LONGEST_NAME]} {kind[:_LONGEST_NAME]}".split())


def _file_name(url: str) -> str:
    """The query is left out, since it may hold a signature."""
    return url.partition("?")[0].rpartition("/")[2]
