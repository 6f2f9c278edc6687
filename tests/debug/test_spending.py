"""What `stats` says that a log's calls cost, and which release made them."""

import json
import tomllib

import pytest

from assembler import assemble
from assembler.cli import main
from assembler.inspect import replay, stats
from tests.conftest import ROOT
from tests.support.samples import assistant, loop, prose, user

CLAUDE = "claude-sonnet-4-6"


def desk(path, model=CLAUDE, **settings):
    tiers = {"system": {"content": [{"text": prose(2500)}]}, "history": {"input": "messages"}}
    return {"version": 1, "name": "desk", "model": model, "window": 12000, "log": str(path), "tiers": tiers, **settings}


def converse(spec, turns, tenant="acme"):
    messages = []
    for turn in range(turns):
        messages.append(user(f"{tenant} asks. {prose(60, turn)}"))
        assemble(spec, {"messages": messages}, labels={"tenant": tenant})
        messages.append(assistant(prose(200, 100 + turn)))
    return messages


def rewrite(path, edit):
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for index, line in enumerate(lines):
        edit(index, line)
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


@pytest.mark.parametrize(("model", "cache"), [(CLAUDE, True), (CLAUDE, "1h"), (CLAUDE, False), ("gpt-5.4", True)])
def test_a_logged_conversation_costs_what_its_replay_does(tmp_path, model, cache):
    spec = desk(path := tmp_path / "log.jsonl", model, cache=cache)
    replayed = replay(spec, converse(spec, 40))
    cost = stats(path)["specs"][0]["cost"]
    assert any(turn.stepped for turn in replayed.turns)
    assert cost["dollars"] == pytest.approx(replayed.totals["dollars"], rel=0.001)
    assert cost["cached"] == pytest.approx(sum(turn.sent.cached for turn in replayed.turns), rel=0.001)


@pytest.mark.parametrize("api", ["anthropic", "bedrock", "openai-chat"])
def test_a_long_loop_costs_what_its_replay_does_though_its_middle_is_skimmed(tmp_path, api):
    model = f"us.anthropic.{CLAUDE}" if api == "bedrock" else CLAUDE
    spec = desk(path := tmp_path / "log.jsonl", model, api=api, window=40_000, cache=True)
    messages = [user("Fix the rounding bug."), *loop(70)]
    replayed = replay(spec, messages)
    for turn in replayed.turns:
        assemble(spec, {"messages": messages[: turn.messages]})
    cached = sum(turn.sent.cached for turn in replayed.turns)
    assert 0 < cached == pytest.approx(stats(path)["specs"][0]["cost"]["cached"], rel=0.001)


def test_tenants_costs_add_up_and_a_filter_changes_none(tmp_path):
    spec = desk(path := tmp_path / "log.jsonl")
    converse(spec, 1, "acme")
    converse(spec, 1, "zenith")
    report = stats(path)
    acme, zenith = report["labels"]["tenant"].values()
    assert acme["cached"] == 0 < zenith["cached"]
    assert acme["dollars"] + zenith["dollars"] == pytest.approx(report["specs"][0]["cost"]["dollars"])
    assert stats(path, labels={"tenant": "zenith"})["specs"][0]["cost"] == zenith


@pytest.mark.parametrize(("cache", "hits"), [(True, False), ("1h", True)])
def test_a_prefix_expires_after_its_lifetime(tmp_path, cache, hits):
    converse(desk(path := tmp_path / "log.jsonl", cache=cache), 2)
    rewrite(path, lambda index, line: line.update(time=f"2026-05-03T10:{index}0:00+00:00"))
    assert bool(stats(path)["specs"][0]["cost"]["cached"]) == hits


def test_an_unknown_price_is_said_and_is_never_zero(tmp_path, capsys):
    converse(desk(path := tmp_path / "log.jsonl"), 1)
    converse(desk(path, "house-model"), 1, "zenith")
    assert stats(path)["labels"]["tenant"]["zenith"]["dollars"] is None
    assert main(["stats", str(path)]) == 0
    shown = capsys.readouterr().out
    assert "+ unknown" in shown and "The price of house-model is unknown." in shown
    assert "$0.0000" not in shown


def test_lines_of_both_older_formats_are_billed_at_the_plain_price(tmp_path):
    converse(desk(path := tmp_path / "log.jsonl"), 40)
    assert {json.loads(line)["version"] for line in path.read_text().splitlines()} == {1, 2}
    rewrite(path, lambda _, line: (line.pop("cache"), line.pop("library_version")))
    cost = stats(path)["specs"][0]["cost"]
    assert (cost["cached"], cost["cache_unknown"]) == (None, 40)
    assert cost["dollars"] == pytest.approx(cost["tokens"] * 3 / 1e6)


def test_a_line_names_the_release_that_wrote_it(tmp_path):
    converse(desk(path := tmp_path / "log.jsonl"), 1)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert json.loads(path.read_text())["library_version"] == version
    assert stats(path)["specs"][0]["library_versions"] == {version: 1}
