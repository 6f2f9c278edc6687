"""Sizes as people write them: 32000, 32_000, 32k, 15% or 0.15."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fractions import Fraction

from assembler.spec.nodes import Node
from assembler.spec.problems import Problems

_SIZE = re.compile(r"([0-9]{1,3}(?:[_,][0-9]{3})+|[0-9]{0,15}\.?[0-9]{1,20})\s*([%kKmM]?)\s*")
_UNITS: dict[str, int | Fraction] = {"": 1, "%": Fraction(1, 100), "k": 1000, "m": 1_000_000}


@dataclass(frozen=True, slots=True)
class Sizes:
    whole: int  # what a share is a share of
    problems: Problems

    def __call__(self, node: Node | None, least: int = 0) -> int | None:
        """The tokens that a node stands for, or None when it is absent or is reported as wrong."""
        if node is None:
            return None
        text = node.bare or str(node.value)
        match = _SIZE.fullmatch(text)
        fix = "Write whole tokens, such as 2000 or 2k, or a share up to 100%, such as 15% or 0.15."
        if match and not re.fullmatch(r"0,.*|[1-9][0-9]{0,2}\.[0-9]{3}", text):  # 32.000 is 32 in some countries only
            amount = Fraction(re.sub("[_,]", "", match[1])) * _UNITS[match[2].lower()]
            share = match[2] == "%" or (not match[2] and "." in text and amount <= 1)
            if (amount <= 1 and self.whole) if share else amount.denominator == 1:
                tokens = int(amount * self.whole if share else amount)
                if tokens >= least:
                    return tokens
                fix = f"It comes to {tokens} tokens, and must be at least {least}."
        self.problems.add("bad-value", node.location, f"`{text}` is not a size that works here.", fix)
        return None
