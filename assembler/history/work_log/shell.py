"""What a shell command does, as far as its text shows."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

_MOST_PATHS = 100

_HEREDOC = re.compile(
    r"""<<-? *['"]?(\w{1,40})\b['"]?([^\n]{0,400})\n(.*?)(?:\n[ \t]*\1[ \t]*(?=\n|$)|\Z)""", re.DOTALL
)
_INLINE_SCRIPT = re.compile(r"""( -[ce] )(["'])([ \t]*\n.*)\2""", re.DOTALL)
_MESSAGE_IN_HEREDOC = re.compile(r'"\$\(cat <<…\s*\)"')
_BLANK_LINES = re.compile(r"\n\s+")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)
_SEPARATOR = re.compile(r"&&|\|\||[;|\n]|\$\(")
_OPENING = re.compile(r"(?:[\s({!]|\w+=\S*|(?:do|then|else|if|sudo|env|time|xargs(?: -\S+)*|timeout \d+\w?)\s)*")
_PLUMBING = re.compile(r" ?2>(?:&1|/dev/null)| ?\| *(?:head|tail)(?: +-n)?(?: +-?\d+)?(?= *(?:$|[;&|\n]))")
_COMMENT = re.compile(r"^[ \t]*#.*\n", re.MULTILINE)
_REDIRECT = re.compile(r"(?:(?<![\d&>=-])>>? *|\btee (?:-a )?)(?!/dev/)([\w.~/-]*[\w-]\.?\w*)")
_PATH = re.compile(r"(?<![\w~./-])[\w~./-]*\w\.[A-Za-z]\w{0,5}\b")
_OPENS_TO_WRITE = re.compile(r"""open\([^\n]{0,200}["'][wa]b?["']|write_text\(|writeFileSync\(""")
_FILE_IN_SCRIPT = re.compile(r"""(?:open\(|Path\(|(?:path|file)\w* = )["']([\w~./-]+\.\w+)["']""", re.IGNORECASE)
_NEW_TEXT_IN_SCRIPT = re.compile(r"""^\s*(?:new|replacement)\w* = r?(?:\"\"\"|'''|["'])""", re.MULTILINE)

_READS = re.compile(
    r"(?:cat|ls|[ef]?grep|rg|fd|head|tail|sed|awk|nl|wc|tree|pwd|which|type|file|stat|diff|sort|uniq|cut|tr|jq|du"
    r"|find(?!.* -(?:delete|exec (?:rm|mv|sed -i)))"
    r"|cd|echo|printf|true|test|\[|for|while|read|done|fi|sleep|date|env|printenv|export|source|tee|basename|dirname"
    r"|git(?: -C \S+| --no-pager)* (?:log|show|status|blame|diff|grep|ls-\w+|rev-\w+|cat-file|reflog|merge-base"
    r"|check-ignore|remote|for-each-ref|branch(?! +-[dDmM]| +\w))"
    r"|gh \w+ (?:view|list|diff|status)|gh api(?!.* (?:-[fFX]|--method|--field|--raw-field|--input)))(?![\w.-])"
)
_EDITS = re.compile(r"(?:sed|perl)(?: -\w+)* -\w*i|(?:apply_)?patch\b|git apply\b")
_ACTS = re.compile(
    r"(?:find|mv|cp|rm|chmod|ln|kill|git|gh|docker|kubectl|terraform|ssh|scp|aws|gcloud|psql|mysql)\b"
    r"|curl .*(?:-X|--data|-d )|(?:\S+ -m )?\S+ (?:install|add|remove|uninstall|publish|deploy)\b"
)

Effect = Literal["reads", "edits", "runs", "acts"]


class Command(NamedTuple):
    """A command, as the work log needs it."""

    text: str  # without the files that it holds, or what only pages its output
    program: str
    effect: Effect
    paths: tuple[str, ...]  # of the files that it writes
    folders: tuple[str, ...]  # that it moves into
    body: str  # the files and scripts that it holds


def read_command(given: str) -> Command:
    """What a command does. One that is not known is taken to run something, so its outcome is quoted."""
    bodies = [match[3] for match in _HEREDOC.finditer(given)] if "<<" in given else []
    text = _HEREDOC.sub(r"<<…\2", given) if bodies else given
    text = _MESSAGE_IN_HEREDOC.sub('"…"', text)
    inline = _INLINE_SCRIPT.search(text)
    if inline:
        bodies.append(inline[3])
        text = f'{text[: inline.start()]}{inline[1]}"…"{text[inline.end() :]}'
    text = _BLANK_LINES.sub("\n", _PLUMBING.sub("", _COMMENT.sub("", text))).strip()
    body = "\n".join(bodies)

    unquoted = _QUOTED.sub("''", text)
    steps = [step[_skipped(step) :].strip() for step in _SEPARATOR.split(unquoted)]
    steps = [step for step in steps if step]
    paths = _REDIRECT.findall(unquoted) if ">" in unquoted or "tee " in unquoted else []
    edits = [step for step in steps if _EDITS.match(step)]
    paths += [path for step in edits for path in _PATH.findall(step)[-1:]]
    others = [step for step in steps if not _READS.match(step) and step not in edits]

    # A script that is written only to be run is no part of the work.
    run = "\n".join(others)
    paths = [path for path in paths[:_MOST_PATHS] if path not in run]
    script = body or text
    edited = _FILE_IN_SCRIPT.findall(script) if (others or paths) and _OPENS_TO_WRITE.search(script) else []
    if edited and ".read" in script:
        # The script edits files, so those and their new text matter more than the script does.
        new_text = _NEW_TEXT_IN_SCRIPT.search(script)
        body = script[new_text.end() :] if new_text else body
        paths = edited if others else []
        edits += others or steps
    folders = tuple(step[3:] for step in steps if step.startswith("cd "))
    program = (edits or others or steps or [""])[0].partition(" ")[0]
    return Command(text, program, _effect(edits, others, paths), tuple(dict.fromkeys(paths)), folders, body)


def _effect(edits: list[str], others: list[str], paths: list[str]) -> Effect:
    if edits or (paths and not others):
        return "edits"
    if any(map(_ACTS.match, others)):
        return "acts"
    return "runs" if others else "reads"


def _skipped(step: str) -> int:
    opening = _OPENING.match(step)
    return opening.end() if opening else 0
