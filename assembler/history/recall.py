"""Recall: the shed exchanges that match the user's question better than anything that the request still shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from assembler.history.note import Question
from assembler.history.work_log.actions import Action
from assembler.history.work_log.moves import Kind
from assembler.history.work_log.speech import Speech, template_of
from assembler.history.work_log.story import Story
from assembler.select.ranking import Index, is_character_pair, probe_for, rarity, terms
from assembler.values.text import Count

Rank = Callable[[str, Sequence[str]], Sequence[float]]

_REAL_MATCH = 0.3  # the share of a question's weight that one stretch of history must hold
# The same for an agent at work. When recalled text goes, the whole turn of calls after it is paid for again.
_REAL_MATCH_IN_WORK = 0.7
_BETTER = 1.15  # times what the best stretch in the request holds
_USUAL_TERMS = 6  # in a question; a longer message has many words beside its point
_UNSEEN_PAIR = 0.5  # of its weight; about half of a question's character pairs are no words at all
_STRETCH = 2  # passages on each side
_MOST_SPEECHES = 150
_MOST_RESULTS = 8
_LEAST_WORTH = 0.25  # of the best passage's
_ENTRY_TOKENS = 2


class _Passage(NamedTuple):
    move: int
    number: int


def recall(
    story: Story, question: Question, *, shown: Sequence[str], max_tokens: int, count: Count, rank: Rank | None
) -> str:
    """What the question matches among the shed moves, or no text. `shown` are the texts that the request holds."""
    moves = story.moves
    shed = [
        index
        for index, move in enumerate(moves)
        if index not in story.staying and move.position < question.position and not _is_outdated(story, index)
    ]
    template = template_of(question.text)
    if template and any(
        isinstance(move, Speech) and move.template == template for move in moves if move.position < question.position
    ):
        return ""  # A message that has come before word for word is a client's, and asks nothing.
    if rank is None:
        scores = _lexical_scores(story, shed, question, shown)
    else:
        scores = _ranked_scores(story, shed, question, shown, rank)
    best = max(scores.values(), default=0)
    hits = sorted([passage for passage in scores if scores[passage] >= _LEAST_WORTH * best], key=scores.__getitem__)

    chosen: dict[int, set[int]] = {}
    tokens = 0
    for hit in reversed(hits[-60:]):
        wanted = {index: chosen.get(index, set()) for index in story.with_needs(hit.move) - story.staying}
        wanted[hit.move] = wanted[hit.move] | {hit.number}
        added = sum([count(moves[index].quote(numbers)) + _ENTRY_TOKENS for index, numbers in wanted.items()])
        added -= sum([count(moves[index].quote(chosen[index])) + _ENTRY_TOKENS for index in wanted if index in chosen])
        if tokens + added <= max_tokens:
            chosen |= wanted
            tokens += added
    return "\n".join([f"{moves[index].position} {moves[index].quote(chosen[index])}" for index in sorted(chosen)])


def _is_outdated(story: Story, index: int) -> bool:
    """An old list, or the result of a call that was made again, would read as the present one."""
    move = story.moves[index]
    return isinstance(move, Action) and (move.kind is Kind.LIST or story.runs[move.repeats][-1] != index)


def _lexical_scores(
    story: Story, shed: Sequence[int], question: Question, shown: Sequence[str]
) -> dict[_Passage, float]:
    moves = story.moves
    wanted = terms(question.text)
    weights = {}
    held: dict[int, float] = defaultdict(float)
    for term in wanted:
        probe = probe_for(term)
        holders = [index for index in shed if probe in moves[index].searched]
        weights[term] = rarity(len(holders), among=len(shed))
        if not holders and is_character_pair(term):
            weights[term] *= _UNSEEN_PAIR
        for index in holders:
            held[index] += weights[term]
    share = _REAL_MATCH * min(1, (_USUAL_TERMS / max(1, len(wanted))) ** 0.5)
    if len(story.actions) > len(moves) / 3:
        share = _REAL_MATCH_IN_WORK
    needed = share * sum(weights.values())
    ranked = sorted([index for index in held if held[index] >= needed / 3], key=held.__getitem__, reverse=True)
    shortlist = [index for index in ranked if isinstance(moves[index], Speech)][:_MOST_SPEECHES]
    shortlist += [index for index in ranked if isinstance(moves[index], Action)][:_MOST_RESULTS]
    passages = [_Passage(index, number) for index in sorted(shortlist) for number in range(len(moves[index].passages))]

    index = Index([moves[move].passages[number] for move, number in passages], only_for=wanted)
    # A message that only echoes the reply before it, such as "Yes, change the order", asks about nothing older.
    telling = {term: weight for term, weight in weights.items() if term not in terms(question.follows)}
    best = _best_stretch(index, telling)
    if best < needed:
        return {}
    in_request = Index([line for text in shown for line in text.splitlines()], only_for=wanted)
    if best < _BETTER * _best_stretch(in_request, telling):
        return {}
    scores: dict[_Passage, float] = defaultdict(float)
    for term, weight in weights.items():
        for number, score in index.matches(term).items():
            scores[passages[number]] += weight * score / index.rarity(term)
    return scores


def _best_stretch(index: Index, weights: dict[str, float]) -> float:
    held: dict[int, float] = defaultdict(float)
    for term, weight in weights.items():
        for number in {hit + step for hit in index.matches(term) for step in range(-_STRETCH, _STRETCH + 1)}:
            held[number] += weight
    return max(held.values(), default=0)


def _ranked_scores(
    story: Story, shed: Iterable[int], question: Question, shown: Sequence[str], rank: Rank
) -> dict[_Passage, float]:
    """The caller's scores have no known scale. A match is one that is above zero, and well above the usual score."""
    passages = [_Passage(index, number) for index in shed for number in range(len(story.moves[index].passages))]
    scores = rank(question.text, [story.moves[move].passages[number] for move, number in passages]) if passages else []
    if not scores:
        return {}
    usual = sorted(scores)[(len(scores) - 1) // 2]
    bar = max(0.0, (usual + max(scores)) / 2)
    return {passage: score - max(0.0, usual) for passage, score in zip(passages, scores, strict=True) if score > bar}
