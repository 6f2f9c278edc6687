"""A tool that the request's tool choice names is sent, loaded, whatever else waits."""

import pytest

from assembler import assemble
from tests.providers.test_deferred_tools import CLAUDE, GPT, catalogue

NAME = "book_flight"
CHAT = ("openai-chat", "gpt-4.1")
CHAT_TOOL = {"type": "function", "function": {"name": NAME}}
RESPONSES_TOOL = {"type": "function", "name": NAME}
GEMINI_CHOICE = {"function_calling_config": {"mode": "ANY", "allowed_function_names": [NAME]}}
CHOICES = [
    (CLAUDE, {"tool_choice": {"type": "tool", "name": NAME}}),
    (GPT, {"tool_choice": RESPONSES_TOOL}),
    (GPT, {"tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [RESPONSES_TOOL]}}),
    (CHAT, {"tool_choice": CHAT_TOOL}),
    (CHAT, {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [CHAT_TOOL]}}}),
    (("gemini", "gemini-2.5-flash"), {"tool_config": GEMINI_CHOICE}),
    (("gemini", "gemini-2.5-flash"), {"config": {"tool_config": GEMINI_CHOICE}}),
]


def loaded(target, arguments, tools, *, search):
    api, model = target
    spec = {"version": 1, "api": api, "model": model, "request": arguments}
    spec["tools"] = {"input": "tools", "search": search}
    spec["tiers"] = {"task": {"content": [{"text": "Refund the invoice."}]}}
    request = assemble(spec, {"tools": tools}).request
    sent = []
    for tool in request.get("config", request)["tools"]:
        sent += tool.get("function_declarations", [tool.get("function", tool)])
    return {tool.get("name") for tool in sent if not tool.get("defer_loading")}


@pytest.mark.parametrize(("target", "choice"), CHOICES)
def test_a_chosen_tool_does_not_wait_for_a_search(target, choice):
    assert NAME not in loaded(target, {}, catalogue(), search=True)
    assert NAME in loaded(target, choice, catalogue(), search=True)


@pytest.mark.parametrize(("target", "choice"), CHOICES[:3])
def test_a_chosen_tool_loses_the_callers_deferral(target, choice):
    tools = catalogue(defer_loading=True)
    assert NAME not in loaded(target, {}, tools, search=False)
    assert loaded(target, choice, tools, search=False) & {NAME, "ping"} == {NAME}
