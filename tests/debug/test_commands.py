import io
import json
import shutil
from pathlib import Path

import pytest
import yaml

from assembler import assemble, compile_spec
from assembler.cli import main
from tests.support import runs
from tests.support.samples import prose, spec

SPECS = Path(__file__).parents[2] / "specs"
SUPPORT = "specs/support.context.yaml specs/support/inputs.yaml"
HOSTILE = "[bold red]x[/] \x1b[2J\x1b]0;title\x07 \u202e"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    shutil.copytree(SPECS, tmp_path / "specs")
    monkeypatch.chdir(tmp_path)
    Path("loop.yaml").write_text(yaml.safe_dump(spec(4000, name="loop", inputs={"task": {"default": runs.TASK}})))
    Path("run.json").write_text(json.dumps({"messages": runs.synthetic("openai-chat", 30)}))

    def run(line, *more, code=0):
        assert main([*line.split(), *more]) == code
        out, err = capsys.readouterr()
        return err if code else out

    return run


@pytest.mark.parametrize("name", ["support", "review", "qa", "agent"])
def test_each_example_sheds_and_renders_what_python_does(run, name):
    window = {"support": "5k", "review": "4k", "qa": "4k", "agent": "6k"}[name]
    call = f"specs/{name}.context.yaml specs/{name}/inputs.yaml --with window={window}"
    context = assemble(compile_spec(call.split()[0], window=window), yaml.safe_load(Path(call.split()[1]).read_bytes()))
    assert json.loads(run(f"render {call}")) == context.request
    assert run(f"render {call} --text") == context.text + "\n"
    shown = run(f"explain {call}")
    assert context.shed and context.shed[0].reason in shown
    assert f"{context.tokens:,} tokens" in shown and "\x1b" not in shown


def test_inputs_come_from_flags_files_and_standard_input(run, monkeypatch):
    Path("a task.txt").write_bytes("\ufeffGrüß dich.\r\nBye.".encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"system: Be brief.")))
    request = json.loads(run("render loop.yaml - --set retrieved=1.10", "--set", "task=@a task.txt"))
    assert request["messages"][0]["content"] == "Be brief."
    assert "1.10" in str(request) and request["messages"][-1]["content"] == "Grüß dich.\nBye."


def test_why_answers_from_a_spec_and_from_a_log_with_content(run):
    assert "It was not sent" in run("why", "word of the glossary", *SUPPORT.split())
    phrase = Path("specs/support/glossary.md").read_text().splitlines()[-1]
    run(f"render {SUPPORT} --with", f"log={{path: {Path('full.jsonl').absolute()}, content: true}}")
    for source in (SUPPORT.split(), ["full.jsonl"]):
        assert "support/glossary.md in background was dropped" in run("why", phrase, *source)
    run(f"render {SUPPORT} --with log={Path('bare.jsonl').absolute()}")
    assert "content: true" in run("why word bare.jsonl", code=1)
    assert "support/glossary.md" in run("stats bare.jsonl") and "dropped" in run("explain bare.jsonl:1")


def test_diff_reads_raw_requests(run):
    for name, time in (("a", "09:00"), ("b", "09:05")):
        body = {
            "model": "claude-sonnet-4-5",
            "system": f"Now: {time}. {prose(50)}",
            "messages": [{"role": "user", "content": "Hi"}],
        }
        Path(f"{name}.json").write_text(json.dumps(body))
    assert "timestamp" in run("diff a.json b.json")


@pytest.mark.parametrize(
    "line",
    [
        "validate",
        "schema",
        "init new.context.yaml",
        f"render {SUPPORT}",
        f"explain {SUPPORT}",
        f"why refund {SUPPORT}",
        "diff run.json run.json --spec loop.yaml",
        "replay loop.yaml run.json",
        "stats log.jsonl",
    ],
)
def test_every_command_prints_json(run, line):
    run(f"render {SUPPORT} --with log={Path('log.jsonl').absolute()}")
    assert isinstance(json.loads(run(f"{line} --json")), dict | list)


def test_users_text_stays_text_in_the_terminal(run):
    Path("in.json").write_text(json.dumps({"retrieved": [{"id": HOSTILE, "text": f"needle {HOSTILE}"}]}))
    for line in ("explain loop.yaml in.json --all", "why needle loop.yaml in.json"):
        shown = run(line)
        assert "[bold red]x[/]" in shown and not set("\x1b\x07\u202e") & set(shown)


FILES = ["", "null", "[]", "[1]", "{", "a: [", '{"messages": 3}', '{"messages": [{"role": []}]}', '{"input": [null]}']
FILES += ['{"messages": [{"role": "user", "content": 5, "parts": 5}], "tools": 1}', "\udcff\udcfe", "[" * 5000]


@pytest.mark.parametrize("text", FILES, ids=range(len(FILES)))
def test_no_file_gives_a_traceback(run, capsys, text):
    Path("x").write_bytes(text.encode(errors="surrogateescape"))
    for line in (
        "validate x",
        "render x",
        "explain loop.yaml x",
        "why a x",
        "diff x x",
        "replay loop.yaml x",
        "stats x",
    ):
        code = main(line.split())
        assert code in (0, 1, 2) and any(capsys.readouterr()), line


def test_an_option_may_stand_between_the_files(run):
    spec_file, inputs_file = SUPPORT.split()
    assert run(f"explain {spec_file} --json {inputs_file}") == run(f"explain {SUPPORT} --json")


def test_yaml_inputs_lose_nothing_and_mean_what_they_say(run):
    offer = {"content": [{"text": "Offer more.", "when": "premium"}]}
    Path("offer.yaml").write_text(yaml.safe_dump(spec(system=offer)))
    for text, remedy in (("premium: true\ntask: Order #12 is late", "quotes"), ("premium: no", "Write false")):
        Path("in.yaml").write_text(text)
        assert remedy in run("render offer.yaml in.yaml", code=1)
    Path("in.yaml").write_text("retrieved: [{id: 1.10, title: 3.10, text: Notes.}]")
    assert 'id="1.10" title="3.10"' in run("render loop.yaml in.yaml --text")
    Path("enum.yaml").write_text("extends: loop.yaml\ninputs: {system: {type: string, enum: [3.9, 3.10]}}")
    assert "3.10" in run("render enum.yaml --set system=3.10")


def test_why_says_when_a_logged_call_overflowed(run):
    run(
        "render loop.yaml --with",
        f"log={{path: {Path('l.jsonl').absolute()}, content: true}}",
        "--set",
        f"task={prose(9000)}",
        code=1,
    )
    assert "1 call overflowed" in run("why river l.jsonl", code=1)


def test_explain_names_the_limit_behind_a_step_and_gives_scores_and_framing(run):
    record = json.loads(run(f"explain {SUPPORT} --json"))
    shown = " ".join(run(f"explain {SUPPORT} --all").split())
    assert record["step_reason"]
    assert f"Step {record['step']}: {record['step_reason']}" in shown
    dropped = next(item for item in record["items"] if item["tier"] == "retrieved" and not item["tokens"])
    assert f"{dropped['id']} score {dropped['score']} dropped" in shown
    tools = sum(item["tokens"] for item in record["items"] if item["tier"] == "tools")
    assert f"tools framing {record['tiers']['tools']['tokens'] - tools:,}" in shown
