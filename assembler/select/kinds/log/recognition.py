"""Tells output in lines from prose, code and data, by a sample of its lines."""

from __future__ import annotations

import re

from assembler.select.failures import EXIT_STATUS
from assembler.select.kinds.log.lines import COLOUR
from assembler.select.numbering import NUMBER, line_offset

_FEWEST_LINES = 8
_WINDOWS = 8
_WINDOW = 1500  # characters
_LOGGED = re.compile(
    r"\W{0,3}(?:\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:|\d\d:\d\d:\d\d|[A-Z][a-z]{2} [ \d]\d \d\d:|\d{1,3}(?:\.\d{1,3}){3} )"
    r"|\s*\[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|PASS|FAIL|PASSED|FAILED)[\]:]?\s(?!=)"
    r"|[^\s:]+\.\w+[:(]\d+[:,)]|\S+::\S+ [A-Z]|test \S+ \.\.\. |(?:not )?ok \d|E {3}|--- (?:PASS|FAIL): "
    r'|\s*(?:[✓✔✕✗✖] |File ".*", line \d|at \S.*:\d+\)?$|(?:error|warning)(?:\[\w+\])?: |npm (?:ERR|error|warn))'
)
_STRUCTURED = re.compile(
    r'\s*(?:[{}\]]|\[$|"[^"]*": ?|</?[a-zA-Z!]|@@ |diff --git |// |/\*|#include|#+ |```|[\w.]+ = |[\w.]+\(.*\)$'
    r"|(?:def|class|import|from|return|if|for|fn|func|const|let) )|.*[{;,]$"
)
_TECHNICAL = re.compile(r"[0-9/\\_=:\[\]<>|@]")


def is_log(text: str) -> bool:
    """Whether each line of a text stands by itself, as those that a command prints do."""
    sample = _sample(text)
    if len(sample) < _FEWEST_LINES:
        return False
    if _is_logged(sample) or is_log_excerpt(text):
        return True
    has_status = EXIT_STATUS.search(text[:100]) or EXIT_STATUS.search(text[-100:])
    if not has_status and sum([bool(_STRUCTURED.match(line)) for line in sample]) >= len(sample) * 0.25:
        return False
    return sum([len(line) for line in sample if _is_prose(line)]) < sum(map(len, sample)) * 0.4


def is_log_excerpt(text: str) -> bool:
    """Whether a text is a later part of a log, with the number of each line before it."""
    if line_offset(text) <= 0:
        return False
    numbers = map(NUMBER.match, _sample(text))
    return _is_logged([number.string[number.end() :] for number in numbers if number])


def _is_logged(sample: list[str]) -> bool:
    return sum([bool(_LOGGED.match(line)) for line in sample]) >= max(1, len(sample) * 0.15)


def _sample(text: str) -> list[str]:
    """The lines that are not blank, from stretches that are spread evenly over the text."""
    if len(text) > _WINDOW * _WINDOWS:
        step = (len(text) - _WINDOW) // (_WINDOWS - 1)
        text = "\n".join([text[place * step : place * step + _WINDOW] for place in range(_WINDOWS)])
    lines = [line.rstrip() for line in COLOUR.sub("", text).splitlines() if line.strip()]
    # Stretches of one long line are not lines.
    return [line for line in lines if len(line) < _WINDOW - 2] if len(lines) > _WINDOWS * 2 else []


def _is_prose(line: str) -> bool:
    if len(line) > 400:
        return True
    has_words = len(line.split()) >= 6 or (not line.isascii() and len(line.encode(errors="replace")) > 2 * len(line))
    return has_words and len(_TECHNICAL.findall(line)) < len(line) * 0.08
