"""The time of each feature through each interface: the five APIs, the three adapters and the command."""

import json
import tempfile
from functools import partial
from pathlib import Path

from assembler import assemble, compile_spec, count_tokens, decompose
from benchmarks import turns, workloads
from benchmarks.callers import CALLERS, WINDOW
from benchmarks.speed import BIN, ROOT
from benchmarks.timing import figure, fresh, milliseconds, process, row, table

ROUNDS = (10, workloads.LONG_RUN)  # about 5k and 200k tokens
STEPPING_ROUNDS = (80, workloads.LONG_RUN)  # the turns watched start at about 35k tokens, and at 200k
CATALOGUES = (100, 1000)


def first_and_later(caller, rounds):
    """A first call on a history, and the median of the twenty turns after it."""
    first = fresh(caller.call, lambda: caller.converted(workloads.history(rounds)), times=5)
    histories = turns.last_turns(caller, workloads.history(rounds + 21), 21)
    caller.call(next(histories))
    return first, milliseconds(caller.call, histories)


def plain_turns():
    headings = ["5k tokens: first call", "Later turns", "200k tokens: first call", "Later turns"]
    table("An agent's turn", "Through", *headings)
    for name, make_caller in CALLERS.items():
        times = []
        for rounds in ROUNDS:
            times += first_and_later(make_caller(), rounds)
        row(name, *map(figure, times))


def steps_and_recall():
    kinds = ["a step", "a step and the first recall", "a later recall"]
    headings = [f"{size} tokens: {kind}" for size in ("From 35k", "From 200k") for kind in kinds]
    table("Steps and recall", "Through", *headings)
    for name, make_caller in CALLERS.items():
        times = []
        for rounds in STEPPING_ROUNDS:
            agent = turns.of_agent(make_caller(), rounds)
            dialogue = turns.of_dialogue(make_caller(), rounds)
            times += [agent["step"], dialogue["first"], dialogue["later"]]
        row(name, *map(figure, times))


def tool_search():
    kinds = ["first call", "a turn after a search", "another turn"]
    headings = [f"{tools:,} tools: {kind}" for tools in CATALOGUES for kind in kinds]
    table("A turn with tool search", "Through", *headings)
    for name, make_caller in CALLERS.items():
        if not make_caller().searches_tools:
            continue
        times = []
        for tools in CATALOGUES:
            search = turns.of_search(make_caller, tools)
            times += [search["first"], search["loads"], search["plain"]]
        row(name, *map(figure, times))
    print("\nThe OpenAI Agents SDK does not let an adapter leave tools out, so it has no row.")


def _context(rounds):
    return assemble(workloads.spec(WINDOW), {"messages": workloads.history(rounds)})


def _two_contexts(rounds):
    return _context(rounds), _context(rounds)


def _long_task(rounds):
    text = "\n\n".join(message["content"] for message in workloads.history(rounds))
    return workloads.spec(WINDOW), {"task": text}


def _count(messages):
    return count_tokens({"messages": messages}, api="openai-chat", model="gpt-4o")


# Each is a call, and what makes its argument from a number of rounds.
FUNCTIONS = {
    "`count_tokens`": (_count, workloads.history),
    "`decompose`": (lambda arguments: decompose(*arguments, over="task"), _long_task),
    "`context.fetch`, by query": (lambda context: context.fetch("messages", query="closed file"), _context),
    "`context.fetch`, by page": (lambda context: context.fetch("messages", page=2), _context),
    "`context.find`": (lambda context: context.find("closed file"), _context),
    "`context.diff`": (lambda pair: pair[0].diff(pair[1]), _two_contexts),
}


def functions():
    table("Other calls", "Call", "5k tokens", "200k tokens")
    for name, (call, make) in FUNCTIONS.items():
        times = [fresh(call, partial(make, rounds), times=3) for rounds in ROUNDS]
        row(name, *map(figure, times))


def _write_run(folder, spec, rounds):
    """A run's inputs, and the log of its turns."""
    inputs = {"task": workloads.TASK, "messages": workloads.history(rounds)}
    folder.mkdir()
    (folder / "run.json").write_text(json.dumps(inputs))
    logged = compile_spec(spec, log=str(folder / "log.jsonl"), window=WINDOW)
    for turn in workloads.turns(inputs["messages"]):
        assemble(logged, inputs | {"messages": turn})


def commands():
    table("The command, start-up included", "Command", "5k tokens", "200k tokens")
    spec = ROOT / "specs/agent.context.yaml"
    window = ["--with", "window=32k"]
    lines = {
        "render": ["render", spec, "run.json", *window],
        "explain --html": ["explain", spec, "run.json", *window, "--html", "page.html"],
        "why": ["why", "closed file", spec, "run.json", *window],
        "diff": ["diff", "run.json", "run.json", "--spec", spec, *window],
        "replay, with two specs": ["replay", spec, "run.json", *window],
        "stats, on a line a turn": ["stats", "log.jsonl"],
    }
    with tempfile.TemporaryDirectory() as root:
        folders = {rounds: Path(root, str(rounds)) for rounds in ROUNDS}
        for rounds, folder in folders.items():
            _write_run(folder, spec, rounds)
        for name, words in lines.items():
            times = [process(BIN / "assembler", *words, times=3, cwd=folder) for folder in folders.values()]
            row(name, *map(figure, times))


def main():
    plain_turns()
    steps_and_recall()
    tool_search()
    functions()
    commands()
