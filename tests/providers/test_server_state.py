"""State that a server holds is either sent as the API takes it, or refused with the reason."""

import pytest

from assembler import SpecError, assemble
from tests.support.samples import spec
from tests.support.server import Server

HELLO = {"system": "Be brief.", "messages": [{"role": "user", "content": "Hello."}]}
THREAD = {"type": "continue", "previous_message_id": "msg_1"}


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        ("claude-opus-5-5", {"thread": THREAD}),
        ("claude-opus-5-5", {"extra_body": {"thread": THREAD}}),
        ("gemini-3.5-flash", {"cached_content": "cachedContents/1"}),
        ("gemini-3.5-flash", {"config": {"cachedContent": "cachedContents/1"}}),
    ],
)
def test_a_thread_or_a_named_cache_is_refused_in_a_spec_and_in_a_call(model, arguments):
    with pytest.raises(SpecError, match="the server holds"):
        assemble(spec(model=model, request=arguments), HELLO)
    with pytest.raises(SpecError, match="the server holds"):
        assemble(spec(model=model), HELLO, request=arguments)


def test_gemini_refuses_system_text_beside_a_named_cache():
    request = assemble(spec(model="gemini-3.5-flash"), HELLO, request={"cached_content": None}).request
    with Server(strict=True) as server:
        server.send("gemini", request)
        request["config"]["cached_content"] = "cachedContents/1"
        with pytest.raises(Exception, match="cachedContent: exclusive"):
            server.send("gemini", request)


@pytest.mark.parametrize(
    "arguments",
    [{"previous_response_id": "resp_1"}, {"conversation": "conv_1"}, {"extra_body": {"conversation": "conv_1"}}],
)
def test_responses_continues_with_a_result_and_keeps_the_system_text_out_of_the_conversation(arguments):
    result = {"type": "function_call_output", "call_id": "call_1", "output": "42"}
    context = assemble(spec(model="gpt-5.6", api="openai-responses"), HELLO | {"messages": [result]}, request=arguments)
    with Server(strict=True) as server:
        server.send("openai-responses", context.request)

    body = server.received[0].body
    assert body["instructions"] == "Be brief."
    assert [item["call_id"] for item in body["input"]] == ["call_1"]
