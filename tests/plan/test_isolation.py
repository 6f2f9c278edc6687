"""No conversation's content reaches another's request."""

import asyncio
import dataclasses
import random
import re
from contextvars import ContextVar

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assembler import Assembler, assemble, caches, compile_spec
from tests.support.samples import assistant, chat, loop, prose, sent, spec, tool_round, user

SPEC = compile_spec(spec(4000, tools={"input": "tools"}, inputs={"tools": {"default": []}}))
HISTORY = loop(25, start=9000)
TENANT = ContextVar("tenant")


def summarize_for_tenant(previous, messages, max_tokens):
    return f"Written for {TENANT.get()}."


def reduce_for_tenant(result, max_tokens):
    return f"Written for {TENANT.get()}."


def rank_for_tenant(query, texts):
    return [float(TENANT.get() in text) for text in texts]


def summarised(call):
    return re.findall(r"Written for (\w+)", call({"messages": HISTORY}).text)


def reduced(call):
    return re.findall(r"Written for (\w+)", call({"messages": [user("Read."), *tool_round(1, prose(3000))]}).text)


def found(call):
    tools = [{"name": name, "description": "Opens the books.", "parameters": {}} for name in ("north", "south")]
    return call({"messages": [user("Go.")], "tools": tools}).search_tools("books", limit=1)


def by_labels(plugins):
    assembler = Assembler(SPEC, **plugins)
    return lambda inputs: assembler.assemble(inputs, labels={"tenant": TENANT.get()})


def by_assemblers(plugins):
    return lambda inputs: Assembler(SPEC, **plugins).assemble(inputs)


def by_replacing(plugins):
    assembler = Assembler(SPEC, **plugins)
    return lambda inputs: dataclasses.replace(assembler).assemble(inputs)


def by_bare_calls(plugins):
    return lambda inputs: assemble(SPEC, inputs, **plugins)


@pytest.mark.parametrize("kept_apart", [by_labels, by_assemblers, by_replacing, by_bare_calls])
@pytest.mark.parametrize(
    ("plugins", "served"),
    [
        ({"summarize": summarize_for_tenant}, summarised),
        ({"reduce": reduce_for_tenant}, reduced),
        ({"rank": rank_for_tenant}, found),
    ],
)
def test_a_tenant_is_served_only_what_a_plugin_answered_for_it(plugins, served, kept_apart):
    call = kept_apart(plugins)
    for tenant in ("north", "south", "north"):
        TENANT.set(tenant)
        assert served(call) == [tenant]


def test_what_the_callers_store_refused_stays_with_its_tenant():
    class Full(dict):
        def __setitem__(self, key, value):
            raise OSError

    call = by_labels({"summarize": summarize_for_tenant, "summaries": Full()})
    for tenant in ("north", "south"):
        TENANT.set(tenant)
        assert summarised(call) == [tenant]


def test_calls_in_flight_with_different_labels_each_ask():
    async def summarize(*question):
        await asyncio.sleep(0)
        return summarize_for_tenant(*question)

    assembler = Assembler(SPEC, summarize=summarize)

    async def call(tenant):
        TENANT.set(tenant)
        context = await assembler.assemble_async({"messages": HISTORY}, labels={"tenant": tenant})
        return re.findall(r"Written for (\w+)", context.text)

    async def together():
        return await asyncio.gather(call("north"), call("south"))

    assert asyncio.run(together()) == [["north"], ["south"]]


def test_the_same_labels_in_any_order_pay_once_and_in_silence(caplog):
    questions = []

    def summarize(*question):
        questions.append(question)
        return "Done."

    caches.clear()
    assembler = Assembler(SPEC, summarize=summarize)
    assembler.assemble({"messages": HISTORY}, labels={"tenant": "north", "user": 1})
    assembler.assemble({"messages": HISTORY}, labels={"user": 1, "tenant": "north"})
    assert len(questions) == 1
    assert "paid for" not in caplog.text


@pytest.mark.parametrize(
    ("kept_apart", "reason"), [(by_labels, "different `labels`"), (by_bare_calls, "Keep one Assembler")]
)
def test_paying_again_for_a_summary_is_explained(kept_apart, reason, caplog):
    caches.clear()
    call = kept_apart({"summarize": summarize_for_tenant})
    for tenant, warnings in (("north", 0), ("south", 1)):
        TENANT.set(tenant)
        summarised(call)
        assert caplog.text.count(reason) == warnings


def test_a_new_store_on_each_call_is_explained(caplog):
    for _ in range(2):
        assemble(SPEC, {"messages": HISTORY}, summarize=lambda *_: "Done.", summaries={})
    assert "Pass the same store" in caplog.text


def test_a_budget_that_keeps_no_summary_is_explained(caplog):
    caches.set_budget(0)
    try:
        assemble(SPEC, {"messages": HISTORY}, summarize=lambda *_: "Done.")
    finally:
        caches.set_budget(caches.DEFAULT_BUDGET)
    assert "Raise their budget" in caplog.text


def conversation(marker, opening, seed):
    """A scripted opening, then turns that carry the marker. One seed gives one shape, so steps fall alike."""
    rng = random.Random(seed)
    history = [*opening, user(f"Open the account of {marker}.")]
    for number in range(rng.randint(4, 14)):
        if rng.random() < 0.15:
            history += [assistant(f"So far {marker} owes {number}."), user(f"Go on with {marker}. {prose(30, number)}")]
        lines = f"owner {marker}@example.com has account_{number}\n" + prose(rng.choice([20, 300, 400]), number)
        history += tool_round(number, lines, arguments={"page": number})
    return history


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), exchanges=st.integers(8, 32), failing=st.sampled_from([0.2, 0.5, 0.9]))
def test_interleaved_conversations_never_see_one_anothers_marker(seed, exchanges, failing):
    rng = random.Random(seed)
    markers = [f"tenant_{letter}{seed}x" for letter in "abc"]
    opening = chat(exchanges)
    histories = {marker: conversation(marker, opening, seed) for marker in markers}
    store = rng.choice([None, {}])

    def summarize(previous, messages, max_tokens):
        if rng.random() < failing:
            raise TimeoutError
        return " ".join(["Seen:", *(marker for marker in markers if marker in f"{previous}{messages}")])

    assembler = Assembler(SPEC, summarize=summarize, summaries=store)
    pending = {
        marker: [
            end for end in range(len(opening), len(history) + 1) if end and history[end - 1]["role"] != "assistant"
        ]
        for marker, history in histories.items()
    }
    while pending:
        marker = rng.choice(sorted(pending))
        messages = histories[marker][: pending[marker].pop(0)]
        context = assembler.assemble({"messages": messages})
        assert [other for other in markers if other in sent(context) + str(context.shed)] == [marker]
        if not pending[marker]:
            del pending[marker]
