"""`pin` and `compact` work through each adapter, and never reach the provider."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from pydantic_ai import messages as m

from tests.integrations.frameworks import LangChain, OpenAIAgents, PydanticAI, reading, run, spec
from tests.support.samples import HISTORY, assistant, chat, prose, texts, user

each_client = pytest.mark.parametrize(
    ("framework", "api"),
    [
        (LangChain, "openai-chat"),
        (LangChain, "openai-responses"),
        (LangChain, "anthropic"),
        (PydanticAI, "openai-chat"),
        (PydanticAI, "openai-responses"),
        (PydanticAI, "anthropic"),
        (OpenAIAgents, "openai-chat"),
        (OpenAIAgents, "openai-responses"),
    ],
)


def native(framework, role, content, **flags):
    """A message of the framework's, with its flags where the manual says that they go."""
    if framework is LangChain:
        kind = HumanMessage if role == "user" else AIMessage
        return kind(content, additional_kwargs=flags)
    if framework is OpenAIAgents:
        return {"role": role, "content": content, **flags}
    if role == "user":
        return m.ModelRequest([m.UserPromptPart(content)], metadata=flags)
    return m.ModelResponse([m.TextPart(content)], metadata=flags)


def requests_after(history, framework, api, script=()):
    """The messages of each request in a run that starts from a history."""
    messages = [native(framework, **message) for message in history]
    model = "claude-sonnet-4-6" if api == "anthropic" else "gpt-4o"
    done = run(framework, spec(model=model), script, api=api, question=messages)
    for body in done.bodies:
        assert '"pin"' not in json.dumps(body)
        assert '"compact"' not in json.dumps(body)
    return [body[HISTORY[api]] for body in done.bodies]


def words(messages):
    return "\n".join(text for text in texts(messages) if " " in text)


@each_client
def test_compact_takes_a_step_and_the_prefix_then_holds(framework, api):
    (whole,) = requests_after([*chat(8, 100), user("Now the index.")], framework, api)
    assert "<work_log>" not in words(whole)

    history = [*chat(8, 100), user("Now the index.", compact=True)]
    first, second = requests_after(history, framework, api, reading(1))
    assert "<work_log>" in words(first)
    assert "Now the index." in words(first)
    assert len(first) <= 4  # the instructions, the task, the log and the message
    assert words(second).startswith(words(first))


@each_client
def test_a_text_in_compact_is_the_focus(framework, api):
    history = chat(60, 30)
    history[21] = assistant("The lighthouse ledger went to Bergen.")

    def log_with(compact):
        (messages,) = requests_after([*history, user("Go on.", compact=compact)], framework, api)
        return words(messages)

    assert "Bergen" not in log_with(True)
    assert "Bergen" in log_with("the lighthouse ledger")


@each_client
@pytest.mark.parametrize("position", [4, 5], ids=["user", "assistant"])
def test_a_pinned_message_outlasts_a_step(framework, api, position):
    history = [*chat(40, 150), user("Go on.")]
    decision = prose(300, "decision")
    history[position]["content"] = decision
    assert decision not in words(requests_after(history, framework, api))

    history[position]["pin"] = True
    assert decision in words(requests_after(history, framework, api))
