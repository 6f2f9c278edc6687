"""History as a fold: walk the units from the start, and step down whenever they pass the allowance.

A step sees only the units up to its own, so a longer history replays the same steps. That keeps the prompt cache
between steps with no state, and lets a later turn carry on from where an earlier fold stopped.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from assembler.plan.editing import Editor, Kept
from assembler.select.words import names_in
from assembler.values.messages import Unit
from assembler.values.shed import Action, Shed

STEP_TO = 0.45  # of the allowance, summary included
RECENT_SHARE = 0.12  # of the allowance: keeping more would make every turn a step
OUTLINE_SHARE = 0.02  # of the allowance: room beside those for the turns before them, with their results cleared

_OLD_REASONING = "its reasoning was old"
_BOUND_REASONING = "thinking is off, and the model refuses thinking that follows an edit"


class Policy(NamedTuple):
    editor: Editor
    allowance: int | None  # None: only caps, budgets and repeats apply
    summary: int  # the room for the note that stands for what was shed
    standing: frozenset[str]  # instructions that the system tier already gives
    strips_reasoning: bool


@dataclass(eq=False, slots=True)
class Span:
    """The units that one step took out."""

    units: tuple[Unit, ...]
    fingerprints: tuple[bytes, ...] = ()  # of each unit, once a summariser needs them


@dataclass(eq=False, slots=True)
class Step:
    """The history as the latest step left it."""

    number: int
    spans: tuple[Span, ...]  # of all the steps so far
    kept: tuple[Kept, ...]
    digest: bytes = b""  # of all that the spans hold, once a summariser needs it
    note: tuple[object, str] | None = None  # the model's summary, if any, and the note last written around it


class Fold(NamedTuple):
    kept: tuple[Kept, ...] = ()
    step: Step | None = None
    gone: tuple[Shed, ...] = ()
    peak: int = 0  # the largest that it has been
    seen: int = 0
    changed: int = 0  # how many units it had seen when it last shed something
    last: Unit | None = None
    turns: int = 0
    stepped_turn: int = 0
    instructions: tuple[tuple[Unit, int], ...] = ()  # the kept system units, each with the turn that it came in


def fold(units: Sequence[Unit], policy: Policy, memo: dict[Any, Fold] | None = None) -> Fold:
    done = memo.get(policy) if memo else None
    # Units are immutable and belong to one history, so the same last unit means the same units before it.
    if done is None or done.seen > len(units) or (done.seen and units[done.seen - 1] is not done.last):
        done = Fold()
    if done.seen < len(units):
        done = _Walk(done, policy).through(units)
        if memo is not None:
            if len(memo) > 8:
                memo.clear()
            memo[policy] = done
    return done


class _Walk:
    def __init__(self, start: Fold, policy: Policy) -> None:
        self.start, self.policy, self.editor, self.rules = start, policy, policy.editor, policy.editor.rules
        self.kept, self.step, self.turns = list(start.kept), start.step, start.turns
        self.instructions = list(start.instructions)
        self.gone: list[Shed] = []

    def through(self, units: Sequence[Unit]) -> Fold:
        allowance, budget, every = self.policy.allowance, self.rules.results_budget, self.rules.every
        peak, stepped, changed = self.start.peak, self.start.stepped_turn, self.start.changed
        tokens, results = self._sizes()
        for at in range(self.start.seen, len(units)):
            if self._add(units[at]):
                (tokens, results), changed = self._sizes(), at + 1
            else:
                tokens, results = tokens + self.kept[-1].tokens, results + self.kept[-1].results
            due = allowance is not None and every is not None and self.turns - stepped >= every
            full = due or (allowance is not None and tokens > allowance)
            if (full or (budget is not None and results > budget)) and self._take_step(full, due):
                (tokens, results), changed = self._sizes(), at + 1
            stepped = self.turns if full else stepped
            peak = max(peak, tokens)
        gone = self.start.gone + tuple(self.gone) if self.gone else self.start.gone
        kept, instructions = tuple(self.kept), tuple(self.instructions)
        return Fold(kept, self.step, gone, peak, len(units), changed, units[-1], self.turns, stepped, instructions)

    def _sizes(self) -> tuple[int, int]:
        tokens, results = self.policy.summary if self.step else 0, 0
        for kept in self.kept:
            tokens += kept.tokens
            results += kept.results
        return tokens, results

    def _add(self, unit: Unit) -> bool:
        """Append a unit. True if that changed anything else."""
        self.kept.append(self.editor.keep(unit))
        self.turns += unit.role == "assistant"
        changed = self._instruct(unit) if unit.role == "system" else False
        if (lifetime := self.rules.expire_system_after) is not None:
            for old, turn in list(self.instructions):
                if self.turns - turn >= lifetime and not old.pinned and not old.messages[0].opaque:
                    changed = self._withdraw(old, f"it expired after {lifetime} turns")
        if self.policy.strips_reasoning:
            for at in range(max(0, len(self.kept) - 2), len(self.kept)):
                kept = self.kept[at]
                is_open = kept.unit is unit and unit.messages[-1].role != "assistant"
                if not is_open and not kept.thoughtless and any(m.reasoning_tokens for m in kept.unit.messages):
                    self.kept[at] = self.editor.keep(kept.unit, kept.cleared, kept.trimmed, _BOUND_REASONING)
                    changed = True
        return changed

    def _instruct(self, unit: Unit) -> bool:
        """Keep each instruction once. A repeat that overrides another, or renews its time, replaces the old copy."""
        self.instructions.append((unit, self.turns))
        text = _instruction(unit)
        if text in self.policy.standing:
            return self._withdraw(unit, "the system tier already says it")
        old = next((old for old, _ in self.instructions[:-1] if text and _instruction(old) == text), None)
        if old is None:
            return False
        if old.pinned or (old is self.instructions[-2][0] and not unit.pinned and not self.rules.expire_system_after):
            return self._withdraw(unit, f"it repeated {old.messages[0].id}")
        return self._withdraw(old, f"{unit.messages[0].id} repeated it")

    def _withdraw(self, unit: Unit, reason: str) -> bool:
        self.instructions = [pair for pair in self.instructions if pair[0] is not unit]
        self.kept = [kept for kept in self.kept if kept.unit is not unit]
        self._record(unit, "dropped", reason)
        return True

    def _record(self, unit: Unit, action: Action, reason: str) -> None:
        self.gone += [Shed("history", message.id, action, reason, message.tokens, 0) for message in unit.messages]

    def _take_step(self, full: bool, due: bool) -> bool:
        """Clear old results, and if history as a whole is too large, take out old turns. False if nothing could go."""
        allowance, summary, before = self.policy.allowance, self.policy.summary, list(self.kept)
        protected, recent = self._newest()
        dropped, cleared_to = [], None if full else self._clear(recent, None)
        if allowance is not None and (cleared_to is None or cleared_to + summary > allowance):
            newest = sum(each.tokens for each in self.kept[recent:])
            target = 0 if due else max(int(allowance * STEP_TO) - summary, newest + int(allowance * OUTLINE_SHARE))
            target = min(target, allowance - summary)
            if self.rules.strategy != "window" or self.rules.results_budget is not None:
                self._clear(recent, target)
            dropped = self._drop(protected, recent, target, allowance - summary)
        if self.kept == before:
            return False

        number = self.step.number + 1 if self.step else 1
        cause = f"{self.rules.every} turns had passed" if due else f"history passed its {allowance or 0:,} tokens"
        action: Action = "summarised" if summary and self.rules.strategy != "window" else "dropped"
        for unit in dropped:
            self._record(unit, action, f"step {number}: {cause}")
        spans = (self.step.spans if self.step else ()) + ((Span(tuple(dropped)),) if dropped else ())
        self.step = Step(number, spans, tuple(self.kept))
        return True

    def _newest(self) -> tuple[set[int], int]:
        """The places of the units that nothing may shed, and where the recent exchanges begin."""
        kept = self.kept
        replies = [at for at, each in enumerate(kept) if each.unit.role == "assistant"]
        asks = [at for at, each in enumerate(kept) if each.unit.has_user]
        protected = {at for at, each in enumerate(kept) if each.unit.pinned or each.unit.role == "system"}
        protected.update(replies[-1:], asks[-1:])

        recent = replies[-1] if replies else len(kept) - 1
        fair = (self.policy.allowance or 0) * RECENT_SHARE
        fair_results = (self.rules.results_budget or 0) * STEP_TO
        for start in replies[::-1][1 : self.rules.keep_recent]:
            if self.policy.allowance is not None and sum(each.tokens for each in kept[start:]) > fair:
                break
            if self.rules.results_budget is not None and sum(each.results for each in kept[start:]) > fair_results:
                break
            recent = start
        return protected, recent

    def _clear(self, recent: int, target: int | None) -> int:
        """Edit the units before `recent`, until they meet the target and results meet their budget. Gives the size."""
        kept, keep, budget = self.kept, self.editor.keep, self.rules.results_budget
        old = [at for at in range(recent) if kept[at].unit.role == "assistant" and not kept[at].unit.pinned]
        for at in old:
            if target is not None and not kept[at].trimmed:
                kept[at] = keep(kept[at].unit, kept[at].cleared, True, kept[at].thoughtless or _OLD_REASONING)
        tokens, results = sum(each.tokens for each in kept), sum(each.results for each in kept)

        stale = [at for at in old if kept[at].results and not kept[at].cleared]
        all_go = target is not None and tokens - sum(kept[at].results for at in stale) >= target
        ranked = [(_STALE, at) for at in stale] if all_go else sorted(_staleness(kept, set(stale)))
        for (_, reason), at in ranked:
            if (target is None or tokens <= target) and (budget is None or results <= budget * STEP_TO):
                break
            was, kept[at] = kept[at], keep(kept[at].unit, reason, kept[at].trimmed, kept[at].thoughtless)
            tokens, results = tokens - was.tokens + kept[at].tokens, results - was.results + kept[at].results
        return tokens

    def _drop(self, protected: set[int], recent: int, target: int, most: int) -> list[Unit]:
        """Take out the oldest units until the rest meet the target. Recent ones go only to stay within `most`."""
        kept, tokens = self.kept, sum(each.tokens for each in self.kept)
        going: list[int] = []
        opener = None  # the user message that opens the turn being cut into
        for at, each in enumerate(kept):
            enough = tokens <= (target if at < recent else most)
            if opener is not None and (each.unit.has_user if not enough else each.unit.role == "user"):
                going.append(opener)
                tokens, opener = tokens - kept[opener].tokens, None
                enough = tokens <= (target if at < recent else most)
            if enough:
                break
            if at not in protected and each.unit.role == "user":
                opener = at
            elif at not in protected:
                going.append(at)
                tokens -= each.tokens
        if opener is not None and tokens > most:
            going.append(opener)
        leaving = set(going)
        self.kept = [each for at, each in enumerate(kept) if at not in leaving]
        return [kept[at].unit for at in sorted(leaving)]


_SUPERSEDED = 0, "a later identical call superseded the result"
_UNUSED = 1, "nothing used the result"
_STALE = 2, "the result was old"
_USED_WITHIN = 10  # replies


def _staleness(kept: list[Kept], stale: set[int]) -> Iterator[tuple[tuple[int, str], int]]:
    """Why the results at each place may go, with a rank: the lowest goes first."""
    repeated: set[tuple[str, str]] = set()
    said: deque[list[str]] = deque(maxlen=_USED_WITHIN)  # the names in each of the next replies
    for at in reversed(range(min(stale, default=len(kept)), len(kept))):
        messages = kept[at].unit.messages
        if at in stale:
            results = [result for message in messages for result in message.results]
            names = dict.fromkeys(chain.from_iterable(said))
            if all((result.call.name, result.call.arguments) in repeated for result in results):
                yield _SUPERSEDED, at
            else:
                used = any(name in r.text and name not in r.call.arguments for r in results for name in names)
                yield (_STALE if used else _UNUSED), at
        for reply in (message for message in reversed(messages) if message.role == "assistant"):
            repeated.update([(call.name, call.arguments) for call in reply.calls])
            said.appendleft(names_in(" ".join([reply.text[:2000], *(call.arguments[:2000] for call in reply.calls)])))


def _instruction(unit: Unit) -> str | None:
    return None if unit.messages[0].opaque else unit.messages[0].text.strip()
