"""Remembers how far each conversation has been read, so that a later turn costs only its new messages.

A conversation has no name. It is recognised by its messages: a cheap key finds a candidate, and a full comparison
with the candidate's snapshots confirms it. So an edit in place, or a clash of keys, costs time and nothing else.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from assembler.caches import Cache, LatestCache
from assembler.values.snapshots import snapshot

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

Checkpoints = Mapping[Hashable, Any]
"""What a user of the result leaves for the next turn, so that it too can go on from where it stopped."""

NO_CHECKPOINTS: Checkpoints = MappingProxyType({})

_MAX_NEW_MESSAGES = 100  # With more new messages than this, a conversation is read from its start.
_CLUE_DEPTH = 6
_CONVERSATION_BYTES = 3000  # These cover its key, its reader and their empty containers.
_MESSAGE_BYTES = 300  # These cover a message's places in the reader's lists and indexes.


class Reader(Protocol[T_co]):
    """Reads one conversation from its start. Only one thread uses it at a time."""

    is_resumable: bool  # false if more messages could change how the last ones were read

    def extend(self, messages: Sequence[Any], seen: Sequence[Any], start: int) -> int:
        """Read the messages from `start` on, and return the bytes that are kept of them and of their snapshots.

        `seen` holds a snapshot of each message's state.
        """

    def result(self) -> T_co:
        """What has been read so far, as a value that reading more will not change."""


class Prefix(list[Any]):
    """The start of a recording that never changes, so two prefixes of it need not be compared."""

    def __init__(self, messages: Sequence[Any], *, recording: object) -> None:
        super().__init__(messages)
        self.recording = recording  # any object that stands for it alone


class Reading(NamedTuple, Generic[T]):
    """A reader's result, with the checkpoints of an earlier turn and the way to replace them."""

    result: T
    checkpoints: Checkpoints
    save_checkpoints: Callable[[Checkpoints, int], None]


@dataclass
class _Conversation(Generic[T]):
    """It is changed only while it is out of the cache, when no other thread can see it."""

    reader: Reader[T]
    seen: list[Any] = field(default_factory=list)
    size: int = _CONVERSATION_BYTES
    checkpoints: Checkpoints = field(default_factory=dict)
    checkpoints_size: int = 0
    recording: object = None  # of the Prefix that it last read, if it was one


class ConversationCache(Generic[T]):
    """The readers of the conversations that were seen lately."""

    def __init__(self) -> None:
        self._cache: Cache[_Conversation[T]] = LatestCache()
        # Knowing how conversations open spares a new one the search for each of its prefixes.
        self._families: Cache[bool] = LatestCache()

    def read(
        self,
        messages: Sequence[Any],
        *,
        states: list[Any],
        settings: Hashable,
        new_reader: Callable[[], Reader[T]],
    ) -> Reading[T]:
        """Read one or more messages.

        `states` holds, for each message, all that the reader reads of it, which may be the message itself. `settings`
        holds all else that the result depends on.
        """
        family = (settings, _clue(states[0]))
        key = _key(family, states, len(states))
        recording = messages.recording if isinstance(messages, Prefix) else None
        conversation = None
        if self._families.get(family):
            conversation = self._take_prefix(family, states, whole_key=key, recording=recording)
        else:
            self._families.put(family, True, size=0)
        if conversation is None:
            conversation = _Conversation(new_reader())
        conversation.recording = recording

        start = len(conversation.seen)
        if start < len(states):
            conversation.seen += [snapshot(state) for state in states[start:]]
            conversation.size += conversation.reader.extend(messages, conversation.seen, start)
            conversation.size += _MESSAGE_BYTES * (len(states) - start)

        reading = Reading(
            result=conversation.reader.result(),
            checkpoints=MappingProxyType(conversation.checkpoints),
            save_checkpoints=partial(self._save_checkpoints, key, conversation.reader),
        )
        self._put(key, conversation)
        return reading

    def _take_prefix(
        self, family: Hashable, states: list[Any], *, whole_key: Hashable, recording: object
    ) -> _Conversation[T] | None:
        """Take the longest known conversation that the messages start with."""
        shortest = max(0, len(states) - _MAX_NEW_MESSAGES)
        for length in range(len(states), shortest, -1):
            key = whole_key if length == len(states) else _key(family, states, length)
            candidate = self._cache.take(key)
            if candidate is None or not (candidate.reader.is_resumable or length == len(states)):
                continue
            if recording is not None and candidate.recording is recording:
                return candidate
            if _unchanged(candidate.seen, states[:length]):
                return candidate
        return None

    def _save_checkpoints(self, key: Hashable, reader: Reader[T], checkpoints: Checkpoints, size: int) -> None:
        conversation = self._cache.take(key)
        if conversation is None:
            return  # It was evicted, or another call has gone on with it.
        if conversation.reader is reader:
            # Earlier readings still show the old mapping, so it is replaced and never changed.
            conversation.checkpoints = dict(checkpoints)
            conversation.checkpoints_size = size
        self._put(key, conversation)

    def _put(self, key: Hashable, conversation: _Conversation[T]) -> None:
        self._cache.put(key, conversation, conversation.size + conversation.checkpoints_size)


def _key(family: Hashable, states: list[Any], length: int) -> Hashable:
    return family, length, _clue(states[length // 2]), _clue(states[length - 1])


def _unchanged(seen: list[Any], states: list[Any]) -> bool:
    try:
        return seen == states
    except (TypeError, ValueError):  # An array or a table will not say whether it is equal.
        return False


def _clue(value: Any, depth: int = _CLUE_DEPTH) -> int:
    """A cheap hash of the texts in a message. Python keeps a string's hash, so each is read only once."""
    children: Any
    if type(value) is list:
        children = value
    elif type(value) is dict:
        children = value.values()
    else:
        children = getattr(value, "__dict__", {}).values()

    clue = 0
    for child in children:
        if type(child) is str:
            clue ^= hash(child)
        elif child is not None and depth:
            clue ^= _clue(child, depth - 1)
    return clue
