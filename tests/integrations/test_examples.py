import json
import os
import pickle
import runpy
import subprocess
import sys

import pytest
import yaml

from assembler import AssemblerError, assemble, compile_spec
from tests.conftest import ROOT
from tests.support.samples import loop, prose, spec
from tests.support.server import KEY, Reply, Server


def example(name, *arguments, folder=None, **environment):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("name", ["anthropic_loop.py", "openai_loop.py"])
def test_a_bare_sdk_loop_summarises_fetches_and_checks_usage(tmp_path, name):
    for number in range(30):
        (tmp_path / f"{number}.md").write_text(f"Mark {number}.\n{prose(900, number)}")
    calls = [("read", {"path": f"{number}.md"}) for number in range(30)] + [("fetch_context", {"id": "messages[1]"})]

    def script(body):
        return "Notes by a model." if "tools" not in body else Reply(calls=[calls.pop(0)]) if calls else "Found it."

    with Server(script, strict=True) as server:
        addresses = {"ANTHROPIC_BASE_URL": server.url, "OPENAI_BASE_URL": f"{server.url}/v1", "no_proxy": "127.0.0.1"}
        done = example(name, "Where?", folder=tmp_path, ANTHROPIC_API_KEY=KEY, OPENAI_API_KEY=KEY, **addresses)
    last = server.received[-1].body["messages"]
    assert done.stdout == "Found it.\n"
    assert done.stderr.count("prompt tokens, counted as") == 32
    assert "Notes by a model." in str(last) and "Mark 0." in str(last[-1])


def test_a_dask_cluster_gives_the_requests_of_one_process():
    questions = runpy.run_path(str(ROOT / "examples/dask_batch.py"))["QUESTIONS"]
    documents = yaml.safe_load((ROOT / "specs/qa/inputs.yaml").read_bytes())["documents"]
    contexts = [assemble(ROOT / "specs/qa.context.yaml", {"question": q, "documents": documents}) for q in questions]
    assert example("dask_batch.py").stdout.splitlines() == [json.dumps(each.request) for each in contexts]


def test_specs_contexts_and_errors_pickle():
    compiled, inputs = compile_spec(spec()), {"task": "Go.", "messages": loop(60)}
    context = assemble(compiled, inputs)
    assert assemble(pickle.loads(pickle.dumps(compiled)), inputs).request == context.request
    copy = pickle.loads(pickle.dumps(context))
    assert (copy.to_dict(content=True), copy.fetch("messages[1]")) == (
        context.to_dict(content=True),
        context.fetch("messages[1]"),
    )
    for arguments in ((spec(threshold=80),), (compiled, {"tsak": 1}), (compiled, {"task": prose(9000)})):
        with pytest.raises(AssemblerError) as raised:
            assemble(*arguments)
        error = pickle.loads(pickle.dumps(raised.value))
        assert (type(error), str(error), vars(error)) == (raised.type, str(raised.value), vars(raised.value))
