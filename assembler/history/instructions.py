"""System messages in the history: each is kept once, and for as long as the spec says."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from assembler.values.messages import Unit
from assembler.values.shed import Cause


class Withdrawal(NamedTuple):
    """A system message that leaves the request."""

    place: int
    cause: Cause
    refers_to: str = ""


class _Instruction(NamedTuple):
    unit: Unit
    place: int
    turn: int  # in which it came
    key: str | int  # its text, or its place if it is not one that can be repeated


class Instructions:
    """The system messages that are in the request."""

    def __init__(self) -> None:
        self._present: dict[str | int, _Instruction] = {}
        self._expiring: deque[_Instruction] = deque()  # oldest first, with some that a repeat has since replaced
        self._replaced: list[Withdrawal] = []

    def copy(self) -> Instructions:
        """A copy that can be changed by itself."""
        other = Instructions()
        other._present = self._present.copy()
        other._expiring = self._expiring.copy()
        other._replaced = self._replaced.copy()
        return other

    def add(self, unit: Unit, *, place: int, turn: int, standing: frozenset[str], expires: bool) -> list[Withdrawal]:
        """Take in a system message. If it repeats an earlier one or a text of the system tier, one copy leaves.

        Only the new copy can leave at once. An earlier one is in the cached prefix, so it waits for a step.
        """
        text = _text(unit)
        if text in standing:
            return [Withdrawal(place, Cause("duplicate", "the system tier already says it"))]

        new = _Instruction(unit, place, turn, key=text or place)
        old = self._present.get(new.key)
        if old:
            # The new copy matters if it overrides another that came in between, renews the time, or is pinned.
            latest = next(reversed(self._present.values()))
            new_copy_matters = old is not latest or expires or unit.pinned
            if old.unit.pinned or not new_copy_matters:
                old_id = old.unit.messages[0].id
                return [Withdrawal(place, Cause("duplicate", f"it repeated {old_id}"), refers_to=old_id)]
            new_id = unit.messages[0].id
            self._replaced.append(Withdrawal(old.place, Cause("duplicate", f"{new_id} repeated it"), refers_to=new_id))
            del self._present[old.key]

        self._present[new.key] = new
        # One that is pinned, or is more than text, never expires.
        if expires and not unit.pinned and text is not None:
            self._expiring.append(new)
        return []

    def take_replaced(self) -> list[Withdrawal]:
        """Take out the earlier copies of the messages that have come again."""
        withdrawals = self._replaced
        self._replaced = []
        return withdrawals

    def expire(self, *, turn: int, lifetime: int) -> list[Withdrawal]:
        """Take out the system messages whose time is up."""
        withdrawals = []
        while self._expiring and turn - self._expiring[0].turn >= lifetime:
            oldest = self._expiring.popleft()
            if self._present.get(oldest.key) is oldest:
                del self._present[oldest.key]
                withdrawals.append(Withdrawal(oldest.place, Cause("expired", f"it expired after {lifetime} turns")))
        return withdrawals


def _text(unit: Unit) -> str | None:
    message = unit.messages[0]
    return None if message.opaque else message.text.strip()
