"""Memory files: the agent's lasting notes."""

import os
import subprocess
import sys

import pytest

from assembler import InputError, assemble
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
