"""What long coding runs cost at real window sizes, beside two other ways to compact a history."""

import importlib

from benchmarks import loops
from benchmarks.timing import row, table

WINDOWS = (64_000, 128_000)
TRIGGER = 0.8  # of the window
SUMMARY_TOKENS = 3000
RECENT_MESSAGES = 20


def with_cliff(window):
    """CliffCompaction's engine, without its proxy. Its threshold is our trigger, and the rest are its defaults."""
    from cliffcompaction.config import Config
    from cliffcompaction.dialects.openai_chat import DIALECT
    from cliffcompaction.engine import Engine

    engine = Engine(Config(threshold_tokens=int(window * TRIGGER)))
    return lambda messages: engine.prepare({"messages": messages}, DIALECT).outgoing_body()["messages"]


class SimulatedSummary:
    """Over the trigger, filler of a summary's size replaces all but the latest messages. Writing it costs nothing."""

    def __init__(self, window):
        self.trigger = window * TRIGGER
        self.size = loops.scorer().size
        self.summary = []
        self.start = 1  # of the messages that stay, after the system message

    def __call__(self, messages):
        if sum(map(self.size, self.request(messages))) > self.trigger:
            self.start = max(self.start, len(messages) - RECENT_MESSAGES)
            while messages[self.start]["role"] == "tool":  # a result keeps its call
                self.start -= 1
            self.summary = [{"role": "user", "content": str(self.start) + " word" * (SUMMARY_TOKENS - 1)}]
        return self.request(messages)

    def request(self, messages):
        return [messages[0], *self.summary, *messages[self.start :]]


PEERS = {"CliffCompaction": with_cliff, "A summary, simulated": SimulatedSummary}


def show(fitters):
    longscore = importlib.import_module("longscore")
    table("Long runs at real windows", "Window", "Method", "Bill a turn", "Cache misses", "Edits out of view")
    for window in WINDOWS:
        for label, fitter in fitters.items():
            score = longscore.runs(loops.SHARED / "data", window, fitter)
            row(f"{window // 1000}k", label, f"{score['bill']:,}", score["misses"], f"{score['blind']:.1%}")
    print(f"\nThe summary is {SUMMARY_TOKENS:,} tokens and the last {RECENT_MESSAGES} messages. Its call is not billed.")


def main():
    """`loops.scorer` has put the scorer's folder on the path."""
    show(PEERS | {"**context-assembler**": importlib.import_module("longscore").library})
