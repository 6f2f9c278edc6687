"""Recall: what comes back from shed history for the latest question, and where it goes."""

import json
from itertools import pairwise

import pytest

from assembler import Assembler, assemble, compile_spec
from tests.support import APIS, rules, runs
from tests.support.notes import block, reads, shop_talk, small_talk
from tests.support.samples import MODELS, WORDS, assistant, loop, prose, sent, spec, texts, tool_round, user
from tests.support.vocabulary import reference

FACT = "The boiler is serviced each October."
QUESTION = "When is the boiler serviced?"
# The log keeps a chat's opening statement, so what is to be recalled comes after this one.
OPENING = [user("I am writing about my account."), assistant("Go ahead.")]


def told(fact, number=0):
    """An exchange with a fact deep in its reply, where the log does not look."""
    words = prose(140, number).split()[2:]
    return [user("Tell me more."), assistant("\n".join([*words[:70], fact, *words[70:]]))]


def findings(count):
    """Exchanges that the log would rather keep."""
    history = []
    for number in range(count):
        finding = f"Job `sync_{number}` failed because `queue_{number}` held {number} stale rows of `table_{number}`."
        history += [user("And then?"), assistant(finding)]
    return history


def conversation(fact=FACT):
    return [*small_talk(20), *told(fact), *findings(60), *small_talk(100, start=20)]


def ask(question, messages=None, *, rank=None, **keys):
    return assemble(spec(6000, **keys), {"messages": [*(messages or conversation()), user(question)]}, rank=rank)


@pytest.mark.parametrize("api", APIS)
def test_a_shed_passage_that_matches_comes_back_with_its_id(api):
    history = runs.convert([*conversation(), user(QUESTION)], api)
    context = assemble(spec(6000, model=MODELS[api], api=api), {"messages": history})
    assert FACT in block(context, "recalled") and "\n41 assistant:" in block(context, "recalled")
    assert FACT in context.fetch("messages[41]") and not context.over_threshold
    assert rules.violations(api, *rules.wire(api, context.request), strict=True) == []


@pytest.mark.parametrize(
    "question",
    ["Who won the chess final?", "Thanks!", "What is it?", "Which airline flies from Oslo to Lima in October?"],
)
def test_nothing_comes_back_without_a_real_match(question):
    assert "<recalled" not in sent(ask(question))


def test_passages_come_back_in_their_order_and_not_by_their_score():
    first = "The boiler is in the cellar."
    history = [*told(first), *small_talk(30), *told(FACT, 1), *small_talk(120, start=30)]
    recalled = block(ask(QUESTION, history), "recalled")
    assert 0 < recalled.find(first) < recalled.find(FACT)


def test_what_the_log_shows_is_not_said_again():
    fact = "Our boiler is always serviced in October."
    assert sent(ask(QUESTION, [user(fact), assistant("Noted."), *small_talk(140)])).count(fact) == 1


def test_a_line_of_a_shed_result_comes_back():
    output = "\n".join([*(prose(8, line) for line in range(20)), "boiler_service_month = 10"])
    history = [
        *small_talk(1),
        user("Look round."),
        *tool_round(900, output, "shell", {"command": "cat house.py"}),
        *reads(80),
    ]
    assert "boiler_service_month = 10" in block(ask(QUESTION, [*history, assistant("Done.")]), "recalled")


def test_a_result_that_a_later_run_replaced_does_not_come_back():
    old, new = (tool_round(n, f"boiler serviced in {n}", "shell", {"command": "cat log"}) for n in (1998, 2024))
    text = sent(ask(QUESTION, [*small_talk(1), user("Look round."), *old, *new, *reads(80), assistant("Done.")]))
    assert "serviced in 2024" in text and "serviced in 1998" not in text


@pytest.mark.parametrize(
    ("fact", "question"),
    [
        ("锅炉每年十月检修一次。", "锅炉什么时候检修\uff1f"),
        ("ボイラーの点検は毎年十月です。", "ボイラーの点検はいつですか\uff1f"),
        ("보일러 점검은 매년 시월입니다.", "보일러 점검은 언제인가요?"),
        ("बॉयलर की मरम्मत अक्टूबर में होती है।", "बॉयलर की मरम्मत कब होगी?"),
    ],
)
def test_recall_works_in_other_scripts(fact, question):
    assert fact in block(ask(question, conversation(fact)), "recalled")


def test_it_goes_with_the_documents_just_before_the_question():
    inputs = {"messages": [*conversation(), user(QUESTION)], "retrieved": ["A leaflet."]}
    text = sent(assemble(spec(6000), inputs))
    order = ["</work_log>", inputs["messages"][-2]["content"], "<recalled>", "A leaflet.", QUESTION]
    assert sorted(order, key=text.index) == order


def test_the_prefix_holds_through_a_tool_loop():
    compiled = compile_spec(spec(6000))
    history = [*conversation(), user(QUESTION)]
    contexts = [assemble(compiled, {"messages": history + loop(rounds, words=10)}) for rounds in range(6)]
    pairs = [(old, new) for old, new in pairwise(contexts) if old.step == new.step]
    assert len(pairs) >= 4 and all(FACT in block(context, "recalled") for context in contexts)
    for old, new in pairs:
        assert new.request["messages"][:-2] == old.request["messages"]


def blocks(context):
    """The blocks of an Anthropic request, and the places of those that carry a cache marker."""
    found = []
    for message in context.request["messages"]:
        content = message["content"]
        found += [{"type": "text", "text": content}] if isinstance(content, str) else content
    marked = [at for at, part in enumerate(found) if "cache_control" in part]
    return [json.dumps(texts({**part, "cache_control": None})) for part in found], marked


def test_each_turn_reads_the_cache_that_the_last_one_wrote_whether_or_not_either_recalls():
    compiled = compile_spec(spec(8000, model=MODELS["anthropic"]))
    history = conversation()
    contexts = []
    for question in [QUESTION, "Thanks!", "Hm.", QUESTION, "And who services the boiler?", "Thanks!"]:
        contexts.append(assemble(compiled, {"messages": [*history, user(question)]}))
        history += [user(question), assistant("I see.")]
    assert {bool(block(context, "recalled")) for context in contexts} == {True, False}
    pairs = [(old, new) for old, new in pairwise(contexts) if old.step == new.step]
    assert len(pairs) >= 4
    for old, new in pairs:
        old_blocks, old_marks = blocks(old)
        new_blocks, new_marks = blocks(new)
        shared = [at for at in old_marks if old_blocks[: at + 1] == new_blocks[: at + 1]]
        assert max(shared) >= len(old_blocks) - 3 and max(shared) in new_marks and len(new_marks) <= 4


def test_a_size_bounds_it():
    history = [
        message for n, room in enumerate(WORDS[:12]) for message in told(f"The {room} boiler is serviced in May.", n)
    ]
    history += small_talk(140)
    small, large = (block(ask(QUESTION, history, history={"recall": size}), "recalled") for size in (200, 1000))
    assert 0 < len(reference().encode(small)) <= 200 < len(reference().encode(large)) <= 1000


@pytest.mark.parametrize("keys", [{"recall": False}, {"strategy": "window"}])
def test_it_can_be_off(keys):
    assert FACT not in sent(ask(QUESTION, history=keys))


def test_it_stays_inside_historys_budget():
    context = ask(QUESTION, history={"budget": 2000})
    assert FACT in block(context, "recalled") and context.tiers["history"].tokens <= 2000


def test_the_callers_rank_finds_what_shares_no_word():
    def rank(query, passages):
        return [0.9 if "heating" in query and "boiler" in passage else 0.2 for passage in passages]

    assert FACT not in sent(ask("Any heating checks?"))
    assert FACT in block(ask("Any heating checks?", rank=rank), "recalled")
    assert "<recalled" not in sent(ask(QUESTION, rank=rank))


def test_it_applies_beside_a_models_summary():
    inputs = {"messages": [*conversation(), user(QUESTION)]}
    context = assemble(spec(6000), inputs, summarize=lambda *_: "They chatted.", summaries={})
    assert block(context, "summary") == "They chatted." and FACT in block(context, "recalled")


def test_a_question_that_stands_alone_recalls_nothing():
    history = shop_talk(150)
    assembler = Assembler(spec(5000))
    requests = [sent(assembler.assemble({"messages": messages})) for messages in runs.turns(history)]
    assert "<work_log>" in requests[-1]
    assert sum("<recalled>" in request for request in requests) < len(requests) / 10


def orders(count):
    """Later exchanges that last, and so push older ones out of a small log."""
    return [m for n in range(count) for m in (user(prose(8, n).split(": ")[1]), assistant(f"Its number is KX-{n}."))]


def by_meaning(query, passages):
    """It finds the old value, and knows nothing of its correction."""
    return [float("Visa" in passage) for passage in passages]


@pytest.mark.parametrize("plugins", [{}, {"rank": by_meaning}, {"summarize": lambda *_: "They chatted."}])
def test_an_old_value_comes_back_only_with_its_correction(plugins):
    old = [user("Pay the refund to my Visa card."), assistant("It will go there.")]
    new = [user("Forget the card, store credit is fine."), assistant("That is changed.")]
    history = [
        *OPENING,
        *old,
        *shop_talk(20),
        *new,
        *orders(40),
        *shop_talk(60, start=20),
        user("Where will the refund be paid?"),
    ]
    recalled = block(assemble(spec(4000, history={"summary": 300}), {"messages": history}, **plugins), "recalled")
    assert 0 < recalled.find("Visa card") < recalled.find("store credit")


def test_a_demand_comes_back_with_its_refusal():
    refused = [user("Move the boiler service to Friday."), assistant("That day is full. " + prose(60))]
    history = [*OPENING, *refused, *orders(40), *shop_talk(60), user("When is the boiler service?")]
    recalled = block(assemble(spec(4000, history={"summary": 300}), {"messages": history}), "recalled")
    assert "to Friday" in recalled and "That day is full." in recalled


def test_two_distant_facts_come_back_from_a_very_long_chat():
    facts = ["My sister moved to Tromsø.", "We named the greyhound Pixel."]
    history = []
    for number in range(300):
        said = {40: facts[0], 200: facts[1]}.get(number, prose(12, number))
        history += [user(said), assistant(prose(150, f"a{number}"))]
    question = user("Where does my sister live, and what is our greyhound called?")
    text = sent(assemble(spec(8000), {"messages": [*history, question]}))
    assert all(fact in text for fact in facts)


def test_recalled_text_is_not_written_to_the_cache():
    context = ask(QUESTION, model=MODELS["anthropic"])
    found, marked = blocks(context)
    assert max(marked) < next(at for at, text in enumerate(found) if "<recalled>" in text)


def test_tool_output_in_the_users_role_recalls_nothing():
    history = [user("Survey the house.")]
    for number in range(90):
        output = f"[read_file for 'room_{number}.txt'] Result:\n{FACT if number in (3, 89) else ''} {prose(90, number)}"
        history += [assistant(f"<read_file><path>room_{number}.txt</path></read_file>"), user(output)]
    context = assemble(spec(6000), {"messages": history})
    assert context.step and "<recalled>" not in sent(context)
