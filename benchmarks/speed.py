"""Our time beside the peers', on the same inputs in the same run."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from assembler import assemble
from benchmarks import peers, workloads
from benchmarks.timing import command, elapsed, figure, row, side_by_side, table
from benchmarks.windows import with_cliff
from benchmarks.workloads import SYSTEM, TASK

BIN, ROOT = Path(sys.executable).parent, Path(__file__).resolve().parent.parent
OPENING = peers.opening(SYSTEM, TASK)
OURS = "context-assembler"
CLIFF_THRESHOLD = 65  # percent of the window, the highest at which its requests fit 64k in the long runs
OUR_SMALL_CALL = """
from assembler import assemble
spec = {"version": 1, "model": "gpt-5.4", "tiers": {"history": {"input": "messages"}}}
assemble(spec, {"messages": [{"role": "user", "content": "Hello."}]})
"""
THEIR_SMALL_CALL = """
from langchain_core.messages import trim_messages
from langchain_core.messages.utils import count_tokens_approximately
trim_messages([{"role": "user", "content": "Hello."}], max_tokens=1000, token_counter=count_tokens_approximately)
"""


def compare(work, times):
    ours = times.pop(OURS)
    for peer, time in times.items():
        row(work, figure(ours), peer, figure(time), f"{time / ours:.1f}")


def warm_turns(work, runs):
    """Each run is a list of messages that opens with the system prompt and the task."""
    spec = workloads.spec(16_000)

    def ours(messages):
        return assemble(
            spec, {"system": messages[0]["content"], "task": messages[1]["content"], "messages": messages[2:]}
        )

    times = {}
    for run in runs:
        objects = peers.as_langchain(run)
        trim = partial(peers.langchain, limit=spec.trigger)
        libraries = {
            OURS: (ours, run),
            "LangChain, tiktoken": (partial(trim, tokens=peers.counter()), objects),
            "LangChain, memoised": (partial(trim, tokens=peers.remembering()), objects),
            "CliffCompaction": (with_cliff(spec.window, CLIFF_THRESHOLD), run),
        }
        ends = [len(turn) for turn in workloads.turns(run)]
        for name, (call, messages) in libraries.items():
            times.setdefault(name, []).extend(elapsed(call, messages[:end]) for end in ends)
    compare(work, {name: statistics.median(each) for name, each in times.items()})


def first_call():
    spec = workloads.spec(32_000)
    history = partial(workloads.history, workloads.LONG_RUN)

    def objects():
        return peers.as_langchain(OPENING + history())

    entrants = {
        OURS: (lambda messages: assemble(spec, {"messages": messages}), history),
        "LangChain, tiktoken": (lambda messages: peers.langchain(messages, spec.trigger, peers.counter()), objects),
        "LangChain, memoised": (lambda messages: peers.langchain(messages, spec.trigger, peers.remembering()), objects),
        "CliffCompaction": (lambda messages: with_cliff(spec.window, CLIFF_THRESHOLD)(OPENING + messages), history),
    }
    compare("A first call, 200k tokens into 32k", side_by_side(entrants, 15))


def documents():
    spec = workloads.spec(32_000)
    make = partial(workloads.documents, 200)
    entrants = {
        OURS: (lambda found: assemble(spec, {"documents": found}), make),
        "cendor-contextkit": (lambda found: peers.cendor(SYSTEM, TASK, found, spec.trigger), make),
        "ctxbudgeter": (lambda found: peers.budgeter(SYSTEM, TASK, found, spec.trigger), make),
    }
    compare("200 unseen documents into 32k", side_by_side(entrants, 15))


def validation():
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(25):
            shutil.copytree(ROOT / "specs", Path(folder, str(copy)))
        for file in (file for file in Path(folder).rglob("*") if file.suffix in (".md", ".yaml")):
            file.write_text(f"{file.read_text(encoding='utf-8')}\n# {file}\n", encoding="utf-8")  # no two are equal
        specs = sorted(Path(folder).glob("*/*.context.yaml"))
        theirs = command(BIN / "check-jsonschema", "--schemafile", ROOT / "schemas/spec.schema.json", *specs)

        def validate(cache):
            environment = os.environ | {"ASSEMBLER_CACHE_DIR": cache}
            subprocess.run([BIN / "assembler", "validate", *specs], check=True, capture_output=True, env=environment)

        def empty_cache():
            return tempfile.mkdtemp(dir=folder)

        kept_cache = empty_cache()
        entrants = {OURS: (validate, empty_cache), "again": (validate, lambda: kept_cache), "check-jsonschema": theirs}
        times = side_by_side(entrants, 5)
    again = times.pop("again")
    compare(f"`validate` on {len(specs)} specs, first run", times)
    compare("The same, second run", times | {OURS: again})


def start_up():
    entrants = {
        OURS: command(sys.executable, "-c", OUR_SMALL_CALL),
        "LangChain, character estimate": command(sys.executable, "-c", THEIR_SMALL_CALL),
    }
    compare("The import and one small call", side_by_side(entrants, 5))


def main(recorded):
    table("Speed beside the peers", "Work", "Ours", "Peer", "Its time", "Times faster")
    if recorded:
        warm_turns("A warm turn, recorded coding runs", recorded["coding"][::4])
    warm_turns("A warm turn, generated runs", [OPENING + workloads.history(120) for _ in range(2)])
    first_call()
    documents()
    validation()
    start_up()
