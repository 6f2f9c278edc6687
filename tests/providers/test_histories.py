"""Histories that shedding could break, and histories that arrive broken."""

import json

import pytest

from assembler import ContextOverflowError, InputError, assemble
from tests.support import rules, runs
from tests.support.samples import MODELS, assistant, loop, prose, sent, spec, tool_round, user

each_api = pytest.mark.parametrize("api", MODELS)


def fitted(api, messages, window=4000, **keys):
    context = assemble(spec(f"{window} tokens", **{"model": MODELS[api], "api": api} | keys), {"messages": messages})
    assert rules.violations(api, *rules.wire(api, context.request), strict=True) == []
    assert context.tokens <= context.limit
    return context


def parallel(calls):
    rounds = [tool_round(n, prose(400 if n == 0 else 5, n), arguments={"text": prose(30, n)}) for n in range(calls)]
    return [assistant(None, tool_calls=[call["tool_calls"][0] for call, _ in rounds]), *(each for _, each in rounds)]


HISTORIES = {
    "large arguments": [
        user("Go."),
        *tool_round(0, "ok", arguments={"text": prose(900)}),
        assistant("Done."),
        user("?"),
    ],
    "two calls": [user("Go."), *parallel(2), assistant("Done."), user("And then?")],
    "a dozen calls": [user("Go."), *parallel(12), assistant("Done."), user("And then?")],
    "only talk": [user(prose(300, 1)), assistant(prose(300, 2)), user(prose(200, 3)), assistant("Yes."), user("Why?")],
    "one long turn": [user("Go."), *loop(20, 60)],
    "reasoning": [user("Go."), *runs.synthetic("openai-chat", 8, lines=8, reasoning=True, reuse_ids=True)],
}


@each_api
@pytest.mark.parametrize("name", HISTORIES)
def test_no_window_breaks_a_unit_or_opens_on_the_assistant(api, name):
    history, shed = runs.convert(HISTORIES[name], api), 0
    for window in range(150, 2600, 70):
        try:
            context = fitted(api, history, window)
        except ContextOverflowError:
            assert window < 900
            continue
        turns = context.request.get("messages") or context.request.get("input") or context.request["contents"]
        assert turns[0]["role"] == "user"
        shed += any(record.action != "repaired" for record in context.shed)
    assert shed > 3


@pytest.mark.parametrize(
    ("api", "model"), [("anthropic", "claude-sonnet-4-5"), ("openai-responses", "gpt-5"), ("gemini", "gemini-3-pro")]
)
def test_reasoning_that_is_no_longer_billed_sheds_nothing(api, model):
    sealed, history = "c2VhbGVk" * 1000, []
    reply = {
        "anthropic": [
            assistant([{"type": "thinking", "thinking": "", "signature": sealed}, {"type": "text", "text": "No."}])
        ],
        "openai-responses": [{"type": "reasoning", "summary": [], "encrypted_content": sealed}, assistant("No.")],
        "gemini": [{"role": "model", "parts": [{"text": "No.", "thoughtSignature": sealed}]}],
    }[api]
    for question in range(10):
        history += [*runs.convert([user(f"Is it {question}?")], api), *reply]
    context = assemble(spec(4000, model=model, api=api), {"messages": history + history[:1]})
    assert context.shed == () and context.tokens < 400


@each_api
def test_an_unanswered_call_is_refused_by_position_or_closed_on_request(api):
    history = runs.convert([user("Go."), tool_round(0, "")[0], user("Stop.")], api)
    with pytest.raises(InputError, match=r"messages\[1\] makes a call .*unanswered: close"):
        fitted(api, history)
    context = fitted(api, history, history={"unanswered": "close"})
    assert "interrupted" in sent(context)
    assert [(record.id, record.action) for record in context.shed] == [("messages[1]", "repaired")]


@each_api
def test_an_orphan_result_is_refused_by_position(api):
    first, _, result = runs.convert([user("Go."), *tool_round(0, "text")], api)
    with pytest.raises(InputError, match=r"messages\[1\] holds a result .* remove the result"):
        fitted(api, [first, result])


@each_api
@pytest.mark.parametrize("message", [None, 7, ["Hello"], {"role": "narrator", "content": "Hello"}])
def test_what_is_no_message_is_refused_by_position(api, message):
    with pytest.raises(InputError, match=r"messages\[1\]"):
        fitted(api, [*runs.convert([user("Go.")], api), message])


def test_no_blank_block_is_sent_or_marked():
    blocks = [{"type": "text", "text": "Go."}, {"type": "text", "text": " ", "cache_control": {"type": "ephemeral"}}]
    blank = {"content": [{"template": "{{ ' ' }}"}]}
    context = fitted("anthropic", [user(blocks)], system=blank)
    assert "system" not in context.request
    assert context.request["messages"] == [user([blocks[0] | {"cache_control": {"type": "ephemeral"}}])]


@each_api
def test_a_lone_surrogate_in_a_result_is_repaired_and_logged(api):
    history = runs.convert([user("Go."), *tool_round(0, b"PK\xff".decode(errors="surrogateescape"))], api)
    context = fitted(api, history)
    assert "PK\ufffd".encode() in json.dumps(context.request, ensure_ascii=False).encode()
    assert [record.action for record in context.shed] == ["repaired"]


def test_an_unknown_model_gets_the_most_portable_request():
    inputs = {"system": "Be brief.", "task": "Sum up.", "retrieved": ["A passage."]}
    history = [user("Hello."), {"role": "system", "content": "Use French."}, assistant("Salut."), user("Encore.")]
    context = assemble(spec(model="house-model-7b"), inputs | {"messages": history})
    assert context.request.keys() == {"model", "messages", "max_tokens"}
    assert [message["role"] for message in context.request["messages"]] == ["system", "user", "assistant", "user"]
    assert all(type(message["content"]) is str for message in context.request["messages"])
    assert "Use French." in context.request["messages"][0]["content"]
    assert not context.exact
