"""What the user's own sentences are worth. Facts, preferences and corrections outrank passing questions.

Within a rank the later sentence comes first, so that a statement is not kept while a later one like it is left out.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from assembler.select.history.entries import Entry
from assembler.select.history.writing import HEADING, Place
from assembler.select.sentences import is_question

_LASTING = 1.0
_STATEMENT = 0.45
_PASSING = 0.15
_DEEP_IN_A_LONG_MESSAGE = 0.6  # a factor: a brief states its goal first, and ends on its request
_OPENING_SENTENCES = 3
_LONG_MESSAGE = 12  # sentences
_AGE_COST = 0.2  # from the newest entry to the oldest, which is less than the distance between two ranks

_SHORT_ANSWER = 120  # characters
_ACKNOWLEDGEMENT = 160  # characters of a reply that only takes note
_MOST_REFERRED = 8  # sentences

# A capital after the first word, inside a word, or straight after a letter of a script with no spaces.
_NAME = r"(?<=[\w,] )[A-ZÀ-ÞА-Я]\w+|\b[A-Z]?[a-z]+[A-Z][A-Za-z]*|(?<=[\u0e00-\u9fff])[A-Z][A-Za-z]+"
# A number, an identifier or a name. These hold in any language that has them.
_SPECIFIC = re.compile(rf"\d|\w[_/@]\w|`|{_NAME}")
# The speaker's own affairs, a rule or a correction, in some widely used languages.
_OWN_OR_RULE = re.compile(
    r"\b(?:i|we|my|our|always|never|must|don't|do not|not|only|prefer|actually|instead|no|correction|remember|now"
    r"|ich|wir|meine?|unsere?|immer|nie|nicht|je|nous|mon|ma|notre|toujours|jamais|pas|yo|mi|nuestr[oa]|siempre|nunca"
    r"|eu|meu|noss[oa]|não|я|мы|мой|моя|наша?|всегда|никогда|не)\b|我|不要|必须|私|ください|मैं|हम|मेर[ाी]",
    re.IGNORECASE,
)
_OPTION = re.compile(r"\W{0,4}(?:\d+|[A-Za-z])[.):] |[-*•] ")
_NAMES = re.compile(rf"(?=\w{{3}})(?:{_NAME})|\w+[_/@]\w+")


class Sentence(NamedTuple):
    """A sentence of the user's, or of the reply that a short answer refers to."""

    place: Place
    worth: float
    needs: tuple[Place, ...] = ()


def user_sentences(entries: Sequence[Entry]) -> list[Sentence]:
    """The user's sentences that are out of the request, with what they refer to."""
    found = []
    lasting_names: set[str] = set()
    for index, entry in enumerate(entries):
        if entry.author != "user":
            continue
        recency = 1 - _AGE_COST * (1 - index / len(entries))
        referred = _referred_to(entries, index)
        if entry.in_request:
            # The answer stays, so what it refers to must too.
            found += [Sentence(place, _LASTING * recency, referred) for place in referred[:1]]
            continue
        if entry.has_attachments:
            found.append(Sentence(Place(index, HEADING), _STATEMENT * recency))
        for line, worth in enumerate(_worths(entries, index, lasting_names, chooses=bool(referred))):
            found.append(Sentence(Place(index, 0, line), worth * recency, referred))
    return found


def _worths(entries: Sequence[Entry], index: int, lasting_names: set[str], *, chooses: bool) -> Iterator[float]:
    lines = entries[index].sections[0].lines
    only_noted = _is_only_acknowledged(entries, index)
    # Even a question is a part of the task if it set the agent to work.
    least = _STATEMENT if any(entry.author == "call" for entry in entries[index + 1 : index + 3]) else _PASSING
    for number, text in enumerate(lines):
        names = set(_NAMES.findall(text))
        signs = bool(_SPECIFIC.search(text)) + bool(_OWN_OR_RULE.search(text)) + only_noted
        opens_brief = index == 0 and number == 0
        # A statement about something that a lasting one named may be its correction, so it ranks as high.
        may_correct = bool(names & lasting_names)
        if is_question(text) and not opens_brief:
            worth = least
        elif signs >= 2 or chooses or opens_brief or may_correct:
            worth = _LASTING
            lasting_names |= names
        elif signs:
            worth = _STATEMENT
        else:
            worth = least
        if len(lines) > _LONG_MESSAGE and _OPENING_SENTENCES <= number < len(lines) - 1:
            worth *= _DEEP_IN_A_LONG_MESSAGE
        yield worth


def _is_only_acknowledged(entries: Sequence[Entry], index: int) -> bool:
    """A request gets an answer or work, but a fact or a preference gets only a few words."""
    following = entries[index + 1 : index + 3]
    if not following or following[0].author != "assistant" or following[-1].author == "call":
        return False
    return sum(map(len, following[0].sections[0].lines)) <= _ACKNOWLEDGEMENT


def _referred_to(entries: Sequence[Entry], index: int) -> tuple[Place, ...]:
    """The options or the question that a short answer replies to, since alone it would mean nothing."""
    lines = entries[index].sections[0].lines
    previous = entries[index - 1]
    if index == 0 or previous.author != "assistant" or previous.in_request:
        return ()
    if not lines or sum(map(len, lines)) > _SHORT_ANSWER or is_question(lines[0]):
        return ()
    offered = previous.sections[0].lines
    options = [number for number, text in enumerate(offered) if _OPTION.match(text)]
    asked = [number for number, text in enumerate(offered) if number >= len(offered) - 2 and is_question(text)]
    if not (asked or (options and options[-1] >= len(offered) - 3)):
        return ()
    if not options:
        # The choices are in the prose that leads up to the question.
        options = list(range(max(0, asked[0] - 3), asked[0]))
    return tuple(Place(index - 1, 0, number) for number in sorted({*options[:_MOST_REFERRED], *asked}))
