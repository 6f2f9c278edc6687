"""What every selection promises: whole parts, the best that fit, in their order, with the gaps marked."""

import re

import pytest

from assembler import assemble, count_tokens
from tests.support.notes import block, reads
from tests.support.samples import actions, assistant, prose, sent, spec, user

NOTES = [f"- note {number}: {prose(10, number)}\n  and its second line {number}\n" for number in range(60)]


def with_memory(folder, notes, *, tier="skills", budget=400):
    (folder / "notes.md").write_text("".join(notes))
    path = folder / "agent.context.yaml"
    path.write_text(
        f"""
        version: 1
        model: gpt-4o
        tools: {{fetch: true}}
        tiers:
          task: {{content: [text: Help.]}}
          {tier}: {{budget: {budget}, content: [{{memory: notes.md, id: notes}}]}}
        """
    )
    return assemble(path)


@pytest.mark.parametrize("tier", ["skills", "background"])
def test_memory_over_its_budget_keeps_the_newest_notes_whole_and_in_order(tmp_path, tier):
    context = with_memory(tmp_path, NOTES, tier=tier)
    kept = sent(context).count("- note ")
    assert 5 < kept < 60 and "".join(NOTES[-kept:]).strip() in sent(context)
    assert actions(context, tier) == {"notes": "cut"} and context.tiers[tier].tokens <= 400


def test_memory_says_how_many_notes_are_missing_and_they_can_be_fetched(tmp_path):
    context = with_memory(tmp_path, NOTES)
    assert f"[{60 - sent(context).count('- note ')} of the 60 notes were left out" in sent(context)
    assert NOTES[0] in context.fetch("notes")


@pytest.mark.parametrize("large", [1, 70])
def test_notes_that_are_too_large_do_not_keep_out_older_ones(tmp_path, large):
    stories = [f"- story {number}: {prose(500, number)}\n" for number in range(large)]
    text = sent(with_memory(tmp_path, ["- units: metric\n", *stories]))
    assert "- units: metric" in text and "- story" not in text


@pytest.mark.parametrize(
    "sentence",
    [
        "Rule {} is that we ship v2.1 to Dr. Who's team, e.g. by post. ",
        "第{}条规则是我们必须在周五之前发货。",
        "नियम {} यह है कि हम शुक्रवार तक माल भेजें। ",
        "القاعدة {} هي أن نشحن قبل يوم الجمعة. ",
    ],
)
def test_a_long_message_is_cut_between_sentences_in_any_script(sentence):
    whole = [sentence.format(number) for number in range(150)]
    history = [user("".join(whole)), assistant("Noted."), user("Go on."), *reads(40)]
    quoted = block(assemble(spec(4000), {"messages": history}), "work_log").splitlines()[0]
    kept = [text.strip() for text in whole if text.strip() in quoted]
    assert 3 < len(kept) < 150 and "…" in quoted
    assert re.fullmatch("0 user:[ …]*" + "[ …]*".join(map(re.escape, kept)) + "[ …]*", quoted)


@pytest.mark.parametrize("size", [150, 400, 1200])
def test_the_log_uses_its_room_and_no_more(size):
    history = [user(prose(2000).title()), assistant("Noted."), user("Go on."), *reads(60)]
    note = assemble(spec(6000, history={"summary": size}), {"messages": history}).request["messages"][0]
    with_note, without = (count_tokens({"messages": m}, api="openai-chat", model="gpt-4o") for m in ([note], []))
    assert 0.6 * size < with_note - without <= size
