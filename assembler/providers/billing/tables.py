"""Each API's meter and cache rules, by the API's name."""

from assembler.providers.anthropic.cache import AnthropicCache
from assembler.providers.anthropic.meter import AnthropicMeter
from assembler.providers.billing.cache import CacheRules
from assembler.providers.billing.meter import Meter
from assembler.providers.gemini.cache import GeminiCache
from assembler.providers.gemini.meter import GeminiMeter
from assembler.providers.openai_chat.cache import ChatCache
from assembler.providers.openai_chat.meter import ChatMeter
from assembler.providers.openai_responses.cache import ResponsesCache
from assembler.providers.openai_responses.meter import ResponsesMeter

METERS: dict[str, type[Meter]] = {
    "openai-chat": ChatMeter,
    "openai-responses": ResponsesMeter,
    "anthropic": AnthropicMeter,
    "gemini": GeminiMeter,
}
CACHE_RULES: dict[str, CacheRules] = {
    "openai-chat": ChatCache(),
    "openai-responses": ResponsesCache(),
    "anthropic": AnthropicCache(),
    "gemini": GeminiCache(),
}
