"""What Claude needs behind a gateway that copies Chat Completions, such as litellm or OpenRouter."""

from __future__ import annotations

from assembler.providers.anthropic.blocks import CACHE_MARKER
from assembler.providers.anthropic.request import AnthropicRequests
from assembler.providers.cache_markers import add_cache_marker
from assembler.providers.openai_chat.codec import THINKING_BLOCKS
from assembler.providers.options import EXTRA_BODY, sent_body
from assembler.tokens import Model
from assembler.values.messages import Wire
from assembler.values.spec import Spec

NATIVE = AnthropicRequests()
"""The rules of the API that the gateway calls."""


def is_claude(model: Model) -> bool:
    """Whether these rules apply."""
    return model.family == "claude"


def mark_cache(spec: Spec, wire: Wire) -> bool:
    """A result is marked as a whole, since litellm leaves a marker on its text where Claude refuses it."""
    cache_marker = NATIVE.cache_marker(spec)
    if cache_marker and wire.get("role") == "tool":
        wire.update(cache_marker)
        return True
    return add_cache_marker(wire, cache_marker, takes_cache_marker=_takes_cache_marker)


def strips_reasoning(spec: Spec) -> bool:
    """Only a spec that sets `thinking` is known to use a gateway that passes the thinking rule on."""
    if sent_body(spec.request).get("thinking"):
        return NATIVE.strips_reasoning(spec)
    return spec.model.binds_thinking


def add_options(spec: Spec, request: Wire) -> None:
    """Add the thinking rule where the gateway is known to be litellm, which adds the rule's beta header itself."""
    extra_body = request.get(EXTRA_BODY, {})
    if spec.cache:
        extra_body.pop(CACHE_MARKER, None)  # It would be a fifth marker.
    thinking = extra_body.get("thinking")
    if thinking or any(message.get(THINKING_BLOCKS) for message in request["messages"]):
        bound = NATIVE.bind_reasoning(spec, thinking)
        if bound:
            request[EXTRA_BODY] = extra_body | {"thinking": bound.setting}


def _takes_cache_marker(block: Wire) -> bool:
    if block.get("type") == "text":
        return bool(str(block.get("text", "")).strip())
    return block.get("type") in ("image_url", "file")
