"""The tools of a request: sorted, counted, and remembered, so that a turn does not pay for them again."""

from __future__ import annotations

import marshal
from typing import Any

from assembler.caches import Cache
from assembler.errors import InputError
from assembler.plan.shortening import SHORTENINGS, shortened
from assembler.providers.billing import meter_for
from assembler.providers.definitions import read_tool
from assembler.providers.registry import provider_for
from assembler.providers.tools import describe
from assembler.providers.wire import dumps
from assembler.sources.history.snapshots import snapshot
from assembler.values.items import FETCH_TOOL, REMEMBER_TOOL
from assembler.values.plain import plain
from assembler.values.shed import Shed
from assembler.values.spec import Spec
from assembler.values.tools import Function, PlannedTool, Toolset

_FETCH = {
    "name": FETCH_TOOL,
    "description": "Read back content that was cut, cleared, summarised or only cited. Notes in brackets give its id.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "The id, exactly as the note gives it."},
            "page": {"type": "integer", "description": "Which page to read, from 1."},
            "query": {"type": "string", "description": "Words to look for, to get only the matching passages."},
        },
        "required": ["id"],
    },
}
_REMEMBER = {
    "name": REMEMBER_TOOL,
    "description": "Save a lasting note to your memory. A note with the same key is replaced.",
    "inputSchema": {
        "type": "object",
        "properties": {"key": {"type": "string", "description": "A short name."}, "value": {"type": "string"}},
        "required": ["key", "value"],
    },
}


NO_TOOLS = Toolset(marshal.dumps([]), 0)
_toolsets: Cache[Toolset] = Cache()


def toolset(spec: Spec, given: Any = None, level: int = 0) -> Toolset:
    """The spec's own tools and the `given` ones, shortened to `level`."""
    rules, meter = spec.tools, meter_for(spec.api, spec.model, spec.tokenizer)
    tools = [*rules.definitions, *(given if isinstance(given, list | tuple) else [] if given is None else [given])]
    if not (tools or rules.fetch or rules.remember):
        return NO_TOOLS
    try:
        content = marshal.dumps(tools, 2)  # this version writes equal values as equal bytes
    except ValueError:
        content = marshal.dumps(plain(tools, "A tool"), 2)
    key = (meter, rules.fetch, rules.remember, level, content)
    if known := _toolsets.get(key):
        return known

    functions: dict[str, Function] = {}
    builtin, shed = [], []
    for position, tool in enumerate([*tools, *[_FETCH] * rules.fetch, *[_REMEMBER] * rules.remember]):
        mended: list[str] = []
        for part in read_tool(plain(tool, f"tools[{position}]", mended), spec.api, f"tools[{position}]"):
            if not isinstance(part, Function):
                builtin.append(part)
                continue
            size = meter.count(dumps(part))
            if part.name in functions and functions[part.name] != part:
                raise InputError(f"Two different tools are named {part.name!r}. Rename one of them.")
            if part.name in functions:
                shed.append(Shed("tools", part.name, "dropped", "it was given twice", size, 0))
            if mended:
                shed.append(Shed("tools", part.name, "repaired", "it held lone surrogates", size, size))
            functions[part.name] = part

    whole = [functions[name] for name in sorted(functions)]
    chosen, sizes = shortened(whole, level), []
    for function, short in zip(whole, chosen, strict=True):
        before, after = meter.count(dumps(function)), meter.count(dumps(short))
        sizes.append(PlannedTool(short.name, dumps(describe(short)), after))
        if short != function:
            shed.append(Shed("tools", short.name, "shortened", f"to fit, it lost {SHORTENINGS[level]}", before, after))
    wire = provider_for(spec.api).tools.write(chosen, sorted(builtin, key=dumps))
    made = Toolset(marshal.dumps(wire), meter.tools(wire) if wire else 0, tuple(sizes), tuple(shed))
    if snapshot(plain(marshal.loads(content), "A tool")) != plain(tools, "A tool"):
        return made  # marshal wrote an array's number as bare bytes, which another number may share
    return _toolsets.put(key, made, 3 * len(content))
