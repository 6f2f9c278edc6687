import json

import pytest

from assembler import ContextOverflowError, InputError, assemble
from tests.support import rules
from tests.support.samples import MODELS, prose, spec


def tool(number):
    path = {"type": "string", "description": f"Where file {number} is. For example: src/a.py. {prose(20, number)}"}
    return {
        "name": f"tool_{number}",
        "description": f"Reads file {number}. {prose(60, number)}\n<example>{prose(60, -number)}</example>",
        "inputSchema": {"type": "object", "properties": {"description": path}, "required": ["description"]},
    }


def fitted(tools, window=50_000, model="gpt-4o", api="openai-chat", **keys):
    return assemble(
        spec(window, model=model, api=api, tools={"input": "tools", **keys}), {"task": "Go.", "tools": tools}
    )


def test_tools_lose_examples_and_then_detail_but_never_their_shape():
    tools, sizes = [tool(number) for number in range(1, 11)], []
    for budget in (3000, 1500, 600, 250):
        context = fitted(tools, budget=budget, shorten=True)
        sizes.append(context.tiers["tools"].tokens)
        assert sizes[-1] <= budget
        assert ("<example>" in json.dumps(context.request)) == (budget == 3000)
        assert len(context.shed) == (0 if budget == 3000 else 10)
        for sent in context.request["tools"]:
            assert sent["function"]["description"].startswith("Reads file")
            assert sent["function"]["parameters"]["properties"]["description"]["type"] == "string"
            assert sent["function"]["parameters"]["required"] == ["description"]
    assert sizes == sorted(set(sizes), reverse=True)


@pytest.mark.parametrize("keys", [{"budget": 1500}, {"budget": 100, "shorten": True}])
def test_tools_that_do_not_fit_are_an_overflow(keys):
    with pytest.raises(ContextOverflowError, match="tool_"):
        fitted([tool(number) for number in range(1, 11)], **keys)


def test_two_tools_with_one_name_are_refused():
    with pytest.raises(InputError, match="tool_1"):
        fitted([tool(1), tool(2) | {"name": "tool_1"}])


@pytest.mark.parametrize(("api", "model"), MODELS.items())
def test_real_tool_lists_are_valid_for_every_api_whole_and_shortened(shared, api, model):
    for path in sorted((shared / "tools").glob("*.json")):
        given = json.loads(path.read_bytes())
        listed = given["tools"] if isinstance(given, dict) else given
        tools = [each for each in listed if "." not in each.get("function", each)["name"]][:100]  # a dot is refused
        whole = fitted(tools, 120_000, model, api)
        short = fitted(tools, 120_000, model, api, shorten=True, budget=whole.tiers["tools"].tokens - 100)
        for context in (whole, short):
            assert rules.violations(api, *rules.wire(api, context.request)) == []


def test_chat_gets_no_tool_settings_on_a_call_with_no_tools():
    given = spec(tools={"input": "tools"}, request={"tool_choice": "auto", "parallel_tool_calls": False})
    for tools in ([], [tool(1)]):
        request = assemble(given, {"task": "Go.", "tools": tools}).request
        assert ("tool_choice" in request) == ("parallel_tool_calls" in request) == bool(tools)
