"""The step for when images and files pass one of the provider's limits, however few tokens they take.

The oldest go first, until the rest are well under that limit. Each leaves a marker, and the text beside it stays. One
that the API requires, such as the screenshot that answers a computer call, can go only with its whole unit.
"""

from __future__ import annotations

from typing import NamedTuple

from assembler.history.editing import Editor, Removal
from assembler.history.kept import KeptUnits
from assembler.history.media_limits import BYTES_A_TOKEN, MediaLimit
from assembler.values.messages import Attachment, Unit
from assembler.values.shed import Cause

_STEP_TO = 0.45  # of a limit; a deep step is what makes steps rare


class MediaBudget(NamedTuple):
    """The provider's limits, and the most tokens that a request may hold."""

    limits: tuple[MediaLimit, ...]
    max_tokens: int

    def room(self, limit: MediaLimit) -> int:
        """What old media may take. Text has a fixed share of the bytes, so that no other tier moves a step."""
        if limit.counts_text:
            return max(limit.most // 2, limit.most - BYTES_A_TOKEN * self.max_tokens)
        return limit.most

    def is_passed(self, limit: MediaLimit, kept: KeptUnits) -> bool:
        """Whether the kept media takes more than its room."""
        return kept.binding_attachments[limit] > 0 and kept.media_amounts[limit] > self.room(limit)


class _Holder(NamedTuple):
    """What goes at one stroke: the media of one result, or a message's own, or all of a unit's."""

    place: int  # of its unit
    part: tuple[str, int | None] | None  # a message's id and a slot, or None if the whole unit must leave
    attachments: list[Attachment]
    is_new: bool  # the model has yet to see it


def shed_media(kept: KeptUnits, editor: Editor, budget: MediaBudget, limit: MediaLimit) -> list[Unit]:
    """Bring the kept media well under a limit that it has passed, as far as protected content allows."""
    holders = _holders(kept)
    if limit.of_each:
        chosen = [holder for holder in holders if any(map(limit.binds, holder.attachments))]
        return _remove(kept, chosen, editor, limit.cause)

    if limit.lifted_without:
        # If only old images are large, the limit is lifted once they have gone.
        chosen = [holder for holder in holders if not holder.is_new and limit.used(holder.attachments)]
        large = [file for holder in chosen for file in holder.attachments if limit.binds(file)]
        if len(large) == kept.binding_attachments[limit]:
            return _remove(kept, chosen, editor, limit.cause)

    # What the model has just asked for goes only if the provider would refuse it.
    most = limit.most
    if limit.counts_text:
        most -= BYTES_A_TOKEN * kept.tokens
    target = int(budget.room(limit) * _STEP_TO)
    used = kept.media_amounts[limit]
    chosen = []
    for holder in holders:
        if used <= (most if holder.is_new else target):
            break
        amount = sum(map(limit.amount, holder.attachments))
        if amount:
            chosen.append(holder)
            used -= amount
    return _remove(kept, chosen, editor, limit.cause)


def _holders(kept: KeptUnits) -> list[_Holder]:
    """All the media that may go, oldest first."""
    holders = []
    for place in kept.with_media:
        planned = kept[place]
        is_new = place >= kept.latest_reply
        is_protected = planned.unit.role == "system" or place in (kept.latest_reply, kept.latest_user)
        attachments = [attachment for _, attachment in planned.attachments]
        if not is_protected and not all(attachment.removable for attachment in attachments):
            holders.append(_Holder(place, None, attachments, is_new))
            continue

        latest_words = None
        if place == kept.latest_user:
            user_ids = [message.id for message in planned.unit.messages if message.role == "user"]
            latest_words = user_ids[-1], None
        parts: dict[tuple[str, int | None], list[Attachment]] = {}
        for message_id, attachment in planned.attachments:
            part = message_id, attachment.slot
            if attachment.removable and part != latest_words:
                parts.setdefault(part, []).append(attachment)
        holders += [_Holder(place, part, held, is_new) for part, held in parts.items()]
    return holders


def _remove(kept: KeptUnits, holders: list[_Holder], editor: Editor, cause: Cause) -> list[Unit]:
    leaving = []
    removals: dict[int, list[Removal]] = {}
    for holder in holders:
        if holder.part is None:
            leaving.append(holder.place)
        else:
            removals.setdefault(holder.place, []).append(Removal(*holder.part, cause))

    for place, added in removals.items():
        cleared = kept[place].cleared
        kept.replace(place, editor.plan(kept[place].unit, cleared._replace(media=(*cleared.media, *added))))
    return [kept.remove(place).unit for place in leaving]
