"""Sizes as people write them: 32000, 32_000, 32k, 25 tokens, 15% or 0.15."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fractions import Fraction

from assembler.spec.loading.nodes import Node
from assembler.spec.problems import Problems

# Below these, a number with no unit has more likely lost its `%` or `k` than been meant as tokens.
PLAUSIBLE_BUDGET = 100
PLAUSIBLE_ALLOWANCE = 50  # This is for one reply, one tool result or the margin.

_SIZE = re.compile(
    r"(?P<number>[0-9]{1,3}(?:[_,][0-9]{3})+|[0-9]{0,15}\.?[0-9]{1,20})\s*(?P<unit>%|[kKmM]?(?:\s*tokens?)?)\s*"
)
_AMBIGUOUS = re.compile(r"0,.*|[1-9][0-9]{0,2}\.[0-9]{3}(\s*tokens?)?")  # Countries disagree on what 32.000 is.
_FACTORS: dict[str, int | Fraction] = {"%": Fraction(1, 100), "k": 1000, "m": 1_000_000}
_USUAL_FIX = "Write whole tokens, such as 2000 or 2k, or a share up to 100%, such as 15% or 0.15."


@dataclass(frozen=True, slots=True)
class SizeReader:
    """Turns sizes into tokens. A share is a share of `whole`, and is refused when that is zero."""

    whole: int
    problems: Problems

    def read(self, node: Node | None, *, min_tokens: int = 0, plausible: int = 0) -> int | None:
        """The tokens that a node stands for, or None when it is absent or is reported as wrong.

        A number under `plausible`, other than zero, must have a unit.
        """
        if node is None:
            return None
        match = _SIZE.fullmatch(node.spelling)
        if not match or _AMBIGUOUS.fullmatch(node.spelling):
            self._refuse(node, fix=_USUAL_FIX)
            return None
        unit = match["unit"].lower()
        number = Fraction(re.sub("[_,]", "", match["number"]))
        amount = number * _FACTORS.get(unit[:1], 1)
        is_decimal_share = not unit and "." in node.spelling and amount <= 1
        is_share = unit == "%" or is_decimal_share
        if is_share and amount <= 1 and self.whole:
            tokens = int(amount * self.whole)
        elif not is_share and amount.denominator == 1:
            tokens = int(amount)
        else:
            self._refuse(node, fix=_USUAL_FIX)
            return None
        if tokens < min_tokens:
            self._refuse(node, fix=f"It comes to {tokens} tokens, and must be at least {min_tokens}.")
            return None
        if not unit and not is_share and 0 < tokens < plausible:
            self._ask_for_unit(node, tokens)
            return None
        return tokens

    def _refuse(self, node: Node, *, fix: str) -> None:
        message = f"`{node.spelling}` is not a size that works here."
        self.problems.add("bad-value", node.location, message=message, fix=fix)

    def _ask_for_unit(self, node: Node, tokens: int) -> None:
        guesses = [f"`{tokens}k`"]
        if self.whole:
            guesses.insert(0, f"`{tokens}%`")
        message = f"`{tokens}` is read as tokens, and is so small that it has probably lost its unit."
        fix = f"Write {' or '.join(guesses)}. If so few are meant, write `{tokens} tokens`."
        self.problems.add("missing-unit", node.location, message=message, fix=fix)
