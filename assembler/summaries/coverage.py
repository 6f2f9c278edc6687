"""Names a summary by the messages that it covers, and by nothing that a change of budget would move."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

from assembler.values.messages import Unit


class Coverage(NamedTuple):
    """The shed units before `end`, apart from the one at `skipped`."""

    digest: bytes
    end: int
    skipped: int | None = None

    def rest(self, total: int) -> list[int]:
        """The places of the shed units that it does not cover, in order."""
        later = list(range(self.end, total))
        if self.skipped is None:
            return later
        return [self.skipped, *later]


NOTHING = Coverage(digest=b"", end=0)


def fingerprint(unit: Unit) -> bytes:
    """A hash of a unit's messages, which is the same in every process."""
    wires = [message.native for message in unit.messages]
    return hashlib.sha256(json.dumps(wires, sort_keys=True, default=bytes.hex).encode()).digest()


def extended(digest: bytes, fingerprints: Sequence[bytes]) -> bytes:
    """The digest of what `digest` covers, followed by further units."""
    for each in fingerprints:
        digest = hashlib.sha256(digest + each).digest()
    return digest


def prefixes(fingerprints: Sequence[bytes]) -> list[Coverage]:
    """Each run of units from the first, by its length."""
    found = [NOTHING]
    for each in fingerprints:
        found.append(Coverage(digest=extended(found[-1].digest, [each]), end=len(found)))
    return found


def candidates(units: Sequence[Unit], fingerprints: Sequence[bytes]) -> list[Coverage]:
    """Every part of the shed units that an earlier step could have summarised under any budget, longest first.

    A step sheds the oldest units, but may hold back the latest user message or the latest reply among them.
    """
    whole = prefixes(fingerprints)
    holding: dict[bool, Coverage] = {}  # by whether the unit that is held back is the user's
    found = []
    for place, unit in enumerate(units):
        other = holding.get(not unit.has_user)
        if other:
            digest = extended(other.digest, [fingerprints[place]])
            holding[not unit.has_user] = other._replace(digest=digest, end=place + 1)
            found.append(holding[not unit.has_user])
        holding[unit.has_user] = Coverage(digest=whole[place].digest, end=place + 1, skipped=place)
        found.append(whole[place + 1])
    return found[::-1]
