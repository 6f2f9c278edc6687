"""Claude on Chat Completions, as litellm and OpenRouter serve it."""

import json

import pytest

from assembler import assemble
from tests.support.samples import prose
from tests.support.server import Server

SIGNED = {
    "thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "s" * 3000}],
    "reasoning_details": [{"type": "reasoning.text", "text": "Hm.", "signature": "s" * 3000}],
}


def fit(rounds, *, model="anthropic/claude-sonnet-4.6", key=None, **keys):
    messages = [{"role": "user", "content": "Read on."}]
    for step in range(rounds):
        call = {"id": f"c{step}", "type": "function", "function": {"name": "read", "arguments": f'{{"p": {step}}}'}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        if key:
            messages[-1][key] = SIGNED[key]
        result = {"role": "tool", "tool_call_id": f"c{step}", "content": prose(600, step)}
        messages.append(result | {"cache_control": {"type": "ephemeral"}})
    tiers = {"system": {"constraints": ["Be brief."]}, "history": {"input": "messages"}}
    return assemble(
        {"version": 1, "model": model, "api": "openai-chat", "tiers": tiers, **keys}, {"messages": messages}
    )


def test_markers_replace_those_given_and_the_next_turn_hits_them():
    context = fit(8, cache="1h")
    messages = context.request["messages"]
    marker = {"type": "ephemeral", "ttl": "1h"}
    assert messages[0]["content"][-1]["cache_control"] == messages[-1]["cache_control"] == marker
    assert json.dumps(messages).count("cache_control") <= 4
    with Server() as server:
        server.send("openai-chat", context.request)
    check = context.check_usage({"prompt_tokens": context.tokens}, fit(7, cache="1h"))
    assert check.cache_missed and check.expected_cached > 0.8 * context.tokens


@pytest.mark.parametrize("keys", [{"cache": False}, {"model": "gpt-4o"}])
def test_no_marker_goes_where_none_is_wanted(keys):
    assert "cache_control" not in json.dumps(fit(3, **keys).request)


@pytest.mark.parametrize("key", SIGNED)
def test_signed_thinking_is_counted_and_kept(key):
    context = fit(3, key=key)
    assert context.tokens > fit(3).tokens + 600
    assert [message[key] for message in context.request["messages"] if key in message] == [SIGNED[key]] * 3


@pytest.mark.parametrize("key", SIGNED)
def test_bound_thinking_stays_only_in_the_open_round(key):
    context = fit(3, key=key, model="claude-fable-5-1")
    assert [key in message for message in context.request["messages"][2::2]] == [False, False, True]
    assert len(context.shed) == 2
    assert ("drop_block" in json.dumps(context.request)) == (key == "thinking_blocks")
