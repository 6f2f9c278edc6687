"""The retry after "too long", Claude behind other clients, and usage as the frameworks give it."""

import json

import boto3
import pytest
from langchain_aws import ChatBedrock, ChatBedrockConverse
from langchain_core.messages import AIMessage
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from assembler.providers.meter import Usage
from assembler.providers.registry import read_usage
from tests.integrations.frameworks import PROMPT, QUESTION, LangChain, PydanticAI, Run, read, reading, spec
from tests.support.server import KEY, Reply, Server

TOO_LONG = "prompt is too long: 5000 tokens > 4000 maximum"
MODES = [
    *[(LangChain, mode) for mode in ("sync", "async", "stream", "async stream")],
    *[(PydanticAI, mode) for mode in ("sync", "async stream")],
]


def play(framework, model, adapter, *, mode="sync"):
    record = Run()
    framework.play(record, model, adapter, tools=[read], prompt=PROMPT, question=QUESTION, mode=mode, more={})
    return record


def refusing(framework, attempts, message=TOO_LONG):
    """A scripted model that fails on these attempts, before it has said anything."""

    class Bodies(list):
        tried = 0

        def append(self, body):
            self.tried += 1
            if self.tried in attempts:
                raise RuntimeError(message)
            super().append(body)

    return framework.scripted([*reading(24), Reply("Done.")], Run(bodies=Bodies()))


@pytest.mark.parametrize(("framework", "mode"), MODES)
def test_a_refused_call_is_retried_and_the_limit_lasts_for_that_run_alone(framework, mode):
    contexts = []
    adapter = framework.adapter(spec(), on_context=contexts.append)
    assert play(framework, refusing(framework, {22}), adapter, mode=mode).output == "Done."
    refused, retried = contexts[21:23]
    assert retried.tokens <= retried.limit < refused.tokens * 0.8
    assert [context.limit for context in contexts[22:]] == [retried.limit] * 4

    contexts.clear()
    play(framework, refusing(framework, ()), adapter, mode=mode)
    assert {context.limit for context in contexts} == {refused.limit}


@pytest.mark.parametrize("framework", [LangChain, PydanticAI])
@pytest.mark.parametrize(("message", "calls"), [(TOO_LONG, 23), ("overloaded", 22)])
def test_a_second_refusal_and_any_other_error_are_raised(framework, message, calls):
    contexts = []
    adapter = framework.adapter(spec(), on_context=contexts.append)
    with pytest.raises(RuntimeError, match=message):
        play(framework, refusing(framework, {22, 23}, message), adapter)
    assert len(contexts) == calls


@pytest.mark.parametrize("framework", [LangChain, PydanticAI])
@pytest.mark.parametrize("api", ["anthropic", "openai-chat"])
def test_a_real_clients_error_is_retried(framework, api):
    name = {"anthropic": "claude-sonnet-4-6", "openai-chat": "gpt-4o"}[api]
    replies = iter([*reading(20), Reply("Done.")])
    sizes = []

    class Small(Server):
        def _answer(self, path, headers, payload):
            sizes.append(len(payload))
            if len(sizes) == 21:
                return 400, {"type": "error", "error": {"type": "invalid_request_error", "message": TOO_LONG}}
            return super()._answer(path, headers, payload)

    with Small(lambda body: next(replies)) as server:
        done = play(framework, framework.client(api, name, server.url), framework.adapter(spec(model=name)))
    assert done.output == "Done." and sizes[21] < sizes[20]


@pytest.mark.parametrize(("name", "marked"), [("anthropic/claude-sonnet-4.6", True), ("gpt-4o", False)])
def test_chat_openai_carries_markers_only_to_claude(name, marked):
    replies = iter([*reading(3), Reply("Done.")])
    with Server(lambda body: next(replies), strict=True) as server:
        model = LangChain.client("openai-chat", name, server.url)
        done = play(LangChain, model, LangChain.adapter(spec(model="claude-sonnet-4-6")))
    messages = server.received[-1].body["messages"]
    assert ("cache_control" in json.dumps(messages[0])) == marked
    last_user = [message for message in messages if message["role"] == "user"][-1]
    assert ("cache_control" in json.dumps(last_user)) == marked
    assert "cache_control" not in str(done.stored)


class Bedrock(Server):
    """It asks for three pages, on either of Bedrock's APIs."""

    def _answer(self, path, headers, payload):
        self.received.append(json.loads(payload))
        step = len(self.received)
        call = {"name": "read", "input": {"page": step}}
        if path.endswith("/converse"):
            content = [{"toolUse": {"toolUseId": f"t{step}", **call}}] if step < 4 else [{"text": "Done."}]
            usage = {"inputTokens": 5, "outputTokens": 1, "totalTokens": 96}
            usage |= {"cacheReadInputTokens": 70, "cacheWriteInputTokens": 20}
            output = {"message": {"role": "assistant", "content": content}}
            return 200, {"output": output, "stopReason": "end_turn", "usage": usage, "metrics": {"latencyMs": 1}}
        block = {"type": "tool_use", "id": f"t{step}", **call} if step < 4 else {"type": "text", "text": "Done."}
        return 200, {"role": "assistant", "content": [block], "stop_reason": "end_turn"}


@pytest.mark.parametrize("cache", ["5m", "1h"])
@pytest.mark.parametrize("route", ["invoke", "converse", "converse by flag"])
def test_bedrock_gets_markers_and_the_thinking_rule(route, cache, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    name = "us.anthropic.claude-fable-5-1"
    with Bedrock() as server:
        access = {"region_name": "us-east-1", "endpoint_url": server.url}
        access |= {"aws_access_key_id": KEY, "aws_secret_access_key": KEY}
        options = {"model": name, "client": boto3.client("bedrock-runtime", **access), **access}
        if route == "converse":
            model = ChatBedrockConverse(**options)
        else:
            model = ChatBedrock(beta_use_converse_api=route != "invoke", **options)
        done = play(LangChain, model, LangChain.adapter(spec(model=name, api="anthropic", cache=cache)))
    body = server.received[-1]
    key = "cache_control" if route == "invoke" else "cachePoint"
    markers = json.dumps(body).count(key)
    assert key in body["messages"][-1]["content"][-1] and markers <= 4
    assert json.dumps(body).count('"1h"') == (markers if cache == "1h" else 0)
    if (route, cache) != ("invoke", "1h"):
        assert key in body["system"][-1]
    fields = body.get("additionalModelRequestFields", body)
    assert fields["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert fields["anthropic_beta"] == ["thinking-binding-controls-2026-08-01"]
    if route != "invoke":
        assert read_usage(done.stored[-1]) == Usage(prompt=95, cached=70, written=20)


@pytest.mark.parametrize(
    "details",
    [
        {"cache_read": 70, "cache_creation": 20},
        {"priority": 5, "priority_cache_read": 70, "priority_cache_creation": 20},
        {"cache_read": 70, "cache_creation": 0, "ephemeral_5m_input_tokens": 15, "ephemeral_1h_input_tokens": 5},
    ],
)
def test_langchains_usage_is_read(details):
    usage = {"input_tokens": 95, "output_tokens": 1, "total_tokens": 96, "input_token_details": details}
    assert read_usage(usage) == read_usage(AIMessage("", usage_metadata=usage)) == Usage(95, 70, 20)


def test_pydantic_ais_usage_is_read():
    usage = RequestUsage(input_tokens=95, cache_read_tokens=70, cache_write_tokens=20)
    assert read_usage(usage) == read_usage(ModelResponse([], usage=usage)) == Usage(95, 70, 20)
