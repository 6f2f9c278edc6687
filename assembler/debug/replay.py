"""Runs a recorded conversation through a spec, call by call, beside sending all of it every time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from assembler.assembly import trial
from assembler.context import Context
from assembler.debug.prefix import Known, PromptCache, blocks
from assembler.debug.record import Record
from assembler.debug.transcripts import Script, read_transcript
from assembler.errors import ContextOverflowError, InputError
from assembler.providers.billing import meter_for
from assembler.spec import current_spec
from assembler.values.shed import Shed
from assembler.values.spec import Budget, HistoryRules, Spec, SpecSource

_ENDLESS = 10**9
_LONG_LIFETIMES, _LONG_WRITE = ("1h", "12h"), 2.0  # what both providers charge to keep an entry that long


@dataclass(frozen=True, slots=True)
class Bill:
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


@dataclass(frozen=True, repr=False)
class Replay:
    name: str
    turns: tuple[Turn, ...]
    _script: Script

    @property
    def spec(self) -> Spec:
        return self._script.spec

    @property
    def notes(self) -> tuple[str, ...]:
        """How the recording was fitted to the spec."""
        return tuple(self._script.notes)

    @property
    def totals(self) -> dict[str, Any]:
        """The figures to compare specs by. A turn that overflowed adds to neither cost."""
        turns, tokens = self.turns, sum(turn.sent.tokens for turn in self.turns)
        return {
            "turns": len(turns),
            "overflows": sum(bool(turn.overflow) for turn in turns),
            "steps": sum(turn.stepped for turn in turns),
            "peak": max(turn.sent.tokens for turn in turns),
            "tokens": tokens,
            "cached_share": round(sum(turn.sent.cached for turn in turns) / (tokens or 1), 4),
            "items_shed": len({(each.tier, each.id) for turn in turns for each in turn.shed}),
            "cost": round(sum(turn.sent.cost for turn in turns)),
            "everything_cost": round(sum(turn.everything.cost for turn in turns)),
            "everything_peak": max(turn.everything.tokens for turn in turns),
        }

    def context(self, number: int) -> Context:
        """The context of a turn, counted from 1. It is assembled again, so a replay holds no requests."""
        if not 1 <= number <= len(self.turns):
            raise InputError(f"There is no turn {number}. Choose one from 1 to {len(self.turns)}.")
        return _assemble(self._script, self.spec, self.turns[number - 1].messages)

    def records(self, progress: Callable[[int, int], None] | None = None) -> Iterator[Record | None]:
        """Each turn's `to_dict(content=True)`, one at a time, or None where it overflowed."""
        for turn in self.turns:
            yield None if turn.overflow else self.context(turn.number).to_dict(content=True)
            if progress:
                progress(turn.number, len(self.turns))

    def to_dict(self) -> dict[str, Any]:
        turns = [asdict(turn) | {"shed": [each._asdict() for each in turn.shed]} for turn in self.turns]
        limits = {"window": self.spec.window, "limit": self.spec.limit, "trigger": self.spec.trigger}
        names = {"name": self.name, "model": self.spec.model.name, "api": self.spec.api}
        return names | limits | {"notes": list(self.notes), "totals": self.totals, "turns": turns}

    def __repr__(self) -> str:
        return f"<Replay {self.name!r}: {len(self.turns)} turns>"


def replay(
    spec: SpecSource,
    transcript: Any,
    inputs: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Replay:
    """Assemble the request before each recorded reply. No model is called, and nothing is logged.

    `transcript` is a list of messages, or a mapping with one under `messages`. `inputs` are the spec's other inputs.
    `progress` is called with the number of turns done, and of all turns.
    """
    script = read_transcript(current_spec(spec), transcript, inputs or {})
    ours, endless = _Account(script.spec), _Account(_endless(script.spec))
    turns, step, known = list[Turn](), 0, set[tuple[str, str, str]]()
    for number, length in enumerate(script.turns, 1):
        try:
            context = _assemble(script, ours.spec, length)
        except ContextOverflowError as error:
            turns.append(Turn(number, length, step=step, overflow=str(error)))
        else:
            bills = ours.bill(context), endless.bill(_assemble(script, endless.spec, length))
            tiers = {tier: context.tiers[tier].tokens for tier in ("tools", *ours.spec.tiers)}
            new = tuple(each for each in context.shed if each[:3] not in known)
            stepped = context.step != step or any(each.action == "summarised" for each in new)
            turns.append(Turn(number, length, *bills, tiers, context.step, stepped, new))
            step, known = context.step, {each[:3] for each in context.shed}
        if progress:
            progress(number, len(script.turns))
    return Replay(name or script.spec.name, tuple(turns), script)


class _Account:
    """What one spec's requests would be billed, one after another."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.cache = spec, PromptCache(spec.api, spec.model)
        self.meter, self.known = meter_for(spec.api, spec.model, spec.tokenizer), Known()

    def bill(self, context: Context) -> Bill:
        row = blocks(context.request, self.spec.api, self.meter, context.tokens, self.known)
        model, (read, written) = self.spec.model, self.cache.send(context.request, row)
        write = _LONG_WRITE if self.spec.cache_ttl in _LONG_LIFETIMES else model.cache_write
        cost = context.tokens - read - written + read * model.cache_read + written * write
        return Bill(context.tokens, read, round(cost, 1))


def _assemble(script: Script, spec: Spec, length: int) -> Context:
    assert spec.history
    return trial(spec, {**script.inputs, spec.history.input: script.history[:length]})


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
