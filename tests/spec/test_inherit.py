"""A spec that extends another loses no instruction unless it says so."""

from pathlib import Path

import pytest

from assembler.errors import SpecError
from assembler.spec import compile_spec

ROOT = """
version: 1
model: azure/gpt-4o
tiers:
  system: {content: [file: policy.md], constraints: [Rule], budget: 5k}
  task: {content: [text: Task], invariants: [Fact]}
  history: {input: m, pin: [old], tool_results: {exempt: [plan]}}
"""


@pytest.fixture(autouse=True)
def base(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("base").mkdir()
    Path("base/root.yaml").write_text(ROOT)
    Path("base/policy.md").write_text("Policy")


def child(name, tiers, extends="base/root.yaml"):
    Path(name).write_text(f"extends: {extends}\ntiers:\n  {tiers}\n")
    return name


def texts(spec, tier="system"):
    return [entry.value for entry in spec.tiers[tier].entries]


def codes(spec):
    with pytest.raises(SpecError) as caught:
        compile_spec(spec)
    return [problem.code for problem in caught.value.diagnostics]


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("{inherit: true, content: [text: A]}", ["Policy", "A"]),
        ("{inherit: yes, content: [text: A]}", ["Policy", "A"]),
        ("{inherit: true, content: }", ["Policy"]),
        ("{inherit: false, content: [text: A]}", ["A"]),
        ("{inherit: no}", []),
        ("{content: null}", []),
        ("{}", ["Policy"]),
    ],
)
def test_inherit_decides_on_content_and_leaves_rules_and_budget(system, expected):
    spec = compile_spec(child("a", f"system: {system}"))
    assert texts(spec) == expected
    assert spec.tiers["system"].constraints == ("Rule",)
    assert spec.tiers["system"].budget.ceiling == 5000


@pytest.mark.parametrize(
    "tiers",
    [
        "system: {content: [text: A]}",
        "system: {content: [text: A], inherit: null}",
        "system: {content: []}",
        "system:\n    content:\n      # - text: A",
        "system:\n    constraints:",
        "task:\n    invariants:",
        "system:",
        "task:",
        "task:\n    content:",
        "history:",
    ],
)
def test_an_unspoken_loss_is_an_error(tiers):
    assert codes(child("a", tiers)) == ["unclear-inherit"]


def test_inherit_must_be_a_switch():
    assert codes(child("a", "task: {inherit: maybe}")) == ["bad-value"]


def test_null_removes_rules():
    assert compile_spec(child("a", "system: {constraints: null}")).tiers["system"].constraints == ()


def test_another_tier_replaces_its_content_unless_it_inherits():
    assert texts(compile_spec(child("a", "task: {content: [text: A]}")), "task") == ["A"]
    assert texts(compile_spec(child("a", "task: {inherit: true, content: [text: A]}")), "task") == ["Task", "A"]


def test_history_inherits_its_pins_and_exempt_tools():
    added = compile_spec(child("a", "history: {inherit: true, pin: [new], tool_results: {exempt: [todo]}}")).history
    assert (added.pin, added.exempt) == (("old", "new"), {"plan", "todo"})
    dropped = compile_spec(child("a", "history: {inherit: false}")).history
    assert (dropped.input, dropped.pin, dropped.exempt) == ("m", (), set())


@pytest.mark.parametrize(("said", "expected"), [("true", ["Policy", "A", "B"]), ("false", ["A", "B"])])
def test_each_spec_in_a_chain_speaks_for_itself(said, expected):
    child("a", f"system: {{inherit: {said}, content: [text: A]}}")
    assert codes(child("b", "system: {content: [text: B]}", "a")) == ["unclear-inherit"]
    assert texts(compile_spec(child("b", "system: {inherit: true, content: [text: B]}", "a"))) == expected


def test_parents_that_share_a_base_give_its_content_once():
    child("a", "system: {inherit: true, content: [text: A]}")
    child("b", "system: {inherit: true, content: [text: B]}")
    child("c", "system: {constraints: [C]}")
    assert texts(compile_spec({"extends": ["a", "b"]})) == ["Policy", "A", "B"]
    assert texts(compile_spec({"extends": ["a", "c"]})) == ["Policy", "A"]
    assert texts(compile_spec({"extends": ["c", "a"]})) == ["Policy", "A"]


def test_the_child_decides_between_parents_that_disagree():
    child("a", "system: {inherit: true, content: [text: A]}")
    child("b", "system: {inherit: false, content: [text: B]}")
    assert codes({"extends": ["a", "b"]}) == ["unclear-inherit"]
    assert texts(compile_spec(child("c", "system: {inherit: true}", "[a, b]"))) == ["Policy", "A", "B"]
    assert texts(compile_spec(child("c", "system: {inherit: false, content: [text: C]}", "[a, b]"))) == ["C"]


@pytest.mark.parametrize(("said", "expected"), [("true", ["Policy", "A"]), ("false", ["A"])])
def test_a_parent_that_extends_nothing_speaks_of_those_before_it(said, expected):
    child("a", f"system: {{inherit: {said}, content: [text: A]}}", "null")
    assert texts(compile_spec({"extends": ["base/root.yaml", "a"]})) == expected


def test_an_override_must_say_whether_it_inherits():
    spec = compile_spec(child("a", "system: {inherit: true, content: [text: A]}"))
    with pytest.raises(SpecError, match="unclear-inherit"):
        compile_spec(spec, tiers={"system": {"content": [{"text": "B"}]}})
    replaced = compile_spec(spec, tiers={"system": {"inherit": False, "content": [{"text": "B"}]}})
    assert (texts(replaced), replaced.tiers["system"].constraints) == (["B"], ("Rule",))
    assert texts(compile_spec(spec, tiers={"system": {"inherit": False}})) == []
    for text in "BC":
        spec = compile_spec(spec, tiers={"system": {"inherit": True, "content": [{"text": text}]}})
    assert texts(compile_spec(spec, window="64k")) == ["Policy", "A", "B", "C"]


def test_the_child_has_the_last_word_on_how_its_parents_combine(tmp_path):
    (tmp_path / "policy.yaml").write_text("version: 1\nmodel: azure/gpt-4o\ntiers: {system: {content: [text: Policy]}}")
    (tmp_path / "tone.yaml").write_text("tiers: {system: {inherit: false, content: [text: Tone]}}")
    tiers = {"system": {"inherit": True, "content": [{"text": "Own"}]}}
    spec = compile_spec({"extends": [str(tmp_path / "policy.yaml"), str(tmp_path / "tone.yaml")], "tiers": tiers})
    assert [entry.value for entry in spec.tiers["system"].entries] == ["Policy", "Tone", "Own"]
