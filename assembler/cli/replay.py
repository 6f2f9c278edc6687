"""The command that tries specs on a recorded conversation."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import add_command, add_settings
from assembler.cli.files import TRANSCRIPT_HELP, read_recording, write_page
from assembler.cli.inputs import inputs_of
from assembler.cli.named_call import changes_of, spec_of
from assembler.cli.replay_report import print_report
from assembler.cli.terminal import print_json, progress, say, show

if TYPE_CHECKING:
    from assembler.replay.recordings import Recording
    from assembler.replay.replayer import Replay

_WINDOWS = ("32k", "64k", "128k", "200k")  # These and the models are tried when no spec is given.
_MODELS = ("gpt-5.4", "claude-sonnet-4-6")
_TOLERANCE = 0.01  # A share lost that is this near the least counts as no worse.


def register(commands: Any) -> None:
    """Add `replay`."""
    summary = "run a recorded conversation through specs, turn by turn"
    parser = add_command(
        commands, "replay", summary=summary, example="agent.yaml run.json --with window=8k --with window=32k"
    )
    parser.add_argument("specs", nargs="*", metavar="SPEC", help="several are compared; with none, a few windows are")
    parser.add_argument("transcript", metavar="TRANSCRIPT", help=TRANSCRIPT_HELP)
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
        if not args.specs:
            replays = _replay_windows(transcript, args=args, advance=advance)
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
        if not args.specs:
            show("", say((_advice(replays), "bold")))
    return 0 if all(replay.passed for replay in replays) else 1


def _replay_windows(
    transcript: Recording, *, args: argparse.Namespace, advance: Callable[[str, int, int], None]
) -> list[Replay]:
    """The replays of the default spec, with the --with flags, in larger windows until one sheds nothing."""
    from assembler.assembly import Assembler
    from assembler.replay.replayer import Replayer
    from assembler.replay.script import read_transcript
    from assembler.spec import compile_spec

    changes = changes_of(args.overrides)
    windows = [changes.pop("window")] if "window" in changes else list(_WINDOWS)
    specs = [compile_spec(_default_spec(transcript), window=window, **changes) for window in windows]
    inputs = inputs_of(specs[0], args.inputs, args.set)
    player = Replayer(Assembler(specs[0]), expect=args.expect)
    replays = []
    for window, spec in zip(windows, specs, strict=True):
        name = f"window={window}"
        script = read_transcript(spec, transcript, inputs)
        replays.append(player.run(script, name=name, progress=partial(advance, name)))
        if _has_room_to_spare(replays[-1]):
            break
    return replays


def _replay_variants(
    path: str, transcript: Any, *, args: argparse.Namespace, advance: Callable[[str, int, int], None]
) -> list[Replay]:
    """The replay of a spec as it is written, and one for each --with flag."""
    from assembler.assembly import Assembler
    from assembler.replay.replayer import Replayer
    from assembler.replay.script import read_transcript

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
    player = Replayer(Assembler(spec), expect=args.expect)
    replays = []
    for name, variant in variants:
        script = read_transcript(variant, transcript, inputs)
        replays.append(player.run(script, name=name, progress=partial(advance, name)))
    return replays


def _default_spec(recording: Recording) -> dict[str, Any]:
    """A plain agent. Its model takes the recording's format where it can, since converting drops reasoning."""
    from assembler.providers import detect
    from assembler.tokens import find_model

    api = next((provider.name for provider in map(detect, recording.messages()) if provider), None)
    model = next((name for name in _MODELS if find_model(name).api == api), _MODELS[0])
    return {
        "version": 1,
        "model": model,
        "reserve_output": "12%",
        "tiers": {
            "task": {"content": [{"input": "task"}]},
            "history": {"input": "messages", "unanswered": "close"},
        },
    }


def _has_room_to_spare(replay: Replay) -> bool:
    """Whether a larger window would send just the same."""
    return not any(turn.taken_out or turn.overflow for turn in replay.turns)


def _advice(replays: Sequence[Replay]) -> str:
    """The window to pick, and why: it is the cheapest of those that lose about as little as any."""
    fitting = [replay for replay in replays if replay.passed and not replay.totals["overflows"]]
    if not fitting:
        return "No window suits this run: each overflowed, or lost an expected text. Try a spec with a larger one."
    least = min(replay.totals["lost_share"] for replay in fitting)
    near = [replay for replay in fitting if replay.totals["lost_share"] <= least + _TOLERANCE]
    best = min(near, key=lambda replay: replay.totals["cost"])
    pick = f"Pick {best.name} for {best.spec.model.name}."
    if _has_room_to_spare(best):
        return f"{pick} The whole run fits in it, and no smaller window tried saved money with as little lost."
    totals = best.totals
    cost_share = totals["cost"] / max(1, totals["everything_cost"])
    return (
        f"{pick} It is the cheapest whose loss, {totals['lost_share']:.1%}, is within a point of the least, "
        f"{least:.1%}. It costs {cost_share:.0%} of sending everything."
    )
