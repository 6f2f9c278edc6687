"""Many callers, many conversations and large inputs."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from assembler import assemble, assemble_async, compile_spec
from tests.support import runs
from tests.support.samples import loop, prose, spec, tool_round


def calls(name):
    """Turns of three conversations, interleaved. `name` keeps them apart from those that the caches have seen."""
    rules = compile_spec(spec(5000, model="claude-sonnet-4-5", history={"input": name}))
    turns = [list(runs.turns(runs.synthetic("anthropic", 40, seed=seed))) for seed in range(3)]
    return rules, [{"task": runs.TASK, name: turn} for together in zip(*turns, strict=True) for turn in together]


def as_bytes(contexts, name):
    return [json.dumps(context.request).replace(name, "history") for context in contexts]


@pytest.fixture(scope="module")
def expected():
    rules, inputs = calls("alone")
    return as_bytes([assemble(rules, each) for each in inputs], "alone")


def test_eight_threads_get_the_single_threaded_bytes(expected):
    rules, inputs = calls("eight")
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            runs_of = [pool.submit(lambda: [assemble(rules, each) for each in inputs]) for _ in range(8)]
    finally:
        sys.setswitchinterval(interval)
    assert all(as_bytes(run.result(), "eight") == expected for run in runs_of)


def test_asyncio_tasks_get_the_single_threaded_bytes():
    rules, inputs = calls("tasks")

    def summarize(previous, messages, max_tokens):
        return f"{int(previous or 0) + len(messages)}"

    async def slowly(*question):
        await asyncio.sleep(0)
        return summarize(*question)

    async def together(store):
        return await asyncio.gather(*(assemble_async(rules, i, summarize=slowly, summaries=store) for i in inputs))

    one_by_one = [assemble(rules, each, summarize=summarize, summaries={}).request for each in inputs]
    assert [context.request for context in asyncio.run(together({}))] == one_by_one


@pytest.mark.parametrize(
    "inputs",
    [
        lambda: {"messages": loop(5000, words=20)},
        lambda: {"retrieved": [prose(40, n) for n in range(10_000)]},
        lambda: {"messages": tool_round(0, "2027-01-01 GET /orders 200 in 12 ms\n" * 1_400_000)},
        lambda: {"messages": tool_round(0, " " * 1_100_000 + "x")},
    ],
    ids=["10,000 messages", "10,000 documents", "a 50 MB result", "a million spaces"],
)
def test_very_large_inputs_fit(inputs):
    context = assemble(spec(32_000), {"task": "Go.", **inputs()})
    assert context.shed and not context.over_threshold
