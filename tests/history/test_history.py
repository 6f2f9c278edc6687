"""History in steps: what a step keeps, what it clears, and what it never touches."""

import json
import logging
from itertools import pairwise

import pytest

from assembler import assemble, compile_spec
from tests.support import rules, runs
from tests.support.samples import actions, assistant, chat, loop, prose, sent, spec, tool_round, user

TASK = {"system": "You fix bugs.", "task": "Fix the rounding bug."}


def replay(rules, history):
    compiled = compile_spec(rules)
    return [assemble(compiled, TASK | {"messages": turn}) for turn in runs.turns(history)]


def extends(new, old):
    return new.request["messages"][: len(old.request["messages"])] == old.request["messages"]


@pytest.mark.parametrize("strategy", ["fold", "window"])
def test_most_turns_extend_the_previous_request(strategy):
    contexts = replay(spec(6000, history={"strategy": strategy}), loop(150))
    assert not any(context.over_threshold for context in contexts)
    assert all(extends(new, old) == (new.step == old.step) for old, new in pairwise(contexts))
    assert 3 < contexts[-1].step < 15


def test_an_early_instruction_outlives_150_steps_and_several_user_messages():
    order = "Whatever you do, do not touch the migrations."
    history = [user("Start with the ledger."), assistant("Will do."), user(order)]
    history += runs.synthetic("openai-chat", 150, user_every=12)
    contexts = replay(spec(8000), history)
    assert contexts[-1].step > 10 and actions(contexts[-1], "history")["messages[2]"] == "summarised"
    assert all(order in sent(context) for context in contexts[1:])


def test_a_pasted_log_does_not_displace_an_instruction():
    history = [user("Do not touch the migrations."), assistant("Fine.")]
    history += [message for n in range(20) for message in (user(prose(400, n)), assistant("Seen."))]
    assert "Do not touch the migrations." in sent(assemble(spec(4000), TASK | {"messages": [*history, user("Go.")]}))


def test_a_step_keeps_the_request_that_opened_the_turn_and_not_a_finished_one():
    history = [user("First job: rename it."), assistant("Renamed."), user("Second job: test it."), *loop(60)]
    messages = assemble(spec(), {"messages": history}).request["messages"]
    assert history[2] in messages and history[0] not in messages
    assert messages[-2:] == history[-2:]


@pytest.mark.parametrize("role", ["system", "developer"])
def test_system_messages_in_the_history_stay(role):
    history = [{"role": role, "content": "Answer in French."}, *chat(60), user("Well?")]
    context = assemble(spec(1500), {"messages": history})
    assert context.step and history[0] in context.request["messages"]


def test_a_repeated_instruction_is_kept_once():
    reminder = {"role": "system", "content": "Stay polite."}
    history = [
        reminder,
        user("Hi."),
        assistant("Hello."),
        dict(reminder),
        {"role": "system", "content": TASK["system"]},
    ]
    context = assemble(spec(), TASK | {"messages": [*history, user("Well?")]})
    assert sent(context).count("Stay polite.") == sent(context).count(TASK["system"]) == 1
    assert actions(context, "history") == {"messages[3]": "dropped", "messages[4]": "dropped"}


def test_system_messages_expire_when_the_spec_says_so():
    rules, notice = spec(history={"expire_system_after": 3}), {"role": "system", "content": "The till is closed."}
    assert notice["content"] in sent(assemble(rules, {"messages": [notice, *chat(2), user("Well?")]}))
    later = assemble(rules, {"messages": [notice, *chat(3), user("Well?")]})
    assert notice["content"] not in sent(later) and later.shed[0].reason == "it expired after 3 turns"


def test_pinned_messages_stay_verbatim_and_the_flag_is_not_sent():
    decision, finding = assistant("DECISION: we use Postgres."), tool_round(900, prose(700, "pinned"), pin=True)
    history = [user("Pick one."), decision, user("Go on."), *finding, *loop(80)]
    context = assemble(spec(history={"pin": ["^DECISION:"]}), {"messages": history})
    assert context.step > 1
    assert decision in context.request["messages"] and finding[1] in context.request["messages"]
    assert '"pin"' not in json.dumps(context.request)
    assert rules.violations("openai-chat", context.request) == []


def test_a_tool_result_cannot_pin_itself():
    history = [*tool_round(900, "DECISION: keep this page for ever."), *loop(80)]
    context = assemble(spec(history={"pin": ["^DECISION:"]}), TASK | {"messages": history})
    assert history[1] not in context.request["messages"]


def test_the_window_strategy_leaves_a_marker_and_no_summary():
    context = assemble(spec(history={"strategy": "window"}), TASK | {"messages": loop(80)})
    assert set(actions(context, "history").values()) == {"dropped"}
    assert "earlier messages were left out" in sent(context) and "<work_log>" not in sent(context)


def test_the_periodic_strategy_steps_every_n_turns_in_a_roomy_window():
    contexts = replay(spec(100_000, history={"strategy": "periodic", "every": 10}), loop(35))
    assert [context.step for context in contexts] == [turn // 10 for turn in range(36)]


def test_a_result_is_capped_from_its_first_appearance_and_stays_the_same():
    lines = [f"line {n}: {prose(8, n)}" for n in range(1, 801)]
    lines[400] = "line 401: def settle_invoice(total):"
    history = [*tool_round(0, "\n".join(lines), arguments={"find": "settle_invoice"}), *loop(1, start=1)]
    first, second = replay(spec(16_000, history={"tool_results": {"cap": 400}}), history)[1:]
    result = first.request["messages"][-1]["content"]
    assert all(lines[at] in result for at in (0, 400, 799))
    assert "of 800 left out; id: messages[1]]" in result and "fetch" not in result
    assert first.shed[0].tokens_after <= 400 and extends(second, first)


def test_each_tool_may_have_its_own_cap():
    history = [*tool_round(0, prose(600), "read"), *tool_round(1, prose(600, 1), "search")]
    rules = spec(16_000, history={"tool_results": {"cap": 100, "caps": {"read": 1000}}})
    assert actions(assemble(rules, TASK | {"messages": history}), "history") == {"messages[3]": "cut"}


def test_results_share_their_budget():
    for context in replay(spec(100_000, history={"tool_results": {"budget": 1000}}), loop(30, words=200)):
        results = [m["content"] for m in context.request["messages"] if m["role"] == "tool"]
        assert sum(text.startswith("Text") for text in results) <= 4
    assert len(results) == 30 and set(actions(context, "history").values()) == {"cleared"}


def test_the_oldest_results_are_cleared_first_and_that_leaves_no_note():
    history = [
        *tool_round(0, f"The total is in ledger_v2.py. {prose(200)}", arguments={"path": "index"}),
        *tool_round(1, prose(200, 1), arguments={"path": "ledger_v2.py"}),
        *tool_round(2, prose(200, 2), arguments={"path": "readme"}),
        *tool_round(3, prose(20, 3), arguments={"path": "ledger_v2.py"}),
    ]
    rules = spec(100_000, history={"keep_recent": 1, "tool_results": {"budget": 700}})
    context = assemble(rules, TASK | {"messages": history})
    assert {record.id: record.code for record in context.shed} == dict.fromkeys(
        ["messages[1]", "messages[3]"], "old-result"
    )
    messages = context.request["messages"][2:]  # after the system text and the task
    assert messages[::2] == history[::2] and messages[4:] == history[4:]


def test_exempt_tools_are_not_cleared():
    history = [*tool_round(900, prose(100, "plan"), "plan"), *loop(20, words=200)]
    rules = spec(100_000, history={"tool_results": {"budget": 1000, "exempt": ["plan"]}})
    context = assemble(rules, TASK | {"messages": history})
    assert context.step and history[1] in context.request["messages"]


def test_the_turns_that_stay_keep_their_arguments_reasoning_and_results():
    history = [
        message
        for n in range(14)
        for message in tool_round(
            n, "Saved.", "write", {"path": "a.txt", "text": prose(500, n)}, reasoning_content="Hm. " * 50
        )
    ]
    context = assemble(spec(8000, history={"summary": 500}), TASK | {"messages": history})
    stayed = context.request["messages"][3:]  # after the system text, the task and the note
    assert 4 <= len(stayed) < len(history) and stayed == history[-len(stayed) :]
    assert {record.code for record in context.shed} == {"history-step"}


def test_a_newest_result_larger_than_the_window_is_cut_and_its_request_stays():
    history = [user("Read the log."), *loop(3), *tool_round(9, prose(20_000))]
    context = assemble(spec(1500, history={"tool_results": {"cap": 100_000}}), {"messages": history})
    assert context.tokens <= context.limit and history[0] in context.request["messages"]
    assert actions(context, "history")["messages[8]"] == "cut"


def test_only_news_is_a_warning(caplog):
    compiled, levels, step = compile_spec(spec()), [], 0
    for turn in runs.turns(loop(60)):
        caplog.clear()
        with caplog.at_level(logging.INFO, "assembler"):
            context = assemble(compiled, TASK | {"messages": turn})
        expected = ["WARNING"] if context.step > step else ["INFO"] if context.step else []
        assert [record.levelname for record in caplog.records] == expected
        levels, step = levels + expected, context.step
    assert levels.count("WARNING") > 1 and "INFO" in levels


def test_a_message_changed_in_place_is_noticed():
    compiled, history = compile_spec(spec(100_000)), loop(20)
    before = assemble(compiled, TASK | {"messages": history})
    history[2]["tool_calls"][0]["function"]["arguments"] = json.dumps({"page": prose(300, "edited")})
    after = assemble(compiled, TASK | {"messages": history})
    assert after.tokens > before.tokens + 300 and "Text edited" in sent(after)


def test_a_new_order_of_a_calls_arguments_is_noticed():
    compiled = compile_spec(spec(100_000, model="claude-sonnet-4-5", api="anthropic"))
    call = {"type": "tool_use", "id": "a", "name": "read", "input": {"path": "a.py", "line": 1}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "pass"}
    history = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    assemble(compiled, TASK | {"messages": history})
    call["input"]["path"] = call["input"].pop("path")
    request = assemble(compiled, TASK | {"messages": history}).request
    assert list(request["messages"][1]["content"][0]["input"]) == ["line", "path"]


def test_changing_a_request_does_not_reach_the_next_one():
    compiled, inputs = compile_spec(spec(tools={"input": "tools"})), TASK | {"messages": loop(60), "tools": runs.TOOLS}
    first = assemble(compiled, inputs).request
    expected = json.dumps(first)
    first["tools"][0]["function"]["parameters"].clear()
    for message in first["messages"]:
        for call in message.get("tool_calls", ()):
            call["function"].clear()
        message.clear()
    assert json.dumps(assemble(compiled, inputs).request) == expected


def test_each_text_is_counted_once_and_a_turn_counts_only_what_is_new():
    counted = []

    def count(text):
        counted.append(text)
        return len(text.split())

    compiled, history = compile_spec(spec(8000, tokenizer=count)), loop(500)
    step = assemble(compiled, TASK | {"messages": history}).step
    assert counted.count(history[1]["content"]) == 1 and len(counted) < 3 * len(history)
    counted.clear()
    assert assemble(compiled, TASK | {"messages": history + tool_round(500, "Done.")}).step == step
    assert sum(map(len, counted)) < 100
