"""The caller's `rank` and `reduce`."""

import pytest

from assembler import Assembler, InputError, assemble
from assembler.inspect import replay
from tests.support.samples import prose, sent, spec, tool_round, user

CAPPED = spec(8000, history={"tool_results": {"cap": 200}})
HISTORY = [user("Look."), *tool_round(1, prose(900), name="read", arguments={"path": "a.txt"})]


def test_reduce_gets_the_result_and_its_answer_is_marked_and_asked_for_once():
    asked = []

    def reduce(result, max_tokens):
        asked.append((result.text, result.tool, result.arguments, max_tokens < 200))
        return "The gist."

    assembler = Assembler(CAPPED, reduce=reduce)
    for history in (HISTORY, [*HISTORY, *tool_round(2, "Short.")], [user("Again."), *HISTORY[1:]]):
        context = assembler.assemble({"messages": history})
        assert context.request["messages"][2]["content"].startswith("The gist.\n[This was reduced from")
        assert [(record.id, record.code) for record in context.shed] == [("messages[2]", "over-cap")]
    assert asked == [(prose(900), "read", {"path": "a.txt"}, True)]


def test_a_reducer_cannot_break_the_cap_or_the_call():
    usual = assemble(CAPPED, {"messages": HISTORY})
    assert assemble(CAPPED, {"messages": HISTORY}, reduce=lambda *_: None).request == usual.request
    assert assemble(CAPPED, {"messages": HISTORY}, reduce=lambda *_: prose(5000)).shed[0].tokens_after <= 200
    failed = assemble(CAPPED, {"messages": HISTORY}, reduce=lambda *_: 1 / 0)
    assert failed.request == usual.request and failed.shed[0].code == "reducer-failed"


def test_reducers_do_not_share_their_answers():
    for tenant in ("north", "south"):
        context = assemble(CAPPED, {"messages": HISTORY}, reduce=lambda *_, tenant=tenant: f"Reduced for {tenant}.")
        assert f"Reduced for {tenant}." in sent(context)


def files(tmp_path):
    for name in ("apples", "pears"):
        (tmp_path / f"{name}.md").write_text(f"All about {name}. {prose(150, name)}")
    return spec(8000, retrieved={"budget": 230, "content": [{"file": f"{tmp_path}/*.md"}]})


def test_rank_chooses_among_the_files_of_a_glob(tmp_path):
    def prefers_pears(query, texts):
        return [float("pears" in text) for text in texts]

    inputs = {"task": "Tell me about apples."}
    assert prose(150, "apples") in sent(assemble(files(tmp_path), inputs))
    assert prose(150, "pears") in sent(assemble(files(tmp_path), inputs, rank=prefers_pears))


@pytest.mark.parametrize("answer", [None, [1.0], ["high", "low"], [float("nan"), 1]])
def test_a_bad_ranking_is_refused(tmp_path, answer):
    with pytest.raises(InputError, match="one number for each text"):
        assemble(files(tmp_path), {"task": "Tell me about apples."}, rank=lambda *_: answer)


def test_replay_takes_an_assembler():
    run = replay(Assembler(CAPPED, reduce=lambda *_: "The gist."), HISTORY)
    assert "The gist." in run.context(len(run.turns)).text
