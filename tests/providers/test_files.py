"""Files reach each API in a form that it takes, and their pages are paid for."""

import base64
import io
import random

import pytest
from google.genai import types
from PIL import Image
from pypdf import PdfWriter

from assembler import assemble, count_tokens
from tests.support.rules import violations
from tests.support.samples import HISTORY, MODELS, user
from tests.support.server import Server

OPENAI = ["openai-chat", "openai-responses"]


def saved(kind):
    Image.frombytes("L", (40, 40), random.Random(0).randbytes(1600)).save(file := io.BytesIO(), kind)
    return file.getvalue()


def blank_pdf(pages):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(600, 800)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def accepted(api, message):
    """A request that the server took from the SDK."""
    spec = {"version": 1, "model": MODELS[api], "api": api, "tiers": {"history": {"input": "m"}}}
    request = assemble(spec, {"m": [message]}).request
    with Server(strict=True) as server:
        server.send(api, request)
    return request


@pytest.mark.parametrize("api", OPENAI)
def test_a_long_pdf_with_no_title_goes_to_openai_under_a_name(api):
    source = {"type": "base64", "media_type": "application/pdf", "data": base64.b64encode(blank_pdf(101)).decode()}
    request = accepted(api, user([{"type": "document", "source": source}]))

    block = request[HISTORY[api]][0]["content"][0]
    assert block.get("file", block).pop("filename") == "document.pdf"
    assert "filename: required" in str(violations(api, request))


@pytest.mark.parametrize("api", ["anthropic", *OPENAI])
def test_an_image_that_geminis_sdk_saved_is_sent_in_standard_base64(api):
    file = saved("PNG")
    content = types.Content(role="user", parts=[types.Part.from_bytes(data=file, mime_type="image/png")])

    assert base64.b64encode(file).decode() in str(accepted(api, content.to_json_dict()))


def test_the_server_refuses_url_safe_base64():
    url = f"data:image/png;base64,{base64.urlsafe_b64encode(saved('PNG')).decode()}"
    body = {"model": "gpt-4.1", "input": [user([{"type": "input_image", "image_url": url}])]}

    assert violations("openai-responses", body) == ["body: a file is not in standard base64"]


@pytest.mark.parametrize(
    ("model", "detail", "is_scan", "is_drawn"),
    [
        ("gpt-5.4", "auto", False, False),
        ("gpt-5.4", "auto", True, True),
        ("gpt-5.4", "high", False, True),
        ("gpt-5.6", None, False, True),
        ("gpt-5.6", "low", False, False),
    ],
)
def test_responses_counts_the_image_of_a_page_that_is_scanned_or_at_high_detail(model, detail, is_scan, is_drawn):
    data = base64.b64encode(saved("PDF") if is_scan else blank_pdf(1)).decode()
    block = {"type": "input_file", "file_data": f"data:application/pdf;base64,{data}", "detail": detail}

    assert (count_tokens({"input": [user([block])]}, api="openai-responses", model=model) > 1000) == is_drawn
