"""What a provider bills for a request: one meter for each API, with the fees in framing.json."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from assembler.errors import InputError
from assembler.providers.anthropic.meter import AnthropicMeter
from assembler.providers.billing.meter import Meter, listed
from assembler.providers.billing.usage import Usage, read_usage
from assembler.providers.gemini.meter import GeminiMeter
from assembler.providers.openai_chat.meter import ChatMeter, ResponsesMeter
from assembler.providers.openai_chat.template_meter import TemplateMeter
from assembler.tokens import Counter, Model, Tokenizer, counter_for, find_model, is_exact
from assembler.values.plain import plain

__all__ = ["Meter", "Usage", "count_tokens", "meter_for", "read_usage"]

METERS: dict[str, type[Meter]] = {
    "openai-chat": ChatMeter,
    "openai-responses": ResponsesMeter,
    "anthropic": AnthropicMeter,
    "gemini": GeminiMeter,
}
# No bills were recorded for other models behind OpenAI's APIs. These are cautious guesses, not fitted.
_UNRECORDED = {"request": 40, "message": 6, "call": 20, "result": 14, "tools": 120, "schema": 14, "page": 1000}


def count_tokens(
    request: Mapping[str, Any], *, api: str, model: str | None = None, tokenizer: Tokenizer | None = None
) -> int:
    """The best estimate of the input tokens that the provider bills for a request body, or for an SDK's arguments."""
    if api not in METERS:
        raise InputError(f"Unknown api {api!r}. Use one of {', '.join(METERS)}.")
    if not isinstance(request, Mapping):
        raise InputError(f"The request is a {type(request).__name__}. Pass the whole request, as a mapping.")
    key = METERS[api].history
    body = plain({name: value for name, value in request.items() if name != "timeout"}, "The request", [])
    if not isinstance(name := model or body.get("model"), str):
        raise InputError("The request names no model. Pass `model=`.")
    if not (key in body or "prompt" in body) or not all(isinstance(each, dict | str) for each in listed(body.get(key))):
        raise InputError(f"A request for the {api} API holds a list of messages in `{key}`. Check it, and `api=`.")
    found = find_model(name)
    return meter_for(api, found, tokenizer or found.tokenizer).request(body)


def meter_for(api: str, model: Model, tokenizer: Tokenizer) -> Meter:
    return _meter(api, model, counter_for(tokenizer, model), is_exact(model, tokenizer))


@lru_cache(maxsize=64)
def _meter(api: str, model: Model, count: Counter, exact: bool) -> Meter:
    fees = fees_for(api, model, _fitted())
    if api == "openai-chat" and count.name.startswith("hf:"):
        return TemplateMeter(model, count, fees, exact)
    return METERS[api](model, count, fees, exact)


def fees_for(api: str, model: Model, fitted: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    fees: dict[str, float] = defaultdict(float)
    for layer in layers(api, model):
        for name, tokens in fitted.get(layer, _UNRECORDED if layer.endswith(" open") else {}).items():
            fees[name] += tokens
    return fees


def layers(api: str, model: Model) -> list[str]:
    """The entries of framing.json that add up to a model's fees: its prompt format, then its variant of that."""
    framings, base = METERS[api].framings, model.framing.partition("/")[0]
    names = dict.fromkeys((base, model.framing)) if base in framings else framings[-1:]
    return [f"{api} {name}" for name in names]


@cache
def _fitted() -> dict[str, dict[str, float]]:
    fees: dict[str, dict[str, float]] = json.loads(Path(__file__).with_name("framing.json").read_bytes())
    return fees
