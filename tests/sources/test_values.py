"""Values: how they are written, that no error quotes them, and that no memo confuses them."""

import dataclasses
import datetime
import enum
import json
import os
import traceback
import types
import uuid
from collections import OrderedDict
from decimal import Decimal

import pydantic
import pytest

from assembler import AssemblerError, InputError, assemble, decompose
from assembler.sources.templates import render
from assembler.values.snapshots import snapshot
from tests.support.samples import MODELS, assistant, sent, spec, tool_round, user

SECRET = "zq7secret"
NOON = datetime.datetime(2027, 1, 2, 12, tzinfo=datetime.UTC)


class Plan(enum.Enum):
    PRO = "pro"


class Size(str, enum.Enum):  # noqa: UP042
    LARGE = "large"


class Box(pydantic.BaseModel):
    value: object


class Unwritable(pydantic.BaseModel):
    text: str

    @pydantic.field_serializer("text")
    def refuse(self, text):
        raise ValueError(text)


@dataclasses.dataclass
class Record:
    value: object


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (NOON.date(), "2027-01-02"),
        (NOON, "2027-01-02 12:00:00+00:00"),
        (datetime.timedelta(hours=2), "2:00:00"),
        (Decimal("19.90"), "19.90"),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (Plan.PRO, "pro"),
        (Size.LARGE, "large"),
    ],
)
def test_a_scalar_is_written_without_quotes_except_in_json(value, text):
    for source in ("{{ v }}", "{{ '' ~ v }}", "{{ [v] | join }}", "{{ '%s' % v }}", "{{ '{}'.format(v) }}"):
        assert render(source, {"v": value}) == text
    assert isinstance(json.loads(render("{{ v | tojson }}", {"v": value})), str)
    assert assemble(spec(), {"task": value}).request["messages"] == [user(text)]


def test_a_decimal_is_a_number_to_formats_and_arithmetic():
    source = "{{ '%.2f' | format(v) }} {{ '{:,.2f}'.format(v * 100000000) }}"
    assert render(source, {"v": Decimal("1.5")}) == "1.50 150,000,000.00"


def test_each_keeps_the_title_and_source_of_what_it_writes():
    rules = spec(retrieved={"content": [{"input": "d", "each": "{% if item.open %}{{ item.body }}{% endif %}"}]})
    documents = [{"open": True, "body": "Text.", "title": "Terms", "source": "wiki"}, {"open": False, "title": SECRET}]
    text = sent(assemble(rules, {"task": "Go.", "d": documents}))
    assert 'title="Terms" source="wiki">\nText.' in text
    assert SECRET not in text


def refusal(call):
    """The message of the error, once nothing that a tracker could take from it is found to hold the secret."""
    with pytest.raises(AssemblerError) as caught:
        call()
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    error = caught.value
    while error:
        assert SECRET not in repr((error, vars(error)))
        error = error.__cause__ or error.__context__
    return str(caught.value)


@pytest.mark.parametrize(
    ("schema", "value", "said"),
    [
        ({"maxLength": 3}, SECRET, "of type str and length 9 fails `maxLength: 3`"),
        ({"enum": ["a"]}, SECRET, 'enum: ["a"]'),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, SECRET, "anyOf"),
        ({"required": ["name"]}, {SECRET: SECRET}, "'name' is a required property"),
        ({"additionalProperties": False}, {SECRET: 1}, "additionalProperties: false"),
        ({"additionalProperties": {"type": "string"}}, {SECRET: 1}, "'task.*'"),
        ({"properties": {"to": {"items": {"pattern": "@"}}}}, {"to": [SECRET]}, "'task.to[0]'"),
        ({"multipleOf": 0.1}, float("nan"), "JSON cannot carry"),
        ({"patternProperties": {"1": {"type": "string"}}}, {1: 2}, "breaks its schema"),
    ],
)
def test_a_schema_error_gives_the_path_the_rule_and_the_size(schema, value, said):
    assert said in refusal(lambda: assemble(spec(inputs={"task": schema}), {"task": value}))


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("\n{{ {'a': 1}[v] }}", "line 2: a dict has nothing under a key of type str and length 9"),
        ("{{ [{}] | map(attribute=v) | join }}", "nothing under a key"),
        ("{{ [1] | map(v) | join }}", "TemplateRuntimeError"),
        ("{{ ['a'].index(v) }}", "ValueError"),
        ("{{ ('{' ~ v ~ '}').format() }}", "KeyError"),
        ("{% set f = v %}{{ f() }}", "a str cannot be called"),
        ("{{ 1 + v }}", "'int' and 'str'"),
    ],
)
def test_a_template_error_quotes_no_input(source, said):
    assert said in refusal(lambda: render(source, {"v": SECRET}))


@pytest.mark.parametrize(
    "inputs",
    [
        {"task": Unwritable(text=SECRET)},
        {"task": [SECRET, 10**5000]},
        {"task": {10**5000: SECRET}},
        {"retrieved": [{SECRET: SECRET}]},
        {"retrieved": [{"text": "a", "score": SECRET}]},
        {"retrieved": [{"text": SECRET, "score": 10**400}]},
        {"retrieved": [{"text": SECRET, "id": 10**5000}]},
        {"messages": tool_round(SECRET, SECRET, name=SECRET, arguments={})[:1]},
        {"messages": tool_round(SECRET, SECRET)[1:]},
        {"tools": [{"name": f"{SECRET}?"}]},
    ],
    ids=lambda inputs: next(iter(inputs)),
)
def test_bad_input_is_refused_without_being_quoted(inputs):
    rules = spec(tools={"input": "tools"}, inputs={"tools": {"default": None}})
    refusal(lambda: assemble(rules, {"task": "Go."} | inputs))


@pytest.mark.parametrize("api", MODELS)
def test_a_bad_role_is_not_quoted(api):
    message = {"role": SECRET} | ({"parts": [{"text": "a"}]} if api == "gemini" else {"content": "a"})
    assert "messages[0]" in refusal(lambda: assemble(spec(model=MODELS[api], api=api), {"messages": [message]}))


def test_a_tokenizers_error_is_not_quoted():
    def count(text):
        if SECRET in text:
            raise KeyError(text)
        return len(text)

    assert "KeyError" in refusal(lambda: assemble(spec(tokenizer=count), {"task": SECRET}))


@pytest.fixture
def remembering(tmp_path):
    path = tmp_path / "agent.context.yaml"
    path.write_text(json.dumps(spec(skills={"content": [{"memory": "a/b/{{ task }}.md"}]})))
    return path


def test_memory_errors_quote_neither_the_name_nor_the_notes(remembering, tmp_path):
    refusal(lambda: assemble(remembering, {"task": f"../{SECRET}"}))
    context = assemble(remembering, {"task": SECRET})
    (tmp_path / f"a/b/.{SECRET}.md.new").mkdir(parents=True)
    assert "cannot be written" in refusal(lambda: context.remember("key", SECRET))
    (tmp_path / f"a/b/{SECRET}.md").write_bytes(SECRET.encode() + b"\xff")
    assert "a/b/{{ task }}.md" in refusal(lambda: assemble(remembering, {"task": SECRET}))


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such modes.")
def test_memory_is_its_owners_alone(remembering, tmp_path):
    context = assemble(remembering, {"task": "u1"})
    before = os.umask(0)
    try:
        context.remember("units", "metric")
        (tmp_path / "a/b/.u1.md.new").touch()
        (tmp_path / "a/b/u1.md").chmod(0o644)
        context.remember("city", "Oslo")
    finally:
        os.umask(before)
    assert (tmp_path / "a/b/u1.md").read_text() == "- units: metric\n- city: Oslo\n"
    assert {path.stat().st_mode & 0o077 for path in [tmp_path / "a", *(tmp_path / "a").rglob("*")]} == {0}


def test_any_mapping_is_a_message_and_no_inputs_are_empty_inputs():
    block = types.MappingProxyType({"type": "text", "text": "Hi."})
    for message in (types.MappingProxyType(user([block])), user([block])):
        request = assemble(spec(), {"messages": [message]}).request
        assert json.loads(json.dumps(request["messages"])) == [user([dict(block)])]
    assert decompose(spec(inputs={"task": {"default": "Go."}}), None, over="task") == [{}]
    with pytest.raises(InputError, match="Pass a mapping"):
        decompose(spec(), [], over="task")


EQUAL_PAIRS = [
    (0.0, -0.0),
    (1, True),
    (1, 1.0),
    ((1, 0), (True, False)),
    ({1: "a"}, {True: "a"}),
    ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
    ({"a": 1, "b": 2}, OrderedDict(b=2, a=1)),
    (Decimal("1.0"), Decimal("1.00")),
    (NOON, NOON.astimezone(datetime.timezone(datetime.timedelta(hours=1)))),
    (Box(value=1), Box(value=True)),
    (Record(0.0), Record(-0.0)),
]


@pytest.mark.parametrize(("first", "second"), EQUAL_PAIRS)
def test_a_snapshot_tells_equal_values_apart(first, second):
    assert first == second
    assert snapshot(first) == first
    assert snapshot(first) != second
    assert snapshot(second) != first


@pytest.mark.parametrize(("first", "second"), EQUAL_PAIRS)
def test_a_history_does_not_depend_on_an_equal_one_before_it(first, second):
    def seen(value, name):
        call = {"type": "tool_use", "id": "a", "name": "f", "input": {"v": value}}
        history = [user("Go."), assistant([call]), user([{"type": "tool_result", "tool_use_id": "a", "content": "ok"}])]
        context = assemble(spec(model="claude-sonnet-4-5", history={"input": name}), {name: history})
        return json.dumps(context.request), context.text, context.tokens

    name = f"history_{EQUAL_PAIRS.index((first, second))}_{uuid.uuid4().hex}"
    seen(first, name)
    assert seen(second, name) == seen(second, f"{name}_cold")
