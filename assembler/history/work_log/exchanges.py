"""In a chat, the user's message and the reply are one move, which lasts if something was stated, done or refused.

That is judged by form, so that it holds in any language: statements, figures and codes, a reply that only takes note,
and the words with which this assistant has been confirming what it was told to do.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from itertools import chain
from statistics import median
from typing import NamedTuple

from assembler.caches import cached_property
from assembler.history.work_log.moves import Move, MoveKind
from assembler.history.work_log.quotes import Need, size_of
from assembler.history.work_log.speech import Speech
from assembler.select.sentences import is_question

# An exchange's kind goes by how many signs it shows.
_KINDS = (MoveKind.PASSING, MoveKind.MENTION, MoveKind.STATEMENT, MoveKind.COMMITMENT)
_CHAT_HAS_AT_MOST = 0.15  # of its moves in calls
_SHORTEST_INSTRUCTION = 10  # bytes
_SHORTEST_STATEMENT = 20  # bytes
_FULL_STATEMENT = 45  # bytes; a shorter one beside a question is often an aside
_ACKNOWLEDGEMENT = 100  # bytes of a reply that only takes note
_CHOICE = 80  # bytes of a message that may only pick one of the things on offer
_VERDICT = 80  # bytes; a longer sentence usually explains
_NAMED_IN = 100  # characters
_FEW_WORDS = 4
_RARE = 3  # exchanges that may share a name, if it is to tie one to its correction
_ELLIPSIS = 40  # bytes
_ANNOUNCEMENT = 50  # bytes
_MOST_FIGURES = 2  # sentences of a reply
_OFFERED = 4  # sentences
_OPENING = 3  # sentences of a reply, in which it says what it did
_LONGEST_OPENING = 400  # characters
_ROUTINE_USES = 4  # of one wording
_LEAST_CONFIRMATIONS = 3
_CONFIRMING = 8  # times as often after an instruction as after a plain question

_FIGURE = re.compile(r"\d|\w@\w")
_NUMBERED = re.compile(r"^[#* ]*\d+[.)] ", re.MULTILINE)
_FULL_STOP = re.compile(r"[.!:]\s|[。！।]")
_CODE = re.compile(
    r"[A-Z]-?\d|\d[A-Z]|\d{5}|\w@\w"  # an id or an address
    r"|[$€£¥₹₩₽]|\d[.,]\d{3}|\d ?(?:[円元원万]|euro|dol)"  # a price
    r"|\d:\d\d|\d ?(?:[時点시月월]|[ap]m\b|Uhr|h\d*\b)"  # a time
)
_DENIAL = re.compile(
    r"(?i)n't|\b(?:cannot|unable|sorry|no puedo|no es posible|nicht|leider"
    r"|kein\w*|pas|não|non|nie|не|нельзя|değil|لا)\b"
    r"|ません|不能|无法|없|못|नहीं"
)
_CAPITALISED = re.compile(r"[A-ZÀ-ÞА-Я]\w{3,}")
_PROPER_NAME = re.compile(rf"(?<=[\w,] ){_CAPITALISED.pattern}")
_NAME = re.compile(r"\b[A-Z]?[a-z]+[A-Z][A-Za-z]+|(?<=[\u0e00-\u9fff])[A-Z][A-Za-z]+")
_UNSPACED = r"\u0e00-\u0eff\u3040-\u9fff"
_SPACED_WORD = rf"[^\s\d.,:;!?¿¡\u3000-\u303f{_UNSPACED}]+"
# In a script with no spaces, runs of characters stand in for words.
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|{_SPACED_WORD}")
_WORD_OR_RUN = re.compile(rf"(?=([{_UNSPACED}]{{4}}))|({_SPACED_WORD})")


class _Said(NamedTuple):
    """One sentence of the user's."""

    stated: int  # its bytes, or zero if it is a question
    is_specific: bool  # it has a figure or a name
    wordings: tuple[str, ...]  # how it starts and ends, which those from one mould have in common


class _Signs(NamedTuple):
    """What the form of an exchange shows. It is read once, and kept on the request."""

    said: tuple[_Said, ...]
    only_states: bool  # the user asks nothing
    is_elliptical: bool
    names: frozenset[str]  # near the start of either message
    capitalised: frozenset[str]  # the same, with the words that open a sentence
    reply_size: int
    by_reply: int  # how many signs there are that the reply did something
    opening: frozenset[str]  # the words with which the reply opens
    wordings: tuple[str, ...]  # of the reply

    def by_user(self, said: Sequence[_Said]) -> int:
        """How many signs these of the user's sentences give that something was said that lasts."""
        stated = sum([sentence.stated for sentence in said])
        is_full = stated >= _FULL_STATEMENT or (self.only_states and stated >= _SHORTEST_INSTRUCTION)
        return (2 if is_full else stated >= _SHORTEST_STATEMENT) + any(sentence.is_specific for sentence in said)


class Exchange(Move):
    """The user's words, with the reply's verdict and what it committed to. In a group, many have no reply."""

    def __init__(self, kind: MoveKind, request: Speech, reply: Speech | None, *, confirming: Set[str]) -> None:
        """`confirming` are the words with which this assistant says that it did something."""
        super().__init__(kind, request.position, like="a file" if request.has_attachments else "")
        self.request = request
        self.reply = reply
        self._confirming = confirming
        self.offers = False  # its reply gives options in prose
        self.sequels: list[Exchange] = []  # later ones that may have changed it
        self.chooses = False  # it answers what the exchange before it offered

    @cached_property
    def searched(self) -> str:
        """Both messages in lower case."""
        return f"{self.request.searched}\n{self.reply.searched}" if self.reply else self.request.searched

    @cached_property
    def passages(self) -> list[str]:
        """The sentences of both messages."""
        return self.request.passages + (self.reply.passages if self.reply else [])

    def quote(self, numbers: set[int]) -> str:
        """These sentences, with the user's words and the verdict on them."""
        start = len(self.request.passages)
        asked = {number for number in numbers if number < start}
        answered = {number - start for number in numbers - asked}
        said = self.request.quote(asked, size=self.kind.forms[0].size if self.reply else 0)
        return self._with_reply(said, answered or self._committed, size=0)

    def _write(self, size: int) -> str:
        is_shortest = size == self.kind.forms[0].size
        return self._with_reply(self.request.form(size), self._committed, size=0 if is_shortest else size // 3)

    def _with_reply(self, said: str, numbers: set[int], *, size: int) -> str:
        if self.reply is None:
            return said
        return f"{said}\n{self.reply.position} {self.reply.quote(numbers, size=size)}"

    @cached_property
    def _committed(self) -> set[int]:
        """The reply's sentences with a code or another figure, or else the one that says what was done."""
        found = self.reply.words.sentences if self.reply else []
        said = {number: sentence.text for number, sentence in enumerate(found) if sentence.need < Need.CODE}
        figures = [number for number, text in said.items() if _FIGURE.search(_NUMBERED.sub("", text))]
        figures.sort(key=lambda number: not _CODE.search(said[number]))
        deeds = [number for number in list(said)[:_OFFERED] if _words_in(said[number]) & self._confirming]
        options = list(said)[:_OFFERED] if self.offers else []
        is_done = deeds or any(_CODE.search(said[number]) for number in figures)
        if is_done or self.kind in (MoveKind.MENTION, MoveKind.PASSING):
            return {*(figures[:_MOST_FIGURES] or deeds[:1]), *options}
        # Nothing shows how the reply went, and a refusal often follows some kind words.
        is_demand = not any(map(is_question, self.request.passages))
        opening = list(said)[:_OPENING] if is_demand else []
        verdicts = [number for number in opening if size_of(said[number]) <= _VERDICT or _DENIAL.search(said[number])]
        return {*verdicts, *figures[:_MOST_FIGURES], *options}


def with_exchanges(moves: Sequence[Move], staying: Collection[Move]) -> Sequence[Move]:
    """A chat's moves, with each shed request that set off no calls joined to its reply."""
    if sum([not isinstance(move, Speech) for move in moves]) > _CHAT_HAS_AT_MOST * len(moves):
        return moves
    pairs = list(_pairs(moves, staying))
    exchanges = {exchange.request: exchange for exchange in _exchanges(pairs)}
    joined = {reply for _, reply in pairs}
    return [exchanges.get(move, move) if isinstance(move, Speech) else move for move in moves if move not in joined]


def _pairs(moves: Sequence[Move], staying: Collection[Move]) -> Iterator[tuple[Speech, Speech | None]]:
    for move, following in zip(moves, [*moves[1:], None], strict=False):
        if not isinstance(move, Speech) or move.kind is not MoveKind.REQUEST or move in staying:
            continue
        if following is None or following.kind is MoveKind.REQUEST:
            yield move, None
        elif isinstance(following, Speech) and following.kind is MoveKind.REPLY and following not in staying:
            yield move, following


class _Chat:
    """The signs of all a chat's exchanges, against which each one is judged."""

    def __init__(self, signs: Sequence[_Signs]) -> None:
        self._signs = signs
        self.confirming = _confirming_words(signs)
        self._asked = [[wording for sentence in each.said for wording in sentence.wordings] for each in signs]
        self._uses = Counter(chain(*self._asked, *(each.wordings for each in signs)))
        self._latest = {wording: index for index, asked in enumerate(self._asked) for wording in asked}
        # A reply that only takes note is short, and much shorter than this assistant's others.
        self._brief = min(_ACKNOWLEDGEMENT, median([each.reply_size for each in signs] or [0]) / 2)

    def news(self, index: int) -> list[_Said]:
        """The user's sentences that are not routine. Of many in one wording, only the latest can still be news."""
        common = [wording for wording in self._asked[index] if self._uses[wording] >= _ROUTINE_USES]
        routine = {wording for wording in common if self._latest[wording] > index}
        return [sentence for sentence in self._signs[index].said if routine.isdisjoint(sentence.wordings)]

    def is_routine(self, index: int) -> bool:
        """Whether the user only said again what they often say."""
        news = self.news(index)
        return len(news) < len(self._signs[index].said) and not any(sentence.stated for sentence in news)

    def kind(self, index: int) -> MoveKind:
        """How long an exchange should last."""
        signs = self._signs[index]
        is_routine = self.is_routine(index)
        is_stock_reply = any(self._uses[wording] >= _ROUTINE_USES for wording in signs.wordings)
        score = signs.by_user(self.news(index))
        if signs.is_elliptical and not (is_routine or is_stock_reply):
            score += 2
        if not (is_routine and is_stock_reply):
            score += signs.by_reply
            score += bool(signs.opening & self.confirming)
            score += 0 < signs.reply_size <= self._brief
        return _KINDS[min(score, len(_KINDS) - 1)]


def _exchanges(pairs: Sequence[tuple[Speech, Speech | None]]) -> list[Exchange]:
    signs = [_signs_of(request, reply) for request, reply in pairs]
    chat = _Chat(signs)
    found: list[Exchange] = []
    for index, (request, reply) in enumerate(pairs):
        kind = MoveKind.COMMITMENT if request.has_attachments else chat.kind(index)
        exchange = Exchange(kind, request, reply, confirming=chat.confirming)
        if found and found[-1].reply:
            is_short = size_of(request.words.text) <= _CHOICE and not _CODE.search(request.words.text)
            follows_question = signs[index].only_states and not signs[index - 1].only_states
            _link(found[-1], exchange, picks=is_short and follows_question and not chat.is_routine(index))
        found.append(exchange)
    _link_names(found, signs)
    return found


def _link_names(exchanges: Sequence[Exchange], signs: Sequence[_Signs]) -> None:
    """A later exchange that opens on the same rare name may change what was said of it."""
    known = {name for each in signs for name in each.names}
    holders = defaultdict(list)
    for exchange, each in zip(exchanges, signs, strict=True):
        for name in each.capitalised & known:
            holders[name].append(exchange)
    for sharing in holders.values():
        for earlier in sharing[:-1] if len(sharing) <= _RARE else ():
            earlier.sequels.append(sharing[-1])


def _link(offer: Exchange, answer: Exchange, *, picks: bool) -> None:
    """A short answer such as "the second one" means nothing without the offer."""
    assert offer.reply
    if offer.reply.first:
        answer.chooses = True
    elif picks:
        # An offer in prose opens on a few words that announce its options.
        announcement, *options = _FULL_STOP.split(offer.reply.words.text, maxsplit=_OFFERED)
        answer.chooses = offer.offers = len(options) >= _OFFERED - 1 and size_of(announcement) <= _ANNOUNCEMENT


def _signs_of(request: Speech, reply: Speech | None) -> _Signs:
    if reply not in request.signs:
        request.signs[reply] = _read_signs(request, reply)
    signs: _Signs = request.signs[reply]
    return signs


def _read_signs(request: Speech, reply: Speech | None) -> _Signs:
    said = [
        _Said(
            stated=0 if is_question(text) else size_of(text),
            is_specific=bool(_FIGURE.search(text) or _NAME.search(text)),
            wordings=_ends(text),
        )
        for text in request.passages[: len(request.words.sentences)]
    ]
    answer = reply.words.text if reply else ""
    has_figure = bool(_FIGURE.search(_NUMBERED.sub("", answer)))
    has_code = has_figure and bool(_CODE.search(answer))
    # "In silver?" "Yes, done." Both lean on what came before, as a change that is put as a question does.
    is_elliptical = (
        size_of(request.words.text) <= _ELLIPSIS
        and 0 < size_of(_FULL_STOP.split(answer, maxsplit=1)[0]) <= _ELLIPSIS // 2
    )
    starts = f"{request.words.text[:_NAMED_IN]}\n{answer[:_NAMED_IN]}"
    return _Signs(
        said=tuple(said),
        only_states=all(sentence.stated for sentence in said),
        reply_size=size_of(answer),
        by_reply=has_figure + 2 * has_code,
        is_elliptical=is_elliptical,
        names=frozenset(_PROPER_NAME.findall(starts)),
        capitalised=frozenset(_CAPITALISED.findall(starts)),
        opening=_words_in(" ".join(_FULL_STOP.split(answer[:_LONGEST_OPENING])[:_OPENING])),
        wordings=_ends(answer),
    )


def _words_in(text: str) -> frozenset[str]:
    return frozenset([run or word for run, word in _WORD_OR_RUN.findall(text.lower())])


def _confirming_words(signs: Sequence[_Signs]) -> set[str]:
    """The words, such as "I've" or "booked", that follow the user's instructions and seldom follow a plain question."""
    told = [each.opening for each in signs if each.only_states and each.opening]
    asked = [each.opening for each in signs if not each.by_user(each.said) and not each.by_reply]
    after_asking = Counter([word for words in asked for word in words])
    confirming = set()
    for word, uses in Counter([word for words in told for word in words]).items():
        usual_share = (after_asking[word] + 1) / (len(asked) + 1)
        if uses >= _LEAST_CONFIRMATIONS and uses / len(told) >= _CONFIRMING * usual_share:
            confirming.add(word)
    return confirming


def _ends(text: str) -> tuple[str, ...]:
    first_words = _WORD.findall(text[:100].lower())[:3]
    # Where there are no spaces, most sentences end alike.
    last_words = ["…", *_WORD.findall(text[-100:].lower())[-3:]] if " " in text[-20:] else []
    if len(text.split()) <= _FEW_WORDS:
        first_words = first_words[:2] if " " in text else first_words
        last_words = last_words[:1] + last_words[1:][-1:]
    return tuple([" ".join(words) for words in (first_words, last_words) if words])
