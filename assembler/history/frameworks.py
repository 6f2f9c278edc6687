"""A framework's history as the input of a spec. It is encoded for the spec's API, to count as that provider bills."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from assembler.providers.codec import Codec
from assembler.select.failures import failure_of
from assembler.values.messages import Enclosure, Flags, Media, Message, Origin, Part, Reasoning, Result, Text, Wire

Describe = Callable[[Any, int], Sequence[Message]]
"""Describes a framework's message, given with its position. A result is a `tool` message that holds nothing else."""


class FrameworkHistory(list[Any]):
    """A framework's own messages, and how to read them. Each is described once, and again only if its state changes."""

    def __init__(
        self, messages: Sequence[Any], *, states: list[Any], describe: Describe, codec: Codec | None = None
    ) -> None:
        super().__init__(messages)
        self.states = states  # for each message, all that `describe` reads of it
        self.describe = describe  # a module's function, since it is part of the cache's key
        self.codec = codec  # set if the messages are already in this codec's format

    def joins(self, role: str, codec: Codec) -> bool:
        """Whether neighbours with this role are encoded as one: the pieces of a reply, or the results of a round."""
        if role == "assistant":
            return self.codec is not None and self.codec.splits_replies
        return role == "tool" and codec.groups_results

    def turns(self, codec: Codec, *, start: int) -> Iterator[Message]:
        """The messages from `start` on, joined into the turns that the codec's API takes, each with its origins."""
        pieces: list[Message] = []
        origins: list[Origin] = []
        for position in range(start, len(self)):
            for part, message in enumerate(self.describe(self[position], position)):
                if pieces and not (message.role == pieces[-1].role and self.joins(message.role, codec)):
                    yield _combined(pieces, origins)
                    pieces = []
                    origins = []
                pieces.append(message)
                origins.append(Origin.of(message, position=position, part=part))
        if pieces:
            yield _combined(pieces, origins)


def encode_turn(turn: Message, codec: Codec) -> list[Wire]:
    """A turn as the framework will send it. Unlike a conversion, it keeps reasoning and media, which are billed."""
    if turn.role == "tool" and not codec.flags_failures:
        turn = turn._replace(parts=tuple(map(_with_failure_in_words, turn.parts)))
    return codec.encode(turn)


def _with_failure_in_words(part: Part) -> Part:
    """Where an API has no flag for a failure, only a result's words can keep it from reading as a success."""
    if not (isinstance(part, Result) and part.failed) or failure_of(part._replace(failed=False)):
        return part
    return part._replace(text=f"Failed: {part.words}", enclosures=()).enclosing([*part.media, *part.enclosures[1:]])


def _combined(messages: list[Message], origins: list[Origin]) -> Message:
    """One message with the parts of all, in the order in which APIs take them: reasoning, text, media, then calls."""
    reasoning: list[Part] = []
    texts = []
    media: list[Part] = []
    tool_use: list[Part] = []
    flags = Flags()
    for message in messages:
        flags |= message.flags
        for part in message.parts:
            if type(part) is Text:
                if part.text:
                    texts.append(part.text)
            elif type(part) is Reasoning:
                reasoning.append(part)
            elif type(part) in (Media, Enclosure):
                media.append(part)
            else:
                tool_use.append(part)
    words = [Text("\n".join(texts))] if texts else []
    return Message(messages[0].role, (*reasoning, *words, *media, *tool_use), origins=tuple(origins)).flagged(flags)
