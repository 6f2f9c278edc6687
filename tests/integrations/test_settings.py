"""A framework's own settings either reach the server as it takes them, or are refused with the reason."""

import pytest
from agents import ModelSettings
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from assembler import InputError
from assembler.integrations.langchain import AssemblerMiddleware
from tests.integrations.frameworks import OpenAIAgents, PydanticAI, run, spec
from tests.support.server import KEY, Server


@pytest.mark.parametrize(
    ("model", "name"), [("gpt-5.4", "max_completion_tokens"), ("o3", "max_completion_tokens"), ("llama", "max_tokens")]
)
def test_the_agents_sdk_sends_the_output_limit_to_chat_under_the_name_that_the_model_takes(model, name):
    [body] = run(OpenAIAgents, spec(model=model), [], api="openai-chat").bodies

    assert {key: value for key, value in body.items() if key.startswith("max_")} == {name: 500}


@pytest.mark.parametrize(
    ("framework", "settings"),
    [
        (PydanticAI, {"openai_previous_response_id": "auto"}),
        (PydanticAI, {"openai_conversation_id": "conv_1"}),
        (PydanticAI, {"google_cached_content": "cachedContents/1"}),
        (PydanticAI, {"extra_body": {"thread": {"type": "create"}}}),
        (OpenAIAgents, ModelSettings(extra_args={"previous_response_id": "resp_1"})),
        (OpenAIAgents, ModelSettings(extra_body={"conversation": "conv_1"})),
    ],
)
def test_a_setting_that_leaves_state_on_the_server_is_refused(framework, settings):
    with pytest.raises(InputError, match="the server holds"):
        run(framework, spec(), [], agent={"model_settings": settings})


@pytest.mark.parametrize("settings", [{"use_previous_response_id": True}, {"model_kwargs": {"conversation": "conv_1"}}])
def test_langchain_refuses_such_a_model_before_it_sends(settings):
    with Server() as server:
        model = ChatOpenAI(model="gpt-4o", base_url=f"{server.url}/v1", api_key=KEY, max_retries=0, **settings)
        agent = create_agent(model, middleware=[AssemblerMiddleware(spec())])
        with pytest.raises(InputError, match="the server holds"):
            agent.invoke({"messages": "Hello."})

    assert not server.received
