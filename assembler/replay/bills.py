"""What a run of requests costs, and what the same run would cost if nothing were ever shed.

Building the request that sends everything on every turn takes time in the square of the run's length. But two such
requests in a row differ only near their ends, so each turn assembles an abridged history and bills the difference.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import fields, replace

from assembler.assembly import Assembler
from assembler.context import Context
from assembler.debug.cache.costs import Bill, bill_for
from assembler.debug.cache.prefix import BlockReader, PromptCache
from assembler.providers.registry import meter_for
from assembler.providers.request import Block
from assembler.replay.script import Script
from assembler.values.layout import GeneratedTurn
from assembler.values.messages import Wire
from assembler.values.spec import Budget, HistoryRules, Spec

_ENDLESS = 10**9
_UNBILLED = ("name", "reserve_output", "log", "log_content", "warnings", "origin", "derived")
_STRIDE = 16  # An abridged history grows for this many turns before it is abridged afresh.
_TOLERANCE = 0.005  # the share by which the last abridged turn may miss the size of the whole request


class Biller:
    """Bills one spec's requests, one after another."""

    def __init__(self, spec: Spec) -> None:
        self.holds_last = False
        """Whether the cache holds any of the last request."""
        self._model = spec.model
        self._cache = PromptCache(spec.api, spec.model)
        self._write_price = self._cache.write_price(spec.cache_ttl)

    def bill(self, request: Wire, row: Sequence[Block], tokens: int) -> Bill:
        """Send a request with these blocks, and of this size."""
        read, written = self._cache.send(request, row, tokens)
        self.holds_last = read + written > 0
        return bill_for(self._model, tokens, read=read, written=written, write_price=self._write_price)


def endless(spec: Spec) -> Spec:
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


def billed_content(spec: Spec) -> list[object]:
    """All that the bill for sending everything depends on in a spec."""
    whole = endless(spec)
    return [getattr(whole, field.name) for field in fields(whole) if field.name not in _UNBILLED]


def everything_bills(
    script: Script, assembler: Assembler, lengths: Sequence[int], *, user_messages: Sequence[int]
) -> list[Bill]:
    """The bill for sending everything, at each of these lengths of history. The user speaks at `user_messages`."""
    if not lengths:
        return []
    sender = _Sender(script, assembler, lengths)
    user_turns = sorted({bisect_right(lengths, index) for index in user_messages})
    bills = sender.bills(lambda turn: _turns_that_matter(turn, user_turns))
    whole = sender.assemble(range(len(lengths)))
    if abs(bills[-1].tokens - whole.tokens) <= _TOLERANCE * whole.tokens:
        return bills
    # Something changed old messages, such as a server's compaction or a limit on images, so none can be left out.
    return sender.bills(lambda turn: list(range(turn + 1)))


def _turns_that_matter(turn: int, user_turns: Sequence[int]) -> list[int]:
    """The turns whose new messages decide how a request differs from the one before.

    The opening decides where the task goes, and the user's latest message where documents go. When the user speaks,
    the documents move and old reasoning is no longer billed, so all since the user's previous message matters.
    """
    start = max(0, turn - 2) // _STRIDE * _STRIDE
    earlier = bisect_left(user_turns, turn)
    latest = user_turns[earlier - 1] if earlier else 0
    if turn in user_turns[earlier : earlier + 1]:
        start = min(start, latest)
    return sorted({0, min(1, turn), latest, *range(start, turn + 1)})


class _Sender:
    """Assembles and bills requests with nothing shed, from the messages that chosen turns added."""

    def __init__(self, script: Script, assembler: Assembler, lengths: Sequence[int]) -> None:
        self._script = script
        self._spec = endless(script.spec)
        self._assembler = assembler._variant(spec=self._spec)
        self._reader = BlockReader(self._spec.api, meter_for(self._spec.api, self._spec.model, self._spec.tokenizer))
        self._added = [script.history[start:end] for start, end in zip([0, *lengths], lengths, strict=False)]

    def assemble(self, turns: Sequence[int]) -> Context:
        history = [message for turn in turns for message in self._added[turn]]
        return self._assembler.preview(self._script.inputs_with(history))

    def bills(self, choose: Callable[[int], list[int]]) -> list[Bill]:
        """Each turn's bill. `choose` gives the turns to assemble for it, which end with it and the two before."""
        bills: list[Bill] = []
        biller = Biller(self._spec)
        left_out = 0
        previous: list[int] = []
        for turn in range(len(self._added)):
            turns = choose(turn)
            if turns[:-1] != previous:
                # A hit comes from one of the last two requests, so the cache is filled with them, abridged alike.
                biller = Biller(self._spec)
                for back in (2, 1):
                    before = self.assemble(turns[:-back])
                    left_out = bills[-back].tokens - before.tokens
                    self._bill(biller, before, left_out)
            bills.append(self._bill(biller, self.assemble(turns), left_out))
            previous = turns
        return bills

    def _bill(self, biller: Biller, context: Context, left_out: int) -> Bill:
        """The first block of the history stands for the tokens that were left out."""
        row = list(self._reader.read(context.request))
        if left_out:
            first = _history_start(context, row)
            row[first] = row[first].with_tokens(row[first].tokens + left_out)
        return biller.bill(context.request, row, context.tokens + left_out)


def _history_start(context: Context, row: Sequence[Block]) -> int:
    generated = [turn.text for turn in context.layout.turns if isinstance(turn, GeneratedTurn)]
    for index, block in enumerate(row):
        if block.section == "messages" and not any(text in block.text for text in generated):
            return index
    return len(row) - 1
