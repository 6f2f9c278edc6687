"""The command that prints the work log of a transcript, to paste into a new conversation."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from assembler.cli.arguments import Misuse, add_command
from assembler.cli.files import TRANSCRIPT_HELP, display_name, read_recording
from assembler.cli.terminal import plain, print_json
from assembler.errors import InputError


def register(commands: Any) -> None:
    """Add `handover`."""
    summary = "print the work log of a transcript, to paste into a new conversation"
    parser = add_command(commands, "handover", summary=summary, example="run.jsonl --focus 'the failing migration'")
    parser.add_argument("transcript", metavar="FILE", help=TRANSCRIPT_HELP)
    parser.add_argument("--tokens", type=int, default=4000, metavar="N", help="the most to print; default: %(default)s")
    parser.add_argument("--focus", metavar="TEXT", help="favour the work that matches this")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from assembler.history.handover import LEAST_TOKENS, handover

    if args.tokens < LEAST_TOKENS:
        raise Misuse(f"--tokens is {args.tokens}, which is too few for a log. Give at least {LEAST_TOKENS}.")
    recording = read_recording(args.transcript)
    text = handover(recording.messages(), max_tokens=args.tokens, focus=args.focus)
    if not text:
        raise InputError(f"{display_name(args.transcript)} has no work to hand over. Choose another transcript.")
    if args.json:
        print_json({"text": text, "notes": [*recording.notes, *recording.damage]})
        return 0
    for note in recording.damage:
        print(note, file=sys.stderr)
    print(plain(text))
    return 0
