"""Reads everything that one call offers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from assembler.providers.billing import meter_for
from assembler.sources.binding import BoundInputs, bind
from assembler.sources.history.reading import History, read_history
from assembler.sources.tools import read_tools
from assembler.values.spec import Spec
from assembler.values.tools import Catalogue


class Content(NamedTuple):
    """One call's inputs as plain values, before anything gives way."""

    bound: BoundInputs  # the items of every tier but history
    history: History
    tools: Catalogue


def read_content(spec: Spec, inputs: Mapping[str, Any] | None) -> Content:
    """Check the inputs against the spec, and read them."""
    bound = bind(spec, inputs)
    history = History()
    if spec.history and bound.values[spec.history.input] is not None:
        meter = meter_for(spec.api, spec.model, spec.tokenizer)
        history = read_history(spec, spec.history, meter, bound.values[spec.history.input])
    given_tools = bound.values[spec.tools.input] if spec.tools.input else None
    return Content(bound, history, read_tools(spec, given_tools))
