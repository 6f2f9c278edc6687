"""Quotes what someone said within a size: whole sentences in their order, with lists and tables still legible.

A size is in bytes of UTF-8, which come to about four a token in every script.
"""

from __future__ import annotations

import re
from enum import IntEnum
from typing import NamedTuple

from assembler.caches import cached_property
from assembler.select.secrets import redacted
from assembler.select.sentences import is_question, pieces, sentences

GAP = "…"

_READ_OF_EACH_END = 12_000  # characters of a very long message
_LONGEST_HEADING = 200  # bytes
_SCRAP = 80  # bytes
_MOST_CONTEXT = 2  # sentences
_SHORTEST_SENTENCE = 13  # characters; a shorter one, such as "No.", means nothing without the next
_LONGEST_LEAD_IN = 60  # characters of a line that ends on a colon and says nothing by itself

_LIKE_AN_ENTRY = re.compile(r"(?<=\n) (?=(?:\d+ )?(?:user|assistant)\b.{0,70}:|</)")
_RULE = re.compile(r"[\s|:=*_-]*$")
_HEADING = re.compile(r"#{1,6} (?!.*: \w)|\*\*[^*:]+(?::\*\*|\*\*:?)$")
_ITEM = re.compile(r"(?:\*\*)?(?:\d{1,3}|[A-Za-z])[.)] |[-*•+] ")
_LABEL = re.compile(r".{2,80}?(?:\*\*|`|\))(?= [-–—] .{30})")
_PROSE = re.compile(r"(?:[^\W\d_]+[,']? +){3}|[^\x00-\u2fff]{4}")
_PLEASANTRY = re.compile(
    r"(?:(?:perfect|excellent|ok(?:ay)?|alright|got it|i see(?=[.!])|interesting|ah|you're (?:absolutely )?right"
    r"|(?:good|great)(?: question| point| catch| thinking| idea| news| context)?|i (?:see|found) the (?:issue|problem)"
    r"|(?:now )?i (?:now )?(?:have|understand|see) (?:a|all|the|enough) [\w ]{0,30}(?:ing|picture|context|need|issue))"
    r"(?:[.!,]| -)(?: +|$))*",
    re.IGNORECASE,
)
_INTENTION = re.compile(
    r"(?:(?:now|next|first|then|so|but|and|finally|actually),? )*"
    r"(?:let me|let's|let us|i(?:'ll| will| am going to|'m going to| (?:also )?need to| want to| should))",
    re.IGNORECASE,
)
_OFFER = re.compile(r"Let me |Ready (?:for|to|when) |(?:Is there )?[Aa]nything else|If you (?:have|need) any")
_ORDINAL = re.compile(r" \d{1,2}\. $")  # as in "am 12. Mai"
_QUALIFIES = re.compile(r"(?:but|however|though|unless|except|that said|otherwise)\b", re.IGNORECASE)
EXPLAINS = re.compile(
    r"\b(?:because|cause[ds]?|since|reason|that's why|turns? out|means"
    r"|the (?:\w+ )?(?:issue|problem|bug|fix) (?:is|was)"
    r"|(?:doesn't|does not|isn't|is not|never|wasn't) \w+)\b",
    re.IGNORECASE,
)
_TELLING = re.compile(
    r"\b(?:found|instead|however|still|remain\w*|never|only|must|always|don't|do not|fail\w*|pass(?:es|ed)?|fixed"
    r"|recommend\w*)\b",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(
    r"(?:(?:so|but|and|actually),? )?(?:that|this|these|those|it|they|then|if not|in that case|otherwise)\b", re.I
)
_CONCLUSION = re.compile(r"summary|conclu|verdict|cause|recommend|remain|result|answer|critical|bottom line", re.I)
_VERDICT = re.compile(r"[#* ]+(?:verdict|bottom line|root cause|conclusion|result|status|decision)\b", re.IGNORECASE)
_FIGURE = re.compile(r"\d")
WITHDRAWAL = re.compile(
    r"\b(?:not it\b|(?:i|that|this) (?:was|is) (?:wrong|mistaken|incorrect)|that's (?:wrong|not right)|my mistake"
    r"|undo(?:ing|ne)?\b|revert(?:ing|ed)?\b|roll(?:ing|ed)? back|(?:did not|didn't) (?:work|help|fix)|misdiagnos"
    r"|scratch that|never mind|on second thought)",
    re.IGNORECASE,
)


class Need(IntEnum):
    """How much a quote needs a sentence. The lowest are taken first."""

    HEART = 0
    TELLING = 1
    LEADING = 2  # it opens a paragraph or an item
    DETAIL = 3
    CODE = 4
    INTENTION = 5  # it says what the speaker will do next, which the calls after it show
    HEADING = 6  # it is taken only with what stands under it
    FILLER = 7


class Sentence(NamedTuple):
    """A sentence, an item of a list, a row of a table or a line of code."""

    text: str
    line: int
    need: Need
    under: int | None = None  # the heading, or the sentence that it refers to, without which it would be unclear
    is_option: bool = False


def size_of(text: str) -> int:
    """The bytes of a text."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def clipped(text: str, size: int) -> str:
    """A text on one line, without credentials, and cut at a clause or a word if it is over the size."""
    # A credential that the cut would halve must still be whole when it is looked for.
    line = redacted(" ".join(text[: 2 * size + 200].split()))
    if size_of(line) <= size and len(text) <= 2 * size + 200:
        return line
    longest = max(1, size * len(line) // max(1, size_of(line)))
    return "".join(pieces(line, longest)[:1]).rstrip() + GAP


class Words:
    """What one speaker said in one message."""

    def __init__(self, text: str, *, before_calls: bool = False, is_request: bool = False) -> None:
        """Words that come `before_calls` often only announce them, and a long request often ends on its point."""
        self.text = text
        self._before_calls = before_calls
        self._is_request = is_request

    @cached_property
    def sentences(self) -> list[Sentence]:
        """Each with how much it is needed. The first that says something is the heart, and the last often sums up."""
        found = _Reader(before_calls=self._before_calls, is_request=self._is_request).read(self.text)
        spoken = [index for index, sentence in enumerate(found) if sentence.need <= Need.DETAIL]
        withdrawals = [index for index in spoken if WITHDRAWAL.search(found[index].text)]
        for index in spoken[:1] + withdrawals[-1:]:
            found[index] = found[index]._replace(need=Need.HEART)
        for index in spoken[1:][-1:]:
            is_request = self._is_request and is_question(found[index].text)
            need = Need.HEART if is_request else min(Need.LEADING, found[index].need)
            found[index] = found[index]._replace(need=need)
        return found

    @property
    def only_announces(self) -> bool:
        """Whether it says nothing but what comes next."""
        return all(sentence.need >= Need.CODE for sentence in self.sentences)

    def within(self, size: int, *, up_to: Need = Need.INTENTION, first: frozenset[int] = frozenset()) -> str:
        """The most needed sentences that fit, after the `first`, which are taken whatever their size."""
        found = self.sentences
        chosen: set[int] = set()
        order = sorted(range(len(found)), key=lambda index: (index not in first, found[index].need))
        for index in order:
            sentence = found[index]
            if sentence.need > up_to and index not in first:
                break
            if index in chosen:
                continue
            added = self._with_context(index) - chosen
            cost = sum([size_of(found[each].text) for each in added])
            if cost <= size or index in first or sentence.need is Need.HEART or not chosen:
                chosen |= added
                size -= cost
            elif sentence.need > Need.TELLING or size < _SCRAP:
                # Filling up with whatever is short would leave scraps.
                break
        return self.quote(chosen)

    def quote(self, chosen: set[int]) -> str:
        """These sentences, with each gap marked. Further lines are indented, so that none can pass for an entry."""
        found = self.sentences
        parts = []
        previous = -1
        for index in sorted(chosen):
            if self._says_something(previous + 1, index):
                parts.append(f" {GAP}")
            is_new_line = previous >= 0 and found[index].line != found[previous].line
            parts.append(("\n " if is_new_line else " ") + found[index].text)
            previous = index
        if self._says_something(previous + 1, len(found)):
            parts.append(f" {GAP}")
        return redacted(_LIKE_AN_ENTRY.sub(" > ", "".join(parts).strip()))

    def _with_context(self, index: int) -> set[int]:
        wanted = {index}
        under = self.sentences[index].under
        while under is not None and len(wanted) <= _MOST_CONTEXT:
            wanted.add(under)
            under = self.sentences[under].under
        return wanted

    def _says_something(self, start: int, stop: int) -> bool:
        return any(self.sentences[index].need < Need.INTENTION for index in range(start, stop))


class _Reader:
    """Reads Markdown, or plain text, line by line."""

    def __init__(self, *, before_calls: bool, is_request: bool) -> None:
        self._before_calls = before_calls
        self._is_request = is_request
        self._found: list[Sentence] = []
        self._heading: int | None = None
        self._concludes = False  # the latest heading announces a conclusion
        self._in_table = False

    def read(self, text: str) -> list[Sentence]:
        if len(text) > 2 * _READ_OF_EACH_END:
            text = f"{text[:_READ_OF_EACH_END]}\n{GAP}\n{text[-_READ_OF_EACH_END:]}"
        in_code = False
        for number, raw in enumerate(text.splitlines()):
            line = " ".join(raw.split()).removeprefix("THOUGHT: ")
            if line.startswith("```"):
                in_code = not in_code
            elif in_code and line:
                self._found += [Sentence(piece, number, Need.CODE, self._heading) for piece in pieces(line)]
            elif not _RULE.match(line):
                self._add_line(line, number, is_nested=raw.startswith(("  ", "\t")))
        return self._found

    def _add_line(self, line: str, number: int, *, is_nested: bool) -> None:
        was_in_table = self._in_table
        self._in_table = line.startswith("|")
        if _is_heading(line, before_calls=self._before_calls) or (self._in_table and not was_in_table):
            self._heading = len(self._found)
            self._concludes = bool(_CONCLUSION.search(line))
            self._found.append(Sentence(clipped(line, _LONGEST_HEADING), number, Need.HEADING))
        elif self._in_table:
            self._found += [Sentence(row, number, Need.LEADING, self._heading, is_option=True) for row in pieces(line)]
        else:
            # A heading is needed by a list under it, and by the prose that directly follows it.
            if was_in_table or not (is_nested or _ITEM.match(line) or self._heading == len(self._found) - 1):
                self._heading = None
            for sentence in _read_line(line, number, self._heading, is_nested=is_nested, concludes=self._concludes):
                self._add_sentence(sentence, is_in_item=bool(_ITEM.match(line)))

    def _add_sentence(self, sentence: Sentence, *, is_in_item: bool) -> None:
        if not self._is_request:
            sentence = _without_filler(sentence, before_calls=self._before_calls)
        previous = self._found[-1] if self._found else None
        if previous and previous.need < Need.CODE:
            continues_item = is_in_item and sentence.line == previous.line
            if continues_item or _REFERS_BACK.match(sentence.text):
                sentence = sentence._replace(under=len(self._found) - 1)
        self._found.append(sentence)


def _is_heading(line: str, *, before_calls: bool) -> bool:
    is_lead_in = line.endswith(":") and len(line) <= _LONGEST_LEAD_IN and ". " not in line and not _ITEM.match(line)
    return bool(_HEADING.match(line)) or (is_lead_in and not before_calls)


def _read_line(line: str, number: int, heading: int | None, *, is_nested: bool, concludes: bool) -> list[Sentence]:
    is_item = bool(_ITEM.match(line))
    found = []
    for index, text in enumerate(_split(line, is_item=is_item)):
        leads = index == 0 and not is_nested
        if not (is_item or index or _PROSE.search(text)):
            need = Need.DETAIL  # It is likely to be pasted output.
        elif _VERDICT.match(text):
            need = Need.TELLING
        elif is_question(text):
            need = Need.DETAIL
        elif (leads and concludes) or (
            not is_item and not is_nested and (EXPLAINS.search(text) or _TELLING.search(text))
        ):
            need = Need.TELLING
        elif leads or (not is_item and _FIGURE.search(text)):
            need = Need.LEADING
        else:
            need = Need.DETAIL
        if index and is_item:
            need = Need.DETAIL  # Every item's start comes before the rest of any.
        found.append(Sentence(text, number, need, heading, is_option=is_item and leads))
    return found


def _split(line: str, *, is_item: bool) -> list[str]:
    """A line's sentences. An item's label stands apart from what explains it, so that a whole list fits sooner."""
    label = _LABEL.match(line) if is_item else None
    if label:
        return [label[0], *_split(line[label.end() :].lstrip(), is_item=False)]
    found: list[str] = []
    for sentence in sentences(line):
        if found and (
            len(found[-1]) < _SHORTEST_SENTENCE or _QUALIFIES.match(sentence) or _ORDINAL.search(found[-1][-6:])
        ):
            found[-1] += sentence
        else:
            found.append(sentence)
    return [sentence.strip() for sentence in found]


def _without_filler(sentence: Sentence, *, before_calls: bool) -> Sentence:
    opening = _PLEASANTRY.match(sentence.text)
    text = sentence.text[opening.end() if opening else 0 :]
    if not text:
        return sentence._replace(need=Need.FILLER)
    is_lead_in = text.endswith(":") and not _TELLING.search(text)
    announces = _INTENTION.match(text) or is_lead_in if before_calls else _OFFER.match(text)
    if announces and not WITHDRAWAL.search(text) and not EXPLAINS.search(text):
        return sentence._replace(text=text, need=Need.INTENTION)
    return sentence
