"""Token counters, and the table of models."""

from assembler.tokens.counters import (
    Counter,
    Tokenizer,
    counter_for,
    default_margin,
    is_exact,
    needs_network,
    tokenizer_names,
)
from assembler.tokens.models import Model, find_model, model_names

__all__ = [
    "Counter",
    "Model",
    "Tokenizer",
    "counter_for",
    "default_margin",
    "find_model",
    "is_exact",
    "model_names",
    "needs_network",
    "tokenizer_names",
]
