"""A call with its result, as a move: a command, a change to a file, a list, a report, a read, or any other call."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from assembler.caches import cached_property
from assembler.history.work_log.moves import Move, MoveKind
from assembler.history.work_log.outcomes import Outcome, quoted_lines
from assembler.history.work_log.quotes import GAP, Words, clipped, size_of
from assembler.history.work_log.shell import Command
from assembler.select.secrets import HIDDEN, names_a_secret
from assembler.select.sentences import pieces
from assembler.values.messages import Result
from assembler.values.plain import parsed

_LONGEST_NAME = 64
_LONGEST_PATH = 300
_LONGEST_ITEM = 200
_SHORT_CALL = 80
_SHORT_VALUE = 48
_LONGEST_START = 300  # bytes of a result that may be a page, which is never copied in
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
ASKING = frozenset({"ask", "question"})
RUNNING = frozenset("run test tests exec execute build lint check python".split())  # noqa: SIM905
PATH_KEY = re.compile(r"(?:\w*_)?(?:file_?)?(?:path|file|filename)$", re.IGNORECASE)
SPEAKS_FOR_THE_USER = re.compile(
    r"\s*(?:<(?:answer|feedback)>|(?:the )?user (?:has )?(?:doesn't want|answered|rejected|denied|declined|approved))",
    re.IGNORECASE,
)
_USER_SAID = re.compile(r"the user said:|answered your questions:|<(?:answer|feedback)>", re.IGNORECASE)
_SAYS_LITTLE = re.compile(r"""(?:import|from \S+ import|package|use|using|#include|#!)\b|\W*$|"[\w./-]+"$""")
_COMMENTS = ("//", "#", "/*", "*")
_CHECKS = re.compile(r"test|lint|build|check|fmt|\bvet\b|\btsc\b")
_OUTLINES = re.compile(r"(?:export |pub |async )*(?:def|class|func|function|fn|type|interface|struct)\b|#+ ")
# Deeper in a project, a file with such a name is part of the work.
_SCRATCH = re.compile(
    r"^/tmp/[^/]+$|^(?:\./)?test_\w+\.py$"
    r"|^(?:/[^/]+/|\./)?(?:repro|debug|check|verify|demo|scratch|trace|analy[sz]e|fix_)[\w-]*\.\w+$"
)
_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


class ToDo(NamedTuple):
    """An item of the agent's own list. A part is empty if the call left it as it was."""

    status: str
    text: str


class ToolUse(Move):
    """Any call. Its result is always quoted, since many tools report a failure in plain words."""

    paths: tuple[str, ...] = ()  # of the files that it changed
    folders: tuple[str, ...] = ()  # that it moved into

    def __init__(self, kind: MoveKind, position: int, result: Result, outcome: Outcome) -> None:
        self.result = result
        self.outcome = outcome
        self.tool = clipped(result.call.name, _LONGEST_NAME) or "tool"
        super().__init__(kind, position, like=self.tool)

    @property
    def repeats(self) -> tuple[str, str]:
        """What a call that does the same again has in common with this one."""
        return self.tool, self.result.call.arguments

    @property
    def has_errors(self) -> bool:
        """Whether it failed, or its output reports a failure."""
        return self.kind is MoveKind.FAILURE or bool(self.outcome.failure)

    @property
    def only_looks(self) -> bool:
        """Whether it is known to have no effects, as a read or a test has none."""
        return self.kind in (MoveKind.READ, MoveKind.LOOKUP) or (
            self.kind is MoveKind.RUN and bool(_CHECKS.search(self.repeats[0]))
        )

    @property
    def series(self) -> tuple[str, str]:
        """What the calls have in common that this one must not seem to stand for."""
        return (self.tool, "") if self.kind is MoveKind.EFFECT else self.repeats

    @cached_property
    def searched(self) -> str:
        """Its result in lower case."""
        return self.result.text.casefold()

    @cached_property
    def passages(self) -> list[str]:
        """The lines of its result. JSON on one line is parted between its records."""
        text = self.result.text.replace("}, ", "},\n") if self.outcome.record is not None else self.result.text
        return [piece.strip() for line in text.splitlines() for piece in pieces(line, _LONGEST_ITEM) if piece.strip()]

    def quote(self, numbers: set[int]) -> str:
        """The call, with these lines of its result."""
        size = self.kind.forms[0].size
        if not numbers:
            return self.form(size)
        lines = quoted_lines(self.passages, sorted(numbers), len(numbers) * 2 * _LONGEST_ITEM)
        return f"{self._call(size)} → {self.outcome.with_failure(lines)}"

    def _write(self, size: int) -> str:
        # What was asked of a subagent, or what the user stopped, matters less than the answer.
        is_answered = self.kind is MoveKind.REPORT or (
            self.kind is MoveKind.ANSWER and not words_of(self.tool) & ASKING
        )
        return f"{self._call(_SHORT_CALL if is_answered else size)} → {self._outcome(size)}"

    def _call(self, size: int) -> str:
        return f"{self.tool}({_arguments(parsed(self.result.call.arguments), size)})"

    def _outcome(self, size: int) -> str:
        outcome = self.outcome
        if self.kind is MoveKind.READ:
            return outcome.extent()
        if self.kind is MoveKind.ANSWER:
            said = _USER_SAID.search(outcome.text)
            if said:
                verdict = "not done; " if outcome.failure or "reject" in outcome.text[: said.start()] else ""
                return verdict + clipped(outcome.text[said.start() :], size)
        if self.kind is MoveKind.REPORT:
            return Words(outcome.text).within(size).replace("\n", "\n >")
        if self.kind in (MoveKind.RUN, MoveKind.FAILURE) and words_of(self.tool) & RUNNING:
            return outcome.verdict(size)
        return outcome.start(size if outcome.record is not None else min(size, _LONGEST_START))


class CommandUse(ToolUse):
    """A shell command."""

    def __init__(self, position: int, result: Result, outcome: Outcome, command: Command) -> None:
        super().__init__(_kind_of_command(command, outcome), position, result, outcome)
        self._command = command
        self.folders = command.folders
        self.like = command.paths[0] if self.kind is MoveKind.CHANGE and command.paths else command.program
        # A failure may be that of what ran after the file was written.
        is_written = not outcome.failure or (command.body and command.effect == "runs")
        if is_written and self.kind is not MoveKind.ANSWER:
            self.paths = tuple(path for path in command.paths if not _SCRATCH.search(path))

    @property
    def repeats(self) -> tuple[str, str]:
        """What pages a command's output does not make it another command."""
        return self._command.text, self._command.body

    def _call(self, size: int) -> str:
        command = self._command
        text = f"$ {_ends(command.text, 60 + (_SHORT_CALL if self.kind is MoveKind.READ else size))}"
        if command.body and (self.kind is MoveKind.CHANGE or size > self.kind.forms[0].size):
            text += f" + {_added_lines(command.body.splitlines(), size)}"
        return text

    def _outcome(self, size: int) -> str:
        outcome = self.outcome
        if self.kind is MoveKind.ANSWER:
            return super()._outcome(size)
        if self.kind is MoveKind.READ:
            # What a query printed is a finding, but some of its rows would mislead. A file is never copied in.
            if self.like in ("cat", "nl", "sed", "head", "tail"):
                return outcome.extent(is_file=True)
            return outcome.start(2 * size) if size_of(outcome.text) <= size else outcome.extent()
        if self.kind is MoveKind.OPERATION and not (outcome.failure or outcome.errors):
            is_record = outcome.text.startswith(("{", "[{"))
            if is_record or "commit" in self._command.text:
                return outcome.start(size if "commit" in self._command.text else size // 4)
        return outcome.verdict(size)


class Change(ToolUse):
    """An edit, a new file or a patch."""

    def __init__(
        self, position: int, result: Result, outcome: Outcome, *, paths: Sequence[str], added: str, removed: str
    ) -> None:
        is_scratch = all(map(_SCRATCH.search, paths))
        kind = MoveKind.CHANGE if removed else MoveKind.NEW_FILE
        super().__init__(MoveKind.READ if is_scratch else kind, position, result, outcome)
        self._named = [clipped(path, _LONGEST_PATH) for path in paths]
        self._added = added
        self._removed = removed
        self.like = self._named[0]
        if outcome.is_confirmed and not is_scratch:
            self.paths = tuple(self._named)

    def _write(self, size: int) -> str:
        old = [line.strip() for line in self._removed.splitlines()]
        new = [line.strip() for line in self._added.splitlines()]
        in_both = {*old} & {*new}
        added = _added_lines([line for line in new if line not in in_both], size)
        removed = _added_lines([line for line in old if line not in in_both], size // 2 if added else size)
        change = f"+ {added}" if added else ""
        if removed and (not added or size > self.kind.forms[0].size or size_of(added + removed) <= size):
            change += f" in place of {removed}" if added else f"removed {removed}"
        change = change or "lines moved or spaced"

        names = ", ".join(self._named)
        if self.outcome.is_confirmed:
            return f"{'edited' if self._removed else 'wrote'} {names}: {change}"
        return f"{self.tool}({names}: {change}) → {self.outcome.start(MoveKind.FAILURE.forms[0].size)}"


class ToDos(ToolUse):
    """A call that gives the agent's own list whole, or one item of it."""

    def __init__(
        self, position: int, result: Result, outcome: Outcome, items: Mapping[str, ToDo], *, is_whole: bool
    ) -> None:
        super().__init__(MoveKind.LIST, position, result, outcome)
        self.items = items
        self.is_whole = is_whole


def _kind_of_command(command: Command, outcome: Outcome) -> MoveKind:
    if command.effect == "reads":
        return MoveKind.READ
    if SPEAKS_FOR_THE_USER.match(outcome.text) and _USER_SAID.search(outcome.text):
        return MoveKind.ANSWER
    if command.effect == "acts":
        return MoveKind.OPERATION
    if command.effect == "edits":
        is_scratch = command.paths and all(map(_SCRATCH.search, command.paths))
        return MoveKind.READ if is_scratch and not outcome.failure else MoveKind.CHANGE
    return MoveKind.FAILURE if outcome.failure or outcome.errors else MoveKind.RUN


def words_of(name: str) -> set[str]:
    """The words of a name in any style, in lower case."""
    return {word.lower() for word in _WORD.findall(name[:200])}


def _arguments(given: Any, size: int) -> str:
    """As many of a call's arguments as the size allows."""
    if not isinstance(given, dict):
        return clipped(given if isinstance(given, str) else _as_json(given), size)
    values = {name: value if isinstance(value, str) else _as_json(value) for name, value in given.items()}
    if len(values) == 1:
        ((name, value),) = values.items()
        # A lone text speaks for itself, but only its name shows what a number or a credential is.
        if isinstance(given[name], str) and not names_a_secret(name):
            return clipped(value, size + _SHORT_VALUE)
    written = {}
    # Ids, amounts and paths come first, and then the long values in the order that the call gave them.
    for name in sorted(values, key=lambda name: len(values[name]) > _SHORT_VALUE and not PATH_KEY.match(name)):
        if size < _SHORT_VALUE // 2:
            break
        written[name] = clipped(
            f"{name}={HIDDEN if names_a_secret(name) else values[name]}",
            _LONGEST_PATH if PATH_KEY.match(name) else size + _SHORT_VALUE // 2,
        )
        size -= min(size_of(written[name]), _SHORT_VALUE if PATH_KEY.match(name) else size)
    more = [GAP] if len(written) < len(values) else []
    return ", ".join([*(written[name] for name in values if name in written), *more])


def _added_lines(lines: Sequence[str], size: int) -> str:
    """Of a long text, the start and then the definitions and headings say most."""
    lines = [line.strip() for line in lines[:400] if line.strip()]
    telling = [number for number, line in enumerate(lines) if not _SAYS_LITTLE.match(line)] or range(len(lines))
    lines = [lines[number] for number in telling]
    outline = [number for number, line in enumerate(lines) if _OUTLINES.match(line)]
    code = [number for number, line in enumerate(lines) if not line.startswith(_COMMENTS)]
    return quoted_lines(lines, [*range(len(lines))[:1], *outline[:1], *code[:1], *outline, *range(len(lines))], size)


def _ends(command: str, size: int) -> str:
    """Both ends of a long command, since the end holds its target, or the new text of a replacement."""
    line = clipped(command.replace("\n", " ⏎ "), 20 * size)
    if size_of(line) <= size + size // 4:
        return line
    end = line[-size // 2 :]
    return f"{clipped(line, size // 2)} {end.partition(' ')[2] or end}"
