import json
import logging
import multiprocessing
from contextlib import suppress
from pathlib import Path

import pytest

from assembler import ContextOverflowError, InputError, assemble
from assembler.debug.logs.reading import Log
from assembler.inspect import stats
from tests.support.samples import prose, spec

SECRET = "the vault code is 7-7-1"
RELEASED = Path(__file__).with_name("released")  # a log that commit 0f1a013 wrote, and the stats that it gave


def call(path, task="Go.", **log):
    inputs = {"task": task, "retrieved": [f"{SECRET}. {prose(300, n)}" for n in range(5)]}
    with suppress(ContextOverflowError):
        return assemble(spec(1000, name="demo", log={"path": str(path), **log}), inputs)


def test_each_call_that_sheds_emits_one_record_with_the_details(tmp_path, caplog):
    caplog.set_level(logging.INFO, logger="assembler")
    context = call(tmp_path / "log.jsonl")
    [record] = caplog.records
    assert (record.name, record.levelno, record.shed) == ("assembler", logging.INFO, context.shed)
    assert SECRET not in record.getMessage()


@pytest.mark.parametrize("content", [False, True])
def test_a_line_holds_content_only_when_the_spec_asks(tmp_path, content):
    context = call(path := tmp_path / "new" / "log.jsonl", SECRET, content=content)
    [(_, record)] = Log(path)
    assert (record["version"], record["tokens"], len(record["shed"])) == (1, context.tokens, len(context.shed))
    assert (SECRET in path.read_text()) == content


def test_several_processes_write_whole_lines(tmp_path):
    path = tmp_path / "log.jsonl"
    code = f"from tests.debug.test_log import call\nfor _ in range(25): call({str(path)!r}, content=True)"
    writers = [multiprocessing.get_context("spawn").Process(target=exec, args=(code, {})) for _ in range(3)]
    for action in ("start", "join"):
        for writer in writers:
            getattr(writer, action)()
    assert len([json.loads(line) for line in path.read_bytes().splitlines()]) == 75


def test_a_line_that_a_killed_writer_tore_costs_no_other(tmp_path):
    call(path := tmp_path / "log.jsonl")
    path.write_bytes(path.read_bytes() + path.read_bytes()[:200] + "é".encode()[:1])
    assert stats(path)["skipped"] == [2]
    call(path)
    assert [line for line, _ in Log(path)] == [1, 3]


def test_a_log_that_cannot_be_written_is_reported_and_the_request_is_kept(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert call(tmp_path / "file" / "log.jsonl").request
    assert "could not be written" in caplog.records[-1].getMessage()


def test_stats_counts_overflows_and_names_the_input_to_split(tmp_path):
    path = tmp_path / "log.jsonl"
    for task in ["Go.", *[prose(2000)] * 4]:
        call(path, task)
    [summary] = stats(path)["specs"]
    assert (summary["spec"], summary["calls"], summary["overflows"][0]["calls"]) == ("demo", 5, 4)
    assert summary["most_shed"][0]["id"] == "retrieved[*]"
    assert summary["advice"]["decompose"] == "task"


def test_stats_gives_no_advice_when_only_documents_are_shed(tmp_path):
    path = tmp_path / "log.jsonl"
    for _ in range(4):
        assert call(path).shed
    [summary] = stats(path)["specs"]
    assert summary["advice"] is None


def test_a_log_from_a_later_release_or_of_something_else_is_refused(tmp_path):
    for text, remedy in (('{"version": 3, "spec": "demo"}', "Upgrade"), ("INFO started", "holds no record")):
        (path := tmp_path / "log.jsonl").write_text(text)
        with pytest.raises(InputError, match=remedy):
            stats(path)


def test_an_overflow_is_logged_with_its_scope(tmp_path):
    path = tmp_path / "log.jsonl"
    call(path, prose(2000))
    assert json.loads(path.read_text())["overflow"]["scope"] == "request"


def test_a_log_of_the_first_release_gives_the_stats_that_it_gave_then():
    report = stats(RELEASED / "log.jsonl")
    assert report.pop("labels") == {}
    for summary in report["specs"]:
        assert summary.pop("library_versions") == {"before 0.3.0": summary["calls"]}
        cost = summary.pop("cost")
        assert cost["cache_unknown"] == cost["requests"]
    assert report == json.loads((RELEASED / "stats.json").read_text())


def test_a_log_of_the_first_release_opens_whole_with_the_keys_that_it_lacks():
    path = RELEASED / "log.jsonl"
    shedding, *overflows = [record for _, record in Log(path)]
    scopes = {record["spec"]: record["overflow"]["scope"] for record in overflows}
    assert scopes == {"request": "request", "tier": "task", "input": "input", "tools": "tools"}

    written = json.loads(path.read_text().splitlines()[0])
    assert written["shed"]
    assert shedding == {**written, "shed": [{**shed, "code": "", "refers_to": ""} for shed in written["shed"]]}


@pytest.mark.parametrize("code", ["unused-result", "superseded-result", "old-reasoning"])
def test_a_log_with_a_code_that_is_no_longer_written_still_opens(tmp_path, code):
    call(path := tmp_path / "log.jsonl")
    expected = stats(path)
    line = json.loads(path.read_text())
    line["shed"][0]["code"] = code
    path.write_text(json.dumps(line) + "\n")
    [(_, record)] = Log(path)
    assert record["shed"] == line["shed"]
    assert stats(path).keys() == expected.keys()
