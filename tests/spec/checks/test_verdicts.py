"""The cache of verdicts never changes what `validate` says."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import assembler
from assembler.cli import main
from assembler.spec import discovery, verdicts

SPEC = "specs/a.context.yaml"
FILES = {
    "specs/base.yaml": "version: 1\nmodel: azure/gpt-4o\ncache: false\nwindow: 8k\n",
    SPEC: """\
extends: base.yaml
tools: {file: tools.json}
tiers:
  system:
    content: [text: "Never name the heron.", file: policy.md, file: "rules/**/*.md"]
""",
    "specs/policy.md": "Refund within thirty days.",
    "specs/rules/one.md": "Be brief.",
    "specs/rules/two.md": "Be kind.",
    "specs/tools.json": '[{"name": "look", "description": "Looks around."}]',
}


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASSEMBLER_CACHE_DIR", str(tmp_path / "cache"))
    write(FILES)
    return tmp_path / "cache" / "verdicts.json"


@pytest.fixture
def validate(capsys):
    def validate(*args):
        return main(["validate", "--json", *args]), capsys.readouterr()

    return validate


@pytest.fixture
def checked(monkeypatch):
    """The drafts that were really checked."""
    drafts = []
    check_draft = discovery.check_draft

    def spy(draft):
        drafts.append(draft)
        return check_draft(draft)

    monkeypatch.setattr(discovery, "check_draft", spy)
    return drafts


def test_a_second_run_says_the_same_and_checks_nothing(validate, checked):
    first = validate()
    assert first[0] == 0
    assert validate() == first
    assert len(checked) == 1


@pytest.mark.parametrize(
    "change",
    [
        {SPEC: FILES[SPEC].replace("heron", "great grey heron")},
        {"specs/base.yaml": FILES["specs/base.yaml"].replace("8k", "9k")},
        {"specs/policy.md": "Refund within 30 or 60 days."},
        {"specs/policy.md": "\0"},
        {"specs/tools.json": "[]"},
        {"specs/rules/new/three.md": "Be exact."},
        {"specs/b.context.yaml": "extends: a.context.yaml\nwindow: 4k"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_edit_or_a_new_file_is_seen(validate, change):
    before = validate()
    write(change)
    assert before != validate() == validate("--no-cache")


@pytest.mark.parametrize("name", ["base.yaml", "policy.md", "rules/two.md", "tools.json"])
def test_a_file_that_goes_is_seen(validate, name):
    before = validate()
    Path("specs", name).unlink()
    assert before != validate() == validate("--no-cache")


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(validate):
    before = validate()
    status = os.stat("specs/rules/one.md")
    write({"specs/rules/one.md": "1,2,3,4,5"})
    os.utime("specs/rules/one.md", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert before != validate() == validate("--no-cache")


def test_an_edit_during_a_run_does_not_take_the_old_verdict(validate, monkeypatch):
    check_draft = discovery.check_draft

    def edit_and_check(draft):
        write({"specs/policy.md": "word " * 9000})
        return check_draft(draft)

    monkeypatch.setattr(discovery, "check_draft", edit_and_check)
    assert validate()[0] == 0
    assert validate()[0] == 1


def test_flags_apply_on_every_run(validate):
    write({SPEC: FILES[SPEC] + "inputs: {spare: {}}\n"})
    assert validate("--strict", "--ignore", "unused-input")[0] == 0
    assert validate("--strict")[0] == 1


def test_a_change_to_the_model_table_is_seen(tmp_path):
    package = Path(assembler.__file__).parent
    shutil.copytree(package, "library/assembler")
    shutil.copytree(package.parent / "schemas", "library/schemas")
    command = [sys.executable, "-m", "assembler", "validate", "--strict"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "library")}
    assert subprocess.run(command, env=environment).returncode == 0
    table = Path("library/assembler/tokens/models.toml")
    retired = 'retirements = [{ on = 2020-01-01, names = ["azure/gpt-4o"] },'
    table.write_text(table.read_text(encoding="utf-8").replace("retirements = [", retired), encoding="utf-8")
    assert "retiring-model" in subprocess.run(command, env=environment, capture_output=True, text=True).stdout


def test_installing_a_package_is_seen(validate, checked, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path / "specs")
    validate()
    Path("specs/jinja2-9.0.dist-info").mkdir()
    validate()
    assert len(checked) == 2


@pytest.mark.parametrize("tokenizer", ["tiktoken:p50k_base", "ctok"])
def test_a_tokenizer_that_may_not_load_is_always_checked(validate, cache, tokenizer):
    write({SPEC: FILES[SPEC] + f"tokenizer: {tokenizer}\n"})
    assert validate("--strict")[0] == 0
    assert not cache.exists()


def test_a_link_that_moves_is_seen(validate):
    link = Path("specs/rules/linked.md")
    link.symlink_to("one.md")
    before = validate()
    link.unlink()
    link.symlink_to("../policy.md")
    assert before != validate() == validate("--no-cache")


def test_folders_may_have_names_that_the_locale_cannot_spell(cache):
    skill = "---\nname: greet\ndescription: Greets.\n---\nSay hello."
    write({"specs/é/SKILL.md": skill, SPEC: FILES[SPEC] + "  skills: {content: [file: é/SKILL.md]}\n"})
    command = [sys.executable, "-m", "assembler", "validate"]
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    environment["PYTHONPATH"] = str(Path(assembler.__file__).parents[1])
    runs = [subprocess.run(command, env=environment, capture_output=True, check=True) for _ in range(2)]
    assert runs[0].stdout == runs[1].stdout
    assert cache.exists()


def test_no_text_of_the_users_is_kept(validate, cache):
    write({"specs/warned.context.yaml": FILES[SPEC] + "inputs: {spare: {default: heron}}\n"})
    validate()
    kept = cache.read_text()
    assert SPEC in kept
    assert not any(word in kept for word in ("heron", "Refund", "brief", "Looks"))


@pytest.mark.parametrize("text", ["", "{", "[1]", "null", "\udcff", "[" * 100_000], ids=range(6))
def test_a_damaged_file_is_replaced(validate, checked, cache, text):
    first = validate()
    cache.write_bytes(text.encode(errors="surrogateescape"))
    assert validate() == validate() == first
    assert len(checked) == 2


@pytest.mark.parametrize("value", [None, 7, "x", [], [1], [[1, 2]], ["fits", "It fits.", 1], {"a": 1}])
@pytest.mark.parametrize("field", range(4))
def test_a_damaged_entry_is_a_miss(validate, cache, field, value):
    first = validate()
    ((path, entry),) = json.loads(cache.read_text()).items()
    entry[field] = value
    cache.write_text(json.dumps({path: entry}))
    assert validate() == first


def test_the_oldest_verdicts_make_room(validate, cache, monkeypatch):
    monkeypatch.setattr(verdicts, "MAX_BYTES", 4000)
    for number in range(10):
        write({f"specs/{number}.context.yaml": FILES[SPEC]})
        validate(f"specs/{number}.context.yaml")
    kept = cache.read_text()
    assert len(kept) <= 4000
    assert "9.context" in kept and "8.context" in kept and "0.context" not in kept


def test_no_cache_neither_reads_nor_writes(validate, checked, cache):
    validate("--no-cache")
    assert not cache.parent.exists()
    validate()
    validate("--no-cache")
    assert len(checked) == 3


def test_a_folder_that_cannot_be_written_is_no_error(validate, cache):
    cache.parent.write_text("A file is in the way.")
    assert validate() == validate("--no-cache")


def test_the_cache_is_in_the_home_only_if_there_is_one(validate, monkeypatch, tmp_path):
    home = tmp_path / "home"
    monkeypatch.delenv("ASSEMBLER_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    assert validate()[0] == 0
    assert not home.exists()
    home.mkdir()
    validate()
    assert (home / ".cache/context-assembler/verdicts.json").is_file()


def test_runs_at_the_same_time_agree_and_leave_one_sound_file(cache):
    command = [sys.executable, "-m", "assembler", "validate"]
    environment = os.environ | {"PYTHONPATH": str(Path(assembler.__file__).parents[1])}
    runs = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(4)]
    assert len({run.communicate()[0] for run in runs}) == 1
    assert [run.returncode for run in runs] == [0] * 4
    assert list(cache.parent.iterdir()) == [cache]
    assert len(json.loads(cache.read_text())) == 1
