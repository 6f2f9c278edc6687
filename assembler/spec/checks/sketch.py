"""Measures a spec without its inputs, by putting a stand-in for it through the pipeline that real requests take."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from assembler.plan.layout import arrange, joined
from assembler.plan.shortening import SHORTENINGS
from assembler.plan.tools import toolset
from assembler.providers.writer import RequestWriter
from assembler.sources import bind
from assembler.spec.checks.bounds import Hole, Piece
from assembler.values.items import PROTECTED, SHEDDABLE, Item
from assembler.values.layout import PlannedItem
from assembler.values.spec import Spec
from assembler.values.tools import Toolset

_ANY_TOOL = {"name": "_"}


class Sketch(NamedTuple):
    """A request with a token or two in place of each hole."""

    items: dict[str, list[Item]]
    holes: dict[str, list[Hole]]  # of tiers 1 and 2
    tiers: dict[str, int]  # the sizes of tiers 1 and 2
    tools: Toolset
    tokens: int  # with the pinned files of the other tiers, and nothing else from those


def sketch(spec: Spec, pieces: Mapping[str, list[Piece]], *, fullest: bool) -> Sketch:
    """`pieces` has each entry's content, by id. Every `when` is true in the fullest sketch, else false."""
    tiers, holes = dict(spec.tiers), {name: list[Hole]() for name in PROTECTED}
    # Equal texts are sent once, so the fullest sketch keeps its stand-ins apart.
    marks = (f"x{number}" for number in count(0, int(fullest)))
    for name, tier in spec.tiers.items():
        entries = []
        for entry in tier.entries:
            parts = pieces.get(entry.id)
            if parts is None or (entry.when and not fullest):
                continue
            if name in PROTECTED:
                holes[name] += [part for part in parts if isinstance(part, Hole)]
                holes[name] += [Hole("", 0)] if entry.when else []  # without it, its neighbours meet in a new join
            text = "".join(part if isinstance(part, str) else next(marks) for part in parts)
            source = "text" if entry.source in ("template", "input") else entry.source
            entries.append(replace(entry, source=source, value=text, when=None, each=None))
        tiers[name] = replace(tier, entries=tuple(entries))
    stand_in = replace(spec, tiers=tiers, inputs={})
    items, writer = bind(stand_in, {}).items, RequestWriter(stand_in)

    given = fullest and spec.tools.input is not None
    tools = toolset(spec, _ANY_TOOL if given else None, len(SHORTENINGS) - 1 if spec.tools.shorten else 0)
    if given and spec.tools.ceiling is not None:
        tools = replace(tools, tokens=spec.tools.ceiling)
    pinned = {name: [PlannedItem(item, sent(item), 0, 0) for item in items[name] if item.pinned] for name in SHEDDABLE}
    texts = {name: joined(items[name]) for name in PROTECTED}
    layout = arrange(stand_in, texts["system"], texts["task"], False, pinned, "", ())
    sizes = {name: writer.meter.count(text) for name, text in texts.items()}
    return Sketch(items, holes, sizes, tools, writer.request(layout, tools)[1])


def sent(item: Item) -> str:
    return item.brief if item.cited else item.whole
