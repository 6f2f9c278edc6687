"""The command that prints a request."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from assembler.cli.arguments import add_call, add_command
from assembler.cli.inputs import inputs_of
from assembler.cli.named_call import spec_of
from assembler.cli.terminal import plain, print_json


def register(commands: Any) -> None:
    """Add `render`."""
    parser = add_command(
        commands, "render", summary="print the request for a spec and its inputs", example="qa.yaml --set question=Why?"
    )
    add_call(parser)
    parser.add_argument("--text", action="store_true", help="print it as readable text")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from assembler.assembly import Assembler
    from assembler.debug.record import as_json

    spec = spec_of(args.spec, args.overrides)
    inputs = inputs_of(spec, args.inputs, args.set)
    # This call is logged, as its request may well be sent.
    context = Assembler(spec).assemble(inputs)
    if not args.text:
        print_json(as_json(context.request))
    elif args.json:
        print_json(context.text)
    elif sys.stdout.isatty():
        print(plain(context.text))
    else:
        print(context.text)
    return 0
