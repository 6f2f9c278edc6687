"""Source files: one unbroken stretch, with an outline of the rest and how to read on."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from assembler.select.cutting import MOST_CHARACTERS_TO_A_TOKEN, CutRequest
from assembler.select.failures import EXIT_STATUS
from assembler.select.kinds.log import is_log_excerpt
from assembler.select.lines import NUMBER, has_mostly_returns, shown_offset, without_number
from assembler.select.markers import Markers
from assembler.select.ranking import Index, lexical_rank, terms
from assembler.select.selection import Candidate, Selection

ORDER = 50

_OUTLINE_SHARE = 0.3
_MOST_OUTLINED = 3000  # definitions that compete for the outline
_LONGEST_SIGNATURE = 100  # characters
_MOST_WRAPPING_LINES = 8
_WRAPPING_TAG = re.compile(r"</?[a-z_-]+>\s*$")

_LONGEST_QUERY = 4000  # characters
_MOST_RANKED_LINES = 50_000
_LONGEST_BLOCK = 60  # lines
_LINES_BEFORE = 10
_DATA_LINES_BEFORE = 3
# A file's own name says nothing of where to look in it, and nor do the keys of the call's arguments.
_PATH_OR_KEY = re.compile(r'(?<!\S)[^\s/]*/\S*|\b[\w-]+\.(?:py|[jt]sx?|go|rs|java|rb|c|h|cpp|cs|php|kt|sh)\b|"\w+":')
_LINE = re.compile(r"(?i)\bline (\d{1,9})\b")
# A short, plain word such as "read" names a function only if it is written as code, or is called one.
_NAME = re.compile(
    r"\b(\w*_\w+|\w+[A-Z]\w*|\w{8,}|\w+(?=\(|`| (?:function|method|class)\b))"
    r"|(?:\.|\b(?:function|method|class|def) )(\w+)"
)

_SAMPLE = 40_000  # characters
_LAST_PART = 3000  # characters in which a log gives its outcome
_LONGEST_LINE = 240  # characters that are looked at
_FEWEST_LINES = 5
_LEAST_CODE = 0.5  # of the lines that are neither blank, comments nor data

_COMMENT = re.compile(r"\s*(?:#(?!include|define|if|endif)|//|/\*|\*|--\s|;;)")
_BLOCK_COMMENT = re.compile(r'(?s)""".*?(?:"""|\Z)|(?<!\S)/\*.*?(?:\*/|\Z)|\n=(?:head1|pod)\b.*?(?:\n=cut|\Z)')
# Brackets and literals are as common in JSON as in code, so they count for neither.
_DATA = re.compile(r"""\s*(?:[\[\]{}(), ]*$|[\[{]*["']|(?:-?[\d.]+|true|false|null),?$)""")
_CODE = re.compile(
    r"""\s*(?:
        (?:def|class|import|from\s\S+\simport|return|raise|yield|assert|package|use|using|require|func|fn|pub|let|var
            |val|const|export|module|elif|elsif|else|end|fi|done|esac|local|echo|pass|break|continue|case|defer
            |SELECT|FROM|WHERE|CREATE|INSERT|ALTER)\b
        | (?:if|for|while|with|try|except|finally|unless)\b.*(?:[:)]|then|do)$
        | [@\#][\w\[] | [})] | \.\w+\(
        | [\w.$@\[\]"'*]+(?:,\s\w+)*(?::\s[^=]+)?\s(?:[-+*/|:]?=|<-)\s
        | [\w.$:]+\(.*[,)]$
        | \s[\w."'=*-]+,$
        | .*(?:[;{(]|\sdo(?:\s\|.*\|)?)$
    )""",
    re.VERBOSE,
)
# Test runners, compilers, searches and manuals all quote code, and give themselves away by lines like these.
_QUOTES_CODE = re.compile(
    r"""(?m)^(?:E[ ]{3}|Traceback\ \(|_{3,}\ .+\ _{3,}|={3,}\ .+\ ={3,}|```|@@\ -\d
        | (?:FAIL|FAILED|PASS|PASSED|ERROR|WARN|WARNING|INFO)(?::\ |\ +[^\s=]) | ---\ FAIL
        | (?:error|warning)(?:\[\w+\])?:\ \w
        | \[?\d{4}-\d\d-\d\d[T\ ]\d | [\w./-]+\.\w+[:(]\d+[:,] | [\w.-]*/[\w./-]+\.\w+:
        | [ ]+at\ .*:\d+\)?$ | [ ]+-->\ \S+:\d | \x1b\[ | \.\.\ [\w-]+::)""",
    re.VERBOSE,
)
_MODIFIERS = (
    r"(?:(?:export|default|declare|pub(?:\([\w ]+\))?|public|private|protected|internal|static|final|abstract|async"
    r"|unsafe|override|open|sealed|data|suspend|inline|partial|local|typedef) )*"
)
_NOT_A_NAME = (
    r"(?!(?:if|else|for|foreach|while|switch|catch|return|new|throw|await|do|match|case|with|using|go|defer)\b)"
)
_DEFINITIONS = (
    # After a keyword, as in Python, Go, Rust, Ruby, Kotlin and JavaScript.
    rf"{_MODIFIERS}(?:def|defp|class|func|fn|fun|function\*?|sub|struct|enum|interface|trait|impl(?:<[^>]*>)?|module"
    r"|defmodule|mod|namespace|object|record|type) (?:\([^)]*\) |self\.)?([\w$]+)"
    r"(?=$|[(<\[:?!.]| ?[{(=<:]| (?:extends|implements|for|struct|interface|func|do)\b)",
    # A function that is given a name.
    rf"{_MODIFIERS}(?:(?:const|let|var) )?(?:[\w$]+\.)*([\w$]+) = (?:async )?(?:function\b|\([^()]*\)[^=()]*=>)",
    # After a type, as in C, Java and C#.
    rf"{_NOT_A_NAME}(?:[\w:<>,\[\]*&?]+ ){{0,6}}[*&]*{_NOT_A_NAME}([\w:~$]+) ?\([^;()]*\)[\w ,.:<>\[\]|]*\{{$",
    rf"(?=public |private |protected |static ){_MODIFIERS}(?:[\w:<>,\[\]*&?]+ ){{0,4}}\**(\w+)\([^;]*$",
    r"CREATE (?:OR REPLACE )?(?:TABLE|VIEW|FUNCTION|PROCEDURE) (?:IF NOT EXISTS )?([\w.]+)",
)
_DEFINITION = re.compile("|".join(_DEFINITIONS))
# In C, the brace is often on the next line.
_SIGNATURE = re.compile(rf"{_NOT_A_NAME}(?:[\w:<>,\[\]*&]+ ){{0,6}}[*&]*([\w:~]+) ?\([^;]*$")
_BRACE_REACH = 6  # lines


def cut(text: str, request: CutRequest) -> str | None:
    """The stretch around what was asked about, or else from the start."""
    if has_mostly_returns(text):
        return None  # An outline's line numbers could not be fetched.
    offset = shown_offset(text)
    # Numbered lines that start mid-file are cut here even if they are not code, so that markers use the numbers shown.
    # The log's cut can do that too.
    if not offset and not _is_code(text, numbered=offset is not None):
        return None
    if is_log_excerpt(text) and not _is_code(text, numbered=True):
        return None
    return _Listing(text, offset, request).cut()


class _Listing:
    """A file's lines, and the lines that a tool wrapped them in."""

    def __init__(self, text: str, offset: int | None, request: CutRequest) -> None:
        self._request = request
        self._numbered = offset is not None
        lines = text.removesuffix("\n").split("\n")
        start = self._wrapping(lines[:_MOST_WRAPPING_LINES])
        end = len(lines) - self._wrapping(lines[start:][::-1][:_MOST_WRAPPING_LINES])
        self._before = lines[:start]
        self._after = lines[end:]
        self._lines = lines[start:end]
        self._first_number = start + 1 + (offset or 0)
        self._total: int | str = len(lines)
        self._code = self._lines
        if self._numbered:
            self._code = [without_number(line) for line in self._lines]
            self._total = self._first_number + len(self._lines) - 1
            if self._first_number > 1:
                # The file may go on after the last line shown.
                self._total = f"the {self._first_number}-{self._total} read"
        self._defined = _definitions(self._code)

    def cut(self) -> str | None:
        request = self._request
        first_number = self._first_number if self._numbered else None
        focus = _focus(self._code, self._defined, request, first_number=first_number)
        # The outline takes what it needs of its share, and the stretch takes the rest.
        outline_tokens = int(request.max_tokens * _OUTLINE_SHARE)
        stretch = self._stretch(focus, [], request.max_tokens - outline_tokens)
        outline = self._outline(stretch, outline_tokens) if stretch else []
        stretch = self._stretch(focus, outline, request.max_tokens) or stretch
        if not stretch:
            return None
        text = self._write(stretch, outline)
        return text if request.count(text) <= request.max_tokens else self._write(stretch, [])

    def _wrapping(self, lines: list[str]) -> int:
        """How many of the lines at one end are the tool's own."""
        for number, line in enumerate(lines):
            if self._numbered and NUMBER.match(line):
                return number
            is_status = EXIT_STATUS.match(line) and not line.startswith((" ", "\t"))
            if not (self._numbered or is_status or _WRAPPING_TAG.match(line)):
                return number
        return len(lines)

    def _stretch(self, focus: range, outline: list[int], max_tokens: int) -> range:
        """The longest stretch that fits: from the start if that reaches the focus, or else from the focus."""

        def is_too_long(start: int, stop: int) -> bool:
            if sum(map(len, self._lines[start:stop])) > MOST_CHARACTERS_TO_A_TOKEN * max_tokens:
                return True
            return self._request.count(self._write(range(start, stop), outline)) > max_tokens

        start = focus.start if focus and is_too_long(0, focus.stop) else 0
        stops = range(start + 1, min(len(self._lines), start + max_tokens) + 1)
        stop = start + bisect_left(stops, True, key=lambda stop: is_too_long(start, stop))
        if stop == len(self._lines):
            starts = range(start - 1, max(0, start - max_tokens) - 1, -1)
            return range(start - bisect_left(starts, True, key=lambda start: is_too_long(start, stop)), stop)
        # A blank line is a better place to stop, if one is near.
        for end in range(stop, stop - (stop - start) // 16, -1):
            if not self._code[end].strip() and not is_too_long(start, end):
                return range(start, end)
        return range(start, stop)

    def _outline(self, stretch: range, max_tokens: int) -> list[int]:
        """The definitions to list, by index. The outermost, the relevant and those that hold the stretch come first."""
        request = self._request
        parents = _parents_of(self._defined)
        outside = [index for index, definition in enumerate(self._defined) if definition.line not in stretch]
        outside.sort(key=lambda index: (self._defined[index].indent, abs(self._defined[index].line - stretch.start)))
        outside = outside[:_MOST_OUTLINED]
        defined = [self._defined[index] for index in outside]
        places = {definition.line: place for place, definition in enumerate(defined)}
        scores = lexical_rank(request.question, [definition.name for definition in defined])
        holders = {parents[line] for line in stretch if line in parents}

        candidates = []
        for place, definition in enumerate(defined):
            needs = []
            line = definition.line
            while line in parents:
                line = parents[line]
                if line in places:
                    needs.append(places[line])
            worth = 1 - place / len(defined) + scores[place] + 100 * (definition.line in holders)
            candidates.append(Candidate(self._entry(outside[place]), worth, needs=tuple(needs)))
        picks = Selection(candidates, request.count).fill(max_tokens).picks
        return sorted(outside[place] for pick in picks for place in pick)

    def _entry(self, index: int) -> str:
        line, _, indent, signature = self._defined[index]
        signature = signature.rstrip(" {:")
        if len(signature) > _LONGEST_SIGNATURE or signature.endswith(("(", ",")):
            signature = signature[:_LONGEST_SIGNATURE] + "…"
        return f"{line + self._first_number}: {' ' * indent}{signature}"

    def _write(self, stretch: range, outline: list[int]) -> str:
        markers = Markers(self._request.source)
        first = self._first_number
        parts = list(self._before)
        if stretch.start:
            parts.append(markers.gap("line", first, first + stretch.start - 1, of=self._total))
        parts += self._lines[stretch.start : stretch.stop]
        if stretch.stop < len(self._lines):
            parts.append(markers.gap("line", first + stretch.stop, first + len(self._lines) - 1, of=self._total))

        words = f"To read on, ask for a range of lines{self._request.within}"
        if not self._numbered:
            words += ", counted from the top of this text"
        entries = [self._entry(index) for index in outline if self._defined[index].line not in stretch]
        if entries:
            shown = bisect_left(self._defined, (stretch.stop,)) - bisect_left(self._defined, (stretch.start,))
            share = "Some definitions" if len(entries) < len(self._defined) - shown else "Definitions"
            words += f". {share} in the lines left out:"
        return "\n".join([*parts, markers.note(words), *entries, *self._after])


def _focus(lines: list[str], defined: list[_Definition], request: CutRequest, *, first_number: int | None) -> range:
    """The lines that were asked about, if any. `first_number` is the first line's, if numbers are shown."""
    query = _PATH_OR_KEY.sub(" ", f"{request.question[:_LONGEST_QUERY]} {request.arguments[:_LONGEST_QUERY]}")
    for number in _LINE.findall(query):
        line = int(number) - (first_number or 1)
        if 0 <= line < len(lines):
            return range(max(0, line - _LINES_BEFORE), line + 1)

    starts = sorted({0, len(lines), *(definition.line for definition in defined)})
    blocks = [range(start, end) for start, end in pairwise(starts)]
    block = _named(lines, blocks, defined, query) or _described(lines, blocks, query)
    if block and not defined:
        # In data, a line stands by itself, and the block around it may be too long to reach it.
        scores = lexical_rank(query, lines[block.start : block.stop])
        line = block[scores.index(max(scores))]
        return range(max(0, line - _DATA_LINES_BEFORE), line + 1)
    start = block.start
    # The comments and decorators above a definition belong to it.
    while start > max(0, block.start - _LINES_BEFORE) and _is_preface(lines[start - 1]):
        start -= 1
    return range(start, block.stop)


def _named(lines: list[str], blocks: list[range], defined: list[_Definition], query: str) -> range | None:
    names = {name for groups in _NAME.findall(query) for name in groups}
    named = {definition.line: definition for definition in defined if definition.name in names}
    blocks = [block for block in blocks if block.start in named][:1000]
    if not blocks:
        return None
    scores = lexical_rank(query, [_text(lines, block) for block in blocks])
    times = Counter(definition.name for definition in named.values())
    parents = _parents_of(defined)

    def merit(index: int) -> tuple[bool, float]:
        # Of `Reader.close`, the method is meant, and only the one in that class.
        definition = named[blocks[index].start]
        return parents.get(definition.line) in named, scores[index] / times[definition.name]

    return blocks[max(range(len(blocks)), key=merit)]


def _described(lines: list[str], blocks: list[range], query: str) -> range:
    """The block that has most of what the query says. A word or two in common is chance."""
    wanted = terms(query)
    if not wanted or len(lines) > _MOST_RANKED_LINES:
        return range(0)
    blocks = [block[at : at + _LONGEST_BLOCK] for block in blocks for at in range(0, len(block), _LONGEST_BLOCK)]
    index = Index((_text(lines, block) for block in blocks), only_for=wanted)
    scores = index.scores(query)
    best = max(range(len(blocks)), key=scores.__getitem__)
    held = [term for term in wanted if best in index.matches(term)]
    if len(held) < 2 or 2 * sum(map(index.rarity, held)) < sum(map(index.rarity, wanted)):
        return range(0)
    return blocks[best]


def _parents_of(defined: list[_Definition]) -> dict[int, int]:
    """For the line of each nested definition, the line of the one that holds it."""
    parents = {}
    holders: list[_Definition] = []
    for definition in defined:
        while holders and holders[-1].indent >= definition.indent:
            holders.pop()
        if holders:
            parents[definition.line] = holders[-1].line
        holders.append(definition)
    return parents


def _text(lines: list[str], block: range) -> str:
    return "\n".join(lines[block.start : block.stop][:_LONGEST_BLOCK])


def _is_preface(line: str) -> bool:
    return bool(_COMMENT.match(line)) or line.lstrip().startswith("@")


class _Definition(NamedTuple):
    """The line that opens a class, a function or the like."""

    line: int  # from 0
    name: str
    indent: int
    signature: str


def _is_code(text: str, *, numbered: bool) -> bool:
    """Whether a text is source code, rather than something that quotes some. No parser would take half a file."""
    sample = f"{text[:_SAMPLE]}\n{text[_SAMPLE:][-_LAST_PART:]}"
    if numbered:
        sample = "\n".join(map(without_number, sample.split("\n")))
    sample = _BLOCK_COMMENT.sub("", sample[:_SAMPLE]) + sample[_SAMPLE:]
    lines = [line[:_LONGEST_LINE].rstrip() for line in sample.split("\n")]
    if any(map(_QUOTES_CODE.match, lines)):
        return False
    if lines[0].startswith("#!/"):
        return True
    lines = [line for line in lines if not (_DATA.match(line) or _COMMENT.match(line))]
    code = [line for line in lines if _CODE.match(line)]
    return len(code) >= max(_FEWEST_LINES, _LEAST_CODE * len(lines))


def _definitions(lines: list[str]) -> list[_Definition]:
    """The definitions among lines that have no numbers."""
    found = []
    for number, line in enumerate(lines):
        signature = line[:_LONGEST_LINE].strip()
        match = _DEFINITION.match(signature)
        if not match and "(" in signature and line[0].isalpha() and _opens_body(lines, number):
            match = _SIGNATURE.match(signature)
        if match:
            indent = len(line) - len(line.lstrip())
            found.append(_Definition(number, name=match[match.lastindex or 0], indent=indent, signature=signature))
    return found


def _opens_body(lines: list[str], number: int) -> bool:
    return any(line.rstrip() == "{" for line in lines[number + 1 : number + _BRACE_REACH])
