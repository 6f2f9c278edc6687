"""Estimates for models whose tokenizer is not public."""

from __future__ import annotations

from math import ceil

from assembler.tokens.vocabularies import Batch, embedded

MARGINS = {"claude-3-estimate": 0.1, "claude-4.7-estimate": 0.1, "gemini-estimate": 0.1, "estimate": 0.15}
FOREIGN_MARGINS = {"claude-3-estimate": 0.3, "claude-4.7-estimate": 0.45}
_RATIOS = {"claude-3-estimate": 1.15, "claude-4.7-estimate": 1.5, "gemini-estimate": 1.1, "estimate": 1.15}


def estimator(name: str) -> Batch:
    base = embedded("cl100k_base")
    return lambda texts: [ceil(tokens * _RATIOS[name]) for tokens in base(texts)]
