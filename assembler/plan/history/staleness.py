"""Which old tool results a step clears first."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping, Sequence

from assembler.select.names import names_in

from assembler.caches import cached_property
from assembler.values.messages import Message, Result, Unit
from assembler.values.shed import Cause

SUPERSEDED = Cause("superseded-result", "a later identical call superseded the result")
UNUSED = Cause("unused-result", "nothing used the result")
OLD = Cause("old-result", "the result was old")
_ORDER = (SUPERSEDED, UNUSED, OLD)

_USED_WITHIN = 10  # replies
_MOST_RESULTS = 50  # in a round; seeking every later name in each of more would take quadratic time
_READ_OF_REPLY = 2000  # characters of its text, and of each call's arguments


def stalest_first(units: Mapping[int, Unit], candidates: Sequence[int]) -> list[tuple[int, Cause]]:
    """The places of the candidate units, in the order in which their results should go, each with the reason."""
    wanted = set(candidates)
    later_calls: set[tuple[str, str]] = set()
    later_replies: deque[_Reply] = deque(maxlen=_USED_WITHIN)
    found = []
    for place in sorted(units, reverse=True):
        messages = units[place].messages
        if place in wanted:
            results = [result for message in messages for result in message.results]
            found.append((place, _cause(results, later_calls, later_replies)))
        for message in reversed(messages):
            if message.role == "assistant":
                later_calls.update([(call.name, call.arguments) for call in message.calls])
                later_replies.appendleft(_Reply(message))
    return sorted(found, key=lambda entry: (_ORDER.index(entry[1]), entry[0]))


class _Reply:
    """A later reply, which is read only if a result's cause turns on it."""

    def __init__(self, message: Message) -> None:
        self._message = message

    @cached_property
    def names(self) -> list[str]:
        texts = [self._message.text, *(call.arguments for call in self._message.calls)]
        return names_in(" ".join(text[:_READ_OF_REPLY] for text in texts))


def _cause(results: Sequence[Result], later_calls: set[tuple[str, str]], later_replies: Iterable[_Reply]) -> Cause:
    if all((result.call.name, result.call.arguments) in later_calls for result in results):
        return SUPERSEDED
    if len(results) > _MOST_RESULTS:
        return OLD
    later_names = {name for reply in later_replies for name in reply.names}
    for result in results:
        # A name that the call itself held was not learnt from its result.
        if any(name in result.text and name not in result.call.arguments for name in later_names):
            return OLD
    return UNUSED
