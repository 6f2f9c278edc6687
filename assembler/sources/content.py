"""Reads everything that one call offers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from assembler.history.reading import History, read_history
from assembler.providers.meter import Meter
from assembler.sources.binding import BoundInputs, bind
from assembler.sources.catalogue import meter_with_tools, read_tools
from assembler.sources.memory import Store
from assembler.values.spec import Spec
from assembler.values.tools import Catalogue


class Content(NamedTuple):
    """One call's inputs as plain values, before anything gives way."""

    bound: BoundInputs  # the items of every tier but history
    history: History
    tools: Catalogue
    meter: Meter  # It knows the sizes of the tools that the history may load.


def read_content(spec: Spec, inputs: Mapping[str, Any] | None, memory: Store | None = None) -> Content:
    """Check the inputs against the spec, and read them."""
    bound = bind(spec, inputs, memory)
    given_tools = bound.values[spec.tools.input] if spec.tools.input else None
    tools = read_tools(spec, given_tools)
    meter = meter_with_tools(spec, tools)
    history = History()
    if spec.history and bound.values[spec.history.input] is not None:
        history = read_history(spec, spec.history, meter, bound.values[spec.history.input])
    return Content(bound, history, tools, meter)
