"""The command that tries specs on a recorded conversation."""

from __future__ import annotations

import argparse
from collections import Counter
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import add_settings, command, inputs_of, read, spec_of
from assembler.cli.drawing import COLOURS, counted, progress, say, show, stacked, table
from assembler.cli.explain import write_page
from assembler.cli.terminal import console, print_json

if TYPE_CHECKING:
    from rich.console import RenderableType

    from assembler.debug.replay import Replay, Turn


def register(commands: Any) -> None:
    summary = "run a recorded conversation through specs, turn by turn"
    parser = command(commands, "replay", summary, "agent.yaml run.json --with window=8k --with window=32k")
    parser.add_argument("specs", nargs="+", metavar="SPEC", help="several are compared side by side")
    parser.add_argument("transcript", metavar="TRANSCRIPT", help="a list of messages, or an object with `messages`")
    parser.add_argument("--inputs", metavar="FILE", help="the spec's other inputs, as JSON or YAML")
    add_settings(parser, "also try the spec with these keys changed, such as window=8k,threshold=70%%; repeatable")
    parser.add_argument("--all", action="store_true", help="list every turn of every spec")
    parser.add_argument("--html", metavar="FILE", help="also write a page with a chart, and every turn's context")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from assembler.debug.page import replay_page
    from assembler.inspect import replay

    transcript, replays = read(args.transcript), []
    with progress() as advance:
        for path in args.specs:
            plain = spec_of(path)
            inputs = inputs_of(plain, args.inputs, args.set)
            title = path if len(args.specs) > 1 else plain.name
            variants = [(f"{title} " * (len(args.specs) > 1) + each, spec_of(path, [each])) for each in args.overrides]
            for name, spec in [(title, plain), *variants]:
                replays.append(replay(spec, transcript, inputs, name=name, progress=partial(advance, name)))
        runs = ((each.to_dict(), each.records(partial(advance, "Writing the page"))) for each in replays)
        page = replay_page(runs) if args.html else ""
    if args.html:
        write_page(args.html, page)
    if args.json:
        print_json([each.to_dict() for each in replays])
        return 0
    for each in replays if args.all or len(replays) == 1 else ():
        about = f"  {each.spec.model.name} · trigger ┃ {each.spec.trigger:,} · window {each.spec.window:,}"
        show(say((each.name, "bold"), (about, "dim")), "", _turns(each, args.all), _legend(each), "")
    show(_totals(replays), "", *_notes(replays))
    return 0


def _turns(replay: Replay, every: bool) -> RenderableType:
    """Of a run of turns on which nothing happened, only the ends are shown, unless `every` one is wanted."""
    rows = table(">turn", ">tokens", "=", ">cached", ">cost", ">if all sent", "newly shed")
    spec, width = replay.spec, max(8, min(24, console().width - 64))
    for quiet, group in groupby(replay.turns, lambda turn: not (turn.shed or turn.stepped)):
        turns = list(group)
        for turn in [turns[0], None, turns[-1]] if quiet and len(turns) > 4 and not every else turns:
            if turn is None:
                rows.add_row("⋮", style="dim")
            elif turn.overflow:
                rows.add_row(str(turn.number), "", say(("overflow", "red")))
            else:
                share = turn.sent.cached / turn.sent.tokens if turn.sent.tokens else 0
                rows.add_row(
                    str(turn.number),
                    f"{turn.sent.tokens:,}",
                    stacked(turn.tiers.items(), spec.window, width, spec.trigger),
                    say((f"{share:.0%}", "green" if share >= 0.5 else "yellow")),
                    f"{turn.sent.cost:,.0f}",
                    say((f"{turn.everything.cost:,.0f}", "dim")),
                    _events(turn),
                )
    return rows


def _events(turn: Turn) -> RenderableType:
    counts = Counter((each.tier, each.action) for each in turn.shed)
    what = ", ".join(f"{n} {f'{tier} ' * (tier != 'history')}{action}" for (tier, action), n in counts.items())
    return say((f"step {turn.step}{': ' * bool(what)}" * turn.stepped, "bold"), what)


def _legend(replay: Replay) -> RenderableType:
    used = [tier for tier in COLOURS if any(turn.tiers.get(tier) for turn in replay.turns)]
    pieces = [piece for tier in used for piece in (("█ ", COLOURS[tier]), (f"{tier}  ", "dim"))]
    return say(" " * 14, *pieces) if console().color_system else ""


def _totals(replays: list[Replay]) -> RenderableType:
    rows = table("", ">turns", ">peak", ">steps", ">shed", ">cached", ">cost", ">if all sent", ">ratio")
    for replay in replays:
        totals = replay.totals
        ratio = totals["cost"] / totals["everything_cost"] if totals["everything_cost"] else None
        made = totals["turns"] - totals["overflows"]
        rows.add_row(
            say((replay.name, "bold")),
            say((f"{made:,} of " * bool(totals["overflows"]), "red"), f"{totals['turns']:,}"),
            *(f"{totals[key]:,}" for key in ("peak", "steps", "items_shed")),
            f"{totals['cached_share']:.0%}",
            *(f"{totals[key]:,}" for key in ("cost", "everything_cost")),
            "" if ratio is None else say((f"{ratio:.2f}×", "bold green" if ratio <= 1 else "bold yellow")),
        )
    return rows


def _notes(replays: list[Replay]) -> list[RenderableType]:
    lines: list[RenderableType] = []
    for replay in replays:
        if failed := [turn for turn in replay.turns if turn.overflow]:
            lead = f"{replay.name}: {counted(len(failed), 'turn')} overflowed, and added to neither cost."
            lines.append(say((lead, "red"), f" Turn {failed[0].number}: {failed[0].overflow}"))
    peak = max(replay.totals["everything_peak"] for replay in replays)
    costs = f"Costs are in tokens at the plain input price, with the cache. Sending all needs up to {peak:,} tokens."
    notes = dict.fromkeys([costs] * bool(peak) + [note for replay in replays for note in replay.notes])
    return lines + [say((note, "dim")) for note in notes]
