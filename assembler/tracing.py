"""One OpenTelemetry span a call, with sizes and counts and no content."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from assembler import shed_log
from assembler.context import Context
from assembler.debug.record import LIBRARY_VERSION
from assembler.values.spec import Spec

if TYPE_CHECKING:
    from opentelemetry.trace import Span


@contextmanager
def call_span(spec: Spec, labels: Mapping[str, Any]) -> Iterator[Span | None]:
    """The span of a call, or None if nothing would record it."""
    # A program that traces has imported this to set its provider, so no other program pays for the import.
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or shed_log.is_muted():
        yield None
        return
    span = trace.get_tracer("assembler").start_span("assemble")
    if not span.is_recording():
        yield None
        return
    span.set_attribute("assembler.version", LIBRARY_VERSION)
    span.set_attributes({"assembler.spec": spec.name, "gen_ai.request.model": spec.model.name})
    span.set_attributes({f"assembler.label.{name}": value for name, value in labels.items()})
    try:
        yield span
    except Exception as error:
        # Only its type is recorded, since an error from a plug-in may quote content.
        span.set_attribute("error.type", type(error).__name__)
        span.set_status(trace.StatusCode.ERROR)
        raise
    finally:
        span.end()


def describe(span: Span, context: Context) -> None:
    """Put a context's sizes, its step and the counts of what it shed on its span."""
    sizes = {"tokens": context.tokens, "limit": context.limit, "step": context.step}
    for name, tier in context.tiers.items():
        sizes[f"tier.{name}.tokens"] = tier.tokens
        sizes[f"tier.{name}.tokens_before"] = tier.tokens_before
    sizes |= Counter(f"shed.{record.tier}.{record.action}" for record in context.shed)
    span.set_attributes({f"assembler.{name}": size for name, size in sizes.items()})
