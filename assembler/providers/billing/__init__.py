"""What a provider bills for a request."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from assembler.providers.billing.usage import Usage, read_usage
from assembler.tokens import Model, Tokenizer, counter_for, find_model, is_exact

__all__ = ["Meter", "Usage", "count_tokens", "meter_for", "read_usage"]


class Meter:
    def __init__(self, api: str, model: Model, tokenizer: Tokenizer) -> None:
        self.count, self.exact = counter_for(tokenizer, model), is_exact(model, tokenizer)

    def _any(self, value: Any) -> int:
        if isinstance(value, dict):
            return sum(self._any(v) for k, v in value.items() if k not in ("type", "cache_control"))
        if isinstance(value, list):
            return sum(map(self._any, value))
        return self.count(value) if isinstance(value, str) else 1

    def message(self, message: dict[str, Any]) -> int:
        return 3 + self._any(message)

    def tools(self, tools: list[dict[str, Any]]) -> int:
        return self._any(tools)

    def request(
        self, request: dict[str, Any], *, tools: int | None = None, messages: Sequence[int | None] | None = None
    ) -> int:
        history = request.get("messages") or request.get("input") or request.get("contents") or []
        config = request.get("config") or request
        sizes = zip(history, messages or [None] * len(history), strict=True)
        system = config.get("system") or config.get("instructions") or config.get("system_instruction") or []
        total = 3 + self._any(system) + (self.tools(config.get("tools") or []) if tools is None else tools)
        return total + sum(self.message(message) if size is None else size for message, size in sizes)


@lru_cache(maxsize=64)
def meter_for(api: str, model: Model, tokenizer: Tokenizer) -> Meter:
    return Meter(api, model, tokenizer)


def count_tokens(request: dict[str, Any], *, api: str, model: str | None = None) -> int:
    found = find_model(model or request["model"])
    return meter_for(api, found, found.tokenizer).request(request)
