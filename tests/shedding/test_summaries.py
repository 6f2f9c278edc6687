"""Summaries that the caller's model writes."""

import asyncio
import copy
import dbm.dumb
import shelve

import pytest

from assembler import InputError, assemble, assemble_async, compile_spec
from tests.support import runs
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
    assert len(store) == 2 and texts[0] == texts[2] != texts[1]


def test_another_summariser_or_allowance_has_its_own_entries():
    store = {}
    assemble(SPEC, inputs(loop(40)), summarize=Model(), summaries=store)
    assert "Other." in sent(assemble(SPEC, inputs(loop(40)), summarize=lambda *_: "Other.", summaries=store))
    assemble(spec(4000, history={"summary": 1100}), inputs(loop(40)), summarize=Model(), summaries=store)
    assert len(store) == 3


def test_stored_summaries_outlive_the_process_and_the_default_store_works(tmp_path):
    for expected in (1, 0):
        with shelve.open(tmp_path / "summaries") as store:
            assemble(SPEC, inputs(loop(25)), summarize=(model := Model()), summaries=store)
        assert len(model.calls) == expected
    model = Model()
    for _ in range(2):
        assemble(SPEC, inputs(loop(25, start=7000)), summarize=model)
    assert len(model.calls) == 1


def test_the_keys_of_stored_summaries_never_change():
    def summarize(previous, messages, max_tokens):
        return "Kept."

    summarize.__module__, summarize.__qualname__ = "app", "summarize"
    rules = spec(100_000, history={"strategy": "periodic", "every": 4, "summary": 1000, "keep_recent": 1})
    assemble(rules, inputs(loop(4, words=10)), summarize=summarize, summaries=(store := {}))
    assert store == {"b1ac76c90392c881af002db819bb8931a9952b50c5be8f75edbd749499aa908c": "Kept."}


def fails(*_):
    raise TimeoutError("upstream timed out")


@pytest.mark.parametrize("summarize", [fails, lambda *_: "", lambda *_: None, lambda *_: " \n"])
def test_the_digest_stands_in_for_a_failure_is_stored_and_is_logged(summarize, caplog):
    store, history = {}, runs.synthetic("openai-chat", 30)
    before = copy.deepcopy(history)
    context = assemble(SPEC, inputs(history), summarize=summarize, summaries=store)
    assert "- read_file(" in sent(context) and "timed out" not in sent(context)
    assert "the digest stood in" in context.shed[-1].reason and caplog.records[-1].levelname == "WARNING"
    assert len(store) == 1 and history == before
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
