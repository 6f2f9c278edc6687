"""Looks a model's name up in the table in models.toml."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True, slots=True)
class Model:
    """What is known about one model. The defaults describe a model of no known family."""

    name: str
    known: bool = False
    family: str = ""
    version: float = 0.0
    api: str = "openai-chat"
    tokenizer: str = "estimate"

    window: int | None = None
    input_limit: int | None = None
    output_limit: int | None = None

    cache_minimum: int = 1024
    cache_read: float = 1.0  # prices, as multiples of the price of plain input
    cache_write: float = 1.0
    breakpoints: bool = False  # takes OpenAI's explicit cache breakpoints

    binds_thinking: bool = False  # checks, or may check, the prefix under signed thinking
    always_thinks: bool = False  # thinks when the request does not mention thinking
    keeps_reasoning: bool = False  # reasoning from finished turns is billed again
    prefill: bool = True  # a request may end on the model's own message
    system_messages: bool = False  # takes Anthropic's system messages inside the conversation
    tools_need_no_reasoning: bool = False  # Chat rejects function tools unless reasoning_effort is "none"

    framing: str = "open"  # the prompt format, and after a slash its variant, in providers/billing/framing.json
    tool_preamble: int = 0  # Anthropic's published cost of having tools, and of having to call one
    forced_preamble: int = 0
    image: str = "tiles"  # the rule in providers/billing/media.py, which the numbers below fill in
    image_base: int = 85
    image_tile: int = 170
    image_edge: int = 2048
    image_budget: int = 1536
    image_rate: float = 1.0
    patch: int = 32


@lru_cache(maxsize=256)
def find_model(name: str) -> Model:
    """The model that `name` means, under any date, cloud prefix, router prefix or fine-tune suffix."""
    plain = name.lower()
    if plain.startswith("ft:"):
        plain = plain.split(":")[1]  # what follows the base model is the owner's own wording
    for family, entry in _table().items():
        if isinstance(entry, dict) and (match := re.search(entry["pattern"], plain)):
            major, minor = match["major"], match.groupdict().get("minor")
            version = float(f"{major}.{minor or 0}" if major else entry["unversioned"])
            fields: dict[str, Any] = {}
            for rule in entry["rules"]:
                values = dict(rule)
                since, until, named = values.pop("since", 0), values.pop("until", 100), values.pop("named", "")
                if since <= version < until and re.search(named, plain[match.start() :]):
                    fields |= values
            return Model(name, known=True, family=family, version=version, **fields)
    return Model(name)


def model_names() -> tuple[str, ...]:
    return tuple(_table()["names"])


@cache
def _table() -> dict[str, Any]:
    import tomllib

    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
