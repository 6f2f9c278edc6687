"""The step for when images and files pass one of the provider's limits, however few tokens they take.

The oldest go first, until the rest are well under that limit. Each leaves a marker, and the text beside it stays. One
that the API requires, such as the screenshot that answers a computer call, can go only with its whole unit.
"""

from __future__ import annotations

from typing import NamedTuple

from assembler.plan.history.editing import Editor, PlannedUnit, Removal, total_tokens
from assembler.plan.history.limits import BYTES_A_TOKEN, Limit
from assembler.plan.history.step import STEP_TO, Outcome, protected_units
from assembler.values.messages import Attachment
from assembler.values.shed import Cause


class MediaBudget(NamedTuple):
    """The provider's limits, and the most tokens that a request may hold."""

    limits: tuple[Limit, ...]
    max_tokens: int

    def room(self, limit: Limit) -> int:
        """What old media may take. Text has a fixed share of the bytes, so that no other tier moves a step."""
        if limit.counts_text:
            return max(limit.most // 2, limit.most - BYTES_A_TOKEN * self.max_tokens)
        return limit.most

    def is_passed(self, limit: Limit, units: list[PlannedUnit]) -> bool:
        """Whether the units' media takes more than its room."""
        return limit.used(_attachments(units)) > self.room(limit)


class _Holder(NamedTuple):
    """What goes at one stroke: the media of one result, or a message's own, or all of a unit's."""

    unit_index: int
    place: tuple[str, int | None] | None  # a message's id and a slot, or None if the whole unit must leave
    attachments: list[Attachment]
    is_new: bool  # the model has yet to see it


def shed_media(units: list[PlannedUnit], editor: Editor, budget: MediaBudget, limit: Limit) -> Outcome:
    """Bring the units' media well under one limit, as far as protected content allows."""
    holders = _holders(units)
    attachments = _attachments(units)
    if limit.of_each:
        chosen = [holder for holder in holders if limit.used(holder.attachments) > limit.most]
        return _without(units, chosen, editor, limit.cause)

    if limit.lifted_without:
        # If only old images are large, the limit is lifted once they have gone.
        chosen = [holder for holder in holders if not holder.is_new and limit.used(holder.attachments)]
        large = [file for holder in chosen for file in holder.attachments if limit.lifted_without(file)]
        if len(large) == sum(map(limit.lifted_without, attachments)):
            return _without(units, chosen, editor, limit.cause)

    # What the model has just asked for goes only if the provider would refuse it.
    most = limit.most
    if limit.counts_text:
        most -= BYTES_A_TOKEN * total_tokens(units)
    target = int(budget.room(limit) * STEP_TO)
    used = limit.used(attachments)
    chosen = []
    for holder in holders:
        if used <= (most if holder.is_new else target):
            break
        amount = sum(map(limit.amount, holder.attachments))
        if amount:
            chosen.append(holder)
            used -= amount
    return _without(units, chosen, editor, limit.cause)


def _attachments(units: list[PlannedUnit]) -> list[Attachment]:
    return [attachment for planned in units for _, attachment in planned.attachments]


def _holders(units: list[PlannedUnit]) -> list[_Holder]:
    """All the media that may go, oldest first."""
    protected = protected_units(units)
    latest_reply = max([index for index, planned in enumerate(units) if planned.unit.role == "assistant"], default=0)
    user_messages = [message.id for planned in units for message in planned.unit.messages if message.role == "user"]
    latest_words = [(message_id, None) for message_id in user_messages[-1:]]

    holders = []
    for index, planned in enumerate(units):
        if planned.unit.pinned or not planned.attachments:
            continue
        is_new = index >= latest_reply
        attachments = _attachments([planned])
        if index not in protected and not all(attachment.removable for attachment in attachments):
            holders.append(_Holder(index, None, attachments, is_new))
            continue
        places: dict[tuple[str, int | None], list[Attachment]] = {}
        for message_id, attachment in planned.attachments:
            place = message_id, attachment.slot
            if attachment.removable and place not in latest_words:
                places.setdefault(place, []).append(attachment)
        holders += [_Holder(index, place, held, is_new) for place, held in places.items()]
    return holders


def _without(units: list[PlannedUnit], holders: list[_Holder], editor: Editor, cause: Cause) -> Outcome:
    leaving = set()
    removals: dict[int, list[Removal]] = {}
    for holder in holders:
        if holder.place is None:
            leaving.add(holder.unit_index)
        else:
            removals.setdefault(holder.unit_index, []).append(Removal(*holder.place, cause))

    units = list(units)
    for index, added in removals.items():
        cleared = units[index].cleared
        units[index] = editor.plan(units[index].unit, cleared._replace(media=(*cleared.media, *added)))
    return Outcome(
        kept=[planned for index, planned in enumerate(units) if index not in leaving],
        dropped=[units[index].unit for index in sorted(leaving)],
    )
