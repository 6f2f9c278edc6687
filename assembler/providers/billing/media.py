"""What images, PDFs and recordings cost. Their size is read from the file, and base64 is never counted as text."""

from __future__ import annotations

import base64
import io
import logging
import math
from typing import Any

from assembler.caches import Cache
from assembler.tokens import Counter, Model

UNSEEN_PAGES = 10  # for a document that is given by address, or cannot be read
UNSEEN_PAGE_TEXT = 1500  # the low end of Anthropic's published range
UNSEEN_RECORDING = 20_000  # ten minutes of sound
_UNSEEN_IMAGE = (4032, 3024)  # a phone's photograph
_SAMPLED_PAGES = 3
_BYTES_A_TOKEN = 125  # of sound at 32 kbit/s, which is as compressed as speech usually gets, and 32 tokens a second

_QUIET = logging.NullHandler()  # keeps pypdf's remarks on a user's file off the terminal
_documents: Cache[tuple[int, int]] = Cache()


def image(model: Model, data: Any, detail: Any = None) -> int:
    if model.image == "flat" or (model.image == "tiles" and detail == "low"):
        return model.image_base
    width, height = _dimensions(data)
    if model.image == "crops":
        side = min(max(min(width, height) / 1.5, 256), 768)
        crops = 0 if max(width, height) <= 384 else math.ceil(width / side) * math.ceil(height / side)
        return model.image_base * (1 + crops * bool(model.image_tile))
    scale = min(1.0, (512 if detail == "low" else model.image_edge) / max(width, height))
    if model.image == "tiles":
        scale = min(scale, 768 / min(width, height))
        return model.image_base + model.image_tile * _cells(width * scale, height * scale, 512)
    return math.ceil(min(_cells(width * scale, height * scale, model.patch), model.image_budget) * model.image_rate)


def document(data: Any, count: Counter) -> tuple[int, int]:
    """A PDF's pages and the tokens of its text, going by a few pages spread through it."""
    data = data if isinstance(data, str | bytes) else b""
    key = (count, isinstance(data, str), hash(data), len(data))  # text is base64, yet hashes as its bytes do
    return _documents.get(key) or _documents.put(key, _read_pdf(content(data), count), 0)


def text(data: Any, count: Counter) -> int:
    return count(content(data).decode(errors="replace"))


def recording(data: Any) -> int:
    return len(content(data)) // _BYTES_A_TOKEN or UNSEEN_RECORDING


def unlabelled(model: Model, data: str | bytes, count: Counter) -> int:
    """Base64 of no stated type: a picture or a PDF if it reads as one, and otherwise text that was encrypted."""
    file = content(data)
    if file.startswith(b"%PDF"):
        pages, words = document(data, count)
        return pages * image(model, None) + words
    return image(model, data) if _dimensions(file) is not _UNSEEN_IMAGE else max(len(file), len(data) // 2) // 3


def content(data: Any) -> bytes:
    """The file behind bytes, base64 or a data URL. It is empty for an address, which is never opened."""
    if not isinstance(data, str):
        return data if isinstance(data, bytes) else b""
    encoded = data.partition(",")[2] if data.startswith("data:") else data
    try:
        return b"" if ":" in encoded[:10] else base64.urlsafe_b64decode(encoded + "==")
    except ValueError:
        return b""


def _dimensions(data: Any) -> tuple[int, int]:
    import imagesize

    try:
        width, height = imagesize.get(io.BytesIO(content(data)))
    except Exception:  # the provider may still read it
        return _UNSEEN_IMAGE
    return (width, height) if min(width, height) > 0 else _UNSEEN_IMAGE


def _cells(width: float, height: float, side: int) -> int:
    return math.ceil(max(1, round(width)) / side) * math.ceil(max(1, round(height)) / side)


def _read_pdf(file: bytes, count: Counter) -> tuple[int, int]:
    if b"%PDF" in file[:1024]:
        from pypdf import PdfReader

        logging.getLogger("pypdf").addHandler(_QUIET)
        try:
            pages = PdfReader(io.BytesIO(file)).pages
            sample = [page.extract_text() for page in pages[:: math.ceil(len(pages) / _SAMPLED_PAGES)]]
        except Exception:  # damaged or locked, which is for the provider to say
            pass
        else:
            return len(pages), sum(map(count, sample)) * len(pages) // len(sample)
    elif 0 < len(file) < UNSEEN_PAGES * UNSEEN_PAGE_TEXT:
        return 1, len(file)  # an office file is compressed text, at about a token a byte
    return UNSEEN_PAGES, UNSEEN_PAGES * UNSEEN_PAGE_TEXT
