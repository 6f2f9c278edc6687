"""The `assembler` command. Exit codes: 0 for success, 1 for findings, 2 for misuse."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

from assembler.cli import diff, explain, replay, stats, validate
from assembler.cli.arguments import Misuse
from assembler.cli.terminal import plain
from assembler.errors import AssemblerError, SpecError


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # the same bytes in any locale

    parser = argparse.ArgumentParser(prog="assembler", description="Decide what goes into an LLM's context window.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (validate, explain, diff, replay, stats):
        module.register(commands)
    words = sys.argv[1:] if argv is None else list(argv)
    args, rest = parser.parse_known_args(words)
    if rest:  # an option may stand between a command's files
        command = commands.choices.get(words[0])
        args = command.parse_intermixed_args(words[1:]) if command else parser.parse_args(words)
    try:
        code: int = args.run(args)
        sys.stdout.flush()
    except SpecError as error:
        validate.show_diagnostics(error.diagnostics)
        return 1
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (AssemblerError, OSError) as error:
        print(f"error: {plain(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, Misuse | OSError) else 1
    except KeyboardInterrupt:
        return 130
    return code
