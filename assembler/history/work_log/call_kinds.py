"""Tells what a call is from its name and its arguments: a change, a command, a list, a read, or one with effects."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from assembler.history.work_log.moves import MoveKind
from assembler.history.work_log.outcomes import Outcome
from assembler.history.work_log.shell import read_command
from assembler.history.work_log.tool_uses import (
    ASKING,
    PATH_KEY,
    RUNNING,
    SPEAKS_FOR_THE_USER,
    Change,
    CommandUse,
    ToDo,
    ToDos,
    ToolUse,
    words_of,
)
from assembler.values.messages import Result
from assembler.values.plain import parsed

_PAGE = 12  # lines
_REPORT = 400  # characters, below which a subagent has only been started
_READING = frozenset(
    """read view get list ls search find grep glob fetch lookup look show describe cat browse snapshot screenshot
    retrieve""".split()  # noqa: SIM905
)
# A name such as find_and_book does more than read.
_WRITING = frozenset("create update delete remove set write replace send add cancel mark and or".split())  # noqa: SIM905
_PLANNING = re.compile(r"todo|to_do|plan|checklist", re.IGNORECASE)
_TASK_TOOLS = ("TaskCreate", "TaskUpdate")  # Claude Code keeps its list with these, one item at a time
_TASK_NUMBER = re.compile(r"#\d+")
_STATUS_KEYS = ("status", "state", "done", "completed")
_ADDED_KEY = re.compile(r"new|contents?$|file_text|text$|code|replace(?:ment)?$|insert_text", re.IGNORECASE)
_REMOVED_KEY = re.compile(r"old|search$|find$", re.IGNORECASE)
_PATCHED_FILE = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\*\*\* Move to: |\+\+\+ b/)(.+)$", re.MULTILINE)
_SEARCH_AND_REPLACE = re.compile(
    r"^[-<]{3,} SEARCH\n(.*?)^={3,}\n(.*?)(?:^[+>]{3,} REPLACE|\Z)", re.DOTALL | re.MULTILINE
)
_APPLIES_PATCH = re.compile(r"\bapply_?patch\b|\bgit apply\b|(?<![\w./-])patch [-<]")
_PATCH_KEY = re.compile(r"input|patch|diff|command|cmd")
_LONGEST_DIFF = 20_000  # characters that are read
_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def tool_use_of(result: Result, position: int, *, read_only: bool | None) -> ToolUse:
    """The move for a call. `read_only` is what its tool says of itself, if it says."""
    outcome = Outcome(result)
    given = parsed(result.call.arguments)
    arguments = given if isinstance(given, dict) else {"input": given}
    if read_only is None:
        words = _tool_words(result, arguments)
        read_only = bool(words & _READING) and not words & _WRITING
    command = _command_in(arguments, tool=result.call.name)
    # A command may hold a patch and only save it.
    may_change = _APPLIES_PATCH.search(command) if command else not read_only
    if may_change:
        change = _change(position, result, outcome, arguments)
        if change:
            return change
    if command:
        return CommandUse(position, result, outcome, read_command(command))
    to_dos = None if outcome.failure else _to_dos(position, result, outcome, arguments)
    if to_dos:
        return to_dos
    return ToolUse(_kind_of_call(result, arguments, outcome, read_only=read_only), position, result, outcome)


def _tool_words(result: Result, arguments: Mapping[str, Any]) -> set[str]:
    """Those of the tool's name less its server's, and of the command that it was given."""
    return words_of(f"{result.call.name.rpartition('__')[2]} {arguments.get('command', '')}")


def _kind_of_call(result: Result, arguments: Mapping[str, Any], outcome: Outcome, *, read_only: bool) -> MoveKind:
    words = _tool_words(result, arguments)
    if read_only:
        is_page = "url" in arguments or any(map(PATH_KEY.match, arguments))
        return MoveKind.READ if is_page or outcome.record is None else MoveKind.LOOKUP
    # A page may say anything, so it never speaks for the user.
    if words & ASKING or (SPEAKS_FOR_THE_USER.match(result.text) and "url" not in arguments):
        return MoveKind.ANSWER
    is_delegated = "prompt" in arguments or words & {"agent", "subagent", "delegate"}
    if is_delegated and len(result.text) > _REPORT and outcome.record is None and not outcome.failure:
        return MoveKind.REPORT
    if words & RUNNING:
        return MoveKind.FAILURE if outcome.failure or outcome.errors else MoveKind.RUN
    if words & {"skill", "think"}:
        return MoveKind.READ
    # A long text is likely to be a page, such as a browser returns after each click.
    return MoveKind.RUN if outcome.record is None and len(outcome.lines) > _PAGE else MoveKind.EFFECT


def _command_in(arguments: Mapping[str, Any], *, tool: str) -> str:
    command = arguments.get("command") or arguments.get("cmd")
    if command is None and tool in ("bash", "sh", "shell", "command") and len(arguments) == 1:
        command = next(iter(arguments.values()))
    if isinstance(command, list):
        words = [str(word) for word in command]
        command = words[-1] if words[1:2] in (["-c"], ["-lc"]) else " ".join(words)
    # An editor's `command` only names one of its own, such as "view".
    if not isinstance(command, str) or any(map(PATH_KEY.match, arguments)):
        return ""
    folder = arguments.get("workdir") or arguments.get("cwd")
    return f"cd {folder} && {command}" if folder else command


def _change(position: int, result: Result, outcome: Outcome, arguments: Mapping[str, Any]) -> ToolUse | None:
    texts = _texts(arguments)
    paths = [text for key, text in texts if PATH_KEY.match(key)]
    added = [text for key, text in texts if _ADDED_KEY.match(key)]
    removed = [text for key, text in texts if _REMOVED_KEY.match(key)]
    patch = "" if added else "\n".join([text for key, text in texts if _PATCH_KEY.match(key)])
    patched = _PATCHED_FILE.findall(patch)
    if patched:
        paths = patched
        added, removed = _patched_lines(patch)
    for old, new in _SEARCH_AND_REPLACE.findall(patch[:_LONGEST_DIFF]):
        removed.append(old)
        added.append(new)
    if not (paths and added):
        return None
    if SPEAKS_FOR_THE_USER.match(result.text):
        return ToolUse(MoveKind.ANSWER, position, result, outcome)
    paths = list(dict.fromkeys(paths))
    return Change(position, result, outcome, paths=paths, added="\n".join(added), removed="\n".join(removed))


def _patched_lines(patch: str) -> tuple[list[str], list[str]]:
    """The lines that a patch adds, and those that it removes."""
    lines = patch.splitlines()
    added = [line[1:] for line in lines if line.startswith("+") and not line.startswith("+++")]
    removed = [line[1:] for line in lines if line.startswith("-") and not line.startswith("---")]
    if "*** Add File" not in patch:
        removed.append(" ")  # It is an edit even if it only adds.
    deletions = [f"({line[4:]})" for line in lines if line.startswith(("*** Delete File", "*** Move to"))]
    return [*deletions, *added] or [""], removed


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
