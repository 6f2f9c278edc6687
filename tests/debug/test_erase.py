"""Erasing one user's calls from a log."""

import gzip
import json
from pathlib import Path

import pytest

from assembler import InputError
from assembler.debug.logs import appending, erasing
from assembler.debug.logs.packing import pack
from assembler.inspect import erase
from tests.debug.test_long_logs import call, read


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


def after_the_first_pass(monkeypatch, action):
    """Act once, when the log has been copied and its lock is about to be taken."""
    lock_of = erasing.lock_of

    def act_and_lock(path):
        monkeypatch.setattr(erasing, "lock_of", lock_of)
        action()
        return lock_of(path)

    monkeypatch.setattr(erasing, "lock_of", act_and_lock)


def test_only_calls_with_all_the_labels_go_and_later_calls_still_read(log):
    kept = []
    for turns in (3, 60, 61):
        call(log, turns, "acme", content=True, user=7)
        kept += [call(log, turns, "acme", content=True, user=8), call(log, turns, "zenith", content=True, user=7)]
    log.chmod(0o640)

    assert erase(log, labels={"tenant": "acme", "user": "7"}) == 3

    kept += [call(log, 62, "acme", content=True, user=user) for user in (7, 8)]
    assert read(log) == kept
    assert log.stat().st_mode & 0o777 == 0o640


def test_blocks_that_an_older_log_shared_across_labels_move_to_the_lines_that_need_them(log, tmp_path):
    calls = [("ada", 200), ("bob", 150), ("bob", 151), ("cy", 170)]
    written = [call(tmp_path / "new.jsonl", turns, content=True, user=user) for user, turns in calls]
    stored = {}
    with log.open("w") as file:
        for record in written:
            line = pack(record, is_stored=stored.__contains__)
            stored |= line["blocks"]
            print(json.dumps(line), file=file)
    assert "Answer 199" in log.read_text()

    erase(log, labels={"user": "ada"})
    assert read(log) == written[1:]
    assert "Answer 199" not in log.read_text()

    erase(log, labels={"user": "bob"})
    assert read(log) == written[3:]


def test_the_first_releases_lines_stay_byte_for_byte(log):
    released = (Path(__file__).parent / "released" / "log.jsonl").read_bytes()
    log.write_bytes(released)
    call(log, 3, user="ada")
    assert erase(log, labels={"user": "ada"}) == 1
    assert log.read_bytes() == released


def test_torn_lines_go(log):
    call(log, 3, "zenith", content=True)
    torn = log.read_bytes()[:-20]
    log.write_bytes(torn)
    kept = call(log, 3)
    log.write_bytes(log.read_bytes() + torn)
    erase(log, labels={"tenant": "zenith"})
    assert b"zenith" not in log.read_bytes()
    assert read(log) == [kept]


@pytest.mark.parametrize("rotate", [None, lambda log: log.rename(f"{log}.1"), lambda log: log.write_text("")])
def test_what_is_appended_during_an_erasure_is_kept_and_a_rotation_is_not_undone(log, monkeypatch, rotate):
    call(log, 60, "zenith")
    kept = [call(log, 60)]

    def append():
        if rotate:
            rotate(log)
            kept.clear()
        call(log, 61, "zenith")
        kept.append(call(log, 61))

    after_the_first_pass(monkeypatch, append)
    assert erase(log, labels={"tenant": "zenith"}) == (1 if rotate else 2)
    assert read(log) == kept


def test_a_link_still_leads_to_the_log(log, tmp_path):
    call(log, 3)
    (link := tmp_path / "link.jsonl").symlink_to(log)
    erase(link, labels={"tenant": "acme"})
    assert link.is_symlink()
    assert log.read_bytes() == b""


@pytest.mark.parametrize(
    ("change", "labels", "message"),
    [
        (bytes, {}, "whose calls"),
        (gzip.compress, {"tenant": "acme"}, "holds no record"),
        (lambda lines: lines + b'{"version":3,"spec":"next"}\n', {"tenant": "acme"}, "Line 2 .* Upgrade"),
    ],
)
def test_a_refused_erasure_changes_nothing(log, change, labels, message):
    call(log, 3)
    before = change(log.read_bytes())
    log.write_bytes(before)
    with pytest.raises(InputError, match=message):
        erase(log, labels=labels)
    assert log.read_bytes() == before
    assert not list(log.parent.glob("*.new"))


def test_a_wrong_path_is_not_taken_for_success(log):
    with pytest.raises(InputError, match="cannot be rewritten"):
        erase(log, labels={"tenant": "acme"})


def test_a_link_to_the_log_shares_its_lock(log, tmp_path, monkeypatch):
    """Otherwise a line that was written during an erasure through the link would go to the file being replaced."""
    monkeypatch.setattr(appending, "_LOCK_SECONDS", 0)
    call(log, 3, "acme")
    (link := tmp_path / "link.jsonl").symlink_to(log)

    with appending.lock_of(str(log)), pytest.raises(InputError, match="Timeout"):
        erase(link, labels={"tenant": "acme"})
