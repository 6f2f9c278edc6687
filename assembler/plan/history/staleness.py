"""Which old tool results a step clears first."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from itertools import chain

from assembler.select.names import names_in
from assembler.values.messages import Message, Result, Unit
from assembler.values.shed import Cause

SUPERSEDED = Cause("superseded-result", "a later identical call superseded the result")
UNUSED = Cause("unused-result", "nothing used the result")
OLD = Cause("old-result", "the result was old")
_ORDER = (SUPERSEDED, UNUSED, OLD)

_USED_WITHIN = 10  # replies
_READ_OF_REPLY = 2000  # characters of its text, and of each call's arguments


def stalest_first(units: Sequence[Unit], candidates: Sequence[int]) -> list[tuple[int, Cause]]:
    """The candidate units, by index, in the order in which their results should go, each with the reason."""
    wanted = set(candidates)
    later_calls: set[tuple[str, str]] = set()
    later_names: deque[list[str]] = deque(maxlen=_USED_WITHIN)
    found = []
    for index in reversed(range(min(wanted, default=len(units)), len(units))):
        messages = units[index].messages
        if index in wanted:
            results = [result for message in messages for result in message.results]
            found.append((index, _cause(results, later_calls, set(chain.from_iterable(later_names)))))
        for message in reversed(messages):
            if message.role == "assistant":
                later_calls.update((call.name, call.arguments) for call in message.calls)
                later_names.appendleft(_names_used(message))
    return sorted(found, key=lambda entry: (_ORDER.index(entry[1]), entry[0]))


def _cause(results: Sequence[Result], later_calls: set[tuple[str, str]], later_names: set[str]) -> Cause:
    if all((result.call.name, result.call.arguments) in later_calls for result in results):
        return SUPERSEDED
    for result in results:
        # A name that the call itself held was not learnt from its result.
        if any(name in result.text and name not in result.call.arguments for name in later_names):
            return OLD
    return UNUSED


def _names_used(reply: Message) -> list[str]:
    texts = [reply.text, *(call.arguments for call in reply.calls)]
    return names_in(" ".join(text[:_READ_OF_REPLY] for text in texts))
