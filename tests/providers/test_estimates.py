"""What cannot be counted exactly gets a margin, even where the tokenizer is exact."""

import base64
import io

import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from assembler import ContextOverflowError, assemble, count_tokens

API = "openai-responses"
LINE = "Each crate of lemons is weighed twice at the quay. " * 40


def pdf(texts):
    writer = PdfWriter()
    font = DictionaryObject({NameObject("/Subtype"): NameObject("/Type1")})
    for text in texts:
        page = writer.add_blank_page(600, 800)
        page[NameObject("/Resources")][NameObject("/Font")] = DictionaryObject({NameObject("/F"): font})
        content = ContentStream(None, writer)
        content.set_data(f"BT /F 9 Tf ({text}) Tj ET".encode())
        page.replace_contents(content)
    writer.write(file := io.BytesIO())
    return {"type": "input_file", "filename": "a.pdf", "file_data": data_url("application/pdf", file)}


def picture():
    Image.new("RGB", (600, 600)).save(file := io.BytesIO(), "PNG")
    return {"type": "input_image", "image_url": data_url("image/png", file)}


def data_url(mime, file):
    return f"data:{mime};base64,{base64.b64encode(file.getvalue()).decode()}"


def holding(block):
    return [{"role": "user", "content": [block]}]


def size(history):
    return count_tokens({"model": "gpt-4.1", "input": history}, api=API)


def fitted(history, window):
    spec = {"version": 1, "model": "gpt-4.1", "api": API, "window": window + 2000, "reserve_output": 2000}
    return assemble(spec | {"tiers": {"history": {"input": "m"}}}, {"m": history})


@pytest.mark.parametrize("page", range(7))
def test_text_counts_on_whichever_page_it_is(page):
    texts = ["Title"] * 7
    bare = size(holding(pdf(texts)))
    texts[page] = LINE
    assert size(holding(pdf(texts))) - bare == pytest.approx(size([LINE]), abs=15)


SEALED = [
    {"role": "user", "content": "Go."},
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "A" * 20_000},
    {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c", "output": "ok"},
]
ESTIMATED = {
    "pdf": holding(pdf([LINE] * 3)),
    "address": holding({"type": "input_image", "image_url": "https://example.com/a.png"}),
    "recording": holding({"type": "input_audio", "input_audio": {"data": "A" * 400_000, "format": "mp3"}}),
    "unknown": holding({"type": "hologram", "caption": LINE * 3}),
    "sealed": SEALED,
}


@pytest.mark.parametrize("kind", ESTIMATED)
def test_an_estimate_needs_a_margin_that_is_in_no_count(kind):
    history = ESTIMATED[kind]
    context = fitted(history, int(size(history) * 1.3))
    assert not context.exact
    assert context.tokens == count_tokens(context.request, api=API) == size(history)
    with pytest.raises(ContextOverflowError):
        fitted(history, int(size(history) * 1.1))


def test_an_image_of_known_size_needs_none():
    history = holding(picture())
    assert fitted(history, size(history)).exact
