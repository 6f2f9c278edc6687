"""`compact` on a message, and the room that is left before the next step."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from assembler import assemble, caches
from tests.support import rules, runs
from tests.support.notes import block, reads
from tests.support.samples import MODELS, assistant, chat, loop, prose, sent, spec, user

ROOMY = 100_000


def work(api):
    return runs.convert([user("Never touch the migrations."), *reads(60), assistant("All read.")], api)


@pytest.mark.parametrize("source", MODELS)
@pytest.mark.parametrize("api", MODELS)
def test_history_steps_down_to_the_log_and_that_message(source, api):
    (asking,) = runs.convert([user("Now the tests.")], source)
    rules_ = spec(ROOMY, model=MODELS[api], api=api)
    whole = assemble(rules_, {"messages": [*work(source), asking]})
    context = assemble(rules_, {"messages": [*work(source), asking | {"compact": True}]})
    assert (whole.step, context.step) == (0, 1) and "`compact`" in context.step_reason
    assert context.tokens < whole.tokens / 3
    assert [turn.message.text for turn in context.layout.turns[1:]] == ["Now the tests."]
    assert "Never touch the migrations." in block(context, "work_log")
    assert '"compact"' not in json.dumps(context.request)
    assert rules.violations(api, *rules.wire(api, context.request), strict=True) == []


def test_the_prefix_holds_afterwards_and_nothing_is_stored():
    history = [*work("openai-chat"), user("Now the tests.", compact=True)]
    first = assemble(spec(ROOMY), {"messages": history}).request["messages"]
    caches.clear()
    later = assemble(spec(ROOMY), {"messages": [*history, *loop(20)]})
    assert later.step == 1 and later.request["messages"][: len(first)] == first


def test_on_a_result_it_keeps_the_call_the_users_request_and_pins():
    history = [user("Survey it."), assistant("Use UTC.", pin=True), user("Go on."), *loop(30)]
    history[-1]["compact"] = True
    messages = assemble(spec(ROOMY), {"messages": history}).request["messages"]
    assert [message["role"] for message in messages[1:]] == ["assistant", "user", "assistant", "tool"]
    assert rules.violations("openai-chat", {"model": "gpt-4o", "messages": messages}) == []


def test_a_text_is_the_focus():
    history = [user("I run a small pottery."), assistant("Go ahead.")]  # The log always keeps the opening.
    history += [user("Why?"), assistant(f"{prose(60)} The kiln relay sticks when it is cold.")]
    for number in range(150):
        history += [user(prose(12, number)), assistant(prose(30, f"a{number}"))]
    plain, focused = (
        sent(assemble(spec(ROOMY, history={"recall": False}), {"messages": [*history, user("Next.", compact=flag)]}))
        for flag in (True, "the kiln relay")
    )
    assert "kiln relay sticks" in focused and "kiln relay sticks" not in plain


def test_a_langchain_message_can_ask_for_it():
    history = [(HumanMessage, AIMessage)[number % 2](prose(60, number)) for number in range(40)]
    asking = HumanMessage("Next.", additional_kwargs={"compact": True})
    assert assemble(spec(ROOMY), {"messages": [*history, asking]}).step == 1


def test_the_first_message_has_nothing_to_compact():
    context = assemble(spec(), {"messages": [user("Hi.", compact=True)]})
    assert context.step == 0 and context.request["messages"] == [user("Hi.")]


@pytest.mark.parametrize(
    "keys", [{}, {"history": {"budget": 1500}}, {"retrieved": {"budget": 800}}, {"model": MODELS["anthropic"]}]
)
def test_a_step_comes_when_history_has_grown_by_the_room(keys):
    inputs = {"system": prose(100), "background": [prose(200, "b")]}
    history = chat(90, words=20)
    previous = assemble(spec(**keys), inputs | {"messages": history[:1]})
    for end in range(3, len(history), 2):
        context = assemble(spec(**keys), inputs | {"messages": history[:end]})
        growth = context.tiers["history"].tokens_before - previous.tiers["history"].tokens_before
        # The first step also waits for the recount, which may find a few tokens more than the sum of the parts did.
        if abs(growth - previous.room) > 40 or previous.step:
            assert (context.step > previous.step) == (growth > previous.room)
        previous = context
    assert context.step >= 2


def test_there_is_room_before_any_history():
    context = assemble(spec(4000), {"task": "Hi.", "messages": []})
    assert context.room == pytest.approx(3200 - context.tokens, abs=20)
