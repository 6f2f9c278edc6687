"""The result of an assembly: the request, and an account of everything that was offered for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from assembler.debug import record
from assembler.debug.record import ItemReport
from assembler.errors import InputError
from assembler.providers.billing import Meter, meter_for, read_usage
from assembler.providers.wire import dumps
from assembler.select.pages import page_of
from assembler.sources import memory
from assembler.values.items import Item
from assembler.values.layout import GeneratedTurn, Layout, PlannedItem, PlannedMessage
from assembler.values.messages import Unit
from assembler.values.shed import Shed
from assembler.values.spec import Spec
from assembler.values.text import SEPARATOR, as_text
from assembler.values.tools import Toolset

if TYPE_CHECKING:  # most calls are never inspected, so these load at first use
    from assembler.debug.diff import Diff, Prompt
    from assembler.debug.search import Found
    from assembler.debug.usage import UsageCheck


class TierUse(NamedTuple):
    tokens: int
    tokens_before: int
    budget: int | None  # the ceiling, if there is one


@dataclass(frozen=True, eq=False, repr=False)
class Context:
    request: dict[str, Any]
    """Keyword arguments for the provider SDK's create call. They are the caller's to change."""
    tokens: int
    tiers: Mapping[str, TierUse]
    shed: tuple[Shed, ...]
    step: int
    """How many steps this history took to fold. Between steps, the cached prefix holds."""
    spec: Spec
    layout: Layout
    _protected: Sequence[Item]
    _shown: Sequence[PlannedItem]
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
            blocks.append(
                ("user", turn.text) if isinstance(turn, GeneratedTurn) else (turn.message.role, str(turn.edited()))
            )
        return SEPARATOR.join(f"[{role}]\n{text}" for role, text in blocks if text)

    @property
    def parts(self) -> tuple[ItemReport, ...]:
        return self.items

    @cached_property
    def items(self) -> tuple[ItemReport, ...]:
        """Everything that was offered, kept or shed, by tier."""
        shed: dict[tuple[str, str], list[Shed]] = defaultdict(list)
        for each in self.shed:
            message, dot, _ = each.id.rpartition("].")  # a result's id is its message's, with a suffix
            shed[each.tier, f"{message}]" if dot and each.tier == "history" else each.id].append(each)
        parts = [part._replace(shed=tuple(shed.pop((part.tier, part.id), ()))) for part in self._offered()]
        # What is left are repeats and blanks, of which no text was kept.
        parts += [ItemReport(*key, "", "", rest[0].tokens_before, 0, shed=tuple(rest)) for key, rest in shed.items()]
        order = ["tools", *self.tiers]
        return tuple(sorted(parts, key=lambda part: order.index(part.tier)))

    def fetch(self, id: str, page: int = 1, query: str | None = None) -> str:
        """The original of an item, by page or by query. It answers a model, so it explains where it might raise."""
        spec, name = self.spec, str(id).strip()
        text = self._original(name)
        if text is None:
            ids = list(dict.fromkeys(each.id for each in self.shed if self._original(each.id)))[-10:]
            hint = f"These were shed most recently: {', '.join(ids)}." if ids else "Nothing was shed."
            return f"[There is no item with the id {name[:200]!r}. {hint}]"
        size = max(200, spec.history.cap if spec.history else min(spec.window // 8, 20_000))
        return page_of(text, name, page, query, size, self._meter.count)

    def remember(self, key: str, value: str) -> str:
        """Add a note to the memory file, or replace the one with this key. Gives the answer to the tool call."""
        if len(self._memories) != 1:
            raise InputError(
                f"This context has {len(self._memories)} memory files. `remember` needs one `memory` entry."
            )
        memory.remember(self._memories[0], as_text(key), as_text(value))
        return "[The note was saved.]"

    def find(self, text: str) -> Found:
        """Whether a text was sent, which items held it, and why any of them was shed."""
        from assembler.debug.search import find

        return find(self.to_dict(content=True), text)

    def diff(self, previous: Context | dict[str, Any]) -> Diff:
        """Where this request stops repeating an earlier context or request, what that loses, and the likely cause."""
        from assembler.debug.diff import diff

        return diff(_prompt(previous), self.prompt)

    def check_usage(self, usage: object, previous: Context | dict[str, Any] | None = None) -> UsageCheck:
        """Set a reply's usage against our count. Given the previous context, also tell of a cache hit that was due."""
        from assembler.debug.diff import cached
        from assembler.debug.usage import check

        due = 0 if previous is None else cached(_prompt(previous), self.prompt)
        options = {**self.spec.request, **self.spec.request.get("extra_body", {})}
        return check(read_usage(usage), self.tokens, self.exact, "context_management" in options, due)

    def to_dict(self, *, content: bool = False) -> dict[str, Any]:
        """Sizes, ids and hashes as plain JSON data, in the log's format. With `content`, the texts and the request."""
        request = record.prompt_of(self.request)
        return {
            **record.heading(self.spec),
            "tokens": self.tokens,
            "exact": self.exact,
            "over_threshold": self.over_threshold,
            "step": self.step,
            "hash": record.fingerprint(dumps(request)),
            "tiers": {name: self.tiers[name]._asdict() for name in ("tools", *self.spec.tiers)},
            "shed": [each._asdict() for each in self.shed],
            "items": record.items(self.items, self.shed, content),
            **({"request": request} if content else {}),
        }

    @property
    def prompt(self) -> Prompt:
        """The request as the provider's cache sees it."""
        from assembler.debug.diff import Prompt
        from assembler.debug.prefix import blocks

        return Prompt(
            request=self.request,
            api=self.spec.api,
            model=self.spec.model,
            tokens=self.tokens,
            blocks=blocks(self.request, self.spec.api, self._meter, self.tokens),
            step=self.step,
            generated=[turn for turn in self.layout.turns if isinstance(turn, GeneratedTurn)],
        )

    def __repr__(self) -> str:
        return f"<Context {self.spec.name!r}: {self.tokens:,} of {self.limit:,} tokens, {len(self.shed)} shed>"

    def _repr_html_(self) -> str:
        from assembler.debug.page import embedded, explain_page

        return embedded(explain_page(self.to_dict(content=True)))

    @property
    def _meter(self) -> Meter:
        return meter_for(self.spec.api, self.spec.model, self.spec.tokenizer)

    def _offered(self) -> Iterator[ItemReport]:
        count, tiers = self._meter.count, self.spec.tiers
        for name, text, tokens in self._tools.parts:
            before = next((each.tokens_before for each in self._tools.shed if each.id == name), tokens)
            yield ItemReport("tools", name, text, text, before, tokens)

        protected = [PlannedItem(item, item.whole, count(item.whole), count(item.whole)) for item in self._protected]
        for item, sent, tokens, before, *_ in (*protected, *self._shown):
            uses = frozenset() if item.authored else tiers[item.tier].entries[item.order].uses
            lacked_room = sent != (item.brief if item.cited else item.whole)
            yield ItemReport(item.tier, item.id, item.whole, sent, before, tokens, uses=uses, lacked_room=lacked_room)
        for name, tier in tiers.items():
            for entry in (entry for entry in tier.entries if entry.id in self._excluded):
                text = "" if entry.source in ("input", "memory") else entry.value
                yield ItemReport(name, entry.id, text, "", 0, 0, excluded=True)

        for turn in self.layout.turns:
            if isinstance(turn, GeneratedTurn) and turn.part == "summary":
                yield ItemReport("history", "summary", turn.text, turn.text, 0, count(turn.text), "user")
        kept = {turn.message.id: turn for turn in self.layout.turns if isinstance(turn, PlannedMessage)}
        for message in (message for unit in self._units for message in unit.messages):
            turn_sent = kept.get(message.id)
            text, tokens = (str(turn_sent.edited()), turn_sent.tokens) if turn_sent else ("", 0)
            yield ItemReport("history", message.id, str(message), text, message.tokens, tokens, message.role)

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


def _prompt(source: Context | dict[str, Any]) -> Prompt:
    from assembler.debug.diff import read_request

    return source.prompt if isinstance(source, Context) else read_request(source)
