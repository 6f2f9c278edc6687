"""The README and the manual are run: their Python, their specs and their commands."""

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
                assert done.returncode in (0, 1) and "Traceback" not in done.stderr, f"{command}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
