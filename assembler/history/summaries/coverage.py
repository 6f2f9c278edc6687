"""Names a summary by the messages that it covers, and by nothing that a change of budget would move."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from assembler.values.messages import Unit


class Coverage(NamedTuple):
    """The shed units before `end`, apart from those that are `skipped`."""

    digest: bytes
    end: int
    skipped: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        """How many units it covers."""
        return self.end - len(self.skipped)

    def rest(self, total: int) -> list[int]:
        """The places of the shed units that it does not cover, in order."""
        return [*self.skipped, *range(self.end, total)]


NOTHING = Coverage(digest=b"", end=0)


def fingerprint(unit: Unit) -> bytes:
    """A hash of a unit's messages, which is the same in every process."""
    wires: list[object] = [message.native for message in unit.messages]
    # A result reaches the summariser as it was cut, and the cut follows a question that may not be among the shed.
    wires += [result.question for message in unit.messages for result in message.results if result.question]
    return hashlib.sha256(json.dumps(wires, sort_keys=True, default=bytes.hex).encode()).digest()


def extended(digest: bytes, fingerprints: Sequence[bytes]) -> bytes:
    """The digest of what `digest` covers, followed by further units."""
    for unit_fingerprint in fingerprints:
        digest = hashlib.sha256(digest + unit_fingerprint).digest()
    return digest


def coverage_of(places: Collection[int], fingerprints: Sequence[bytes]) -> Coverage:
    """The coverage of the shed units at these places."""
    end = max(places, default=-1) + 1
    digest = extended(b"", [fingerprints[place] for place in sorted(places)])
    return Coverage(digest, end, skipped=tuple(place for place in range(end) if place not in places))


def under_any_budget(units: Sequence[Unit], fingerprints: Sequence[bytes]) -> list[Coverage]:
    """The parts of the shed units that a step is likely to have summarised under some other budget.

    A step sheds the oldest units, but may hold back the latest user message or the latest reply among them.
    """
    whole = NOTHING
    holding: dict[bool, Coverage] = {}  # by whether the unit that is held back is the user's
    found = []
    for place, unit in enumerate(units):
        other = holding.get(not unit.has_user)
        if other:
            other = other._replace(digest=extended(other.digest, [fingerprints[place]]), end=place + 1)
            holding[not unit.has_user] = other
            found.append(other)
        holding[unit.has_user] = Coverage(whole.digest, end=place + 1, skipped=(place,))
        whole = Coverage(extended(whole.digest, [fingerprints[place]]), end=place + 1)
        found.append(whole)
    return found
