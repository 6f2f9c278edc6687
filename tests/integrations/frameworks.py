"""One agent in each framework, so that a test can say the same thing of all three.

A script is a list of `Reply` values. The framework's own test model plays it, or, given `api`, the loopback server
plays it to the framework's real provider client.
"""

import asyncio
import json
from contextlib import ExitStack
from dataclasses import dataclass, field

import agents
import agents.testing
import anthropic
import httpx2
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_openai import ChatOpenAI
from pydantic_ai import messages as m
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from assembler.integrations.langchain import AssemblerMiddleware
from assembler.integrations.openai_agents import AssemblerFilter
from assembler.integrations.pydantic_ai import AssemblerCapability
from tests.support.samples import prose
from tests.support.server import KEY, Reply, Server

agents.set_tracing_disabled(True)  # or it uploads each run

PROMPT = "You are a careful archivist."
QUESTION = "Start with the first page."
TASK = "Find the harbour's ledger."
CONSTRAINT = "Never alter a page."
SPEC = {
    "version": 1,
    "model": "gpt-4o",
    "window": 8000,
    "reserve_output": 500,
    "tools": {"fetch": True},
    "tiers": {"system": {"constraints": [CONSTRAINT]}, "task": {"content": [{"text": TASK}]}},
}


def spec(**keys):
    return SPEC | keys | {"tiers": SPEC["tiers"] | keys.get("tiers", {})}


def page_text(page):
    """Every tenth page is over the cap on results."""
    return prose(3000 if page % 10 == 9 else 60 + 37 * page % 200, page)


def read(page: int) -> str:
    """Read one page of the archive."""
    return page_text(page)


def reading(pages, thinking=""):
    """A call for each page, and on every seventh step a second one beside it."""
    return [
        Reply(
            f"Next is page {page}.",
            [("read", {"page": p}) for p in (page, page + 1000)[: 1 + (page % 7 == 6)]],
            thinking,
        )
        for page in range(pages)
    ]


@dataclass
class Run:
    api: str = ""
    bodies: list = field(default_factory=list)  # each request, in the format of `api`
    contexts: list = field(default_factory=list)
    last_sent: list = field(default_factory=list)  # the objects of the last request
    stored: list = field(default_factory=list)
    results: list = field(default_factory=list)  # the stored history's tool results
    output: object = None


def run(
    framework, source, script, *, mode="sync", api=None, tools=(read,), prompt=PROMPT, question=QUESTION, **options
):
    """`options` go to the adapter, but for `agent`, which holds more arguments for the framework's agent."""
    record, script = Run(), [*script, Reply("Done.")]
    agent = options.pop("agent", {})
    options.setdefault("on_context", record.contexts.append)
    with ExitStack() as stack:
        replies = iter(script)
        server = api and stack.enter_context(Server(lambda body: next(replies), strict=True))
        model = framework.client(api, source["model"], server.url) if api else framework.scripted(script, record)
        adapter = framework.adapter(source, **options)
        framework.play(
            record, model, adapter, tools=list(tools), prompt=prompt, question=question, mode=mode, more=agent
        )
    if api:
        record.api, record.bodies = api, [each.body for each in server.received]
    return record


def _calls(reply, step):
    return [(f"call_{step}_{at}", name, arguments) for at, (name, arguments) in enumerate(reply.calls)]


def _async_client(api, url):
    options = {"api_key": KEY, "max_retries": 0, "http_client": httpx2.AsyncClient(trust_env=False)}
    if api == "anthropic":
        return anthropic.AsyncAnthropic(base_url=url, **options)
    return openai.AsyncOpenAI(base_url=f"{url}/v1", **options)


class _FakeChatModel(GenericFakeChatModel):
    """LangChain's test model, taught to take tools and to stream calls."""

    record: object

    def bind_tools(self, tools, **options):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=()):
        self.record.last_sent = messages
        body = {"model": "gpt-4o", "messages": convert_to_openai_messages(messages)}
        self.record.bodies.append(body | ({"tools": tools} if tools else {}))
        return super()._generate(messages)

    def _stream(self, messages, stop=None, run_manager=None, tools=()):
        reply = self._generate(messages, tools=tools).generations[0].message
        yield ChatGenerationChunk(message=AIMessageChunk(reply.content))
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=reply.tool_calls, chunk_position="last"))


class LangChain:
    adapter = AssemblerMiddleware

    def scripted(script, record):
        record.api = "openai-chat"
        replies = (
            AIMessage(reply.text, tool_calls=[{"id": i, "name": n, "args": a} for i, n, a in _calls(reply, step)])
            for step, reply in enumerate(script)
        )
        return _FakeChatModel(messages=replies, record=record)

    def client(api, name, url):
        if api == "anthropic":
            return ChatAnthropic(model=name, base_url=url, api_key=KEY, max_retries=0)
        responses = api == "openai-responses"
        return ChatOpenAI(model=name, base_url=f"{url}/v1", api_key=KEY, max_retries=0, use_responses_api=responses)

    def play(record, model, adapter, *, tools, prompt, question, mode, more):
        agent = create_agent(model, tools, system_prompt=prompt, middleware=[adapter], **more)
        start = {"messages": question}

        async def streamed():
            return [event async for event in agent.astream(start, stream_mode=["messages", "values"])]

        if mode in ("stream", "async stream"):
            sync = mode == "stream"
            events = list(agent.stream(start, stream_mode=["messages", "values"])) if sync else asyncio.run(streamed())
            assert any(kind == "messages" and isinstance(data[0], AIMessageChunk) for kind, data in events)
            state = [data for kind, data in events if kind == "values"][-1]
        else:
            state = agent.invoke(start) if mode == "sync" else asyncio.run(agent.ainvoke(start))
        record.stored, record.output = state["messages"], state.get("structured_response", state["messages"][-1].text)
        record.results = [message.content for message in record.stored if isinstance(message, ToolMessage)]


class PydanticAI:
    adapter = AssemblerCapability

    def scripted(script, record):
        record.api = "openai-chat"
        writer = PydanticAI.client(record.api, "gpt-4o", "http://127.0.0.1")  # it only writes messages; none is sent

        async def take(messages, info):
            given, step = info.model_request_parameters, len(record.bodies)
            body = {"model": "gpt-4o", "messages": await writer._map_messages(messages, given)}
            tools = [writer._map_tool_definition(tool, {}) for tool in info.function_tools]
            record.bodies.append(body | ({"tools": tools} if tools else {}))
            record.last_sent = messages
            return script[step].text, _calls(script[step], step)

        async def reply(messages, info):
            text, calls = await take(messages, info)
            return m.ModelResponse([m.TextPart(text), *(m.ToolCallPart(name, args, id) for id, name, args in calls)])

        async def stream(messages, info):
            text, calls = await take(messages, info)
            yield text
            for at, (id, name, arguments) in enumerate(calls):
                yield {at: DeltaToolCall(name, json.dumps(arguments), tool_call_id=id)}

        return FunctionModel(reply, stream_function=stream)

    def client(api, name, url):
        client = _async_client(api, url)
        if api == "anthropic":
            return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))
        kind = OpenAIChatModel if api == "openai-chat" else OpenAIResponsesModel
        return kind(name, provider=OpenAIProvider(openai_client=client))

    def play(record, model, adapter, *, tools, prompt, question, mode, more):
        agent = pydantic_ai.Agent(model, instructions=prompt, tools=tools, capabilities=[adapter], **more)
        options = {"usage_limits": pydantic_ai.UsageLimits(request_limit=None)}
        if isinstance(question, list) and isinstance(question[0], m.ModelRequest):
            options["message_history"] = question
            question = None

        async def streamed():
            async with agent.run_stream_events(question, **options) as events:
                return [event async for event in events][-1].result

        if mode == "sync":
            result = agent.run_sync(question, **options)
        else:
            result = asyncio.run(agent.run(question, **options) if mode == "async" else streamed())
        record.stored, record.output = result.all_messages(), result.output
        parts = [part for message in record.stored for part in message.parts]
        record.results = [part.content for part in parts if isinstance(part, m.ToolReturnPart)]


class OpenAIAgents:
    adapter = AssemblerFilter

    def scripted(script, record):
        record.api = "openai-responses"

        def respond(call):
            step = len(record.bodies)
            tools = agents.models.openai_responses.Converter.convert_tools(call.tools, call.handoffs).tools
            body = {"model": "gpt-4o", "instructions": call.system_instructions, "input": call.input, "tools": tools}
            record.bodies.append(body)
            calls = [
                agents.testing.function_call(n, a, call_id=i, item_id=f"fc_{i}")
                for i, n, a in _calls(script[step], step)
            ]
            return [agents.testing.assistant_message(script[step].text, item_id=f"msg_{step}"), *calls]

        return agents.testing.ScriptedModel([agents.testing.ModelStep.respond(respond) for _ in script])

    def client(api, name, url):
        kind = agents.OpenAIChatCompletionsModel if api == "openai-chat" else agents.OpenAIResponsesModel
        return kind(name, _async_client(api, url))

    def play(record, model, adapter, *, tools, prompt, question, mode, more):
        tools = [agents.function_tool(tool) if callable(tool) else tool for tool in tools] + adapter.tools
        agent = agents.Agent("archivist", instructions=prompt, model=model, tools=tools, **more)
        options = {"run_config": adapter.run_config(agent), "max_turns": 200}

        async def streamed():
            result = agents.Runner.run_streamed(agent, question, **options)
            assert [event async for event in result.stream_events()]
            return result

        if mode == "sync":
            result = agents.Runner.run_sync(agent, question, **options)
        else:
            result = asyncio.run(agents.Runner.run(agent, question, **options) if mode == "async" else streamed())
        record.stored, record.output = result.to_input_list(), result.final_output
        record.results = [item["output"] for item in record.stored if item.get("type") == "function_call_output"]


FRAMEWORKS = (LangChain, PydanticAI, OpenAIAgents)
