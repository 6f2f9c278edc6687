"""The command that tries specs on a recorded conversation."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import add_command, add_settings
from assembler.cli.calls import spec_of
from assembler.cli.drawing import progress
from assembler.cli.files import read_recording, write_page
from assembler.cli.inputs import inputs_of
from assembler.cli.replay_report import print_report
from assembler.cli.terminal import print_json

if TYPE_CHECKING:
    from assembler.debug.replay.replayer import Replay


def register(commands: Any) -> None:
    """Add `replay`."""
    summary = "run a recorded conversation through specs, turn by turn"
    parser = add_command(
        commands, "replay", summary=summary, example="agent.yaml run.json --with window=8k --with window=32k"
    )
    parser.add_argument("specs", nargs="+", metavar="SPEC", help="several are compared side by side")
    parser.add_argument("transcript", metavar="TRANSCRIPT", help="messages as JSON or YAML, or a Claude Code session")
    parser.add_argument("--inputs", metavar="FILE", help="the spec's other inputs, as JSON or YAML")
    add_settings(
        parser, with_help="also try the spec with these keys changed, such as window=8k,threshold=70%%; repeatable"
    )
    parser.add_argument(
        "--expect",
        action="append",
        default=[],
        metavar="TEXT",
        help="exit with 1 unless this is in every request from the turn at which it enters the inputs; repeatable",
    )
    parser.add_argument("--all", action="store_true", help="list every turn, step and loss of every spec")
    parser.add_argument("--html", metavar="FILE", help="also write a page with a chart, and every turn's context")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    transcript = read_recording(args.transcript)
    replays = []
    page = ""
    with progress() as advance:
        for path in args.specs:
            replays += _replay_variants(path, transcript, args=args, advance=advance)
        if args.html:
            from assembler.debug.page import replay_page

            page_progress = partial(advance, "Writing the page")
            page = replay_page((replay.to_dict(), replay.records(page_progress)) for replay in replays)
    if args.html:
        write_page(args.html, page)
    if args.json:
        print_json([replay.to_dict() for replay in replays])
    else:
        print_report(replays, show_all=args.all)
    return 0 if all(replay.passed for replay in replays) else 1


def _replay_variants(
    path: str, transcript: Any, *, args: argparse.Namespace, advance: Callable[[str, int, int], None]
) -> list[Replay]:
    """The replay of a spec as it is written, and one for each --with flag."""
    from assembler.assembly import Assembler
    from assembler.debug.replay.transcripts import read_transcript
    from assembler.inspect import replayer

    spec = spec_of(path)
    inputs = inputs_of(spec, args.inputs, args.set)
    title = spec.name
    prefix = ""
    if len(args.specs) > 1:
        title = path
        prefix = f"{path} "
    variants = [(title, spec)]
    for overrides in args.overrides:
        variants.append((prefix + overrides, spec_of(path, [overrides])))
    player = replayer(Assembler(spec), expect=args.expect)
    replays = []
    for name, variant in variants:
        script = read_transcript(variant, transcript, inputs)
        replays.append(player.run(script, name=name, progress=partial(advance, name)))
    return replays
