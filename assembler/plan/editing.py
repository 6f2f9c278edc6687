"""Edits to the units that stay in the request: results capped or cleared, arguments and reasoning trimmed."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from assembler.select.excerpt import Focus, boundary, excerpt, pointer
from assembler.select.words import terms
from assembler.values.items import FETCH_TOOL
from assembler.values.layout import PlannedMessage
from assembler.values.messages import Edit, Message, Result, Unit
from assembler.values.plain import mend, parsed
from assembler.values.shed import Action, Shed
from assembler.values.spec import HistoryRules
from assembler.values.text import Count

_HUGE_ARGUMENT = 600  # characters
_KEPT_OF_ARGUMENT = 120
_TROUBLE = ("traceback", "exception", "error", "fail")  # whatever the call was, its maker wants to see these

Measure = Callable[[Message, Edit], int]


class Kept:
    """A unit in the request, and how far it has been edited. The sizes are estimates, which `Editor.apply` settles."""

    __slots__ = ("applied", "cleared", "results", "thoughtless", "tokens", "trimmed", "unit")

    def __init__(self, unit: Unit, cleared: str, trimmed: bool, thoughtless: str, tokens: int, results: int) -> None:
        self.unit, self.tokens, self.results = unit, tokens, results
        self.cleared, self.trimmed, self.thoughtless = cleared, trimmed, thoughtless  # a text gives the reason
        self.applied: tuple[list[PlannedMessage], list[Shed]] | None = None


class Editor(NamedTuple):
    rules: HistoryRules
    fetch: bool
    count: Count

    def keep(self, unit: Unit, cleared: str = "", trimmed: bool = False, thoughtless: str = "") -> Kept:
        """Size up an edit without making it: most units are gone by the time that a request is written."""
        tokens, results = unit.tokens, 0
        for message in unit.messages:
            for result in message.results:
                before = after = result.tokens + result.media_tokens
                if result.editable and not unit.pinned:
                    after -= max(0, result.tokens - self._cap(unit, result))
                    if cleared and result.call.name not in self.rules.exempt:
                        after = min(after, self.count(self._cleared(message.id)))
                tokens, results = tokens - before + after, results + after
            if trimmed:
                for slot, arguments in self._trimmed(message):
                    tokens -= self.count(message.calls[slot].arguments) - self.count(arguments)
            if thoughtless:
                tokens -= message.reasoning_tokens
        return Kept(unit, cleared, trimmed, thoughtless, tokens, results)

    def apply(
        self, kept: Kept, measure: Measure, squeeze: int | None = None
    ) -> tuple[list[PlannedMessage], list[Shed]]:
        """Make the edit, and count it exactly. `squeeze` is a lower cap, for when nothing else is left to shed."""
        sent, shed = [], []
        for message in kept.unit.messages:
            edit, records = self._edit(kept, message, squeeze)
            sent.append(
                PlannedMessage(message, measure(message, edit), edit)
                if records
                else PlannedMessage(message, message.tokens)
            )
            shed += records
        return sent, shed

    def _edit(self, kept: Kept, message: Message, squeeze: int | None) -> tuple[Edit, list[Shed]]:
        cut, cleared, records = [], [], []

        def record(name: str, action: Action, reason: str, before: int, after: int) -> None:
            records.append(Shed("history", name, action, reason, before, after))

        for slot, result in enumerate(message.results):
            if kept.unit.pinned or not result.editable:
                continue
            name, before = message.result_id(slot), result.tokens + result.media_tokens
            cap = self._cap(kept.unit, result)
            reason = f"the result was over its cap of {cap:,} tokens"
            if squeeze is not None and squeeze < cap:
                cap, reason = squeeze, "the newest results were too large for the room that was left"
            stale = kept.cleared if result.call.name not in self.rules.exempt else ""
            if stale or squeeze == 0:
                if (after := self.count(marker := self._cleared(name))) < before:
                    cleared.append((slot, marker))
                    record(name, "cleared", stale or reason, before, after)
            elif result.tokens > cap:
                focus = Focus([*terms(result.call.arguments), *_TROUBLE], head=0.45, tail=0.25)
                text = excerpt(result.text, cap, self.count, focus, pointer(name, self.fetch)) or "…"
                cut.append((slot, text))
                record(name, "cut", reason, before, self.count(text) + result.media_tokens)

        arguments = tuple(self._trimmed(message)) if kept.trimmed else ()
        for slot, text in arguments:
            call = message.calls[slot]
            reason = f"the old call to {call.name} had huge arguments"
            record(message.id, "cleared", reason, self.count(call.arguments), self.count(text))
        if thoughtless := bool(kept.thoughtless and message.reasoning_tokens):
            record(message.id, "cleared", kept.thoughtless, message.reasoning_tokens, 0)
        return Edit(tuple(cut), tuple(cleared), arguments, thoughtless), records

    def _cap(self, unit: Unit, result: Result) -> int:
        rules = self.rules
        if result.call.name == FETCH_TOOL:  # a page is already the size of a cap
            return result.tokens
        cap = dict(rules.caps).get(result.call.name, rules.cap) if rules.caps else rules.cap
        if rules.results_budget is None or unit.tokens <= rules.results_budget:
            return cap
        # No step may clear the newest results, so those of one round must fit the budget together.
        return min(cap, level([r.tokens for message in unit.messages for r in message.results], rules.results_budget))

    def _cleared(self, name: str) -> str:
        return f"[This result was cleared; {pointer(name, self.fetch)}]"

    def _trimmed(self, message: Message) -> Iterator[tuple[int, str]]:
        def shorter(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: shorter(child) for key, child in value.items()}
            if isinstance(value, list):
                return [shorter(child) for child in value]
            if not isinstance(value, str) or len(value) < _HUGE_ARGUMENT:
                return value
            start = value[: boundary(value, _KEPT_OF_ARGUMENT, _KEPT_OF_ARGUMENT // 2)]
            return f"{start}[The rest was cleared after the call ran; {pointer(message.id, self.fetch)}]"

        for slot, call in enumerate(message.calls):
            if len(call.arguments) >= _HUGE_ARGUMENT and call.name not in self.rules.exempt:
                given = parsed(call.arguments)
                if (short := shorter(given)) != given:
                    yield slot, mend(short if given is call.arguments else json.dumps(short, ensure_ascii=False))


def level(sizes: list[int], total: int) -> int:
    """The highest cap under which the sizes sum to no more than `total`."""
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > total:
            return max(0, total // (len(sizes) - done))
        total -= size
    return max(sizes, default=0)
