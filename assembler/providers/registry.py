"""The providers by name, and telling which of them a message or a tool is written for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from assembler.errors import InputError
from assembler.providers.anthropic import Anthropic
from assembler.providers.bedrock import Bedrock
from assembler.providers.codec import Codec
from assembler.providers.gemini import Gemini
from assembler.providers.openai_chat import OpenAIChat
from assembler.providers.openai_responses import OpenAIResponses
from assembler.providers.protocol import Provider
from assembler.values.messages import Wire
from assembler.values.spec import Spec

_REGISTERED: tuple[Provider, ...] = (
    OpenAIChat(),
    OpenAIResponses(),
    Bedrock(),  # It is asked before Anthropic, which claims any request that has a `system`.
    Anthropic(),
    Gemini(),
)

PROVIDERS: Mapping[str, Provider] = {provider.name: provider for provider in _REGISTERED}


def provider_for(api: str) -> Provider:
    """The provider that a spec's `api` names."""
    if api not in PROVIDERS:
        raise InputError(f"Unknown api {api!r}. Use one of {', '.join(PROVIDERS)}.")
    return PROVIDERS[api]


def codec_for(spec: Spec) -> Codec:
    """The codec for a spec's API and model."""
    return provider_for(spec.api).codec.for_model(spec.model)


def model_in(request: Wire) -> Any:
    """The model that a request for any API names, or None."""
    return _first_given([request.get(provider.requests.model_key) for provider in _REGISTERED])


def tools_in(request: Wire) -> Any:
    """The tools that a request for any API lists, or None."""
    return _first_given([provider.requests.tools_in(request) for provider in _REGISTERED])


def _first_given(values: list[Any]) -> Any:
    return next(filter(None, values), None)


def detect(wire: Wire) -> Provider | None:
    """The provider that a message or a tool definition is written for, if anything in it gives that away."""
    for provider in _REGISTERED:
        if provider.codec.recognises(wire):
            return provider
    if "role" in wire:
        return None
    return detect_tool(wire)


def source_codec(wire: Wire, preferred: Codec) -> Codec:
    """The codec that reads a message. One that several APIs would take is left to the preferred one."""
    provider = detect(wire)
    if provider is not None:
        return preferred if provider.name == preferred.api else provider.codec
    if preferred.accepts(wire):
        return preferred
    return next((provider.codec for provider in _REGISTERED if provider.codec.accepts(wire)), preferred)


def detect_tool(tool: Wire) -> Provider | None:
    """The provider in whose shape a definition declares functions, if there is one."""
    for provider in _REGISTERED:
        if provider.tools.recognises(tool):
            return provider
    return None


def history_keys() -> list[str]:
    """The keys under which a request for any API may keep its history."""
    return list(dict.fromkeys(provider.requests.history_key for provider in PROVIDERS.values()))
