"""Codex's and pi's transcripts, the `handover` command, and `replay` with no spec."""

import json

import pytest

from assembler.cli import main
from assembler.replay.recordings import recording_of

TASK = "Make the invoice totals round to cents."
FAILURE = "FAILED tests/test_totals.py::test_cents - AssertionError: 1.005 != 1.01"
LAST = "Leave the tax table alone."


def codex():
    def item(**payload):
        return {"type": "response_item", "payload": payload}

    def user(text):
        return item(type="message", role="user", content=[{"type": "input_text", "text": text}])

    def shell(id_, command):
        arguments = json.dumps({"command": ["bash", "-lc", command]})
        return item(type="function_call", call_id=id_, name="shell", arguments=arguments)

    patch = (
        "*** Begin Patch\n*** Update File: totals.py\n@@\n-    return total\n+    return cents(total)\n*** End Patch"
    )
    return [
        {"type": "session_meta", "payload": {"id": "s"}},
        user("<environment_context>UNWANTED</environment_context>"),
        user(TASK),
        item(type="reasoning", summary=[], content=None, encrypted_content="c2VhbGVk"),
        shell("a", "pytest"),
        item(
            type="function_call_output",
            call_id="a",
            output=json.dumps({"output": FAILURE, "metadata": {"exit_code": 1}}),
        ),
        item(type="custom_tool_call", call_id="p", name="apply_patch", input=patch),
        item(type="custom_tool_call_output", call_id="p", output="Success. Updated totals.py"),
        user("UNWANTED idea"),
        user("<turn_aborted>UNWANTED</turn_aborted>"),
        {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}},
        {"type": "compacted", "payload": {"message": "UNWANTED summary"}},
        shell("b", "make check"),
        user(LAST),
    ]


def pi():
    def entry(id_, parent, role, content, **more):
        return {"type": "message", "id": id_, "parentId": parent, "message": {"role": role, "content": content, **more}}

    def bash(id_, command):
        return [{"type": "toolCall", "id": id_, "name": "bash", "arguments": {"command": command}}]

    return [
        {"type": "session", "version": 3, "id": "s"},
        entry("1", None, "user", TASK),
        entry("2", "1", "assistant", bash("a|b", "pytest")),
        entry("3", "2", "toolResult", [{"type": "text", "text": FAILURE}], toolCallId="a|b", isError=True),
        entry("4", "3", "user", "UNWANTED idea"),
        {"type": "branch_summary", "id": "b", "parentId": "3", "summary": "Floats did not help."},
        {"type": "compaction", "id": "5", "parentId": "b", "summary": "UNWANTED summary"},
        entry("6", "5", "assistant", bash("c", "UNWANTED"), stopReason="aborted"),
        entry("7", "6", "assistant", bash("d", "make check")),
        entry("8", "7", "user", LAST),
    ]


def claude_code():
    def line(role, content):
        return {"type": role, "message": {"role": role, "content": content}}

    def bash(id_, command):
        return line("assistant", [{"type": "tool_use", "id": id_, "name": "Bash", "input": {"command": command}}])

    return [
        line("user", TASK),
        bash("a", "pytest"),
        line("user", [{"type": "tool_result", "tool_use_id": "a", "content": FAILURE, "is_error": True}]),
        bash("b", "make check"),
        line("user", LAST),
    ]


def saved(folder, records):
    path = folder / "run.jsonl"
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return str(path)


@pytest.mark.parametrize("agent", [codex, pi, claude_code])
def test_a_handover_holds_the_last_branch_to_its_end(agent, tmp_path, capsys):
    assert main(["handover", saved(tmp_path, agent())]) == 0
    printed = capsys.readouterr().out
    for text in (TASK, "test_cents", "make check", LAST):
        assert text in printed
    assert "UNWANTED" not in json.dumps(recording_of(agent()).data)


@pytest.mark.parametrize("agent", [codex, pi, claude_code])
def test_replay_with_no_spec_picks_a_window(agent, tmp_path, capsys):
    assert main(["replay", saved(tmp_path, agent())]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "Pick window=32k" in printed
    assert "which get one that says so: 1." in printed


@pytest.mark.parametrize("command", ["handover", "replay"])
@pytest.mark.parametrize("content", ["# Chat\n\n**User:** hi: there\n**Bot:** hello\n", "Hello.", '[{"a": 1}]'])
def test_any_other_file_is_told_the_formats(command, content, tmp_path, capsys):
    (tmp_path / "chat.md").write_text(content)
    assert main([command, str(tmp_path / "chat.md")]) == 1
    assert "a Codex rollout, a pi transcript" in capsys.readouterr().err


def test_a_handover_cannot_act_on_a_terminal(tmp_path, capsys):
    assert main(["handover", saved(tmp_path, [{"role": "user", "content": "Print [red]this\x1b[2J"}])]) == 0
    printed = capsys.readouterr().out
    assert "[red]this" in printed
    assert "\x1b" not in printed
