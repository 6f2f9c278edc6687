"""Facts that must be in every request, from the turn at which they enter the inputs."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from assembler.context import Context
from assembler.debug.find import Found
from assembler.debug.matching import Normalised
from assembler.errors import InputError
from assembler.replay.loss import Shown
from assembler.replay.steps import StepNumbers


@dataclass(frozen=True, slots=True)
class Expectation:
    """A text that had to survive, and the first turn whose request lacked it."""

    text: str
    lost_at: int | None = None
    reason: str = ""


class Watch:
    """Follows the expected texts through a run."""

    def __init__(self, texts: Sequence[str], inputs: Mapping[str, Any]) -> None:
        if not all(isinstance(text, str) and not Normalised(text).is_blank for text in texts):
            raise InputError("An expected text is empty, or is not text. Give a word or a phrase.")
        self._phrases = {text: Normalised(text) for text in texts}
        self._entered: set[str] = set()
        self._lost: dict[str, Expectation] = {}
        self._has_read_spec = False
        if texts:
            self.notice([Normalised(json.dumps(list(inputs.values()), default=str, skipkeys=True))])

    def notice(self, offered: Sequence[Normalised]) -> None:
        """Take in what has entered the inputs."""
        for text, phrase in self._phrases.items():
            if any(passage.holds(phrase) for passage in offered):
                self._entered.add(text)

    def check(self, number: int, context: Context, shown: Shown, steps: StepNumbers) -> None:
        """Look for each text that has entered in a turn's request."""
        if self._phrases and not self._has_read_spec:
            self._has_read_spec = True
            self.notice([Normalised(item.text) for item in context.items if item.tier != "history"])
        for text in self._entered - self._lost.keys():
            if self._phrases[text] in shown:
                continue
            # The answer is the one that `why` gives, which also reads each item as a whole.
            found = context.find(text)
            if not found.sent or found.in_longer_number:
                self._lost[text] = Expectation(text, lost_at=number, reason=_why_lost(found, steps))

    def overflowed(self, number: int) -> None:
        """A turn without a request holds none of the texts."""
        for text in self._entered - self._lost.keys():
            self._lost[text] = Expectation(text, lost_at=number, reason="The turn overflowed, so nothing was sent.")

    def results(self) -> tuple[Expectation, ...]:
        """What became of each text. One that never entered is an error, as it would pass whatever the spec did."""
        absent = [repr(text) for text in self._phrases if text not in self._entered]
        if absent:
            raise InputError(
                f"No turn's inputs hold the expected text {' or '.join(absent)}, so there is nothing to check. "
                "Copy it from the transcript, before the last reply, or from the inputs."
            )
        return tuple(self._lost.get(text, Expectation(text)) for text in self._phrases)


def _why_lost(found: Found, steps: StepNumbers) -> str:
    """What became of the last item that held the text."""
    if found.sent or not found.matches:
        return "It is in the inputs, but in no part of them that the spec sends."
    last = found.matches[-1]
    return f"{last.id} was {last.action}: {steps.reason(last.id, last.reason)}."
