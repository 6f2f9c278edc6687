"""An agent's own output limit and thinking reach the provider, with room for them."""

import asyncio

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from pydantic_ai.capabilities import WebSearch
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

from assembler import InputError
from tests.integrations.frameworks import LangChain, OpenAIAgents, PydanticAI, run, spec
from tests.support.server import KEY, Reply, Server


def roomy(model, **keys):
    return spec(**{"model": model, "window": 200_000, "reserve_output": None} | keys)


def claude(model, settings, **keys):
    return run(PydanticAI, roomy(model, **keys), [], api="anthropic", agent={"model_settings": settings})


def done(body):
    return Reply("Done.")


def test_pydantic_ai_gets_the_limit_that_it_set():
    record = claude("claude-sonnet-4-5", {"max_tokens": 20_000})
    assert record.bodies[0]["max_tokens"] == record.contexts[0].spec.reserve_output == 20_000


@pytest.mark.parametrize("limit", [20_000, 64_000])
def test_langchain_gets_the_limit_that_it_set(limit):
    contexts = []
    with Server(done, strict=True) as server:
        model = ChatAnthropic(model="claude-sonnet-4-5", base_url=server.url, api_key=KEY, max_tokens=limit, timeout=9)
        middleware = LangChain.adapter(roomy("claude-sonnet-4-5"), on_context=contexts.append)
        create_agent(model, middleware=[middleware]).invoke({"messages": "Hello."})
    assert server.received[0].body["max_tokens"] == contexts[0].spec.reserve_output == limit


def test_the_agents_sdk_gets_the_runs_limit_and_never_cuts_an_agents():
    settings = agents.ModelSettings(max_tokens=64_000)
    contexts = []
    with Server(done, strict=True) as server:
        agent = agents.Agent("writer", model=OpenAIAgents.client("openai-responses", "gpt-5", server.url))
        config = OpenAIAgents.adapter(roomy("gpt-5"), on_context=contexts.append).run_config(model_settings=settings)
        asyncio.run(agents.Runner.run(agent, "Hello.", run_config=config))
    assert server.received[0].body["max_output_tokens"] == contexts[0].spec.reserve_output == 64_000
    with pytest.raises(InputError, match="from 64,000 to the spec's 500"):
        run(OpenAIAgents, spec(), [], agent={"model_settings": settings})


def test_a_limit_that_the_window_cannot_hold_is_an_error():
    with pytest.raises(InputError, match="need 64,000 tokens"):
        claude("claude-sonnet-4-5", {"max_tokens": 64_000}, window=32_000)


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5"])
@pytest.mark.parametrize("thinking", [False, True])
def test_claude_thinks_as_it_would_without_the_adapter(model, thinking):
    settings = {"thinking": thinking, "max_tokens": 16_000}
    with Server(done) as server:
        agent = pydantic_ai.Agent(PydanticAI.client("anthropic", model, server.url), model_settings=settings)
        agent.run_sync("Hello.")
    theirs = server.received[0].body.get("thinking")
    ours = claude(model, settings).bodies[0].get("thinking")
    if ours and ours.pop("block_binding", None) and theirs is None:
        theirs = {"type": "adaptive"}  # This is the default of a model that cannot stop thinking.
    assert ours == theirs


def test_a_thinking_budget_gets_room_or_an_error():
    body = claude("claude-sonnet-4-5", {"thinking": True}).bodies[0]
    assert body["max_tokens"] == body["thinking"]["budget_tokens"] + 8192
    with pytest.raises(InputError, match="Raise `reserve_output`"):
        claude("claude-sonnet-4-5", {"thinking": True}, reserve_output=4000)


def test_gemini_searches_the_web():
    with Server(done) as server:
        model = GoogleModel("gemini-2.5-flash", provider=GoogleProvider(api_key=KEY, base_url=server.url))
        capability = PydanticAI.adapter(roomy("gemini-2.5-flash", tools={"fetch": False}))
        pydantic_ai.Agent(model, capabilities=[WebSearch(), capability]).run_sync("Hello.")
    assert server.received[0].body["tools"] == [{"googleSearch": {}}]


def test_a_parents_reserve_counts_as_set(tmp_path):
    parent = tmp_path / "parent.yaml"
    parent.write_text("version: 1\nreserve_output: 4000\ntiers: {}\n")
    source = {"version": 1, "model": "claude-sonnet-4-5", "extends": str(parent)}
    assert run(LangChain, source, [], api="anthropic").bodies[0]["max_tokens"] == 4000
