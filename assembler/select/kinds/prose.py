"""Prose, and any text that no other kind claims: the sentences that match best, with some of their neighbours."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice

from assembler.select.cutting import CutRequest
from assembler.select.failures import error_lines
from assembler.select.markers import excerpt, gap_tokens
from assembler.select.ranking import MOST_PROBES, lexical_rank, probe_for, shortlist, terms
from assembler.select.selection import Candidate, Selection
from assembler.select.sentences import pieces, unwrapped_sentences
from assembler.select.spelling import spelling_scores
from assembler.values.plain import parsed
from assembler.values.text import as_text

ORDER = 100

_LONGEST_SENTENCE = 600  # characters
_SHORTEST_PIECE = 24  # characters, which hold any one emoji
_BLOCK = 2000  # characters
_MOST_BLOCKS = 100  # that are read sentence by sentence, unless the room could hold more
_LONGEST_ARGUMENTS = 1000  # characters
_JSON_KEY = re.compile(r'"\w+": ')
_END_SHARE = 0.12  # of the room, for each end of a tool's result
_ERRORS_SHARE = 0.3
_MOST_ERRORS = 20
_START_SHARE = 0.65  # of the room that the matches leave; the rest is for the end
_NEIGHBOUR_SHARE = 0.4  # of a sentence's score, which the next one gains
_FADING = 0.7  # of that gain, with each further sentence
_FADING_AT_PARAGRAPH = 0.4
_LEAST_WORTH = 0.03  # where the best match scores 1


def cut(text: str, request: CutRequest) -> str | None:
    """The passages that match the request, and then the start and the end."""
    passages = _Passages(text, request)
    if request.arguments:
        # A tool says at the start what it did, and at the end how that went.
        passages.take_start(_END_SHARE)
        passages.take_end(_END_SHARE)
        passages.take_errors(_ERRORS_SHARE)
    passages.take_matches()
    passages.take_start(_START_SHARE)
    passages.take_end(1)
    passages.take_start(1)
    return passages.write() or None


def search(text: str, request: CutRequest) -> str:
    """Only the passages that match the request, or no text if none does."""
    passages = _Passages(text, request)
    passages.take_matches()
    return passages.write()


class _Passages:
    """The sentences of one text, and those that are chosen so far."""

    def __init__(self, text: str, request: CutRequest) -> None:
        self._text = text
        self._request = request
        self._query = _query(request)

        room = len(text) * request.max_tokens // max(1, request.count(text))  # in characters
        longest = max(_SHORTEST_PIECE, min(_LONGEST_SENTENCE, room // 2))
        self._sentences: list[str] = []
        self._starts: list[int] = []
        self._errors = list(islice(error_lines(text), _MOST_ERRORS))
        for start, end in _stretches(text, self._query, room=room, offsets=self._errors):
            if start:
                # An empty sentence stands for what was passed over, so that its two sides are not neighbours.
                self._sentences.append("")
                self._starts.append(start)
            found = unwrapped_sentences(text[start:end], longest)
            self._sentences += found
            self._starts += accumulate(map(len, found[:-1]), initial=start)

        candidates = [Candidate(sentence, 0) for sentence in self._sentences]
        self._selection = Selection(
            candidates, self._tokens, joint_tokens=0, gap_tokens=gap_tokens(text, request.count)
        )
        self._max_tokens = request.max_tokens - request.count(request.source)

    def take_matches(self) -> None:
        worths = _with_neighbours(self._scores(), self._sentences)
        matches = [index for index, worth in enumerate(worths) if worth >= _LEAST_WORTH and self._sentences[index]]
        # Of two sentences that match alike, the earlier one goes first.
        self._selection.fill(self._max_tokens, among=matches, worth=lambda index: worths[index] - index * 1e-9)

    def take_errors(self, share: float) -> None:
        """Without an error that stands amid its words, a call would read as one that went well."""
        limit = self._limit(share)
        for offset in self._errors:
            self._selection.take([bisect_right(self._starts, offset) - 1], limit)

    def take_start(self, share: float) -> None:
        self._take_run(range(len(self._sentences)), share)

    def take_end(self, share: float) -> None:
        self._take_run(reversed(range(len(self._sentences))), share)

    def write(self) -> str:
        return self._selection.write(self._render, self._request.max_tokens)

    def _take_run(self, indices: Iterable[int], share: float) -> None:
        """Take sentences with none missing between them, in a share of the room that is left."""
        limit = self._limit(share)
        for index in indices:
            if not self._sentences[index] or not self._selection.take([index], limit):
                return

    def _limit(self, share: float) -> int:
        tokens = self._selection.tokens
        return tokens + int((self._max_tokens - tokens) * share)

    def _tokens(self, sentence: str) -> int:
        # The space after a sentence becomes part of the next word's token.
        return self._request.count(sentence.removesuffix(" "))

    def _scores(self) -> list[float]:
        """Each sentence's relevance, from 0 to 1."""
        sentences = self._sentences
        query = self._query
        if not query:
            return [0.0] * len(sentences)
        if self._request.rank:
            scores = self._request.rank(query, sentences)
            lowest = min(scores)
            return _scaled([score - lowest for score in scores])
        by_stem = lexical_rank(query, sentences)
        by_spelling = spelling_scores(query, sentences)
        return _scaled([stem + spelling for stem, spelling in zip(by_stem, by_spelling, strict=True)])

    def _render(self, chosen: list[int]) -> str:
        spans = [(self._starts[index], self._starts[index] + len(self._sentences[index])) for index in chosen]
        return excerpt(self._text, spans, source=self._request.source)


def _query(request: CutRequest) -> str:
    """What the reader looks for. The names of a call's parameters say nothing of that."""
    arguments = request.arguments
    if arguments:
        arguments = _JSON_KEY.sub("", as_text(parsed(arguments))).strip("{}")
    return f"{arguments[:_LONGEST_ARGUMENTS]} {request.question}".strip()


def _stretches(text: str, query: str, *, room: int, offsets: Sequence[int]) -> list[tuple[int, int]]:
    """The spans to split into sentences.

    That is usually the whole text. In a huge one, it is the two ends, the blocks that match, and those at `offsets`.
    """
    end_blocks = room // _BLOCK * 2 + 2
    if len(text) <= _BLOCK * (_MOST_BLOCKS + 2 * end_blocks):
        return [(0, len(text))]
    blocks = pieces(text, _BLOCK, prefer_lines=True)
    starts = list(accumulate(map(len, blocks), initial=0))
    numbers = {*range(end_blocks), *range(len(blocks) - end_blocks, len(blocks))}
    probes = map(probe_for, terms(query)[:MOST_PROBES])
    numbers.update(shortlist(probes, [block.casefold() for block in blocks], _MOST_BLOCKS))
    numbers.update(bisect_right(starts, offset) - 1 for offset in offsets)
    firsts = [number for number in sorted(numbers) if number - 1 not in numbers]
    lasts = [number for number in sorted(numbers) if number + 1 not in numbers]
    return [(starts[first], starts[last + 1]) for first, last in zip(firsts, lasts, strict=True)]


def _scaled(scores: Sequence[float]) -> list[float]:
    best = max(scores, default=0) or 1
    return [score / best for score in scores]


def _with_neighbours(scores: Sequence[float], sentences: Sequence[str]) -> list[float]:
    """A sentence gains from the matches near it, as an answer often says "it" where its neighbour gave the name."""
    worths = list(scores)
    forwards = range(len(scores))
    for order in (forwards, forwards[::-1]):
        gain = 0.0
        for index in order:
            before_joint = index - 1 if order is forwards else index
            if not sentences[index]:
                gain = 0.0
            elif sentences[before_joint].endswith("\n"):
                gain *= _FADING_AT_PARAGRAPH
            worths[index] += gain
            gain = max(gain * _FADING, scores[index] * _NEIGHBOUR_SHARE)
    return worths
