"""The time of each feature through each door: the four APIs, the three adapters and the command."""

import asyncio
import json
import tempfile
from pathlib import Path

import agents
from agents.run import CallModelData, ModelInputData
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, convert_to_messages
from pydantic_ai import messages as m
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from pydantic_ai.models.test import TestModel

from assembler import assemble, compile_spec, count_tokens, decompose
from assembler.integrations.langchain import AssemblerMiddleware
from assembler.integrations.openai_agents import AssemblerFilter
from assembler.integrations.pydantic_ai import AssemblerCapability
from benchmarks import workloads
from benchmarks.speed import BIN, ROOT
from benchmarks.timing import figure, fresh, milliseconds, process, row, table
from tests.support.runs import convert

ROUNDS = (10, 490)  # about 5k and 200k tokens


def bare(api):
    spec = workloads.spec(32_000, api)
    return lambda history: convert(history, api), lambda messages: assemble(spec, {"messages": messages})


def in_langchain():
    middleware, model = AssemblerMiddleware(workloads.spec(32_000)), GenericFakeChatModel(messages=iter(()))
    reply = ModelResponse([AIMessage("")])

    def call(messages):
        middleware.wrap_model_call(ModelRequest(model=model, messages=messages, tools=[]), lambda request: reply)

    return convert_to_messages, call


def in_pydantic_ai(wait):
    capability, model, parameters = AssemblerCapability(workloads.spec(32_000)), TestModel(), ModelRequestParameters()

    def converted(message):
        if message["role"] == "tool":
            return m.ModelRequest([m.ToolReturnPart("tool", message["content"], message["tool_call_id"])])
        [call] = message["tool_calls"]
        return m.ModelResponse([m.TextPart(message["content"]), m.ToolCallPart(*call["function"].values(), call["id"])])

    def call(messages):
        request = ModelRequestContext(
            model=model, messages=messages, model_settings=None, model_request_parameters=parameters
        )
        wait(capability.prepare_model_request(None, request))

    return lambda history: list(map(converted, history)), call


def in_agents(wait):
    fit, agent = AssemblerFilter(workloads.spec(32_000)), agents.Agent(name="agent")
    return (
        lambda history: convert(history, "openai-responses"),
        lambda items: wait(fit(CallModelData(ModelInputData(items, None), agent, None))),
    )


def loop_times(converted, call, rounds):
    """A first call on a history, and the median of the twenty turns after it."""
    first = fresh(call, lambda: converted(workloads.history(rounds)), 5)
    history = converted(workloads.history(rounds + 20))
    turns = [history[: len(history) // (rounds + 20) * end] for end in range(rounds, rounds + 21)]
    call(turns[0])
    return figure(first), figure(milliseconds(call, turns[1:]))


def loops():
    table(
        "An agent's turn", "Through", "5k tokens: first call", "Later turns", "200k tokens: first call", "Later turns"
    )
    with asyncio.Runner() as runner:
        doors = {f"`{api}`": bare(api) for api in workloads.MODELS}
        doors |= {"LangChain": in_langchain(), "pydantic-ai": in_pydantic_ai(runner.run)}
        for name, door in (doors | {"OpenAI Agents SDK": in_agents(runner.run)}).items():
            row(name, *(time for rounds in ROUNDS for time in loop_times(*door, rounds)))


def functions():
    table("Other calls", "Call", "5k tokens", "200k tokens")
    spec = workloads.spec(32_000)

    def context(rounds):
        return assemble(spec, {"messages": workloads.history(rounds)})

    def text(rounds):
        return {"task": "\n\n".join(message["content"] for message in workloads.history(rounds))}

    calls = {
        "count_tokens": (
            lambda given: count_tokens({"messages": given}, api="openai-chat", model="gpt-4o"),
            workloads.history,
        ),
        "decompose": (lambda inputs: decompose(spec, inputs, over="task"), text),
        "context.fetch": (lambda given: given.fetch("messages", query="closed file"), context),
        "context.find": (lambda given: given.find("closed file"), context),
        "context.diff": (lambda pair: pair[0].diff(pair[1]), lambda rounds: (context(rounds), context(rounds))),
    }
    for name, (call, make) in calls.items():
        row(f"`{name}`", *(figure(fresh(call, lambda make=make, n=n: make(n), 3)) for n in ROUNDS))


def commands():
    table("The command, start-up included", "Command", "5k tokens", "200k tokens")
    with tempfile.TemporaryDirectory() as folder:
        spec, keys = ROOT / "specs/agent.context.yaml", {"window": 32_000}
        for rounds in ROUNDS:
            inputs = {"task": workloads.TASK, "messages": workloads.history(rounds)}
            Path(folder, f"{rounds}.json").write_text(json.dumps(inputs))
            logging = compile_spec(spec, log=f"{folder}/{rounds}.jsonl", **keys)
            for turn in workloads.turns(inputs["messages"]):
                assemble(logging, inputs | {"messages": turn})
        call = [str(spec), "{}.json", "--with", "window=32k"]
        lines = {
            "render": ["render", *call],
            "explain --html": ["explain", *call, "--html", "page.html"],
            "why": ["why", "closed file", *call],
            "diff": ["diff", "{}.json", "{}.json", "--spec", call[0], *call[2:]],
            "replay, with two specs": ["replay", *call],
            "stats, on a line a turn": ["stats", "{}.jsonl"],
        }
        for name, words in lines.items():
            times = (
                process(BIN / "assembler", *(w.replace("{}", str(n)) for w in words), times=3, cwd=folder)
                for n in ROUNDS
            )
            row(name, *map(figure, times))


def main():
    loops()
    functions()
    commands()
