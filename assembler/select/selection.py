"""The one selection: of the whole parts of something too large, keep the best that fit, in their order.

A caller splits its text into candidates and says what each is worth. It then writes the chosen ones out, and marks the
gaps between them in whatever way suits its kind.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from assembler.values.text import Count

_LEAST_NOVELTY = 0.05
_MOST_MISFITS = 50  # parts in a row that do not fit, before we take the room to be full


class Candidate(NamedTuple):
    """One whole part, such as a sentence, a block of a log or a record."""

    text: str
    worth: float  # for each of its tokens; a part that is worth nothing is never chosen by itself
    heading: str = ""  # is written once above all the chosen parts that have it
    needs: tuple[int, ...] = ()  # the other candidates, by index, without which it would mislead


class Selection:
    """Chooses among candidates, best first, in one pass or in several that each have their own limit."""

    def __init__(
        self,
        candidates: Sequence[Candidate],
        count: Count,
        *,
        joint_tokens: int = 1,
        gap_tokens: int = 0,
        avoid_repeats: bool = False,
    ) -> None:
        """`joint_tokens` is what each part costs beside its text, and `gap_tokens` what a gap's marker costs.

        With `avoid_repeats`, a part is worth less the more of it a later chosen part says again. An earlier part never
        counts against a later one, which may be its correction.
        """
        self._candidates = candidates
        self._count = count
        self._joint_tokens = joint_tokens
        self._gap_tokens = gap_tokens
        self._avoid_repeats = avoid_repeats
        self.picks: list[list[int]] = []  # in the order of choosing, each with the parts that it needs
        self._chosen: set[int] = set()
        self._headings = {""}
        self._said_at: dict[tuple[str, str], int] = {}  # the latest chosen part that holds each pair of words
        self.tokens = 0

    def fill(
        self,
        max_tokens: int,
        *,
        among: Iterable[int] | None = None,
        worth: Callable[[int], float] | None = None,
        weigh_headings: bool = True,
    ) -> Selection:
        """Add the best candidates that fit, until all that is chosen takes `max_tokens`. Ties go to the later one.

        `worth` stands in for the candidates' own, by index. It may fall as more is chosen, but never rise. With
        `weigh_headings`, a part is worth less while it would have to pay for its heading alone.
        """
        candidates = self._candidates
        first_worth = worth or self._own_worth
        present_worth = worth or self._new_worth
        discount = self._heading_discount if weigh_headings else lambda index: 1.0
        by_heading = defaultdict(list)
        queue = []
        for index in range(len(candidates)) if among is None else among:
            value = first_worth(index)
            if value > 0 and index not in self._chosen:
                by_heading[candidates[index].heading].append(index)
                queue.append((-value * discount(index), -index))
        heapq.heapify(queue)

        misfits = 0
        while queue and misfits < _MOST_MISFITS:
            negated_value, negated_index = heapq.heappop(queue)
            index = -negated_index
            value = 0 if index in self._chosen else present_worth(index) * discount(index)
            if value <= 0:
                continue
            if value < -negated_value:
                # It is worth less than when it joined the queue, so another may now be better.
                heapq.heappush(queue, (-value, -index))
            elif self.take([index], max_tokens):
                misfits = 0
                # The heading is now paid for, so the other parts under it are a better buy.
                for sibling in by_heading.pop(candidates[index].heading, ()):
                    heapq.heappush(queue, (-first_worth(sibling), -sibling))
            else:
                misfits += 1
        return self

    def take(self, indices: Iterable[int], max_tokens: int) -> bool:
        """Add all of these candidates and those that they need, or none if the total would pass `max_tokens`."""
        wanted = set(indices)
        wanted.update([needed for index in wanted for needed in self._candidates[index].needs])
        new = sorted(wanted - self._chosen)
        headings = {self._candidates[index].heading for index in new} - self._headings
        tokens = sum([self._count(heading) for heading in headings])
        for index in new:
            tokens += self._count(self._candidates[index].text) + self._joint_tokens
            # A part on its own adds a gap, one beside a chosen part adds none, and one between two closes one.
            neighbours = (index - 1 in self._chosen or index - 1 in wanted) + (index + 1 in self._chosen)
            tokens += self._gap_tokens * (1 - neighbours)
        if self.tokens + tokens > max_tokens:
            return False

        self.tokens += tokens
        self.picks.append(new)
        self._chosen.update(new)
        self._headings.update(headings)
        if self._avoid_repeats:
            for index in new:
                for pair in self._word_pairs(index):
                    self._said_at[pair] = max(index, self._said_at.get(pair, 0))
        return True

    def write(self, render: Callable[[list[int]], str], max_tokens: int) -> str:
        """The text that `render` makes of the chosen indices, in order, or no text if nothing fits.

        The sum of the parts is only an estimate. So the text is counted, and the last picks go until it fits.
        """
        picks = list(self.picks)
        while picks:
            text = render(sorted(index for pick in picks for index in pick))
            excess = self._count(text) - max_tokens
            if excess <= 0:
                return text
            while picks and excess > 0:
                texts = [self._candidates[index].text for index in picks.pop()]
                excess -= sum(map(self._count, texts)) + self._joint_tokens + self._gap_tokens // 2
        return ""

    def _own_worth(self, index: int) -> float:
        return self._candidates[index].worth

    def _new_worth(self, index: int) -> float:
        return self._candidates[index].worth * self._novelty(index)

    def _heading_discount(self, index: int) -> float:
        candidate = self._candidates[index]
        length = len(candidate.text)
        if candidate.heading in self._headings or not length:
            return 1.0
        return length / (length + len(candidate.heading))

    def _novelty(self, index: int) -> float:
        """The share of a part that no later chosen part says again."""
        pairs = self._word_pairs(index) if self._avoid_repeats else []
        if not pairs:
            return 1.0
        new = sum([self._said_at.get(pair, 0) <= index for pair in pairs])
        return max(_LEAST_NOVELTY, new / len(pairs)) ** 2

    def _word_pairs(self, index: int) -> list[tuple[str, str]]:
        text = self._candidates[index].text.lower()
        words = text.split()
        # In a script with no spaces, characters stand in for words.
        is_unspaced = not text.isascii() and len(words) * 12 < len(text)
        return list(pairwise(text if is_unspaced else words))
