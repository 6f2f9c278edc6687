"""What gives way, and in which order."""

import logging

import pytest

from assembler import ContextOverflowError, SpecError, assemble, compile_spec
from tests.support.samples import actions, assistant, chat, loop, prose, sent, spec, user


def everything(**more):
    return {
        "system": prose(100, "system"),
        "task": prose(50, "task"),
        "skills": [prose(200, f"skill{n}") for n in range(3)],
        "retrieved": [prose(200, f"document{n}") for n in range(4)],
        "messages": [*chat(12), user("And now?")],
        "background": [prose(200, f"background{n}") for n in range(3)],
    } | more


def skills(folder, **bodies):
    for name, body in bodies.items():
        (folder / name).mkdir()
        (folder / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Handles {name}.\n---\n{body}")
    return {"content": [{"file": f"{folder}/*/SKILL.md"}]}


def test_nothing_changes_when_everything_fits():
    history = [user("Read it."), *loop(2)]
    context = assemble(spec(100_000), everything(messages=history))
    assert context.shed == ()
    assert context.request["messages"][-4:] == history[-4:]


def test_tiers_give_way_from_the_bottom():
    first_shed = {}
    for window in range(6000, 400, -50):
        context = assemble(spec(window), everything())
        assert not context.over_threshold
        for record in context.shed:
            first_shed.setdefault(record.tier, window)
    assert list(first_shed) == ["background", "history", "retrieved", "skills"]
    assert len(set(first_shed.values())) == 4


def test_at_the_hard_limit_tiers_give_way_from_the_bottom_despite_their_floors():
    # Each floor covers its whole tier, so the trigger sheds nothing. A growing task then presses on the limit.
    floors = {name: {"budget": {"min": 1200}} for name in ("skills", "retrieved", "history", "background")}
    rules = compile_spec(spec(10_000, **floors))
    inputs = everything(messages=[*chat(4), user("And now?")])
    first_shed = {}
    for size in range(5000, 9000, 200):
        context = assemble(rules, inputs | {"task": prose(size)})
        for record in context.shed:
            assert context.over_threshold
            first_shed.setdefault(record.tier, size)
        if len(first_shed) == 4:
            break
    assert list(first_shed) == ["background", "history", "retrieved", "skills"]
    assert len(set(first_shed.values())) == 4


def test_background_goes_last_entry_first_but_all_at_once_beside_history():
    inputs = {"task": "Go.", "background": [prose(300, n) for n in range(3)]}
    assert actions(assemble(spec(1200), inputs), "background") == {"background[2]": "dropped"}
    beside_history = assemble(spec(1200), inputs | {"messages": [user("Hello.")]})
    assert set(actions(beside_history, "background").values()) == {"dropped"}
    assert beside_history.tiers["background"].tokens == 0


def test_a_ceiling_applies_in_a_roomy_window():
    context = assemble(spec(100_000, retrieved={"budget": 500}), everything())
    assert context.tiers["retrieved"].tokens <= 500 < context.tiers["retrieved"].tokens_before
    assert {record.tier for record in context.shed} == {"retrieved"}


def test_a_floor_holds_against_the_trigger_but_not_against_the_hard_limit():
    rules, inputs = spec(2000, background={"budget": {"min": 500}}), {"background": [prose(400, n) for n in range(3)]}
    over_trigger = assemble(rules, inputs | {"task": prose(1100)})
    assert over_trigger.over_threshold and over_trigger.tiers["background"].tokens > 450
    at_limit = assemble(rules, inputs | {"task": prose(1500)})
    assert at_limit.tokens <= at_limit.limit and at_limit.tiers["background"].tokens < 450


@pytest.mark.parametrize(("key", "order"), [("score", [1, 3, 2]), ("distance", [3, 1, 2])])
def test_documents_go_by_relevance(key, order):
    documents = [{"id": f"d{n}", "text": prose(300, n), key: rank} for n, rank in enumerate(order)]
    context = assemble(spec(retrieved={"budget": 720}), {"task": "Go.", "retrieved": documents})
    assert set(actions(context, "retrieved")) == {"d0"}


def test_a_small_document_never_displaces_a_better_large_one():
    documents = [{"id": "large", "text": prose(2000)}, {"id": "small", "text": "A short note."}]
    context = assemble(spec(retrieved={"budget": 400}), {"task": "Go.", "retrieved": documents})
    assert actions(context, "retrieved") == {"large": "cut", "small": "dropped"}


def test_the_boundary_document_keeps_the_passage_that_answers():
    answer = "The warranty on kettles lasts 31 months."
    inputs = {
        "task": "How long is the warranty on kettles?",
        "retrieved": [f"{prose(900, 1)} {answer} {prose(900, 2)}"],
    }
    context = assemble(spec(retrieved={"budget": 200}), inputs)
    assert actions(context, "retrieved") == {"retrieved[0]": "cut"}
    assert answer in sent(context)


def test_a_boundary_document_with_no_room_for_a_passage_is_cited_by_title():
    inputs = {"task": "Go.", "retrieved": [{"title": "Kettle warranty", "text": prose(900)}]}
    context = assemble(spec(retrieved={"budget": "50 tokens"}), inputs)
    assert actions(context, "retrieved") == {"retrieved[0]": "cited"}
    assert "Kettle warranty" in sent(context)


def test_a_duplicate_document_is_sent_once_and_logged():
    context = assemble(spec(), {"task": "Go.", "retrieved": [prose(30), prose(30, 1), prose(30)]})
    assert sent(context).count(prose(30)) == 1
    assert [(r.id, r.reason) for r in context.shed] == [("retrieved[2]", "it was a duplicate of retrieved[0]")]


def test_skills_lose_bodies_and_then_names_least_relevant_first(tmp_path):
    tier = skills(tmp_path, invoices=prose(200, 1), parcels=prose(200, 2), refunds=prose(200, 3))

    def left(budget):
        text = sent(assemble(spec(skills=tier | {"budget": f"{budget} tokens"}), {"task": "Where are my parcels?"}))
        bodies = [name for n, name in enumerate(["invoices", "parcels", "refunds"], 1) if prose(200, n) in text]
        return bodies, [name for name in ("invoices", "parcels", "refunds") if f"Handles {name}." in text]

    assert left(500) == (["parcels"], ["invoices", "parcels", "refunds"])
    stages = [left(budget) for budget in range(300, 0, -10)]
    assert ([], ["invoices", "parcels", "refunds"]) in stages and ([], ["parcels"]) in stages
    assert stages[-1] == ([], [])


def test_pinned_items_stay_whole_past_their_ceiling():
    documents = [prose(200, 0), {"text": prose(200, 1), "pin": True}]
    context = assemble(spec(retrieved={"budget": 100}), {"task": "Go.", "retrieved": documents})
    assert prose(200, 1) in sent(context) and actions(context, "retrieved") == {"retrieved[0]": "dropped"}


def test_a_cited_file_is_named_and_can_be_fetched(tmp_path, caplog):
    (manual := tmp_path / "manual.md").write_text(prose(150))
    rules = spec(background={"content": [{"file": str(manual), "id": "manual", "cite": True}]}, tools={"fetch": True})
    with caplog.at_level(logging.INFO, "assembler"):
        context = assemble(rules, {"task": "Go."})
    assert prose(150) not in sent(context) and "fetch_context id: manual" in sent(context)
    assert context.fetch("manual") == prose(150)
    assert [record.levelname for record in caplog.records] == ["INFO"]


def test_overflow_says_what_was_needed_what_is_largest_and_what_to_do():
    with pytest.raises(ContextOverflowError) as caught:
        assemble(spec(1000), {"system": prose(200), "task": prose(2000)})
    error = caught.value
    assert error.needed > 2200 and error.available == 900
    assert [name for name, _ in error.largest] == ["task", "system"]
    assert f"{error.needed:,}" in str(error) and "decompose(spec, inputs, over='task')" in str(error)


def test_a_protected_tier_over_its_own_ceiling_is_an_error_in_a_roomy_window():
    with pytest.raises(ContextOverflowError, match=r"tiers\.system\.budget"):
        assemble(spec(100_000, system={"budget": "50 tokens"}), {"system": prose(200), "task": "Go."})


def test_overflow_comes_before_any_summariser_call():
    calls = []
    with pytest.raises(ContextOverflowError):
        inputs = {"system": prose(300), "messages": [*chat(30), user(prose(900))]}
        assemble(spec(1200), inputs, summarize=lambda *question: calls.append(question))
    assert calls == []


def test_the_reply_keeps_its_room():
    context = assemble(spec(3000, reserve_output=1500, threshold="100%"), everything())
    assert context.tokens + context.request["max_completion_tokens"] <= 3000
    with pytest.raises(SpecError, match="reserve"):
        assemble(spec(3000, reserve_output=3000), {"task": "Go."})


def test_background_does_not_come_and_go_as_history_steps_under_its_ceiling():
    given = spec(16_000, history={"budget": "60%"}, retrieved={"budget": "25%"})
    inputs = {"task": "Go.", "retrieved": [prose(3000)], "background": [prose(1800, 1)]}
    sent_it = [bool(assemble(given, inputs | {"messages": loop(n, 300)}).tiers["background"].tokens) for n in range(70)]
    assert sent_it == sorted(sent_it, reverse=True) and len(set(sent_it)) == 2


def test_a_latest_message_over_historys_ceiling_does_not_erase_an_instruction():
    history = [user("Never use tabs."), assistant("Agreed."), user(prose(6500))]
    assert "Never use tabs." in sent(assemble(spec(32_000, history={"budget": "20%"}), {"messages": history}))


def test_titles_tell_equal_texts_apart_and_an_empty_document_is_accounted_for():
    documents = [{"title": f"Order {n}", "text": "Approved."} for n in (1, 2)] + [{"title": "Scan", "text": ""}, ""]
    context = assemble(spec(), {"task": "Go.", "retrieved": documents})
    assert all(title in sent(context) for title in ("Order 1", "Order 2", "Scan"))
    assert actions(context, "retrieved") == {"retrieved[3]": "dropped"}
