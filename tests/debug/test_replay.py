import json
from pathlib import Path

import pytest
import yaml

from assembler import Assembler, InputError, compile_spec
from assembler.cli import main
from assembler.debug.cache.diff import diff
from assembler.debug.cache.prompts import read_record
from assembler.inspect import replay
from assembler.replay.bills import Biller, endless
from tests.debug.chats import KILN, KILN_QUESTION, long_chat
from tests.debug.spellings import FOUND, NOT_FOUND
from tests.support import runs
from tests.support.samples import MODELS, assistant, chat, loop, prose, spec, tool_round, user

SPECS = Path(__file__).parents[2] / "specs"
HOSTILE = "[bold red]x[/] \x1b[2J\x1b]0;title\x07 \u202e"
each_api = pytest.mark.parametrize("api", MODELS)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command on a history, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    rules = spec(4000, name="loop", history={"summary": 0}, inputs={"task": {"default": runs.TASK}})
    Path("loop.yaml").write_text(yaml.safe_dump(rules))

    def run(history, *flags, code=0):
        Path("run.json").write_text(json.dumps({"messages": history}))
        assert main(["replay", "loop.yaml", "run.json", *flags]) == code
        return "".join(capsys.readouterr())

    return run


def buried(fact):
    """A result that holds a fact where no cut or work log would keep it."""
    return f"{prose(150, 1)} {fact} {prose(150, 2)}"


def forgetful(fact, arguments, *, api="openai-chat"):
    """A run that reads a fact, works on for long, and then makes a call."""
    history = [*tool_round(0, buried(fact)), *loop(30, start=1), *tool_round(99, "Done.", "act", arguments)]
    return runs.convert(history, api)


def tight(api="openai-chat", **keys):
    return spec(2500, model=MODELS[api], api=api, history={"summary": 0}, **keys)


def losses(done):
    return [loss.text for turn in done.turns for loss in turn.lost]


# Cost


def test_overrides_compare_side_by_side(run):
    history = runs.synthetic("openai-chat", 30)
    small, large = json.loads(run(history, "--with", "window=64k", "--json"))
    assert [each["totals"]["turns"] for each in (small, large)] == [31, 31]
    assert small["totals"]["steps"] > large["totals"]["steps"] == 0
    assert small["totals"]["peak"] <= 3200 < large["totals"]["peak"] == small["totals"]["everything_peak"]
    assert "step 1" in run(history)


def test_cost_follows_the_cache_prices():
    done = replay(spec(64_000), runs.synthetic("openai-chat", 10), {"task": prose(2000)})
    price = done.spec.model.input_price
    for before, after in zip(done.turns, done.turns[1:], strict=False):
        assert before.sent.tokens - 140 < after.sent.cached <= before.sent.tokens
        assert after.sent.cost == after.sent.tokens - after.sent.cached / 2
        assert after.sent.dollars == pytest.approx(after.sent.cost * price / 1e6)
    assert done.context(3).tokens == done.turns[2].sent.tokens


def test_models_with_different_prices_do_not_tie_and_an_unknown_price_is_said(run):
    flags = ["--with", "model=gpt-4o-mini", "--with", "model=house-model"]
    large, small, unknown = (each["totals"] for each in json.loads(run(loop(5), *flags, "--json")))
    assert large["cost"] == small["cost"]
    assert large["dollars"] > 10 * small["dollars"] > 0
    assert large["everything_dollars"] > 10 * small["everything_dollars"] > 0
    assert unknown["dollars"] is unknown["everything_dollars"] is None
    shown = run(loop(5), *flags)
    assert f"${large['dollars']:.4f}" in shown
    assert "The price of house-model is unknown" in shown


def directly_billed(done, inputs, history):
    """Each turn's bill for sending everything, from the whole request."""
    whole = endless(done.spec)
    biller = Biller(whole)
    bills = []
    for turn in done.turns:
        context = Assembler(whole).preview({**inputs, "messages": history[: turn.messages]})
        bills.append(biller.bill(context.request, context.prompt.blocks, context.tokens))
    return bills


PRICED = {**MODELS, "openai-responses": "gpt-5.4", "bedrock": "us.anthropic.claude-sonnet-4-5-20250929-v1:0"}
STATE = {"content": [{"input": "task"}, {"text": "The build is red.", "position": "last"}]}
DOCUMENTS = {"retrieved": [prose(200, seed) for seed in range(3)]}
RUNS = {
    "a tool loop": ({}, {}, {}),
    "reasoning that lapses": ({"user_every": 21, "reasoning": True}, {}, {}),
    "documents that move": ({"user_every": 3}, {}, DOCUMENTS),
    "documents before long loops": ({"user_every": 21}, {}, DOCUMENTS),
    "documents that stay first": ({"user_every": 5}, {"retrieved": {"position": "first"}}, DOCUMENTS),
    "state": ({"user_every": 9}, {"task": STATE}, {}),
}


@pytest.mark.parametrize("api", PRICED)
@pytest.mark.parametrize("kind", RUNS)
def test_the_bill_for_sending_everything_is_that_of_the_whole_requests(api, kind):
    options, keys, more = RUNS[kind]
    history = runs.synthetic("anthropic" if api == "bedrock" else api, 45, lines=10, **options)
    inputs = {"task": runs.TASK, "system": prose(1500), **more}
    done = replay(spec(9000, model=PRICED[api], api=api, **keys), history, inputs)
    bills = directly_billed(done, inputs, history)
    assert any(bill.cached for bill in bills)
    for turn, direct in zip(done.turns, bills, strict=True):
        assert turn.everything.tokens == pytest.approx(direct.tokens, rel=0.001)
        assert turn.everything.cached == pytest.approx(direct.cached, rel=0.01)
    assert done.totals["everything_cost"] == pytest.approx(sum(bill.cost for bill in bills), rel=0.01)


def test_the_bill_for_sending_everything_allows_for_a_servers_compaction():
    compaction = {"role": "assistant", "content": [{"type": "compaction", "content": "So far, nothing."}]}
    history = [*runs.synthetic("anthropic", 40, lines=10), compaction, user("Go on.")]
    done = replay(spec(64_000, model=MODELS["anthropic"], api="anthropic"), history, {"task": runs.TASK})
    direct = directly_billed(done, {"task": runs.TASK}, history)
    assert direct[-1].tokens < direct[-2].tokens / 10
    assert [turn.everything.tokens for turn in done.turns] == [bill.tokens for bill in direct]


@pytest.mark.parametrize("history", [loop, chat])
def test_the_messages_assembled_to_send_everything_grow_in_line_with_the_run(monkeypatch, history):
    lengths = []
    preview = Assembler.preview

    def counting(assembler, inputs):
        if assembler.spec.window > 4000:
            lengths.append(len(inputs["messages"]))
        return preview(assembler, inputs)

    monkeypatch.setattr(Assembler, "preview", counting)
    totals = []
    for turns in (48, 192):
        lengths.clear()
        replay(spec(4000), history(turns, words=5), {"task": "Go.", "retrieved": ["A passage."]})
        totals.append(sum(lengths))
    assert 3 * totals[0] < totals[1] < 5 * totals[0]


def test_variants_that_send_other_content_have_their_own_bill_for_everything(run):
    plain, uncached = json.loads(run(loop(30), "--with", "model=gpt-5.4", "--json"))
    assert plain["totals"]["everything_cost"] != uncached["totals"]["everything_cost"]


# Loss

LINE = "total = round(subtotal * rate, 2)  # tax"
USES = {
    "an id": ("Order W4471902 is open.", {"order": "W4471902"}, "W4471902"),
    "a name": ("See apply_coupon there.", {"command": "grep -n apply_coupon ."}, "apply_coupon"),
    "a path": ("It is in billing/tax/rates.py now.", {"path": "billing/tax/rates.py"}, "billing/tax/rates.py"),
    "a value": ("Ship to 92 Juniper Lane then.", {"to": {"street": "92 Juniper Lane"}}, "92 Juniper Lane"),
    "a line": (f"\n  12\t    {LINE}\n", {"old": f"    {LINE}\n    pass"}, LINE),
    "an escaped value": (json.dumps({"name": "Zoë Müller"}), {"name": "Zoë Müller"}, "Zoë Müller"),
}


@each_api
@pytest.mark.parametrize("kind", USES)
def test_what_a_call_used_is_lost_only_when_it_is_no_longer_shown(api, kind):
    fact, arguments, text = USES[kind]
    history = forgetful(fact, arguments, api=api)
    small = replay(tight(api), history, {"task": "Go."})
    [loss] = small.turns[-2].lost
    assert (loss.text, loss.source) == (text, "the result of read")
    assert prose(150, 1)[:40] in str(history[loss.message])
    assert not small.context(len(small.turns) - 1).find(text)

    large = replay(spec(64_000, model=MODELS[api], api=api), history, {"task": "Go."})
    assert (large.totals["lost"], large.totals["used"]) == (0, small.totals["used"])


def test_a_transcript_in_another_apis_format_has_the_same_losses():
    history = forgetful("Order W4471902 is open.", {"order": "W4471902"}, api="anthropic")
    assert losses(replay(tight("gemini"), history, {"task": "Go."})) == ["W4471902"]


def test_text_in_any_part_of_the_request_is_shown():
    history = forgetful("Order W4471902 is open.", {"order": "W4471902"})
    tool = {"name": "act", "description": "Acts on an order, such as W4471902.", "inputSchema": {"type": "object"}}
    assert not losses(replay(tight(), history, {"task": "Go.", "system": "The order is W4471902."}))
    assert not losses(replay(tight(tools={"input": "tools"}), history, {"task": "Go.", "tools": [tool]}))
    assert losses(replay(tight(), history, {"task": "Go.", "system": "The order is W44719020."}))


def test_what_recall_brings_back_is_shown():
    history = [*long_chat(60), user(KILN_QUESTION), assistant(f"```\n{KILN}\n```")]
    history[10] = user(f"{history[10]['content']} {KILN}")
    history[11] = assistant("Noted.")
    for recall, lost in (("200 tokens", []), (0, [KILN])):
        done = replay(spec(3000, history={"summary": 0, "recall": recall}), history, {"task": "Chat."})
        assert losses(done) == lost


@pytest.mark.parametrize(
    ("fact", "arguments", "task"),
    [
        ("Nothing of note.", {"order": "W4471902"}, "Go."),  # It was never in the conversation.
        ("Use python3 and utf-8 to return values.", {"command": "python3 -X utf-8 return values"}, "Go."),
        ("It costs 502.00 in all.", {"amount": "502.00"}, "Refund the $502."),
        ("See billing/tax/rates.py here.", {"path": "billing/tax/rates.py"}, "In billing/tax, fix rates.py."),
        ("from billing.tax import apply_coupon", {"code": "from billing.tax import apply_coupon"}, "Fix apply_coupon."),
    ],
)
def test_what_a_model_did_not_need_the_conversation_for_is_no_loss(fact, arguments, task):
    assert not losses(replay(tight(), forgetful(fact, arguments), {"task": task}))


def test_a_models_own_line_is_lost_only_to_an_edit_that_must_match_it():
    written = tool_round(0, "Saved.", "write", {"content": buried(f"\n{LINE}\n")})
    for key, lost in (("content", []), ("old_string", [LINE])):
        history = [*written, *loop(30, start=1), *tool_round(99, "Saved.", "edit", {key: LINE})]
        assert losses(replay(tight(), history, {"task": "Go."})) == lost


def test_every_loss_on_recorded_runs_is_one_that_search_confirms(shared):
    recorded = runs.recorded(shared, "tau-airline__task3-*")[0]
    done = replay(spec(5000), recorded.history, {"system": recorded.system, "task": recorded.task})
    assert 0 < done.totals["lost"] < done.totals["used"] / 4
    for turn in done.turns:
        for loss in turn.lost:
            found = done.context(turn.number).find(loss.text)
            assert found.matches and not found.sent


# Expected facts


@each_api
def test_an_expected_fact_must_stay_from_the_turn_that_it_enters(api):
    fact = 'Zoë said "no refund"\nC:\\new'
    history = [*loop(2), *tool_round(2, buried(json.dumps(json.dumps({"note": fact})))), *loop(30, start=3)]
    expect = ['zoë said "no refund" C:\\new', "Go on."]
    done = replay(tight(api), runs.convert(history, api), {"task": "Go on."}, expect=expect)
    lost, kept = done.expectations
    assert not done.passed and kept.lost_at is None
    assert lost.lost_at > 4 and done.turns[lost.lost_at - 1].stepped
    assert "no refund" in done.context(lost.lost_at - 1).text
    assert "no refund" not in done.context(lost.lost_at).text
    assert lost.reason.startswith("messages[5] was dropped: step 1: history passed its ")

    roomy = spec(64_000, model=MODELS[api], api=api)
    assert replay(roomy, runs.convert(history, api), {"task": "Go on."}, expect=expect).passed


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_lost_fact_exits_with_1(run, flags):
    history = forgetful("The gate is painted teal.", {})
    shown = run(history, "--expect", "painted teal", "--with", "window=64k", *flags, code=1)
    if flags:
        small, large = (each["expectations"][0] for each in json.loads(shown))
        assert small["text"] == "painted teal" and small["lost_at"] > 1 and large["lost_at"] is None
    else:
        assert 'loop: "painted teal" was lost at turn' in shown
        assert 'window=64k: "painted teal" was always shown' in shown
    run(history, "--expect", "off by one cent", *flags)


@pytest.mark.parametrize("text", ["painted mauve", "$50", "Goodbye now", "function", " "])
def test_a_text_that_no_request_could_hold_is_an_error(text):
    history = [*tool_round(0, "The limit is $500."), assistant("Goodbye now.")]
    with pytest.raises(InputError, match="expected text"):
        replay(spec(), history, {"task": "Go."}, expect=text)


@pytest.mark.parametrize(("text", "phrase"), [*FOUND, *NOT_FOUND])
def test_an_expected_fact_is_lost_just_when_a_search_does_not_find_it(text, phrase):
    background = {"content": [{"text": phrase, "when": "false"}]}
    done = replay(spec(background=background), [user("Go.")], {"task": text}, expect=phrase)
    assert done.passed == done.context(1).find(phrase).sent == ((text, phrase) in FOUND)


def test_a_fact_in_a_tool_that_waits_for_a_search_is_not_shown():
    given = spec(20_000, model=MODELS["anthropic"], tools={"input": "tools", "search": True})
    done = replay(given, [user("Go.")], {"task": "Go.", "tools": catalogue()}, expect="a heron")
    assert done.expectations[0].reason.startswith("watch_birds was deferred")


def catalogue():
    descriptions = {f"tool_{number}": prose(60, number) for number in range(60)} | {"watch_birds": "Spots a heron."}
    return [
        {"name": name, "description": text, "inputSchema": {"type": "object"}} for name, text in descriptions.items()
    ]


def test_an_overflowed_turn_is_no_pass():
    history = [user("The gate is teal."), assistant("Noted."), user(prose(9000))]
    done = replay(spec(), history, {"task": "Go."}, expect="gate is teal")
    assert done.turns[1].overflow
    assert (done.expectations[0].lost_at, done.passed) == (2, False)
    assert "overflowed" in done.expectations[0].reason


def support(**options):
    return replay(
        SPECS / "support.context.yaml", yaml.safe_load((SPECS / "support/inputs.yaml").read_bytes()), **options
    )


def test_facts_in_the_inputs_and_in_the_specs_own_files_are_due_from_the_first_turn():
    glossary = (SPECS / "support/glossary.md").read_text().splitlines()[-1]
    article, term = support(expect=["R-value measures", glossary]).expectations
    assert article.lost_at == 1 and "choosing-a-pad was dropped" in article.reason
    assert term.lost_at > 1 and "support/glossary.md was dropped" in term.reason


# Misses and steps


def test_each_miss_in_the_support_sample_has_its_true_cause():
    done = support()
    for number in (4, 6, 8):
        assert "The retrieved documents changed" in done.turns[number - 1].miss.explanation
    for before, turn in zip(done.turns, done.turns[1:], strict=False):
        earlier = done.context(before.number)
        later = done.context(turn.number)
        found = diff(read_record(earlier.to_dict(content=True)), read_record(later.to_dict(content=True)))
        if found.cause == "extended":
            assert turn.miss is None
            continue
        assert (turn.miss.causes[0], turn.miss.explanation) == (found.cause, found.explanation)
        if earlier.layout.system != later.layout.system:
            assert turn.miss.causes[0] == "shed" and "support/glossary.md was dropped" in turn.miss.explanation
        assert turn.step_reason == (later.step_reason if turn.stepped else "")
    assert {turn.miss.causes[0] for turn in done.turns if turn.miss} == {"shed", "documents", "history-step"}
    assert all("tokens" in turn.step_reason for turn in done.turns if turn.stepped)


def causes(rules, history, **inputs):
    done = replay(rules, history, {"task": "Go.", "system": prose(1500), **inputs})
    return [cause for turn in done.turns if turn.miss for cause in turn.miss.causes]


@each_api
def test_state_is_no_miss_and_a_task_that_moves_is_one(api):
    keys = {"model": MODELS[api], "api": api}
    history = runs.convert(loop(4), api)
    long_system = prose(5000)
    assert causes(spec(64_000, task=STATE, **keys), history, system=long_system) == []
    assert causes(spec(64_000, task={"position": "last"}, **keys), history, system=long_system) == ["task"] * 4


def test_background_from_an_input_that_gives_way_is_named():
    rules = spec(4000, background={"content": [{"input": "notes"}]})
    assert causes(rules, loop(8), notes=prose(600))[:1] == ["shed"]


def test_a_turn_names_both_of_its_breaks(capsys):
    assert main(["replay", str(SPECS / "support.context.yaml"), str(SPECS / "support/inputs.yaml")]) == 0
    shown = capsys.readouterr().out
    assert "miss: shed and documents" in next(line for line in shown.splitlines() if line.startswith("   4 "))
    assert "step 3, 1 history cut" in shown and "messages[15] cut" not in shown
    assert "trigger and hard limit ┃ 3,960" in shown and "under the hard limit of 3,960" in shown


def test_a_tool_that_a_search_loads_is_the_cause():
    rules = Assembler(spec(20_000, tools={"input": "tools", "search": True}))
    inputs = {"task": "Go.", "tools": catalogue()}
    earlier = rules.preview({**inputs, "messages": loop(1)})
    arguments = {"query": "heron"}
    search = tool_round(1, earlier.answer("search_tools", arguments), "search_tools", arguments)
    assert rules.preview({**inputs, "messages": [*loop(1), *search]}).diff(earlier).cause == "tool-search"


def test_a_result_that_is_cut_to_another_size_is_the_cause():
    rules = Assembler(spec(4000, history={"tool_results": {"cap": "3000 tokens"}}))
    history = tool_round(0, prose(2500))
    earlier = rules.preview({"system": prose(1500), "messages": history})
    later = rules.preview({"system": prose(1500), "messages": [*history, user(prose(400))]})
    assert later.diff(earlier).cause == "history-cut"


def test_steps_are_numbered_by_the_run_though_a_large_turn_folds_its_history_afresh():
    history = [*chat(60), user(prose(2200)), assistant("Noted."), *chat(30)]
    done = replay(spec(4000), history, {"task": "Go."})
    stepped = [turn for turn in done.turns if turn.stepped]
    assert [turn.step for turn in stepped] == list(range(1, done.totals["steps"] + 1))
    assert any(done.context(turn.number).step != turn.step for turn in stepped)


def test_a_repair_is_not_said_to_be_taken_out(run):
    flags = ["--with", "model=gemini-3-pro-preview,api=gemini", "--all"]
    history = runs.synthetic("openai-chat", 30)
    _, gemini = json.loads(run(history, *flags, "--json"))
    assert any(record["action"] == "repaired" for turn in gemini["turns"] if turn["stepped"] for record in turn["shed"])
    assert "repaired" not in run(history, *flags)


def test_it_says_when_no_request_is_long_enough_to_be_cached(run):
    assert "under the cache's minimum of 1,024 tokens" in run(loop(1, words=5))
    assert "cache's minimum" not in run(loop(30))


def test_a_model_without_a_cache_has_no_misses():
    done = replay(spec(4000, model="house-model"), loop(40), {"task": "Go."})
    assert done.totals["steps"] > done.totals["misses"] == 0


def test_a_shortened_tool_is_not_blamed_on_its_definition():
    description = f"Reads a file. {prose(400)}"
    tools = [{"name": "read", "description": description, "inputSchema": {"type": "object"}}]
    rules = Assembler(compile_spec(spec(2000, tools={"input": "tools", "shorten": True})))
    earlier, later = (rules.preview({"tools": tools, "task": prose(words)}) for words in (10, 1400))
    found = diff(read_record(earlier.to_dict(content=True)), read_record(later.to_dict(content=True)))
    assert found.cause == "shed" and "read was shortened" in found.explanation


# The terminal


def test_the_report_fits_80_columns_and_users_text_stays_text(run, monkeypatch):
    line = f"total = {HOSTILE} + the rest of a long line"
    history = forgetful(f"\n{line}\n", {"old": line})
    history[0]["tool_calls"][0]["function"]["name"] = "[red]read"
    flags = ["--expect", HOSTILE, "--with", "model=house-model", "--all"]
    shown = run(history, *flags, code=1)
    assert "total = [bold red]x[/]" in shown and not set("\x1b\x07\u202e") & set(shown)

    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("assembler.cli.terminal._FILE_WIDTH", 80)
    narrow = run(history, *flags, code=1)
    assert max(map(len, narrow.splitlines())) <= 80
    for words in ("What each step took out", "Why the cache missed", "no longer shown", "last in message 1"):
        assert words in narrow
