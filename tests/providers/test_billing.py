import base64
import functools
import io
import json
import random
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from assembler import InputError, assemble, count_tokens
from benchmarks import accuracy
from scripts import fit_framing
from tests.support import runs
from tests.support.samples import HISTORY, MODELS, prose, spec, tool_round, user

needs_ctok = pytest.mark.skipif(sys.version_info < (3, 12), reason="the fit uses ctok, which needs Python 3.12")

each_api = pytest.mark.parametrize("api", MODELS)


def size(api, history, **keys):
    return count_tokens({HISTORY[api]: history, **keys}, api=api, model=MODELS[api])


def encoded(kind, side=360, pages=1):
    image, file = Image.frombytes("RGB", (side, side), random.Random(0).randbytes(3 * side * side)), io.BytesIO()
    image.save(file, kind, **({"save_all": True, "append_images": [image] * (pages - 1)} if pages > 1 else {}))
    return base64.b64encode(file.getvalue()).decode()


def holding(api, block):
    return [{"role": "user", "parts" if api == "gemini" else "content": [block]}]


def media(api, mime, data):
    url, image = f"data:{mime};base64,{data}", mime.startswith("image/")
    source = {"type": "base64", "media_type": mime, "data": data}
    return {
        "openai-chat": {"type": "image_url", "image_url": {"url": url}}
        if image
        else {"type": "file", "file": {"file_data": url}},
        "openai-responses": {"type": "input_image", "image_url": url}
        if image
        else {"type": "input_file", "file_data": url},
        "anthropic": {"type": "image" if image else "document", "source": source},
        "gemini": {"inline_data": {"mime_type": mime, "data": data}},
    }[api]


@functools.cache
def held_out_bills(data):
    return list(accuracy.held_out(fit_framing.read_bills(data)))


@pytest.mark.parametrize(
    ("api", "median", "tail"),
    [("anthropic", 0.03, 0.42), ("gemini", 0.05, 0.55), ("openai-responses", 0.02, 0.19), ("openai-chat", 0.003, 0.16)],
)
@needs_ctok
def test_counts_match_bills_left_out_of_the_fit_and_the_margin_covers_the_large_ones(shared, api, median, tail):
    bills = [bill for bill in held_out_bills(shared) if bill["api"] == api and bill.get("peers")]
    median_error, tail_error = accuracy.errors((bill["ours"], bill["input_tokens"]) for bill in bills)
    assert median_error <= median
    assert tail_error <= tail
    assert [bill["id"] for bill in bills if bill["input_tokens"] > 1000 and accuracy.short_of_the_margin(bill)] == []


@needs_ctok
def test_the_fees_that_ship_are_those_that_the_fit_gives(shared):
    bills = fit_framing.read_bills(shared)
    fitted = fit_framing.fit(bills, [fit_framing.equation(bill) for bill in bills])
    for api, meter in fit_framing.METERS.items():
        assert json.loads(meter.fees_file.read_bytes()) == fitted[api]


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses"])
@pytest.mark.parametrize("model", ["gpt-4o", "gpt-5", "o1-mini", "o3", "o4-mini"])
def test_every_message_pays_for_its_framing(api, model):
    assert count_tokens({HISTORY[api]: [user("")] * 100}, api=api, model=model) >= 400


@each_api
def test_tools_and_system_text_count_toward_the_threshold(api):
    tools = [runs.TOOLS[0] | {"name": f"tool_{n}", "description": prose(30, n)} for n in range(50)]
    given = spec(8000, model=MODELS[api], api=api, tools={"input": "tools"})
    inputs = {"task": "Go.", "messages": runs.synthetic(api, 8, lines=20)}
    assert not assemble(given, inputs | {"tools": []}).shed
    assert assemble(given, inputs | {"tools": tools, "system": prose(800)}).step


@each_api
def test_arguments_and_unknown_blocks_are_never_free(api):
    call = runs.convert([user("Go."), *tool_round(0, "ok", arguments={"text": prose(7000)})], api)
    assert size(api, call) > 7000
    unknown = {"hologram": {"text": prose(500)}} | ({} if api == "gemini" else {"type": "hologram"})
    assert size(api, holding(api, unknown)) > 500


@each_api
def test_an_image_costs_what_its_pixels_do_and_passes_whole(api):
    block = media(api, "image/png", data := encoded("PNG"))
    assert len(data) > 400_000
    assert 150 < size(api, holding(api, block)) < 300
    context = assemble(spec(1000, model=MODELS[api], api=api), {"messages": holding(api, block)})
    assert data in json.dumps(context.request)


def test_an_image_inside_a_result_does_too():
    history = runs.convert([user("Go."), *tool_round(0, "")], "anthropic")
    bare = size("anthropic", history)
    history[-1]["content"][0]["content"] = [media("anthropic", "image/png", encoded("PNG"))]
    assert size("anthropic", history) - bare == pytest.approx(13 * 13, abs=5)


@each_api
def test_a_pdf_costs_by_the_page(api):
    one, four = (size(api, holding(api, media(api, "application/pdf", encoded("PDF", 200, n)))) for n in (1, 4))
    assert 30 < one < 2000
    assert 3 * one < four < 4 * one


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["text", "array", "function", "image", "tool_use", ""]),
    lambda children: (
        st.lists(children, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                "type role content parts text function parameters properties items enum $ref $defs required source "  # noqa: SIM905
                "data input tool_calls functionCall functionDeclarations input_schema schema output image_url".split()
            ),
            children,
            max_size=4,
        )
    ),
    max_leaves=20,
)


@each_api
@given(value=JSON)
def test_any_json_is_counted_without_a_crash(api, value):
    message = {"role": "user", "content": value, "parts": value}
    function = {"name": "f", "parameters": value, "input_schema": value}
    tools = [value, function, {"type": "function", "function": function}, {"functionDeclarations": [function]}]
    assert size(api, [message], tools=tools, system=value, tool_choice=value) > 0


@pytest.mark.parametrize(
    ("request_", "api", "fix"),
    [({}, "claude", "Use one of"), ([], "gemini", "whole request"), ({"messages": []}, "anthropic", "model=")],
)
def test_misuse_names_the_fix(request_, api, fix):
    with pytest.raises(InputError, match=fix):
        count_tokens(request_, api=api)


def test_calls_are_counted_in_a_message_that_has_no_content_key():
    call, _ = tool_round(0, "", arguments={"text": prose(500)})
    as_dumped = {key: value for key, value in call.items() if value is not None}  # as an SDK's reply is
    assert size("openai-chat", [as_dumped]) == size("openai-chat", [call]) > 500


@each_api
def test_counting_a_tool_leaves_its_definitions_in_the_request(api):
    schema = {
        "type": "object",
        "properties": {"address": {"$ref": "#/$defs/Address"}},
        "$defs": {"Address": {"type": "object", "properties": {"postcode": {"type": "string"}}}},
    }
    given = spec(model=MODELS[api], api=api, tools={"input": "tools"})
    context = assemble(given, {"task": "Go.", "tools": [{"name": "ship", "inputSchema": schema}]})
    assert context.diff(context).cause == "identical"
    assert "postcode" in json.dumps(context.request)
    assert count_tokens(context.request, api=api) == context.tokens
