"""The command that sums up a log."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import command
from assembler.cli.drawing import COLOURS, action, bar, counted, say, show, table
from assembler.cli.terminal import print_json

if TYPE_CHECKING:
    from rich.console import RenderableType


def register(commands: Any) -> None:
    parser = command(commands, "stats", "sum up a log: tier use, what is shed most, overflows", "logs/support.jsonl")
    parser.add_argument("log", metavar="LOG", help="the file that a spec's `log` writes")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from assembler.inspect import stats

    found = stats(args.log)
    if args.json:
        print_json(found)
        return 0
    for summary in found["specs"]:
        show(*_summary(summary))
    if skipped := found["skipped"]:
        lines = ", ".join(map(str, skipped[:5])) + ", …" * (len(skipped) > 5)
        show(say((f"Skipped {counted(len(skipped), 'line')} with no whole record: {lines}.", "yellow")))
    return 0


def _summary(summary: dict[str, Any]) -> Iterator[RenderableType]:
    calls, overflows = summary["calls"], sum(each["calls"] for each in summary["overflows"])
    period = " to ".join(dict.fromkeys(time[:16].replace("T", " ") for time in summary["period"]))
    yield say((summary["spec"], "bold"), (f"  {counted(calls, 'call')}" + f" · {period} UTC" * bool(period), "dim"))
    yield say(
        f"{summary['calls_that_shed']:,} shed something, ",
        (f"{summary['over_threshold']:,} stayed over the trigger", "yellow" * bool(summary["over_threshold"])),
        ", ",
        (f"{overflows:,} overflowed", "red" * bool(overflows)),
    )
    yield ""
    if summary["tiers"]:
        yield from (_tiers(summary, calls - overflows), "")
    if summary["most_shed"]:
        rows = table("shed most", "=", ">calls", ">tokens lost")
        for each in summary["most_shed"]:
            name = say((each["id"], COLOURS.get(each["tier"], "")))
            rows.add_row(name, action(each["action"]), f"{each['calls']:,}", f"{each['tokens']:,}")
        yield from (rows, "")
    if summary["overflows"]:
        rows = table("overflowed", ">calls", ">median need", ">largest", ">available")
        for each in summary["overflows"]:
            sizes = each["calls"], each["needed"]["median"], each["needed"]["max"], each["available"]
            rows.add_row(say((each["what"], "red")), *(f"{size:,}" for size in sizes))
        yield from (rows, "")
    if summary["advice"]:
        yield from (say(("advice: ", "bold cyan"), summary["advice"]["message"]), "")


def _tiers(summary: dict[str, Any], calls: int) -> RenderableType:
    rows = table("=tier", ">median", ">p95", ">max", ">budget", ">shed on", "=median █ sent  ░ shed")
    widest = max(tier[key]["median"] for tier in summary["tiers"].values() for key in ("tokens", "tokens_before"))
    for name, tier in summary["tiers"].items():
        rows.add_row(
            say((name, COLOURS.get(name, ""))),
            *(f"{size:,}" for size in tier["tokens"].values()),
            f"{tier['budget']:,}" if tier["budget"] else "",
            f"{tier['calls_that_shed'] / calls:.0%}" if tier["calls_that_shed"] else "",
            bar(name, tier["tokens"]["median"], tier["tokens_before"]["median"], widest, 22),
        )
    sizes = (f"{size:,}" for size in (*summary["tokens"].values(), summary["trigger"]))
    rows.add_row("request", *sizes, style="bold")
    return rows
