"""Turns a message as the caller gave it into one that the API accepts."""

from __future__ import annotations

from typing import Any, NamedTuple

from assembler.providers.codec import Codec
from assembler.providers.registry import detect
from assembler.providers.wire import Malformed
from assembler.values.messages import Wire
from assembler.values.plain import plain


class Prepared(NamedTuple):
    """Our own copy of a message, fit to send."""

    wire: Wire
    pinned: bool
    repairs: list[str]  # why it had to be changed, for the shed log


def prepare(codec: Codec, given: Any, where: str) -> Prepared:
    """Copy a message, check that it is in the codec's format, and tidy it. `where` names it in errors."""
    mended: list[str] = []
    wire = plain(given, where, mended)
    if not isinstance(wire, dict):
        raise Malformed(f"it is a {type(given).__name__}. Pass a dict, or the SDK's own message object")

    provider = detect(wire)
    if provider is not None and provider.name != codec.api:
        api = provider.name
        raise Malformed(f"it is in the {api} format. Convert the history, or set `api: {api}` in the spec")

    pinned = bool(wire.pop("pin", False))
    repairs = []
    repair = codec.tidy(wire)
    if repair:
        repairs.append(repair)
    if mended:
        repairs.append("it held lone surrogates, which UTF-8 cannot carry")
    return Prepared(wire=wire, pinned=pinned, repairs=repairs)
