"""A path or a mapping is compiled once, and every change is seen."""

import gc
import json
import os
import time
import tracemalloc
from pathlib import Path

import pytest

from assembler import caches
from assembler.errors import SpecError
from assembler.spec import compile_spec, current_spec
from assembler.spec.loading import snapshot


@pytest.fixture(params=["fresh", "settled", "coarse clock"])
def project(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("docs/old").mkdir(parents=True)
    Path("docs/old/a.md").write_text("one")
    Path("base.yaml").write_text("version: 1\nmodel: azure/gpt-4o\nwindow: 8000")
    Path("spec.yaml").write_text("extends: base.yaml\ntiers: {background: {content: [file: docs/**/*.md]}}")
    if request.param == "settled":
        monkeypatch.setattr(snapshot, "_TICK_NS", 0)
        time.sleep(0.02)  # past the real clock's tick
    if request.param == "coarse clock":
        now, stamp = time.time_ns(), snapshot._stamp
        monkeypatch.setattr(snapshot, "_stamp", lambda path: (now, now, *stamp(path)[2:]))
        monkeypatch.setattr(snapshot, "_TICK_NS", 10**12)
    assert current_spec("spec.yaml") is current_spec(Path("spec.yaml"))


def texts():
    return [entry.value for entry in current_spec("spec.yaml").tiers["background"].entries]


def test_an_edit_of_the_same_size_and_time_is_seen(project):
    before = os.stat("docs/old/a.md")
    Path("docs/old/a.md").write_text("two")
    os.utime("docs/old/a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert texts() == ["two"]


def test_an_edit_to_a_base_is_seen(project):
    Path("base.yaml").write_text("version: 1\nmodel: azure/gpt-4o\nwindow: 9000")
    assert current_spec("spec.yaml").window == 9000


@pytest.mark.parametrize("path", ["docs/z.md", "docs/old/z.md", "docs/old/new/z.md"])
def test_a_file_that_joins_or_leaves_a_glob_is_seen(project, path):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("new")
    assert texts() == ["one", "new"]
    Path("docs/old/a.md").unlink()
    assert texts() == ["new"]


def test_a_spec_that_breaks_raises_instead_of_serving_the_old_one(project):
    Path("base.yaml").unlink()
    with pytest.raises(SpecError):
        current_spec("spec.yaml")


def test_a_mapping_changed_in_place_is_compiled_again():
    mapping = {"version": 1, "model": "azure/gpt-4o", "tiers": {}, "request": {"seed": 1}, "tokenizer": lambda text: 1}
    assert current_spec(mapping) is current_spec(mapping)
    mapping["request"]["seed"] = True  # equal in Python, and different JSON
    assert current_spec(mapping).request["seed"] is True
    mapping["tokenizer"] = len
    assert current_spec(mapping).tokenizer is len


def test_a_mappings_paths_follow_the_working_folder(tmp_path, monkeypatch):
    mapping = {"version": 1, "model": "azure/gpt-4o", "tiers": {"system": {"content": [{"file": "p.md"}]}}}
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "p.md").write_text(name)
        monkeypatch.chdir(tmp_path / name)
        assert current_spec(mapping).tiers["system"].entries[0].value == name


def test_a_compiled_spec_passes_through():
    spec = compile_spec({"version": 1, "model": "azure/gpt-4o", "tiers": {}})
    assert current_spec(spec) is spec


@pytest.mark.parametrize(
    "content",
    [
        [{"text": "word " * 20_000}],
        [{"text": f"rule {number}"} for number in range(200)],
        [{"template": "{{ a | upper }} " * 200}],
    ],
    ids=["long text", "many entries", "template"],
)
def test_the_caches_know_what_a_compiled_spec_holds(content):
    mapping = {"version": 1, "model": "azure/gpt-4o", "tiers": {"system": {"content": content}}}
    current_spec(mapping)  # loads the vocabulary and the modules
    caches.clear()
    tracemalloc.start()
    try:
        current_spec(json.loads(json.dumps(mapping)))
        gc.collect()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 0.6 * held < caches.used() < 1.6 * held
