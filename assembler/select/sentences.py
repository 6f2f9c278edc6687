"""Splits prose into sentences, in any script. The pieces always join to the text that they came from."""

from __future__ import annotations

import re

LONGEST = 400  # characters; a longer run with no full stop is parted at a clause or a word

_LINE_BREAKS = "\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029"
_STOPS_WITH_SPACE = ".!?\u061f\u06d4\u0589\u037e\u1362\u1367\u0964\u0965\u104b\u17d4\u0f0d"
_STOPS_WITHOUT_SPACE = "\u3002\uff01\uff1f"
_CLOSERS = "\"')\\]*_\u201d\u2019\u00bb\u300d\u300f\uff09"
_END = re.compile(
    # A pattern that opens with one set of characters is searched for several times faster than alternatives are.
    rf"[{_LINE_BREAKS}{_STOPS_WITH_SPACE}{_STOPS_WITHOUT_SPACE}]"
    rf"(?:(?<=[{_LINE_BREAKS}])[{_LINE_BREAKS}]*"
    rf"|(?<=[{_STOPS_WITH_SPACE}])[{_CLOSERS}]{{0,3}}[ \t]+(?=[^\sa-z])"
    rf"|(?<=[{_STOPS_WITHOUT_SPACE}])[{_STOPS_WITHOUT_SPACE}]*[{_CLOSERS}]{{0,3}}(?![{_LINE_BREAKS}]))"
)
# A full stop after a list's number, an initial or a common abbreviation ends nothing.
_NOT_AN_END = re.compile(r"(?:^\W*\d{1,3}|(?:^|[\s.(])(?:[A-Z]|e\.g|i\.e|vs|cf|Mrs?|Ms|Dr|St|No|Nr|Fig|z\.B))\Z")
# A line of six words or more, about as wide as a page, which ends with no full stop and is followed by a word.
_WRAPPED_LINE = re.compile(
    r"^(?=.{50,120}$)(?P<words> *(?:\S+ +){5,}\S*[\w,;\")\u201d])\r?\n"
    r"(?= *[(\"\u201c]?(?P<following>[^\W\d]))",
    re.MULTILINE,
)
_RUNS_ON = (",", " the", " a", " an", " of", " and", " or", " in", " to", " by", " for", " with", " that", " is")
_CLAUSE_ENDS = (". ", "\u3002", "; ", "\uff1b", ": ", ", ", "\uff0c", "\u3001", "\u060c ", " ")
# Japanese often marks a question by its ending alone.
_QUESTION_MARKS = ("?", "\uff1f", "\u061f", "\u037e", "か。", "っけ。", "でしょう。")


def sentences(text: str, longest: int = LONGEST) -> list[str]:
    """The sentences and lines of a text, each with the white space that follows it."""
    found: list[str] = []
    start = 0
    for end in _END.finditer(text):
        stop = end.start()
        if text[stop] == "." and _NOT_AN_END.search(text[max(start, stop - 8) : stop]):
            continue
        found += pieces(text[start : end.end()], longest)
        start = end.end()
    return found + pieces(text[start:], longest)


def unwrapped_sentences(text: str, longest: int = LONGEST) -> list[str]:
    """The same as `sentences`, except that a sentence which was wrapped over several lines stays whole.

    So does a run of indented lines, such as an example or a trace, of which one line alone would mislead.
    """
    found: list[str] = []
    start = 0
    for sentence in sentences(_unwrapped(text), longest):
        original = text[start : start + len(sentence)]
        start += len(sentence)
        if found and _continues_block(found[-1], original) and len(found[-1]) + len(original) <= longest:
            found[-1] += original
        else:
            found.append(original)
    return found


def pieces(text: str, longest: int = LONGEST, *, prefer_lines: bool = False) -> list[str]:
    """A text in pieces of at most `longest` characters, parted where that does least harm."""
    marks = ("\n", *_CLAUSE_ENDS) if prefer_lines else _CLAUSE_ENDS
    found = []
    start = 0
    while len(text) - start > longest:
        end = _last_break(text, marks, start=start, latest=start + longest)
        found.append(text[start:end])
        start = end
    if start < len(text):
        found.append(text[start:])
    return found


def is_question(sentence: str) -> bool:
    """Whether a sentence ends on a question mark, of any script."""
    return sentence.rstrip(" \t\r\n\"')*_").endswith(_QUESTION_MARKS)


def character_boundary(text: str, *, start: int, latest: int) -> int:
    """The last offset after `start`, and up to `latest`, that splits no character as the reader sees it."""
    if text[latest - 1 : latest + 1].isascii():
        return latest

    import regex

    # Such a character may be several code points, as a flag or a letter with its marks is.
    ends = [grapheme.end() for grapheme in regex.finditer(r"\X", text, pos=start, endpos=latest + 1)]
    return max((end for end in ends if end <= latest), default=latest)


def _continues_block(before: str, line: str) -> bool:
    return line.startswith(("  ", "\t")) and before.endswith("\n") and not before.endswith(("\n\n", "\n\r\n"))


def _unwrapped(text: str) -> str:
    """A text with a space for each line break inside a sentence, so that every offset stays as it was."""
    joined_until = -1

    def join(line: re.Match[str]) -> str:
        nonlocal joined_until
        words = line["words"]
        # A capital may start an entry of a list, and a number may end a line of a log.
        is_doubtful = line["following"].isupper() and not _runs_on(words)
        if (is_doubtful or words[-1].isdigit()) and line.start() != joined_until:
            return line[0]
        joined_until = line.end()
        return words.ljust(len(line[0]))

    return _WRAPPED_LINE.sub(join, text)


def _runs_on(line: str) -> bool:
    """Whether a line's sentence goes on, although a capital follows. An entry of a list shows none of these signs."""
    is_mid_paragraph = line.lstrip()[0].islower() or ". " in line.lstrip(" 0123456789.")
    return is_mid_paragraph or line.isupper() or line.endswith(_RUNS_ON)


def _last_break(text: str, marks: tuple[str, ...], *, start: int, latest: int) -> int:
    earliest = (start + latest) // 2
    for mark in marks:
        found = text.rfind(mark, earliest, latest)
        if found >= 0:
            return found + len(mark)
    return character_boundary(text, start=start, latest=latest)
