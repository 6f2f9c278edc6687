"""The fate of everything that one call offered, kept or shed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from assembler.debug.record import ItemReport
from assembler.plan.account import Offer
from assembler.values.items import TIERS
from assembler.values.layout import HISTORY_PARTS, GeneratedTurn, Layout, PlannedItem, PlannedMessage
from assembler.values.shed import Shed
from assembler.values.spec import Spec
from assembler.values.text import Count

_ORDER = ("tools", *TIERS)


def item_reports(spec: Spec, offer: Offer, layout: Layout, *, shed: Sequence[Shed], count: Count) -> list[ItemReport]:
    """A report for each tool, item and message, by tier."""
    records: dict[tuple[str, str], list[Shed]] = defaultdict(list)
    for record in shed:
        records[record.tier, _owner(record)].append(record)

    reports = []
    for report in (
        *_tools(offer),
        *_items(spec, offer, count),
        *_excluded(spec, offer),
        *_history(offer, layout, count),
    ):
        reports.append(report._replace(shed=tuple(records.pop((report.tier, report.id), ()))))
    # What is left are repeats and blanks, of which no text was kept.
    for (tier, id), rest in records.items():
        before = rest[0].tokens_before
        reports.append(ItemReport(tier, id, text="", sent="", tokens_before=before, tokens=0, shed=tuple(rest)))
    return sorted(reports, key=lambda report: _ORDER.index(report.tier))


def _owner(record: Shed) -> str:
    """The id of the item that a record is about. A result's id is its message's with a suffix."""
    message, has_suffix, _ = record.id.rpartition("].")
    if has_suffix and record.tier == "history":
        return f"{message}]"
    return record.id


def _tools(offer: Offer) -> Iterator[ItemReport]:
    for name, text, tokens, tokens_before in offer.tools.parts:
        yield ItemReport("tools", name, text=text, sent=text, tokens_before=tokens_before, tokens=tokens)


def _items(spec: Spec, offer: Offer, count: Count) -> Iterator[ItemReport]:
    protected = [PlannedItem(item, item.whole, count(item.whole), count(item.whole)) for item in offer.protected]
    for planned in (*protected, *offer.items):
        item = planned.item
        yield ItemReport(
            item.tier,
            item.id,
            text=item.whole,
            sent=planned.text,
            tokens_before=planned.tokens_before,
            tokens=planned.tokens,
            uses=frozenset() if item.authored else spec.tiers[item.tier].entries[item.order].uses,
            lacked_room=planned.shed is not None and planned.shed.code not in ("cited", "top-k", "min-score"),
        )


def _excluded(spec: Spec, offer: Offer) -> Iterator[ItemReport]:
    for name, tier in spec.tiers.items():
        for entry in tier.entries:
            if entry.id in offer.excluded:
                text = "" if entry.source in ("input", "memory", "path") else entry.value
                yield ItemReport(name, entry.id, text=text, sent="", tokens_before=0, tokens=0, excluded=True)


def _history(offer: Offer, layout: Layout, count: Count) -> Iterator[ItemReport]:
    for turn in layout.turns:
        if isinstance(turn, GeneratedTurn) and turn.part in HISTORY_PARTS:
            text = turn.text
            yield ItemReport(
                "history", turn.part, text=text, sent=text, tokens_before=0, tokens=count(text), role="user"
            )

    kept = {turn.message.id: turn for turn in layout.turns if isinstance(turn, PlannedMessage)}
    for message in offer.messages():
        planned = kept.get(message.id)
        yield ItemReport(
            "history",
            message.id,
            text=str(message),
            sent=str(planned.edited()) if planned else "",
            tokens_before=message.tokens,
            tokens=planned.tokens if planned else 0,
            role=message.role,
        )
