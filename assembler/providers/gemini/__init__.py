"""Gemini's generateContent, in the shape that its SDK takes."""

from assembler.providers.gemini.cache import GeminiCache
from assembler.providers.gemini.codec import GeminiCodec
from assembler.providers.gemini.meter import GeminiMeter
from assembler.providers.gemini.request import GeminiRequests
from assembler.providers.gemini.tools import GeminiTools


class Gemini:
    """The provider for `api: gemini`."""

    name = GeminiCodec.api
    codec = GeminiCodec()
    requests = GeminiRequests()
    tools = GeminiTools()
    meter = GeminiMeter
    cache = GeminiCache()
