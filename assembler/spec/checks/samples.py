"""Measures a spec without its inputs, by putting a sample request through the pipeline that real requests take."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from assembler.plan.ordering import arrange, fixed_parts, joined
from assembler.plan.tools.toolsets import ToolPlanner
from assembler.providers.writer import RequestWriter
from assembler.sources import bind
from assembler.sources.catalogue import read_tools
from assembler.spec.checks.bounds import Placeholder, Segment, placeholders_in
from assembler.values.items import PROTECTED, SHEDDABLE, Item
from assembler.values.layout import Layout, PlannedItem
from assembler.values.spec import Entry, Spec
from assembler.values.tools import Toolset

_ANY_TOOL = {"name": "_"}


class SampleRequest(NamedTuple):
    """A request with a token or two of filler for each placeholder."""

    items: dict[str, list[Item]]
    placeholders: dict[str, list[Placeholder]]  # of tiers 1 and 2, and of the pinned files that inputs choose
    tier_tokens: dict[str, int]  # of tiers 1 and 2
    tools: Toolset
    tokens: int  # with the pinned files of the other tiers, and nothing else from those

    def all_placeholders(self) -> list[Placeholder]:
        """The placeholders of all protected content, in order."""
        return list(itertools.chain.from_iterable(self.placeholders.values()))


def sample_request(spec: Spec, segments: Mapping[str, list[Segment]], *, largest: bool) -> SampleRequest:
    """Build a sample from each entry's segments, by id. Every `when` is true in the largest sample, else false."""
    fillers: Iterator[str] = itertools.repeat("x0")
    if largest:
        # Equal texts are sent once, so the largest sample keeps its fillers apart.
        fillers = (f"x{number}" for number in itertools.count())

    tiers = {}
    placeholders = {}
    for name, tier in spec.tiers.items():
        entries = [entry for entry in tier.entries if entry.id in segments]
        if not largest:
            entries = [entry for entry in entries if not entry.when]
        varying = [entry for entry in entries if name in PROTECTED or entry.source == "path"]
        placeholders[name] = _placeholders(varying, segments)
        filled = tuple(_filled(entry, segments[entry.id], fillers) for entry in entries)
        # A query is never sent, so it has no part in the proof.
        tiers[name] = replace(tier, entries=filled, query=None)
    filled_spec = replace(spec, tiers=tiers, inputs={})

    items = bind(filled_spec, {}).items
    writer = RequestWriter(filled_spec)
    tools = _tools(spec, largest=largest)
    texts = {name: joined(items[name]) for name in PROTECTED}
    _, tokens = writer.request(_layout(filled_spec, items), tools)
    tier_tokens = {name: writer.meter.count(text) for name, text in texts.items()}
    return SampleRequest(items=items, placeholders=placeholders, tier_tokens=tier_tokens, tools=tools, tokens=tokens)


def request_text(item: Item) -> str:
    """The text that stands for an item in a request that has room for it."""
    if item.cited:
        return item.brief
    return item.whole


def _placeholders(entries: list[Entry], segments: Mapping[str, list[Segment]]) -> list[Placeholder]:
    placeholders = []
    for entry in entries:
        placeholders += placeholders_in(segments[entry.id])
        if entry.when:
            # When the entry is left out, its neighbours meet in a new join, which needs its margin too.
            placeholders.append(Placeholder(input="", max_tokens=0))
    return placeholders


def _filled(entry: Entry, segments: list[Segment], fillers: Iterator[str]) -> Entry:
    """The entry as literal text that needs no input."""
    texts = []
    for segment in segments:
        if isinstance(segment, str):
            texts.append(segment)
        else:
            texts.append(next(fillers))
    source = entry.source
    if source in ("template", "input"):
        source = "text"
    elif source == "path":
        source = "file"  # It keeps the frame of a document.
    return replace(entry, source=source, value="".join(texts), when=None, each=None)


def _tools(spec: Spec, *, largest: bool) -> Toolset:
    """The tools, as short as the spec lets them be. In the largest sample, those from an input fill their budget."""
    given = None
    if largest and spec.tools.input is not None:
        given = _ANY_TOOL
    *_, tools = ToolPlanner(spec, read_tools(spec, given)).toolsets()
    if given and spec.tools.ceiling is not None:
        return replace(tools, tokens=spec.tools.ceiling)
    return tools


def _layout(spec: Spec, items: Mapping[str, list[Item]]) -> Layout:
    """The layout of the protected tiers' texts and the other tiers' pinned items."""
    pinned = {}
    for name in SHEDDABLE:
        pinned[name] = [
            PlannedItem(item=item, text=request_text(item), tokens=0, tokens_before=0)
            for item in items[name]
            if item.pinned
        ]
    return arrange(spec, fixed_parts(items), pinned)
