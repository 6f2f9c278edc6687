"""The command that tries specs on a recorded conversation."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import add_command, add_settings
from assembler.cli.calls import spec_of
from assembler.cli.drawing import COLOURS, counted, progress, say, show, table, window_bar
from assembler.cli.files import read_recording, write_page
from assembler.cli.inputs import inputs_of
from assembler.cli.terminal import console, print_json

if TYPE_CHECKING:
    from rich.console import RenderableType

    from assembler.debug.replay import Replay, Turn

_MAX_QUIET_TURNS = 4  # A longer run of turns on which nothing happened is shown by its ends.


def register(commands: Any) -> None:
    """Add `replay`."""
    summary = "run a recorded conversation through specs, turn by turn"
    parser = add_command(
        commands, "replay", summary=summary, example="agent.yaml run.json --with window=8k --with window=32k"
    )
    parser.add_argument("specs", nargs="+", metavar="SPEC", help="several are compared side by side")
    parser.add_argument("transcript", metavar="TRANSCRIPT", help="a list of messages, or an object with `messages`")
    parser.add_argument("--inputs", metavar="FILE", help="the spec's other inputs, as JSON or YAML")
    add_settings(
        parser, with_help="also try the spec with these keys changed, such as window=8k,threshold=70%%; repeatable"
    )
    parser.add_argument("--all", action="store_true", help="list every turn of every spec")
    parser.add_argument("--html", metavar="FILE", help="also write a page with a chart, and every turn's context")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from assembler.debug.page import replay_page

    transcript = read_recording(args.transcript)
    replays = []
    page = ""
    with progress() as advance:
        for path in args.specs:
            replays += _replay_variants(path, transcript, args=args, advance=advance)
        if args.html:
            page_progress = partial(advance, "Writing the page")
            page = replay_page((replay.to_dict(), replay.records(page_progress)) for replay in replays)
    if args.html:
        write_page(args.html, page)
    if args.json:
        print_json([replay.to_dict() for replay in replays])
        return 0
    if args.all or len(replays) == 1:
        for replay in replays:
            show(_title(replay), "", _turns(replay, show_all=args.all), _legend(replay), "")
    show(_totals(replays), "", *_overflow_notes(replays), *_notes(replays))
    return 0


def _replay_variants(
    path: str, transcript: Any, *, args: argparse.Namespace, advance: Callable[[str, int, int], None]
) -> list[Replay]:
    """The replay of a spec as it is written, and one for each --with flag."""
    from assembler.inspect import replay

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
    return [
        replay(variant, transcript, inputs, name=name, progress=partial(advance, name)) for name, variant in variants
    ]


def _title(replay: Replay) -> RenderableType:
    spec = replay.spec
    about = f"  {spec.model.name} · trigger ┃ {spec.trigger:,} · window {spec.window:,}"
    return say((replay.name, "bold"), (about, "dim"))


def _turns(replay: Replay, *, show_all: bool) -> RenderableType:
    rows = table(">turn", ">tokens", "=", ">cached", ">cost", ">if all sent", "newly shed")
    cells = partial(_turn_cells, replay=replay, bar_width=max(8, min(24, console().width - 64)))
    for is_quiet, group in groupby(replay.turns, key=_is_quiet):
        turns = list(group)
        if is_quiet and len(turns) > _MAX_QUIET_TURNS and not show_all:
            rows.add_row(*cells(turns[0]))
            rows.add_row("⋮", style="dim")
            rows.add_row(*cells(turns[-1]))
        else:
            for turn in turns:
                rows.add_row(*cells(turn))
    return rows


def _is_quiet(turn: Turn) -> bool:
    return not turn.shed and not turn.stepped


def _turn_cells(turn: Turn, *, replay: Replay, bar_width: int) -> list[RenderableType]:
    if turn.overflow:
        return [str(turn.number), "", say(("overflow", "red"))]
    cached_share = turn.sent.cached / max(1, turn.sent.tokens)
    cached_style = "green" if cached_share >= 0.5 else "yellow"
    return [
        str(turn.number),
        f"{turn.sent.tokens:,}",
        window_bar(turn.tiers, window=replay.spec.window, trigger=replay.spec.trigger, width=bar_width),
        say((f"{cached_share:.0%}", cached_style)),
        f"{turn.sent.cost:,.0f}",
        say((f"{turn.everything.cost:,.0f}", "dim")),
        _events(turn),
    ]


def _events(turn: Turn) -> RenderableType:
    counts = Counter((record.tier, record.action) for record in turn.shed)
    events = []
    for (tier, action), count in counts.items():
        if tier == "history":
            events.append(f"{count} {action}")
        else:
            events.append(f"{count} {tier} {action}")
    step = ""
    if turn.stepped:
        step = f"step {turn.step}"
        if events:
            step += ": "
    return say((step, "bold"), ", ".join(events))


def _legend(replay: Replay) -> RenderableType:
    if not console().color_system:
        return ""
    legend = say(" " * 14)
    for tier, colour in COLOURS.items():
        if any(turn.tiers.get(tier) for turn in replay.turns):
            legend += say(("█ ", colour), (f"{tier}  ", "dim"))
    return legend


def _totals(replays: list[Replay]) -> RenderableType:
    rows = table("", ">turns", ">peak", ">steps", ">shed", ">cached", ">cost", ">if all sent", ">ratio")
    for replay in replays:
        totals = replay.totals
        completed = ""
        if totals["overflows"]:
            completed = f"{totals['turns'] - totals['overflows']:,} of "
        rows.add_row(
            say((replay.name, "bold")),
            say((completed, "red"), f"{totals['turns']:,}"),
            f"{totals['peak']:,}",
            f"{totals['steps']:,}",
            f"{totals['items_shed']:,}",
            f"{totals['cached_share']:.0%}",
            f"{totals['cost']:,}",
            f"{totals['everything_cost']:,}",
            _cost_ratio(totals),
        )
    return rows


def _cost_ratio(totals: dict[str, Any]) -> RenderableType:
    if not totals["everything_cost"]:
        return ""
    ratio = totals["cost"] / totals["everything_cost"]
    style = "bold green" if ratio <= 1 else "bold yellow"
    return say((f"{ratio:.2f}×", style))


def _overflow_notes(replays: list[Replay]) -> list[RenderableType]:
    lines: list[RenderableType] = []
    for replay in replays:
        overflowed = [turn for turn in replay.turns if turn.overflow]
        if overflowed:
            first = overflowed[0]
            lead = f"{replay.name}: {counted(len(overflowed), 'turn')} overflowed, and added to neither cost."
            lines.append(say((lead, "red"), f" Turn {first.number}: {first.overflow}"))
    return lines


def _notes(replays: list[Replay]) -> list[RenderableType]:
    notes: list[str] = []
    peak = max(replay.totals["everything_peak"] for replay in replays)
    if peak:
        notes.append(
            f"Costs are in tokens at the plain input price, with the cache. Sending all needs up to {peak:,} tokens."
        )
    for replay in replays:
        notes += replay.notes
    return [say((note, "dim")) for note in dict.fromkeys(notes)]
