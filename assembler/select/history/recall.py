"""Recall: the passages of shed history that match a question, with those around them, in their order."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from assembler.select.history.actions import command_of
from assembler.select.history.entries import Entry
from assembler.select.history.writing import HEADING, Place, text_at, written
from assembler.select.ranking import Index, is_character_pair, terms
from assembler.select.selection import Candidate, Selection
from assembler.values.text import Count

_REAL_MATCH = 0.3  # the share of a question's weight that one stretch of history must hold
_COMMON = 0.2  # a word that this share of passages holds points at none of them
_UNSEEN_PAIR = 0.5  # of its weight; about half of a question's character pairs are no words at all
_STRETCH = 2  # passages on each side
_MOST_HITS = 60
_TELLING_HITS = 5
_SPEECH_REACH = 24  # passages; a conversation stays on its subject for a while, often without naming it again
_SPEECH_FADE = 0.85
_RESULT_REACH = 1
_OWN_MATCH = 2.0  # what a passage's own score counts for, beside those that it has from its neighbours
_NAMED_SPEAKER = 2.0
_LEAST_WORTH = 0.05  # of the best passage's
_FULL_SENTENCE = 80  # characters; a shorter one says less for its heading
_JOINT_TOKENS = 2


class Archive:
    """Every passage of the entries that are out of the request, indexed."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._places = _places(entries)
        self._texts = [text_at(entries, place) or entries[place.entry].title for place in self._places]
        self._index = Index(self._texts)

    @property
    def size(self) -> int:
        """The bytes that it holds, with its entries."""
        lines = [line for entry in self._entries for section in entry.sections for line in section.lines]
        return self._index.size + 800 * len(self._entries) + 200 * len(lines) + 2 * sum(map(len, lines))

    def recall(
        self,
        question: str,
        max_tokens: int,
        count: Count,
        *,
        before: str,
        follows: str,
        shown: str,
        rank: Callable[[str, Sequence[str]], Sequence[float]] | None,
    ) -> str:
        """What the question matches in the entries before the one with the id `before`, and `shown` does not hold.

        `follows` is the reply that the question comes after.
        """
        end = next((index for index, entry in enumerate(self._entries) if entry.id == before), len(self._entries))
        scores = self._lexical_scores(question, follows) if rank is None else _outstanding(rank(question, self._texts))
        hits = sorted((number for number in scores if self._places[number].entry < end), key=scores.__getitem__)
        # A match that the note already shows needs no recalling, and neither do the passages around it.
        if all(self._texts[number] in shown for number in hits[-_TELLING_HITS:]):
            return ""
        worths = self._spread({number: scores[number] for number in hits[-_MOST_HITS:]}, question)
        least = _LEAST_WORTH * max(worths.values(), default=0)

        places = []
        candidates = []
        for number in sorted(worths):
            place = self._places[number]
            text = text_at(self._entries, place)
            if place.entry < end and worths[number] >= least and self._texts[number] not in shown:
                places.append(place)
                candidates.append(Candidate(text, worths[number], self._entries[place.entry].heading))
        selection = Selection(candidates, count, joint_tokens=_JOINT_TOKENS).fill(max_tokens)
        return selection.write(lambda chosen: written(self._entries, [places[index] for index in chosen]), max_tokens)

    def _lexical_scores(self, question: str, follows: str) -> dict[int, float]:
        """The score of each passage that shares a term with the question, or none if no stretch really matches."""
        speakers = {term for speaker in self._speakers() for term in terms(speaker)}
        wanted = [term for term in terms(question) if term not in speakers] or terms(question)
        scores: dict[int, float] = defaultdict(float)
        held: dict[int, float] = defaultdict(float)
        # A message that only echoes the reply before it, such as "Yes, change the order", asks about nothing older.
        echoed = set(terms(follows))
        total = 0.0
        for term in wanted:
            rarity = self._index.rarity(term)
            matches = self._index.matches(term)
            if not matches and is_character_pair(term):
                rarity *= _UNSEEN_PAIR
            total += rarity
            if len(matches) > max(_MOST_HITS / 4, _COMMON * len(self._texts)):
                continue
            for number, score in matches.items():
                scores[number] += score
            if term in echoed:
                continue
            for number in {hit + step for hit in matches for step in range(-_STRETCH, _STRETCH + 1)}:
                held[number] += rarity
        # A long message has many words beside its point, so less of it need match.
        needed = _REAL_MATCH * total * min(1, math.sqrt(6 / max(1, len(wanted))))
        return scores if held and max(held.values()) >= needed else {}

    def _spread(self, scores: dict[int, float], question: str) -> dict[int, float]:
        """Each hit lends some of its score to the passages around it."""
        worths: dict[int, float] = defaultdict(float)
        for hit, score in scores.items():
            worths[hit] += _OWN_MATCH * score
            is_speech = self._is_speech(hit)
            reach = _SPEECH_REACH if is_speech else _RESULT_REACH
            for number in range(max(0, hit - reach), min(len(self._places), hit + reach + 1)):
                together = (
                    self._is_speech(number) if is_speech else self._places[number].entry == self._places[hit].entry
                )
                if together:
                    worths[number] += score * _SPEECH_FADE ** abs(number - hit)

        asked = set(terms(question))
        named = {speaker for speaker in self._speakers() if asked & set(terms(speaker)[-2:])}
        for number in worths:
            worths[number] *= min(1, len(self._texts[number]) / _FULL_SENTENCE)
            if self._entries[self._places[number].entry].speaker in named:
                worths[number] *= _NAMED_SPEAKER
        return worths

    def _is_speech(self, number: int) -> bool:
        return self._entries[self._places[number].entry].call is None

    def _speakers(self) -> set[str]:
        return {entry.speaker for entry in self._entries if entry.speaker}


def _places(entries: Sequence[Entry]) -> list[Place]:
    """All that may be recalled. A result that a later run of its command replaced may not."""
    latest = {command_of(entry): index for index, entry in enumerate(entries) if entry.call}
    places = []
    for index, entry in enumerate(entries):
        if entry.in_request or (entry.call and latest[command_of(entry)] != index):
            continue
        if entry.call:
            places.append(Place(index, HEADING))
        for number, section in enumerate(entry.sections):
            places += [Place(index, number, line) for line in range(len(section.lines))]
    return places


def _outstanding(scores: Sequence[float]) -> dict[int, float]:
    """The caller's scores have no known scale. A match is one that is above zero, and well above the usual score."""
    if not scores:
        return {}
    usual = sorted(scores)[(len(scores) - 1) // 2]
    bar = max(0.0, (usual + max(scores)) / 2)
    return {number: score - max(0.0, usual) for number, score in enumerate(scores) if score > bar}
