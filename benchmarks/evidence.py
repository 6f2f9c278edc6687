"""The share of the facts that a reader needs which each library's request still holds."""

import importlib
import json

from assembler import assemble
from benchmarks import loops, peers
from benchmarks.timing import row, table
from benchmarks.tools import rankers

DATA = loops.SHARED / "data"
HISTORY_SETS = ("handover", "sessions", "chat")
RESULT_SETS = ("logs", "records")


class LangChain:
    """One of LangChain's ways to trim, as the scorer calls it. It keeps the system text and any task."""

    def __init__(self, trim):
        self.trim = trim
        self.tokens = peers.remembering()

    def history(self, messages, window, has_task):
        objects = peers.as_langchain(messages)
        kept = self.trim(objects, int(window * 0.8), self.tokens, opening=1 + has_task)
        return [messages[each.additional_kwargs["place"]] | {"content": each.content} for each in kept]


class ToolSearch:
    """Our search of a catalogue, as the scorer calls it, with a `rank` or without."""

    def __init__(self, rank):
        self.rank = rank

    def tools(self, question, tools):
        spec = {"version": 1, "model": "gpt-4o", "tiers": {"history": {"input": "messages"}}}
        spec["tools"] = {"input": "tools", "budget": 4000, "search": True}
        inputs = {"tools": tools, "messages": [{"role": "user", "content": question}]}
        return assemble(spec, inputs, rank=self.rank).search_tools(question, limit=10)


class Tally:
    """The facts kept and the requests broken, over any number of cases."""

    def __init__(self):
        self.needed = 0
        self.kept = 0
        self.broken = 0

    def add(self, scorer, fitter, paths, probes=slice(None)):
        for path in paths:
            case = json.loads(path.read_bytes())
            for probe in case["probes"][probes]:
                for request in scorer.requests(case, probe, fitter, DATA):
                    shown = scorer.squeezed(request or "")
                    self.needed += len(probe["facts"])
                    self.kept += sum(scorer.is_kept(fact, shown) for fact in probe["facts"])
                    self.broken += request is None


def cases(name):
    return sorted((DATA / "evidence" / name).glob("*.json"))


def scored(scorer, fitter, sets):
    tallies = {name: Tally() for name in sets}
    for name, tally in tallies.items():
        tally.add(scorer, fitter, cases(name))
    return tallies


def show(label, tallies, sets):
    shares = [f"{tallies[name].kept / tallies[name].needed:.1%}" for name in sets]
    row(label, *shares, sum(tally.broken for tally in tallies.values()))


def history(scorer):
    fitters = {
        "LangChain `trim_messages`": LangChain(peers.langchain),
        "LangChain tool clearing, then trim": LangChain(peers.langchain_clearing),
        "**context-assembler**": scorer.Library(),
    }
    table("Facts kept from history", "Library", *HISTORY_SETS, "Broken requests")
    for label, fitter in fitters.items():
        show(label, scored(scorer, fitter, HISTORY_SETS), HISTORY_SETS)
    print("\nThe facts of handover and sessions are model-labelled.")


def results(scorer):
    table("Facts kept from one capped tool result", "Library", *RESULT_SETS, "Broken requests")
    show("**context-assembler**", scored(scorer, scorer.Library(), RESULT_SETS), RESULT_SETS)


def tools(scorer):
    parts = {"All questions": slice(None), "Working half": slice(0, None, 2), "Held-out half": slice(1, None, 2)}
    available = rankers()
    table("Needed tools among the first ten found", "Ranker", *parts)
    for label, rank in available.items():
        shares = []
        for probes in parts.values():
            tally = Tally()
            tally.add(scorer, ToolSearch(rank), cases("tools"), probes)
            shares.append(f"{tally.kept / tally.needed:.1%}")
        row(label, *shares)


def main():
    """Prints a table for each kind of content. `loops.scorer` has put the scorer's folder on the path."""
    scorer = importlib.import_module("evidence")
    history(scorer)
    results(scorer)
    tools(scorer)
