"""Remembers how far each conversation has been read, so that a later turn costs only its new messages.

A conversation has no name. It is recognised by its messages: a cheap key finds a candidate, and a full comparison
with the candidate's snapshots confirms it. So an edit in place, or a clash of keys, costs time and nothing else.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import MappingProxyType
from typing import Any

from assembler.caches import Cache
from assembler.errors import InputError
from assembler.history.frameworks import FrameworkHistory
from assembler.history.reading import Checkpoints, History, HistoryReader
from assembler.providers import codec_for, provider_for
from assembler.providers.meter import Meter
from assembler.values.snapshots import snapshot
from assembler.values.spec import HistoryRules, Spec

_MAX_NEW_MESSAGES = 100  # With more new messages than this, a conversation is read from its start.
_CLUE_DEPTH = 6

# These rates were measured with tracemalloc.
_CONVERSATION_BYTES = 3000
_MESSAGE_BYTES = 2100
_TOKEN_BYTES = 14
_MEDIA_COPIES = 3  # The snapshot, the native form and the decoded part may each hold one.


class Prefix(list[Any]):
    """The start of a recording that never changes, so two prefixes of it need not be compared."""

    def __init__(self, messages: Sequence[Any], *, recording: object) -> None:
        super().__init__(messages)
        self.recording = recording  # any object that stands for it alone


@dataclass
class _Conversation:
    """It is changed only while it is out of the cache, when no other thread can see it."""

    reader: HistoryReader
    seen: list[Any] = field(default_factory=list)  # a snapshot of each message
    size: int = 0
    checkpoints: Checkpoints = field(default_factory=dict)
    checkpoints_size: int = 0
    recording: object = None  # of the Prefix that it last read, if it was one


_conversations: Cache[_Conversation] = Cache()
# Knowing how conversations open spares a new one the search for each of its prefixes.
_openings: Cache[bool] = Cache()


def read_history(spec: Spec, rules: HistoryRules, meter: Meter, given: Any) -> History:
    """Read the value of the history input. Raises InputError for a history that the API would refuse."""
    codec = codec_for(spec)
    if isinstance(given, FrameworkHistory):
        states = given.states
        describe = given.describe
    else:
        given = codec.as_messages(given)
        if not isinstance(given, list | tuple):
            kind = type(given).__name__
            raise InputError(f"Input {rules.input!r} is a {kind}. Pass the history as a list of messages.")
        states = list(given)
        describe = None
    if not states:
        return History()

    continues = provider_for(spec.api).requests.continues(spec)
    opening = (meter, rules.input, rules.pin, rules.unanswered, continues, describe, _clue(states[0]))
    recording = given.recording if isinstance(given, Prefix) else None
    key = _key(opening, states, len(states))
    conversation = _take_longest_prefix(opening, states, whole_key=key, recording=recording)
    if conversation is None:
        conversation = _Conversation(HistoryReader(codec, meter, rules, continues=continues))
    conversation.recording = recording

    start = len(conversation.seen)
    if start < len(states):
        conversation.seen += [snapshot(state, is_message=True) for state in states[start:]]
        conversation.reader.extend(given, start)
    history = conversation.reader.result()._replace(
        checkpoints=MappingProxyType(conversation.checkpoints),
        on_save=partial(_save_checkpoints, key, conversation.reader),
    )
    conversation.size = _size(history, messages=len(states))
    _put(key, conversation)
    return history


def _size(history: History, *, messages: int) -> int:
    """An estimate of the bytes that a conversation holds. Prose holds less, and deeply nested arguments hold more."""
    media = _MEDIA_COPIES * history.media_bytes
    return _CONVERSATION_BYTES + _MESSAGE_BYTES * messages + _TOKEN_BYTES * history.tokens + media


def _take_longest_prefix(
    opening: Hashable, states: list[Any], *, whole_key: Hashable, recording: object
) -> _Conversation | None:
    """Take out of the cache the longest known conversation that the messages start with."""
    if not _openings.get(opening):
        _openings.put(opening, True, size=0)
        return None
    shortest = max(0, len(states) - _MAX_NEW_MESSAGES)
    for length in range(len(states), shortest, -1):
        key = whole_key if length == len(states) else _key(opening, states, length)
        candidate = _conversations.take(key)
        if candidate is None or not (candidate.reader.is_resumable or length == len(states)):
            continue
        if recording is not None and candidate.recording is recording:
            return candidate
        if _unchanged(candidate.seen, states[:length]):
            return candidate
    return None


def _save_checkpoints(key: Hashable, reader: HistoryReader, checkpoints: Checkpoints, size: int) -> None:
    conversation = _conversations.take(key)
    if conversation is None:
        return  # It was evicted, or another call has gone on with it.
    if conversation.reader is reader:
        # Histories that were read earlier still show the old mapping, so it is replaced and never changed.
        conversation.checkpoints = dict(checkpoints)
        conversation.checkpoints_size = size
    _put(key, conversation)


def _put(key: Hashable, conversation: _Conversation) -> None:
    _conversations.put(key, conversation, conversation.size + conversation.checkpoints_size)


def _key(opening: Hashable, states: list[Any], length: int) -> Hashable:
    return opening, length, _clue(states[length // 2]), _clue(states[length - 1])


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
