"""Our time beside the peers', on the same inputs in the same run."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from assembler import assemble
from benchmarks import peers, workloads
from benchmarks.timing import figure, fresh, milliseconds, process, row, table
from benchmarks.workloads import SYSTEM, TASK

BIN, ROOT = Path(sys.executable).parent, Path(__file__).resolve().parent.parent
OPENING = peers.opening(SYSTEM, TASK)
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


def compare(work, ours, theirs):
    for peer, time in theirs.items():
        row(work, figure(ours), peer, figure(time), f"{time / ours:.1f}")


def warm_turns(work, runs):
    """Each run is a list of messages that opens with the system prompt and the task."""
    spec = workloads.spec(16_000)
    ends = [[at for at, message in enumerate(run) if message["role"] == "assistant"] for run in runs]

    def each_turn(forms):
        return (form[:end] for form, each in zip(forms, ends, strict=True) for end in each)

    inputs = ({"system": t[0]["content"], "task": t[1]["content"], "messages": t[2:]} for t in each_turn(runs))
    ours, objects = milliseconds(lambda given: assemble(spec, given), inputs), list(map(peers.as_langchain, runs))
    counters = {
        "tiktoken": peers.counter(),
        "tiktoken, memoised": peers.remembering(),
        "character estimate": peers.count_tokens_approximately,
    }
    theirs = {
        f"LangChain, {name}": milliseconds(lambda m, c=counter: peers.langchain(m, spec.trigger, c), each_turn(objects))
        for name, counter in counters.items()
    }
    compare(work, ours, theirs)


def first_call():
    def history():
        return workloads.history(490)

    def with_langchain(counter):
        def make():
            return peers.as_langchain(OPENING + history())

        return fresh(lambda messages: peers.langchain(messages, limit, counter()), make, 21)

    def ours(**rules):
        spec = workloads.spec(32_000, history=rules)
        return fresh(lambda messages: assemble(spec, {"messages": messages}), history, 21)

    limit = workloads.spec(32_000).trigger
    theirs = {
        "LangChain, tiktoken": with_langchain(peers.counter),
        "LangChain, tiktoken, memoised": with_langchain(peers.remembering),
        "prompt-poet": fresh(lambda parts: peers.poet(parts, limit), lambda: peers.as_poet(OPENING + history()), 3),
        "litellm": fresh(lambda messages: peers.lite(messages, limit), lambda: OPENING + history(), 5),
    }
    compare("First call, 200k-token history into 32k", ours(), theirs)
    fastest = min(theirs, key=theirs.get)
    compare("The same with `strategy: window`", ours(strategy="window"), {fastest: theirs[fastest]})


def documents():
    spec = workloads.spec(32_000)

    def make():
        return workloads.documents(200)

    def as_parts():
        ranked = sorted(make(), key=lambda document: document["score"])
        return peers.as_poet(OPENING + [{"role": "user", "content": document["text"]} for document in ranked])

    theirs = {
        "cendor-contextkit": fresh(lambda found: peers.cendor(SYSTEM, TASK, found, spec.trigger), make, 21),
        "ctxbudgeter": fresh(lambda found: peers.budgeter(SYSTEM, TASK, found, spec.trigger), make, 21),
        "prompt-poet": fresh(lambda parts: peers.poet(parts, spec.trigger), as_parts),
    }
    compare(
        "200 unseen documents into 32k", fresh(lambda found: assemble(spec, {"documents": found}), make, 21), theirs
    )


def validation():
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(25):
            shutil.copytree(ROOT / "specs", Path(folder, str(copy)))
        for file in (file for file in Path(folder).rglob("*") if file.suffix in (".md", ".yaml")):
            file.write_text(f"{file.read_text(encoding='utf-8')}\n# {file}\n", encoding="utf-8")  # no two are equal
        specs = sorted(Path(folder).glob("*/*.context.yaml"))
        theirs = process(BIN / "check-jsonschema", "--schemafile", ROOT / "schemas/spec.schema.json", *specs)

        def validate(cache):
            environment = os.environ | {"ASSEMBLER_CACHE_DIR": cache}
            subprocess.run([BIN / "assembler", "validate", *specs], check=True, capture_output=True, env=environment)

        def empty_cache():
            return tempfile.mkdtemp(dir=folder)

        kept_cache = empty_cache()
        first = fresh(validate, empty_cache, 7)
        second = fresh(validate, lambda: kept_cache, 7)
    compare(f"`validate` on {len(specs)} specs, first run", first, {"check-jsonschema": theirs})
    compare("The same, second run", second, {"check-jsonschema": theirs})


def start_up():
    theirs = {"`import langchain_core.messages`": process(sys.executable, "-c", "import langchain_core.messages")}
    compare("`import assembler`", process(sys.executable, "-c", "import assembler"), theirs)
    compare("`assembler --help`", process(BIN / "assembler", "--help"), theirs)
    theirs = process(sys.executable, "-c", "from langchain_core.messages import trim_messages")
    ours = process(sys.executable, "-c", "from assembler import assemble")
    compare("`from assembler import assemble`", ours, {"importing `trim_messages`": theirs})
    theirs = process(sys.executable, "-c", THEIR_SMALL_CALL)
    ours = process(sys.executable, "-c", OUR_SMALL_CALL)
    compare("The import and one small call", ours, {"LangChain, character estimate": theirs})


def main(recorded):
    table("Speed beside the peers", "Work", "Ours", "Peer", "Its time", "Times faster")
    if recorded:
        warm_turns("A warm turn, recorded coding runs", recorded["coding"])
    warm_turns("A warm turn, generated runs", [OPENING + workloads.history(120) for _ in range(4)])
    first_call()
    documents()
    validation()
    start_up()
