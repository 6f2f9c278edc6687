"""The slow moments of a long run: a step, a handover, a compaction and a replay."""

import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

from assembler import assemble, handover
from benchmarks import loops, peers, workloads
from benchmarks.speed import BIN, CLIFF_THRESHOLD, ROOT
from benchmarks.timing import command, elapsed, figure, fresh, row, table
from benchmarks.windows import with_cliff

ROUNDS = (25, workloads.LONG_RUN)  # about 10k and 200k tokens
_STEPS_TIMED = 3
_LARGE_MODEL = "gpt-4.1"


def recorded_turns():
    """Each run goes to every library in turn, so that a change in the machine's load reaches them all."""
    spec = workloads.spec(64_000)
    table("Long recorded runs at 64k", "Library", "Median turn", "A run's slowest turn: median", "Worst")
    times = {}
    for path in sorted((loops.SHARED / "data" / "long").glob("*.json")):
        run = json.loads(path.read_bytes())["messages"]
        ends = [len(turn) for turn in workloads.turns(run) if len(turn) > 1]
        trim = partial(peers.langchain, limit=spec.trigger, tokens=peers.remembering())
        libraries = {
            "**context-assembler**": (partial(_assemble, spec), run),
            "CliffCompaction": (with_cliff(spec.window, CLIFF_THRESHOLD), run),
            "LangChain, memoised": (trim, peers.as_langchain(run)),
        }
        for name, (call, messages) in libraries.items():
            times.setdefault(name, []).append([elapsed(call, messages[:end]) for end in ends])
    for name, runs in times.items():
        usual = statistics.median(time for run in runs for time in run)
        slowest = [max(run) for run in runs]
        row(name, figure(usual), figure(statistics.median(slowest)), figure(max(slowest)))


def _assemble(spec, messages):
    return assemble(spec, {"messages": messages})


def late_step():
    spec = workloads.spec(200_000, model=_LARGE_MODEL)
    messages = workloads.history(3500)
    contexts = [_assemble(spec, messages[:4000])]
    steps = []
    for end in range(4002, len(messages), 2):
        time = elapsed(lambda history: contexts.append(_assemble(spec, history)), messages[:end])
        if contexts.pop(0).step < contexts[0].step:
            steps.append(time)
        if len(steps) == _STEPS_TIMED:
            break
    print(f"\nA step after 2,000 turns at 200k takes {figure(statistics.median(steps))}.")


def _handover(rounds):
    return fresh(partial(handover, max_tokens=2500), partial(workloads.history, rounds), times=5)


def _compaction(rounds):
    """The history has been read and fits the window, so only `compact` makes it step."""
    spec = workloads.spec(400_000, model=_LARGE_MODEL)

    def make():
        messages = workloads.history(rounds)
        _assemble(spec, messages)
        return [*messages, {"role": "user", "content": "Now write the tests.", "compact": True}]

    return fresh(partial(_assemble, spec), make, times=5)


def _replay(rounds):
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run.json")
        run.write_text(json.dumps({"task": workloads.TASK, "messages": workloads.history(rounds)}))
        spec = ROOT / "specs/agent.context.yaml"
        return fresh(*command(BIN / "assembler", "replay", spec, run, "--with", "window=32k"), times=3)


def main(recorded):
    if recorded:
        recorded_turns()
    late_step()
    table("By the length of a run", "Work", *(f"{rounds} turns" for rounds in ROUNDS))
    works = {"`handover`": _handover, "A turn with `compact`": _compaction, "`assembler replay`, two specs": _replay}
    for name, work in works.items():
        row(name, *(figure(work(rounds)) for rounds in ROUNDS))
