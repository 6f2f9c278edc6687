"""`assembler validate`, `schema` and `init`, and the pre-commit hook."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from assembler.cli import main

ROOT = Path(__file__).parents[3]
GOOD = "version: 1\nmodel: azure/gpt-4o\ncache: false\ntiers:\n  system:\n    content: [text: Be brief.]\n"
WARNED = GOOD + "inputs: {spare: {}}\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(*args, files=None):
        for name, text in (files or {}).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")
        return main(args), "".join(capsys.readouterr())

    return run


def test_the_full_format_shows_the_line_a_caret_and_a_fix(run):
    code, output = run("validate", "a.yaml", files={"a.yaml": GOOD + "  task: {content: [{text: 你好, pinn: true}]}"})
    assert code == 1
    assert output == (
        "error[unknown-key]: `tiers.task.content[0]` has no key called `pinn`.\n"
        " --> a.yaml:7:31\n"
        "  |\n"
        "7 |   task: {content: [{text: 你好, pinn: true}]}\n"
        "  |                                 ^^^^\n"
        "help: Did you mean `pin`?\n"
        "\n"
        "Checked 1 spec: 1 error.\n"
    )


def test_the_other_formats_carry_the_same_diagnostic(run):
    run("schema", files={"a,b.yaml": GOOD + "threshold: 80"})
    concise, github, data = (run("validate", "a,b.yaml", "--format", f)[1] for f in ("concise", "github", "json"))
    assert concise.startswith("a,b.yaml:7:12: error[bad-value] `threshold` cannot be `80`.")
    assert github.startswith("::error title=bad-value,file=a%2Cb.yaml,line=7,col=12,endLine=7,endColumn=14::")
    assert "%0AIt is a share of the window: write 80%25" in github
    (found,) = json.loads(data)["diagnostics"]
    assert (found["code"], found["file"], found["line"], found["column"]) == ("bad-value", "a,b.yaml", 7, 12)


@pytest.mark.parametrize("style", ["full", "concise", "github", "json"])
def test_a_specs_text_cannot_act_on_the_terminal_or_start_a_line(run, style):
    _, output = run("validate", "a.yaml", "--format", style, files={"a.yaml": GOOD + '"\\e[2J\\n::stop": \u202e1'})
    assert "::stop" in output
    assert not any(text in output for text in ("\x1b", "\u202e", "\n::stop"))


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["a.yaml"], 0),
        (["a.yaml", "--strict"], 1),
        (["a.yaml", "--strict", "--ignore", "unused-input,short-prefix"], 0),
        (["a.yaml", "--ignore", "never-fits"], 2),
        (["gone.yaml"], 2),
        ([], 2),
    ],
)
def test_the_exit_code_tells_findings_from_misuse(run, args, code):
    assert run("validate", *args, files={"a.yaml": WARNED})[0] == code


def test_discovery_finds_specs_and_passes_over_parts_data_and_environments(run):
    specs = dict.fromkeys([".agents/c.context.yaml", "specs/a.yaml", "specs/b.yml", "x/y z/d.context.yaml"], GOOD)
    others = {
        "specs/a.yaml": "extends: base.yaml\nmodel: azure/gpt-4o\ntools: {file: tools.yaml}",
        "specs/base.yaml": "version: 1\ncache: false\ntiers: {}",
        "specs/tools.yaml": "- name: look",
        "specs/sample.yaml": "ticket: hello",
        "other.yaml": "[",
        "env/pyvenv.cfg": "",
        "env/e.context.yaml": "[",
        "node_modules/f.context.yaml": "[",
    }
    code, output = run("validate", "--json", files=specs | others)
    assert (code, [spec["file"] for spec in json.loads(output)["specs"]]) == (0, list(specs))
    assert [spec["file"] for spec in json.loads(run("validate", "--json", "specs")[1])["specs"]] == list(specs)[1:3]


@pytest.mark.parametrize(
    "files",
    [
        {"specs/b.yaml": ""},
        {"specs/b.yaml": "["},
        {"specs/b.yaml": "extends: c.yaml", "specs/c.yaml": "extends: b.yaml"},
    ],
)
def test_discovery_never_passes_over_a_broken_spec(run, files):
    assert run("validate", files={"specs/a.yaml": GOOD} | files)[0] == 1


def test_init_writes_a_spec_that_is_proved_and_never_overwrites(run):
    assert run("init")[0] == 0
    code, output = run("validate", "--strict")
    assert (code, "always fit" in output) == (0, True)
    spec = Path("specs/assistant.context.yaml")
    schema = spec.read_text().partition("\n")[0].removeprefix("# yaml-language-server: $schema=")
    assert (spec.parent / schema).read_text() == run("schema")[1] == (ROOT / "schemas/spec.schema.json").read_text()
    assert run("init", files={str(spec): "mine"})[0] == 2
    assert spec.read_text() == "mine"


def test_the_real_hook_blocks_a_commit_that_only_grows_an_included_file(tmp_path):
    env = {key: value for key, value in os.environ.items() if not key.startswith(("GIT_", "PYTHONPATH"))}
    env["PRE_COMMIT_HOME"] = str(tmp_path / "cache")

    def sh(folder, *command):
        return subprocess.run(command, cwd=folder, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def commit(folder):
        sh(folder, "git", "init")
        sh(folder, "git", "add", ".")
        return sh(folder, "git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "change")

    hooks, user = tmp_path / "hooks", tmp_path / "user"
    for name in ("assembler", "schemas"):
        shutil.copytree(ROOT / name, hooks / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, hooks)
    commit(hooks)
    revision = sh(hooks, "git", "rev-parse", "HEAD").stdout.strip()
    (user / "specs").mkdir(parents=True)
    config = {"repos": [{"repo": str(hooks), "rev": revision, "hooks": [{"id": "validate-context-specs"}]}]}
    (user / ".pre-commit-config.yaml").write_text(json.dumps(config))
    (user / "specs/a.yaml").write_text(
        "version: 1\nmodel: azure/gpt-4o\ntiers: {system: {budget: 99 tokens, content: [file: p.md]}}"
    )
    policy = user / "specs/p.md"
    policy.write_text("Be kind.")
    assert commit(user).returncode == 0
    installed = sh(user, sys.executable, "-m", "pre_commit", "install", "--install-hooks")
    if "NewConnectionError" in installed.stdout:
        pytest.skip("pre-commit needs a package index to build the hook's environment")
    assert installed.returncode == 0, installed.stdout

    policy.write_text("Be kind. " * 100)
    blocked = commit(user)
    assert blocked.returncode == 1 and "error[never-fits]" in blocked.stdout, blocked.stdout
    policy.write_text("Be kind, and brief.")
    passed = commit(user)
    assert passed.returncode == 0 and "Passed" in passed.stdout, passed.stdout
