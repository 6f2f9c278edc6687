"""Whether a tool call failed, by the provider's flag, an exit status, or an error that opens or ends its result."""

from __future__ import annotations

import re

from assembler.values.messages import Result

EXIT_STATUS = re.compile(
    r"""(?:^[\W_]{0,3}(?:(?:the )?(?:command|process|program|script|error:?) (?:\w+ ){0,2}?)?|[{,]\s*["']"""
    r"|\breturned non-zero )"
    r"(?:exit(?:ed)?(?:[ _-]?with)?(?:[ _-]?(?:exit[ _])?(?:code|status))|return[ _-]?code)"
    r"""["']?[ :=>]{1,3}(-?\d{1,10})\b""",
    re.IGNORECASE | re.MULTILINE,
)
ERROR_LINE = re.compile(r"^\W{0,9}(?:[\w.]*(?:Error|Exception)\b|(?i:error|fatal|panic)(?:\[\w+\])?:).*", re.MULTILINE)

_OPENS_WITH_ERROR = re.compile(
    r"""[\s"'{\[<(]{0,9}(?:\w*(?:error|exception)|fail(?:ed|ure)|fatal|panic)\b"""
    r"""(?!["']?: ?(?:null|none|false|""|0|\[\]))["']?(?:[:>!]| to | while | executing | occurred|\s*$)""",
    re.IGNORECASE,
)
_RETURN_CODE = re.compile(r"return[ _-]?code")
_TRACEBACK = "Traceback (most recent call last)"
_ENDS = 300  # characters at each end of a result, where a status stands if it is the call's own
_LAST_PART = 6000  # characters in which a traceback is the end of the output, rather than something that it quotes


def failure_of(result: Result) -> str:
    """A few words that say that a call failed, or no text if nothing shows that it did."""
    text = result.text
    status = _exit_status(text)
    if status and int(status[1]):
        return f"failed with exit status {status[1]}"
    if result.failed or (not status and _OPENS_WITH_ERROR.match(text)):
        return "failed"
    # A pipe hides the status of the command that crashed.
    traceback = text.rfind(_TRACEBACK, max(0, len(text) - _LAST_PART))
    if traceback >= 0 and ERROR_LINE.search(text, max(traceback, len(text) - _ENDS)):
        return "ended on an error"
    return ""


def _exit_status(text: str) -> re.Match[str] | None:
    # Few results hold these words, and looking for them is many times faster than the pattern.
    ends = (text[:_ENDS] + text[-_ENDS:]).lower()
    if "exit" not in ends and not ("code" in ends and _RETURN_CODE.search(ends)):
        return None
    return EXIT_STATUS.search(text[:_ENDS]) or EXIT_STATUS.search(text, max(0, len(text) - _ENDS))
