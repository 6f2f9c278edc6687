import io
import json
import shutil
from pathlib import Path

import pytest
import yaml

from assembler.cli import main
from assembler.spec import compile_spec

SPECS = Path(__file__).parents[2] / "specs"
HOSTILE = "[bold red]x[/] \x1b[2J \u202e"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    shutil.copytree(SPECS, tmp_path / "specs")
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        assert main(line.split()) == code
        out, err = capsys.readouterr()
        return err if code else out

    return run


def write(path, **keys):
    Path(path).write_text(yaml.safe_dump({"version": 1, "model": "gpt-5.4", **keys}))


def task(*entries):
    return {"task": {"content": list(entries)}}


@pytest.mark.parametrize("path", sorted(SPECS.glob("*.context.yaml")), ids=lambda path: path.name)
@pytest.mark.parametrize("folder", ["specs", "."])
def test_a_shown_spec_gives_the_same_request_and_shows_as_itself(run, path, folder):
    name = path.name.removesuffix(".context.yaml")
    Path(folder, "child.yaml").write_text(f"extends: {Path('specs', path.name).relative_to(folder)}")
    shown = run(f"show {folder}/child.yaml")
    Path(folder, "shown.yaml").write_text(shown, encoding="utf-8")
    inputs = f"specs/{name}/inputs.yaml"
    assert "extends" not in yaml.safe_load(shown)
    assert run(f"render {folder}/shown.yaml {inputs}") == run(f"render {folder}/child.yaml {inputs}")
    assert run(f"show {folder}/shown.yaml") == shown
    original = compile_spec(path)
    copy = compile_spec(f"{folder}/shown.yaml")
    for key in ("limit", "trigger", "reserve_output", "history", "tools", "inputs"):
        assert getattr(copy, key) == getattr(original, key)
    compared = run(f"diff {folder}/child.yaml {folder}/shown.yaml --inputs {inputs}")
    assert compared == "The request is the same for these inputs.\n"


def test_show_states_defaults_and_moves_inherited_paths(run):
    tiers = {"history": {"input": "messages"}, "background": {"content": [{"memory": "notes/{{ user }}.md"}]}}
    write("specs/base.yaml", window=8000, log="calls.jsonl", tiers=tiers)
    write("child.yaml", extends="specs/base.yaml")
    shown = json.loads(run("show child.yaml --json"))
    assert shown["threshold"] == "80%"
    assert shown["log"] == {"path": "specs/calls.jsonl", "content": False}
    assert shown["tiers"]["history"]["budget"] == {"min": 800}
    assert shown["tiers"]["history"]["tool_results"] == {"cap": 1000, "caps": {}, "exempt": []}
    assert shown["tiers"]["background"]["content"][0]["memory"] == "specs/notes/{{ user }}.md"


@pytest.mark.parametrize("text", [HOSTILE, "1e+5", "no", "a\n  b \n\n", " a\nb", "a\u2028b\n", "a # b", "Grüße 🙂"])
def test_show_keeps_text_as_it_is(run, text):
    write("a.yaml", tiers=task({"text": text}))
    shown = run("show a.yaml")
    Path("b.yaml").write_text(shown, encoding="utf-8")
    assert "\x1b" not in shown and "\u202e" not in shown
    assert compile_spec("b.yaml").tiers["task"].entries[0].value == text


def test_show_refuses_a_broken_spec(run):
    write("a.yaml", tiers=task({"file": "missing.md"}))
    assert "missing.md does not exist" in run("show a.yaml", code=1)


@pytest.mark.parametrize(
    ("model", "key"),
    [("gpt-5.4", "stop"), ("claude-sonnet-4-5", "stop_sequences"), ("gemini-2.5-pro", "stop_sequences")],
)
def test_diff_shows_every_kind_of_change(run, model, key):
    for name, rule, budget in (("a", "Be brief.", 2000), ("b", HOSTILE, 0)):
        tool = {"name": "look", "description": f"Version {name}.", "input_schema": {"type": "object"}}
        Path(f"{name}.json").write_text(json.dumps([tool]))
        tiers = {
            "system": {"content": [{"text": rule}]},
            "background": {"budget": budget, "content": [{"id": "lore", "text": "Old lore. " * 50}]},
            **task({"text": f"Question {name}?"}),
        }
        write(
            f"{name}.yaml",
            model=model,
            tiers=tiers,
            tools={"file": f"{name}.json"},
            request={key: [name]},
        )
    found = json.loads(run("diff a.yaml b.yaml --json"))
    assert not found["same_request"]
    (setting,) = [change for change in found["settings"] if change["name"] != "cache markers"]
    assert setting["name"].endswith(key) and setting["after"] == ["b"]
    assert {"background", "total"} <= {change["name"] for change in found["sizes"]}
    assert [(change["name"], change["after"]) for change in found["shed"]] == [("background: lore", "dropped")]
    assert any(line.startswith("+look") and "Version b." in line for line in found["tools"])
    assert {"-Be brief.", "-Question a?", "+Question b?"} <= set(found["text"])
    shown = run("diff a.yaml b.yaml")
    assert "+[bold red]x[/] \\x1b[2J \\u202e" in shown and "\x1b" not in shown


def test_diff_reads_inputs_once_and_gives_each_spec_its_own(run, monkeypatch):
    write("a.yaml", tiers=task({"input": "question"}))
    write("b.yaml", tiers=task({"input": "question"}, {"input": "tone"}))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"question: Why?\ntone: Gently.")))
    assert "+Gently." in run("diff a.yaml b.yaml --inputs -")
    error = run("diff a.yaml b.yaml --set question=Why?", code=1)
    assert "b.yaml: " in error and "tone" in error
    assert "Give one of them" in run("diff a.yaml b.yaml --inputs x --spec y", code=2)
