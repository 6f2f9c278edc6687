"""The time of a search over a large catalogue of tools, with each ranker."""

import statistics

from assembler import AssemblerError, assemble
from assembler.embeddings import HybridRanker
from benchmarks import workloads
from benchmarks.timing import elapsed, figure, row, table

TOOLS = 5000


def rankers():
    """The default, and `HybridRanker` if its model can be loaded."""
    try:
        return {"The default": None, "`HybridRanker`": HybridRanker()}
    except AssemblerError as error:
        print(f"\n{error}")
        return {"The default": None}


def searches(tools, rank):
    """The `first` call with a new catalogue, and then `context.search_tools` with a `short` query and a `long` one."""
    spec = workloads.spec(32_000, tools={"input": "tools", "budget": 4000, "search": True})
    messages = [{"role": "user", "content": workloads.TASK}]

    def call(catalogue):
        return assemble(spec, {"tools": catalogue, "messages": messages}, rank=rank)

    call(workloads.catalogue(100))  # to load what is loaded once
    catalogue = workloads.catalogue(tools)
    figures = {"first": elapsed(call, catalogue)}
    context = call(catalogue)
    draw = workloads.Draw()
    for name, words in {"short": 5, "long": 30}.items():
        # Answers are remembered, so no query is asked twice.
        queries = dict.fromkeys(draw.words(words) for _ in range(5))
        figures[name] = statistics.median(elapsed(context.search_tools, query) for query in queries)
    return figures


def main():
    available = rankers()
    headings = ["The first call, which counts and indexes them", "A new query of 5 words", "Of 30 words"]
    table(f"A search over {TOOLS:,} tools", "Ranker", *headings)
    for name, rank in available.items():
        row(name, *map(figure, searches(TOOLS, rank).values()))
