"""The `assembler` command. Exit codes: 0 for success, 1 for findings, 2 for misuse."""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from assembler.cli import diff, explain, handover, render, replay, show, stats, validate, why
from assembler.cli.arguments import Misuse
from assembler.cli.diagnostics import show_diagnostics
from assembler.cli.terminal import plain
from assembler.errors import AssemblerError, SpecError


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # the same bytes in any locale

    if argv is None:
        argv = sys.argv[1:]
        _collect_less()
    args = _parse(list(argv))
    try:
        code: int = args.run(args)
        sys.stdout.flush()
    except SpecError as error:
        show_diagnostics(error.diagnostics)
        return 1
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (AssemblerError, OSError) as error:
        print(f"error: {plain(str(error))}", file=sys.stderr)
        if isinstance(error, Misuse | OSError):
            return 2
        return 1
    except KeyboardInterrupt:
        return 130
    return code


def _collect_less() -> None:
    """Spare a process of our own the collector's searches, since most of what a command makes lives until it ends."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="assembler", description="Decide what goes into an LLM's context window.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (validate, show, render, explain, why, diff, replay, handover, stats):
        module.register(commands)
    args, unknown = parser.parse_known_args(words)
    if not unknown:
        return args
    # An option may stand between a command's files, which only the command's own parser can sort out.
    command: argparse.ArgumentParser | None = commands.choices.get(words[0])
    if command is None:
        return parser.parse_args(words)
    return command.parse_intermixed_args(words[1:])
