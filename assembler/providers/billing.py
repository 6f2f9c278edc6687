"""What a provider bills for a request, whichever API it is for."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from assembler.errors import InputError
from assembler.providers.metering.frameworks import langchain_usage, pydantic_ai_usage
from assembler.providers.metering.meter import Meter
from assembler.providers.metering.usage import Usage
from assembler.providers.registry import PROVIDERS, provider_for
from assembler.providers.wire import listed
from assembler.tokens import Counter, Model, Tokenizer, counter_for, find_model, is_exact
from assembler.values.plain import plain

__all__ = ["Meter", "count_tokens", "meter_for", "read_usage"]


def count_tokens(
    request: Mapping[str, Any], *, api: str, model: str | None = None, tokenizer: Tokenizer | None = None
) -> int:
    """The best estimate of the input tokens that the provider bills for a request body, or for an SDK's arguments."""
    provider = provider_for(api)
    if not isinstance(request, Mapping):
        raise InputError(f"The request is a {type(request).__name__}. Pass the whole request, as a mapping.")
    body = plain({key: value for key, value in request.items() if key != "timeout"}, "The request", [])

    model_name = model or body.get(provider.requests.model_key)
    if not isinstance(model_name, str):
        raise InputError("The request names no model. Pass `model=`.")
    key = provider.requests.history_key
    has_prompt = key in body or "prompt" in body
    if not has_prompt or not all(isinstance(message, dict | str) for message in listed(body.get(key))):
        raise InputError(f"A request for the {api} API holds a list of messages in `{key}`. Check it, and `api=`.")

    found = find_model(model_name)
    return meter_for(api, found, tokenizer or found.tokenizer).request(body)


def meter_for(api: str, model: Model, tokenizer: Tokenizer) -> Meter:
    """The meter of a model behind an API."""
    return _meter(api, model, counter_for(tokenizer, model), exact=is_exact(model, tokenizer))


def read_usage(usage: object) -> Usage:
    """Read the usage of any API or framework, as a dict or an SDK object. A whole response will do too."""
    # The frameworks come first, since their `input_tokens` would pass for Anthropic's, which leaves the cache out.
    readers = [langchain_usage, pydantic_ai_usage, *(provider.meter.read_usage for provider in PROVIDERS.values())]
    for reader in readers:
        found = reader(usage)
        if found is not None:
            return found
    raise InputError(
        f"This {type(usage).__name__} holds no prompt size. Pass the reply's `usage` (`usage_metadata` for Gemini)."
        ' A Chat stream reports it only with stream_options={"include_usage": True}.'
    )


@functools.lru_cache(maxsize=64)
def _meter(api: str, model: Model, count: Counter, *, exact: bool) -> Meter:
    return provider_for(api).meter.for_model(model, count, exact=exact)
