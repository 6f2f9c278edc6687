"""The specs that we ship take inputs of the size that real use brings."""

import json

import pytest
import yaml

from assembler import assemble, compile_spec
from assembler.inspect import replay
from tests.conftest import ROOT
from tests.support import runs
from tests.support.samples import prose

AGENT = ROOT / "specs/agent.context.yaml"


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("agent", {"task": 10_000}),
        ("qa", {"question": 2000}),
        ("review", {"description": 3000, "diff": 40_000}),
        ("support", {"ticket": 800}),
    ],
)
def test_a_spec_takes_long_inputs_whole(name, sizes):
    sample = yaml.safe_load((ROOT / "specs" / name / "inputs.yaml").read_bytes())
    long = {key: prose(size) for key, size in sizes.items()}
    context = assemble(ROOT / f"specs/{name}.context.yaml", sample | long)
    assert all(text in context.text for text in long.values())


def test_the_starter_takes_a_long_goal():
    assert prose(4000) in assemble(ROOT / "assembler/cli/starter.yaml", {"goal": prose(4000)}).text


def test_the_agent_reads_a_long_file_whole():
    file = "".join(f"{number}\tdef rate_{number}(order): return order.total * {number}\n" for number in range(500))
    call = {"id": "c1", "type": "function", "function": {"name": "read_file", "arguments": '{"path": "rates.py"}'}}
    history = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c1", "content": file}]
    assert not assemble(AGENT, {"task": runs.TASK, "messages": history}).shed


def test_the_agent_takes_every_recorded_coding_run(shared):
    spec = compile_spec(AGENT)
    for run in runs.recorded(shared, "*swe*"):
        context = assemble(spec, {"task": run.task, "messages": run.history})
        assert run.task.strip() in context.text, run.name
        assert not context.over_threshold, run.name


def test_the_agent_replays_a_recorded_run_as_it_is(shared):
    path = min((shared / "transcripts").glob("sweagent*"))
    replies = [message for message in json.loads(path.read_bytes())["messages"] if message["role"] == "assistant"]
    totals = replay(AGENT, path).totals
    assert totals["turns"] >= len(replies)
    assert totals["overflows"] == 0
