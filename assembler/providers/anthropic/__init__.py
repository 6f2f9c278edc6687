"""Anthropic Messages."""

from assembler.providers.anthropic.cache import AnthropicCache
from assembler.providers.anthropic.codec import AnthropicCodec
from assembler.providers.anthropic.meter import AnthropicMeter
from assembler.providers.anthropic.request import AnthropicRequests
from assembler.providers.anthropic.tools import AnthropicTools


class Anthropic:
    """The provider for `api: anthropic`."""

    name = AnthropicCodec.api
    codec = AnthropicCodec()
    requests = AnthropicRequests()
    tools = AnthropicTools()
    meter = AnthropicMeter
    cache = AnthropicCache()
