"""What a request's input costs, by the model table's prices. `replay` and `stats` both bill with this."""

from __future__ import annotations

from dataclasses import dataclass

from assembler.tokens import Model


@dataclass(frozen=True, slots=True)
class Bill:
    """What one request's input costs."""

    tokens: int = 0
    cached: int = 0
    cost: float = 0.0  # in tokens at the plain input price
    dollars: float | None = None  # None if the model's price is unknown


def bill_for(model: Model, tokens: int, *, read: int = 0, written: int = 0, write_price: float = 1.0) -> Bill:
    """The bill for `tokens`, of which some are read from the cache and some are written to it."""
    cost = tokens - read - written + read * model.cache_read + written * write_price
    price = model.input_price_at(tokens)
    dollars = None if price is None else round(cost * price / 1e6, 8)
    return Bill(tokens=tokens, cached=read, cost=round(cost, 1), dollars=dollars)
