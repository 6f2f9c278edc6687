"""Reads what a provider says that it billed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from assembler.errors import InputError


@dataclass(frozen=True, slots=True)
class Usage:
    """The size of a prompt, and how much of it was read from the cache and written to it."""

    prompt: int
    cached: int = 0
    written: int = 0


def read_usage(usage: object) -> Usage:
    """Read the usage of any of the four APIs, as a dict or an SDK object. A whole response will do too."""
    usage = _field(usage, "usage", "usage_metadata", "usageMetadata") or usage
    iterations = _field(usage, "iterations")
    if isinstance(iterations, list):  # Anthropic's totals add up every pass that the server made over the prompt
        usage = next((each for each in reversed(iterations) if _field(each, "type") == "message"), usage)

    if (prompt := _field(usage, "prompt_token_count", "promptTokenCount")) is not None:
        return Usage(_number(prompt), _number(_field(usage, "cached_content_token_count", "cachedContentTokenCount")))
    if (prompt := _field(usage, "prompt_tokens", "input_tokens")) is None:
        raise InputError(
            f"This {type(usage).__name__} holds no prompt size. Pass the reply's `usage` (`usage_metadata` for Gemini)."
            ' A Chat stream reports it only with stream_options={"include_usage": True}.'
        )
    details = _field(usage, "prompt_tokens_details", "input_tokens_details")
    cached = _number(_field(details, "cached_tokens") or _field(usage, "cache_read_input_tokens"))
    written = _number(_field(details, "cache_write_tokens") or _field(usage, "cache_creation_input_tokens"))
    inclusive = details is not None or _field(usage, "prompt_tokens") is not None  # only Anthropic leaves the cache out
    return Usage(_number(prompt) + (0 if inclusive else cached + written), cached, written)


def _field(source: object, *names: str) -> Any:
    values = (source.get(name) if isinstance(source, Mapping) else getattr(source, name, None) for name in names)
    return next((value for value in values if value is not None), None)


def _number(value: object) -> int:
    if value is None:
        return 0
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise InputError(
            f"A usage figure ({type(value).__name__}) must be a whole number of tokens. Pass the usage unchanged."
        )
    return value
