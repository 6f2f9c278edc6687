"""The fate of everything that one call offered, kept or shed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from assembler.debug.record import ItemReport
from assembler.errors import AssemblerError
from assembler.plan.account import Offer
from assembler.providers.readable import message_text
from assembler.providers.registry import meter_for
from assembler.providers.tools import declaration_of
from assembler.providers.wire import dumps
from assembler.providers.writer import RequestWriter
from assembler.values.items import TIERS
from assembler.values.layout import HISTORY_PARTS, GeneratedTurn, Layout, PlannedItem, PlannedMessage
from assembler.values.messages import Message
from assembler.values.plain import plain
from assembler.values.shed import Shed
from assembler.values.spec import Entry, Spec
from assembler.values.text import SEPARATOR, Count, as_text

_ORDER = ("tools", *TIERS)
_CHOSEN_CODES = ("cited", "top-k", "min-score", "duplicate")  # These are not for want of room.

_Records = dict[tuple[str, str], list[Shed]]  # by the tier and the id of their item


def item_reports(
    spec: Spec, offer: Offer, layout: Layout, *, shed: Sequence[Shed], inputs: Mapping[str, Any]
) -> list[ItemReport]:
    """A report for each tool, item and message, by tier. `inputs` has the text of what the planner never read."""
    count = meter_for(spec.api, spec.model, spec.tokenizer).count
    records: _Records = defaultdict(list)
    for record in shed:
        records[record.tier, _owner(record)].append(record)
    unconverted = _unconverted(spec, offer, shed=shed, inputs=inputs)

    reports = []
    for report in (
        *_tools(offer),
        *_items(spec, offer, count),
        *_excluded(spec, offer, inputs),
        *_generated(layout, count),
    ):
        reports.append(report._replace(shed=tuple(records.pop((report.tier, report.id), ()))))
    reports += _messages(spec, offer, layout, records=records, unconverted=unconverted)
    # What is left are blanks, and messages of which nothing could be converted.
    for (tier, id), rest in records.items():
        text = message_text(Message("assistant"), unconverted.get(id))
        before = rest[0].tokens_before
        reports.append(ItemReport(tier, id, text=text, sent="", tokens_before=before, tokens=0, shed=tuple(rest)))
    return sorted(reports, key=lambda report: _ORDER.index(report.tier))


def _owner(record: Shed) -> str:
    """The id of the item that a record is about. A result's id is its message's with a suffix."""
    message, has_suffix, _ = record.id.rpartition("].")
    if has_suffix and record.tier == "history":
        return f"{message}]"
    return record.id


def _tools(offer: Offer) -> Iterator[ItemReport]:
    functions = {function.name: function for function in offer.tool_planner.catalogue.functions}
    shortened = {record.id for record in offer.tools.shed if record.action == "shortened"}
    for name, sent, tokens, tokens_before in offer.tools.parts:
        text = sent
        if name in shortened and name in functions:
            text = dumps(declaration_of(functions[name]))
        yield ItemReport("tools", name, text=text, sent=sent, tokens_before=tokens_before, tokens=tokens)

    # The provider's search loads a tool into the history, which is where its tokens count.
    loaded = {name for planned in offer.sent for name in planned.message.loads}
    for record in offer.tools.deferred:
        text = dumps(declaration_of(functions[record.id]))
        sent = text if record.id in loaded else ""
        yield ItemReport("tools", record.id, text=text, sent=sent, tokens_before=record.tokens_before, tokens=0)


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
            lacked_room=planned.shed is not None and planned.shed.code not in _CHOSEN_CODES,
            score=item.score,
            files=int(item.media is not None and planned.shed is None),
        )


def _excluded(spec: Spec, offer: Offer, inputs: Mapping[str, Any]) -> Iterator[ItemReport]:
    for name, tier in spec.tiers.items():
        for entry in tier.entries:
            if entry.id in offer.excluded:
                text = _source_text(entry, inputs)
                yield ItemReport(name, entry.id, text=text, sent="", tokens_before=0, tokens=0, excluded=True)


def _source_text(entry: Entry, inputs: Mapping[str, Any]) -> str:
    """What an entry would have been made of. Nothing is rendered and no file is read, as its condition forbids that."""
    texts = [entry.description]
    if entry.source in ("text", "file", "skill", "template"):
        texts.append(entry.value)
    for pair in entry.pairs:
        texts += [pair.user, pair.assistant]
    for name in sorted(entry.uses):
        if inputs.get(name) is not None:
            with suppress(AssemblerError):  # A template may take an object that has no JSON form.
                texts.append(as_text(inputs[name]))
    return SEPARATOR.join(filter(None, texts))


def _generated(layout: Layout, count: Count) -> Iterator[ItemReport]:
    for turn in layout.turns:
        if isinstance(turn, GeneratedTurn) and turn.part in HISTORY_PARTS:
            text = turn.text
            yield ItemReport(
                "history", turn.part, text=text, sent=text, tokens_before=0, tokens=count(text), role="user"
            )


def _messages(
    spec: Spec, offer: Offer, layout: Layout, *, records: _Records, unconverted: Mapping[str, Any]
) -> list[ItemReport]:
    """A log or a replay asks on every turn, so a unit keeps each message's report until its fate changes."""
    writer = RequestWriter(spec)
    kept = {turn.message.id: turn for turn in layout.turns if isinstance(turn, PlannedMessage)}
    reports = []
    for unit in offer.units:
        for message in unit.messages:
            planned = kept.get(message.id)
            shed = records.pop(("history", message.id), [])
            original = unconverted.get(message.id)
            facts = (message, planned, shed, original)
            known_facts, report = unit.reports.get(message.id, (None, None))
            if known_facts != facts:
                report = _message(writer, message, planned, original=original)._replace(shed=tuple(shed))
                unit.reports[message.id] = facts, report
            reports.append(report)
    return reports


def _message(writer: RequestWriter, message: Message, planned: PlannedMessage | None, *, original: Any) -> ItemReport:
    text = message_text(message, message.native)
    if planned is None:
        sent = ""
    elif planned.edit is None:
        sent = text
    else:
        sent = message_text(planned.edited(), writer.wire(message, planned.edit))
    if original:
        text = message_text(message, [message.native, original])
    return ItemReport(
        "history",
        message.id,
        text=text,
        sent=sent,
        tokens_before=message.tokens,
        tokens=planned.tokens if planned else 0,
        role=message.role,
        files=len(planned.attachments()) if planned else 0,
    )


def _unconverted(spec: Spec, offer: Offer, *, shed: Sequence[Shed], inputs: Mapping[str, Any]) -> dict[str, Any]:
    """By the id of each message that lost a part on its way from another API, the caller's entries that made it."""
    ids = {record.id for record in shed if record.code == "unconvertible"}
    if not (ids and spec.history):
        return {}
    name = spec.history.input
    starts = ids | {message.id for message in offer.messages()}
    entries: dict[str, list[Any]] = defaultdict(list)
    owner = ""
    for position, given in enumerate(inputs.get(name) or ()):
        if f"{name}[{position}]" in starts:
            owner = f"{name}[{position}]"
        if owner in ids:
            with suppress(AssemblerError):  # A framework's message may hold an object that has no JSON form.
                entries[owner].append(plain(given, owner))
    return entries
