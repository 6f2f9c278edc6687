"""The move: one thing that the user or the agent did, which the work log keeps whole or not at all."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple


class Form(NamedTuple):
    """One length at which a move may be written."""

    size: int  # in bytes
    rank: float  # the lowest is taken first, and age adds to it


class MoveKind(Enum):
    """What a move is. Its value is its forms, shortest first."""

    REQUEST = Form(320, -8), Form(700, 0), Form(1500, 2.5), Form(4000, 5), Form(12_000, 8)
    ANSWER = Form(300, -7), Form(800, 1)  # the user's, given through a tool
    WITHDRAWAL = Form(200, -1.25), Form(450, 2), Form(1200, 5)
    REPLY = Form(240, -1), Form(500, 0), Form(900, 1), Form(1600, 2.5), Form(4000, 5.5)  # it ends a turn of work
    DISCUSSION = Form(180, 0), Form(450, 1.5), Form(900, 3), Form(1600, 4.5), Form(4000, 7)  # a reply with no calls
    FINDING = Form(220, 0.5), Form(450, 2.25), Form(1200, 5)
    REMARK = Form(200, 2), Form(400, 5)
    REPORT = Form(300, 1.5), Form(700, 3), Form(1500, 4.5), Form(4000, 7)  # a subagent's
    EFFECT = Form(130, -0.5), Form(300, 3), Form(800, 5.5)  # any call that is not known only to read
    OPERATION = Form(130, 1.5), Form(300, 4), Form(800, 6.5)  # a command such as a commit or an install
    NEW_FILE = Form(130, 0.5), Form(260, 3.5), Form(700, 6.5)
    CHANGE = Form(130, 1.5), Form(240, 4), Form(700, 7)
    FAILURE = Form(200, 1), Form(400, 3.5), Form(900, 7)
    RUN = Form(100, 2.5), Form(300, 4.5), Form(800, 7.5)
    LOOKUP = Form(160, 2), Form(500, 3.5), Form(1500, 5)  # of a record
    INTENTION = Form(160, 3.5), Form(400, 6)
    READ = Form(100, 5), Form(400, 5.25), Form(1200, 5.5)
    # These are exchanges in a chat. Age counts for less than the distance between two of them.
    COMMITMENT = Form(320, -8), Form(600, 6), Form(4000, 10)
    STATEMENT = Form(320, -5), Form(600, 7), Form(4000, 10.5)
    MENTION = Form(320, -2), Form(600, 8), Form(4000, 11)
    PASSING = Form(320, 4), Form(600, 9), Form(4000, 12)  # a general question, and its answer
    NOTICE = (Form(200, 20),)  # what a client says again and again
    LIST = (Form(400, 20),)  # only its latest state is shown, at the end

    # A step looks these up for every move, and an enum's own `value` and hash are slow.
    __hash__ = object.__hash__

    def __init__(self, *forms: Form) -> None:
        self.forms = forms


class Move:  # It is no ABC, since that would slow each of the many `isinstance` checks of a step.
    """It is written from its own messages alone, so each form is written once and then kept."""

    def __init__(self, kind: MoveKind, position: int, *, like: str = "") -> None:
        self.kind = kind
        self.position = position  # of its message in the history
        self.like = like  # moves of one kind that have this in common compete for room, and the oldest go first
        self._written: dict[int, str] = {}

    def form(self, size: int) -> str:
        """Its entry in the log, at about this size."""
        if size not in self._written:
            self._written[size] = self._write(size)
        return self._written[size]

    @property
    @abstractmethod
    def searched(self) -> str:
        """All its text in lower case, for a quick search."""

    @property
    @abstractmethod
    def passages(self) -> Sequence[str]:
        """The sentences or lines that recall may bring back."""

    @abstractmethod
    def quote(self, numbers: set[int]) -> str:
        """Its entry with these passages, and with what they would mislead without."""

    @abstractmethod
    def _write(self, size: int) -> str: ...
