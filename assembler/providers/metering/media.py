"""What images, PDFs and recordings cost. Their size is read from the file, and base64 is never counted as text."""

from __future__ import annotations

import base64
import io
import math
from typing import Any, NamedTuple

from assembler.caches import Cache
from assembler.providers.metering.pdf import page_tokens
from assembler.tokens import Counter, Model

UNSEEN_PAGES = 10  # for a document that is given by address, or cannot be read
UNSEEN_PAGE_TEXT = 1500  # the low end of Anthropic's published range
_FULL_PAGE_TEXT = 3000  # the high end
UNSEEN_RECORDING = 20_000  # ten minutes of sound
_UNSEEN_IMAGE = (4032, 3024)  # a phone's photograph
_PUBLISHED = ("claude", "gpt", "o", "gemini")  # the families whose makers give a formula for images
_BYTES_A_TOKEN = 125  # of sound at 32 kbit/s, which is as compressed as speech usually gets, and 32 tokens a second

_ENTRY_BYTES = 250  # of a remembered file's key and size


class DocumentSize(NamedTuple):
    """A document's pages, and the tokens of its text."""

    pages: int
    text_tokens: int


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
        size = _documents.put(key, _measure_document(content(data), count), _ENTRY_BYTES)
    return size


def text(data: Any, count: Counter) -> int:
    """The tokens of an encoded text file."""
    return count(content(data).decode(errors="replace"))


def recording(data: Any) -> int:
    """The tokens of sound or video, going by the size of its file."""
    tokens = len(content(data)) // _BYTES_A_TOKEN
    if not tokens:
        return UNSEEN_RECORDING
    return tokens


def unlabelled(model: Model, data: str | bytes, count: Counter) -> int:
    """Base64 of no stated type: a picture or a PDF if it reads as one, and otherwise text that was encrypted."""
    file = content(data)
    if file.startswith(b"%PDF"):
        size = document(data, count)
        return size.pages * image(model, None) + size.text_tokens
    if _dimensions(file):
        return image(model, data)
    return max(len(file), len(data) // 2) // 3


def content(data: Any) -> bytes:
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


def _image_size(data: Any) -> tuple[int, int] | None:
    """A request may be counted again on every turn, and decoding its images is slow, so their sizes are remembered."""
    if not isinstance(data, str | bytes):
        return None
    key = (isinstance(data, str), hash(data), len(data))
    size = _images.get(key)
    if size is None:
        size = _images.put(key, _dimensions(content(data)) or _UNREADABLE, _ENTRY_BYTES)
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
    return DocumentSize(pages=len(pages), text_tokens=sum(read) + fullest * (len(pages) - len(read)))
