"""The command that says whether a text was sent, and if not, why."""

from __future__ import annotations

import argparse
import re
import sys
from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import Misuse, add_call, add_command, add_labels, labels_of
from assembler.cli.named_call import named_log, preview
from assembler.cli.terminal import MAX_ROWS, action_label, counted, print_json, say, show, tier_colour
from assembler.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from assembler.debug.find import Found, Match
    from assembler.debug.logs.reading import Log


def register(commands: Any) -> None:
    """Add `why`."""
    parser = add_command(
        commands, "why", summary="say whether a text was sent, and if not, why", example="'30 days' qa.yaml inputs.yaml"
    )
    parser.add_argument("text", metavar="TEXT", help="a word or a phrase; case and white space do not matter")
    add_call(parser, takes_logs=True)
    add_labels(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    log = named_log(args)
    if args.labels and not log:
        raise Misuse(f"--label chooses among the calls in a log, and {args.spec} is not one. Name a log.")
    if log:
        found_by_line = _search_log(log, args.text, labels_of(args))
        if args.json:
            print_json([{"line": line, **asdict(found)} for line, found in found_by_line.items()])
        else:
            _show_calls(found_by_line)
    else:
        found = preview(args, args.inputs).find(args.text)
        if args.json:
            print_json(asdict(found))
        else:
            show(*_answer(found))
    return 0


def _search_log(log: Log, text: str, labels: dict[str, str]) -> dict[int, Found]:
    from assembler.debug.find import CONTENT_REMEDY, find

    found_by_line = {}
    overflow_lines = []
    bare_lines = []
    for line, record in log.labelled(labels):
        if "request" in record:
            found_by_line[line] = find(record, text)
        elif "overflow" in record:
            overflow_lines.append(line)
        else:
            bare_lines.append(line)
    if log.skipped:
        note = f"{counted(len(log.skipped), 'line')} could not be read or searched, from line {log.skipped[0]} on."
        print(note, file=sys.stderr)
    if overflow_lines:
        note = f"{counted(len(overflow_lines), 'call')} overflowed and sent nothing, from line {overflow_lines[0]} on."
        if not (found_by_line or bare_lines):
            raise InputError(f"{note} No line holds content to search: that needs a request, and `log.content: true`.")
        print(note, file=sys.stderr)
    if not found_by_line:
        raise InputError(f"{log.path} holds no content, so there is no knowing whether it was sent. {CONTENT_REMEDY}")
    if bare_lines:
        calls = f"{counted(len(bare_lines), 'call')} logged no content, from line {bare_lines[0]} on"
        print(f"{calls}, so there is no knowing whether it was sent there.", file=sys.stderr)
    return found_by_line


def _show_calls(found_by_line: dict[int, Found]) -> None:
    """Neighbouring calls in which the text met the same fate share an answer."""

    def outcome(line: int) -> tuple[str, list[tuple[str, bool, str]]]:
        found = found_by_line[line]
        return found.verdict, [(match.id, match.sent, match.action) for match in found.matches]

    for _, group in groupby(found_by_line, key=outcome):
        first, *later = group
        lead = f"Line {first}: "
        if later and later[-1] - first == len(later):
            lead = f"Lines {first} to {later[-1]}: "
        elif later:
            # The lines between were not searched, so the answer must not seem to cover them.
            lead = f"{len(later) + 1:,} of lines {first} to {later[-1]}: "
        show(*_answer(found_by_line[first], lead=lead), "")


def _answer(found: Found, *, lead: str = "") -> list[RenderableType]:
    verdict_style = "bold green" if found.sent else "bold red"
    lines: list[RenderableType] = [say((lead, "dim"), (found.verdict, verdict_style))]
    sent_first = sorted(found.matches, key=lambda match: not match.sent)
    for match in sent_first[:MAX_ROWS]:
        lines.append(_fate(match))
        lines.append(_excerpt(match))
    hidden = len(sent_first) - MAX_ROWS
    if hidden > 0:
        lines.append(say((f"  … and {counted(hidden, 'more item')}, which --json lists.", "dim")))
    return lines


def _fate(match: Match) -> RenderableType:
    if match.tier == "request":
        return say("  The request held it, outside any one item")
    line = say("  ", (match.id, tier_colour(match.tier)), (f" in {match.tier}", "dim"), " was ")
    line += action_label(match.action)
    if match.sent and match.action not in ("kept", "repaired"):
        line += say(", but this part was sent")
    elif match.reason:
        line += say(f": {match.reason}")
    return line


def _excerpt(match: Match) -> RenderableType:
    from rich.padding import Padding

    before, text, after = (re.sub(r"\s+", " ", piece) for piece in match.excerpt)
    return Padding.indent(say((before, "dim"), (text, "bold"), (after, "dim")), 4)
