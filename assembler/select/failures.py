"""What a failure looks like, in a call's result and in one line of it. The work log and every cut ask here."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto

from assembler.values.messages import Result
from assembler.values.plain import parsed

EXIT_STATUS = re.compile(
    r"""(?:^[\W_]{0,3}(?:(?:the )?(?:command|process|program|script|error:?) (?:\w+ ){0,2}?)?|[{,]\s*["']"""
    r"|\breturned non-zero )"
    r"(?:exit(?:ed)?(?:[ _-]?with)?(?:[ _-]?(?:exit[ _])?(?:code|status))|return[ _-]?code)"
    r"""["']?[ :=>]{1,3}(-?\d{1,10})\b""",
    re.IGNORECASE | re.MULTILINE,
)

_OPENS_WITH_ERROR = re.compile(
    r"\[The call failed\.\]|"  # This stands for the flag, in a format that has none.
    r"""[\s"'{\[<(]{0,9}(?:\w*(?:error|exception)|fail(?:ed|ure)|fatal|panic)\b"""
    r"""(?!["']?: ?(?:null|none|false|""|0|\[\]))["']?(?:[:>!]| to | while | executing | occurred|\s*$)""",
    re.IGNORECASE,
)
_RETURN_CODE = re.compile(r"return[ _-]?code")
_TRACEBACK = "Traceback (most recent call last)"
_ENDS = 300  # characters at each end of a result, where a status stands if it is the call's own
_LAST_PART = 6000  # characters in which a traceback is the end of the output, rather than something that it quotes
_LARGEST_JSON = 100_000  # characters
_SUCCESS_KEYS = ("success", "succeeded", "ok")
_ERROR_KEYS = ("error", "errors", "isError", "is_error")
_FAILED_STATES = ("error", "failed", "failure", "fail")

# Only a line that holds one of these can report anything, and they are far quicker to find than a pattern is.
STEMS = """err fail exception fatal panic traceback assert exit return warn crit denied refused timed not unable
invalid module undefined abort fault killed conflict ✕ ✗ ✖ ● ❌""".split()  # noqa: SIM905
_READ = 400  # characters of a line
_ANY_STEM = re.compile("|".join([*STEMS, '" 5']))
_OPENS_ON_STEM = re.compile(r"\n[^\w\n]{0,9}([\w.]*(?:[Ee]rror|ERROR|Exception|(?i:fatal|panic))[\]:])")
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
    r"|segmentation fault|no module named|command not found"
    r"|assertion.{0,60}failed|undefined reference|level\W{1,3}(?:error|fatal))"
    r"|^\W*(?:error |not ok |failed |\w+ failed )|^e {3}|^\s*[✕✗✖●❌]|http/[\d.]+\" 5\d\d "
)
_TROUBLE = re.compile(
    r"(?<![\w/.-])(?:fail(?:ed|s|ure|ures|ing)?|errors?|exception|denied|refused|timed out|not found|cannot|could not"
    r"|unable to|invalid|aborted|killed)(?![\w/-]|\.\w)"
)
_WARNING = re.compile(r"warn(?:ing)?\b(?![/.-])")


class Sign(Enum):
    """What a line reports."""

    EXIT = auto()  # a status other than 0
    TOTALS = auto()  # with failures among them
    FAILURE = auto()
    TROUBLE = auto()  # words that often tell of a failure, and often do not
    WARNING = auto()


def failure_of(result: Result) -> str:
    """A few words that say that a call failed, or no text if nothing shows that it did. That is no proof of success."""
    text = result.text
    status = exit_status(text)
    if status:
        return f"failed with exit status {status}"
    if result.failed or (status is None and _OPENS_WITH_ERROR.match(text)) or _is_failure_record(text):
        return "failed"
    # A pipe hides the status of the command that crashed.
    traceback = text.rfind(_TRACEBACK, max(0, len(text) - _LAST_PART))
    if traceback >= 0:
        last_lines = text[max(traceback + len(_TRACEBACK), len(text) - _ENDS) :].splitlines()
        if Sign.FAILURE in map(sign_of, last_lines):
            return "ended on an error"
    return ""


def error_lines(text: str) -> Iterator[int]:
    """Where each line of prose starts that opens on a failure. Elsewhere in a line, prose may only speak of one."""
    for suspect in _OPENS_ON_STEM.finditer(text):
        if sign_of(suspect[1]) is Sign.FAILURE:
            yield suspect.start(1)


def exit_status(text: str) -> int | None:
    """The status that a result gives at its start or its end, if it gives one."""
    # Few results hold these words, and looking for them is many times faster than the pattern.
    ends = (text[:_ENDS] + text[-_ENDS:]).lower()
    if "exit" not in ends and not ("code" in ends and _RETURN_CODE.search(ends)):
        return None
    found = EXIT_STATUS.search(text[:_ENDS]) or EXIT_STATUS.search(text, max(0, len(text) - _ENDS))
    return int(found[1]) if found else None


def _is_failure_record(text: str) -> bool:
    record = parsed(text) if len(text) <= _LARGEST_JSON else text
    if not isinstance(record, dict):
        return False
    if any(record.get(key) is False for key in _SUCCESS_KEYS) or any(record.get(key) for key in _ERROR_KEYS):
        return True
    return str(record.get("status")).lower() in _FAILED_STATES


def sign_of(line: str) -> Sign | None:
    """What one line of output reports, if anything."""
    line = line[:_READ]
    lowered = line.lower()
    if not _ANY_STEM.search(lowered):
        return None
    if any(word in line for word in _PASSED_WORDS) and "FAILED" not in line:
        return None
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
