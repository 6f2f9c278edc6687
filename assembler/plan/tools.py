"""How the tools give way: if the spec allows it, their descriptions get shorter."""

from __future__ import annotations

import marshal
from collections.abc import Iterator

from assembler.caches import Cache, footprint
from assembler.plan.shortening import SHORTENINGS, shortened
from assembler.providers import provider_for
from assembler.providers.billing import meter_for
from assembler.providers.tools import describe
from assembler.providers.wire import dumps
from assembler.values.shed import Cause
from assembler.values.spec import Spec
from assembler.values.tools import Catalogue, PlannedTool, Toolset

_NO_TOOLS = Toolset(marshal.dumps([]), tokens=0)

_toolsets: Cache[Toolset] = Cache()


def toolsets(spec: Spec, catalogue: Catalogue) -> Iterator[Toolset]:
    """The tools whole, and then ever shorter."""
    levels = len(SHORTENINGS) if spec.tools.shorten else 1
    for level in range(levels):
        yield _toolset(spec, catalogue, level)


def _toolset(spec: Spec, catalogue: Catalogue, level: int) -> Toolset:
    if not (catalogue.functions or catalogue.builtin):
        return _NO_TOOLS
    key = catalogue.key, level
    toolset = _toolsets.get(key)
    if toolset is None:
        toolset = _write(spec, catalogue, level)
        _toolsets.put(key, toolset, footprint(toolset))
    return toolset


def _write(spec: Spec, catalogue: Catalogue, level: int) -> Toolset:
    meter = meter_for(spec.api, spec.model, spec.tokenizer)
    cause = Cause("over-limit", f"to fit, it lost {SHORTENINGS[level]}")
    functions = shortened(catalogue.functions, level)
    parts = []
    shed = list(catalogue.shed)
    for whole, short in zip(catalogue.functions, functions, strict=True):
        before = meter.count(dumps(whole))
        after = meter.count(dumps(short))
        parts.append(PlannedTool(short.name, dumps(describe(short)), tokens=after, tokens_before=before))
        if short != whole:
            shed.append(cause.record("tools", short.name, "shortened", before=before, after=after))
    wire = provider_for(spec.api).tools.write(functions, list(catalogue.builtin))
    return Toolset(marshal.dumps(wire), tokens=meter.tools(wire), parts=tuple(parts), shed=tuple(shed))
