"""Signed thinking, and editing that the server does."""

import pytest

from assembler import SpecError, assemble
from tests.support import rules, runs
from tests.support.samples import assistant, prose, spec, user

THINKING = [
    {"type": "thinking", "thinking": prose(200), "signature": "c2lnbmVk" * 40},
    {"type": "redacted_thinking", "data": "c2VhbGVk" * 40},
]


def fitted(messages, window=4000, model="claude-sonnet-4-5", **keys):
    return assemble(spec(window, model=model, **keys), {"task": runs.TASK, "messages": messages})


def betas(context):
    return context.request.get("extra_headers", {}).get("anthropic-beta", "").split(",")


def thinking_in(context):
    blocks = (
        block for each in context.request["messages"] if type(each["content"]) is list for block in each["content"]
    )
    return [block for block in blocks if "thinking" in block["type"]]


def test_the_open_rounds_thinking_stays_byte_for_byte_in_a_tight_window():
    history = runs.synthetic("anthropic", 30, parallel=0, reasoning=True)
    history[-2]["content"] = [*THINKING, history[-2]["content"][-1]]
    thinking = {"type": "enabled", "budget_tokens": 1024}
    context = fitted(history, 3500, request={"thinking": thinking}, reserve_output=1100)
    assert context.step
    assert context.request["messages"][-2] == history[-2]


def test_a_model_that_checks_the_prefix_is_told_to_drop_what_an_edit_invalidated():
    context = fitted(runs.synthetic("anthropic", 30, reasoning=True), model="claude-opus-5-5")
    assert context.request["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert betas(context) == ["thinking-binding-controls-2026-08-01"]
    assert thinking_in(context)


def test_with_thinking_off_its_blocks_are_stripped_and_logged():
    history = [assistant([*THINKING, {"type": "text", "text": "Found it."}]), user("Fix it.")]
    context = fitted(history, model="claude-opus-5-5", request={"thinking": {"type": "disabled"}})
    assert thinking_in(context) == []
    assert [(record.id, record.action) for record in context.shed] == [("messages[0]", "cleared")]


def test_the_reserve_must_exceed_the_thinking_budget():
    with pytest.raises(SpecError, match="thinking"):
        fitted([], 32_000, request={"thinking": {"type": "enabled", "budget_tokens": 2000}}, reserve_output=2000)


@pytest.mark.parametrize(
    ("edit", "beta"),
    [("clear_tool_uses_20250919", "context-management-2025-06-27"), ("compact_20260112", "compact-2026-01-12")],
)
def test_server_side_editing_gets_its_beta_header(edit, beta):
    context = fitted([], model="claude-opus-4-6", request={"context_management": {"edits": [{"type": edit}]}})
    assert betas(context) == [beta]
    assert rules.violations("anthropic", *rules.wire("anthropic", context.request)) == []


def test_a_compaction_block_stays_whole_and_what_it_replaces_is_not_counted():
    block = {"type": "compaction", "content": "The user wants the cent found."}
    tail = [assistant([block, {"type": "text", "text": "Going on."}]), user("Good.")]
    context = fitted([*runs.synthetic("anthropic", 40), *tail], model="claude-opus-4-6")
    blocks = [each for message in context.request["messages"] for each in message["content"]]
    assert block in blocks
    assert context.tokens < 300
    assert "compact-2026-01-12" in betas(context)
    assert runs.TASK in str(blocks[blocks.index(block) :] + context.request["messages"][-2:])


def test_a_responses_compaction_item_stays_whole_too():
    item = {"type": "compaction", "id": "cmp_1", "encrypted_content": "c2VhbGVk" * 200}
    history = [*runs.synthetic("openai-responses", 40), item, user("Good.")]
    context = fitted(history, model="gpt-5.4", api="openai-responses")
    assert item in context.request["input"]
    assert context.tokens < 400
