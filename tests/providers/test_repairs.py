import json

import pytest
from jsonschema import Draft7Validator, Draft202012Validator

from assembler import InputError, assemble
from tests.support import rules
from tests.support.samples import MODELS, spec

TEXT = {"type": "string"}
CARD = {"properties": {"kind": {"const": "card"}, "number": TEXT}, "required": ["kind", "number"]}
BANK = {"properties": {"kind": {"const": "bank"}, "iban": TEXT}, "required": ["kind", "iban"]}
PAYMENT = {"type": "object", "$defs": {"bank": BANK}, "oneOf": [CARD, {"$ref": "#/$defs/bank"}]}
STRICTER = ["anthropic", "openai-chat", "openai-responses"]


def tool(schema, name="pay", **keys):
    return {"name": name, "description": "Pays.", "inputSchema": schema, **keys}


def accepted(api, context):
    assert rules.violations(api, *rules.wire(api, context.request), strict=True) == []
    return context


def with_tools(api, tools, **keys):
    given = spec(120_000, model=MODELS[api], api=api, tools={"input": "tools", **keys})
    return accepted(api, assemble(given, {"task": "Go.", "tools": tools}))


def with_history(api, history, window=50_000):
    tiers = {"system": {"content": [{"text": "Be brief."}]}, "history": {"input": "history"}}
    given = {"version": 1, "model": MODELS[api], "api": api, "window": window, "reserve_output": 200, "tiers": tiers}
    return accepted(api, assemble(given, {"history": history}))


def declared(context):
    (sent,) = context.request["tools"]
    sent = sent.get("function", sent)
    return sent["description"], sent.get("parameters") or sent["input_schema"]


def repaired(context):
    return [record.id for record in context.shed if record.action == "repaired"]


@pytest.mark.parametrize("api", STRICTER)
def test_a_top_level_choice_keeps_its_parameters_and_its_rule(api):
    context = with_tools(api, [tool(PAYMENT)])
    description, schema = declared(context)
    kinds = {"anyOf": [{"const": "card"}, {"const": "bank"}]}
    assert schema["properties"] == {"kind": kinds, "number": TEXT, "iban": TEXT}
    assert schema["required"] == ["kind"]
    assert json.loads(description[description.index("{") :]) == {"oneOf": PAYMENT["oneOf"]}
    assert repaired(context) == ["pay"]


def test_gemini_takes_a_top_level_choice_as_it_is():
    assert repaired(with_tools("gemini", [tool(PAYMENT)])) == []


@pytest.mark.parametrize("api", STRICTER)
def test_an_old_draft_means_the_same_once_rewritten(api):
    pair = {"type": "array", "items": [TEXT, {"type": "integer"}], "additionalItems": False}
    given = {"type": "object", "properties": {"pair": pair, "tags": {"type": "array"}}}
    _, schema = declared(with_tools(api, [tool(given)]))
    for value in (["a", 1], [1, "a"], ["a", 1, 2], []):
        arguments = {"pair": value, "tags": value}
        assert Draft202012Validator(schema).is_valid(arguments) == Draft7Validator(given).is_valid(arguments)

    amount = {"type": "number", "minimum": 0, "exclusiveMinimum": True, "required": True}
    _, schema = declared(with_tools(api, [tool({"properties": {"amount": amount}})]))
    assert schema["properties"] == {"amount": {"type": "number", "exclusiveMinimum": 0}}
    assert schema["required"] == ["amount"]


@pytest.mark.parametrize(
    ("api", "given"),
    [
        ("anthropic", tool({"properties": {"filter[id]": TEXT}})),
        ("anthropic", tool(PAYMENT, strict=True)),
        ("anthropic", tool({"anyOf": [CARD, {"properties": {"n": {"$ref": "#/anyOf/0/properties/number"}}}]})),
        ("openai-chat", tool({"properties": {"note": TEXT}, "additionalProperties": False}, strict=True)),
        ("openai-responses", tool(CARD, strict=True)),
        ("openai-chat", tool(CARD, name="pay:now")),
        ("openai-chat", {"name": "pay.now", "parameters": CARD}),
        ("anthropic", tool(CARD, name="pay" * 50)),
    ],
)
def test_a_tool_that_cannot_be_repaired_is_refused_by_name(api, given):
    with pytest.raises(InputError, match="'pay"):
        with_tools(api, [given])


def test_a_dumped_mcp_tool_sends_nothing_that_is_for_the_client():
    types = pytest.importorskip("mcp.types")
    hints = types.ToolAnnotations(read_only_hint=True)
    given = types.Tool(name="pay", title="Pay", input_schema=PAYMENT, output_schema=CARD, annotations=hints)
    (sent,) = with_tools("anthropic", [given.model_dump()]).request["tools"]
    assert sent.keys() - {"cache_control"} == {"name", "description", "input_schema"}


@pytest.mark.parametrize(("api", "most"), [("openai-chat", 128), ("gemini", 512)])
def test_too_many_tools_are_refused_or_searched(api, most):
    tools = [tool({}, name=f"pay_{number}") for number in range(most + 1)]
    with_tools(api, tools[:most])
    with_tools(api, tools, search=True, budget=100_000)
    with pytest.raises(InputError, match=f"takes {most}"):
        with_tools(api, tools)


@pytest.mark.parametrize("api", MODELS)
def test_every_real_tool_is_accepted_or_refused_by_name(shared, api):
    for path in sorted((shared / "tools").glob("*.json")):
        given = json.loads(path.read_bytes())
        for each in given["tools"] if isinstance(given, dict) else given:
            name = each.get("function", each)["name"]
            try:
                with_tools(api, [each])
            except InputError as error:
                refusal = str(error)
                assert repr(name) in refusal


@pytest.mark.parametrize("api", STRICTER)
@pytest.mark.parametrize(("name", "arguments"), [("tabs.open" * 30, '{"path": "a.txt"}'), ("", '{"path": "a.txt')])
def test_a_malformed_old_call_is_repaired_and_keeps_its_text(api, name, arguments):
    call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}
    history = [
        {"role": "user", "content": "Open it."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "No such tool."},
    ]
    context = with_history(api, history)
    assert "a.txt" in json.dumps(context.request)
    assert set(repaired(context)) == {"history[1]"}
    assert call["function"] == {"name": name, "arguments": arguments}


@pytest.mark.parametrize("api", ["anthropic", "gemini"])
def test_reminders_leave_the_system_text_alone_and_fit(api):
    history = [{"role": "system", "content": "Speak French."}]
    for turn in range(30):
        history.append({"role": "user", "content": f"Question {turn}. " * 20})
        history.append({"role": "system", "content": f"Reminder {turn}."})
        body, _ = rules.wire(api, with_history(api, history).request)
        system = json.dumps(body.get("system") or body["systemInstruction"])
        assert "Speak French." in system
        assert "Reminder" not in system
        assert f"Reminder {turn}." in json.dumps((body.get("messages") or body["contents"])[-1])
        assert with_history(api, history, window=1500).tokens <= 1300
        history.append({"role": "assistant", "content": "Done."})
