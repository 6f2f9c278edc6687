"""The providers by name, and the questions that are put to all of them: whose message is this, and what is billed?

A new API is a folder with its codec, its request and its meter, a line here, and its name in the spec's schema.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from assembler.errors import InputError
from assembler.providers.anthropic.codec import AnthropicCodec
from assembler.providers.anthropic.meter import AnthropicMeter
from assembler.providers.anthropic.request import AnthropicCache, AnthropicRequests, AnthropicTools
from assembler.providers.bedrock.codec import BedrockCodec
from assembler.providers.bedrock.meter import BedrockMeter
from assembler.providers.bedrock.request import BedrockCache, BedrockRequests, BedrockTools
from assembler.providers.codec import Codec
from assembler.providers.gemini.codec import GeminiCodec
from assembler.providers.gemini.meter import GeminiMeter
from assembler.providers.gemini.request import GeminiCache, GeminiRequests, GeminiTools
from assembler.providers.meter import Meter, Usage, langchain_usage, pydantic_ai_usage
from assembler.providers.openai_chat.codec import ChatCodec
from assembler.providers.openai_chat.meter import ChatMeter
from assembler.providers.openai_chat.request import ChatCache, ChatRequests, ChatTools
from assembler.providers.openai_responses.codec import ResponsesCodec
from assembler.providers.openai_responses.meter import ResponsesMeter
from assembler.providers.openai_responses.request import ResponsesCache, ResponsesRequests, ResponsesTools
from assembler.providers.request import CacheRules, RequestFormat
from assembler.providers.tools import ToolFormat
from assembler.providers.wire import listed
from assembler.tokens import Counter, Model, Tokenizer, counter_for, find_model, is_exact
from assembler.values.messages import Part, Wire
from assembler.values.plain import plain
from assembler.values.spec import Spec


@dataclass(frozen=True)
class Provider:
    """One API. Code outside `providers/` asks these parts, and never compares its name."""

    codec: Codec
    requests: RequestFormat
    tools: ToolFormat
    cache: CacheRules
    meter: type[Meter]

    @property
    def name(self) -> str:
        """What a spec calls it in `api`."""
        return self.codec.api


_REGISTERED: tuple[Provider, ...] = (
    Provider(ChatCodec(), ChatRequests(), ChatTools(), ChatCache(), ChatMeter),
    Provider(ResponsesCodec(), ResponsesRequests(), ResponsesTools(), ResponsesCache(), ResponsesMeter),
    # Bedrock is asked before Anthropic, which claims any request that has a `system`.
    Provider(BedrockCodec(), BedrockRequests(), BedrockTools(), BedrockCache(), BedrockMeter),
    Provider(AnthropicCodec(), AnthropicRequests(), AnthropicTools(), AnthropicCache(), AnthropicMeter),
    Provider(GeminiCodec(), GeminiRequests(), GeminiTools(), GeminiCache(), GeminiMeter),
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


def read_block(block: Wire) -> Part | None:
    """The part that a content block holds, in whichever API's format it is."""
    wire = {"role": "user", "content": [block]}
    message = source_codec(wire, preferred=ChatCodec()).decode(wire)
    return message.parts[0] if message and message.parts else None


def detect_tool(tool: Wire) -> Provider | None:
    """The provider in whose shape a definition declares functions, if there is one."""
    for provider in _REGISTERED:
        if provider.tools.recognises(tool):
            return provider
    return None


def history_keys() -> list[str]:
    """The keys under which a request for any API may keep its history."""
    return list(dict.fromkeys(provider.requests.history_key for provider in PROVIDERS.values()))


def assembled_from(argument: str) -> str | None:
    """The part of the spec that an argument comes from. Any API's spelling counts, as it is surely a slip."""
    for provider in PROVIDERS.values():
        part = provider.requests.assembled_arguments.get(argument)
        if part:
            return part
    return None


def thinking_budget(request: dict[str, Any]) -> int:
    """The tokens that a request lets the model spend on thinking, or zero when it does not say."""
    # A gateway may take one provider's setting on another's API.
    return max(provider.requests.reasoning_budget(request) for provider in PROVIDERS.values())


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
