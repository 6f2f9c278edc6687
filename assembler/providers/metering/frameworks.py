"""Reads usage as the frameworks restate it. In both, `input_tokens` includes the cache."""

from __future__ import annotations

from assembler.providers.metering.usage import Usage, figure, lookup
from assembler.providers.wire import mapping


def langchain_usage(reply: object) -> Usage | None:
    """The usage of an AIMessage, or its `usage_metadata`."""
    usage = lookup(reply, "usage_metadata") or reply
    if lookup(usage, "input_tokens") is None:
        return None
    if usage is reply and lookup(usage, "input_token_details") is None:
        return None
    details = mapping(lookup(usage, "input_token_details"))

    def total(suffix: str) -> int:
        # ChatOpenAI puts the service tier before a name, as in `priority_cache_read`.
        return sum(figure(details, name) for name in details if name.endswith(suffix))

    # Where Claude's writes are given by lifetime, `cache_creation` is zero.
    by_lifetime = total("ephemeral_5m_input_tokens") + total("ephemeral_1h_input_tokens")
    written = max(total("cache_creation"), by_lifetime)
    return Usage(prompt=figure(usage, "input_tokens"), cached=total("cache_read"), written=written)


def pydantic_ai_usage(reply: object) -> Usage | None:
    """The usage of a ModelResponse, or its `usage`."""
    usage = lookup(reply, "usage") or reply
    if lookup(usage, "input_tokens") is None or lookup(usage, "cache_read_tokens") is None:
        return None
    return Usage(
        prompt=figure(usage, "input_tokens"),
        cached=figure(usage, "cache_read_tokens"),
        written=figure(usage, "cache_write_tokens"),
    )
