"""The time to cut one large tool result of each kind, beside headroom where it has a compressor for that kind."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from assembler.select.cutting import CutRequest, cut
from assembler.tokens.counters import counter_for
from benchmarks import results
from benchmarks.timing import figure, fresh, row, table

CAP = 2000
count = counter_for("o200k_base")


class Kind(NamedTuple):
    make: Callable[[int], str]
    question: str
    arguments: str

    def cut(self, text):
        return cut(text, CutRequest(CAP, count, "id: call_1", self.question, self.arguments))


KINDS = {
    "a log": Kind(results.log, "Why do the tests fail?", '{"command": "pytest -v"}'),
    "JSON": Kind(results.records, "Which closed tickets are about a generator?", '{"project": "core"}'),
    "a table": Kind(results.table, "Which closed tickets are about a generator?", '{"path": "tickets.csv"}'),
    "XML": Kind(results.xml, "Which closed tickets are about a generator?", '{"path": "tickets.xml"}'),
    "source": Kind(results.source, "Where is a closed file reported?", '{"path": "bundle.py"}'),
    "a diff": Kind(results.diff, "What changed in the handling of a closed file?", '{"command": "git diff"}'),
    "HTML": Kind(results.page, "When is a generator closed?", '{"url": "https://example.com/manual"}'),
    "prose": Kind(results.prose, "When is a generator closed?", '{"path": "manual.txt"}'),
}


def headroom():
    """Its compressors that need no model and no download, by kind. Each takes a text and a question."""
    os.environ["HEADROOM_OFFLINE"] = "1"
    os.environ["HEADROOM_TELEMETRY"] = "off"
    os.environ["HEADROOM_STATELESS"] = "1"
    os.environ["HEADROOM_CCR_BACKEND"] = "memory"
    from headroom.config import CCRConfig
    from headroom.transforms.diff_compressor import DiffCompressor, DiffCompressorConfig
    from headroom.transforms.log_compressor import LogCompressor, LogCompressorConfig
    from headroom.transforms.smart_crusher import SmartCrusher
    from headroom.transforms.tabular_ingest import TabularCompressor
    from headroom.transforms.text_crusher import TextCrusher, TextCrusherConfig

    # Its store of originals is off where it can be, so that only the cut is timed.
    return {
        "a log": LogCompressor(LogCompressorConfig(enable_ccr=False)).compress,
        "JSON": SmartCrusher(ccr_config=CCRConfig(enabled=False)).crush,
        "a table": TabularCompressor().compress,
        "a diff": DiffCompressor(DiffCompressorConfig(enable_ccr=False)).compress,
        "prose": TextCrusher(TextCrusherConfig(target_ratio=CAP / 100_000)).compress,
    }


def beside(compress, kind, ours):
    """The cells that set one of headroom's compressors against our time."""
    theirs = fresh(lambda text: compress(text, kind.question), partial(kind.make, 1), times=5)
    left = count(compress(kind.make(1), kind.question).compressed)
    return f"`{type(compress.__self__).__name__}`", figure(theirs), f"{left:,}", f"{theirs / ours:.1f}"


def main():
    headings = ["Kind", "Tokens", "Ours", "headroom", "Its time", "Tokens that it leaves", "Times faster"]
    table(f"Cutting a tool result to {CAP:,} tokens", *headings)
    compressors = headroom()
    for name, kind in KINDS.items():
        ours = fresh(kind.cut, partial(kind.make, 1))
        cells = ["", "", "", ""]
        if name in compressors:
            cells = beside(compressors[name], kind, ours)
        row(name, f"{count(kind.make(1)):,}", figure(ours), *cells)
    print("\nOur time includes counting the text. headroom counts no tokens, and has no size to meet.")
