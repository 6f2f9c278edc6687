"""Finds the lines of a log that report a failure, an exit status or totals."""

from __future__ import annotations

import re
from collections import defaultdict
from enum import Enum, auto

from assembler.select.kinds.log.lines import Lines


class Sign(Enum):
    """What a line reports."""

    EXIT = auto()  # a status other than 0
    TOTALS = auto()  # with failures among them
    FAILURE = auto()
    TROUBLE = auto()  # words that often tell of a failure, and often do not
    WARNING = auto()


# Only the lines that hold one of these are read, which is far quicker than a pattern over all of them.
_STEMS = """err fail exception fatal panic traceback assert exit return warn crit denied refused timed not unable
invalid undefined abort fault killed conflict ✕ ✗ ✖ ● ❌""".split()  # noqa: SIM905
_READ = 400  # characters of a line
_MOST_ALIKE = 3  # lines of one shape that are read, from each end of the log

_PASSED = re.compile(r"^\W*(?:PASS(?:ED)?|ok|RUN|SKIP(?:PED)?|XFAIL)\b|^\s*[✓✔√]|\.\.\. (?:ok|skipped|ignored)\b")
_PASSED_WORDS = (" PASSED", " SKIPPED", " XFAIL")
# This is a quick test of whether the slow pattern below could match.
_NONE = re.compile(r"0(?<!\d0)\b|no |without |null|none|false")
_NONE_FAILED = re.compile(
    r"\b(?:0|no|without) (?:\w+ )?(?:fail|error|warning)\w*"
    r"|\b(?:fail|error|warning)\w*\"?[:=]? ?(?:0|null|none|false)\b"
)
_EXIT = re.compile(r"(?:exit(?:ed)?|return)[ _]?(?:with )?(?:exit )?(?:code|status)\W{1,3}[1-9]")
_TOTALS = re.compile(r"[1-9](?<![\w:.].)\d* (?:\w+ )?(?:failed|failing|failures?|errors?|problems?)\b(?!:)")
_SHOUTED = re.compile(
    r"(?<![\w/.-])(?:FAIL(?:ED|URE)?|ERROR|FATAL|CRITICAL|CONFLICT|ERR!)(?![\w/-])|[a-z](?:Error|Exception|Failure)(?::|$)"
)
_FAILURE = re.compile(
    r"\b(?<![/.-])(?:(?:error|fatal|panic|exception)(?:\[\w+\]| [a-z]+\d+)?(?::(?!:)|\])|panicked at|traceback \("
    r"|segmentation fault|assertion.{0,60}failed|undefined reference|level\W{1,3}(?:error|fatal))"
    r"|^\W*(?:error |not ok |failed |\w+ failed )|^e {3}|^\s*[✕✗✖●❌]|http/[\d.]+\" 5\d\d "
)
_TROUBLE = re.compile(
    r"(?<![\w/.-])(?:fail(?:ed|s|ure|ures|ing)?|errors?|exception|denied|refused|timed out|not found|cannot|could not"
    r"|unable to|invalid|aborted|killed)(?![\w/-]|\.\w)"
)
_WARNING = re.compile(r"warn(?:ing)?\b(?![/.-])")


def signs(lines: Lines) -> dict[int, Sign]:
    """What each line reports, for those that report anything, in their order."""
    suspects: set[int] = set()
    for stem in _STEMS:
        suspects.update(lines.holding(stem))
    server_errors = set(lines.holding('" 5'))
    alike = defaultdict(list)
    for number in sorted(suspects | server_errors):
        # A shape has no numbers, but "0 failed", "exit code 0" and status 500 differ from their like by one.
        line = lines.lowered[number]
        alike[lines.shapes[number], line.count(" 0"), line.count("=0"), number in server_errors].append(number)

    found = {}
    for numbers in alike.values():
        for number in {*numbers[:_MOST_ALIKE], *numbers[-_MOST_ALIKE:]}:
            sign = _sign(lines.clean(number)[:_READ])
            if sign:
                found[number] = sign
    return dict(sorted(found.items()))


def _sign(line: str) -> Sign | None:
    if any(word in line for word in _PASSED_WORDS) and "FAILED" not in line:
        return None
    lowered = line.lower()
    if _NONE.search(lowered):
        lowered = _NONE_FAILED.sub("", lowered)
    if ("exit" in lowered or "return" in lowered) and _EXIT.search(lowered):
        sign = Sign.EXIT
    elif _TOTALS.search(lowered):
        sign = Sign.TOTALS
    elif _FAILURE.search(lowered) or _SHOUTED.search(line):
        sign = Sign.FAILURE
    elif _TROUBLE.search(lowered):
        sign = Sign.TROUBLE
    elif _WARNING.search(lowered):
        sign = Sign.WARNING
    else:
        return None
    # A test that passed may have any words in its name.
    return None if _PASSED.search(line) else sign
