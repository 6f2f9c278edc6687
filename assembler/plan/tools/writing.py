"""Writes some of a catalogue's tools in the provider's format, and counts them."""

from __future__ import annotations

import marshal
from collections.abc import Sequence

from assembler.plan.tools.shortening import SHORTENINGS, shortened
from assembler.providers import provider_for
from assembler.providers.definitions import native_search
from assembler.providers.registry import meter_for
from assembler.providers.tools import declaration_of, is_search_tool
from assembler.providers.wire import dumps
from assembler.select.tools import kinds_of
from assembler.values.shed import Cause
from assembler.values.spec import Spec
from assembler.values.tools import DEFER_LOADING, Catalogue, Function, PlannedTool, Toolset

NO_TOOLS = Toolset(marshal.dumps([]), tokens=0)

_DEFERRED = Cause("deferred", "it is loaded when the model searches for it")


def write_tools(
    spec: Spec,
    catalogue: Catalogue,
    sent: Sequence[Function],
    *,
    level: int,
    deferred: Sequence[Function] = (),
    natively: bool = False,
) -> Toolset:
    """The toolset of the `sent` functions at a level of shortening.

    The `deferred` ones are only accounted for, unless they are deferred `natively`, to the provider's search.
    """
    meter = meter_for(spec.api, spec.model, spec.tokenizer)
    cause = Cause("over-limit", f"to fit, it lost {SHORTENINGS[level]}")
    functions = shortened(sent, level)
    parts = []
    shed = list(catalogue.shed)
    for whole, short in zip(sent, functions, strict=True):
        before = meter.count(dumps(whole))
        after = meter.count(dumps(short))
        tokens = 0 if short.is_deferred else after
        parts.append(PlannedTool(short.name, dumps(declaration_of(short)), tokens=tokens, tokens_before=before))
        if short != whole:
            shed.append(cause.record("tools", short.name, "shortened", before=before, after=after))

    sizes = catalogue.sizes
    waiting = [_DEFERRED.record("tools", name, "deferred", before=sizes[name], after=0) for name, *_ in deferred]
    if natively:
        functions += [function.deferred() for function in deferred]
    builtin = list(catalogue.builtin)
    notice = ""
    search = native_search(spec)
    hidden = [function for function in functions if function.is_deferred]
    if search and hidden:
        all_hidden = len(hidden) == len(functions) and all(tool.get(DEFER_LOADING) for tool in builtin)
        is_needed = spec.tools.search or search.is_required or all_hidden
        if is_needed and not any(map(is_search_tool, builtin)):
            builtin.append(search.tool)
        if spec.tools.search and not search.shows_names:
            notice = f"Tool search finds and loads more tools. {what_can_be_found(hidden)}"
    wire = provider_for(spec.api).tools.write(functions, builtin)
    return Toolset(
        marshal.dumps(wire),
        tokens=meter.tools(wire),
        saved_tokens=sum([record.tokens_before - record.tokens_after for record in (*shed, *waiting)]),
        parts=tuple(parts),
        shed=tuple(shed),
        deferred=tuple(waiting),
        notice=notice,
    )


def what_can_be_found(deferred: Sequence[Function]) -> str:
    """Tells the model what kinds of tool it can look for."""
    return (
        f"There are {len(deferred)} that can be loaded, to do with: {', '.join(kinds_of(deferred))}. "
        "Search before you conclude that something cannot be done."
    )
