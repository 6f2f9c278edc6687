"""A call with its result, as a move: a command, a change to a file, a list, a report, a read, or any other call."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from assembler.caches import cached_property
from assembler.history.work_log.moves import Kind, Move
from assembler.history.work_log.outcomes import Outcome, quoted_lines
from assembler.history.work_log.quotes import GAP, Words, clipped, size_of
from assembler.history.work_log.shell import Command, read_command
from assembler.select.sentences import pieces
from assembler.values.messages import Result
from assembler.values.plain import parsed

_LONGEST_NAME = 64
_LONGEST_PATH = 300
_LONGEST_ITEM = 200
_PAGE = 12  # lines
_SHORT_CALL = 80
_SHORT_VALUE = 48
_REPORT = 400  # characters, below which a subagent has only been started
_LONGEST_START = 300  # bytes of a result that may be a page, which is never copied in

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_READING = frozenset(
    """read view get list ls search find grep glob fetch lookup look show describe cat browse snapshot screenshot
    retrieve""".split()  # noqa: SIM905
)
_WRITING = frozenset("create update delete remove set write replace send add cancel mark".split())  # noqa: SIM905
_ASKING = frozenset({"ask", "question"})
_RUNNING = frozenset("run test tests exec execute build lint check python".split())  # noqa: SIM905
_PLANNING = re.compile(r"todo|to_do|plan|checklist", re.IGNORECASE)
_TASK_TOOLS = ("TaskCreate", "TaskUpdate")  # Claude Code keeps its list with these, one item at a time
_TASK_NUMBER = re.compile(r"#\d+")
_STATUS_KEYS = ("status", "state", "done", "completed")
_PATH_KEY = re.compile(r"(?:\w*_)?(?:file_?)?(?:path|file|filename)$", re.IGNORECASE)
_ADDED_KEY = re.compile(r"new|contents?$|file_text|text$|code|replace(?:ment)?$|insert_text", re.IGNORECASE)
_REMOVED_KEY = re.compile(r"old|search$|find$", re.IGNORECASE)
_PATCHED_FILE = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\*\*\* Move to: |\+\+\+ b/)(.+)$", re.MULTILINE)
_SPEAKS_FOR_THE_USER = re.compile(r"\s*(?:<(?:answer|feedback)>|(?:the )?user\b)", re.IGNORECASE)
_USER_SAID = re.compile(r"the user said:|answered your questions:|<(?:answer|feedback)>", re.IGNORECASE)
_SAYS_LITTLE = re.compile(r"""(?:import|from \S+ import|package|use|using|#include|#!)\b|\W*$|"[\w./-]+"$""")
_COMMENTS = ("//", "#", "/*", "*")
_CHECKS = re.compile(r"test|lint|build|check|fmt|\bvet\b|\btsc\b")
_OUTLINES = re.compile(r"(?:export |pub |async )*(?:def|class|func|function|fn|type|interface|struct)\b|#+ ")
_SCRATCH = re.compile(
    r"/tmp/|(?:^|/)(?:repro|debug|check|verify|demo|scratch|trace|analy[sz]e|fix_)[\w-]*\.\w+$|^(?:\./)?test_\w+\.py$"
)

_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


class ToDo(NamedTuple):
    """An item of the agent's own list. A part is empty if the call left it as it was."""

    status: str
    text: str


class Action(Move):
    """Any call. Its result is always quoted, since many tools report a failure in plain words."""

    paths: tuple[str, ...] = ()  # of the files that it changed
    folders: tuple[str, ...] = ()  # that it moved into

    def __init__(self, kind: Kind, position: int, result: Result, outcome: Outcome) -> None:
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
        return self.kind is Kind.FAILURE or bool(self.outcome.failure)

    @property
    def only_looks(self) -> bool:
        """Whether it is known to have no effects, as a read or a test has none."""
        return self.kind in (Kind.READ, Kind.LOOKUP) or (
            self.kind is Kind.RUN and bool(_CHECKS.search(self.repeats[0]))
        )

    @property
    def series(self) -> tuple[str, str]:
        """What the calls have in common that this one must not seem to stand for."""
        return (self.tool, "") if self.kind is Kind.EFFECT else self.repeats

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
        is_answered = self.kind is Kind.REPORT or (self.kind is Kind.ANSWER and not _words_of(self.tool) & _ASKING)
        return f"{self._call(_SHORT_CALL if is_answered else size)} → {self._outcome(size)}"

    def _call(self, size: int) -> str:
        return f"{self.tool}({_arguments(parsed(self.result.call.arguments), size)})"

    def _outcome(self, size: int) -> str:
        outcome = self.outcome
        if self.kind is Kind.READ:
            return outcome.extent()
        if self.kind is Kind.ANSWER:
            said = _USER_SAID.search(outcome.text)
            if said:
                verdict = "not done; " if outcome.failure or "reject" in outcome.text[: said.start()] else ""
                return verdict + clipped(outcome.text[said.start() :], size)
        if self.kind is Kind.REPORT:
            return Words(outcome.text).within(size).replace("\n", "\n >")
        if self.kind in (Kind.RUN, Kind.FAILURE) and _words_of(self.tool) & _RUNNING:
            return outcome.verdict(size)
        return outcome.start(size if outcome.record is not None else min(size, _LONGEST_START))


class Run(Action):
    """A shell command."""

    def __init__(self, position: int, result: Result, outcome: Outcome, command: Command) -> None:
        super().__init__(_kind_of_command(command, outcome), position, result, outcome)
        self._command = command
        self.folders = command.folders
        self.like = command.paths[0] if self.kind is Kind.CHANGE and command.paths else command.program
        if not outcome.failure and self.kind is not Kind.ANSWER:
            self.paths = tuple(path for path in command.paths if not _SCRATCH.search(path))

    @property
    def repeats(self) -> tuple[str, str]:
        """What pages a command's output does not make it another command."""
        return self._command.text, self._command.body

    def _call(self, size: int) -> str:
        command = self._command
        text = f"$ {_ends(command.text, 60 + (_SHORT_CALL if self.kind is Kind.READ else size))}"
        if command.body and (self.kind is Kind.CHANGE or size > self.kind.forms[0].size):
            text += f" + {_added_lines(command.body.splitlines(), size)}"
        return text

    def _outcome(self, size: int) -> str:
        outcome = self.outcome
        if self.kind is Kind.ANSWER:
            return super()._outcome(size)
        if self.kind is Kind.READ:
            # What a query printed is a finding, but some of its rows would mislead. A file is never copied in.
            is_query = self.like not in ("cat", "nl", "sed", "head", "tail")
            return outcome.start(2 * size) if is_query and size_of(outcome.text) <= size else outcome.extent()
        if self.kind is Kind.OPERATION and not (outcome.failure or outcome.errors):
            is_record = outcome.text.startswith(("{", "[{"))
            if is_record or "commit" in self._command.text:
                return outcome.start(size if "commit" in self._command.text else size // 4)
        return outcome.verdict(size)


class Change(Action):
    """An edit, a new file or a patch."""

    def __init__(
        self, position: int, result: Result, outcome: Outcome, *, paths: Sequence[str], added: str, removed: str
    ) -> None:
        is_scratch = all(map(_SCRATCH.search, paths))
        kind = Kind.CHANGE if removed else Kind.NEW_FILE
        super().__init__(Kind.READ if is_scratch else kind, position, result, outcome)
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
        return f"{self.tool}({names}: {change}) → {self.outcome.start(Kind.FAILURE.forms[0].size)}"


class ToDos(Action):
    """A call that gives the agent's own list whole, or one item of it."""

    def __init__(
        self, position: int, result: Result, outcome: Outcome, items: Mapping[str, ToDo], *, is_whole: bool
    ) -> None:
        super().__init__(Kind.LIST, position, result, outcome)
        self.items = items
        self.is_whole = is_whole


def action_of(result: Result, position: int, *, read_only: bool | None) -> Action:
    """The move for a call. `read_only` is what its tool says of itself, if it says."""
    outcome = Outcome(result)
    given = parsed(result.call.arguments)
    arguments = given if isinstance(given, dict) else {"input": given}
    if not read_only:
        change = _change(position, result, outcome, arguments)
        if change:
            return change
    command = _command_in(arguments, tool=result.call.name)
    if command:
        return Run(position, result, outcome, read_command(command))
    to_dos = None if outcome.failure else _to_dos(position, result, outcome, arguments)
    if to_dos:
        return to_dos
    return Action(_kind_of_call(result, arguments, outcome, read_only=read_only), position, result, outcome)


def _kind_of_command(command: Command, outcome: Outcome) -> Kind:
    if command.effect == "reads":
        return Kind.READ
    if _SPEAKS_FOR_THE_USER.match(outcome.text) and _USER_SAID.search(outcome.text):
        return Kind.ANSWER
    if command.effect == "acts":
        return Kind.OPERATION
    if command.effect == "edits":
        is_scratch = command.paths and all(map(_SCRATCH.search, command.paths))
        return Kind.READ if is_scratch and not outcome.failure else Kind.CHANGE
    return Kind.FAILURE if outcome.failure or outcome.errors else Kind.RUN


def _kind_of_call(result: Result, arguments: Mapping[str, Any], outcome: Outcome, *, read_only: bool | None) -> Kind:
    name = result.call.name.rpartition("__")[2]
    words = _words_of(f"{name} {arguments.get('command', '')}")
    if read_only is None:
        read_only = bool(words & _READING) and not words & _WRITING
    if read_only:
        is_page = "url" in arguments or any(map(_PATH_KEY.match, arguments))
        return Kind.READ if is_page or outcome.record is None else Kind.LOOKUP
    if words & _ASKING or _SPEAKS_FOR_THE_USER.match(result.text):
        return Kind.ANSWER
    is_delegated = "prompt" in arguments or words & {"agent", "subagent", "delegate"}
    if is_delegated and len(result.text) > _REPORT and outcome.record is None and not outcome.failure:
        return Kind.REPORT
    if words & _RUNNING:
        return Kind.FAILURE if outcome.failure or outcome.errors else Kind.RUN
    if words & {"skill", "think"}:
        return Kind.READ
    # A long text is likely to be a page, such as a browser returns after each click.
    return Kind.RUN if outcome.record is None and len(outcome.lines) > _PAGE else Kind.EFFECT


def _words_of(name: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(name[:200])}


def _command_in(arguments: Mapping[str, Any], *, tool: str) -> str:
    command = arguments.get("command") or arguments.get("cmd")
    if command is None and tool in ("bash", "sh", "shell", "command") and len(arguments) == 1:
        command = next(iter(arguments.values()))
    if isinstance(command, list):
        words = [str(word) for word in command]
        command = words[-1] if words[1:2] in (["-c"], ["-lc"]) else " ".join(words)
    # An editor's `command` only names one of its own, such as "view".
    if not isinstance(command, str) or any(map(_PATH_KEY.match, arguments)):
        return ""
    folder = arguments.get("workdir") or arguments.get("cwd")
    return f"cd {folder} && {command}" if folder else command


def _change(position: int, result: Result, outcome: Outcome, arguments: Mapping[str, Any]) -> Action | None:
    texts = _texts(arguments)
    paths = [text for key, text in texts if _PATH_KEY.match(key)]
    added = [text for key, text in texts if _ADDED_KEY.match(key)]
    removed = [text for key, text in texts if _REMOVED_KEY.match(key)]
    for _, text in texts:
        patched = _PATCHED_FILE.findall(text) if not added and ("*** " in text or "+++ " in text) else []
        if patched:
            lines = text.splitlines()
            paths = patched
            added = [line[1:] for line in lines if line.startswith("+") and not line.startswith("+++")] or [""]
            removed = [line[1:] for line in lines if line.startswith("-") and not line.startswith("---")]
            removed += ["the file"] * ("*** Delete File" in text) + [" "] * ("*** Add File" not in text)
    if not (paths and added):
        return None
    if _SPEAKS_FOR_THE_USER.match(result.text):
        return Action(Kind.ANSWER, position, result, outcome)
    paths = list(dict.fromkeys(paths))
    return Change(position, result, outcome, paths=paths, added="\n".join(added), removed="\n".join(removed))


def _texts(arguments: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The texts among a call's arguments by name, with those in a list of edits."""
    found = []
    for key, value in arguments.items():
        for member in value if isinstance(value, list) else [value]:
            fields = member.items() if isinstance(member, dict) else [(key, member)]
            found += [(name, text) for name, text in fields if isinstance(text, str)]
    return found


def _to_dos(position: int, result: Result, outcome: Outcome, arguments: Mapping[str, Any]) -> ToDos | None:
    tool = result.call.name
    number = _TASK_NUMBER.search(outcome.text) if tool in _TASK_TOOLS and outcome.is_confirmed else None
    if number:
        status = arguments.get("status", "pending" if tool == _TASK_TOOLS[0] else "")
        item = ToDo(str(status), str(arguments.get("subject", "")))
        return ToDos(position, result, outcome, {number[0]: item}, is_whole=False)
    for key, records in arguments.items():
        if isinstance(records, list) and _PLANNING.search(f"{tool} {key}"):
            items = {str(place): item for place, item in enumerate(map(_to_do, records)) if item}
            if items and len(items) == len(records):
                return ToDos(position, result, outcome, items, is_whole=True)
    return None


def _to_do(record: Any) -> ToDo | None:
    key = next((key for key in _STATUS_KEYS if key in record), None) if isinstance(record, dict) else None
    texts = [text for name, text in record.items() if isinstance(text, str) and name not in (key, "id")] if key else []
    if not texts:
        return None
    return ToDo(record[key] if isinstance(record[key], str) else f"{key}={_as_json(record[key])}", texts[0])


def _arguments(given: Any, size: int) -> str:
    """As many of a call's arguments as the size allows."""
    if not isinstance(given, dict):
        return clipped(given if isinstance(given, str) else _as_json(given), size)
    values = {name: value if isinstance(value, str) else _as_json(value) for name, value in given.items()}
    if len(values) == 1:
        return clipped(*values.values(), size + _SHORT_VALUE)
    written = {}
    # Ids, amounts and paths come first, and then the long values in the order that the call gave them.
    for name in sorted(values, key=lambda name: len(values[name]) > _SHORT_VALUE and not _PATH_KEY.match(name)):
        if size < _SHORT_VALUE // 2:
            break
        written[name] = clipped(
            f"{name}={values[name]}", _LONGEST_PATH if _PATH_KEY.match(name) else size + _SHORT_VALUE // 2
        )
        size -= min(size_of(written[name]), _SHORT_VALUE if _PATH_KEY.match(name) else size)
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
