"""The errors for protected content that does not fit, each with its largest parts and a remedy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from assembler.errors import ContextOverflowError
from assembler.history.media_limits import BYTES_A_TOKEN, limits_of
from assembler.plan.ladder import Plan
from assembler.providers.media import attachments_of, request_bytes
from assembler.providers.registry import meter_for
from assembler.providers.writer import with_files
from assembler.values.items import PROTECTED
from assembler.values.layout import GeneratedTurn, Layout, PlannedMessage
from assembler.values.messages import Wire
from assembler.values.spec import Spec
from assembler.values.text import Count
from assembler.values.tools import Toolset

if TYPE_CHECKING:
    from assembler.sources import BoundInputs

Parts = list[tuple[str, int]]  # the id and the size of each

_SEARCH = "Set `tools.search: true`, and the model loads the tools that it needs."


def of_tier(spec: Spec, bound: BoundInputs, count: Count, *, tier: str, tokens: int) -> ContextOverflowError:
    """The error for a protected tier that is over its own ceiling."""
    parts = [(item.id, count(item.whole)) for item in bound.items[tier]]
    return ContextOverflowError(
        what=f"The {tier} tier",
        needed=tokens,
        available=spec.tiers[tier].budget.ceiling or 0,
        parts=parts,
        remedy=_remedy(spec, bound, parts, more_room=f"Raise `tiers.{tier}.budget`"),
        scope=tier,
    )


def of_tools(spec: Spec, tools: Toolset) -> ContextOverflowError:
    """The error for tools that are over their ceiling."""
    if spec.tools.search:
        remedy = "Name fewer tools in `tools.always` and the tool choice, or raise `tools.budget`."
    else:
        remedy = f"{_SEARCH} Or pass fewer tools, raise `tools.budget`, or set `tools.shorten: true`."
    return ContextOverflowError(
        what="The tool list",
        needed=tools.tokens,
        available=spec.tools.ceiling or 0,
        parts=[(tool.name, tool.tokens) for tool in tools.parts],
        remedy=remedy,
        scope="tools",
    )


def of_request(spec: Spec, bound: BoundInputs, count: Count, *, plan: Plan, tokens: int) -> ContextOverflowError:
    """The error for a request that is over the hard limit when all that may go has gone."""
    parts = [(item.id, count(item.whole)) for name in PROTECTED for item in bound.items[name]]
    parts += [(planned.item.id, planned.tokens) for tier in plan.tiers.values() for planned in tier if planned.tokens]
    parts += [(planned.message.id, planned.tokens) for planned in plan.history.messages]
    if plan.tools.tokens:
        parts.append(("tools", plan.tools.tokens))
    return ContextOverflowError(
        what="Protected content",
        needed=tokens,
        available=spec.limit,
        parts=parts,
        remedy=_remedy(spec, bound, parts, more_room="Raise `window`, lower `reserve_output`"),
        scope="request",
    )


def check_media(spec: Spec, layout: Layout, request: Wire, *, tokens: int) -> None:
    """Raise if a request passes one of the provider's other limits, although the media that may go has gone."""
    held = {turn.message.id: list(turn.attachments()) for turn in layout.turns if isinstance(turn, PlannedMessage)}
    count = meter_for(spec.api, spec.model, spec.tokenizer).count
    for turn in layout.turns:
        if isinstance(turn, GeneratedTurn) and turn.files:
            held["documents"] = list(attachments_of(with_files(turn), {}, count))
    attachments = [attachment for own in held.values() for attachment in own]
    for limit in limits_of(spec.model):
        needed = limit.used(attachments)
        # Writing megabytes of JSON takes time, so only a request that may be near the limit is measured.
        if limit.counts_text and needed + 2 * BYTES_A_TOKEN * tokens > limit.most:
            needed = request_bytes(request)
        if needed > limit.most:
            sizes = {name: limit._replace(lifted_without=None).used(own) for name, own in held.items()}
            raise ContextOverflowError(
                what="Protected content",
                needed=needed,
                available=limit.most,
                parts=[(name, size) for name, size in sizes.items() if size],
                remedy=f"Send fewer or smaller images and files, or unpin them: {limit.cause.reason}.",
                scope="media",
                unit=limit.unit,
            )


def _remedy(spec: Spec, bound: BoundInputs, parts: Parts, *, more_room: str) -> str:
    largest, tokens = max(parts, key=lambda part: part[1], default=("it", 0))
    if largest == "tools" and not spec.tools.search:
        return f"None of it may be cut. {_SEARCH} {more_room}, or pass fewer tools."
    lengths = [(len(str(bound.values[name])), name) for name in _inputs_of(spec, largest)]
    length, name = max(lengths, default=(0, ""))
    if length <= tokens // 4:
        # The spec's own text is the bulk of it.
        return f"None of it may be cut. {more_room}, or make {largest} smaller."
    split = f"shorten it, or split the work with decompose(spec, inputs, over={name!r})."
    return f"None of it may be cut. {more_room}, or make the input {name!r} smaller: {split}"


def _inputs_of(spec: Spec, item_id: str) -> frozenset[str]:
    for tier in spec.tiers.values():
        for entry in tier.entries:
            if item_id == entry.id or item_id.startswith(f"{entry.id}["):
                return entry.uses
    return frozenset()
