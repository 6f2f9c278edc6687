"""The README and the manual are run: their Python, their specs and their commands."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from assembler import compile_spec
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "page"}
    for fence, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file := re.fullmatch(r'\w+ title="(\S+\.\w+)"', fence):  # a file that later blocks use
            Path(file[1]).write_text(code, encoding="utf-8")
        if fence.startswith("python"):
            program = compile(code, str(page), "exec")
            if "not run" not in fence:
                exec(program, names)
        elif fence.startswith("yaml") and re.match(r"(#.*\n)*version:", code):
            Path("block.yaml").write_text(code, encoding="utf-8")
            compile_spec("block.yaml")
        elif fence == "console":
            for command in re.findall(r"^\$ (assembler (?:.*\\\n)*.*)", code, re.MULTILINE):
                done = subprocess.run(command, shell=True, capture_output=True, text=True)
                assert done.returncode == 0, f"{command}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_spec_reference_has_the_schemas_keys_and_no_others():
    def keys(node):
        children = node.values() if isinstance(node, dict) else ()
        return {*(node.get("properties", ()) if children else ()), *(key for child in children for key in keys(child))}

    rows = re.findall(r"^\| `(?:\w+\.)?(\w+)` \|", (ROOT / "docs/spec.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(rows) == keys(json.loads((ROOT / "schemas/spec.schema.json").read_bytes()))
