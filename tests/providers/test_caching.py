"""Where the cache markers go, and what `check_usage` makes of the bill."""

import json

import pytest

from assembler import InputError, assemble
from tests.support import rules, runs
from tests.support.samples import MODELS, loop, prose, spec

MARKING = [
    ("anthropic", "claude-sonnet-4-5", "cache_control"),
    ("openai-chat", "gpt-5.6", "prompt_cache_breakpoint"),
    ("openai-responses", "gpt-5.6", "prompt_cache_breakpoint"),
]


def fitted(api, model, messages=(), tools=runs.TOOLS, window=8000, **keys):
    if api == "openai-chat" and model == "gpt-5.6":
        keys["request"] = {"reasoning_effort": "none"}  # Chat takes its tools only so.
    inputs = {"system": prose(1200), "task": runs.TASK, "tools": tools, "messages": list(messages)}
    return assemble(spec(window, model=model, api=api, tools={"input": "tools"}, **keys), inputs)


def turns_of(context):
    return context.request.get("messages") or context.request["input"]


@pytest.mark.parametrize(("api", "model", "marker"), MARKING)
def test_markers_do_not_pile_up_when_a_request_is_fed_back(api, model, marker):
    history = []
    for turn in range(6):
        context = fitted(api, model, [*history, *runs.convert(loop(turn + 1), api)[-2:]])
        history = [each for each in turns_of(context) if each.get("role") not in ("system", "developer")]
        assert 2 <= json.dumps(context.request).count(f'"{marker}"') <= (4 if api == "anthropic" else 3)
        assert marker in json.dumps(history[-1])
        assert rules.violations(api, *rules.wire(api, context.request)) == []


def test_a_marker_on_every_result_does_not_stop_shedding():
    history = runs.synthetic("anthropic", 60)
    for message in history[1::2]:
        message["content"][-1]["cache_control"] = {"type": "ephemeral"}
    context = fitted("anthropic", MODELS["anthropic"], history)
    assert context.step and not context.over_threshold
    assert json.dumps(context.request).count("cache_control") <= 4


@pytest.mark.parametrize(("api", "model", "marker"), MARKING)
def test_the_spec_turns_markers_off(api, model, marker):
    assert marker not in json.dumps(fitted(api, model, cache=False).request)


def test_the_spec_sets_the_lifetime():
    request = fitted("anthropic", MODELS["anthropic"], cache="1h").request
    assert request["system"][-1]["cache_control"] == {"type": "ephemeral", "ttl": "1h"}


@pytest.mark.parametrize(("api", "model"), MODELS.items())
def test_the_order_and_the_shape_of_tools_do_not_change_the_bytes(api, model):
    def shaped(key):
        return [{"name": t["name"], "description": t["description"], key: t["inputSchema"]} for t in runs.TOOLS]

    openai = [{"type": "function", "function": tool} for tool in shaped("parameters")]
    forms = [runs.TOOLS, runs.TOOLS[::-1], shaped("input_schema"), openai]
    assert len({json.dumps(fitted(api, model, tools=tools).request) for tools in forms}) == 1


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 100, "cache_read_input_tokens": 1500, "cache_creation_input_tokens": 400},
        {"prompt_tokens": 2000, "prompt_tokens_details": {"cached_tokens": 1500}},
        {"input_tokens": 2000, "input_tokens_details": {"cached_tokens": 1500}},
        {"promptTokenCount": 2000, "cachedContentTokenCount": 1500},
    ],
)
def test_each_shape_of_usage_gives_the_real_size_our_error_and_the_cached_share(usage):
    context = fitted("openai-chat", "gpt-4o")
    check = context.check_usage(usage)
    assert (check.prompt, check.cached_share, check.warnings) == (2000, 0.75, ())
    assert check.error == pytest.approx(context.tokens / 2000 - 1)


def test_a_server_that_truncated_is_flagged():
    check = fitted("openai-chat", "house-model").check_usage({"prompt_tokens": 512})
    assert check.truncated and "lower `window`" in str(check)


def test_a_hit_that_was_due_and_did_not_come_is_flagged():
    before, after = (fitted("anthropic", MODELS["anthropic"], runs.synthetic("anthropic", n)) for n in (2, 3))
    hit = {"input_tokens": after.tokens - before.tokens, "cache_read_input_tokens": before.tokens}
    assert not after.check_usage(hit, before).cache_missed
    assert after.check_usage({"input_tokens": after.tokens}, before).cache_missed
    assert not after.check_usage({"input_tokens": after.tokens}).cache_missed


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": "many"}])
def test_usage_without_a_size_is_refused(usage):
    with pytest.raises(InputError, match="usage"):
        fitted("openai-chat", "gpt-4o").check_usage(usage)
