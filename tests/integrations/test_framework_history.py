"""What is remembered of a framework's history never changes a result, and its size is true."""

import random

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from pydantic_ai import messages as m

from assembler import caches, compile_spec
from assembler.history.conversations import read_history
from assembler.integrations import langchain_messages, pydantic_ai_messages
from assembler.providers import PROVIDERS
from assembler.providers.registry import meter_for
from assembler.select.failures import failure_of
from tests.history.test_history_cache import chat, declared_and_held, images, only_conversations  # noqa: F401
from tests.support import runs

each_api = pytest.mark.parametrize("api", PROVIDERS)


MODELS = {"anthropic": "claude-sonnet-4-5", "bedrock": "claude-sonnet-4-5", "gemini": "gemini-2.5-flash"}


def read(history, api):
    tiers = {"history": {"input": "messages", "unanswered": "close"}}
    compiled = compile_spec({"version": 1, "model": MODELS.get(api, "gpt-4o"), "api": api, "tiers": tiers})
    units = read_history(compiled, compiled.history, meter_for(api, compiled.model, compiled.tokenizer), history).units
    return [message for unit in units for message in unit.messages]


def wires(messages, api="openai-chat"):
    return [
        (message.id, message.native, message.origins) for message in read(langchain_messages.history(messages), api)
    ]


def calling(*arguments):
    return AIMessage("", tool_calls=[{"id": f"c{n}", "name": "f", "args": args} for n, args in enumerate(arguments)])


@each_api
def test_a_history_that_grows_by_one_message_is_encoded_as_if_it_came_whole(api):
    results = [ToolMessage(f"Result {n}.", tool_call_id=f"c{n}") for n in range(3)]
    messages = [HumanMessage("Go."), calling({}, {}, {}), *results, AIMessage("Done.")]
    grown = [wires(messages[: length + 1], api) for length in range(len(messages))]
    for length, warm in enumerate(grown):
        caches.clear()
        assert warm == wires(messages[: length + 1], api)


@pytest.mark.parametrize(("first", "second"), [(1, True), (0.0, -0.0), ({"a": 1, "b": 2}, {"b": 2, "a": 1})])
def test_a_history_does_not_depend_on_an_equal_one_before_it(first, second):
    wires([calling({"v": first})])
    warm = wires([calling({"v": second})])
    caches.clear()
    assert repr(warm) == repr(wires([calling({"v": second})]))


def test_arguments_that_one_conversation_changes_do_not_reach_another():
    mine = calling({"city": "Oslo"})
    wires([mine], "anthropic")
    mine.tool_calls[0]["args"]["token"] = "hunter2"
    assert "hunter2" not in repr(wires([calling({"city": "Oslo"})], "anthropic"))


def reads_as_failed(history, api):
    (result,) = read(history, api)[-1].results
    return bool(failure_of(result))


@each_api
def test_a_langchain_result_has_its_own_status_whatever_came_before(api):
    for status in ("success", "error", "success"):
        messages = [HumanMessage("Go."), calling({}), ToolMessage("No stock.", tool_call_id="c0", status=status)]
        assert reads_as_failed(langchain_messages.history(messages), api) == (status == "error")


@each_api
def test_a_pydantic_ai_call_that_did_not_succeed_reads_as_failed(api):
    opening = [m.ModelRequest([m.UserPromptPart("Go.")]), m.ModelResponse([m.ToolCallPart("f", {}, "c0")])]
    for outcome in ("success", "denied", "failed", "interrupted"):
        messages = [*opening, m.ModelRequest([m.ToolReturnPart("f", "No stock.", "c0", outcome=outcome)])]
        assert reads_as_failed(pydantic_ai_messages.history(messages), api) == (outcome != "success")


def pictures(seed):
    contents = [
        m.BinaryContent(random.Random(f"{seed} {n}").randbytes(30_000), media_type="image/png") for n in range(9)
    ]
    return pydantic_ai_messages.history([m.ModelRequest([m.UserPromptPart([f"See {seed}.", c])]) for c in contents])


def in_langchain(make):
    return lambda seed: langchain_messages.history(convert_to_messages(make(seed)))


HISTORIES = {
    "small messages": in_langchain(chat),
    "tool loop": in_langchain(lambda seed: runs.synthetic("openai-chat", 40, seed=seed)),
    "images as text": in_langchain(images),
    "images as bytes": pictures,
}


@pytest.mark.parametrize("api", ["openai-chat", "anthropic"])
@pytest.mark.parametrize("workload", HISTORIES)
def test_a_history_holds_no_more_memory_than_it_declares(only_conversations, workload, api):  # noqa: F811
    declared, held = declared_and_held(lambda seed: read(HISTORIES[workload](seed), api))
    assert declared / 2.5 < held <= declared
