"""Encodes a framework's history for the spec's API, so that it is counted as that provider bills it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from assembler.caches import footprint
from assembler.history.conversations import ConversationCache
from assembler.providers.codec import Codec
from assembler.select.failures import failure_of
from assembler.values.messages import Enclosure, Flags, Media, Message, Part, Reasoning, Result, Text, Wire

Describe = Callable[[Sequence[Any], int], Sequence[Message]]
"""Describes the framework's message at a position. A result is a `tool` message that holds nothing else."""

_DESCRIBED_BYTES = 320  # These cover a Described, its position, its Message and the tuple that holds it.


class FrameworkHistory(NamedTuple):
    """A framework's messages, and how to read them. Each is described once, and again only if a state changes."""

    messages: Sequence[Any]
    states: list[Any]  # for each message, all that `describe` reads of it
    describe: Describe  # a module's function, since it is part of the cache's key
    codec: Codec | None = None  # set if the messages are already in this codec's format


class Described(NamedTuple):
    """One of the messages that describe a framework's message."""

    position: int  # of the framework's message
    part: int
    message: Message


class Transcript(NamedTuple):
    """A framework's history as the input of a spec."""

    wires: Sequence[Wire]
    sources: Sequence[tuple[Described, ...]]  # for each wire, what it was encoded from


_transcripts: ConversationCache[Transcript] = ConversationCache()


def transcribe(history: FrameworkHistory, codec: Codec) -> Transcript:
    """The history in a codec's format."""
    if not history.messages:
        return Transcript(wires=(), sources=())
    is_native = type(history.codec) is type(codec)
    splits_replies = history.codec is not None and history.codec.splits_replies

    def new_reader() -> _Encoder | _NativeReader:
        if is_native:
            return _NativeReader(history.describe)
        return _Encoder(history.describe, codec, splits_replies=splits_replies)

    reading = _transcripts.read(
        history.messages, states=history.states, settings=(type(codec), history.describe), new_reader=new_reader
    )
    if is_native:
        return reading.result._replace(wires=history.messages)
    return reading.result


def _described(describe: Describe, messages: Sequence[Any], start: int) -> list[Described]:
    described = []
    for position in range(start, len(messages)):
        for part, message in enumerate(describe(messages, position)):
            described.append(Described(position, part, message))
    return described


def _size(added: list[Described], *others: object) -> int:
    """The bytes of newly described messages and of what is kept beside them. Only their parts vary in size."""
    parts = [described.message.parts for described in added]
    return _DESCRIBED_BYTES * len(added) + footprint(parts, *others)


class _NativeReader:
    """Reads messages that need no encoding, and so are counted exactly as they are."""

    is_resumable = True

    def __init__(self, describe: Describe) -> None:
        self._describe = describe
        self._sources: list[tuple[Described, ...]] = []

    def extend(self, messages: Sequence[Any], seen: Sequence[Any], start: int) -> int:
        added = _described(self._describe, messages, start)
        self._sources += [(described,) for described in added]
        return _size(added, seen[start:])

    def result(self) -> Transcript:
        return Transcript(wires=(), sources=tuple(self._sources))


class _Encoder:
    """Encodes messages in groups: the pieces of a split reply, or the results that the API wants in one message."""

    is_resumable = True

    def __init__(self, describe: Describe, codec: Codec, *, splits_replies: bool) -> None:
        self._describe = describe
        self._codec = codec
        self._wires: list[Wire] = []
        self._sources: list[tuple[Described, ...]] = []
        self._grouped_roles = set()
        if splits_replies:
            self._grouped_roles.add("assistant")
        if codec.groups_results:
            self._grouped_roles.add("tool")

    def extend(self, messages: Sequence[Any], seen: Sequence[Any], start: int) -> int:
        groups: list[list[Described]] = []
        added = _described(self._describe, messages, start)
        for described in added:
            if not groups and self._sources and self._joins(self._sources[-1], described):
                groups.append(self._reopen_last_group())
            if groups and self._joins(groups[-1], described):
                groups[-1].append(described)
            else:
                groups.append([described])

        known = len(self._wires)
        for group in groups:
            message = _combined([described.message for described in group])
            if not self._codec.flags_failures:
                message = message._replace(parts=tuple(map(_with_failure_in_words, message.parts)))
            wires = self._codec.encode(message)
            if message.pinned and wires:
                wires[-1]["pin"] = True
            if message.compact and wires:
                wires[-1]["compact"] = message.compact
            self._wires += wires
            self._sources += [tuple(group)] * len(wires)
        return _size(added, seen[start:], self._wires[known:])

    def result(self) -> Transcript:
        return Transcript(wires=tuple(self._wires), sources=tuple(self._sources))

    def _joins(self, group: Sequence[Described], described: Described) -> bool:
        role = described.message.role
        return role in self._grouped_roles and role == group[-1].message.role

    def _reopen_last_group(self) -> list[Described]:
        group = self._sources[-1]
        while self._sources and self._sources[-1] is group:
            self._sources.pop()
            self._wires.pop()
        return list(group)


def _with_failure_in_words(part: Part) -> Part:
    """Where an API has no flag for a failure, only a result's words can keep it from reading as a success."""
    if not (isinstance(part, Result) and part.failed) or failure_of(part._replace(failed=False)):
        return part
    return part._replace(text=f"Failed: {part.words}", enclosures=()).enclosing([*part.media, *part.enclosures[1:]])


def _combined(messages: list[Message]) -> Message:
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
    return Message(messages[0].role, (*reasoning, *words, *media, *tool_use)).flagged(flags)
