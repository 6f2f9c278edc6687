"""The record of one call as plain JSON data. It is what `to_dict` gives, and what a log holds on each line."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from assembler.providers.billing import meter_for
from assembler.values.messages import Wire
from assembler.values.shed import Shed
from assembler.values.spec import Spec

VERSION = 1  # within a version, keys may be added, but none goes or changes its meaning
Record = dict[str, Any]

_TRANSPORT = ("extra_headers", "extra_query", "http_options")  # not part of the prompt, and may hold credentials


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


def heading(spec: Spec) -> Record:
    """What every record begins with."""
    tokenizer = meter_for(spec.api, spec.model, spec.tokenizer).count.name
    names = {"spec": spec.name, "model": spec.model.name, "api": spec.api, "tokenizer": tokenizer}
    return {"version": VERSION, **names, "window": spec.window, "limit": spec.limit, "trigger": spec.trigger}


def items(parts: Iterable[ItemReport], shed: Sequence[Shed], content: bool) -> list[Record]:
    """Each part as data. A key that would say nothing is left out, as a long history has many of these."""
    places, found = {record: at for at, record in enumerate(shed)}, []
    for part in parts:
        item: Record = {"tier": part.tier, "id": part.id, "tokens_before": part.tokens_before, "tokens": part.tokens}
        item["hash"] = fingerprint(part.text)
        flags = {"role": part.role, "excluded": part.excluded, "lacked_room": part.lacked_room}
        optional = flags | {"shed": [places[record] for record in part.shed]}
        item |= {key: value for key, value in optional.items() if value}
        if content:
            item |= {"text": part.text} if part.sent == part.text else {"text": part.text, "sent": part.sent}
        found.append(item)
    return found


def sent_text(item: Record) -> str:
    return str(item.get("sent", item.get("text", "")))


def fate(item: Record, record: Record) -> tuple[str, str]:
    """What became of an item, in a word, and why."""
    if item.get("excluded"):
        return "excluded", "its `when` condition was false"
    shed = [record["shed"][at] for at in item.get("shed", ())]
    losses = [each for each in shed if each["action"] != "repaired"]
    action = (losses or shed or [{"action": "kept"}])[-1]["action"]
    return action, "; ".join(dict.fromkeys(each["reason"] for each in shed))


def as_json(request: Wire) -> Wire:
    """A copy of a request that JSON can carry, with any bytes in base64."""
    copy: Wire = json.loads(json.dumps(request, default=_encode))
    return copy


def prompt_of(request: Wire) -> Wire:
    """The request as JSON, without the SDK's transport options."""
    copy = as_json(request)
    for level in (copy, copy.get("config", {})):
        for key in _TRANSPORT:
            level.pop(key, None)
    return copy


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _encode(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else repr(value)
