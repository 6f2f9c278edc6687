"""Runs a recorded conversation through a spec, call by call, beside sending all of it every time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from assembler.debug.prefix import Known, PromptCache, blocks
from assembler.debug.record import Record
from assembler.debug.transcripts import Script
from assembler.errors import ContextOverflowError, InputError
from assembler.providers.billing import meter_for
from assembler.values.shed import Shed
from assembler.values.spec import Budget, HistoryRules, Spec

if TYPE_CHECKING:
    from assembler.context import Context

Preview = Callable[[Spec, Mapping[str, Any]], "Context"]  # assembles a spec's inputs, and logs nothing
Progress = Callable[[int, int], None]  # takes the number of turns done, and of all turns

_ENDLESS = 10**9


@dataclass(frozen=True, slots=True)
class Bill:
    """What one request costs."""

    tokens: int = 0
    cached: int = 0
    cost: float = 0.0  # in tokens at the plain input price


@dataclass(frozen=True, slots=True)
class Turn:
    """One call to the model."""

    number: int
    messages: int  # how long the history was
    sent: Bill = Bill()
    everything: Bill = Bill()  # with nothing shed, in an endless window
    tiers: Mapping[str, int] = field(default_factory=dict)
    step: int = 0
    stepped: bool = False
    shed: tuple[Shed, ...] = ()  # only what the call before had not shed
    overflow: str = ""  # why there was no request

    def to_dict(self) -> dict[str, Any]:
        """The turn as plain JSON data."""
        return {**asdict(self), "shed": [record._asdict() for record in self.shed]}


@dataclass(frozen=True, repr=False)
class Replay:
    """The calls that a spec would have made in a recorded conversation."""

    name: str
    turns: tuple[Turn, ...]
    _script: Script
    _preview: Preview

    @property
    def spec(self) -> Spec:
        """The spec, as it was fitted to the recording."""
        return self._script.spec

    @property
    def notes(self) -> tuple[str, ...]:
        """How the recording was fitted to the spec."""
        return tuple(self._script.notes)

    @property
    def totals(self) -> dict[str, Any]:
        """The figures to compare specs by. A turn that overflowed adds to neither cost."""
        turns = self.turns
        tokens = sum(turn.sent.tokens for turn in turns)
        cached = sum(turn.sent.cached for turn in turns)
        items_shed = {(record.tier, record.id) for turn in turns for record in turn.shed}
        return {
            "turns": len(turns),
            "overflows": sum(bool(turn.overflow) for turn in turns),
            "steps": sum(turn.stepped for turn in turns),
            "peak": max(turn.sent.tokens for turn in turns),
            "tokens": tokens,
            "cached_share": round(cached / max(1, tokens), 4),
            "items_shed": len(items_shed),
            "cost": round(sum(turn.sent.cost for turn in turns)),
            "everything_cost": round(sum(turn.everything.cost for turn in turns)),
            "everything_peak": max(turn.everything.tokens for turn in turns),
        }

    def context(self, number: int) -> Context:
        """The context of a turn, counted from 1. It is assembled again, so a replay holds no requests."""
        if not 1 <= number <= len(self.turns):
            raise InputError(f"There is no turn {number}. Choose one from 1 to {len(self.turns)}.")
        turn = self.turns[number - 1]
        return self._preview(self.spec, _inputs(self._script, turn.messages))

    def records(self, progress: Progress | None = None) -> Iterator[Record | None]:
        """Each turn's `to_dict(content=True)`, one at a time, or None where it overflowed."""
        for turn in self.turns:
            if turn.overflow:
                yield None
            else:
                yield self.context(turn.number).to_dict(content=True)
            if progress:
                progress(turn.number, len(self.turns))

    def to_dict(self) -> dict[str, Any]:
        """The replay as plain JSON data."""
        return {
            "name": self.name,
            "model": self.spec.model.name,
            "api": self.spec.api,
            "window": self.spec.window,
            "limit": self.spec.limit,
            "trigger": self.spec.trigger,
            "notes": list(self.notes),
            "totals": self.totals,
            "turns": [turn.to_dict() for turn in self.turns],
        }

    def __repr__(self) -> str:
        return f"<Replay {self.name!r}: {len(self.turns)} turns>"


def run_replay(script: Script, preview: Preview, *, name: str, progress: Progress | None = None) -> Replay:
    """Assemble and bill each call of a script."""
    player = _Player(script, preview)
    turns = []
    for number, messages in enumerate(script.turns, start=1):
        turns.append(player.play(number, messages))
        if progress:
            progress(number, len(script.turns))
    return Replay(name=name, turns=tuple(turns), _script=script, _preview=preview)


class _Player:
    """Plays turns in order, and remembers enough of the last request to tell what is new in the next."""

    def __init__(self, script: Script, preview: Preview) -> None:
        self.script = script
        self.preview = preview
        self.account = _Account(script.spec)
        self.endless_account = _Account(_endless(script.spec))
        self.step = 0
        self.already_shed: set[tuple[str, str, str]] = set()

    def play(self, number: int, messages: int) -> Turn:
        spec = self.script.spec
        inputs = _inputs(self.script, messages)
        try:
            context = self.preview(spec, inputs)
        except ContextOverflowError as error:
            return Turn(number=number, messages=messages, step=self.step, overflow=str(error))
        everything = self.preview(self.endless_account.spec, inputs)

        newly_shed = tuple(record for record in context.shed if _shed_key(record) not in self.already_shed)
        stepped = context.step != self.step or any(record.action == "summarised" for record in newly_shed)
        self.step = context.step
        self.already_shed = {_shed_key(record) for record in context.shed}
        return Turn(
            number=number,
            messages=messages,
            sent=self.account.bill(context),
            everything=self.endless_account.bill(everything),
            tiers={tier: context.tiers[tier].tokens for tier in ("tools", *spec.tiers)},
            step=context.step,
            stepped=stepped,
            shed=newly_shed,
        )


class _Account:
    """What one spec's requests would be billed, one after another."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.cache = PromptCache(spec.api, spec.model)
        self.meter = meter_for(spec.api, spec.model, spec.tokenizer)
        self.known = Known()

    def bill(self, context: Context) -> Bill:
        row = blocks(context.request, self.spec.api, self.meter, context.tokens, self.known)
        read, written = self.cache.send(context.request, row)
        write_price = self.cache.write_price(self.spec.cache_ttl)
        uncached = context.tokens - read - written
        cost = uncached + read * self.spec.model.cache_read + written * write_price
        return Bill(tokens=context.tokens, cached=read, cost=round(cost, 1))


def _shed_key(record: Shed) -> tuple[str, str, str]:
    return record.tier, record.id, record.action


def _inputs(script: Script, messages: int) -> dict[str, Any]:
    """The inputs of the call that was made when the history had this many messages."""
    assert script.spec.history
    return {**script.inputs, script.spec.history.input: script.history[:messages]}


def _endless(spec: Spec) -> Spec:
    """The same content and cache settings, with no reason to shed anything."""
    assert spec.history
    return replace(
        spec,
        window=_ENDLESS,
        limit=_ENDLESS,
        trigger=_ENDLESS,
        tiers={name: replace(tier, budget=Budget()) for name, tier in spec.tiers.items()},
        history=HistoryRules(spec.history.input, _ENDLESS, unanswered=spec.history.unanswered),
        tools=replace(spec.tools, ceiling=None, fetch=False),
    )
