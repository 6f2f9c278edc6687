"""The command that tells what broke the cache, or what a change to a spec does."""

from __future__ import annotations

import argparse
import os
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import Misuse, add_command, add_settings
from assembler.cli.files import log_of, read
from assembler.cli.named_call import preview
from assembler.cli.spec_diff import compare_specs
from assembler.cli.terminal import print_json, say, show, table
from assembler.errors import InputError

if TYPE_CHECKING:
    from assembler.debug.cache.diff import Diff
    from assembler.debug.cache.prompts import Prompt
    from assembler.debug.logs.reading import Log

_WRAPPER_KEYS = ("request", "body", "params")  # where batch files and recorders keep a request
_VISIBLE = str.maketrans({"\n": "\\n", "\t": "\\t"})


def register(commands: Any) -> None:
    """Add `diff`."""
    summary = "find where two requests' cached prefix breaks, or all that two specs send differently"
    parser = add_command(commands, "diff", summary=summary, example="old.yaml new.yaml --inputs inputs.yaml")
    parser.add_argument("earlier", metavar="A", help="the earlier spec or request: a file, or LOG:LINE in a log")
    parser.add_argument("later", metavar="B", help="the later one")
    parser.add_argument("--inputs", help="take A and B as specs, and give both this file of inputs")
    parser.add_argument("--spec", help="take A and B as files of inputs to this spec")
    add_settings(parser, with_help="change a key of each spec, such as window=8k")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from assembler.debug.cache.diff import diff

    if args.spec and args.inputs:
        raise Misuse("--inputs compares two specs, and --spec compares two files of inputs. Give one of them.")
    if args.inputs or (not args.spec and _is_spec(args.earlier)):
        return compare_specs(args)
    if not args.spec and (args.set or args.overrides):
        raise Misuse("--set and --with apply to a spec. Name one with --spec.")
    found = diff(_prompt(args.earlier, args), _prompt(args.later, args))
    if args.json:
        print_json(asdict(found))
    else:
        _print(found)
    return 0


def _is_spec(source: str) -> bool:
    """Only a regular file is looked into, since a pipe can be read just once."""
    if not os.path.isfile(source) or log_of(source):
        return False
    data = read(source)
    return isinstance(data, dict) and ("tiers" in data or "extends" in data)


def _prompt(source: str, args: argparse.Namespace) -> Prompt:
    from assembler.debug.cache.prompts import read_record, read_request

    if args.spec:
        return preview(args, source).prompt
    log = log_of(source)
    data = _logged_record(log) if log else read(source)
    try:
        if log:
            return read_record(data)
        return read_request(_unwrapped(data))
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _logged_record(log: Log) -> dict[str, Any]:
    """The record of the log's last call, which must hold its request."""
    line, record = log.last()
    if "request" in record:
        return record
    remedy = "Set `log.content: true` in the spec."
    if "overflow" in record:
        remedy = "That call overflowed."
    raise InputError(f"Line {line} of {log.path} holds no request. {remedy}")


def _unwrapped(data: Any) -> Any:
    if isinstance(data, dict):
        for key in _WRAPPER_KEYS:
            if key in data:
                return data[key]
    return data


def _print(found: Diff) -> None:
    if found.path:
        _print_break(found)
    cause = say((found.cause, "bold green"))
    lost = say("none")
    if found.lost:
        cause = say((found.cause, "bold yellow"))
        lost = say((f"about {found.lost:,}", "bold"))
    earlier_tokens, later_tokens = found.tokens
    rows = table("=", "")
    rows.add_row(say(("cause", "dim")), cause)
    rows.add_row("", say(found.explanation))
    rows.add_row(say(("size", "dim")), f"{earlier_tokens:,} tokens, then {later_tokens:,}")
    rows.add_row(say(("shared", "dim")), f"about {found.shared:,}, of which the cache can serve {found.cached:,}")
    rows.add_row(say(("lost", "dim")), lost)
    show(rows)


def _print_break(found: Diff) -> None:
    common = (found.common.translate(_VISIBLE), "dim")
    texts = table("=", "")
    texts.add_row(say("  A"), say(common, (_continuation(found.before), "bold red")))
    texts.add_row(say("  B"), say(common, (_continuation(found.after), "bold green")))
    place = say("The prefix breaks in ", (found.path, "bold"), f", at byte {found.offset:,}.")
    show(place, "", texts, "")


def _continuation(text: str) -> str:
    if not text:
        return "⟨end⟩"
    return text.translate(_VISIBLE)
