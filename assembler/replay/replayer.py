"""Runs a recorded conversation through a spec, call by call, beside sending all of it every time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from assembler.assembly import Assembler
from assembler.context import Context
from assembler.debug.cache.costs import Bill
from assembler.debug.cache.diff import Miss, miss_between
from assembler.debug.cache.prefix import BlockReader, common_length
from assembler.debug.record import Record
from assembler.errors import ContextOverflowError, InputError
from assembler.providers.registry import meter_for
from assembler.providers.request import Block
from assembler.replay.bills import Biller, billed_content, everything_bills
from assembler.replay.expectations import Expectation, Watch
from assembler.replay.loss import HistoryIndex, Loss, Shown
from assembler.replay.script import Script
from assembler.replay.steps import StepNumbers
from assembler.values.shed import Shed
from assembler.values.spec import Spec

Progress = Callable[[int, int], None]  # takes the number of turns done, and of all turns

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Turn:
    """One call to the model."""

    number: int
    messages: int  # how long the history was
    sent: Bill = field(default_factory=Bill)
    everything: Bill = field(default_factory=Bill)  # with nothing shed, in an endless window
    tiers: Mapping[str, int] = field(default_factory=dict)
    step: int = 0  # how many turns have taken a step so far
    stepped: bool = False
    step_reason: str = ""  # the limit that forced the step, on a turn that took one
    shed: tuple[Shed, ...] = ()  # only what the call before had not shed
    miss: Miss | None = None
    used: int = 0  # how many things the recorded reply took from the conversation
    lost: tuple[Loss, ...] = ()  # those of them that this request no longer showed
    overflow: str = ""  # why there was no request

    @property
    def taken_out(self) -> list[Shed]:
        """What it newly shed, without the repairs that the API needed, which take nothing out."""
        return [record for record in self.shed if record.action != "repaired"]

    def to_dict(self) -> dict[str, Any]:
        """The turn as plain JSON data."""
        shed = [record._asdict() for record in self.shed]
        lost = [asdict(loss) for loss in self.lost]
        miss = None
        if self.miss:
            miss = {"causes": list(self.miss.causes), "explanation": self.miss.explanation}
        return {**asdict(replace(self, shed=(), lost=())), "shed": shed, "lost": lost, "miss": miss}


@dataclass(frozen=True, repr=False)
class Replay:
    """The calls that a spec would have made in a recorded conversation."""

    name: str
    turns: tuple[Turn, ...]
    expectations: tuple[Expectation, ...]
    _script: Script
    _assembler: Assembler

    @property
    def spec(self) -> Spec:
        """The spec, as it was fitted to the recording."""
        return self._script.spec

    @property
    def notes(self) -> tuple[str, ...]:
        """How the recording was fitted to the spec."""
        return tuple(self._script.notes)

    @property
    def passed(self) -> bool:
        """Whether every expected text was in every request that it had to be in."""
        return all(expectation.lost_at is None for expectation in self.expectations)

    @property
    def totals(self) -> dict[str, Any]:
        """The figures to compare specs by. A turn that overflowed adds to neither cost nor loss."""
        turns = self.turns
        tokens = sum(turn.sent.tokens for turn in turns)
        cached = sum(turn.sent.cached for turn in turns)
        items_shed = {(record.tier, record.id) for turn in turns for record in turn.taken_out}
        used = sum(turn.used for turn in turns)
        lost = sum(len(turn.lost) for turn in turns)
        return {
            "turns": len(turns),
            "overflows": sum(bool(turn.overflow) for turn in turns),
            "steps": sum(turn.stepped for turn in turns),
            "peak": max(turn.sent.tokens for turn in turns),
            "tokens": tokens,
            "cached_share": round(cached / max(1, tokens), 4),
            "misses": sum(turn.miss is not None for turn in turns),
            "items_shed": len(items_shed),
            "used": used,
            "lost": lost,
            "lost_share": round(lost / max(1, used), 4),
            "cost": round(sum(turn.sent.cost for turn in turns)),
            "everything_cost": round(sum(turn.everything.cost for turn in turns)),
            "everything_peak": max(turn.everything.tokens for turn in turns),
            "dollars": self._dollars(turn.sent for turn in turns),
            "everything_dollars": self._dollars(turn.everything for turn in turns),
        }

    def _dollars(self, bills: Iterable[Bill]) -> float | None:
        if self.spec.model.input_price is None:
            return None
        return round(sum(bill.dollars or 0 for bill in bills), 8)

    def context(self, number: int) -> Context:
        """The context of a turn, counted from 1. It is assembled again, so a replay holds no requests."""
        if not 1 <= number <= len(self.turns):
            raise InputError(f"There is no turn {number}. Choose one from 1 to {len(self.turns)}.")
        turn = self.turns[number - 1]
        return self._assembler.preview(self._script.inputs_at(turn.messages))

    def records(self, progress: Progress | None = None) -> Iterator[Record | None]:
        """Each turn's `to_dict(content=True)`, with the run's step numbers, or None where it overflowed."""
        numbers = StepNumbers()
        for turn in self.turns:
            if turn.overflow:
                yield None
            else:
                numbers.add(turn.shed, turn.step)
                record = self.context(turn.number).to_dict(content=True)
                for shed in record["shed"]:
                    shed["reason"] = numbers.reason(shed["id"], shed["reason"])
                yield record | {"step": turn.step}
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
            "expectations": [asdict(expectation) for expectation in self.expectations],
            "turns": [turn.to_dict() for turn in self.turns],
        }

    def __repr__(self) -> str:
        return f"<Replay {self.name!r}: {len(self.turns)} turns>"


class Replayer:
    """Replays scripts. The variants of a spec share the reading of the history, and the bill for sending all of it."""

    def __init__(self, assembler: Assembler, *, expect: str | Iterable[str] = ()) -> None:
        """The assembler gives the plug-ins, and each script its own spec."""
        self._assembler = assembler
        self._expect = [expect] if isinstance(expect, str) else list(expect)
        self._indexes: list[tuple[object, HistoryIndex]] = []
        self._bills: list[tuple[object, list[Bill]]] = []

    def run(self, script: Script, *, name: str, progress: Progress | None = None) -> Replay:
        """Assemble and bill each call of a script, and see what its request no longer shows."""
        index = _reused(
            self._indexes,
            key=(script.history, script.turns, script.spec.api),
            make=lambda: HistoryIndex(script.history, api=script.spec.api),
        )
        watch = Watch(self._expect, script.inputs)
        assembler = self._assembler._variant(spec=script.spec)
        player = _Player(script, assembler, index=index, watch=watch)
        turns = []
        for number, messages in enumerate(script.turns, start=1):
            turns.append(player.play(number, messages))
            if progress:
                progress(number, len(script.turns))
        expectations = watch.results()

        billed = [turn.messages for turn in turns if not turn.overflow]
        bills = _reused(
            self._bills,
            key=(index, script.inputs, billed, billed_content(script.spec)),
            make=lambda: everything_bills(script, assembler, billed, user_messages=index.user_messages),
        )
        everything = dict(zip(billed, bills, strict=True))
        turns = [replace(turn, everything=everything.get(turn.messages, Bill())) for turn in turns]
        return Replay(name=name, turns=tuple(turns), expectations=expectations, _script=script, _assembler=assembler)


def _reused(known: list[tuple[object, _T]], *, key: object, make: Callable[[], _T]) -> _T:
    """The value for a key that can be compared but not hashed."""
    for known_key, value in known:
        if known_key == key:
            return value
    value = make()
    known.append((key, value))
    return value


def _outcome(record: Shed) -> tuple[str, str, str]:
    """A message is gone from the request whether or not a summary stands for it."""
    action = "dropped" if record.action == "summarised" else record.action
    return record.tier, record.id, action


class _Request(NamedTuple):
    """A request that was sent."""

    context: Context
    row: Sequence[Block]
    was_cached: bool  # whether the cache holds any of it


class _Player:
    """Plays turns in order, and remembers enough of the last request to tell what is new in the next."""

    def __init__(self, script: Script, assembler: Assembler, *, index: HistoryIndex, watch: Watch) -> None:
        spec = script.spec
        self._index = index
        self._watch = watch
        self._script = script
        self._assembler = assembler
        self._reader = BlockReader(spec.api, meter_for(spec.api, spec.model, spec.tokenizer))
        self._biller = Biller(spec)
        self._shown = Shown()
        self._last: _Request | None = None
        self._steps = 0
        self._numbers = StepNumbers()

    def play(self, number: int, messages: int) -> Turn:
        spec = self._script.spec
        try:
            context = self._assembler.preview(self._script.inputs_at(messages))
        except ContextOverflowError as error:
            self._watch.notice(self._index.turn(messages).added)
            self._watch.overflowed(number)
            return Turn(number=number, messages=messages, step=self._steps, overflow=str(error))

        row = self._reader.read(context.request)
        self._shown.follow(context.request)
        uses = self._index.turn(messages)
        self._watch.notice(uses.added)

        newly_shed = self._newly_shed(context)
        stepped = self._has_stepped(context, newly_shed)
        if stepped:
            self._steps += 1
        self._numbers.add(newly_shed, self._steps)
        self._watch.check(number, context, self._shown, self._numbers)
        bill = self._biller.bill(context.request, row, context.tokens)
        miss = self._miss(context, row)
        self._last = _Request(context, row, was_cached=self._biller.holds_last)
        return Turn(
            number=number,
            messages=messages,
            sent=bill,
            tiers={tier: context.tiers[tier].tokens for tier in ("tools", *spec.tiers)},
            step=self._steps,
            stepped=stepped,
            step_reason=context.step_reason if stepped else "",
            shed=tuple(shed._replace(reason=self._numbers.reason(shed.id, shed.reason)) for shed in newly_shed),
            miss=miss,
            used=len(uses.taken),
            lost=uses.losses(self._shown),
        )

    def _newly_shed(self, context: Context) -> tuple[Shed, ...]:
        earlier = self._last.context.shed if self._last else ()
        unchanged = common_length(earlier, context.shed)
        known = {_outcome(record) for record in earlier[unchanged:]}
        return tuple(record for record in context.shed[unchanged:] if _outcome(record) not in known)

    def _has_stepped(self, context: Context, newly_shed: Sequence[Shed]) -> bool:
        """A call that folds its history afresh may shed more in as many steps."""
        last_step = self._last.context.step if self._last else 0
        return context.step != last_step or any(
            record.action == "summarised" or record.code == "history-step" for record in newly_shed
        )

    def _miss(self, context: Context, row: Sequence[Block]) -> Miss | None:
        """Why this request cannot reuse all of the last. There is nothing to miss if none of that was cached."""
        last = self._last
        if last is None or not last.was_cached:
            return None
        # Blocks that differ only in their markers are the same to the cache.
        unchanged = common_length(last.row, row)
        if all(old.key == new.key for old, new in zip(last.row[unchanged:], row[unchanged:], strict=False)):
            return None
        miss = miss_between(last.context._prompt_of(last.row), context._prompt_of(row))
        if miss is None or miss.causes == ("state",):
            return None  # State is placed last so that it can change on every turn.
        return miss
