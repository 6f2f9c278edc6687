"""What a recorded reply used that had been in the conversation, and that its request no longer showed.

The reply was written with the whole conversation in view. So where it repeats something that only a shed message
held, a model that read our request would have had to fetch it, look it up again, or guess.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from assembler.debug.cache.prompts import decoded
from assembler.debug.find import TextReader
from assembler.debug.matching import Normalised
from assembler.providers import detect, provider_for
from assembler.providers.readable import wire_texts
from assembler.replay.uses import Use, uses_in
from assembler.values.messages import Message, Wire

_DECIMAL = re.compile(r"\d+\.\d+")
_WORD = re.compile(r"[a-z0-9_]+")


@dataclass(frozen=True, slots=True)
class Loss:
    """Something that a reply used and could no longer have read."""

    text: str
    message: int  # the index in the history where it last stood
    source: str  # what that message was, such as "the result of read_file"


class Shown:
    """All the text of a replay's latest request: its tools, its system text, its settings and its messages."""

    def __init__(self) -> None:
        self._reader = TextReader()
        self._normalised = cache(Normalised)  # Most texts are in many requests.
        self._texts: list[str] = []

    def follow(self, request: Wire) -> None:
        """Move on to this request."""
        self._texts = self._reader.read(request)

    def __contains__(self, phrase: Normalised) -> bool:
        # What a reply uses is most often near the end.
        return any(self._normalised(text).holds(phrase) for text in reversed(self._texts))


class _Taken(NamedTuple):
    """Something that a reply took from the conversation."""

    phrase: Normalised
    is_path: bool
    loss: Loss  # what to report if it is not shown

    def is_in(self, shown: Shown) -> bool:
        """Whether a model could read it, or put it together: 502.00 from 502, a path from a folder and a listing."""
        if self.phrase in shown:
            return True
        text = self.phrase.text
        if _DECIMAL.fullmatch(text):
            return Normalised(text.rstrip("0").rstrip(".")) in shown
        if not self.is_path or "/" not in text:
            return False
        *folders, name = text.split("/")
        return Normalised(name) in shown and Normalised("/".join(folders[-2:])) in shown


class TurnUses(NamedTuple):
    """What one turn added to the history, and what its reply took from all of it."""

    added: Sequence[Normalised]
    taken: Sequence[_Taken]

    def losses(self, shown: Shown) -> tuple[Loss, ...]:
        """What the reply took that a request does not show."""
        return tuple(taken.loss for taken in self.taken if not taken.is_in(shown))


class HistoryIndex:
    """A recorded history, with an index of where each word stands. It is read once, for any number of specs."""

    def __init__(self, history: Sequence[Wire], *, api: str) -> None:
        """`api` is assumed if the history's own shape does not tell its format."""
        provider = next(filter(None, map(detect, history)), provider_for(api))
        self._history = history
        self._messages = [decoded(wire, api=provider.name) or Message("system") for wire in history]
        self._passages: list[list[Normalised]] = []  # of each message so far
        self._places: dict[str, list[int]] = defaultdict(list)
        self._tool_names: dict[str, str] = {}  # by the id of the call
        self._sources: list[str] = []
        self._turns: dict[int, TurnUses] = {}

    @property
    def user_messages(self) -> list[int]:
        """The indexes of the messages in which the user speaks."""
        return [index for index, message in enumerate(self._messages) if message.role == "user"]

    def turn(self, length: int) -> TurnUses:
        """The turn whose history has this length. Turns must first be asked for in order."""
        if length not in self._turns:
            added = self._read_to(length)
            self._turns[length] = TurnUses(added, taken=self._reply_at(length))
        return self._turns[length]

    def _read_to(self, length: int) -> list[Normalised]:
        added = []
        for index in range(len(self._passages), length):
            passages = [Normalised(text) for text in wire_texts(self._history[index])]
            self._passages.append(passages)
            readings = [reading for passage in passages for reading in passage.readings]
            for word in set(_WORD.findall(" ".join(readings))):
                self._places[word].append(index)
            self._sources.append(self._source(self._messages[index]))
            added += passages
        return added

    def _reply_at(self, start: int) -> list[_Taken]:
        uses: list[Use] = []
        for index in range(start, len(self._messages)):
            if self._messages[index].role != "assistant":
                break
            uses += uses_in(self._messages[index])
        by_text = {taken.phrase.text: taken for taken in self._taken(uses)}
        return list(by_text.values())

    def _taken(self, uses: Iterable[Use]) -> Iterator[_Taken]:
        """The uses that come from the conversation."""
        for use in dict.fromkeys(uses):
            phrase = Normalised(use.text)
            words = _WORD.findall(phrase.readings[0])
            candidates = min((self._places.get(word, []) for word in words), key=len, default=[])
            first = self._holder(phrase, candidates)
            # What the model first wrote unprompted it can write again, unless it has to match what it made then.
            if first is not None and (use.kind in ("path", "quote") or self._messages[first].role != "assistant"):
                last = self._holder(phrase, reversed(candidates)) or first
                loss = Loss(text=use.text, message=last, source=self._sources[last])
                yield _Taken(phrase, is_path=use.kind == "path", loss=loss)
            else:
                yield from self._taken(use.within)

    def _holder(self, phrase: Normalised, indexes: Iterable[int]) -> int | None:
        for index in indexes:
            if any(passage.holds(phrase) for passage in self._passages[index]):
                return index
        return None

    def _source(self, message: Message) -> str:
        self._tool_names.update((call.id, call.name) for call in message.calls)
        if message.results:
            names = dict.fromkeys(self._tool_names.get(result.id, "a tool") for result in message.results)
            return f"the result of {' and '.join(names)}"
        if message.role == "assistant":
            return "the model's reply"
        return f"a {message.role} message"
