"""Amazon Bedrock's Converse."""

from assembler.providers.bedrock.cache import BedrockCache
from assembler.providers.bedrock.codec import BedrockCodec
from assembler.providers.bedrock.meter import BedrockMeter
from assembler.providers.bedrock.request import BedrockRequests
from assembler.providers.bedrock.tools import BedrockTools


class Bedrock:
    """The provider for `api: bedrock`."""

    name = BedrockCodec.api
    codec = BedrockCodec()
    requests = BedrockRequests()
    tools = BedrockTools()
    meter = BedrockMeter
    cache = BedrockCache()
