"""The ways to make a model call: through each API, and through each adapter with no model behind it.

Each takes Chat messages and MCP tools in its own form, which is made before the clock starts.
"""

import asyncio
import os
from functools import partial

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"

import agents
from agents.run import CallModelData, ModelInputData
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.tools import StructuredTool
from pydantic_ai import messages as pydantic_messages
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from pydantic_ai.models.test import TestModel
from pydantic_ai.tools import ToolDefinition

from assembler import assemble
from assembler.integrations.langchain import AssemblerMiddleware
from assembler.integrations.openai_agents import AssemblerFilter
from assembler.integrations.pydantic_ai import AssemblerCapability
from assembler.values.items import SEARCH_TOOL
from benchmarks import workloads
from tests.support.runs import convert

WINDOW = 32_000
_runner = asyncio.Runner()


class Caller:
    """Calls with one spec. With `tools`, that spec searches them. `context` is that of the latest call."""

    searches_tools = True

    def __init__(self, api, tools):
        keys = {}
        if tools:
            keys["tools"] = {"input": "tools", "budget": 4000, "search": True}
        self.spec = workloads.spec(WINDOW, api, **keys)
        self.context = None

    def keep(self, context):
        self.context = context


class Direct(Caller):
    def __init__(self, api, tools=()):
        super().__init__(api, tools)
        self.inputs = {}
        if tools:
            self.inputs["tools"] = tools

    def converted(self, history):
        return convert(history, self.spec.api)

    def call(self, messages):
        self.keep(assemble(self.spec, self.inputs | {"messages": messages}))


class LangChain(Caller):
    def __init__(self, tools=()):
        super().__init__("openai-chat", tools)
        self.middleware = AssemblerMiddleware(self.spec, on_context=self.keep)
        self.model = GenericFakeChatModel(messages=iter(()))
        self.reply = ModelResponse([AIMessage("")])
        self.tools = list(self.middleware.tools)
        for tool in tools:
            self.tools.append(
                StructuredTool(name=tool["name"], description=tool["description"], args_schema=tool["inputSchema"])
            )

    def converted(self, history):
        return convert_to_messages(history)

    def call(self, messages):
        request = ModelRequest(model=self.model, messages=messages, tools=self.tools)
        self.middleware.wrap_model_call(request, lambda fitted: self.reply)


class PydanticAI(Caller):
    def __init__(self, tools=()):
        super().__init__("openai-chat", tools)
        self.capability = AssemblerCapability(self.spec, on_context=self.keep)
        self.model = TestModel()
        definitions = [
            ToolDefinition(
                name=each["name"], description=each["description"], parameters_json_schema=each["inputSchema"]
            )
            for each in tools
        ]
        if tools:
            definitions.append(self.capability.get_toolset().tools[SEARCH_TOOL].tool_def)
        self.parameters = ModelRequestParameters(function_tools=definitions)

    def converted(self, history):
        return [self._message(message) for message in history]

    def call(self, messages):
        request = ModelRequestContext(
            model=self.model, messages=messages, model_settings=None, model_request_parameters=self.parameters
        )
        _runner.run(self.capability.prepare_model_request(None, request))

    def _message(self, message):
        text = message["content"]
        if message["role"] == "user":
            return pydantic_messages.ModelRequest([pydantic_messages.UserPromptPart(text)])
        if message["role"] == "tool":
            result = pydantic_messages.ToolReturnPart("tool", text, message["tool_call_id"])
            return pydantic_messages.ModelRequest([result])
        parts = [pydantic_messages.TextPart(text)]
        for call in message.get("tool_calls", ()):
            function = call["function"]
            parts.append(pydantic_messages.ToolCallPart(function["name"], function["arguments"], call["id"]))
        return pydantic_messages.ModelResponse(parts)


class Agents(Caller):
    searches_tools = False  # The SDK does not let a filter leave tools out.

    def __init__(self):
        super().__init__("openai-chat", tools=())
        self.filter = AssemblerFilter(self.spec, on_context=self.keep)
        self.agent = agents.Agent(name="agent")

    def converted(self, history):
        return convert(history, "openai-responses")

    def call(self, messages):
        _runner.run(self.filter(CallModelData(ModelInputData(messages, None), self.agent, None)))


CALLERS = {f"`{api}`": partial(Direct, api) for api in workloads.MODELS}
CALLERS |= {"LangChain": LangChain, "pydantic-ai": PydanticAI, "OpenAI Agents SDK": Agents}
