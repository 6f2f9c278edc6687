"""What a call does, as far as its arguments and its result show. No rule here depends on a tool's name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal

from assembler.select.history.entries import Entry

Action = Literal["read", "diff", "test", "run", "scratch", "change", "other"]

_SET_UP = re.compile(r"(?:(?:cd|source|export|conda activate) [^&;|]+(?:&&|;)\s*)+")
_PLUMBING = re.compile(r"\s*2>&1|\s*2>/dev/null|\s*\|\s*(?:head|tail)\b[^|&;]*")
_WRITES_FILE = re.compile(r"(?:cat|tee|echo|printf)\b[^|]*?(?<![0-9])>>?\s*([\w./-]+)")
_CHANGES = re.compile(
    r"(?:^|&& |; |⏎ )(?:sed -i|perl -\w*i|patch\b|mv |cp |rm |mkdir |chmod |ln |touch "
    r"|git (?:apply|commit|checkout|restore|reset|revert|stash|merge|rebase|push|mv|rm|add)"
    r"|(?:\w+ -m )?(?:pip|npm|pnpm|yarn|apt|apt-get|conda|cargo|uv|go) (?:install|add|remove|uninstall|get)\b)"
)
_DIFFS = re.compile(r"(?:git (?:--no-pager )?)?diff\b")
_READS = re.compile(r"(?:cat|ls|grep|rg|find|head|tail|sed|awk|nl|wc|tree|pwd|which|git (?:log|show|status|blame))\b")
_TESTS = re.compile(
    r"\b(?:pytest|unittest|runtests|tox|jest|vitest|rspec|ctest)\b|^[\w./]+ (?:run )?(?:test|check|build)\b"
)
_COMMAND = re.compile(r"(?:\w+=\S+ )*[\w./-]+(?: +\S|$)")
_SCRATCH = re.compile(r"(?:^|[/= ])(?:tmp/|(?:test|repro|debug|check|verify|demo|trace)[\w-]*\.\w+)")
_EDITS_IN_SCRIPT = re.compile(r"""open\(.*["'][wa]["']|write_text\(|writeFileSync\(""")
_COMMAND_ARGUMENT = re.compile(r"\b(?:command|cmd)=(\S+ .*)")
_LONG_RESULT = 12  # lines


def command_of(entry: Entry) -> str:
    """What makes two calls the same: the tool and its arguments, less what only sets up a shell or pages its output."""
    assert entry.call
    for section in entry.sections[:-1]:
        if section.lines:
            return f"{entry.call.name} {entry.call.arguments}"
    title = entry.title
    if "2>" in title or "|" in title:
        title = _PLUMBING.sub("", title)
    return f"{entry.call.name} {title}"


def actions_of(entries: Sequence[Entry]) -> list[Action | None]:
    """What each entry's call does, or None where the entry is speech."""
    return [action_of(entry) if entry.call else None for entry in entries]


def action_of(entry: Entry) -> Action:
    """What a call does. `scratch` is the writing of a throwaway script, and `change` is any other writing."""
    *arguments, returned = entry.sections
    named = _COMMAND_ARGUMENT.search(entry.title)
    command = named[1] if named else entry.title
    if command.startswith("#") and arguments:
        lines = [*command.split(" ⏎ "), *arguments[0].lines]
        command = next((line for line in lines if not line.startswith("#")), "")
    command = _SET_UP.sub("", command, count=1)
    is_shell = bool(named) or (len(arguments) == 1 and not arguments[0].label and " " in command)
    if is_shell and _COMMAND.match(command):
        script = "\n".join(line for section in arguments for line in section.lines)
        return _shell_action(command, script)

    # Other tools are told apart by where the bulk of their text is.
    if any(section.lines for section in arguments):
        return "scratch" if _SCRATCH.search(entry.title) else "change"
    if len(returned.lines) > _LONG_RESULT and not returned.is_json:
        return "read"
    return "other"


def _shell_action(command: str, script: str) -> Action:
    target = _WRITES_FILE.match(command)
    if _EDITS_IN_SCRIPT.search(script) and not (target and _SCRATCH.search(target[1].removeprefix("/tmp/"))):
        return "change"
    if target:
        return "scratch" if _SCRATCH.search(target[1]) else "change"
    if _DIFFS.match(command):
        return "diff"
    if _CHANGES.search(command):
        return "change"
    if _READS.match(command):
        return "read"
    return "test" if _TESTS.search(command) else "run"
