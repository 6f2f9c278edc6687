"""The dialects by name, and telling from a message which of them it is written in."""

from __future__ import annotations

from assembler.providers.anthropic.codec import Anthropic
from assembler.providers.codec import Codec
from assembler.providers.gemini.codec import Gemini
from assembler.providers.openai_chat.codec import OpenAIChat
from assembler.providers.openai_responses.codec import OpenAIResponses
from assembler.values.messages import Wire
from assembler.values.spec import Spec

CODECS: dict[str, Codec] = {each.api: each for each in (OpenAIChat(), OpenAIResponses(), Anthropic(), Gemini())}
_SIGNING_GEMINI = Gemini(signs=True)

_OWN_BLOCKS = {
    **dict.fromkeys(("tool_use", "tool_result", "redacted_thinking", "server_tool_use"), "anthropic"),
    **dict.fromkeys(("input_text", "output_text", "input_image", "input_file"), "openai-responses"),
    "image_url": "openai-chat",
}


def codec_for(spec: Spec) -> Codec:
    if spec.api == "gemini" and spec.model.family == "gemini" and spec.model.version >= 3:
        return _SIGNING_GEMINI
    return CODECS[spec.api]


def written_for(wire: Wire) -> str | None:
    """The API that a message is written for, if anything in it gives that away."""
    if "parts" in wire:
        return "gemini"
    if wire.get("tool_calls") or "tool_call_id" in wire:
        return "openai-chat"
    if "role" not in wire and "type" in wire and wire.keys() & {"call_id", "summary", "encrypted_content"}:
        return "openai-responses"
    if isinstance(wire.get("content"), list):
        for block in wire["content"]:
            if isinstance(block, dict) and (api := _OWN_BLOCKS.get(str(block.get("type")))):
                return api
            if isinstance(block, dict) and block.get("type") in ("image", "document") and "source" in block:
                return "anthropic"
    return None
