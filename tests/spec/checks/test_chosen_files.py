"""`validate` proves the fit for each file that a path with an input can name."""

import json
from pathlib import Path

import pytest

from assembler import ContextOverflowError, assemble, compile_spec
from assembler.cli import main
from tests.support.samples import prose

SPEC = "a.context.yaml"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASSEMBLER_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def validate(capsys):
    def validate():
        code = main(["validate", "--strict", "--json"])
        report = json.loads(capsys.readouterr().out)
        assert code == bool(report["diagnostics"])
        return report["specs"][0]["fit"] or report["diagnostics"][0]

    return validate


def write_spec(tier="system", name="tenant", **top):
    entry = {"file": "[shops]/{{ " + name + " }}.md", "pin": tier != "system"}
    tiers = {tier: {"content": [entry]}, "task": {"content": [{"text": "Help."}]}}
    spec = {"version": 1, "model": "gpt-5.4", "window": 4000, "cache": False, "tiers": tiers}
    Path(SPEC).write_text(json.dumps(spec | top))
    Path("[shops]").mkdir()


def write_policy(tenant, words):
    Path(f"[shops]/{tenant}.md").write_text(prose(words))


@pytest.mark.parametrize("tier", ["system", "skills", "retrieved", "background"])
def test_the_bound_is_that_of_the_largest_file_and_each_that_overflows_is_named(validate, tier):
    write_spec(tier)
    write_policy("tiny", 10)
    write_policy("fair", 500)
    tokens = assemble(SPEC, {"tenant": "fair"}).tokens
    assert tokens <= validate()["most"] <= tokens + 20

    write_policy("huge", 6000)
    write_policy("vast", 9000)
    message = validate()["message"]
    assert [tenant for tenant in ("tiny", "fair", "huge", "vast") if f"{tenant}.md" in message] == ["huge", "vast"]
    with pytest.raises(ContextOverflowError):
        assemble(SPEC, {"tenant": "huge"})


def test_a_cached_verdict_ends_when_a_file_is_added_edited_or_removed(validate):
    write_spec()
    assert validate()["verdict"] == "unprovable"
    write_policy("acme", 10)
    assert validate()["verdict"] == "fits"
    assert '"fits"' in Path("cache/verdicts.json").read_text()
    write_policy("acme", 6000)
    assert validate()["verdict"] == "may-overflow"
    Path("[shops]/acme.md").unlink()
    assert validate()["verdict"] == "unprovable"


@pytest.mark.parametrize(("name", "verdict"), [("tenant", "fits"), ("tenant | lower", "may-overflow")])
def test_an_enum_rules_out_other_files_unless_its_value_is_changed(validate, name, verdict):
    write_spec(name=name, inputs={"tenant": {"enum": ["acme", "HUGE2"]}})
    write_policy("acme", 10)
    write_policy("huge", 6000)
    assert validate()["verdict"] == verdict


def test_a_file_that_is_not_text_fails_validate_and_stops_no_other_tenant(validate):
    write_spec()
    write_policy("acme", 10)
    Path("[shops]/broken.md").write_bytes(b"\xff")
    assert validate()["code"] == "unreadable-file"
    assert prose(10) in assemble(compile_spec(SPEC), {"tenant": "acme"}).text
