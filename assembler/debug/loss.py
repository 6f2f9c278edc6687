"""What a recorded reply used that had been in the conversation, and that its request no longer showed.

The reply was written with the whole conversation in view. So where it repeats something that only a shed message
held, a model that read our request would have had to fetch it, look it up again, or guess.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from assembler.debug.prompts import decoded
from assembler.debug.shown import Shown, folded, holds, readings_of
from assembler.debug.uses import Use, uses_in
from assembler.providers import detect, provider_for
from assembler.values.messages import Message, Wire

_WORD = re.compile(r"\w{2,}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Loss:
    """Something that a reply used and could no longer have read."""

    text: str
    message: int  # the index in the history where it last stood
    source: str  # what that message was, such as "the result of read_file"


class Conversation:
    """A recorded history, read as far as one turn, with an index of where each word stands."""

    def __init__(self, history: Sequence[Wire], *, api: str) -> None:
        """`api` is assumed if the history's own shape does not tell its format."""
        provider = next(filter(None, map(detect, history)), provider_for(api))
        self._history = history
        self._rules = provider.cache
        self._messages = [decoded(wire, api=provider.name) or Message("system") for wire in history]
        self._texts: list[str] = []  # the readings of each message so far
        self._places: dict[str, list[int]] = defaultdict(list)
        self._tool_names: dict[str, str] = {}  # by the id of the call
        self._sources: list[str] = []

    @property
    def user_messages(self) -> list[int]:
        """The indexes of the messages in which the user speaks."""
        return [index for index, message in enumerate(self._messages) if message.role == "user"]

    def advance(self, length: int) -> list[str]:
        """Read on to this length of history, and give the readings of the new messages."""
        start = len(self._texts)
        for index in range(start, length):
            text = readings_of(self._rules.message_blocks("", self._history[index]))
            self._texts.append(text)
            for word in set(_WORD.findall(text)):
                self._places[word].append(index)
            self._sources.append(self._source(self._messages[index]))
        return self._texts[start:]

    def reply_uses(self, shown: Shown) -> tuple[int, tuple[Loss, ...]]:
        """How many things the next reply took from the conversation, and those of them that are not shown."""
        uses: list[Use] = []
        for index in range(len(self._texts), len(self._messages)):
            if self._messages[index].role != "assistant":
                break
            uses += uses_in(self._messages[index])
        taken = {use.text: (use, place) for use, place in self._taken(uses)}
        lost = []
        for use, place in taken.values():
            if not _is_shown(use, shown):
                lost.append(Loss(text=use.text, message=place, source=self._sources[place]))
        return len(taken), tuple(lost)

    def _taken(self, uses: Iterable[Use]) -> Iterator[tuple[Use, int]]:
        """The uses that come from the conversation, each with the last message that held it."""
        for use in dict.fromkeys(uses):
            phrase = folded(use.text)
            candidates = min((self._places.get(word, []) for word in _WORD.findall(phrase)), key=len, default=[])
            first = self._holder(phrase, candidates)
            # What the model first wrote unprompted it can write again, unless it has to match what it made then.
            if first is not None and (use.kind in ("path", "quote") or self._messages[first].role != "assistant"):
                yield use, self._holder(phrase, reversed(candidates)) or first
            else:
                yield from self._taken(use.within)

    def _holder(self, phrase: str, indexes: Iterable[int]) -> int | None:
        return next((index for index in indexes if holds(self._texts[index], phrase)), None)

    def _source(self, message: Message) -> str:
        self._tool_names.update((call.id, call.name) for call in message.calls)
        if message.results:
            names = dict.fromkeys(self._tool_names.get(result.id, "a tool") for result in message.results)
            return f"the result of {' and '.join(names)}"
        if message.role == "assistant":
            return "the model's reply"
        return f"a {message.role} message"


def _is_shown(use: Use, shown: Shown) -> bool:
    """A path can be put together from its folder and its name, as after a listing."""
    phrase = folded(use.text)
    if phrase in shown:
        return True
    if use.kind != "path":
        return False
    *folders, name = phrase.split("/")
    return name in shown and "/".join(folders[-2:]) in shown
