"""Each provider's limits on a request's bytes, images and pages, read from the body alone."""

import base64
import contextlib
import io
import json
import struct

from .common import version

MB = 1_000_000
IMAGE_BLOCKS = ("image", "image_url", "input_image", "computer_screenshot")


def limits(api, body):
    files = list(_files(body))
    images = [data for kind, data in files if kind == "image"]
    pages = [_pages(data) for kind, data in files if kind == "pdf"]
    size = len(json.dumps(body))
    largest = max(map(len, images), default=0)
    if api == "anthropic":
        most = 600 if version(str(body.get("model"))) >= (4, 6) else 100
        edge = max(map(_edge, images), default=0)
        bounds = {
            "bytes": (size, _claude_bytes(str(body.get("model")))),
            "images": (len(images), most),
            "bytes in an image": (largest, 5 * 2**20),
            "pixels on a side": (edge, 2000 if len(images) > 20 else 8000),
            "pages": (sum(pages), most),
        }
    elif api == "bedrock":
        bounds = {"bytes": (size, 20 * MB)}
    elif api == "gemini":
        bounds = {
            "bytes": (size, 20 * MB),
            "images": (len(images), 3000),
            "bytes in an image": (largest * 3 // 4, 7 * MB + 2),
            "pages in a file": (max(pages, default=0), 1000),
        }
    else:
        bounds = {
            "bytes": (size, 50 * MB),
            "images": (len(images), 500),
            "bytes in an image": (largest, 20 * MB),
            "bytes of PDF": (sum(len(data) for kind, data in files if kind == "pdf"), 50 * MB),
        }
    if api != "gemini" and any("-" in data or "_" in data for _, data in files if ":" not in data):
        yield "body: a file is not in standard base64"
    for what, (found, most) in bounds.items():
        if found > most:
            yield f"body: {found} {what}, over the limit of {most}"


def _claude_bytes(model):
    if "anthropic." in model:
        return 20 * MB
    return (30 if "@" in model else 32) * MB


def _files(value):
    """The kind and the base64 of each image and PDF, at any depth."""
    if isinstance(value, list):
        for child in value:
            yield from _files(child)
    elif isinstance(value, dict):
        mime = str(value.get("mimeType") or value.get("mime_type") or value.get("media_type"))
        if value.get("type") in IMAGE_BLOCKS or mime.startswith("image/"):
            yield "image", _data(value)
        elif mime == "application/pdf" or str(value.get("file_data")).startswith("data:application/pdf"):
            yield "pdf", _data(value)
        else:
            yield from _files(list(value.values()))


def _data(value):
    if isinstance(value, str):
        return value.rpartition(",")[2] if value.startswith("data:") else value
    if isinstance(value, dict):
        for key in ("source", "image_url", "url", "data", "file_data"):
            if key in value:
                return _data(value[key])
    return ""


def _edge(data):
    """Only a PNG's is read."""
    if not data.startswith("iVBORw0KGgo") or len(data) < 32:
        return 0
    return max(struct.unpack(">II", base64.urlsafe_b64decode(data[:32])[16:24]))


def _pages(data):
    from pypdf import PdfReader

    with contextlib.suppress(Exception):
        return len(PdfReader(io.BytesIO(base64.urlsafe_b64decode(data))).pages)
    return 0
