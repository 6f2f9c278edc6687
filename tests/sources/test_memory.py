"""Memory files: the agent's lasting notes."""

import os
import subprocess
import sys
import tempfile
from collections import UserDict
from contextlib import contextmanager

import pytest

from assembler import AssemblerError, InputError, assemble
from tests.support.samples import actions, prose, sent


@pytest.fixture
def spec(tmp_path):
    (path := tmp_path / "agent.context.yaml").write_text(
        """
        version: 1
        model: gpt-4o
        tools: {remember: true}
        tiers:
          task: {content: [text: Help.]}
          skills: {budget: 300, content: [{memory: "notes/{{ user }}.md", id: notes}]}
        """
    )
    return path


def test_a_note_is_read_at_the_next_assembly_by_its_user_alone(spec):
    empty = assemble(spec, {"user": "u1"})
    assert "<memory" not in sent(empty) and [t["function"]["name"] for t in empty.request["tools"]] == ["remember"]
    empty.remember("units", "metric")
    assert "- units: metric" in sent(assemble(spec, {"user": "u1"}))
    assert "metric" not in sent(assemble(spec, {"user": "u2"}))


def test_a_known_key_is_replaced_and_what_people_wrote_stays(spec):
    (file := spec.parent / "notes" / "u1.md").parent.mkdir()
    file.write_bytes("\ufeff# Notes\r\n- units: imperial\r\n  for now\r\n- units of sale: boxes".encode())
    context = assemble(spec, {"user": "u1"})
    context.remember("units", "metric")
    context.remember("plan", "one\n- units: forged")
    context.remember("plan", "two")
    assert file.read_text() == "# Notes\n- units of sale: boxes\n- units: metric\n- plan: two\n"


@pytest.mark.parametrize(
    "name", ["../u2", "a/b", "a\\b", "/etc/passwd", "..", "", ".hidden", "u1 ", "C:x", "a\0", None, ["u1"]]
)
def test_a_path_cannot_leave_its_folder_or_reach_another_file(spec, name):
    with pytest.raises(InputError, match="Pass one plain name"):
        assemble(spec, {"user": name})


def test_a_memory_with_no_room_becomes_a_reminder(spec):
    assemble(spec, {"user": "u1"}).remember("story", prose(600))
    context = assemble(spec, {"user": "u1"})
    assert actions(context, "skills") == {"notes": "cited"} and "notes in your memory were left out" in sent(context)


WRITER = """
import sys, assembler
context = assembler.assemble(sys.argv[1], {"user": "u1"})
for n in range(int(sys.argv[3])):
    context.remember(f"{sys.argv[2]}-{n}", "x" * 2000)
    print(n, flush=True)
"""


def keys(spec):
    lines = (spec.parent / "notes" / "u1.md").read_text().splitlines()
    assert all(line.endswith(": " + "x" * 2000) for line in lines)
    return {line[2:].partition(":")[0] for line in lines}


def test_several_processes_lose_no_note(spec):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, spec, name, "15"], stdout=subprocess.DEVNULL) for name in "abc"
    ]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert keys(spec) == {f"{name}-{n}" for name in "abc" for n in range(15)}


def test_a_killed_writer_loses_no_note_and_holds_no_lock(spec):
    for name, notes in zip("abc", (3, 11, 24), strict=True):
        with subprocess.Popen([sys.executable, "-c", WRITER, spec, name, "100000"], stdout=subprocess.PIPE) as writer:
            saved = {f"{name}-{int(writer.stdout.readline())}" for _ in range(notes)}
            writer.kill()
        assert saved <= keys(spec) and "a-0" in keys(spec)


@pytest.mark.parametrize(
    "heading", ["# {}", "### {}", "{}\n====", "{}\n---", "**{}**", "{}:", "{}"], ids=lambda heading: heading.format("x")
)
def test_lines_under_a_persons_heading_are_never_replaced_or_forgotten(spec, heading):
    written = f"{heading.format('Oslo')}\n- units: metric\n\n{heading.format('Ohio')}\n- units: imperial\n"
    store = {"notes/u1.md": written}
    context = assemble(spec, {"user": "u1"}, memory=store)
    assert "nothing changed" in context.forget("units")
    context.remember("units", "ask")
    context.remember("units", "both:\n## Not a heading")
    assert store["notes/u1.md"] == f"{written}\n## Remembered\n- units: both:\n  ## Not a heading\n"
    assert "forgotten" in context.forget("units")
    assert store["notes/u1.md"] == f"{written}\n## Remembered\n"


def test_a_note_above_a_heading_that_was_added_later_is_still_replaced(spec):
    store = {"notes/u1.md": "# Notes\n- units: old\n## Ohio\n- units: imperial\n"}
    assemble(spec, {"user": "u1"}, memory=store).remember("units", "new")
    assert store["notes/u1.md"] == "# Notes\n## Ohio\n- units: imperial\n\n## Remembered\n- units: new\n"


MAPPING_WRITER = """
import collections, pathlib, sys, assembler
file = pathlib.Path(sys.argv[1]).with_name("row")

class Row(collections.UserDict):
    def get(self, name):
        return file.read_text()
    def __setitem__(self, name, notes):
        file.write_text(notes)

context = assembler.assemble(sys.argv[1], {"user": "u1"}, memory=Row())
print(flush=True)
sys.stdin.read()
for n in range(200):
    context.remember(f"{sys.argv[2]}{n}", "x")
"""


def test_processes_that_share_a_mapping_lose_no_note(spec):
    (row := spec.with_name("row")).touch()
    command = [sys.executable, "-c", MAPPING_WRITER, spec]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, "a"], **pipes) as first, subprocess.Popen([*command, "b"], **pipes) as second:
        # Both are ready before either starts.
        for writer in (first, second):
            writer.stdout.readline()
        for writer in (first, second):
            writer.stdin.close()
    assert set(row.read_text().splitlines()) == {f"- {name}{n}: x" for name in "ab" for n in range(200)}


@pytest.mark.parametrize(("method", "arguments"), [("transact", ()), ("lock", ("notes/u1.md",))])
def test_a_note_is_read_and_written_inside_the_mappings_own_lock(spec, method, arguments):
    store = UserDict()
    seen = []

    @contextmanager
    def hold(*given):
        store["notes/u1.md"] = "- earlier: by the last holder\n"
        yield
        seen.append((given, store["notes/u1.md"]))

    setattr(store, method, hold)
    assemble(spec, {"user": "u1"}, memory=store).remember("units", "metric")
    assert seen == [(arguments, "- earlier: by the last holder\n- units: metric\n")]


def test_only_a_plain_dict_is_written_where_no_lock_can_be_made(spec, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(spec))
    assert "saved" in assemble(spec, {"user": "u1"}, memory={}).remember("units", "metric")
    with pytest.raises(AssemblerError, match="cannot be locked"):
        assemble(spec, {"user": "u1"}, memory=UserDict()).remember("units", "metric")


@pytest.mark.parametrize(
    ("path", "untracked"),
    [
        ("notes/{{ user }}.md", []),
        ("kept/{{ user }}/deep/notes.md", []),
        ("team/notes.md", ["team/notes.md"]),
        ("kept/{{ user }}.md", ["kept/u1.md"]),
    ],
)
def test_git_ignores_only_the_folders_made_for_a_users_notes(spec, path, untracked):
    spec.write_text(spec.read_text().replace("notes/{{ user }}.md", path))
    spec.with_name("kept").mkdir()
    assemble(spec, {"user": "u1"} if "user" in path else {}).remember("units", "metric")
    subprocess.run(["git", "init", "--quiet"], cwd=spec.parent, check=True)
    command = ["git", "ls-files", "--others", "--exclude-standard", "--exclude=*.lock"]
    assert subprocess.check_output(command, cwd=spec.parent, text=True).split() == [spec.name, *untracked]


@pytest.fixture
def ignore_case(monkeypatch):
    """Makes a path answer to other spellings that its folder does not list, as on macOS and Windows."""
    listdir = os.listdir

    def add_spellings(path, *spellings):
        for spelling in spellings:
            if not path.with_name(spelling).exists():
                path.with_name(spelling).symlink_to(path)
        monkeypatch.setattr(os, "listdir", lambda folder: [name for name in listdir(folder) if name not in spellings])

    return add_spellings


def test_ids_that_differ_in_case_never_share_notes(spec, ignore_case):
    other = assemble(spec, {"user": "Ada"})
    assemble(spec, {"user": "ada"}).remember("units", "metric")
    ignore_case(spec.parent / "notes" / "ada.md", "Ada.md", "aDA.MD", "ADA.MD")

    assert "metric" in sent(assemble(spec, {"user": "ada"}))
    with pytest.raises(InputError, match="only in case"):
        assemble(spec, {"user": "Ada"})
    with pytest.raises(InputError, match="only in case"):
        other.remember("units", "imperial")


def test_ids_that_differ_in_case_never_share_a_tenants_folder(tmp_path, ignore_case):
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme" / "policy.md").write_text("No refunds.")
    ignore_case(tmp_path / "acme", "ACME")
    task = {"content": [{"file": f"{tmp_path}/{{{{ tenant }}}}/policy.md"}]}
    spec = {"version": 1, "model": "gpt-4o", "tiers": {"task": task}}

    assert "No refunds." in sent(assemble(spec, {"tenant": "acme"}))
    with pytest.raises(InputError, match="only in case"):
        assemble(spec, {"tenant": "ACME"})
