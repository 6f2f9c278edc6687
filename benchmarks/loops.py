"""What each library's requests cost, and what they forget, on recorded agent runs."""

import importlib
import sys
from functools import cache
from pathlib import Path

from benchmarks import peers
from benchmarks.timing import row, table

SHARED = Path(__file__).resolve().parents[2] / "shared"


def scorer():
    """The scorer that comes with the public recordings, or None without them."""
    if not (SHARED / "tools" / "loopscore.py").is_file():
        return None
    sys.path.append(str(SHARED / "tools"))
    return importlib.import_module("loopscore")


def everything(window):
    return lambda system, task, history: peers.opening(system, task) + history


def with_langchain(trim):
    def fitter(window):
        tokens = peers.remembering()

        def fit(system, task, history):
            given = peers.opening(system, task) + history
            objects = peers.as_langchain(given)
            kept = trim(objects, int(window * 0.8), tokens)
            originals = [given[message.additional_kwargs["place"]] for message in kept]
            return [original | {"content": each.content} for original, each in zip(originals, kept, strict=True)]

        return fit

    return fitter


def with_poet(window):
    encode = cache(lambda text: peers.encode(text) + [0] * 8)  # it counts no framing, so that is added

    def fit(system, task, history):
        kept = len(peers.poet(peers.as_poet(peers.opening(system, task) + history), int(window * 0.8), encode)) - 2
        start = len(history) - kept
        while start < len(history) and history[start]["role"] == "tool":  # it knows nothing of pairs
            start += 1
        return peers.opening(system, task) + history[start:]

    return fit


def main(loopscore, recorded):
    fitters = {
        "send everything": everything,
        "LangChain `trim_messages`": with_langchain(peers.langchain),
        "LangChain tool clearing, then trim": with_langchain(peers.langchain_clearing),
        "prompt-poet, 50% step": with_poet,
        "**context-assembler**": loopscore.with_assembler,
    }
    table("Cost and loss", "Runs", "Library", "Bill a turn", "Names lost", "Lines lost", "Broken requests")
    for kind, runs in recorded.items():
        for name, fitter in fitters.items():
            score = loopscore.score_runs(runs, fitter, loopscore.WINDOWS[kind])
            lines = f"{score.lines_lost:.1%}" if score.needed[1] >= 100 else ""
            row(kind, name, f"{score.bill_per_turn:,.0f}", f"{score.names_lost:.1%}", lines, score.broken)
