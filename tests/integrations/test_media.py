"""The adapters take old media out of user messages when a provider's limit is passed."""

import base64
import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from pydantic_ai import Agent
from pydantic_ai import messages as m

from tests.history.test_media_limits import png
from tests.integrations.frameworks import LangChain, OpenAIAgents, PydanticAI, run
from tests.support.server import Reply, Server

TURNS = 510
SPEC = {"version": 1, "model": "gpt-4.1", "tiers": {"task": {"content": [{"text": "Describe each picture."}]}}}
PICTURE = png(32, 32)


def in_langchain():
    image = {"type": "image", "base64": PICTURE, "mime_type": "image/png"}
    turns = [
        [HumanMessage([{"type": "text", "text": f"Picture {n}."}, image]), AIMessage("Seen.")] for n in range(TURNS)
    ]
    return [message for turn in turns for message in turn] + [HumanMessage("Sum up.")]


def in_openai_agents():
    image = {"type": "input_image", "image_url": f"data:image/png;base64,{PICTURE}", "detail": "auto"}
    items = []
    for n in range(TURNS):
        items.append({"role": "user", "content": [{"type": "input_text", "text": f"Picture {n}."}, image]})
        items.append({"role": "assistant", "content": "Seen."})
    return [*items, {"role": "user", "content": "Sum up."}]


@pytest.mark.parametrize(("framework", "history"), [(LangChain, in_langchain), (OpenAIAgents, in_openai_agents)])
def test_old_pictures_go_and_their_words_stay(framework, history):
    sent = json.dumps(run(framework, SPEC, [], api="openai-responses", question=history()).bodies[0])

    assert 0 < sent.count(PICTURE) <= 500
    assert "Picture 0." in sent


def test_old_pictures_go_in_pydantic_ai():
    image = m.BinaryContent(base64.b64decode(PICTURE), media_type="image/png")
    history = []
    for n in range(TURNS):
        history.append(m.ModelRequest([m.UserPromptPart([f"Picture {n}.", image])]))
        history.append(m.ModelResponse([m.TextPart("Seen.")]))

    with Server(lambda body: Reply("Done."), strict=True) as server:
        model = PydanticAI.client("openai-responses", "gpt-4.1", server.url)
        Agent(model, capabilities=[PydanticAI.adapter(SPEC)]).run_sync("Sum up.", message_history=history)

    sent = json.dumps(server.received[0].body)
    assert 0 < sent.count(PICTURE) <= 500
    assert "Picture 0." in sent
