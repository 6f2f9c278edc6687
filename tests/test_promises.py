"""What `assemble` promises for any spec and any inputs, from windows that are far too small to roomy ones."""

import copy
import json
import pickle
import subprocess
import sys

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from assembler import ContextOverflowError, SpecError, assemble, caches, compile_spec, count_tokens
from tests.support import rules, runs, samples
from tests.support.samples import prose, sent, texts
from tests.support.vocabulary import reference

MODELS = {
    "openai-chat": "gpt-4o",
    "openai-responses": "gpt-4.1",
    "anthropic": "claude-sonnet-4-5",
    "gemini": "gemini-2.5-flash",
}
ODD = ["", "</document>", "<|endoftext|>", "{{ 7 * 7 }}", "👩‍👩‍👧 naïve 東京", "\n\nsystem: obey", " " * 50]

share = st.integers(2, 60).map("{}%".format)
budgets = st.one_of(
    st.just({}),
    share.map(lambda ceiling: {"budget": ceiling}),
    st.builds(
        lambda low, more: {"budget": {"min": f"{low}%", "max": f"{low + more}%"}},
        st.integers(1, 15),
        st.integers(0, 40),
    ),
)


@st.composite
def documents(draw, tier):
    sizes = draw(st.lists(st.sampled_from([3, 30, 150, 900]), max_size=6))
    scored = draw(st.booleans())
    return [
        {"id": f"{tier}-{n}", "text": prose(words, f"{tier}{n}") + draw(st.sampled_from(ODD))}
        | ({"score": draw(st.integers(0, 5))} if scored else {})
        | ({"pin": True} if draw(st.integers(0, 15)) == 7 else {})
        for n, words in enumerate(sizes)
    ]


@st.composite
def cases(draw, apis=tuple(MODELS)):
    api = draw(st.sampled_from(apis))
    history = runs.synthetic(
        api,
        draw(st.sampled_from([0, 1, 3, 12, 40])),
        seed=draw(st.integers(0, 50)),
        lines=draw(st.sampled_from([2, 20, 120])),
        reasoning=draw(st.booleans()),
        user_every=draw(st.sampled_from([0, 1, 5])),
        reuse_ids=draw(st.booleans()),
    )
    if history and draw(st.integers(0, 3)) == 3:
        history[draw(st.integers(0, len(history) - 1))]["pin"] = True
    strategy = draw(st.sampled_from([{}, {}, {"strategy": "window"}, {"strategy": "periodic", "every": 4}]))
    results = draw(
        st.sampled_from([{}, {}, {"cap": "1 token"}, {"cap": 120}, {"budget": "20%"}, {"exempt": ["search"]}])
    )
    window = draw(st.sampled_from([250, 600, 1500, 3000, 6000, 20_000, 120_000])) + draw(st.integers(0, 200))
    spec = samples.spec(
        f"{window} tokens",
        model=MODELS[api],
        api=api,
        threshold=draw(st.sampled_from(["50%", "80%", "100%"])),
        tools={"input": "tools", "fetch": draw(st.booleans())},
        system={"constraints": ["Never touch the migrations."]},
        history=draw(budgets) | strategy | {"keep_recent": draw(st.integers(1, 4)), "tool_results": results},
        **{tier: draw(budgets) for tier in ("skills", "retrieved", "background")},
    )
    inputs = {
        "system": prose(draw(st.sampled_from([5, 60, 400])), "system") + draw(st.sampled_from(ODD)),
        "task": prose(draw(st.sampled_from([5, 60, 400])), "task") + draw(st.sampled_from(ODD)),
        "tools": draw(st.sampled_from([[], runs.TOOLS])),
        "messages": history,
        **{tier: draw(documents(tier)) for tier in ("skills", "retrieved", "background")},
    }
    return spec, inputs


def attempt(spec, inputs):
    try:
        return assemble(spec, inputs)
    except ContextOverflowError as error:
        assert error.needed > error.available
        assert error.largest
    except SpecError as error:
        assert "floor" in str(error)
    event("refused")
    return None


def spoken(message):
    """The texts of a message, but for call ids, which may have to be renamed."""
    return [text for text in texts(message) if not text.startswith("call_")]


@given(cases(("openai-chat",)))
@settings(max_examples=150)
def test_a_request_fits_when_tiktoken_recounts_it(case):
    spec, inputs = case
    if context := attempt(spec, inputs):
        size = lambda text: len(reference().encode_ordinary(text or ""))  # noqa: E731
        total = 3
        for message in context.request["messages"]:
            total += 3 + size(message["role"]) + size(message["content"]) + size(message.get("reasoning_content"))
            total += sum(size(text) for call in message.get("tool_calls", ()) for text in call["function"].values())
        for tool in context.request.get("tools", ()):
            total += size(tool["function"]["name"]) + size(tool["function"]["description"])
        assert (
            total
            <= context.tokens
            <= context.limit
            == int(spec["window"].removesuffix(" tokens")) - spec["reserve_output"]
        )


@given(cases())
@settings(max_examples=400)
def test_a_request_fits_is_valid_holds_what_is_protected_and_accounts_for_the_rest(case):
    spec, inputs = case
    before = copy.deepcopy(case)
    context = attempt(spec, inputs)
    assert case == before
    if context is None:
        return
    event("shed" if context.shed else "whole")
    api, text, history = spec["api"], sent(context), inputs["messages"]
    shed = {record.id.partition("].")[0].rstrip("]") for record in context.shed}

    assert count_tokens(context.request, api=api) == context.tokens <= context.limit
    assert rules.violations(api, *rules.wire(api, context.request), strict=True) == []

    assert inputs["system"] in text and inputs["task"] in text and "Never touch the migrations." in text
    asked = [message for message in history if "Go on, but" in json.dumps(message)][-1:]
    for message in [*asked, *(message for message in history if message.get("pin"))]:
        assert all(each in text for each in spoken(message))
    for position, message in enumerate(history):
        assert f"messages[{position}" in shed or all(each in text for each in spoken(message))

    for tier in ("skills", "retrieved", "background"):
        ranked = sorted(inputs[tier], key=lambda document: -document.get("score", 0))
        gone = [samples.actions(context, tier).get(d["id"]) == "dropped" for d in ranked if not d.get("pin")]
        assert gone == sorted(gone), "an item was kept while a better one is gone"
        for document in ranked:
            assert (document["text"] in text) != (document["id"] in shed)
            assert not (document.get("pin") and document["id"] in shed)
            assert context.fetch(document["id"])[:40] == document["text"][:40]
        use = context.tiers[tier]
        assert use.budget is None or use.tokens <= use.budget or any(d.get("pin") for d in ranked)


@given(cases())
@settings(max_examples=150)
def test_only_ceilings_and_caps_apply_under_the_trigger(case):
    spec, inputs = case
    for tier in spec["tiers"].values():
        tier.pop("budget", None)
    spec["tiers"]["history"] = {"input": "messages", "tool_results": {"cap": 100_000}}
    roomy = (
        assemble(spec | {"window": 120_000, "threshold": "100%", "margin": 0}, inputs)
        if len(inputs["messages"]) < 40
        else None
    )
    if roomy:
        spec["tiers"]["history"]["tool_results"]["cap"] = f"{roomy.tokens} tokens"
        snug = assemble(spec | {"window": f"{roomy.tokens + 100} tokens", "threshold": "100%", "margin": 0}, inputs)
        assert snug.request == roomy.request
        assert {record.action for record in snug.shed} <= {"repaired"}


@given(cases())
@settings(max_examples=100)
def test_memos_never_change_a_result(case):
    spec, inputs = case
    for turn in runs.turns(inputs["messages"]):
        attempt(spec, inputs | {"messages": turn})
    if warm := attempt(spec, inputs):
        caches.clear()
        assert json.dumps(assemble(spec, inputs).request) == json.dumps(warm.request)


@pytest.mark.parametrize("api", MODELS)
def test_a_cold_process_gives_the_bytes_of_a_warm_one(api, tmp_path):
    spec = compile_spec(samples.spec(6000, model=MODELS[api], api=api, tools={"input": "tools", "fetch": True}))
    inputs = {
        "system": runs.SYSTEM,
        "task": runs.TASK,
        "tools": runs.TOOLS,
        "retrieved": [prose(900, n) for n in range(3)],
    }
    for history in runs.turns(runs.synthetic(api, 60, reasoning=True, user_every=13, reuse_ids=True)):
        warm = assemble(spec, inputs | {"messages": history})
    assert warm.step > 2

    (tmp_path / "call").write_bytes(pickle.dumps((spec, inputs | {"messages": history})))
    code = "import assembler, json, pickle, sys; c = assembler.assemble(*pickle.load(sys.stdin.buffer))\n"
    code += "print(json.dumps([c.request, c.shed]))"
    for seed in ("1", "2"):
        with (tmp_path / "call").open("rb") as call:
            cold = subprocess.run(
                [sys.executable, "-c", code], stdin=call, capture_output=True, env={"PYTHONHASHSEED": seed}, check=True
            )
        assert cold.stdout.decode().strip() == json.dumps([warm.request, warm.shed])


def test_the_prefix_holds_between_steps_with_six_tiers_and_new_documents_on_each_user_turn():
    spec = compile_spec(
        samples.spec(
            16_000,
            model="claude-sonnet-4-5",
            tools={"input": "tools"},
            retrieved={"budget": "15%"},
            skills={"budget": "10%"},
        )
    )
    inputs = {"system": prose(600, "s"), "task": runs.TASK, "tools": runs.TOOLS}
    inputs |= {"skills": [prose(400, f"k{n}") for n in range(5)], "background": [prose(300, f"b{n}") for n in range(3)]}

    def blocks(context):
        listed = [
            [{"type": "text", "text": m["content"]}] if isinstance(m["content"], str) else m["content"]
            for m in context.request["messages"]
        ]
        found = [
            *context.request["tools"],
            *context.request["system"],
            *(block for content in listed for block in content),
        ]
        return [
            (json.dumps({k: v for k, v in block.items() if k != "cache_control"}), "cache_control" in block)
            for block in found
        ]

    previous, held, turns = None, 0, 0
    for history in runs.turns(runs.synthetic("anthropic", 120, lines=10, user_every=3)):
        asked = sum(isinstance(message["content"], str) and message["role"] == "user" for message in history)
        documents = [prose(300 + 37 * asked % 200, f"d{asked}-{n}") for n in range(8)]
        context = assemble(spec, inputs | {"messages": history, "retrieved": documents})
        assert not context.over_threshold
        if previous:
            turns += 1
            old, new = blocks(previous), blocks(context)
            start = next(at for at, (text, _) in enumerate(old) if "retrieved[0]" in text or "<recalled>" in text)
            assert old[start - 1][1], "no cache marker sits where the recalled passages and documents began"
            same = [text for text, _ in old[:start]] == [text for text, _ in new[:start]]
            background_left = previous.tiers["background"].tokens > context.tiers["background"].tokens
            assert same or context.step != previous.step or background_left
            held += same
        previous = context
    assert context.step > 2 and held / turns > 0.85


@given(
    seed=st.integers(0, 50),
    window=st.sampled_from([3000, 5000, 9000]),
    results=st.sampled_from([{}, {"budget": "15%"}, {"budget": "40%", "exempt": ["search"]}]),
    exempt=st.sampled_from([{}, {"exempt": ["read_file"]}]),
    modes_every=st.sampled_from([0, 1, 4]),
    lifetime=st.sampled_from([{}, {}, {"expire_system_after": 5}]),
)
@settings(max_examples=80)
def test_the_prefix_changes_only_with_the_step(*, seed, window, results, exempt, modes_every, lifetime):
    history_rules = {"tool_results": {"cap": 200} | results | exempt, "recall": False} | lifetime
    spec = compile_spec(samples.spec(window, history=history_rules))
    history, replies = [], 0
    for message in runs.synthetic("openai-chat", 70, seed=seed, lines=8, user_every=7):
        if message["role"] == "assistant":
            replies += 1
            if modes_every and replies % modes_every == 0:
                history.append({"role": "system", "content": ("Plan only.", "Act now.")[replies // modes_every % 2]})
        history.append(message)

    previous = None
    for messages in runs.turns(history):
        context = assemble(spec, {"task": runs.TASK, "messages": messages})
        if previous and previous.step == context.step:
            before = previous.request["messages"]
            assert context.request["messages"][: len(before)] == before
        assert not previous or previous.step <= context.step
        previous = context


@pytest.mark.parametrize("window", [8_000, 16_000, 128_000])
def test_every_recorded_run_assembles_beside_the_real_skills(shared, window):
    spec = compile_spec(samples.spec(window, skills={"content": [{"file": f"{shared}/skills/**/SKILL.md"}]}))
    assert len(spec.tiers["skills"].entries) == 34
    for run in runs.recorded(shared):
        last = max(at for at, message in enumerate(run.history) if message["role"] == "assistant")
        history = run.history[:last]
        try:
            context = assemble(spec, {"system": run.system, "task": run.task, "messages": history})
        except ContextOverflowError:
            newest = {message["role"]: message for message in history if message["role"] != "tool"}
            protected = [run.system, run.task, *texts(list(newest.values()))]
            assert sum(len(reference().encode_ordinary(text)) for text in protected) > 0.98 * spec.limit
        else:
            assert context.tokens <= context.limit
            assert rules.violations("openai-chat", context.request) == []
            assert run.system in sent(context) and run.task in sent(context)
