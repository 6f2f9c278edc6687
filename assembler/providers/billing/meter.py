"""What every API's meter shares: a request costs its frame, its tools and the sum of its messages."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from assembler.providers.billing import media
from assembler.tokens import Counter, Model
from assembler.values.messages import Wire

# In the order given, as the model reads it.
spaced = json.JSONEncoder(ensure_ascii=False, default=repr).encode
compact = json.JSONEncoder(ensure_ascii=False, default=repr, separators=(",", ":")).encode

_ENCODED = re.compile(r"(?:data:[^,]{,100},)?[A-Za-z0-9+/_-]{1000,}={,2}")


class Meter(ABC):
    """Counts in one API's format. `fees` are the fitted tokens that the provider adds around the text."""

    history: ClassVar[str] = "messages"
    framings: ClassVar[tuple[str, ...]]  # the prompt formats behind this API; the last serves for any other model
    seal: ClassVar[tuple[int, float]]  # of encrypted reasoning: characters of envelope, then tokens a character

    def __init__(self, model: Model, count: Counter, fees: Mapping[str, float], exact: bool) -> None:
        self.model, self.count, self.fees, self.exact = model, count, fees, exact

    def message(self, message: Wire) -> int:
        return round(self._message(message))

    def tools(self, tools: list[Wire]) -> int:
        return round(self._tools(tools)) if tools else 0

    def lapsing(self, message: Wire) -> float:
        """The reasoning in a message that the server stops billing once the user speaks again."""
        return 0

    def request(self, request: Wire, *, tools: int | None = None, messages: Sequence[int | None] | None = None) -> int:
        """The size of a whole request. Sizes that the caller already knows are not counted again."""
        body = request | (request.get("config") or {}) | (request.get("extra_body") or {})
        history = [self._said(each) if type(each) is str else each for each in listed(body.get(self.history))]
        known = messages or [None] * len(history)
        sizes = [self.message(message) if size is None else size for message, size in zip(history, known, strict=True)]
        start = self._first_read(history)
        tools = self.tools(listed(body.get("tools") or body.get("functions"))) if tools is None else tools
        history = history[start:]
        return tools + sum(sizes[start:]) + round(self._frame(body, history) - self._lapsed(body, history))

    @abstractmethod
    def _message(self, message: Wire) -> float: ...

    @abstractmethod
    def _tools(self, tools: list[Wire]) -> float: ...

    @abstractmethod
    def _frame(self, body: Wire, history: list[Wire]) -> float:
        """The system text, the settings, and whatever depends on where a message stands."""

    def _lapsed(self, body: Wire, history: list[Wire]) -> float:
        asked = next((at for at in reversed(range(len(history))) if self._asks(history[at])), 0)
        return sum(map(self.lapsing, history[:asked]))

    def _asks(self, message: Wire) -> bool:
        return message.get("role") == "user"

    def _first_read(self, history: list[Wire]) -> int:
        """Where the model starts to read, since the server skips what it has compacted."""
        return 0

    def _said(self, text: str) -> Wire:
        return {"role": "user", "content": text}

    def _text(self, value: Any) -> int:
        return 0 if value is None else self.count(value if type(value) is str else spaced(value))

    def _unknown(self, value: Any) -> float:
        """Anything that has no rule of its own counts as its JSON, except that an encoded file counts as a file."""
        if type(value) is dict:
            return 2 + sum([2 + self.count(key) + self._unknown(each) for key, each in value.items()])
        if type(value) is list:
            return 2 + sum([1 + self._unknown(each) for each in value])
        if type(value) is bytes or (type(value) is str and _ENCODED.fullmatch(value)):
            return media.unlabelled(self.model, value, self.count)
        return self._text(value)

    def _sealed(self, data: Any) -> float:
        """Encrypted reasoning, which the provider opens and bills as text. Its length tells how much."""
        envelope, rate = self.seal
        return max(0, len(data) - envelope) * rate if isinstance(data, str | bytes) else 0


def listed(value: Any) -> list[Any]:
    return value if type(value) is list else [] if value is None else [value]


def mapping(value: Any) -> Wire:
    return value if type(value) is dict else {}
