"""Reads, edits and writes Gemini's contents."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from assembler.providers.codec import Codec, unanswered
from assembler.providers.gemini.parts import (
    CALL,
    RESPONSE,
    SIGNATURE,
    Spellings,
    decode_part,
    encode_part,
    encode_result,
    only_key,
    spelled,
    user_turn,
)
from assembler.providers.wire import Malformed, apply_cut, listed
from assembler.tokens import Model
from assembler.values.messages import Call, Cut, Enclosure, Media, Message, Opaque, Part, Reasoning, Result, Role, Wire

_ROLES: dict[str, Role] = {"user": "user", "function": "user", "tool": "user", "model": "assistant", "system": "system"}
_WIRE_ROLES = {"user": "user", "tool": "user", "assistant": "model", "system": "system"}
_PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"  # Google's own, for a call that another model made


@dataclass(frozen=True)
class GeminiCodec(Codec):
    """A message is a list of parts, and one user message holds all the results of a round."""

    api = "gemini"
    groups_results = True
    pairs_by_order = True
    flags_failures = True
    media_types = r"image/(?:png|jpeg|webp|hei[cf])|application/pdf|(?:audio|video|text)/.+"

    needs_signatures: bool = False  # the model refuses a step whose first call has no signature

    def for_model(self, model: Model) -> Codec:
        """Gemini 3 began to require signatures."""
        return GeminiCodec(needs_signatures=model.family == "gemini" and model.version >= 3)

    @property
    def has_media_results(self) -> bool:
        """They came with the same models as signatures."""
        return self.needs_signatures

    def accepts(self, wire: Wire) -> bool:
        """Every message has `parts`, and so is recognised."""
        return False

    def recognises(self, wire: Wire) -> bool:
        """No other API has `parts`."""
        return "parts" in wire

    def exported(self, wire: Wire) -> Wire:
        """A signature stands for reasoning, on whichever part it is, so its loss must be logged too."""
        signed = [part for part in wire["parts"] if spelled(part, SIGNATURE)]
        if signed and not any(part.get("thought") for part in wire["parts"]):
            wire["parts"].append({"thought": True, "text": " "})
        return wire

    def tidy(self, wire: Wire) -> str | None:
        """Remove empty parts, and sign a call that needs it."""
        given = _given_parts(wire)
        parts = [part for part in given if not _is_empty(part)]
        if not parts:
            # A turn of nothing but empty text is accepted, and dropping it would change whose turn it is.
            parts = [part for part in given if part.get("text") == ""]
        wire["parts"] = parts

        repairs = []
        if len(parts) < len(given):
            repairs.append("it held an empty part, which the API may refuse")
        if self.needs_signatures and _sign_first_call(parts):
            repairs.append("its call had no thought signature, so it got the placeholder that the API accepts")
        return "; ".join(repairs) or None

    def decode(self, wire: Wire) -> Message | None:
        """A user message that holds nothing but responses has the role `tool`."""
        role = _ROLES.get(str(wire.get("role") or "user"))
        if role is None:
            raise Malformed("its role is not one that this API has. Use user or model")
        if not wire["parts"]:
            return None
        parts: list[Part] = []
        for part in wire["parts"]:
            parts.extend(decode_part(part))

        part_types = [type(part) for part in parts]
        misplaced_call = Call in part_types and role != "assistant"
        misplaced_result = Result in part_types and role != "user"
        misplaced_media = role == "system" and not {Media, Opaque, Enclosure}.isdisjoint(part_types)
        if misplaced_call or misplaced_result or misplaced_media:
            raise Malformed(
                "its role does not suit its parts. Calls are the model's, and responses or media the user's"
            )
        if part_types.count(Result) == len(wire["parts"]):
            role = "tool"
        return Message(role, tuple(parts))

    def encode(self, message: Message) -> list[Wire]:
        """Always one message. Sealed reasoning is a signature on its first call, or else on its last part."""
        parts = [part for part in map(encode_part, message.parts) if part is not None]
        signature = "".join([part.sealed for part in message.parts if isinstance(part, Reasoning)])
        if parts and signature:
            signed = _first_call(parts) or parts[-1]
            signed["thought_signature"] = signature
        return [{"role": _WIRE_ROLES[message.role], "parts": parts}]

    def say(self, text: str) -> Wire:
        """A user turn with one text part."""
        return user_turn(text)

    def reply(self, text: str) -> Wire:
        """Its name for the assistant is `model`."""
        return self.say(text) | {"role": "model"}

    def text_block(self, text: str) -> Wire:
        """Its parts have no type."""
        return {"text": text}

    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        """The new responses go last."""
        if wire is None:
            wire = {"role": "user", "parts": []}
        wire["parts"].extend(encode_result(unanswered(call)) for call in calls)
        return wire

    def results_in(self, wire: Wire) -> list[Wire]:
        """Its function responses."""
        return _values_of(wire, RESPONSE)

    def set_result(self, result: Wire, text: Cut, *, keep_media: bool) -> None:
        """A response that wraps one value keeps its key, so that an error still reads as one."""
        key = only_key(result.get("response")) or "output"
        words, files = apply_cut(text, listed(result.pop("parts", None)))
        result["response"] = {key: words}
        if keep_media and files:
            result["parts"] = files

    def drop_reasoning(self, wire: Wire) -> None:
        """A signature must stay on its part, so only unsigned thoughts go, and only if something is left."""
        kept = [part for part in wire["parts"] if not _is_unsigned_thought(part)]
        if kept:
            wire["parts"] = kept


def _given_parts(wire: Wire) -> list[Wire]:
    """The message's parts as a list of mappings, from any of the shorthands that the SDK takes."""
    parts = []
    for part in listed(wire.get("parts") or []):
        if isinstance(part, str):
            part = {"text": part}
        parts.append(part)
    if "content" in wire or not all(isinstance(part, dict) for part in parts):
        raise Malformed("it needs `parts`, a list of mappings such as {'text': ...}")
    return parts


def _is_empty(part: Wire) -> bool:
    return not any(value for key, value in part.items() if key != "thought")


def _is_unsigned_thought(part: Wire) -> bool:
    return bool(part.get("thought") and part.get("text")) and not spelled(part, SIGNATURE)


def _first_call(parts: list[Wire]) -> Wire | None:
    for part in parts:
        if spelled(part, CALL):
            return part
    return None


def _sign_first_call(parts: list[Wire]) -> bool:
    """Give the first call the placeholder signature. False if there is no call, or if it is signed already."""
    part = _first_call(parts)
    if part is None or spelled(part, SIGNATURE):
        return False
    part.pop("thought_signature", None)
    part["thoughtSignature"] = _PLACEHOLDER_SIGNATURE
    return True


def _values_of(wire: Wire, spellings: Spellings) -> list[Wire]:
    """The calls or the responses among a message's parts."""
    return [part[key] for part in wire["parts"] for key in spellings if part.get(key)]
