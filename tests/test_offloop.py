"""Async calls leave the event loop free, and a ranker's failure does not fail a call."""

import asyncio
import threading
from contextvars import ContextVar

import pytest

from assembler import Assembler, InputError
from tests.support.samples import prose, sent, spec, tool_round, user

TENANT = ContextVar("tenant")
ASK = {"task": "Tell me about apples."}
PATIENCE = 30  # seconds, after which a test that would hang fails


@pytest.fixture
def fruit(tmp_path):
    for name in ("apples", "pears"):
        (tmp_path / f"{name}.md").write_text(f"All about {name}. {prose(150, name)}")
    return spec(8000, retrieved={"budget": 230, "content": [{"file": f"{tmp_path}/*.md"}]})


def tenants_choice(query, texts):
    return [float(TENANT.get() in text) for text in texts]


async def tenants_choice_async(query, texts):
    await asyncio.sleep(0)
    return tenants_choice(query, texts)


def times_out(query, texts):
    raise TimeoutError("secret")


async def times_out_async(query, texts):
    async with asyncio.timeout(0):
        await asyncio.Event().wait()


@pytest.mark.parametrize("rank", [tenants_choice, tenants_choice_async])
def test_a_plug_in_sees_the_context_variables_of_its_own_caller(fruit, rank):
    assembler = Assembler(fruit, rank=rank)

    async def call(tenant):
        TENANT.set(tenant)
        return sent(await assembler.assemble_async(ASK, labels={"tenant": tenant}))

    async def both():
        return await asyncio.gather(call("apples"), call("pears"))

    apples, pears = asyncio.run(both())
    assert prose(150, "apples") in apples and prose(150, "pears") in pears


def test_any_number_of_calls_may_block_in_a_plug_in_at_once(fruit):
    everyone = threading.Barrier(40, timeout=PATIENCE)

    def rank(query, texts):
        if len(texts) == 2:
            everyone.wait()
        return [1.0] * len(texts)

    async def together():
        return await asyncio.gather(*[Assembler(fruit, rank=rank).assemble_async(ASK) for _ in range(40)])

    contexts = asyncio.run(together())
    assert not any(record.code == "ranker-failed" for context in contexts for record in context.shed)


def test_a_call_that_is_stuck_in_its_store_is_overtaken(fruit):
    stuck = threading.Event()
    overtaken = threading.Event()

    class Stuck(dict):
        def get(self, key):
            stuck.set()
            overtaken.wait(PATIENCE)

    async def overtake():
        assembler = Assembler(spec(8000), summarize=lambda *_: "The gist.", summaries=Stuck())
        history = [message for day in range(40) for message in tool_round(day, prose(300))]
        slow = asyncio.create_task(assembler.assemble_async({"messages": [user("Look."), *history]}))
        assert await asyncio.to_thread(stuck.wait, PATIENCE)
        await Assembler(fruit).assemble_async(ASK)
        assert not slow.done()
        overtaken.set()
        await slow

    asyncio.run(overtake())


def test_cancelling_a_call_cancels_its_plug_in_and_ends_its_thread(fruit):
    async def cancel():
        asked = asyncio.Event()
        answer = asyncio.Future()

        async def rank(query, texts):
            asked.set()
            return await answer

        before = set(threading.enumerate())
        task = asyncio.create_task(Assembler(fruit, rank=rank).assemble_async(ASK))
        await asked.wait()
        (thread,) = set(threading.enumerate()) - before
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled() and answer.cancelled()
        return thread

    thread = asyncio.run(cancel())
    thread.join(PATIENCE)
    assert not thread.is_alive()


def test_a_sync_call_refuses_an_async_rank(fruit):
    with pytest.raises(InputError, match="`rank` is async"):
        Assembler(fruit, rank=tenants_choice_async).assemble(ASK)


def test_reduce_may_be_async():
    async def reduce(result, max_tokens):
        return "The gist."

    assembler = Assembler(spec(8000, history={"tool_results": {"cap": 200}}), reduce=reduce)
    history = [user("Look."), *tool_round(1, prose(900))]
    assert "The gist." in sent(asyncio.run(assembler.assemble_async({"messages": history})))


@pytest.mark.parametrize("rank", [times_out, times_out_async])
def test_words_are_matched_when_rank_fails(fruit, rank):
    context = asyncio.run(Assembler(fruit, rank=rank).assemble_async(ASK))
    assert context.request == Assembler(fruit).assemble(ASK).request
    failure = context.shed[-1]
    assert (failure.tier, failure.code) == ("retrieved", "ranker-failed")
    assert "TimeoutError" in failure.reason and "secret" not in str(context.to_dict())


def test_a_failure_of_recall_is_not_remembered():
    asked = []

    def rank(query, texts):
        asked.append(query)
        if len(asked) == 1:
            raise TimeoutError
        return [0.0] * len(texts)

    history = []
    for day in range(600):
        history += [user(f"What of order {day}?"), {"role": "assistant", "content": f"It left in van {day}."}]
    assembler = Assembler(spec(8000), rank=rank)
    inputs = {"messages": [*history, user("Which van took order 7?")]}
    assert assembler.assemble(inputs).shed[-1][:2] == ("history", "rank")
    assert len(asked) == 1
    assert all(record.code != "ranker-failed" for record in assembler.assemble(inputs).shed)
    assert len(asked) == 2


def test_a_search_for_tools_matches_words_when_rank_fails(caplog):
    async def rank(query, texts):
        if query == "refund":
            raise TimeoutError
        return [0.0] * len(texts)

    names = [*(f"task_{number}" for number in range(80)), "refund"]
    tools = [{"name": name, "description": prose(30, name), "inputSchema": {"type": "object"}} for name in names]
    assembler = Assembler(spec(8000, tools={"input": "tools", "budget": 1500, "search": True}), rank=rank)
    context = asyncio.run(assembler.assemble_async({"messages": [user("Hello.")], "tools": tools}))
    assert "- refund:" in asyncio.run(context.answer_async("search_tools", {"query": "refund"}))
    assert "ranker-failed" in caplog.text
