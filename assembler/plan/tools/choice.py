"""The tools that a request obliges or allows the model to call. The API refuses a choice of one that is not sent."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from assembler.providers.wire import mapping

_CHOICE_KEYS = ("tool_choice", "tool_config", "toolConfig", "toolChoice")
_NAME_KEYS = ("name", "allowed_function_names", "allowedFunctionNames")


def chosen_tools(request: Mapping[str, Any]) -> frozenset[str]:
    """The names in the tool choice of a spec's `request`, in any API's shape."""
    # Gemini's options may also be given inside `config`.
    options = {**mapping(request.get("config")), **request}
    return frozenset(name for key in _CHOICE_KEYS for name in _names(options.get(key), key))


def _names(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, Mapping):
        for child_key, child in value.items():
            yield from _names(child, child_key)
    elif isinstance(value, list | tuple):
        for child in value:
            yield from _names(child, key)
    elif isinstance(value, str) and key in _NAME_KEYS:
        yield value
