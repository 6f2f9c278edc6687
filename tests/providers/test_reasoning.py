"""A model reasons as its user chose, and has the room to."""

import pytest

from assembler import SpecError, assemble
from assembler.spec import compile_spec
from tests.support.rules import violations

SPEC = {"version": 1, "tools": {"input": "tools"}, "tiers": {"history": {"input": "messages"}}}
INPUTS = {"messages": [{"role": "user", "content": "Hello."}], "tools": [{"name": "look", "description": "Look."}]}


def request_for(model, effort, **keys):
    options = {"reasoning_effort": effort} if effort else {}
    return assemble(SPEC | {"model": model, "request": options} | keys, INPUTS).request


@pytest.mark.parametrize(
    ("model", "effort"),
    [("gpt-5.4", None), ("gpt-5.5", "high"), ("gpt-5.6", "none"), ("gpt-6-sol", "none"), ("openai/gpt-6-sol", None)],
)
def test_tools_leave_the_effort_as_it_was_given(model, effort):
    assert request_for(model, effort).get("reasoning_effort") == effort


@pytest.mark.parametrize(
    ("model", "effort", "may_stop"),
    [
        ("gpt-5.4", "low", True),
        ("gpt-5.6", None, True),
        ("gpt-6.1-terra", None, True),
        ("gpt-6.1-sol", None, False),
        ("gpt-6-astra", "none", False),
    ],
)
def test_tools_that_chat_would_refuse_are_an_error_with_the_fixes_that_work(model, effort, may_stop):
    with pytest.raises(SpecError, match="api: openai-responses") as caught:
        request_for(model, effort)
    assert ("reasoning_effort: none" in str(caught.value)) == may_stop
    assert "reasoning" not in request_for(model, None, api="openai-responses")

    body = request_for("gpt-5.2", effort) | {"model": model}
    assert "reasoning_effort" in str(violations("openai-chat", body))


@pytest.mark.parametrize(
    ("model", "keys", "reserve", "warns"),
    [
        ("gpt-5", {}, 25_000, False),
        ("o3", {"window": 100_000}, 25_000, False),
        ("gemini-2.5-pro", {}, 25_000, False),
        ("claude-opus-5", {}, 25_000, False),
        ("claude-opus-4-6", {"request": {"thinking": {"type": "adaptive"}}}, 25_000, False),
        ("gpt-5.4", {"request": {"reasoning": {"effort": "high"}}}, 25_000, False),
        ("gpt-5", {"window": 32_000}, 8000, True),
        ("gpt-5", {"window": 32_000, "reserve_output": 2000}, 2000, False),
        ("gpt-5.4", {}, 8192, False),
        ("gpt-5.6", {"request": {"reasoning_effort": "none"}}, 8192, False),
        ("gemini-2.5-flash", {"request": {"thinking_config": {"thinking_budget": 0}}}, 8192, False),
    ],
)
def test_the_default_reserve_has_room_for_reasoning(model, keys, reserve, warns):
    spec = compile_spec(SPEC, model=model, **keys)
    assert spec.reserve_output == reserve
    assert ("small-reserve" in [warning.code for warning in spec.warnings]) == warns
