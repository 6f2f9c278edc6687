"""`show` keeps up with the schema."""

import json

import jsonschema
import pytest
import yaml

from assembler import assemble
from assembler.cli import main
from assembler.spec import check_spec
from assembler.spec.loading.shape import schema_text
from assembler.spec.resolved import resolved, without_unset

SCHEMA = json.loads(schema_text())
# These say what a spec holds, or only mean something beside another key. Every other key has a default to show.
WITHOUT_DEFAULT = {
    *("extends", "tier.inherit", "cache.ttl", "tools.file", "tier.every"),
    *("entry.text", "entry.template", "entry.file", "entry.memory", "entry.examples", "entry.when", "entry.each"),
}
TIERS = ("system", "task", "skills", "retrieved", "background")
SPARSE = {
    "version": 1,
    "model": "gpt-5.4",
    "tools": {"input": "tools", "search": True},
    "tiers": {name: {"content": [{"input": name}]} for name in TIERS} | {"history": {"input": "messages"}},
}


def keys_of(schema):
    return set(schema["properties"])


def test_every_key_with_a_default_is_shown():
    shown = resolved(check_spec(SPARSE | {"log": "calls.jsonl"}))
    top = SCHEMA["properties"]
    tiers = top["tiers"]["properties"]
    history = shown["tiers"]["history"]
    sections = [
        ("", SCHEMA, shown),
        ("cache.", top["cache"], {}),
        ("log.", top["log"], shown["log"]),
        ("tools.", top["tools"], shown["tools"]),
        ("budget.", SCHEMA["definitions"]["budget"], history["budget"]),
        ("tool_results.", tiers["history"]["properties"]["tool_results"], history["tool_results"]),
        ("entry.", SCHEMA["definitions"]["content"]["items"], shown["tiers"]["background"]["content"][0]),
        *(("tier.", tiers[name], shown["tiers"][name]) for name in tiers),
    ]
    omitted = {prefix + key for prefix, schema, data in sections for key in keys_of(schema) - set(data)}
    assert omitted == WITHOUT_DEFAULT


@pytest.mark.parametrize("tier", TIERS)
def test_the_defaults_that_are_shown_change_nothing(tier):
    entries = [{"input": tier}, {"input": "pinned", "pin": True}, {"text": "A fixed line."}]
    if tier in ("skills", "background"):
        entries.append({"examples": [{"user": "Hi.", "assistant": "Hello."}]})
    spec = SPARSE | {"tiers": SPARSE["tiers"] | {tier: {"content": entries}}}
    inputs = {name: f"The {name} text." for name in (*TIERS, "pinned")}
    inputs |= {"tools": [{"name": "look"}], "messages": [{"role": "user", "content": "Go on."}]}
    shown = without_unset(resolved(check_spec(spec)))
    jsonschema.validate(shown, SCHEMA)
    assert assemble(shown, inputs).request == assemble(spec, inputs).request
    assert without_unset(resolved(check_spec(shown))) == shown


def test_a_default_that_no_value_can_state_is_a_comment(tmp_path, capsys):
    path = tmp_path / "a.yaml"
    path.write_text(yaml.safe_dump(SPARSE | {"tiers": SPARSE["tiers"] | {"skills": {}}}))
    assert main(["show", str(path)]) == 0
    text = capsys.readouterr().out
    assert "      # top_k: no limit\n" in text
    assert "    # query: the user's latest words, with the turn before\n" in text
    assert main(["show", str(path), "--json"]) == 0
    assert yaml.safe_load(text) == json.loads(capsys.readouterr().out)


def test_what_is_written_is_not_replaced_by_a_default():
    entry = {"input": "notes", "budget": "10%", "top_k": 3, "min_score": 0, "position": "last"}
    retrieved = {"query": "{{ task }}", "position": "first", "budget": "2k"}
    history = {"input": "messages", "recall": "1k", "pin": ["^Rule"]}
    tools = {"input": "tools", "search": True, "always": ["look"]}
    tiers = {"background": {"content": [entry]}, "retrieved": retrieved, "history": history}
    shown = resolved(check_spec(SPARSE | {"tools": tools, "tiers": tiers}))
    assert entry.items() <= shown["tiers"]["background"]["content"][0].items()
    assert retrieved.items() <= shown["tiers"]["retrieved"].items()
    assert history.items() <= shown["tiers"]["history"].items()
    assert tools.items() <= shown["tools"].items()
