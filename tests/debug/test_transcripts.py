"""What `replay` reads: Claude Code's transcripts, JSON Lines of plain messages, and files as people save them."""

import copy
import io
import json

import pytest

from assembler import InputError
from assembler.cli import main
from assembler.inspect import replay
from assembler.replay.recordings import recording_of
from tests.support import runs

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
THINKING = {"type": "thinking", "thinking": "Two files matter.", "signature": "c2lnbmVk"}
MODELS = {
    "anthropic": "claude-sonnet-4-6",
    "bedrock": "us.anthropic.claude-sonnet-4-6",
    "gemini": "gemini-3.5-flash",
    "openai-chat": "gpt-5.5",
    "openai-responses": "gpt-5.5",
}


def spec(api="anthropic"):
    tiers = {"task": {"content": [{"input": "task"}]}, "history": {"input": "messages"}}
    return {"version": 1, "model": MODELS[api], "api": api, "window": 32_000, "tiers": tiers}


def text(words):
    return {"type": "text", "text": words}


def call(id_):
    return {"type": "tool_use", "id": id_, "name": "Read", "input": {"file_path": f"{id_}.py"}}


def result(id_, content=None):
    return {"type": "tool_result", "tool_use_id": id_, "content": content or f"the text of {id_}.py"}


class Session:
    """Writes lines as Claude Code does. Each is the child of the one before, unless it names a `parentUuid`."""

    def __init__(self):
        self.lines = []
        self.tip = None

    def add(self, kind, **fields):
        line = {"parentUuid": self.tip, "isSidechain": False, "type": kind, "uuid": f"u{len(self.lines)}", **fields}
        self.lines.append(line)
        self.tip = line["uuid"]
        return self.tip

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, id_, block, model="claude-opus-4-6", **fields):
        message = {"id": id_, "type": "message", "role": "assistant", "model": model, "content": [block]}
        return self.add("assistant", message=message, **fields)

    def read(self):
        """Each message's blocks, and the notes as one text."""
        recording = recording_of(self.lines)
        return [message["content"] for message in recording.data], " ".join(recording.notes)

    def to_bytes(self):
        return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in self.lines).encode()


@pytest.fixture
def session():
    started = Session()
    started.user("Fix the ledger.")
    return started


@pytest.fixture
def busy():
    """A session with a line of most kinds, and four replies that count."""
    session = Session()
    session.lines.append({"type": "summary", "summary": "Ledger work", "leafUuid": "elsewhere"})
    session.lines.append({"type": "file-history-snapshot", "messageId": "u2", "snapshot": {}})
    session.user("<local-command-caveat>Caveat: ignore these.</local-command-caveat>", isMeta=True)
    session.user("<command-name>/model</command-name>")
    session.user("<local-command-stdout>Set model to opus</local-command-stdout>")
    session.user([text("Fix the ledger, as in the picture."), IMAGE])
    session.add("attachment", attachment={"type": "todo_reminder"})
    session.reply("m1", THINKING)
    first = session.reply("m1", call("a"))
    session.reply("m1", call("b"))
    session.user([result("b", [IMAGE])])
    session.user([result("a")], parentUuid=first)
    session.reply("m2", call("c"))
    session.user([result("c", [{"type": "tool_reference", "tool_name": "WebFetch"}])])
    session.reply("m3", call("never"))
    session.user([text("[Request interrupted by user]")])
    session.user("Leave the Größe alone.\u2028Go on.")
    session.reply("m4", text("Done: the Größe stays."))
    return session


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_split_reply_and_its_parallel_results_are_one_round(session, order):
    session.reply("m1", THINKING)
    calls = {id_: session.reply("m1", call(id_)) for id_ in "ab"}
    for id_ in order:
        session.user([result(id_)], parentUuid=calls[id_])
    session.reply("m2", text("Done."))
    messages, notes = session.read()
    assert messages[1:] == [[THINKING, call("a"), call("b")], [result("a"), result("b")], [text("Done.")]]
    assert "left out" not in notes


def test_a_result_may_come_before_the_reply_has_ended(session):
    session.reply("m1", call("a"))
    session.user([result("a")])
    session.reply("m1", call("b"))
    session.user([result("b")])
    assert session.read()[0][1:] == [[call("a"), call("b")], [result("a"), result("b")]]


def test_what_the_user_sent_with_a_result_is_kept_once(session):
    first = session.reply("m1", call("a"))
    session.reply("m1", call("b"))
    session.user([result("b"), IMAGE])
    session.user([result("a"), text("Mind the rounding.")], parentUuid=first)
    assert session.read()[0][2:] == [[result("a"), result("b")], [text("Mind the rounding."), IMAGE]]


def test_only_the_last_branch_is_replayed(session):
    fork = session.reply("m1", text("Which way?"))
    session.user("Round up.")
    session.reply("m2", call("a"))
    session.user([result("a")])
    session.user("Round down.", parentUuid=fork)
    session.reply("m3", text("Done."))
    messages, notes = session.read()
    assert messages[2:] == [[text("Round down.")], [text("Done.")]]
    assert "3 on a branch that was rewound" in notes


def test_rewinding_to_the_start_changes_the_task(session):
    session.reply("m1", text("Which way?"))
    session.user("Fix the invoices.", parentUuid=None)
    session.reply("m2", text("Done."))
    assert session.read()[0] == [[text("Fix the invoices.")], [text("Done.")]]


@pytest.mark.parametrize("parent", ["missing", "u2", "u3"])
def test_a_broken_or_circular_link_loses_nothing(session, parent):
    session.reply("m1", text("Which way?"))
    session.user("Down.", parentUuid=parent)
    session.reply("m2", text("Done."))
    assert len(session.read()[0]) == 4


def test_a_subagent_is_left_out_unless_the_file_is_its_own(session):
    launch = session.reply("m1", call("a"))
    session.user("Search the code.", parentUuid=None, isSidechain=True)
    session.reply("s1", text("Found it."), isSidechain=True)
    session.user([result("a")], parentUuid=launch)
    messages, notes = session.read()
    assert messages[1:] == [[call("a")], [result("a")]]
    assert "2 from subagents" in notes

    session.lines = session.lines[2:4]
    assert session.read()[0] == [[text("Search the code.")], [text("Found it.")]]


def test_the_history_before_a_compaction_replaces_its_summary(session):
    before = session.reply("m1", text("Half done."))
    session.add("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=before)
    session.user("Summary: half done.", isCompactSummary=True)
    session.user("Go on.")
    session.reply("m2", text("Done."))
    messages, notes = session.read()
    assert messages == [[text("Fix the ledger.")], [text("Half done.")], [text("Go on.")], [text("Done.")]]
    assert "1 with a compaction summary" in notes

    session.lines = session.lines[2:]
    messages, notes = session.read()
    assert messages[0] == [text("Summary: half done."), text("Go on.")]
    assert "compaction summary" not in notes


def test_errors_are_not_turns_and_the_users_last_words_are_kept(session):
    session.reply("e1", text("API Error: 529"), model="<synthetic>", isApiErrorMessage=True)
    session.user("Try again.")
    session.reply("m1", text("Done."))
    session.user("Thanks.")
    session.reply("e2", text("No response requested."), model="<synthetic>")
    messages, notes = session.read()
    assert messages == [[text("Fix the ledger."), text("Try again.")], [text("Done.")], [text("Thanks.")]]
    assert "2 with an error or a reply that no model wrote" in notes


def test_what_the_user_typed_meanwhile_and_a_commands_text_are_kept(session):
    session.reply("m1", call("a"))
    session.user([result("a")])
    session.add("attachment", attachment={"type": "queued_command", "prompt": "Skip the tests."})
    session.reply("m2", text("Done."))
    session.user("<command-name>/review</command-name>")
    session.user([text("Review the diff.")], isMeta=True)
    session.reply("m3", text("It is sound."))
    messages, _ = session.read()
    assert messages[3] == [text("Skip the tests.")]
    assert messages[5] == [text("<command-name>/review</command-name>"), text("Review the diff.")]


def test_repeated_lines_and_stray_results_are_counted(session):
    session.user([result("gone")])
    session.reply("m1", text("Done."))
    session.lines += session.lines
    messages, notes = session.read()
    assert messages == [[text("Fix the ledger.")], [text("Done.")]]
    assert "3 written twice; 1 with nothing in it, or a result that no call awaits" in notes


def test_streamed_output_has_no_parents(session):
    session.reply("m1", call("a"))
    session.reply("s1", text("Found it."), parent_tool_use_id="a")
    session.user([result("a")])
    for line in session.lines:
        del line["parentUuid"]
    assert session.read()[0] == [[text("Fix the ledger.")], [call("a")], [result("a")]]


@pytest.mark.parametrize("api", MODELS)
def test_a_session_replays_on_the_specs_own_api(busy, api):
    given = copy.deepcopy(busy.lines)
    done = replay(spec(api), busy.lines)
    assert busy.lines == given
    assert done.spec.api == api
    assert (done.totals["turns"], done.totals["overflows"]) == (4, 0)

    assert "png" in str(done.context(1).request)
    shown = done.context(4).text
    assert shown.index("Fix the ledger") < shown.index("the text of a.py") < shown.index("Leave the Größe alone")
    assert "/model" not in shown
    notes = " ".join(done.notes)
    for part in ("3 from local commands", "1 of type summary", "1 of type attachment/todo_reminder", "says so: 1."):
        assert part in notes


SAVED = {
    "with a BOM": lambda data: b"\xef\xbb\xbf" + data,
    "with CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "with blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
    "with no last newline": bytes.rstrip,
}


@pytest.mark.parametrize("name", ["run.jsonl", "run.txt"])
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_file_gives_what_its_data_gives(busy, tmp_path, name, save):
    plain = [{"role": "user", "content": runs.TASK}, *runs.synthetic("openai-chat", 3)]
    for records in (busy.lines, plain):
        content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        (tmp_path / name).write_bytes(save(content.encode()))
        assert replay(spec(), tmp_path / name).to_dict() == replay(spec(), records).to_dict()


def test_a_last_line_may_end_inside_a_character(busy, tmp_path):
    content = busy.to_bytes()
    (tmp_path / "run.jsonl").write_bytes(content[: content.rindex("ö".encode()) + 1])
    done = replay(spec(), str(tmp_path / "run.jsonl"))
    assert done.totals["turns"] == 4
    assert f"Line {len(busy.lines)} is cut short or damaged, so it is left out." in done.notes


def test_the_command_reads_a_file_or_standard_input(busy, tmp_path, monkeypatch, capsys):
    (tmp_path / "spec.yaml").write_text(json.dumps(spec()))
    (tmp_path / "run.jsonl").write_bytes(busy.to_bytes())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(busy.to_bytes())))
    for source in (str(tmp_path / "run.jsonl"), "-"):
        assert main(["replay", str(tmp_path / "spec.yaml"), source]) == 0
        assert "Lines left out: 3 from local commands" in capsys.readouterr().out


HELLO = b'{"role": "user", "content": "Hello."}\n'
WHOLE = b'{"messages": [{"role": "user", "content": "Hello."}]}\n'


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (HELLO + b'{"role": "assis\n' + HELLO, "Line 2 is not a JSON object"),
        (HELLO.decode().encode("utf-16"), "UTF-8"),
        (WHOLE * 2, "holds 2 conversations"),
        (b"", "not a transcript"),
        (b'{"type": "summary"}\n{"event": "start"}\n', "not a transcript"),
        (b'{"type": "user", "message": {"content": "Hello."}}', "no reply from a model"),
        (b'{"type": "assistant", "message": {"content": 7}}', "neither text nor a list"),
    ],
)
def test_a_file_that_is_no_conversation_is_refused(tmp_path, content, error):
    (tmp_path / "run.jsonl").write_bytes(content)
    with pytest.raises(InputError, match=error):
        replay(spec(), tmp_path / "run.jsonl")


@pytest.mark.parametrize("content", [WHOLE, b"[\n" + HELLO + b"]"])
def test_a_whole_conversation_may_be_saved_under_the_same_suffix(tmp_path, content):
    (tmp_path / "run.jsonl").write_bytes(content)
    assert replay(spec(), tmp_path / "run.jsonl").totals["turns"] == 1


def test_work_before_the_first_user_message_is_never_dropped():
    history = [*runs.synthetic("openai-chat", 3), {"role": "user", "content": "Go on."}]
    with pytest.raises(InputError, match="Give the input 'task'"):
        replay(spec(), history)
    assert replay(spec(), history, {"task": runs.TASK}).totals["turns"] == 4


WRAPPERS = {
    "claude code": lambda message: {"type": message["role"], "message": message},
    "codex": lambda message: {"type": "response_item", "payload": {"type": "message", **message}},
    "pi": lambda message: {"type": "message", "message": message},
    "plain": lambda message: message,
}


@pytest.mark.parametrize("agent", WRAPPERS)
@pytest.mark.parametrize("role", ["user", "assistant"])
@pytest.mark.parametrize(
    "lost", [{}, {"content": None}, {"content": [{"type": "text", "text": None}]}, {"content": [{"type": "text"}]}]
)
def test_a_line_whose_text_is_null_or_missing_is_named_as_damage(agent, role, lost, tmp_path, capsys):
    said = [{"role": ("user", "assistant")[n % 2], "content": f"The port is {8000 + n}."} for n in range(4)]
    said.insert(2, {"role": role, **lost})
    path = tmp_path / "run.jsonl"
    path.write_text("\n" + "".join(json.dumps(WRAPPERS[agent](message)) + "\n" for message in said))
    note = "Line 4 is damaged: the text of its message is null or missing."

    assert main(["handover", str(path)]) == 0
    assert capsys.readouterr().err == f"{note}\n"
    assert note in replay(spec(), path).notes


def test_a_list_names_its_damaged_entry_but_not_a_reply_that_only_calls_tools():
    call = {"id": "call_1", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "List the files."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "a.py"},
        {"role": "user", "content": None},
        {"role": "assistant", "content": "There is one."},
    ]

    damage = [note for note in replay(spec(), messages).notes if "damaged" in note]

    assert damage == ["Entry 4 is damaged: the text of its message is null or missing."]
