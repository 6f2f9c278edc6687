import asyncio
import json
from contextlib import suppress

import pytest
from filelock import FileLock

from assembler import ContextOverflowError, InputError, assemble, assemble_async, caches
from assembler.cli import main
from assembler.debug.logs.packing import pack
from assembler.debug.logs.reading import Log
from assembler.inspect import stats
from tests.support.samples import prose, spec


def call(path, turns, tenant="acme", content=False, **labels):
    history = []
    for turn in range(turns):
        history.append({"role": "assistant", "content": f"Answer {turn} for {tenant}. {prose(30, turn)}"})
        history.append({"role": "user", "content": f"Question {turn}"})
    # The number of documents that are shed varies, and with it every later index into `shed`.
    inputs = {"task": "Go.", "messages": history, "retrieved": ["A repeat."] * (turns % 4)}
    logged = spec(2000, log={"path": str(path), "content": content})
    return assemble(logged, inputs, labels={"tenant": tenant, **labels}).to_dict(content=content)


def read(path, line=None):
    return [{key: record[key] for key in record.keys() - {"time", "inputs", "cache"}} for _, record in Log(path, line)]


@pytest.mark.parametrize("content", [False, True])
def test_interleaved_conversations_are_read_back_whole(tmp_path, content):
    path = tmp_path / "log.jsonl"
    written = []
    for turns in range(25, 60):
        written += [call(path, turns, tenant, content) for tenant in ("acme", "zenith")]
        if turns == 45:
            caches.clear()  # This is all that a new process lacks.
    assert {json.loads(line)["version"] for line in path.read_bytes().splitlines()} == {1, 2}
    assert read(path) == written
    assert read(path, line=60) == [written[59]]


@pytest.mark.parametrize("content", [False, True])
def test_the_lines_of_any_one_set_of_labels_are_read_without_the_others(tmp_path, content):
    path = tmp_path / "log.jsonl"
    users = [{}, {"user": "ada"}, {"user": 1}, {"user": "1"}]
    written = [call(path, turns, content=content, **labels) for turns in (60, 61) for labels in users]
    lines = path.read_bytes().splitlines(keepends=True)
    for index in range(len(users)):
        path.write_bytes(b"".join(lines[index :: len(users)]))
        assert read(path) == written[index :: len(users)]


def test_an_older_log_whose_lines_share_blocks_across_labels_is_read_whole(tmp_path):
    written = [call(tmp_path / "new.jsonl", 60, user=user) for user in ("ada", "bob")]
    first = pack(written[0], is_stored=lambda name: False)
    second = pack(written[1], is_stored=lambda name: name in first["blocks"])
    assert second["blocks"] == {}
    (path := tmp_path / "old.jsonl").write_text(f"{json.dumps(first)}\n{json.dumps(second)}\n")
    assert read(path) == written


def test_a_line_does_not_grow_with_the_history(tmp_path):
    def growth(start):
        path = tmp_path / f"{start}.jsonl"
        # History has less room beside a document, and folds differently. Each of the two ways is written once.
        call(path, start)
        call(path, start + 1)
        before = path.stat().st_size
        for turns in range(start + 2, start + 12):
            call(path, turns)
        return path.stat().st_size - before

    assert growth(500) < 2 * growth(50)


@pytest.mark.parametrize("kept_bytes", [None, 0, 5000])
def test_lines_after_a_rotation_or_a_tear_need_nothing_that_was_lost(tmp_path, kept_bytes):
    call(path := tmp_path / "log.jsonl", 60)
    old = path.rename(tmp_path / "log.1")
    if kept_bytes is not None:
        path.write_bytes(old.read_bytes()[:kept_bytes])
    written = [call(path, 61), call(path, 62)]
    assert read(path) == written


def test_a_line_whose_blocks_were_cut_off_is_never_read_in_part(tmp_path):
    path = tmp_path / "log.jsonl"
    for turns in (60, 61):
        call(path, turns)
    path.write_bytes(path.read_bytes().splitlines(keepends=True)[1])
    with pytest.raises(InputError, match="Name the whole log"):
        stats(path)
    written = call(path, 62)
    assert read(path) == [written]
    assert stats(path)["skipped"] == [1]


@pytest.mark.parametrize("task", ["Go.", prose(3000)], ids=["request", "overflow"])
def test_the_event_loop_runs_while_another_writer_has_the_lock(tmp_path, task):
    path = tmp_path / "log.jsonl"

    async def contend():
        with FileLock(tmp_path / ".log.jsonl.lock"):
            waiting = asyncio.create_task(assemble_async(spec(2000, log=str(path)), {"task": task}))
            await asyncio.sleep(0)
            assert not waiting.done()
        with suppress(ContextOverflowError):
            await waiting

    asyncio.run(contend())
    assert len(read(path)) == 1


def test_stats_and_why_read_only_the_calls_that_have_every_label(tmp_path, capsys):
    path = tmp_path / "log.jsonl"
    for turns, tenant in [(60, "acme"), (60, "zenith"), (61, "acme")]:
        call(path, turns, tenant, content=True, length=turns)

    def run(*command, labels):
        code = main([*command, str(path), "--json", *[f"--label={label}" for label in labels]])
        out, err = capsys.readouterr()
        return err if code else json.loads(out)

    assert run("stats", labels=["tenant=acme"])["specs"][0]["calls"] == 2
    assert [found["line"] for found in run("why", "Question", labels=["tenant=acme", "length=61"])] == [3]
    assert "No call" in run("stats", labels=["tenant=nobody"])
    assert "two values" in run("stats", labels=["tenant=acme", "tenant=zenith"])
