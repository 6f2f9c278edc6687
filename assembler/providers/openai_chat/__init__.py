"""OpenAI Chat Completions, and the many servers that copy it."""

from assembler.providers.openai_chat.cache import ChatCache
from assembler.providers.openai_chat.codec import ChatCodec
from assembler.providers.openai_chat.meter import ChatMeter
from assembler.providers.openai_chat.request import ChatRequests
from assembler.providers.openai_chat.tools import ChatTools


class OpenAIChat:
    """The provider for `api: openai-chat`."""

    name = ChatCodec.api
    codec = ChatCodec()
    requests = ChatRequests()
    tools = ChatTools()
    meter = ChatMeter
    cache = ChatCache()
