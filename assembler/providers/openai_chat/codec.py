"""Reads, edits and writes the messages of Chat Completions."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from assembler.providers.anthropic.codec import CACHE_MARKER
from assembler.providers.codec import (
    NO_RESULT,
    REASONING_KEYS,
    SIGNED_KEYS,
    THINKING_BLOCKS,
    Codec,
    repair_arguments,
    repair_name,
    unanswered,
)
from assembler.providers.gemini.codec import PLACEHOLDER_SIGNATURE
from assembler.providers.wire import (
    ANY_IMAGE,
    Malformed,
    blocks_of,
    decode_content,
    decode_output,
    encode_content,
    field,
    has_block,
    in_base64,
    inline_file,
    listed,
    mapping,
    media_at,
    optional_field,
    url_of,
)
from assembler.tokens import Model
from assembler.values.messages import Call, Media, Message, Opaque, Part, Reasoning, Result, Role, Text, Wire

BREAKPOINT = "prompt_cache_breakpoint"
ROLES: dict[str, Role] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
SYSTEM_ROLES = tuple(name for name, role in ROLES.items() if role == "system")
_LEGACY_CALL = "function_call"
_OWN_BLOCKS = ("image_url", "file")


@dataclass(frozen=True)
class ChatCodec(Codec):
    """A reply is one message, and each result is another. The API has no flag for a result that failed."""

    api = "openai-chat"
    names_speakers = True

    call_id: re.Pattern[str] | None = None
    signs_calls: bool = False

    def for_model(self, model: Model) -> Codec:
        """Other makers' models have rules of their own for calls."""
        call_id = re.compile(model.call_id) if model.call_id else None
        return ChatCodec(call_id=call_id, signs_calls=model.signs_calls)

    @property
    def has_media_results(self) -> bool:
        """A tool's message holds only text."""
        return False

    def fetches(self, media: Media) -> bool:
        """Only an image may be given by its address."""
        return media.mime.startswith("image/")

    def recognises(self, wire: Wire) -> bool:
        """Its keys for tool use give it away, and so do its images."""
        return bool(wire.get("tool_calls")) or "tool_call_id" in wire or has_block(wire, _OWN_BLOCKS)

    def accepts(self, wire: Wire) -> bool:
        """A message has a role, and no type."""
        return "role" in wire and wire.get("type") != "message"

    def exported(self, wire: Wire) -> Wire:
        """A refusal is all that the model said."""
        if wire.get("refusal") and not wire.get("content"):
            return wire | {"content": wire["refusal"]}
        return wire

    def tidy(self, wire: Wire) -> str | None:
        """Remove markers, and what the SDK adds to a reply that the API does not take back."""
        for block in blocks_of(wire):
            field(block, "type")  # every block needs one
            block.pop(BREAKPOINT, None)
            block.pop(CACHE_MARKER, None)
        wire.pop(CACHE_MARKER, None)
        if wire.get("tool_calls") == []:
            del wire["tool_calls"]
        wire.pop("parsed", None)
        for call in _calls_in(wire):
            call.body.pop("parsed_arguments", None)
        if isinstance(wire.get("audio"), dict) and wire.get("role") == "assistant":
            wire["audio"] = {"id": field(wire["audio"], "id")}
        if wire.get("role") == "tool" and wire.get("content") in (None, []):
            wire["content"] = ""
            return "it had no content, which the API refuses"
        return None

    def repair_calls(self, wire: Wire) -> list[str]:
        """A legacy call keeps its name, by which it is answered. A custom tool's input is free text."""
        reasons = []
        for call in _calls_in(wire):
            if call.kind != _LEGACY_CALL:
                reasons += repair_name(call.body)
            if "input" not in call.body:
                reasons += repair_arguments(call.body)
        if self.signs_calls and _sign_first_call(wire):
            reasons.append("its call had no thought signature, so it got the placeholder that the API accepts")
        return reasons

    def decode(self, wire: Wire) -> Message | None:
        """The parts are in the order in which a model writes them: reasoning, content, calls."""
        role = field(wire, "role")
        if role == "tool":
            return _decode_result(wire, call_id=field(wire, "tool_call_id"))
        if role == "function":
            return _decode_result(wire, call_id=field(wire, "name"))
        if role not in ROLES:
            raise Malformed("its role is not one that this API has. Use system, developer, user, assistant or tool")

        calls = [call.decode() for call in _calls_in(wire)]
        if calls and role != "assistant":
            raise Malformed(f"it holds calls, but its role is {role!r}. Use assistant")
        content = wire.get("content")
        if content in (None, []) and not (calls or wire.get("audio") or wire.get("refusal")):
            return None
        parts = (*_decode_reasoning(wire), *decode_content(content, _decode_media), *calls)
        return Message(ROLES[role], parts, speaker=optional_field(wire, "name"))

    def encode(self, message: Message) -> list[Wire]:
        """A message for each result, and then one for all the rest."""
        wires = [_encode_result(result) for result in message.results]
        if message.role == "tool":
            return wires

        wire: Wire = {"role": message.role, "content": encode_content(message.parts, "text", _encode_media)}
        if message.speaker:
            wire["name"] = message.speaker
        calls = [_encode_call(call) for call in message.calls]
        if calls:
            wire["tool_calls"] = calls
        # The API has no place for sealed reasoning, so it stands in for the text where there is none.
        thoughts = [part.text or part.sealed for part in message.parts if isinstance(part, Reasoning)]
        if thoughts:
            wire["reasoning_content"] = "\n".join(thoughts)
        return [*wires, wire]

    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        """Each result is a new message."""
        (call,) = calls
        if call.kind == _LEGACY_CALL:
            return {"role": "function", "name": call.name, "content": NO_RESULT}
        return _encode_result(unanswered(call))

    def new_call_id(self, digest: str) -> str:
        """Mistral's rule is the only one here."""
        return digest[:9]

    def set_ids(self, wire: Wire, message: Message) -> None:
        """A legacy call has no id to set."""
        for given, call in zip(wire.get("tool_calls") or [], message.calls, strict=False):
            given["id"] = call.id
        if "tool_call_id" in wire:
            wire["tool_call_id"] = message.results[0].id

    def drop_reasoning(self, wire: Wire) -> None:
        """Servers that replay reasoning want the key on every message with calls, so only its text goes."""
        for key in REASONING_KEYS:
            if isinstance(wire.get(key), str):
                wire[key] = ""
        for key in SIGNED_KEYS:
            wire.pop(key, None)
        # litellm keeps a second copy here.
        mapping(wire.get("provider_specific_fields")).pop(THINKING_BLOCKS, None)


class _WireCall(NamedTuple):
    """A call to a function or to a custom tool, as it stands in a message."""

    id: str
    body: Wire
    kind: str = ""

    def decode(self) -> Call:
        name = field(self.body, "name")
        key = "input" if "input" in self.body else "arguments"
        return Call(id=self.id, name=name, arguments=field(self.body, key), kind=self.kind)


def _calls_in(wire: Wire) -> list[_WireCall]:
    legacy = wire.get(_LEGACY_CALL)
    if legacy:
        # A legacy call has no id, and is answered by name.
        return [_WireCall(id=field(legacy, "name"), body=legacy, kind=_LEGACY_CALL)]
    given = wire.get("tool_calls") or []
    if not isinstance(given, list):
        raise Malformed("its `tool_calls` is not a list. Pass the message as the provider returned it")
    calls = []
    for call in given:
        call_id = field(call, "id")
        body = call.get("function") or call.get("custom")
        if not isinstance(body, dict):
            raise Malformed("one of its calls has no `function`. Pass the message as the provider returned it")
        calls.append(_WireCall(call_id, body))
    return calls


def _sign_first_call(wire: Wire) -> bool:
    """Give it Google's placeholder, unless Google or a gateway has signed the reply. True if that changed it."""
    calls = wire.get("tool_calls")
    if not calls or signed_reasoning(wire) or calls[0].get("extra_content") or calls[0].get("provider_specific_fields"):
        return False
    calls[0]["extra_content"] = {"google": {"thought_signature": PLACEHOLDER_SIGNATURE}}
    return True


def signed_reasoning(wire: Wire) -> list[Reasoning]:
    """The reasoning that a gateway gave in blocks. The message's plain reasoning is only a copy of their text."""
    blocks = [mapping(block) for key in SIGNED_KEYS for block in listed(wire.get(key))]
    return [
        Reasoning(_first_text(block, "thinking", "text", "summary"), sealed=_first_text(block, "signature", "data"))
        for block in blocks
    ]


def _first_text(block: Wire, *keys: str) -> str:
    return next(filter(None, [optional_field(block, key) for key in keys]), "")


def _decode_reasoning(wire: Wire) -> list[Part]:
    signed = signed_reasoning(wire)
    if signed:
        return [*signed]
    for key in REASONING_KEYS:
        text = optional_field(wire, key)
        if text:
            return [Reasoning(text)]
    return []


def _decode_result(wire: Wire, *, call_id: str) -> Message:
    return Message("tool", (decode_output(wire.get("content"), _decode_media, call_id=call_id),))


def _decode_media(block: Wire) -> Media | Opaque:
    block_type = optional_field(block, "type")
    source = block.get(block_type)
    if block_type == "image_url":
        # Some compatible servers take the address bare.
        url = optional_field(source, "url") or optional_field(block, "image_url")
        return media_at(url, mime=ANY_IMAGE)
    if block_type == "input_audio":
        return Media(mime=f"audio/{optional_field(source, 'format')}", data=optional_field(source, "data"))
    if block_type == "file":
        url = optional_field(source, "file_data") or optional_field(source, "file_id")
        # An id, unlike an address, means something only to the provider.
        if ":" in url:
            return media_at(url, name=optional_field(source, "filename"))
    return Opaque(block_type, name=optional_field(source, "filename"))


def _encode_call(call: Call) -> Wire:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _encode_result(result: Result) -> Wire:
    content = encode_content([Text(result.words), *result.attached], "text", _encode_media)
    return {"role": "tool", "tool_call_id": result.id, "content": content}


def _encode_media(media: Media) -> Wire:
    media = in_base64(media)
    if media.mime.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url_of(media)}}
    if media.mime.startswith("audio/") and media.data:
        audio = {"data": media.data, "format": media.mime.removeprefix("audio/")}
        return {"type": "input_audio", "input_audio": audio}
    if media.data:
        return {"type": "file", "file": inline_file(media)}
    file = {"file_id": media.url}
    if media.name:
        file["filename"] = media.name
    return {"type": "file", "file": file}
