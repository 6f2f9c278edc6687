"""System messages in the history: each is kept once, and for as long as the spec says."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from assembler.values.messages import Unit
from assembler.values.shed import Cause


class Instruction(NamedTuple):
    """A system message that is in the request, and the turn in which it came."""

    unit: Unit
    turn: int


class Withdrawal(NamedTuple):
    """A system message that leaves the request."""

    unit: Unit
    cause: Cause
    refers_to: str = ""


def repeated(new: Unit, earlier: Sequence[Instruction], *, standing: frozenset[str], expires: bool) -> list[Withdrawal]:
    """The copy that should leave, if a new system message repeats an earlier one or a text of the system tier."""
    text = _text(new)
    if text in standing:
        return [Withdrawal(new, Cause("duplicate", "the system tier already says it"))]
    old = next((instruction.unit for instruction in earlier if text and _text(instruction.unit) == text), None)
    if old is None:
        return []

    # The new copy matters if it overrides another instruction that came in between, renews the time, or is pinned.
    new_copy_matters = old is not earlier[-1].unit or expires or new.pinned
    if new_copy_matters and not old.pinned:
        new_id = new.messages[0].id
        return [Withdrawal(old, Cause("duplicate", f"{new_id} repeated it"), refers_to=new_id)]
    old_id = old.messages[0].id
    return [Withdrawal(new, Cause("duplicate", f"it repeated {old_id}"), refers_to=old_id)]


def expired(instructions: Sequence[Instruction], *, turn: int, lifetime: int) -> list[Withdrawal]:
    """The system messages whose time is up. One that is pinned, or is more than text, never expires."""
    found = []
    for unit, since in instructions:
        if turn - since >= lifetime and not unit.pinned and not unit.messages[0].opaque:
            found.append(Withdrawal(unit, Cause("expired", f"it expired after {lifetime} turns")))
    return found


def _text(unit: Unit) -> str | None:
    message = unit.messages[0]
    return None if message.opaque else message.text.strip()
