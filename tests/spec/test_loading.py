"""What a spec's keys compile to."""

import copy
from pathlib import Path

import pytest

from assembler.errors import SpecError
from assembler.spec import compile_spec
from assembler.values.spec import Budget

BASE = {"version": 1, "model": "azure/gpt-4o", "window": 32000, "cache": False, "tiers": {}}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
        return name

    return write


def entries(tier, *content):
    return compile_spec(BASE, tiers={tier: {"content": content}}).tiers[tier].entries


@pytest.mark.parametrize(
    ("keys", "reserve", "limit", "trigger"),
    [
        ({}, 4000, 28000, 25600),
        ({"window": None}, 8192, 119808, 102400),
        ({"reserve_output": "25%"}, 8000, 24000, 24000),
        ({"reserve_output": 2000, "margin": "10%", "threshold": 1}, 2000, 27000, 27000),
        ({"reserve_output": 2000, "margin": 500}, 2000, 29500, 25600),
    ],
)
def test_the_limit_and_trigger_follow_from_the_window(keys, reserve, limit, trigger):
    spec = compile_spec(BASE, **keys)
    assert (spec.reserve_output, spec.limit, spec.trigger) == (reserve, limit, trigger)


def test_the_limit_is_never_above_the_models_input_limit():
    spec = compile_spec(BASE, model="gpt-5", window=None)
    assert spec.limit == spec.model.input_limit < spec.window - spec.reserve_output


def test_an_estimated_count_gets_a_margin():
    assert compile_spec(BASE, model="claude-sonnet-4-5").limit < 28000


def test_the_default_reserve_leaves_room_beyond_the_thinking_budget():
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 10000}}
    assert compile_spec(BASE, model="claude-sonnet-4-5", request=thinking).reserve_output == 14000


def test_gemini_arguments_may_be_nested_under_config_or_not():
    flat = {"temperature": 0, "thinking_config": {"thinking_budget": 1000}}
    for request in (flat, {"config": flat}):
        spec = compile_spec(BASE, model="gemini-2.5-flash", request=request)
        assert (spec.request, spec.reserve_output) == (flat, 5000)


@pytest.mark.parametrize(
    ("budget", "expected"), [(None, Budget(3200)), (1000, Budget(1000, 1000)), ({"min": 0}, Budget(0))]
)
def test_historys_floor_is_a_tenth_of_the_window_and_never_above_its_ceiling(budget, expected):
    assert compile_spec(BASE, tiers={"history": {"input": "m", "budget": budget}}).tiers["history"].budget == expected


def test_an_override_changes_only_what_it_names():
    spec = compile_spec(
        BASE | {"tiers": {"history": {"input": "m", "every": 4}}}, tiers={"history": {"keep_recent": 5}}
    )
    assert (spec.history.input, spec.history.strategy, spec.history.every, spec.history.keep_recent) == (
        "m",
        "periodic",
        4,
        5,
    )


def test_a_compiled_spec_shares_nothing_with_its_mapping_and_leaves_it_unchanged():
    given = BASE | {"request": {"stop": ["a"]}, "inputs": {"d": {"default": [], "enum": [[]]}}}
    before = copy.deepcopy(given)
    spec = compile_spec(given, tiers={"retrieved": {"content": [{"input": "d"}]}})
    assert given == before
    given["request"]["stop"].append("b"), given["inputs"]["d"]["default"].append("b")
    assert (spec.request["stop"], spec.inputs["d"].default) == (["a"], [])
    assert compile_spec(spec, window=9000).request["stop"] == ["a"]
    with pytest.raises(TypeError):
        spec.tiers["system"] = None


def test_extends_merges_mappings_adds_rules_and_resolves_paths_where_they_are_written(write):
    write("base/policy.md", "Base policy")
    write(
        "base/base.yaml",
        "version: 1\nmodel: azure/gpt-4o\nlog: shed.jsonl\nrequest: {seed: 1, top_p: 1}\ntiers:\n"
        "  system: {content: [file: policy.md], constraints: [One]}\n  task: {content: [text: Old]}\n"
        "  skills: {content: [memory: notes.md]}\n  background: {content: [text: Gone]}",
    )
    child = "extends: ../base/base.yaml\nrequest: {seed: 2}\ntiers:\n  system: {constraints: [Two]}\n"
    spec = compile_spec(write("app/a.context.yaml", child + "  task: {content: [text: New]}\n  background: null"))
    values = {name: [entry.value for entry in tier.entries] for name, tier in spec.tiers.items() if tier.entries}
    assert values == {"system": ["Base policy"], "task": ["New"], "skills": ["notes.md"]}
    assert (spec.name, spec.request, spec.tiers["system"].constraints) == ("a", {"seed": 2, "top_p": 1}, ("One", "Two"))
    assert Path(spec.log).parent == Path(spec.tiers["skills"].entries[0].folder) == Path("base").absolute()


def test_two_bases_may_share_a_base(write):
    write("root.yaml", "version: 1\nmodel: azure/gpt-4o\ntiers: {system: {constraints: [Root]}}")
    bases = [write(f"{n}.yaml", f"extends: root.yaml\ntiers: {{system: {{constraints: [{n}]}}}}") for n in "AB"]
    assert compile_spec({"extends": bases}).tiers["system"].constraints == ("Root", "A", "B")


def test_a_glob_gives_files_in_path_order_and_leaves_out_those_already_named(write):
    for name in ("d/c.md", "d/a.md", "d/x/b.md", "d/.hidden.md", "d/folder.md/x.txt"):
        write(name, name)
    found = entries("background", {"file": "d/**/*.md"}, {"file": "d/c.md", "pin": True})
    assert [(e.id, e.globbed, e.pin) for e in found] == [
        ("d/a.md", True, False),
        ("d/x/b.md", True, False),
        ("d/c.md", False, True),
    ]


def test_a_name_with_brackets_is_a_file_before_it_is_a_glob(write):
    write("a1.md", "glob"), write("a[1].md", "literal")
    assert [entry.value for entry in entries("system", {"file": "a[1].md"})] == ["literal"]


def test_default_ids_are_unique_and_yield_to_given_ones():
    found = entries("task", {"input": "q"}, {"input": "q"}, {"text": "One"}, {"text": "Two", "id": "q"})
    assert [entry.id for entry in found] == ["q#2", "q#3", "task[2]", "q"]


def test_every_input_that_is_named_anywhere_is_required_unless_it_has_a_default():
    content = [
        {"input": "rows", "each": "{{ item }} {{ namespace }} {{ range(2) }}", "when": "show"},
        {"memory": "{{ u }}.md"},
    ]
    spec = compile_spec(BASE, inputs={"show": {"default": None}}, tiers={"skills": {"content": content}})
    assert {name: i.required for name, i in spec.inputs.items()} == {
        "show": False,
        "rows": True,
        "namespace": True,
        "u": True,
    }
    assert spec.tiers["skills"].entries[0].uses == {"rows", "namespace"}


@pytest.mark.parametrize(
    ("head", "description"),
    [
        ("\ufeff---\nname: n\ndescription: before --- after\n---\n", "before --- after"),
        ("---\nname: n\ndescription: |\n  one\n  ---\n  two\n---\n", "one\n---\ntwo"),
        ("\n--- \n# note\nname: n\ndescription: 1.10\nversion: 2\n---  \n\n", "1.10"),
    ],
)
def test_skill_front_matter_is_real_yaml_between_whole_line_fences(write, head, description):
    (skill,) = entries("skills", {"file": write("s/SKILL.md", f"{head}Body\n\n---\nMore\n")})
    assert (skill.source, skill.name, skill.description, skill.value) == (
        "skill",
        "n",
        description,
        "Body\n\n---\nMore",
    )


def test_other_markdown_is_a_skill_only_in_the_skills_tier_and_with_both_fields(write):
    both, one = write("a.md", "---\nname: n\ndescription: d\n---\nB"), write("b.md", "---\nname: n\n---\nB")
    assert [entry.source for entry in entries("skills", {"file": both}, {"file": one})] == ["skill", "file"]
    assert entries("background", {"file": both})[0].source == "file"


def test_every_public_skill_loads(shared):
    skills = entries("skills", {"file": f"{shared}/skills/**/SKILL.md"})
    assert len(skills) == 34
    assert all(s.source == "skill" and s.name and s.description and s.value and "\r" not in s.value for s in skills)


def test_a_tokenizer_may_be_a_function():
    assert compile_spec(BASE, tokenizer=len).tokenizer is len


@pytest.mark.parametrize(
    "source", [None, 7, b"spec.yaml", "version: 1\nmodel: x", "", "a\0b", BASE | {"name": object()}]
)
def test_what_is_no_spec_at_all_is_a_spec_error(source):
    with pytest.raises(SpecError):
        compile_spec(source)
