"""Recall: the shed exchanges that match the user's question better than anything that the request still shows.

Recalled text is paid for in full, while the cached prefix costs a tenth. So nothing comes back for a weak match, and
the amount grows with the match.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from assembler.caches import cached_property
from assembler.history.note import Question
from assembler.history.work_log.exchanges import Exchange
from assembler.history.work_log.moves import Move, MoveKind
from assembler.history.work_log.speech import Speech, template_of
from assembler.history.work_log.story import Story
from assembler.history.work_log.tool_uses import ToolUse
from assembler.select.ranking import Index, is_character_pair, probe_for, rarity, terms
from assembler.select.sentences import is_question
from assembler.values.text import Count

Rank = Callable[[str, Sequence[str]], Sequence[float]]

# These are shares of a question's weight, which one stretch of a move must hold.
_WEAK_MATCH = 0.12  # for a statement of the user's, in a chat that is too long for the log
_FAIR_MATCH = 0.25  # for anything else in such a chat
_GOOD_MATCH = 0.45
_PASSING_MATCH = 0.7  # a model can give a general explanation again
_WORK_MATCH = 0.7  # when recalled text goes, an agent's whole turn of calls after it is paid for again
_FULL_MATCH = 0.4  # from here on, recall may fill its room

_COVERED = 10  # times the note, in characters of shed talk
_USUAL_TERMS = 6  # in a question; a longer message has many words beside its point
_UNSEEN = 0.5  # of a term's weight, if history does not hold it
_UNSEEN_PAIR = 0.15  # the same for a pair of characters, most of which are no words at all
_STRETCH = 2  # passages on each side
_MOST_SPEECHES = 150
_MOST_RESULTS = 8
_MOST_HITS = 80
_MOST_MISFITS = 8
_LEAST_WORTH = 0.2  # of the best passage's
_MOVE_SHARE = 0.3  # of what its whole move holds, which a passage gains
_GROUP_REACH = 12  # messages; a group stays on its subject for a while, often without naming it again
_GROUP_FADE = 0.8
_NAMED_SPEAKER = 2  # times, for the words of someone whom the question names
_FULL_SENTENCE = 80  # characters; a shorter one says less for its heading
_RARE = 3  # moves that may share a term, if it is to tie a statement to its correction
_ENTRY_TOKENS = 2
_STATEMENT_GAIN = 2  # times, for what the user stated, which no model could know otherwise
_NAME_OR_FIGURE = re.compile(r"(?<=[\w,] )[A-ZÀ-ÞА-Я]\w{2,}|\b\w*\d[\d,.:]\w+")


class _Passage(NamedTuple):
    move: int
    number: int


class _Match(NamedTuple):
    """What each passage is worth to a question, and how much of recall's room that earns."""

    worths: Mapping[_Passage, float] = {}
    share: float = 1.0


def recall(
    story: Story, question: Question, *, shown: Sequence[str], max_tokens: int, count: Count, rank: Rank | None
) -> str:
    """What the question matches among the shed moves, or no text. `shown` are the note and the kept messages."""
    if _is_from_a_client(question, story):
        return ""
    shed = [index for index in range(len(story.moves)) if _may_come_back(story, index, before=question.position)]
    if rank is None:
        match = _WordMatch(story, shed, question, shown).passages()
    else:
        match = _ranked(story, shed, question, shown=shown, rank=rank)
    worths = _spread(story, shed, match.worths, question)
    least = _LEAST_WORTH * max(worths.values(), default=0)
    hits = sorted([passage for passage in worths if worths[passage] >= least], key=worths.__getitem__, reverse=True)

    moves = story.moves

    def size(quotes: Mapping[int, set[int]]) -> int:
        return sum([count(moves[index].quote(numbers)) + _ENTRY_TOKENS for index, numbers in quotes.items()])

    chosen: dict[int, set[int]] = {}
    room = max_tokens
    misfits = 0
    for hit in hits[:_MOST_HITS]:
        wanted: dict[int, set[int]] = {index: set() for index in story.with_needs(hit.move) - story.staying}
        for passage in _with_corrections(story, shed, hit):
            wanted.setdefault(passage.move, set()).add(passage.number)
        wanted = {index: numbers | chosen.get(index, set()) for index, numbers in wanted.items()}
        tokens = size(wanted) - size({index: chosen[index] for index in wanted.keys() & chosen.keys()})
        # The best hit may take all the room, and the others what the match has earned.
        if tokens <= room - (max_tokens * (1 - match.share) if chosen else 0):
            chosen |= wanted
            room -= tokens
        elif (misfits := misfits + 1) > _MOST_MISFITS:
            break
    return "\n".join([f"{moves[index].position} {moves[index].quote(chosen[index])}" for index in sorted(chosen)])


def _is_from_a_client(question: Question, story: Story) -> bool:
    """A long message that has come before, word for word, asks nothing."""
    template = template_of(question.text)
    earlier = (move for move in story.moves if isinstance(move, Speech) and move.position < question.position)
    return bool(template) and any(move.template == template for move in earlier)


def _may_come_back(story: Story, index: int, *, before: int) -> bool:
    """An old list, or the result of a call that was made again, would read as the present one."""
    move = story.moves[index]
    if index in story.staying or move.position >= before or story.kinds[index] in (MoveKind.LIST, MoveKind.NOTICE):
        return False
    return not isinstance(move, ToolUse) or story.runs[move.repeats][-1] == index


class _WordMatch:
    """A question's terms, and the shed passages that hold them."""

    def __init__(self, story: Story, shed: Sequence[int], question: Question, shown: Sequence[str]) -> None:
        self._story = story
        self._shown = "\n".join(shown)
        said = sum([len(story.moves[index].searched) for index in shed if not isinstance(story.moves[index], ToolUse)])
        # Once the log holds little of what the user has stated, a like line in it is no sign that the answer is there.
        # In a group nearly every message is a statement, so that is soon.
        self._is_covered = said <= _COVERED * len(shown[0]) and not _speakers(story.moves)
        speakers = {term for speaker in _speakers(story.moves) for term in terms(speaker)}
        self._terms = [term for term in terms(question.text) if term not in speakers] or terms(question.text)
        self._weights: dict[str, float] = {}
        self._held: dict[int, float] = defaultdict(float)  # by each move as a whole
        for term in self._terms:
            # A plain search of whole moves is many times faster than an index of all their passages.
            holders = _holders(story, shed, term)
            self._weights[term] = rarity(len(holders), among=len(shed))
            if not holders:
                self._weights[term] *= _UNSEEN_PAIR if is_character_pair(term) else _UNSEEN
            for index in holders:
                self._held[index] += self._weights[term]
        self._total = sum(self._weights.values()) * min(1, (_USUAL_TERMS / max(1, len(self._terms))) ** 0.5)
        # A message that only echoes the reply before it, such as "Yes, change the order", asks about nothing older.
        self._echoed = set(terms(question.follows))

    def passages(self) -> _Match:
        """The passages that match, if one of them does so well, and better than any line that is shown."""
        moves = self._story.moves
        ranked = sorted(self._held, key=self._held.__getitem__, reverse=True)
        if self._is_covered:
            ranked = [index for index in ranked if self._held[index] >= self._needed(index)]
        shortlist = [index for index in ranked if not isinstance(moves[index], ToolUse)][:_MOST_SPEECHES]
        shortlist += [index for index in ranked if isinstance(moves[index], ToolUse)][:_MOST_RESULTS]
        passages = [_Passage(move, number) for move in shortlist for number in range(len(moves[move].passages))]
        index = Index([moves[move].passages[number] for move, number in passages], only_for=self._terms)

        worths: dict[_Passage, float] = defaultdict(float)
        stretches: dict[_Passage, set[str]] = defaultdict(set)
        for term, weight in self._weights.items():
            for place, score in index.matches(term).items():
                move, number = passages[place]
                worths[passages[place]] += weight * score / index.rarity(term)
                for near in range(number - _STRETCH, number + _STRETCH + 1) if term not in self._echoed else ():
                    stretches[_Passage(move, near)].add(term)

        unseen = {}
        for passage, worth in worths.items():
            if moves[passage.move].passages[passage.number] not in self._shown:
                gain = _STATEMENT_GAIN if _is_users_statement(self._story, passage) else 1
                unseen[passage] = gain * worth + _MOVE_SHARE * self._held[passage.move]
        news = {passage: worth for passage, worth in unseen.items() if self._is_news(passage, stretches[passage])}
        if not news:
            return _Match()
        best = max([self._weight(stretches[passage]) for passage in news])
        return _Match(news if self._is_covered else unseen, share=min(1, best / self._total / _FULL_MATCH))

    def _is_news(self, passage: _Passage, held: set[str]) -> bool:
        """Two statements in the same words may still give different facts, so one of those need only match as well."""
        is_statement = _is_users_statement(self._story, passage)
        if is_statement and not self._is_covered:
            return self._weight(held) >= _WEAK_MATCH * self._total
        if self._weight(held) < self._needed(passage.move):
            return False
        return not any(held < line or (held == line and not is_statement) for line in self._shown_terms)

    def _needed(self, index: int) -> float:
        story = self._story
        if len(story.tool_uses) > len(story.moves) / 3:
            return _WORK_MATCH * sum(self._weights.values())
        if not self._is_covered:
            return _FAIR_MATCH * self._total
        return self._total * (_PASSING_MATCH if story.kinds[index] is MoveKind.PASSING else _GOOD_MATCH)

    def _weight(self, held: Iterable[str]) -> float:
        return sum([self._weights[term] for term in held])

    @cached_property
    def _shown_terms(self) -> list[set[str]]:
        """The question's terms in each shown line that holds any, with those of the next, which may be its reply."""
        index = Index(self._shown.splitlines(), only_for=self._terms)
        found = defaultdict(set)
        for term in self._terms:
            for number in index.matches(term):
                found[number].add(term)
                found[number - 1].add(term)
        return list(found.values())


def _ranked(story: Story, shed: Sequence[int], question: Question, *, shown: Sequence[str], rank: Rank) -> _Match:
    """The caller's scores have no known scale. A match is above zero, well above the usual score, and not shown."""
    passages = [_Passage(move, number) for move in shed for number in range(len(story.moves[move].passages))]
    texts = [story.moves[move].passages[number] for move, number in passages]
    scores = rank(question.text, texts) if passages else []
    if not scores:
        return _Match()
    usual = sorted(scores)[(len(scores) - 1) // 2]
    bar = max(0.0, (usual + max(scores)) / 2)
    text = "\n".join(shown)
    hits = [place for place, score in enumerate(scores) if score > bar and texts[place] not in text]
    return _Match({passages[place]: scores[place] - max(0.0, usual) for place in hits})


def _spread(
    story: Story, shed: Sequence[int], worths: Mapping[_Passage, float], question: Question
) -> Mapping[_Passage, float]:
    """In a group, an exchange runs over many messages. So there each hit lends some of its worth to those around it."""
    if not _speakers(story.moves):
        return worths
    by_move: dict[int, float] = defaultdict(float)
    for passage, worth in worths.items():
        by_move[passage.move] = max(by_move[passage.move], worth)
    lent: dict[int, float] = defaultdict(float)
    for move in sorted(by_move, key=by_move.__getitem__)[-_MOST_HITS:]:
        for near in range(move - _GROUP_REACH, move + _GROUP_REACH + 1):
            lent[near] += by_move[move] * _GROUP_FADE ** abs(near - move)
    asked = set(terms(question.text))
    named = {speaker for speaker in _speakers(story.moves) if asked & set(terms(speaker)[-2:])}
    spread = {}
    for move in lent.keys() & set(shed):
        exchange = story.moves[move]
        gain = _NAMED_SPEAKER if isinstance(exchange, Exchange) and exchange.request.speaker in named else 1
        for number, text in enumerate(story.moves[move].passages):
            worth = lent[move] + 2 * worths.get(_Passage(move, number), 0)
            spread[_Passage(move, number)] = gain * worth * min(1, len(text) / _FULL_SENTENCE)
    return spread


def _with_corrections(story: Story, shed: Sequence[int], hit: _Passage) -> list[_Passage]:
    """A passage, what may have changed it, and what may have changed that in turn."""
    found = [hit]
    for passage in found:
        if len(found) > _MOST_HITS:
            break
        found += [later for later in dict.fromkeys(_corrections(story, shed, passage)) if later not in found]
    return found


def _corrections(story: Story, shed: Sequence[int], hit: _Passage) -> Iterator[_Passage]:
    """The later passages that may have changed what one says.

    Those share a rare name or figure with it, or are statements of the user's that share a rare word with theirs.
    """
    move = story.moves[hit.move]
    if not isinstance(move, Exchange) or move.request.speaker:
        return
    said = {index: story.moves[index].searched for index in shed}
    searches = [(name.casefold(), said) for name in _NAME_OR_FIGURE.findall(move.passages[hit.number])]
    if move.kind is not MoveKind.PASSING:
        stated = {
            index: _users_words(story.moves[index]) for index in shed if story.kinds[index] is not MoveKind.PASSING
        }
        searches += [(probe_for(term), stated) for term in terms(move.request.words.text) if len(term) > 1]
    for probe, texts in searches:
        holders = [index for index, text in texts.items() if probe in text]
        for later in holders if len(holders) <= _RARE else ():
            passages = story.moves[later].passages if later > hit.move else ()
            yield from [_Passage(later, n) for n, text in enumerate(passages) if probe in text.casefold()][:1]


def _users_words(move: Move) -> str:
    if isinstance(move, Exchange):
        return move.request.searched
    return move.searched if move.kind is MoveKind.REQUEST else ""


def _is_users_statement(story: Story, passage: _Passage) -> bool:
    move = story.moves[passage.move]
    said = move.request.passages if isinstance(move, Exchange) else []
    return passage.number < len(said) and not is_question(said[passage.number])


def _holders(story: Story, among: Sequence[int], term: str) -> list[int]:
    probe = probe_for(term)
    return [index for index in among if probe in story.moves[index].searched]


def _speakers(moves: Sequence[Move]) -> set[str]:
    return {move.request.speaker for move in moves if isinstance(move, Exchange)} - {""}
