"""The record of one call as plain JSON data. It is what `to_dict` gives, and what each line of a log is read as."""

from __future__ import annotations

import base64
import hashlib
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from assembler.providers import PROVIDERS
from assembler.providers.registry import meter_for
from assembler.values.messages import Wire
from assembler.values.shed import Shed
from assembler.values.spec import Spec

LIBRARY_VERSION = "0.3.0"  # A test holds it to pyproject.toml, because package metadata is slow to read.
VERSION = 1  # within a version, keys may be added, but none goes or changes its meaning
Record = dict[str, Any]

# These are not part of the prompt. They may hold credentials, so every API's are removed from every request.
_TRANSPORT = {key for provider in PROVIDERS.values() for key in provider.cache.transport_keys}


class ItemReport(NamedTuple):
    """One item, message or tool: as it was offered, and as it was sent."""

    tier: str
    id: str
    text: str
    sent: str  # empty if none of it was
    tokens_before: int
    tokens: int
    role: str = ""  # of a history message
    uses: frozenset[str] = frozenset()  # the inputs that its text is made of
    excluded: bool = False  # its entry's `when` was false
    lacked_room: bool = False  # content that was shed for want of room, not because the spec cites it
    shed: tuple[Shed, ...] = ()
    score: float | None = None  # of a document; higher is better, so a distance is negated
    files: int = 0  # the images and other files that were sent with it, which are not text


class Fate(NamedTuple):
    """What became of an item, in a word, and why."""

    action: str  # "kept", "excluded", or an action of the shed log
    reason: str


def heading(spec: Spec, labels: Mapping[str, str | int]) -> Record:
    """What every record begins with."""
    meter = meter_for(spec.api, spec.model, spec.tokenizer)
    return {
        "version": VERSION,
        "library_version": LIBRARY_VERSION,
        "spec": spec.name,
        "model": spec.model.name,
        "api": spec.api,
        "tokenizer": meter.count.name,
        "window": spec.window,
        "limit": spec.limit,
        "trigger": spec.trigger,
        **({"labels": dict(labels)} if labels else {}),
    }


def items(reports: Iterable[ItemReport], shed: Sequence[Shed], content: bool) -> list[Record]:
    """Each report as data, which names its shed records by their indexes in `shed`."""
    shed_indexes = {record: index for index, record in enumerate(shed)}
    return [_item(report, shed_indexes, content=content) for report in reports]


def _item(report: ItemReport, shed_indexes: dict[Shed, int], *, content: bool) -> Record:
    """A key that would say nothing is left out, as a long history has many items."""
    item: Record = {
        "tier": report.tier,
        "id": report.id,
        "tokens_before": report.tokens_before,
        "tokens": report.tokens,
        "hash": fingerprint(report.text),
    }
    if report.role:
        item["role"] = report.role
    if report.excluded:
        item["excluded"] = True
    if report.lacked_room:
        item["lacked_room"] = True
    if report.score is not None and math.isfinite(report.score):
        item["score"] = report.score
    if report.files:
        item["files"] = report.files
    if report.shed:
        item["shed"] = [shed_indexes[record] for record in report.shed]
    if content:
        item["text"] = report.text
        if report.sent != report.text:
            item["sent"] = report.sent
    return item


def sent_text(item: Record) -> str:
    """What the model read of an item. It is empty in a record that holds no content."""
    original = item.get("text", "")
    return str(item.get("sent", original))


def fate(item: Record, record: Record) -> Fate:
    """What became of one of a record's items. A loss says more than a repair, so the last loss names it."""
    if item.get("excluded"):
        return Fate("excluded", "its `when` condition was false")
    if not item.get("shed"):
        return Fate("kept", "")
    action = "repaired"
    reasons = []
    for index in item["shed"]:
        shed = record["shed"][index]
        if shed["action"] != "repaired":
            action = shed["action"]
        if shed["reason"] not in reasons:
            reasons.append(shed["reason"])
    return Fate(action, "; ".join(reasons))


def framing(record: Record) -> dict[str, int]:
    """For each tier, the tokens that its items do not account for, such as separators.

    Tools are counted one by one as JSON, so theirs is negative where the API writes them more tightly.
    """
    rest = {name: int(tier["tokens"]) for name, tier in record["tiers"].items()}
    for item in record["items"]:
        rest[item["tier"]] = rest.get(item["tier"], 0) - item["tokens"]
    return rest


def counting_method(record: Record) -> str:
    """A phrase that says how far the record's counts can be trusted."""
    if record["exact"]:
        return f"counted with {record['tokenizer']}"
    return f"estimated with {record['tokenizer']}"


def as_json(request: Wire) -> Wire:
    """A copy of a request that JSON can carry, with any bytes in base64."""
    copy: Wire = json.loads(json.dumps(request, default=_encode))
    return copy


def prompt_of(request: Wire) -> Wire:
    """The request as JSON, without the SDK's transport options."""
    copy = as_json(request)
    for level in [copy, *(provider.cache.options(copy) for provider in PROVIDERS.values())]:
        for key in _TRANSPORT:
            level.pop(key, None)
    return copy


def fingerprint(text: str) -> str:
    """A short hash, by which a log without content can still show that a text changed."""
    digest = hashlib.sha256(text.encode(errors="replace"))
    return digest.hexdigest()[:16]


def _encode(value: object) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return repr(value)
