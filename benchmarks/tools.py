"""The time of a search over a large catalogue of tools."""

import random
import re
from pydoc_data.topics import topics

from assembler import assemble
from benchmarks import workloads
from benchmarks.timing import figure, milliseconds, row, table

TOOLS = 5000
VERBS = ["get", "list", "create", "update", "delete", "search"]


class Prose:
    """Runs of words from Python's manual, so that common words are as common as in real text."""

    def __init__(self):
        self.words = re.findall(r"[A-Za-z]{2,}", "\n".join(topics.values()))
        self.random = random.Random(0)

    def take(self, length, separator=" "):
        start = self.random.randrange(len(self.words) - length)
        return separator.join(self.words[start : start + length])


def tool(number, prose):
    properties = {prose.take(2, "_"): {"type": "string", "description": prose.take(10)} for _ in range(3)}
    return {
        "name": f"{VERBS[number % len(VERBS)]}_{prose.take(2, '_')}_{number}",
        "description": prose.take(30),
        "inputSchema": {"type": "object", "properties": properties},
    }


def main():
    prose = Prose()
    spec = workloads.spec(32_000, tools={"input": "tools", "budget": 4000, "search": True})
    inputs = {"tools": [tool(number, prose) for number in range(TOOLS)]}
    inputs["messages"] = [{"role": "user", "content": workloads.TASK}]
    assemble(spec, inputs | {"tools": inputs["tools"][:100]})  # to load what is loaded once

    table(f"A search over {TOOLS:,} tools", "Work", "Time")
    row("The first call, which counts and indexes them", figure(milliseconds(lambda _: assemble(spec, inputs), [None])))
    context = assemble(spec, inputs)
    for length in (5, 30):
        # Answers are remembered, so no query is asked twice.
        queries = dict.fromkeys(prose.take(length) for _ in range(200))
        row(
            f"`context.search_tools`, a new query of {length} words",
            figure(milliseconds(context.search_tools, queries)),
        )
