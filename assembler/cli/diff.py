"""The command that tells what broke the cache."""

from __future__ import annotations

import argparse
from collections import deque
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import Misuse, add_settings, command, inputs_of, log_of, read, spec_of
from assembler.cli.drawing import say, show, table
from assembler.cli.terminal import print_json
from assembler.errors import InputError

if TYPE_CHECKING:
    from assembler.debug.diff import Diff, Prompt

_VISIBLE = str.maketrans({"\n": "\\n", "\t": "\\t"})


def register(commands: Any) -> None:
    parser = command(commands, "diff", "find where two requests' cached prefix breaks", "monday.json tuesday.json")
    parser.add_argument("earlier", metavar="A", help="the earlier request: a file, or LOG:LINE in a log with content")
    parser.add_argument("later", metavar="B", help="the later request")
    parser.add_argument("--spec", help="take A and B as files of inputs to this spec")
    add_settings(parser, "change a key of that spec, such as window=8k")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from assembler.debug.diff import diff

    if not args.spec and (args.set or args.overrides):
        raise Misuse("--set and --with apply to a spec. Name one with --spec.")
    found = diff(_prompt(args.earlier, args), _prompt(args.later, args))
    if args.json:
        print_json(asdict(found))
    else:
        _print(found)
    return 0


def _prompt(source: str, args: argparse.Namespace) -> Prompt:
    from assembler.assembly import trial
    from assembler.debug.diff import read_request

    if args.spec:
        spec = spec_of(args.spec, args.overrides)
        return trial(spec, inputs_of(spec, source, args.set)).prompt
    if log := log_of(source):
        line, record = deque(log, maxlen=1)[0]
        if "request" not in record:
            remedy = "That call overflowed." if "overflow" in record else "Set `log.content: true` in the spec."
            raise InputError(f"Line {line} of {log.path} holds no request. {remedy}")
        request, api = record["request"], record["api"]
    else:
        request, api = read(source), None
        if isinstance(request, dict):  # batch files and recorders wrap the body
            request = next((request[key] for key in ("request", "body", "params") if key in request), request)
    try:
        return read_request(request, api)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _print(found: Diff) -> None:
    if found.path:
        lead = found.common.translate(_VISIBLE), "dim"
        texts = table("=", "")
        for name, text, colour in (("A", found.before, "red"), ("B", found.after, "green")):
            texts.add_row(say(f"  {name}"), say(lead, (text.translate(_VISIBLE) or "⟨end⟩", f"bold {colour}")))
        show(say("The prefix breaks in ", (found.path, "bold"), f", at byte {found.offset:,}."), "", texts, "")
    rows = table("=", "")
    rows.add_row(say(("cause", "dim")), say((found.cause, "bold yellow" if found.lost else "bold green")))
    rows.add_row("", say(found.explanation))
    rows.add_row(say(("size", "dim")), f"{found.tokens[0]:,} tokens, then {found.tokens[1]:,}")
    rows.add_row(say(("shared", "dim")), f"about {found.shared:,}, of which the cache can serve {found.cached:,}")
    rows.add_row(say(("lost", "dim")), say((f"about {found.lost:,}", "bold") if found.lost else "none"))
    show(rows)
