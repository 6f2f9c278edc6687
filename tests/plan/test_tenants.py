"""One spec for many tenants and calls: state that changes, rules from inputs, and files that an input chooses."""

import json

import pytest

from assembler import ContextOverflowError, InputError, SpecError, assemble, compile_spec
from tests.support.samples import prose, user

ASK = [user("Hello"), {"role": "assistant", "content": "Hi"}, user("Where is it?")]


def chat(inputs=None, **tiers):
    tiers["history"] = {"input": "messages"}
    top = {"version": 1, "model": "claude-sonnet-4-6", "window": 8000, "inputs": inputs or {}}
    return compile_spec({**top, "tiers": tiers})


def with_state(tier):
    return chat(**{tier: {"content": [{"text": "Be brief."}, {"input": "state", "position": "last"}]}})


@pytest.mark.parametrize("tier", ["system", "task", "skills", "background"])
def test_state_follows_the_history_and_the_last_marker(tier):
    context = assemble(with_state(tier), {"messages": ASK, "state": "It is noon."})
    *before, state = context.request["messages"]
    assert "It is noon." in json.dumps(state)
    assert "The user did not write it" in json.dumps(state)
    assert "cache_control" not in json.dumps(state)
    assert "cache_control" in json.dumps(before[-1])
    assert context.text.count("It is noon.") == 1
    assert context.text.index("Be brief.") < context.text.index("Hello")


@pytest.mark.parametrize("tier", ["system", "task", "skills", "background"])
def test_the_size_of_state_does_not_move_historys_steps(tier):
    spec = with_state(tier)
    messages = []
    for turn in range(30):
        messages += [user(prose(100, f"q{turn}")), {"role": "assistant", "content": prose(100, f"a{turn}")}]
    histories = []
    for state in ("Noon.", "Plan it. " * 150):
        context = assemble(spec, {"messages": [*messages, user("Next?")], "state": state})
        assert any(record.tier == "history" for record in context.shed)
        histories.append(context.text.partition("[user]\n<current_state>")[0].strip())
    assert histories[0] == histories[1]


def test_state_in_a_protected_tier_is_never_shed():
    with pytest.raises(ContextOverflowError):
        assemble(with_state("system"), {"messages": ASK, "state": prose(9000)})


def test_a_task_that_comes_last_follows_the_state():
    context = assemble(with_state("task"), {"messages": ASK[:2], "state": "Noon."})
    assert context.text.endswith("</current_state>\n\n[user]\nBe brief.")


def with_rules(max_tokens=50):
    return chat({"rules": {"max_tokens": max_tokens}}, system={"constraints": ["Be kind.", {"input": "rules"}]})


@pytest.mark.parametrize(
    ("rules", "added"),
    [
        ("No {{ x }}.", "\n\nFurther constraints:\n- No {{ x }}."),
        (["One.", " ", "Two."], "\n\nFurther constraints:\n- One.\n- Two."),
        ([], ""),
    ],
)
def test_rules_from_an_input_follow_the_specs_own(rules, added):
    context = assemble(with_rules(), {"messages": ASK, "rules": rules})
    assert context.layout.system == "Constraints:\n- Be kind." + added


def test_rules_are_bounded_texts():
    with pytest.raises(ContextOverflowError):
        assemble(with_rules(), {"messages": ASK, "rules": [prose(200)]})
    with pytest.raises(InputError, match="list of texts"):
        assemble(with_rules(), {"messages": ASK, "rules": [{"a": 1}]})


def test_an_input_chooses_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "acme.md").write_text("Say {{ 1 + 1 }}.")
    spec = chat(system={"content": [{"file": "{{ tenant }}.md"}]})
    assert assemble(spec, {"messages": ASK, "tenant": "acme"}).layout.system == "Say {{ 1 + 1 }}."
    with pytest.raises(InputError, match="does not exist for this value of `tenant`"):
        assemble(spec, {"messages": ASK, "tenant": "other"})
    with pytest.raises(InputError, match="one plain name"):
        assemble(spec, {"messages": ASK, "tenant": "../acme"})
    with pytest.raises(SpecError, match="never run as a template"):
        chat(system={"content": [{"file": "{{ tenant }}.j2"}]})


@pytest.mark.parametrize("tier", ["system", "skills", "background"])
def test_state_alone_is_nothing_to_answer(tier):
    with pytest.raises(InputError, match=r"nothing for .* to answer"):
        assemble(with_state(tier), {"messages": [], "state": "It is noon."})


def test_state_beside_a_task_needs_no_history():
    context = assemble(with_state("task"), {"messages": [], "state": "It is noon."})
    assert "Be brief." in context.text
    assert "It is noon." in context.text
