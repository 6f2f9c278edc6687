"""Keeps the stand-ins of each conversation, so that a turn describes and writes only its new messages."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from itertools import compress, count
from operator import attrgetter, ne
from typing import Any, NamedTuple

from assembler.caches import Cache
from assembler.integrations.pieces import Piece
from assembler.integrations.standins import stand_ins
from assembler.sources.history.snapshots import snapshot
from assembler.values.messages import Wire
from assembler.values.plain import duplicate

_PIECE_BYTES = 2000  # its snapshot and its stand-in, apart from their texts


class Messages(NamedTuple):
    """A framework's history."""

    name: Hashable  # tells it from other conversations; a clash costs only time
    states: list[Any]  # for each message, all that `describe` reads of it
    describe: Callable[[int], Sequence[Piece]]
    api: str = ""  # set if the states are that API's own messages, one piece each


class Transcript(NamedTuple):
    seen: list[Any]  # a snapshot of each state
    pieces: list[Piece]
    places: list[tuple[int, int]]  # for each piece: its message, and its place in that
    wires: list[Wire]
    owners: list[range]  # for each wire, the pieces that it stands for
    sizes: list[int]  # the bytes held, before each piece and after the last


_EMPTY = Transcript([], [], [], [], [], [0])
_transcripts: Cache[Transcript] = Cache()


def transcribe(api: str, messages: Messages) -> Transcript:
    key, states = (api, messages.api, messages.name), messages.states
    known = _transcripts.get(key) or _EMPTY
    same = _unchanged(known.seen, states)
    kept = bisect_left(known.places, (same, 0))
    seen, pieces, places, sizes = known.seen[:same], known.pieces[:kept], known.places[:kept], known.sizes[: kept + 1]
    for at in range(same, len(states)):
        seen.append(snapshot(states[at]))
        for part, piece in enumerate(messages.describe(at)):
            pieces.append(_detached(piece))
            places.append((at, part))
            sizes.append(sizes[-1] + _bytes(piece))

    whole = bisect_left(known.owners, kept, key=attrgetter("stop"))  # what is new may join the last stand-in
    start = known.owners[whole - 1].stop if whole else 0
    if messages.api == api:
        wires, owners = states, known.owners[:whole] + [range(at, at + 1) for at in range(start, len(pieces))]
    else:
        wires, owners = stand_ins(api, pieces, start)
        wires, owners = known.wires[:whole] + wires, known.owners[:whole] + owners
    return _transcripts.put(key, Transcript(seen, pieces, places, wires, owners, sizes), sizes[-1])


def _unchanged(seen: list[Any], states: list[Any]) -> int:
    """How many messages, from the first, are as they were."""
    try:
        return next(compress(count(), map(ne, seen, states)), min(len(seen), len(states)))
    except (TypeError, ValueError):  # an array or a table, which will not say whether it is equal
        return 0


def _detached(piece: Piece) -> Piece:
    """A piece with its own copy of each call's arguments, as their owner may change them while we remember it."""
    return piece._replace(calls=[(id, name, duplicate(arguments)) for id, name, arguments in piece.calls])


def _bytes(piece: Piece) -> int:
    media = sum(len(data) + len(url) for _, data, url in piece.media)
    return _PIECE_BYTES + 3 * (len(piece.text) + len(str(piece.calls)) + len(str(piece.thoughts)) + media)
