"""The record of one thing that did not reach the request as it was given."""

from __future__ import annotations

from typing import Literal, NamedTuple

Action = Literal["dropped", "cut", "cited", "cleared", "summarised", "shortened", "deferred", "repaired"]

Code = Literal[
    # There was no room for it.
    "over-ceiling",
    "over-trigger",
    "over-limit",
    "over-cap",
    # History took a step.
    "history-step",
    "old-result",
    "media-limit",
    # The spec asked for it.
    "cited",
    "deferred",
    "expired",
    "top-k",
    "min-score",
    # It said nothing, or nothing new.
    "duplicate",
    "empty",
    # The provider would have refused it.
    "invalid",
    "unanswered",
    "unconvertible",
    "bound-reasoning",
    # It could have passed for the application's own framing.
    "imitation",
    # A plug-in did not do its part.
    "summariser-failed",
    "store-failed",
    "reducer-failed",
    "ranker-failed",
]


class Shed(NamedTuple):
    """What was done to an item, and why. Programs read `code`, and `reason` is for people."""

    tier: str
    id: str
    action: Action
    reason: str
    tokens_before: int
    tokens_after: int
    code: Code
    refers_to: str = ""  # the id of the other item that the reason names, such as the original of a duplicate


class Cause(NamedTuple):
    """Why something gives way, before it is known what will."""

    code: Code
    reason: str

    def record(self, tier: str, id: str, action: Action, *, before: int, after: int, refers_to: str = "") -> Shed:
        """The record of one item that gave way for this cause."""
        return Shed(
            tier=tier,
            id=id,
            action=action,
            reason=self.reason,
            tokens_before=before,
            tokens_after=after,
            code=self.code,
            refers_to=refers_to,
        )
