"""Numbers the steps of a run.

A call folds its history afresh when its allowance changes, so its own count may jump, fall or stay. In a replay, a
step is a turn on which history moved, and all that left on that turn has its number.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from assembler.values.shed import Shed

_STEP = re.compile(r"\bstep \d+(?=: )")


class StepNumbers:
    """The step of the run at which each message left."""

    def __init__(self) -> None:
        self._steps: dict[str, int] = {}

    def add(self, newly_shed: Iterable[Shed], step: int) -> None:
        """Take in what a turn shed that the turn before had not."""
        self._steps.update((record.id, step) for record in newly_shed if record.code == "history-step")

    def reason(self, id: str, reason: str) -> str:
        """A call's reason for shedding an item, with the run's number in place of its own."""
        return _STEP.sub(f"step {self._steps[id]}", reason) if id in self._steps else reason
