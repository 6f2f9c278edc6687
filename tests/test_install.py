"""The package as users get it: installed outside the checkout, with no network."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT

NO_NETWORK = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(f"the network was used: {arguments}")
sys.addaudithook(refuse)
"""
CALL = """
import assembler, importlib.resources, json
context = assembler.assemble({"version": 1, "model": "gpt-4o", "tiers": {"task": {"content": [{"text": "Hi."}]}}})
print(json.dumps([assembler.__file__, (importlib.resources.files(assembler) / "py.typed").is_file(), context.tokens]))
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_library_and_the_command_work(source, tmp_path):
    package, site = f"git+{ROOT.as_uri()}", tmp_path / "site"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)  # by way of the sdist
        (package,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, package)
    (site / "sitecustomize.py").write_text(NO_NETWORK)
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site), "TIKTOKEN_CACHE_DIR": str(tmp_path)}}

    assert json.loads(run(sys.executable, "-c", CALL, **outside)) == [str(site / "assembler/__init__.py"), True, 9]
    command = site / "bin" / "assembler"
    run(command, "validate", "--strict", **outside)
    assert json.loads(run(command, "schema", **outside)) == json.loads((ROOT / "schemas/spec.schema.json").read_text())
    assert "shed" in run(command, "explain", "specs/support.context.yaml", "specs/support/inputs.yaml", **outside)
