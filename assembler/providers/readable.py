"""The text in a message or a request of any API. Any key that is not known to be metadata is taken to hold text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from assembler.providers.wire import dumps, read_enclosure
from assembler.values.messages import Message, Wire
from assembler.values.tools import DEFER_LOADING

_METADATA = frozenset(
    {
        *("role", "type", "status", "phase", "model", "modelId", "format", "detail", "ttl"),
        *("media_type", "mime_type", "mimeType", "data", "bytes", "blob", "base64"),
        *("signature", "thought_signature", "thoughtSignature", "encrypted_content", "encrypted_index"),
    }
)
_METADATA_AND_IDS = _METADATA | {"id", "call_id", "tool_call_id", "tool_use_id", "toolUseId"}

# An object under one of these is the caller's or the model's own, so its keys and numbers are read too.
_DATA_KEYS = frozenset({"input", "args", "arguments", "action", "operation", "parameters", "json", "response"})
_RESULT_WRAPPERS = frozenset({"output", "result", "content", "error"})  # as the only key of Gemini's `response`

# A short word turns up by chance in encoded media.
_ENCODED = re.compile(r"data:[^,]*;base64,|[A-Za-z0-9+/=_-]{200,}\Z")


def message_text(message: Message, wire: Any) -> str:
    """A message's parts, and then whatever else `wire` holds, such as citations or what a server's tool found."""
    text = str(message)
    for piece in _texts(wire, skipped=_METADATA_AND_IDS):
        if piece not in text and not any(piece == result.call.name for result in message.results):
            text = f"{text}\n{piece}".lstrip("\n")
    return text


def request_texts(request: Wire) -> list[str]:
    """Each text in a request. The model has not read a tool that waits for the provider's search."""
    rest = dict(request)
    texts = [dumps(tool) for tool in rest.pop("tools", ()) if not _is_deferred_function(tool)]
    texts += _texts(rest, skipped=_METADATA)
    return texts


def wire_texts(wire: Any) -> list[str]:
    """Each text in one entry of a request's history."""
    return _texts(wire, skipped=_METADATA)


def may_be_message(wire: Wire) -> bool:
    """Whether an object has a key that some API's history entries have."""
    return not wire.keys().isdisjoint(("role", "parts", "call_id"))


def _is_deferred_function(tool: Any) -> bool:
    return isinstance(tool, dict) and "name" in tool and bool(tool.get(DEFER_LOADING))


def _texts(value: Any, *, skipped: frozenset[str]) -> list[str]:
    if isinstance(value, str):
        return [] if _ENCODED.match(value) else [value]
    texts = []
    if isinstance(value, list | tuple):
        for child in value:
            texts += _texts(child, skipped=skipped)
    elif isinstance(value, dict):
        enclosure = read_enclosure(value)
        if enclosure:
            texts.append(enclosure.text)
        for key, child in value.items():
            if isinstance(child, dict) and (key in _DATA_KEYS or str(key).lower().endswith("schema")):
                texts += _data_texts(key, child)
            elif not (key in skipped and isinstance(child, str)):
                texts += _texts(child, skipped=skipped)
    return texts


def _data_texts(key: str, data: Wire) -> Iterator[str]:
    if key == "response" and len(data) == 1:
        # The codec reads such a result as its one value.
        ((name, value),) = data.items()
        if name not in _RESULT_WRAPPERS:
            yield name
        yield value if isinstance(value, str) else dumps(value)
    else:
        yield dumps(data)
