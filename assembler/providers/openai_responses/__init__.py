"""OpenAI Responses, where one reply is a run of items."""

from assembler.providers.openai_responses.cache import ResponsesCache
from assembler.providers.openai_responses.codec import ResponsesCodec
from assembler.providers.openai_responses.meter import ResponsesMeter
from assembler.providers.openai_responses.request import ResponsesRequests
from assembler.providers.openai_responses.tools import ResponsesTools


class OpenAIResponses:
    """The provider for `api: openai-responses`."""

    name = ResponsesCodec.api
    codec = ResponsesCodec()
    requests = ResponsesRequests()
    tools = ResponsesTools()
    meter = ResponsesMeter
    cache = ResponsesCache()
