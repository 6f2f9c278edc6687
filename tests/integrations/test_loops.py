"""A long tool loop in each framework: on its own test model, and on its real provider clients."""

from itertools import pairwise

import pytest

from assembler import count_tokens
from assembler.debug.cache.prefix import blocks
from assembler.providers.registry import meter_for
from tests.integrations.frameworks import (
    CONSTRAINT,
    FRAMEWORKS,
    PROMPT,
    QUESTION,
    TASK,
    LangChain,
    OpenAIAgents,
    PydanticAI,
    page_text,
    reading,
    run,
    spec,
)
from tests.support.rules import violations
from tests.support.samples import texts

STEPS, THRESHOLD = 100, 6400
MODES = [(framework, mode) for framework in FRAMEWORKS for mode in ("sync", "async", "async stream")]
CLIENTS = [(each, "openai-chat", "gpt-4o") for each in FRAMEWORKS]
CLIENTS += [(each, "openai-responses", "gpt-5.5") for each in FRAMEWORKS]
CLIENTS += [
    (each, "anthropic", name) for each in (LangChain, PydanticAI) for name in ("claude-opus-4-6", "claude-sonnet-5-5")
]


def prefix_share(done):
    """The share of turns whose request starts with the whole of the one before."""
    compiled = done.contexts[0].spec
    meter = meter_for(done.api, compiled.model, compiled.tokenizer)
    rows = [[block.key for block in blocks(body, done.api, meter, 1)] for body in done.bodies]
    return sum(later[: len(earlier)] == earlier for earlier, later in pairwise(rows)) / STEPS


def check(done, script):
    assert done.output == "Done."
    assert len(done.bodies) == len(done.contexts) == STEPS + 1
    for body in done.bodies:
        assert violations(done.api, body) == []
        assert count_tokens(body, api=done.api) <= THRESHOLD
        sent = "\n".join(texts(body))
        assert [sent.count(text) for text in (TASK, CONSTRAINT, PROMPT, QUESTION)] == [1, 1, 1, 1]
    assert done.contexts[-1].step > 5
    assert prefix_share(done) >= 0.8
    assert done.results == [page_text(arguments["page"]) for reply in script for _, arguments in reply.calls]


@pytest.mark.parametrize(("framework", "mode"), [*MODES, (LangChain, "stream")])
def test_a_hundred_steps_fit_a_small_window(framework, mode):
    script = reading(STEPS)
    check(run(framework, spec(), script, mode=mode), script)


@pytest.mark.parametrize(("framework", "api", "model"), CLIENTS)
def test_the_real_client_sends_a_valid_request_of_the_size_that_we_counted(framework, api, model):
    script = reading(STEPS, thinking="" if api == "openai-chat" else "The ledger may be further on. " * 5)
    done = run(framework, spec(model=model), script, api=api)
    check(done, script)
    for body, context in zip(done.bodies, done.contexts, strict=True):
        assert 0.98 <= context.tokens / count_tokens(body, api=api) <= 1.05
        assert 500 in (body.get("max_tokens"), body.get("max_completion_tokens"), body.get("max_output_tokens"))
        assert ("cache_control" in str(body)) == (api == "anthropic")


@pytest.mark.parametrize("model", ["claude-sonnet-5-5", "gemini-2.5-flash", "llama-3.3-70b"])
@pytest.mark.parametrize("framework", [LangChain, PydanticAI, OpenAIAgents])
def test_a_spec_for_any_provider_works_in_any_framework(framework, model):
    done = run(framework, spec(model=model), reading(30))
    assert done.contexts[-1].step > 0
    for body, context in zip(done.bodies, done.contexts, strict=True):
        assert violations(done.api, body) == []
        assert context.tokens <= THRESHOLD
        assert TASK in "\n".join(texts(body))


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_unknown_model_gets_alternating_turns(framework):
    done = run(framework, spec(model="local-model"), reading(30), api="openai-chat")
    for body in done.bodies:
        roles = [message["role"] for message in body["messages"]]
        assert roles[:2] == ["system", "user"] and roles.count("system") == roles.count("user") == 1
        assert TASK in body["messages"][1]["content"] and QUESTION in body["messages"][1]["content"]
