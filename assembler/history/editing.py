"""Edits to the units that stay in the request: results are capped or cleared, and old reasoning and media go."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from assembler.plugins import Reducer
from assembler.providers.media import name_attachments
from assembler.select.cutting import CutRequest, cut, cut_enclosures
from assembler.select.failures import failure_of
from assembler.select.markers import pointer
from assembler.values.framing import imitates_framing
from assembler.values.items import FETCH_TOOL
from assembler.values.layout import PlannedMessage
from assembler.values.messages import Attachment, Cut, Edit, Message, Result, Unit, cut_text, is_attachment
from assembler.values.shed import Cause, Shed
from assembler.values.spec import HistoryRules
from assembler.values.text import Count

_IMITATION = Cause("imitation", "it held text like the application's own framing, so it was put in tags that say so")
_NO_ROOM = Cause("over-limit", "the newest results were too large for the room that was left")


class Removal(NamedTuple):
    """The images and files of one result, or a message's own, which a step has taken out."""

    message_id: str
    slot: int | None
    cause: Cause


class Clearing(NamedTuple):
    """What a step has cleared from a unit that stays."""

    results: Cause | None = None
    reasoning: Cause | None = None
    media: tuple[Removal, ...] = ()

    def media_by_message(self) -> dict[str, dict[int | None, Cause]]:
        """Why media went, by the id of its message and then by slot."""
        causes: dict[str, dict[int | None, Cause]] = {}
        for message_id, slot, cause in self.media:
            causes.setdefault(message_id, {})[slot] = cause
        return causes


NOTHING_CLEARED = Clearing()


class PlannedUnit(NamedTuple):
    """A unit in the request. Its sizes are estimates, because most units are gone before a request is written."""

    unit: Unit
    cleared: Clearing
    tokens: int
    result_tokens: int
    reasoning_tokens: int
    attachments: tuple[tuple[str, Attachment], ...] = ()  # those still sent, each with its message's id


class EditedUnit(NamedTuple):
    """A planned unit with its edits made, and counted exactly."""

    planned: PlannedUnit
    messages: tuple[PlannedMessage, ...]
    shed: tuple[Shed, ...]


class Editor(NamedTuple):
    """Estimates the edits to a unit, and makes them."""

    rules: HistoryRules
    fetch: bool  # the model has the fetch tool, so markers name it
    count: Count
    measure: Callable[[Message, Edit], int]
    reducer: Reducer | None = None

    @property
    def key(self) -> Hashable:
        """Editors of one history that have equal keys make equal plans. Their edits also depend on the reducer."""
        return self.rules, self.fetch, self.count

    def plan(self, unit: Unit, cleared: Clearing = NOTHING_CLEARED) -> PlannedUnit:
        """Size up the edits to a unit without making them."""
        tokens = unit.tokens
        result_tokens = 0
        reasoning_tokens = 0
        round_cap = self._round_cap(unit)
        for message in unit.messages:
            reasoning_tokens += message.reasoning_tokens
            for result in message.results:
                whole = result.tokens + result.media_tokens
                size = whole
                if result.editable and not unit.pinned:
                    size = self._planned_size(result, message, cleared, round_cap=round_cap)
                tokens -= whole - size
                result_tokens += size
        if cleared.reasoning:
            tokens -= reasoning_tokens
            reasoning_tokens = 0
        planned = PlannedUnit(unit, cleared, tokens, result_tokens, reasoning_tokens)
        if unit.has_attachments:
            return self._plan_media(planned)
        return planned

    def edit(self, planned: PlannedUnit, *, lowered_cap: int | None = None) -> EditedUnit:
        """Make the edits. `lowered_cap` is for when nothing else is left to shed, and at zero it clears results."""
        round_cap = self._round_cap(planned.unit)
        removed = planned.cleared.media_by_message()
        messages = []
        shed: list[Shed] = []
        for message in planned.unit.messages:
            edit, records = self._edit_results(message, planned, round_cap=round_cap, lowered_cap=lowered_cap)
            if message.id in removed:
                edit, media_records = self._remove_media(message, removed[message.id], edit)
                records += media_records
            if planned.cleared.reasoning and message.reasoning_tokens:
                edit = edit._replace(without_reasoning=True)
                cause = planned.cleared.reasoning
                records.append(cause.record("history", message.id, "cleared", before=message.reasoning_tokens, after=0))
            if message.role in ("user", "tool") and imitates_framing(str(edit.applied_to(message))):
                before = self.measure(message, edit)
                edit = edit._replace(quoted=True)
                after = self.measure(message, edit)
                records.append(_IMITATION.record("history", message.id, "repaired", before=before, after=after))

            if records:
                messages.append(PlannedMessage(message, self.measure(message, edit), edit))
            else:
                messages.append(PlannedMessage(message, message.tokens))
            shed += records
        return EditedUnit(planned, tuple(messages), tuple(shed))

    def _plan_media(self, planned: PlannedUnit) -> PlannedUnit:
        """Allow for the media that has been removed, and list what is left."""
        tokens = planned.tokens
        result_tokens = planned.result_tokens
        causes = planned.cleared.media_by_message()
        sent = []
        for message in planned.unit.messages:
            results = message.results
            stale = {slot for slot, result in enumerate(results) if self._is_stale(result, planned)}
            removed = causes.get(message.id, {})
            for slot, marker in _media_markers(message, removed).items():
                marker_tokens = self.count(marker)
                if slot is None:
                    tokens -= message.media_tokens - marker_tokens
                elif slot not in stale:
                    saved = results[slot].media_tokens - marker_tokens
                    tokens -= saved
                    result_tokens -= saved
            for attachment in message.attachments:
                if attachment.slot not in removed and attachment.slot not in stale:
                    sent.append((message.id, attachment))
        return planned._replace(tokens=tokens, result_tokens=result_tokens, attachments=tuple(sent))

    def _is_stale(self, result: Result, planned: PlannedUnit) -> bool:
        return bool(planned.cleared.results) and result.editable and result.call.name not in self.rules.exempt

    def _planned_size(self, result: Result, message: Message, cleared: Clearing, *, round_cap: int | None) -> int:
        size = min(result.tokens, self._cap(result, round_cap)) + result.media_tokens
        if cleared.results and result.call.name not in self.rules.exempt:
            return min(size, self.count(self._cleared_marker(result, message.id)))
        return size

    def _remove_media(
        self, message: Message, causes: Mapping[int | None, Cause], edit: Edit
    ) -> tuple[Edit, list[Shed]]:
        """Add the removal of media to an edit. A result keeps its text, as the edit has cut it."""
        results = message.results
        shortened = dict(edit.cut)
        replaced = dict(edit.cleared)
        records = []
        for slot, marker in _media_markers(message, causes).items():
            cause = causes[slot]
            after = self.count(marker)
            if slot is None:
                edit = edit._replace(media_marker=marker)
                records.append(cause.record("history", message.id, "cleared", before=message.media_tokens, after=after))
            elif slot not in replaced:
                text = cut_text(shortened.pop(slot, results[slot].text))
                replaced[slot] = f"{text}\n{marker}" if text else marker
                before = results[slot].media_tokens
                records.append(cause.record("history", message.result_id(slot), "cleared", before=before, after=after))
        return edit._replace(cut=tuple(shortened.items()), cleared=tuple(replaced.items())), records

    def _edit_results(
        self, message: Message, planned: PlannedUnit, *, round_cap: int | None, lowered_cap: int | None
    ) -> tuple[Edit, list[Shed]]:
        shortened = []
        cleared = []
        records = []
        for slot, result in enumerate(message.results):
            if planned.unit.pinned or not result.editable:
                continue
            result_id = message.result_id(slot)
            before = result.tokens + result.media_tokens
            cap = self._cap(result, round_cap)
            cause = Cause("over-cap", f"the result was over its cap of {cap:,} tokens")
            if lowered_cap is not None and lowered_cap < cap:
                cap = lowered_cap
                cause = _NO_ROOM
            stale = None if result.call.name in self.rules.exempt else planned.cleared.results

            if stale or lowered_cap == 0:
                marker = self._cleared_marker(result, result_id)
                after = self.count(marker)
                if after < before or any(map(is_attachment, result.media)):
                    cleared.append((slot, marker))
                    records.append((stale or cause).record("history", result_id, "cleared", before=before, after=after))
            elif result.tokens > cap:
                text, failure = self._cut(result, result_id, cap)
                shortened.append((slot, text))
                after = self.count(cut_text(text)) + result.media_tokens
                records.append((failure or cause).record("history", result_id, "cut", before=before, after=after))
        return Edit(cut=tuple(shortened), cleared=tuple(cleared)), records

    def _cut(self, result: Result, result_id: str, cap: int) -> tuple[Cut, Cause | None]:
        """The result's text within its cap, and why the caller's reducer did not make it, if that failed."""
        source = pointer(result_id, self.fetch)
        text = result.text
        marker = ""
        failure = None
        if self.reducer:
            notice = f"\n[This was reduced from {result.tokens:,} tokens; {source}]"
            reduced, failure = self.reducer.reduce(result, max_tokens=cap - self.count(notice) - 1)
            if reduced is not None:
                text = reduced
                marker = notice
                cap -= self.count(notice) + 1
        request = CutRequest(cap, self.count, source, question=result.question, arguments=result.call.arguments)
        if result.enclosures and not marker:
            enclosures = cut_enclosures(result.enclosures, request, share=highest_cap)
            if enclosures:
                return enclosures, failure
        return (cut(text, request) or "…") + marker, failure

    def _cap(self, result: Result, round_cap: int | None) -> int:
        rules = self.rules
        if result.call.name == FETCH_TOOL:
            # A fetched page is already the size of a cap.
            return result.tokens
        cap = rules.cap
        if rules.caps:
            cap = dict(rules.caps).get(result.call.name, cap)
        return cap if round_cap is None else min(cap, round_cap)

    def _round_cap(self, unit: Unit) -> int | None:
        """No step may clear the newest results, so those of one round must fit the budget together."""
        budget = self.rules.results_budget
        if budget is None or unit.tokens <= budget:
            return None
        return highest_cap([result.tokens for message in unit.messages for result in message.results], budget)

    def _cleared_marker(self, result: Result, result_id: str) -> str:
        # The call stays in view, and without its result it would read as one that worked.
        failure = failure_of(result)
        cleared = "was cleared"
        names = name_attachments(result.attached)
        if names:
            cleared += f", with {names}"
        if failure:
            return f"[This call {failure}. Its result {cleared}; {pointer(result_id, self.fetch)}]"
        return f"[This result {cleared}; {pointer(result_id, self.fetch)}]"


def _media_markers(message: Message, causes: Mapping[int | None, Cause]) -> dict[int | None, str]:
    """The marker for each slot. It names no way to fetch the media, since the fetch tool returns only text."""
    results = message.results
    are_images: dict[int | None, list[bool]] = {}
    for attachment in message.attachments:
        are_images.setdefault(attachment.slot, []).append(attachment.is_image)

    markers = {}
    for slot, cause in causes.items():
        counts = {"image": are_images[slot].count(True), "file": are_images[slot].count(False)}
        if slot is not None:
            counts["other block"] = len(results[slot].media) - len(are_images[slot])
        names = [f"{count} {noun}{'s' if count > 1 else ''}" for noun, count in counts.items() if count]
        markers[slot] = f"[{' and '.join(names)} removed from here: {cause.reason}.]"
    return markers


def highest_cap(sizes: Sequence[int], total: int) -> int:
    """The highest cap under which the sizes sum to no more than `total`."""
    for done, size in enumerate(sorted(sizes)):
        remaining = len(sizes) - done
        if size * remaining > total:
            return max(0, total // remaining)
        total -= size
    return max(sizes, default=0)
