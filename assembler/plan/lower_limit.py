"""A lower hard limit for one call, such as after a server has said that a request was too long."""

from __future__ import annotations

from dataclasses import replace

from assembler.caches import per_spec
from assembler.errors import InputError
from assembler.providers import provider_for
from assembler.providers.too_long import Refusal
from assembler.values.spec import Budget, HistoryRules, ReadOnly, Spec

_PROTECTED = ("system", "task")
_SMALLEST_CAP = 200  # under this, a cut result is mostly markers
_BLIND_STEP = 0.75  # of the refused request, when the error gives no size
_SAFE_SHARE = 0.95  # of the room, since the two counts do not differ by the same ratio in every part
_EXCESS_FACTOR = 1.25  # our count may be the higher one, and then a token of ours frees less than one of the server's
_SMALLEST_WINDOW = 2048  # that a server is likely to have
_LARGEST_REPLY_SHARE = 0.25  # of a window, for a reply that the server does not insist on having room for


def limited(spec: Spec, limit: int | None) -> Spec:
    """The spec under a lower hard limit. A limit that is no lower changes nothing."""
    if limit is None:
        return spec
    if type(limit) is not int or limit < 1:
        raise InputError("`limit` must be a whole number of tokens, above zero, such as the `limit` of a context.")
    if limit >= spec.limit:
        return spec
    return _shrunk(spec, limit)


def limit_after(refusal: Refusal, spec: Spec, *, tokens: int) -> int:
    """The hard limit, by our count, that should get past a server which refused a request of `tokens`."""
    room = refusal.input_limit
    if refusal.window and not room:
        reply = refusal.output or min(spec.reserve_output, int(refusal.window * _LARGEST_REPLY_SHARE))
        room = refusal.window - reply
        if room <= 0:
            raise InputError(
                f"The server's window is {refusal.window:,} tokens, and the output limit of {reply:,} fills it. "
                f"Set `window: {refusal.window}` in the spec, and a lower `reserve_output`."
            )
    excess = refusal.excess
    is_whole = not provider_for(spec.api).requests.continues(spec)
    if 0 < room < refusal.prompt:
        if is_whole:
            # Some servers give the size of only the part that they cannot cut.
            return max(1, int(tokens * _SAFE_SHARE * room / max(refusal.prompt, tokens)))
        excess = refusal.prompt - room
        if excess >= tokens:
            raise InputError(
                "The history that the server holds fills the window, and cannot be shed from here. "
                "Pass the whole history, without `previous_response_id` or `conversation`."
            )
    if excess and is_whole:
        room = _least_room(excess, tokens=tokens)
        return max(1, int(tokens * _SAFE_SHARE * room / (room + excess)))
    if 0 < excess < tokens:
        left = max(tokens - excess * _EXCESS_FACTOR, (tokens - excess) / 2)
        return max(1, int(left * _SAFE_SHARE))
    blind = tokens * _BLIND_STEP
    if room:
        blind = min(blind, room * _SAFE_SHARE)
    return max(1, int(blind))


def _least_room(excess: int, *, tokens: int) -> int:
    """The least that a server is likely to take, by its own count, when it states only the excess.

    A small window and a high count give the same excess. Where the window would be absurdly small, the count is blamed.
    """
    # If a request this short was refused, the window may really be that small.
    smallest = min(_SMALLEST_WINDOW, tokens // 2)
    return max(int(tokens / _EXCESS_FACTOR) - excess, smallest)


@per_spec
def _shrunk(spec: Spec, limit: int) -> Spec:
    """All that may be shed shrinks in proportion, so that the tiers keep their shares."""
    ratio = limit / spec.limit
    tiers = dict(spec.tiers)
    for name, tier in spec.tiers.items():
        if name not in _PROTECTED:
            budget = Budget(floor=int(tier.budget.floor * ratio), ceiling=_scaled(tier.budget.ceiling, ratio))
            tiers[name] = replace(tier, budget=budget)
    tools = spec.tools
    if tools.search:
        tools = replace(tools, ceiling=_scaled(tools.ceiling, ratio))
    return replace(
        spec,
        window=int(spec.window * ratio),
        limit=limit,
        trigger=int(spec.trigger * ratio),
        tiers=ReadOnly(tiers),
        tools=tools,
        history=spec.history and _shrunk_history(spec.history, ratio),
    )


def _shrunk_history(rules: HistoryRules, ratio: float) -> HistoryRules:
    return replace(
        rules,
        cap=_shrunk_cap(rules.cap, ratio),
        caps=tuple((tool, _shrunk_cap(cap, ratio)) for tool, cap in rules.caps),
        results_budget=_scaled(rules.results_budget, ratio),
        recall=_scaled(rules.recall, ratio),
        summary=_scaled(rules.summary, ratio),
    )


def _shrunk_cap(cap: int, ratio: float) -> int:
    return max(min(cap, _SMALLEST_CAP), int(cap * ratio))


def _scaled(size: int | None, ratio: float) -> int | None:
    return None if size is None else int(size * ratio)
