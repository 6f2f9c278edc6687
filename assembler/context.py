"""The result of an assembly: the request, and an account of everything that was offered for it."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from assembler.content import memory
from assembler.content.fetching import page_of
from assembler.errors import InputError
from assembler.items import SEPARATOR, Item, Layout, Said, Sent, Shed, Unit, as_text
from assembler.providers.billing import Meter, meter_for
from assembler.providers.dialect import dumps
from assembler.providers.tools import Toolset
from assembler.shedding.tiers import Shown
from assembler.spec import Spec

FORMAT = 1  # of `to_dict`, and so of the log


class TierUse(NamedTuple):
    tokens: int
    tokens_before: int
    budget: int | None  # the ceiling, if there is one


class Part(NamedTuple):
    """One item, message or tool: as it was given, and as it was sent."""

    tier: str
    id: str
    role: str  # of a history message; empty for the rest
    text: str
    sent: str  # empty if none of it was
    tokens_before: int
    tokens: int
    shed: tuple[Shed, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Context:
    request: dict[str, Any]
    """Keyword arguments for the provider SDK's create call. They are the caller's to change."""
    tokens: int
    tiers: Mapping[str, TierUse]
    shed: tuple[Shed, ...]
    step: int
    """How many steps history has taken. While it stays the same, so does the cached prefix."""
    spec: Spec
    layout: Layout
    _protected: Sequence[Item]
    _shown: Sequence[Shown]
    _units: Sequence[Unit]
    _tools: Toolset
    _excluded: Sequence[str]
    _memories: Sequence[str]

    @property
    def limit(self) -> int:
        return self.spec.limit

    @property
    def exact(self) -> bool:
        """Whether the tokenizer is the model's own."""
        return self._meter.exact

    @property
    def over_threshold(self) -> bool:
        return self.tokens > self.spec.trigger

    @cached_property
    def text(self) -> str:
        """The same context as one readable string."""
        blocks = [("tools", "\n".join(map(dumps, self._tools.wire))), ("system", self.layout.system)]
        for turn in self.layout.turns:
            blocks.append(("user", turn.text) if isinstance(turn, Said) else (turn.message.role, str(turn.edited())))
        return SEPARATOR.join(f"[{role}]\n{text}" for role, text in blocks if text)

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """Everything that was offered, kept or shed, by tier."""
        count, records = self._meter.count, defaultdict(list)
        for record in self.shed:
            # A result's id is its message's, with a suffix.
            records[
                record.tier,
                record.id.rpartition("].")[0] + "]" if record.tier == "history" and "]." in record.id else record.id,
            ].append(record)
        parts = []

        def add(tier: str, name: str, text: str, sent: str, before: int, tokens: int, role: str = "") -> None:
            parts.append(Part(tier, name, role, text, sent, before, tokens, tuple(records.pop((tier, name), ()))))

        for name, text, tokens in self._tools.parts:
            add("tools", name, text, text, tokens, tokens)
        for item in self._protected:
            add(item.tier, item.id, item.text, item.text, count(item.text), count(item.text))
        for shown in self._shown:
            add(shown.item.tier, shown.item.id, shown.item.text, shown.text, shown.tokens_before, shown.tokens)
        for turn in self.layout.turns:
            if isinstance(turn, Said) and turn.part == "summary":
                add("history", "summary", turn.text, turn.text, 0, count(turn.text), "user")
        kept = {turn.message.id: turn for turn in self.layout.turns if isinstance(turn, Sent)}
        for message in (message for unit in self._units for message in unit.messages):
            sent = kept.get(message.id)
            text, tokens = (str(sent.edited()), sent.tokens) if sent else ("", 0)
            add("history", message.id, str(message), text, message.tokens, tokens, message.role)
        for (tier, name), rest in list(records.items()):  # repeats and blanks, of which we kept no text
            add(tier, name, "", "", rest[0].tokens_before, 0)
        order = ["tools", *self.tiers]
        return tuple(sorted(parts, key=lambda part: order.index(part.tier)))

    def fetch(self, id: str, page: int = 1, query: str | None = None) -> str:
        """The original of an item, by page or by query. It answers a model, so it explains where it might raise."""
        spec, name = self.spec, str(id).strip()
        text = self._original(name)
        if text is None:
            ids = list(dict.fromkeys(record.id for record in self.shed if self._original(record.id)))[-10:]
            hint = f"These were shed most recently: {', '.join(ids)}." if ids else "Nothing was shed."
            return f"[There is no item with the id {name[:200]!r}. {hint}]"
        size = max(200, spec.history.cap if spec.history else min(spec.window // 8, 20_000))
        return page_of(text, name, page, query, size, self._meter.count)

    def remember(self, key: str, value: str) -> str:
        """Add a note to the memory file, or replace the one with this key. Gives a line to answer the tool call with."""
        if len(self._memories) != 1:
            raise InputError(
                f"This context has {len(self._memories)} memory files. `remember` needs one `memory` entry."
            )
        memory.remember(self._memories[0], as_text(key), as_text(value))
        return "[The note was saved.]"

    def to_dict(self, *, content: bool = False) -> dict[str, Any]:
        """Sizes, ids and hashes as plain JSON data. With `content`, the texts and the request too."""
        spec = self.spec
        items = [
            {"tier": part.tier, "id": part.id, "tokens_before": part.tokens_before, "tokens": part.tokens}
            | {"hash": _hash(part.text)}
            | ({"role": part.role} if part.role else {})
            | ({"text": part.text} if content else {})
            | ({"sent": part.sent} if content and part.sent != part.text else {})
            | ({"shed": [at for at in map(self._places.__getitem__, part.shed)]} if part.shed else {})
            for part in self.parts
        ]
        return {
            **describe(spec),
            "tokens": self.tokens,
            "exact": self.exact,
            "over_threshold": self.over_threshold,
            "step": self.step,
            "hash": _hash(dumps(self.request)),
            "tiers": {name: use._asdict() for name, use in self.tiers.items()},
            "shed": [record._asdict() for record in self.shed],
            "excluded": list(self._excluded),
            "items": items,
        }

    def __repr__(self) -> str:
        return f"<Context {self.spec.name!r}: {self.tokens:,} of {self.limit:,} tokens, {len(self.shed)} shed>"

    @property
    def _meter(self) -> Meter:
        return meter_for(self.spec.api, self.spec.model, self.spec.tokenizer)

    @cached_property
    def _places(self) -> dict[Shed, int]:
        return {record: at for at, record in enumerate(self.shed)}

    def _original(self, name: str) -> str | None:
        messages = [message for unit in self._units for message in unit.messages]
        if self.spec.history and name == self.spec.history.input:
            return SEPARATOR.join(f"[{message.id}, {message.role}]\n{message}" for message in messages)
        for message in messages:
            if name.startswith(message.id):
                results = {message.result_id(slot): result.text for slot, result in enumerate(message.results)}
                return ({message.id: str(message)} | results).get(name)
        items = [*self._protected, *(shown.item for shown in self._shown)]
        repeats = {r.id: r.reason.rpartition("duplicate of ")[2] for r in self.shed if "duplicate of " in r.reason}
        return next((item.text for item in items if item.id == repeats.get(name, name)), None)


def describe(spec: Spec) -> dict[str, Any]:
    """What every record of a call begins with."""
    tokenizer = meter_for(spec.api, spec.model, spec.tokenizer).count.name
    names = {"spec": spec.name, "model": spec.model.name, "api": spec.api, "tokenizer": tokenizer}
    return {"version": FORMAT, **names, "window": spec.window, "limit": spec.limit, "trigger": spec.trigger}


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
