"""What long coding runs cost at real window sizes, beside two other ways to compact a history."""

import importlib
from contextlib import suppress
from functools import partial

from benchmarks.timing import row, table

WINDOWS = (64_000, 128_000)
TRIGGER = 0.8  # of the window
SUMMARY_TOKENS = 3000
RECENT_MESSAGES = 20
CLIFF_THRESHOLDS = range(80, 0, -5)  # in percent of the window


def with_cliff(window, percent):
    """CliffCompaction's engine, without its proxy. All but its threshold are its defaults."""
    from cliffcompaction.config import Config
    from cliffcompaction.dialects.openai_chat import DIALECT
    from cliffcompaction.engine import Engine

    engine = Engine(Config(threshold_tokens=window * percent // 100))
    return lambda messages: engine.prepare({"messages": messages}, DIALECT).outgoing_body()["messages"]


class SimulatedSummary:
    """Over the trigger, filler of a summary's size replaces all but the latest messages. Writing it costs nothing."""

    def __init__(self, window):
        self.trigger = window * TRIGGER
        self.size = importlib.import_module("longscore").size
        self.summary = []
        self.start = 1  # of the messages that stay, after the system message

    def __call__(self, messages):
        # Fewer messages stay where the latest ones do not fit. A result never stays without its call.
        latest = range(max(self.start + 1, len(messages) - RECENT_MESSAGES), len(messages))
        for start in [place for place in latest if messages[place]["role"] != "tool"]:
            if sum(map(self.size, self.request(messages))) <= self.trigger:
                break
            self.start = start
            self.summary = [{"role": "user", "content": str(start) + " word" * (SUMMARY_TOKENS - 1)}]
        return self.request(messages)

    def request(self, messages):
        return [messages[0], *self.summary, *messages[self.start :]]


def cliff(score):
    """It estimates tokens and has no budget, so it gets the highest threshold at which its requests fit the trigger."""
    for percent in CLIFF_THRESHOLDS:
        with suppress(AssertionError):  # how the scorer refuses a request
            return f"CliffCompaction, threshold at {percent}%", score(partial(with_cliff, percent=percent))
    raise RuntimeError("CliffCompaction's requests are broken at every threshold.")


def summary(score):
    return "A summary, simulated", score(SimulatedSummary)


def ours(score):
    return "**context-assembler**", score()


def main(methods=(cliff, summary, ours)):
    """`loops.scorer` has put the scorer's folder on the path."""
    longscore = importlib.import_module("longscore")
    table("Long runs at real windows", "Window", "Method", "Bill a turn", "Cache misses", "Edits out of view")
    for window in WINDOWS:
        for method in methods:
            label, score = method(partial(longscore.runs, longscore.DATA, window))
            row(f"{window // 1000}k", label, f"{score['bill']:,}", score["misses"], f"{score['blind']:.1%}")
    print(f"\nThe summary is {SUMMARY_TOKENS:,} tokens and the last {RECENT_MESSAGES} messages, written for free.")
