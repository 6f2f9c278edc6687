"""Specs and data files as people write and save them."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from assembler.errors import InputError, SpecError
from assembler.spec import compile_spec
from assembler.spec.loading.data_files import read_data

HEAD = "version: 1\nmodel: azure/gpt-4o\ncache: false\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="spec.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return write


def refused(*args, **overrides):
    with pytest.raises(SpecError) as caught:
        compile_spec(*args, **overrides)
    return caught.value.diagnostics


@pytest.mark.parametrize("word", ["no", "on", "1.10", "010", "2026-01-02", "true", "12:30", "1e3", "0x1F", "1_000"])
def test_a_bare_word_stays_text_where_text_is_meant(write, word):
    body = f"name: {word}\ntiers:\n  system:\n    constraints:\n      - {word}\n    content:\n      - text: {word}\n"
    spec = compile_spec(write(f"{HEAD}inputs:\n  x: {{type: string, default: {word}}}\n{body}"))
    system = spec.tiers["system"]
    assert (spec.name, system.constraints[0], system.entries[0].value, spec.inputs["x"].default) == (word,) * 4


def test_yes_and_off_are_switches_where_a_switch_is_meant(write):
    spec = compile_spec(
        write("version: 1\nmodel: azure/gpt-4o\ncache: off\ntools: {fetch: yes, shorten: No}\ntiers: {}")
    )
    assert (spec.cache, spec.tools.fetch, spec.tools.shorten) == (False, True, False)


def test_keys_stay_text(write):
    spec = compile_spec(write(f"{HEAD}tiers: {{}}\nrequest:\n  metadata: {{on: 1, 404: 2, 2026-01-02: 3, 1.10: 4}}"))
    assert spec.request["metadata"] == {"on": 1, "404": 2, "2026-01-02": 3, "1.10": 4}


@pytest.mark.parametrize("window", ["32000", "32_000", "32k", "32K", "32 k", "32,000", "'32000'", "0.032M"])
@pytest.mark.parametrize("share", ["57%", "57 %", "0.57", ".57", "'0.57'", "57.0%"])
def test_spellings_of_a_size_agree(write, window, share):
    spec = compile_spec(write(f"{HEAD}window: {window}\nthreshold: {share}\ntiers:\n  skills:\n    budget: {share}"))
    assert (spec.window, spec.trigger, spec.tiers["skills"].budget.ceiling) == (32000, 18240, 18240)


@pytest.mark.parametrize("size", ["32.000", "1,5k", "0,150", "1.5", "150%", "-1", "lots", "true", "1.2345k"])
def test_an_unclear_size_is_refused(write, size):
    assert [d.code for d in refused(write(f"{HEAD}tiers:\n  skills:\n    budget: {size}"))] == ["bad-value"]


def test_a_bare_threshold_of_80_says_what_to_write(write):
    assert "80% or 0.8" in refused(write(f"{HEAD}threshold: 80\ntiers: {{}}"))[0].fix


def test_a_duplicate_key_shows_both_places(write):
    (problem,) = refused(write(f"{HEAD}tiers:\n  system:\n    constraints: [One]\n    constraints: [Two]\n"))
    assert (problem.code, problem.location.line, problem.related.line) == ("duplicate-key", 7, 6)


def test_merge_keys_work_and_may_be_overridden(write):
    tiers = "  skills: {budget: &usual {min: 110, max: 500}}\n  background: {budget: {<<: *usual, max: 190}}\n"
    budget = compile_spec(write(f"{HEAD}tiers:\n{tiers}")).tiers["background"].budget
    assert (budget.floor, budget.ceiling) == (110, 190)


@pytest.mark.parametrize("rule", ["Be brief. # from support", "Be brief  # from support", "'Post in #help'", "Use C#"])
def test_a_plain_comment_after_a_rule_is_no_problem(write, rule):
    assert compile_spec(write(f"{HEAD}tiers:\n  system:\n    constraints:\n      - {rule}\n")).warnings == ()


@pytest.mark.parametrize(
    "save", [lambda t: "\ufeff" + t, lambda t: t.replace("\n", "\r\n"), lambda t: t.replace("\n", "\r")]
)
def test_a_bom_or_other_line_ends_change_nothing(write, save):
    files = {
        "spec.yaml": f"{HEAD}tools: {{file: t.json}}\ntiers:\n  system:\n    content:\n      - text: |\n          a\n"
        "          b\n      - file: 规则 ü/*.md\n      - file: t.j2\n  skills:\n    content: [file: s/SKILL.md]\n",
        "规则 ü/a b.md": "один\nдва\n",
        "t.j2": "{{ x }}\ny\n",
        "t.json": '[\n{"name": "look"}]\n',
        "s/SKILL.md": "---\nname: s\ndescription: >\n  one\n  two\n---\nBody\nmore\n",
    }

    def content(folder, save):
        path, *_ = [write(save(text), f"{folder}/{name}") for name, text in files.items()]
        spec = compile_spec(path)
        entries = [(e.id, e.source, e.value, e.description) for tier in spec.tiers.values() for e in tier.entries]
        return entries, spec.tools

    assert content("saved [1]", save) == content("clean", str)


def test_the_locale_and_the_working_folder_change_nothing(write):
    write("Grüße", "é/规则 a.md")
    write("Привет", "é/ü/b.md")
    path = write(f"{HEAD}tiers:\n  system:\n    content: [file: 规则 a.md, file: ü/*.md]", "é/spec.yaml")
    script = "import json, sys; from assembler.spec import compile_spec as c\n"
    script += "print(json.dumps([(e.id, e.value) for e in c(sys.argv[1]).tiers['system'].entries]))"
    locale = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    run = subprocess.run(
        [sys.executable, "-c", script, "../spec.yaml"],
        cwd=path.parent / "ü",
        env=os.environ | locale,
        capture_output=True,
    )
    assert json.loads(run.stdout) == [["规则 a.md", "Grüße"], ["ü/b.md", "Привет"]], run.stderr


def test_a_compiled_spec_pickles_and_takes_overrides_without_its_files(write):
    policy = write("Be kind.", "policy.md")
    path = write(f"{HEAD}tiers:\n  system: {{budget: 10%, content: [file: '*.md']}}")
    pickled = pickle.dumps(compile_spec(path))
    path.unlink(), policy.unlink()
    system = compile_spec(pickle.loads(pickled), window="8k").tiers["system"]
    assert (system.budget.ceiling, system.entries[0].value) == (800, "Be kind.")


def test_data_files_follow_the_same_rules():
    text = "\ufeffa: no\r\nb: 2026-01-02\r\nc: 010\r\nd: 0.90\r\non: [true, null, 10_000]\r\n"
    assert read_data(text, "in.yaml") == {"a": "no", "b": "2026-01-02", "c": "010", "d": 0.9, "on": [True, None, 10000]}
    assert read_data('\ufeff{"a": "\\ud83d\\ude00",\r\n\t"b": 1e3}', "in.json") == {"a": "😀", "b": 1000.0}
    assert read_data("{a: [b]}", "<stdin>") == {"a": ["b"]}


def test_a_schema_decides_what_a_bare_word_in_a_data_file_is():
    schema = {"properties": {"release": {"type": "string"}, "urgent": {"type": "boolean"}}}
    assert read_data("release: 1.10\nurgent: no", "in.yaml", schema) == {"release": "1.10", "urgent": False}


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("in.json", '{"a": 1, "a": 2}', "'a' appears twice"),
        ("in.json", '{"a": 1,}', "line 1"),
        ("in.json", "[" * 200_000, "nested"),
        ("in.yaml", "a: 1\na: 2", "in.yaml:2:1"),
        ("in.yaml", "a: 'open", "in.yaml:1:4"),
        ("in.yaml", "a: \x00", "in.yaml:1:4"),
        ("in.yaml", "a: \ud800", "in.yaml:1:4"),
        ("in.yaml", "a: 1\n---\nb: 2", "second YAML document"),
        ("in.yaml", "a: !!python/object/apply:os.getcwd []", "not supported"),
        ("in.yaml", "a: &a [*a]", "refers to nothing"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_bad_data_is_an_input_error_that_names_the_cause(name, text, said):
    with pytest.raises(InputError, match=said):
        read_data(text, name)
