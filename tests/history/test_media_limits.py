"""The providers' limits on bytes, images and pages."""

import base64
import io
import json
import struct

import pytest
from pypdf import PdfWriter

from assembler import ContextOverflowError, assemble
from assembler.providers.anthropic.meter import AnthropicMeter
from tests.support.rules import violations, wire
from tests.support.samples import HISTORY, user
from tests.support.server import Server

MODELS = {
    "anthropic": "claude-sonnet-4-5",
    "openai-chat": "gpt-4.1",
    "openai-responses": "gpt-4.1",
    "gemini": "gemini-2.5-flash",
}


def png(width=1280, height=800, size=100):
    """A PNG's header, padded to a size."""
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", width, height)
    return base64.b64encode(header.ljust(size, b"\0")).decode()


def pdf(pages):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(100, 100)
    file = io.BytesIO()
    writer.write(file)
    data = base64.b64encode(file.getvalue()).decode()
    return {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": data}}


def image(data, api="anthropic"):
    if api == "bedrock":
        return {"image": {"format": "png", "source": {"bytes": base64.b64decode(data)}}}
    url = f"data:image/png;base64,{data}"
    return {
        "anthropic": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
        "openai-chat": {"type": "image_url", "image_url": {"url": url}},
        "openai-responses": {"type": "input_image", "image_url": url},
        "gemini": {"inline_data": {"mime_type": "image/png", "data": data}},
    }[api]


def says(api, text, *media):
    if api == "bedrock":
        return user([{"text": text}, *media])
    if api == "gemini":
        return {"role": "user", "parts": [{"text": text}, *media]}
    return user([{"type": "input_text" if api == "openai-responses" else "text", "text": text}, *media])


def replies(api):
    if api == "gemini":
        return {"role": "model", "parts": [{"text": "Seen."}]}
    return {"role": "assistant", "content": "Seen."}


def claude_round(number, *outputs):
    ids = [f"toolu_{number}_{slot}" for slot in range(len(outputs))]
    calls = [{"type": "tool_use", "id": name, "name": "look", "input": {}} for name in ids]
    results = [
        {"type": "tool_result", "tool_use_id": name, "content": [{"type": "text", "text": f"Page {number}."}, output]}
        for name, output in zip(ids, outputs, strict=True)
    ]
    return [{"role": "assistant", "content": calls}, user(results)]


def computer_round(api, number, data):
    name = f"call_{number}"
    if api == "anthropic":
        return claude_round(number, image(data))
    if api == "gemini":
        answer = {"name": "look", "response": {"output": f"Page {number}."}, "parts": [image(data, api)]}
        return [
            {"role": "model", "parts": [{"function_call": {"name": "look", "args": {}}}]},
            {"role": "user", "parts": [{"function_response": answer}]},
        ]
    if api == "openai-chat":
        call = {"id": name, "type": "function", "function": {"name": "look", "arguments": "{}"}}
        return [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": name, "content": "Done."},
            says(api, f"Page {number}.", image(data, api)),
        ]
    action = {"type": "click", "button": "left", "x": number, "y": 1}
    screenshot = {"type": "computer_screenshot", "image_url": f"data:image/png;base64,{data}"}
    return [
        {"type": "computer_call", "id": f"cu_{number}", "call_id": name, "action": action, "status": "completed"},
        {"type": "computer_call_output", "call_id": name, "output": screenshot},
    ]


def fit(api, history, **keys):
    spec = {"version": 1, "model": MODELS[api], "api": api, "tiers": {"history": {"input": "messages"}}}
    return assemble(spec | keys, {"messages": history})


def refusals(api, context):
    return violations(api, *wire(api, context.request))


def removed(context):
    return [record.id for record in context.shed if record.code == "media-limit"]


@pytest.mark.parametrize("api", MODELS)
def test_a_long_computer_use_loop_is_never_refused_and_steps_rarely(api):
    data = png(size=200_000)
    history = [says(api, "Check every page.")]
    previous = fit(api, history, cache=False)
    with Server() as server:
        for number in range(300):
            history += computer_round(api, number, data)
            context = fit(api, history, cache=False)
            if context.step == previous.step:
                before = previous.request[HISTORY[api]]
                assert context.request[HISTORY[api]][: len(before)] == before
            else:
                # Requests only grow between steps, so the one before a step is the one at risk.
                server.send(api, previous.request)
            previous = context
        server.send(api, context.request)
    assert 1 <= context.step <= 12
    assert removed(context)
    assert data in json.dumps(context.request[HISTORY[api]][-1])


@pytest.mark.parametrize("api", MODELS)
def test_old_user_messages_keep_their_words(api):
    data = png(size=3_000_000)
    history = []
    for number in range(14):
        history += [says(api, f"Photo {number}.", image(data, api)), replies(api)]
    history.append(says(api, "Which is best?"))
    assert violations(api, {"model": MODELS[api], HISTORY[api]: history})[-1].startswith("body: 5600")

    context = fit(api, history)
    first = json.dumps(context.request[HISTORY[api]][0])
    assert "Photo 0." in first
    assert "[1 image removed from here" in first
    assert data not in first
    assert removed(context)[0] == "messages[0]"
    assert not refusals(api, context)


def test_large_images_are_kept_to_twenty():
    history = [user("Look.")]
    for number in range(45):
        history += claude_round(number, image(png(2560, 1440)))
        context = fit("anthropic", history)
        assert not refusals("anthropic", context)
        assert bool(removed(context)) == (number >= 20)
    assert context.step == 3
    assert "Page 0.\\n[1 image removed" in json.dumps(context.request)


def test_one_old_large_image_goes_alone():
    history = [user("Look.")]
    for number in range(30):
        history += claude_round(number, image(png(2560 if number == 5 else 1280)))
    assert removed(fit("anthropic", history)) == ["messages[12]"]


def test_a_new_result_that_would_be_refused_says_why_it_went():
    context = fit("anthropic", [user("Look."), *claude_round(0, image(png(900, 9000)), image(png()))])
    assert removed(context) == ["messages[2].1"]
    assert "at most 8,000 pixels" in context.text
    assert not refusals("anthropic", context)


def test_old_pdfs_make_room_for_new_pages():
    history = [says("anthropic", "One.", pdf(51)), replies("anthropic"), says("anthropic", "Two.", pdf(50))]
    context = fit("anthropic", history)
    assert removed(context) == ["messages[0]"]
    assert not refusals("anthropic", context)


@pytest.mark.parametrize(
    ("media", "unit", "available"),
    [
        (lambda: [image(png(100, 100))] * 101, "images", 100),
        (lambda: [image(png(2001, 100))] * 21, "images", 20),
        (lambda: [image(png(8001, 100))], "pixels", 8000),
        (lambda: [image(png(size=4_000_000))], "bytes", 5 * 2**20),
        (lambda: [image(png(size=3_000_000))] * 8, "bytes", 32_000_000),
        (lambda: [pdf(101)], "pages", 100),
    ],
)
def test_protected_media_over_a_limit_raises_in_its_unit(media, unit, available):
    message = says("anthropic", "Look.", *media())
    assert violations("anthropic", {"model": MODELS["anthropic"], "max_tokens": 1, "messages": [message]})
    with pytest.raises(ContextOverflowError, match=f"{unit}, but {available:,} are available") as caught:
        fit("anthropic", [message])
    assert caught.value.unit == unit
    assert caught.value.largest[0][0] == "messages[0]"

    # Once it is old, it may go.
    later = fit("anthropic", [message, replies("anthropic"), user("Never mind.")])
    assert not refusals("anthropic", later)


def test_parallel_results_are_each_counted_a_few_times(monkeypatch):
    counted = []
    message = AnthropicMeter.message

    def counting(self, wire):
        counted.append(json.dumps(wire).count('"tool_result"'))
        return message(self, wire)

    monkeypatch.setattr(AnthropicMeter, "message", counting)
    fit("anthropic", [user("Look."), *claude_round("parallel", *[image(png(200, 200))] * 100)])
    assert 100 <= sum(counted) <= 500


def test_a_turn_decodes_no_image_that_an_earlier_turn_did(monkeypatch):
    api = "openai-responses"
    history = [says(api, "Check every page.")]
    for number in range(5):
        history += computer_round(api, number, png(width=1000 + number))
    fit(api, history)
    decoded, decode = [], base64.urlsafe_b64decode
    monkeypatch.setattr(base64, "urlsafe_b64decode", lambda data: decoded.append(data) or decode(data))
    newest = png(width=999)
    fit(api, [*history, *computer_round(api, 5, newest)])
    assert {data.rstrip("=") for data in decoded} == {newest.rstrip("=")}
