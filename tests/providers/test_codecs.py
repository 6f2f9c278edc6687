"""Decoding gives typed parts, and encoding writes them back in each API's format."""

import pytest

from assembler.providers import PROVIDERS, detect, prepare, provider_for
from assembler.providers.definitions import tool_name
from assembler.values.messages import Call, Media, Message, Opaque, Reasoning, Result, Text
from assembler.values.tools import Function

IMAGE = Media("image/png", data="aW1hZ2U=")
PAPER = Media("application/pdf", data="cGFwZXI=")
READ = Call("call_1", "read", '{"path": "a.py"}')
TEST = Call("call_2", "test", "{}")

every_api = pytest.mark.parametrize("api", PROVIDERS)


def decoded(api, wire):
    codec = provider_for(api).codec
    prepared = prepare(codec, wire, "message")
    assert not prepared.repairs
    return codec.decode(prepared.wire)


def round_trip(api, message):
    """The parts that come back, from however many entries the API needs."""
    entries = [decoded(api, wire) for wire in provider_for(api).codec.encode(message)]
    assert {entry.role for entry in entries} == {message.role}
    return Message(message.role, tuple(part for entry in entries for part in entry.parts))


@every_api
def test_a_user_turn_keeps_its_text_and_media_in_order(api):
    turn = Message("user", (Text("Compare"), IMAGE, Text("with"), PAPER))
    if api == "bedrock":  # Converse requires a name of every document.
        assert round_trip(api, turn).parts == (*turn.parts[:-1], PAPER._replace(name="document"))
    elif api.startswith("openai"):  # So does OpenAI, of one that is sent as data.
        assert round_trip(api, turn).parts == (*turn.parts[:-1], PAPER._replace(name="document.pdf"))
    else:
        assert round_trip(api, turn) == turn


@every_api
def test_media_may_be_bytes_a_data_url_or_an_address(api):
    address = "https://example.com/a.png"
    given = (
        Media("image/png", b"image"),
        Media("", url="data:image/png;base64,aW1hZ2U="),
        Media("image/*", url=address),
    )
    assert round_trip(api, Message("user", given)).parts == (IMAGE, IMAGE, Media("image/*", url=address))


@every_api
def test_a_reply_keeps_its_reasoning_text_and_calls(api):
    reply = round_trip(api, Message("assistant", (Reasoning("Look first.", "c2VhbA=="), Text("Reading."), READ, TEST)))
    assert reply.reasoning == "Look first."
    assert reply.text == "Reading."
    assert [call._replace(kind="") for call in reply.calls] == [READ, TEST]


@every_api
def test_results_keep_their_text_media_and_failure(api):
    results = (Result("call_1", "A chart.", media=(IMAGE,), call=READ), Result("call_2", "No.", failed=True, call=TEST))
    message = Message("tool", results)
    codec = provider_for(api).codec
    assert len(codec.encode(message)) == (1 if codec.groups_results else 2)

    first, second = round_trip(api, message).results
    assert (first.id, first.text, first.media, first.failed) == ("call_1", "A chart.", (IMAGE,), False)
    assert (second.id, second.text, second.media) == ("call_2", "No.", ())
    assert second.failed == (api != "openai-chat")  # Chat Completions has no such flag


def shell(outcome):
    return {"type": "shell_call_output", "call_id": "c", "output": [{"stdout": "x", "stderr": "", "outcome": outcome}]}


def gemini_response(response):
    return {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": response}}]}


@pytest.mark.parametrize(
    ("api", "wire", "failed"),
    [
        ("openai-responses", shell({"type": "exit", "exit_code": 0}), False),
        ("openai-responses", shell({"type": "exit", "exit_code": 2}), True),
        ("openai-responses", shell({"type": "timeout"}), True),
        ("openai-responses", {"type": "apply_patch_call_output", "call_id": "c", "status": "failed"}, True),
        ("gemini", gemini_response({"error": {"code": 404}}), True),
        ("gemini", gemini_response({"output": "Done.", "error": None}), False),
        ("gemini", gemini_response({"output": "error: in the text alone"}), False),
    ],
)
def test_failure_comes_from_the_providers_own_flag(api, wire, failed):
    assert decoded(api, wire).results[0].failed is failed


def test_blocks_are_decoded_in_their_order():
    content = [
        {"type": "redacted_thinking", "data": "sealed"},
        {"type": "text", "text": "Searching."},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "text", "text": "Found."},
    ]
    parts = decoded("anthropic", {"role": "assistant", "content": content}).parts
    assert [type(part) for part in parts] == [Reasoning, Text, Opaque, Text]
    assert parts[0].sealed == "sealed"


def test_chat_keeps_the_speaker():
    message = Message("user", (Text("Hello."),), speaker="reviewer")
    (wire,) = provider_for("openai-chat").codec.encode(message)
    assert decoded("openai-chat", wire) == message


@every_api
def test_each_provider_recognises_its_own_calls_and_tools(api):
    provider = provider_for(api)
    (call,) = provider.codec.encode(Message("assistant", (READ,)))
    (tool,) = provider.tools.write([Function("read", "Reads.", None, {})], [])
    assert detect(call) is provider
    assert detect(tool) is provider
    assert tool_name(tool) == "read"


def test_plain_text_gives_no_api_away():
    assert detect({"role": "user", "content": "Hello."}) is None
