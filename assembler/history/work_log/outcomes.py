"""Quotes how a call went, on one line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from assembler.caches import cached_property
from assembler.history.work_log.quotes import GAP, clipped, size_of
from assembler.providers.media import name_attachments
from assembler.select.failures import Sign, exit_status, failure_of, sign_of
from assembler.values.messages import Result
from assembler.values.plain import parsed

LINE_BREAK = " ⏎ "

_READ_OF_EACH_END = 4000  # characters of a long result
_LARGEST_JSON = 200_000
_LONGEST_LINE = 200  # bytes
_SHORT_ANSWER = 100  # bytes
_LONGEST_VALUE = 80
_WRAPPING = re.compile(
    r"<(system-reminder|environment_details|warning)>(?s:.*?)(?:</\1>|\Z)|<returncode>-?\d+</returncode>"
    r"|</?(?:output\w*|tool_use_error|persisted-output|error|stdout|stderr)>|\AOBSERVATION:|\x1b\[[\d;]*[A-Za-z]"
    r"|^(?:\+ .*|Chunk ID: .*|Wall time: .*|Original token count: .*|Output:"
    r"|(?:[Ee]xit (?:code|status):?|(?:Process|Command) exited with code) -?\d+)$",
    re.MULTILINE,
)
_SAYS_NOTHING = ("Traceback (most recent", "The above exception", "During handling of", "WARNING: Running pip")
_DIAGNOSTIC = re.compile(r"(?:\[\w+\] )?[\w./-]+\.\w+(?::\d+:\d+|\(\d+,\d+\)):? (?!warning|note)")
_HAS_WORDS = re.compile(r"[^\W_]")
_TOTALS = re.compile(
    r"\b\d+ (?:\w+ )?(?:passed|passing|tests?|issues?|files? changed)\b|^(?:OK|PASS|ok|Successfully)\b"
)
_CONFIRMS = re.compile(r"\b(?:success\w*|updated|edited|created|written|wrote|saved|applied|changed|done|ok)\b", re.I)
_DENIES = re.compile(r"\b(?:no|not|nothing|\w+n't|cannot|unable|without|but|if)\b", re.IGNORECASE)
_VERDICT_KEY = re.compile(r"success|ok$|status|state$|error|message|reason|result|^id$|identifier|number|code$", re.I)

_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


class Outcome:
    """What a call returned. It is read only as far as a quote needs."""

    def __init__(self, result: Result) -> None:
        self._result = result
        self._output = _printed(result.text)
        self.failure = failure_of(result)

    @cached_property
    def text(self) -> str:
        """The ends of the result, without what the agent's client put round it."""
        text = self._output
        if len(text) > 2 * _READ_OF_EACH_END:
            text = f"{text[:_READ_OF_EACH_END]}{GAP}\n{GAP}{text[-_READ_OF_EACH_END:]}"
        return _WRAPPING.sub("", text).strip()

    @cached_property
    def lines(self) -> list[str]:
        """Those that say something."""
        lines = [line.strip() for line in self.text.splitlines() if _HAS_WORDS.search(line)]
        return [line for line in lines if not line.startswith(_SAYS_NOTHING)]

    @cached_property
    def record(self) -> Any:
        """The result as an object or a list, if it is JSON."""
        text = self._output
        value = parsed(text) if len(text) <= _LARGEST_JSON else text
        return None if value is text else value

    @cached_property
    def errors(self) -> list[int]:
        """The lines that report a failure. Totals come first, and then an exception, which follows its trace."""
        signs = {number: sign_of(line) for number, line in enumerate(self.lines)}
        totals = [number for number, sign in signs.items() if sign is Sign.TOTALS]
        failures = [number for number, sign in signs.items() if sign is Sign.FAILURE]
        failures = [number for number in failures if not self.lines[number].startswith("raise ")]
        if self.failure or failures or totals:
            # A compiler's or a linter's own lines say more than the verdict on them.
            failures = [*(number for number, line in enumerate(self.lines) if _DIAGNOSTIC.match(line)), *failures]
        if self.failure and not failures:
            failures = [number for number, sign in signs.items() if sign is Sign.TROUBLE]
        if "Traceback (" in self.text:
            failures = [*failures[-1:], *failures[:-1]]
        return [*failures[:1], *totals[-1:], *failures[1:]]

    @property
    def is_confirmed(self) -> bool:
        """Whether the result says, in so many words, that a change was made."""
        if self.failure:
            return False
        if not self.lines:
            return exit_status(self._result.text) == 0
        opening = self.lines[0].partition(". ")[0]
        return bool(_CONFIRMS.search(opening)) and not _DENIES.search(opening) and not sign_of(opening)

    def start(self, size: int) -> str:
        """The start of the result, or the fields of a record that say most about how it went."""
        if self.failure and self.record is None:
            return self.verdict(size)
        return self.with_failure(self._quoted(range(len(self.lines)), size))

    def verdict(self, size: int) -> str:
        """What a program's output comes to: its errors, its totals, and then its last lines."""
        numbers = range(len(self.lines))
        if self.errors and size <= _LONGEST_LINE:
            return self.with_failure(self._quoted(self.errors, size))
        totals = [number for number in numbers[-12:] if _TOTALS.search(self.lines[number])]
        return self.with_failure(
            self._quoted([*self.errors, *totals[-1:], *numbers[-1:], *numbers[:1], *numbers[::-1]], size)
        )

    def extent(self, *, is_file: bool = False) -> str:
        """How much was read, with none of it. A tool's answer of one line is quoted, as it may say that it failed."""
        if self.failure:
            return self.verdict(_LONGEST_LINE)
        if len(self.lines) <= 1 and not (is_file and self.lines and sign_of(self.lines[0]) is None):
            return self.start(_SHORT_ANSWER)
        lines = self._output.count("\n") + 1
        return self.with_failure(f"{lines} line{'s' * (lines > 1)}")

    def _quoted(self, order: Iterable[int], size: int) -> str:
        if self.record is not None:
            return fields(self.record, size)
        return quoted_lines(self.lines, order, size)

    def with_failure(self, quote: str) -> str:
        """A quote of the result, after any failure and before any files."""
        attached = name_attachments(self._result.attached)
        failure = self.failure.replace("failed", "FAILED", 1).replace(" with exit status", ", exit")
        said = ": ".join(filter(None, ["" if quote.startswith(failure) else failure, quote]))
        return ", with ".join(filter(None, [said, attached])) or "no output"


def _printed(text: str) -> str:
    """What a command printed, if its client wrapped that in JSON."""
    record = parsed(text) if len(text) <= _LARGEST_JSON and '"exit_code"' in text else None
    streams = [record.get(name) for name in ("output", "stdout", "stderr")] if isinstance(record, dict) else []
    printed = [stream for stream in streams if isinstance(stream, str)]
    return "\n".join(printed) if printed else text


def quoted_lines(lines: Sequence[str], order: Iterable[int], size: int) -> str:
    """As many lines as fit, taken in this order and written in their own, with each gap marked."""
    chosen: dict[int, str] = {}
    longest = size if len(lines) == 1 else min(size, _LONGEST_LINE)
    for number in order:
        if number in chosen:
            continue
        line = clipped(lines[number], longest)
        if line in chosen.values():
            continue
        size -= size_of(line) + 2
        if size < 0 and chosen:
            break
        chosen[number] = line

    parts = []
    previous = -1
    for number in sorted(chosen):
        if number > previous + 1:
            parts.append(f" {GAP} ")
        elif parts:
            parts.append(LINE_BREAK)
        parts.append(chosen[number])
        previous = number
    if previous + 1 < len(lines):
        parts.append(f" {GAP}")
    return "".join(parts).strip().replace(f"{GAP} {GAP}", GAP)


def fields(record: Any, size: int) -> str:
    """JSON on one line. Of an object that is too large, the fields that tell how the call went come first."""
    whole = _as_json(record)
    if size_of(whole) <= size or not isinstance(record, dict):
        return clipped(whole, size)

    def need(key: str) -> tuple[bool, bool]:
        return not _VERDICT_KEY.search(key), isinstance(record[key], dict | list)

    chosen: dict[str, str] = {}
    for key in sorted(record, key=need):
        is_nested = isinstance(record[key], dict | list)
        field = clipped(
            f"{_as_json(key)}: {_as_json(record[key])}", size if is_nested else max(_LONGEST_VALUE, size // 3)
        )
        size -= size_of(field) + 2
        if size < 0 and chosen:
            break
        chosen[key] = field
    more = [GAP] if len(chosen) < len(record) else []
    return "{" + ", ".join([*(chosen[key] for key in record if key in chosen), *more]) + "}"
