"""Summaries that the caller's model writes."""

import asyncio
import copy
import dbm.dumb
import re
import shelve
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from assembler import Assembler, InputError, assemble, assemble_async, compile_spec
from tests.support import runs
from tests.support.notes import block
from tests.support.samples import assistant, loop, prose, sent, spec, user

SPEC = compile_spec(spec(4000))


class Model:
    def __init__(self):
        self.calls = []

    def __call__(self, previous, messages, max_tokens):
        self.calls.append((previous, messages, max_tokens))
        return f"Summary number {len(self.calls)}."


def inputs(history):
    return {"task": "Fix it.", "messages": history}


def summarised(context, history):
    return [history[int(record.id[9:-1])] for record in context.shed if record.action == "summarised"]


def test_it_is_called_once_a_step_with_exactly_the_shed_span_and_rolls_forward():
    model, store, history = Model(), {}, loop(90)
    for turn in runs.turns(history):
        context = assemble(SPEC, inputs(turn), summarize=model, summaries=store)
        assert len(model.calls) == context.step
    assert context.step > 3 and f"Summary number {context.step}." in sent(context)
    assert [previous for previous, *_ in model.calls] == ["", *(f"Summary number {n}." for n in range(1, context.step))]
    assert [message for _, messages, _ in model.calls for message in messages] == summarised(context, history)


def test_a_miss_rolls_forward_from_the_longest_stored_prefix_in_pieces_that_fit():
    model, store, history = Model(), {}, loop(150)
    early = assemble(SPEC, inputs(history[:60]), summarize=model, summaries=store)
    stored, model.calls[:] = dict(store), []
    late = assemble(SPEC, inputs(history), summarize=model, summaries=store)
    assert model.calls[0][0] in stored.values() and len(model.calls) < late.step - early.step
    given = [message for _, messages, _ in model.calls for message in messages]
    assert summarised(early, history) + given == summarised(late, history)
    for _, messages, _ in model.calls:
        assert assemble(spec(100_000), {"messages": [user("."), *messages]}).tokens < SPEC.trigger + 20
    assert stored.items() <= store.items()


def test_no_conversation_gets_anothers_summary():
    model, store, mine = Model(), {}, loop(40)
    theirs = copy.deepcopy(mine)
    theirs[1]["content"] = theirs[1]["content"].replace("Text", "Note")
    texts = [sent(assemble(SPEC, inputs(h), summarize=model, summaries=store)) for h in (mine, theirs, mine)]
    assert texts[0] == texts[2] != texts[1]


def test_another_summariser_has_its_own_entries():
    store = {}
    assemble(SPEC, inputs(loop(40)), summarize=Model(), summaries=store)
    assert "Other." in sent(assemble(SPEC, inputs(loop(40)), summarize=lambda *_: "Other.", summaries=store))


def agent_with_a_user(rounds):
    return runs.synthetic("openai-chat", rounds, lines=12, user_every=5)


def group_chat(rounds):
    """The assistant speaks seldom, so steps shed what follows its latest reply."""
    return [assistant(prose(20, n)) if n % 150 == 9 else user(prose(40, n)) for n in range(4 * rounds)]


@pytest.mark.parametrize("make", [loop, agent_with_a_user, group_chat])
def test_a_new_budget_rolls_on_from_what_is_stored(make):
    model, store, history = Model(), {}, make(120)
    turns = [history[:end] for end in range(1, len(history) + 1) if history[end - 1]["role"] != "assistant"]
    for turn in turns:
        if make is not agent_with_a_user or turn[-1]["role"] == "user":
            context = assemble(SPEC, inputs(turn), summarize=model, summaries=store)
    assert context.step > 5 and len(model.calls) <= context.step
    for window in (3600, 3800, 4400):
        model.calls.clear()
        assemble(spec(window), inputs(history), summarize=model, summaries=dict(store))
        assert len(model.calls) <= 2 and all(previous for previous, *_ in model.calls), window


def test_stored_summaries_outlive_the_process_and_the_default_store_works(tmp_path):
    for expected in (1, 0):
        with shelve.open(tmp_path / "summaries") as store:
            assemble(SPEC, inputs(loop(25)), summarize=(model := Model()), summaries=store)
        assert len(model.calls) == expected
    model = Model()
    assembler = Assembler(SPEC, summarize=model)
    for _ in range(2):
        assembler.assemble(inputs(loop(25, start=7000)))
    assert len(model.calls) == 1


def test_the_keys_never_change_and_entries_under_the_first_format_are_left_alone_and_never_served():
    def summarize(previous, messages, max_tokens):
        return "Kept."

    summarize.__module__, summarize.__qualname__ = "app", "summarize"
    rules = spec(100_000, history={"strategy": "periodic", "every": 4, "summary": 1000, "keep_recent": 1})
    released = {"b1ac76c90392c881af002db819bb8931a9952b50c5be8f75edbd749499aa908c": "Someone else's account."}
    store = dict(released)
    context = assemble(rules, inputs(loop(4, words=10)), summarize=summarize, summaries=store)
    assert "Kept." in context.text and "Someone else" not in context.text
    assert store == released | {"6ac74dc01c06e5367556ae9a7dbd47cb87951fce13458264af2575a1ef0d94f1": "Kept."}


def fails(*_):
    raise TimeoutError("upstream timed out")


@pytest.mark.parametrize("summarize", [fails, lambda *_: "", lambda *_: None, lambda *_: " \n"])
def test_the_work_log_stands_in_for_a_failure_and_is_logged_but_never_stored(summarize, caplog):
    store, history = {}, runs.synthetic("openai-chat", 30)
    before = copy.deepcopy(history)
    context = assemble(SPEC, inputs(history), summarize=summarize, summaries=store)
    assert "run_tests(" in block(context, "work_log") and "timed out" not in sent(context)
    assert "the work log stood in" in context.shed[-1].reason and caplog.records[-1].levelname == "WARNING"
    assert "run_tests" not in str(store) and history == before
    assert assemble(SPEC, inputs(history), summarize=summarize, summaries=store).request == context.request


def test_a_long_summary_is_cut_and_moves_no_step():
    long = assemble(SPEC, inputs(loop(60)), summarize=lambda *_: prose(5000), summaries={})
    short = assemble(SPEC, inputs(loop(60)), summarize=Model(), summaries={})
    assert not long.over_threshold and (long.shed[-1].id, long.shed[-1].action) == ("summary", "cut")
    assert long.request["messages"][2:] == short.request["messages"][2:]


def test_a_message_too_large_for_any_piece_still_reaches_the_summariser():
    model, history = Model(), [user("Write."), assistant(prose(9000)), user("Again."), *loop(3)]
    assemble(SPEC, inputs(history), summarize=model, summaries={})
    assert all(messages for _, messages, _ in model.calls) and prose(9000)[:200] in str(model.calls)


def test_async_gives_what_sync_does():
    model = Model()

    async def summarize(*question):
        await asyncio.sleep(0)
        return model(*question)

    waited = asyncio.run(assemble_async(SPEC, inputs(loop(90)), summarize=summarize, summaries={}))
    assert waited.request == assemble(SPEC, inputs(loop(90)), summarize=Model(), summaries={}).request
    with pytest.raises(InputError, match="assemble_async"):
        assemble(SPEC, inputs(loop(90)), summarize=summarize, summaries={})


def test_a_store_may_give_bytes_back(tmp_path):
    with dbm.dumb.open(tmp_path / "summaries") as store:
        context = assemble(spec(), {"messages": loop(60)}, summarize=lambda *_: "Ça va.", summaries=store)
    assert "Ça va." in context.text


def test_a_failure_keeps_the_last_summary_and_the_next_step_gets_what_was_missed():
    model, store, history, failures = Model(), {}, runs.synthetic("openai-chat", 90, lines=12), []

    def summarize(*question):
        if len(model.calls) == 2 and not failures:
            failures.append(question)
            raise TimeoutError
        return model(*question)

    notes = {}
    for turn in runs.turns(history):
        context = assemble(SPEC, inputs(turn), summarize=summarize, summaries=store)
        if context.step:
            notes.setdefault(context.step, set()).add(context.request["messages"][1]["content"])
    (after_failure,) = notes[3]  # one text for the whole step, so the cache held
    missed = failures[0][1][-1]["tool_call_id"]
    logged = [history[int(number)] for number in re.findall(r"^(\d+) ", after_failure, re.MULTILINE)]
    assert "Summary number 2." in after_failure and any(message in failures[0][1] for message in logged)
    assert model.calls[2][0] == "Summary number 2." and missed in str(model.calls[2:4])
    assert [message for _, messages, _ in model.calls for message in messages] == summarised(context, history)


def test_a_cancelled_call_keeps_the_pieces_that_it_paid_for():
    model, store, history = Model(), {}, loop(200)

    async def summarize(*question):
        if len(model.calls) == deadline:
            raise asyncio.CancelledError
        return model(*question)

    deadline = 3
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(assemble_async(SPEC, inputs(history), summarize=summarize, summaries=store))
    deadline = None
    context = asyncio.run(assemble_async(SPEC, inputs(history), summarize=summarize, summaries=store))
    assert [message for _, messages, _ in model.calls for message in messages] == summarised(context, history)


def test_tasks_in_flight_share_one_call_and_outlive_one_that_is_cancelled():
    model = Model()

    async def summarize(*question):
        await asyncio.sleep(0.01)
        return model(*question)

    async def together():
        assembler = Assembler(SPEC, summarize=summarize)
        tasks = [asyncio.create_task(assembler.assemble_async(inputs(loop(25)))) for _ in range(6)]
        await asyncio.sleep(0)
        tasks[0].cancel()  # the one that asks
        tasks[1].cancel()  # one that waits
        return await asyncio.gather(*tasks[2:])

    contexts = asyncio.run(together())
    assert len(model.calls) == 1 and all("Summary number 1." in context.text for context in contexts)


def test_histories_in_flight_share_the_pieces_that_they_have_in_common():
    model, history = Model(), loop(200)

    async def summarize(*question):
        await asyncio.sleep(0)
        return model(*question)

    async def together():
        assembler = Assembler(SPEC, summarize=summarize)
        await asyncio.gather(*(assembler.assemble_async(inputs(history[:end])) for end in (300, 400)))

    asyncio.run(together())
    asked = [str(messages) for _, messages, _ in model.calls]
    assert len(asked) == len(set(asked)) > 5


def test_threads_in_flight_share_one_call():
    model, store, start = Model(), {}, threading.Barrier(4)

    def summarize(*question):
        time.sleep(0.05)
        return model(*question)

    def call(_):
        start.wait()
        return assemble(SPEC, inputs(loop(25)), summarize=summarize, summaries=store).request

    with ThreadPoolExecutor(4) as pool:
        requests = list(pool.map(call, range(4)))
    assert len(model.calls) == 1 and requests == requests[:1] * 4


class Full(dict):
    def __setitem__(self, key, value):
        raise OSError("No space left on device")


def test_a_full_store_is_logged_and_the_summary_is_still_paid_for_once(caplog):
    model = Model()
    assembler = Assembler(SPEC, summarize=model, summaries=Full())
    first, second = (assembler.assemble(inputs(loop(25))) for _ in range(2))
    assert "Summary number 1." in first.text and first.request == second.request and len(model.calls) == 1
    assert "could not be written (OSError)" in caplog.text and "could not be written" in first.shed[-1].reason


@pytest.mark.parametrize("entry", [b"\xff\xfe", "", 7, {"text": "?"}, "half \ud800"])
def test_a_bad_entry_is_logged_and_replaced(entry, caplog):
    model, store = Model(), {}
    assemble(SPEC, inputs(loop(25)), summarize=model, summaries=store)
    store.update(dict.fromkeys(store, entry))
    context = assemble(SPEC, inputs(loop(25)), summarize=model, summaries=store)
    assert "Summary number 2." in context.text and list(store.values()) == ["Summary number 2."]
    assert "The store of summaries" in caplog.text


def test_a_store_that_is_no_mapping_is_refused():
    with pytest.raises(InputError, match="`summaries` is a str"):
        assemble(SPEC, inputs([]), summarize=Model(), summaries="summaries.db")
