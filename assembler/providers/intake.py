"""Turns a message as the caller gave it into one that the API accepts."""

from __future__ import annotations

from typing import Any, NamedTuple

from assembler.providers import mcp
from assembler.providers.codec import Codec
from assembler.providers.registry import source_codec
from assembler.providers.wire import Malformed
from assembler.values.messages import Flags, Message, Wire
from assembler.values.plain import plain


class Prepared(NamedTuple):
    """Our own copy of a message, fit to send."""

    wire: Wire
    flags: Flags
    repairs: list[str]  # why it had to be changed, for the shed log


class Foreign(NamedTuple):
    """A message that was written for another API, or by a framework."""

    message: Message | None  # None if it is empty


def prepare(codec: Codec, given: Any, where: str) -> Prepared | Foreign:
    """Copy and tidy a message if it is in the codec's format, and decode it if not. `where` names it in errors."""
    if type(given) is not dict and hasattr(given, "lc_attributes") and hasattr(given, "additional_kwargs"):
        from assembler.providers.langchain import describe

        return Foreign(describe(given))

    mended: list[str] = []
    wire = plain(given, where, mended)
    if not isinstance(wire, dict):
        raise Malformed(f"it is a {type(given).__name__}. Pass a dict, or the SDK's own message object")

    flags = Flags.taken_from(wire)
    source = source_codec(wire, preferred=codec)
    outputs, losses = mcp.convert_outputs(source, wire)
    repair = source.tidy(wire)
    if source is not codec:
        message = source.decode(source.exported(wire))
        if message and outputs:
            message = mcp.restored(message, outputs)
        # What its own API must keep, such as a list of tools, means nothing to another.
        return Foreign(message and message._replace(pinned=False).flagged(flags))
    prepared = _prepared(codec, wire, flags=flags, repair=repair, mended=mended)
    prepared.repairs.extend(losses)
    return prepared


def prepare_native(codec: Codec, given: Any, where: str) -> Prepared:
    """Copy and tidy a message that is known to be in the codec's format."""
    mended: list[str] = []
    wire = plain(given, where, mended)
    flags = Flags.taken_from(wire)
    return _prepared(codec, wire, flags=flags, repair=codec.tidy(wire), mended=mended)


def _prepared(codec: Codec, wire: Wire, *, flags: Flags, repair: str | None, mended: list[str]) -> Prepared:
    repairs = list(dict.fromkeys(codec.repair_calls(wire)))
    if repair:
        repairs.append(repair)
    if mended:
        repairs.append("it held lone surrogates, which UTF-8 cannot carry")
    return Prepared(wire=wire, flags=flags, repairs=repairs)
