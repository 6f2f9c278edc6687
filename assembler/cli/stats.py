"""The command that sums up a log."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import add_command, add_labels, labels_of
from assembler.cli.terminal import (
    Piece,
    action_label,
    budget_label,
    counted,
    money,
    print_json,
    say,
    show,
    table,
    tier_bar,
    tier_colour,
)

if TYPE_CHECKING:
    from rich.console import RenderableType

_MAX_SKIPPED_LINES = 5
_MAX_LABEL_ROWS = 10


def register(commands: Any) -> None:
    """Add `stats`."""
    parser = add_command(
        commands,
        "stats",
        summary="sum up a log: cost, tier use, what is shed most, overflows",
        example="logs/support.jsonl",
    )
    parser.add_argument("log", metavar="LOG", help="the file that a spec's `log` writes")
    add_labels(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from assembler.debug.logs.stats import stats

    report = stats(args.log, labels=labels_of(args))
    if args.json:
        print_json(report)
        return 0
    for summary in report["specs"]:
        _show_spec(summary)
    _show_costs(report)
    if report["skipped"]:
        show(_skipped(report["skipped"]))
    return 0


def _show_spec(summary: dict[str, Any]) -> None:
    overflows = sum(overflow["calls"] for overflow in summary["overflows"])
    outcomes = say(
        f"{summary['calls_that_shed']:,} shed something, ",
        _alarm(summary["over_threshold"], "stayed over the trigger", style="yellow"),
        ", ",
        _alarm(overflows, "overflowed", style="red"),
    )
    show(_title(summary), outcomes, "")
    if summary["tiers"]:
        show(_tiers(summary, requests=summary["calls"] - overflows), "")
    if summary["most_shed"]:
        show(_most_shed(summary["most_shed"]), "")
    if summary["overflows"]:
        show(_overflows(summary["overflows"]), "")
    if summary["advice"]:
        show(say(("advice: ", "bold cyan"), summary["advice"]["message"]), "")


def _title(summary: dict[str, Any]) -> RenderableType:
    about = f"  {counted(summary['calls'], 'call')}"
    minutes = [time[:16].replace("T", " ") for time in summary["period"]]
    period = " to ".join(dict.fromkeys(minutes))
    if period:
        about += f" · {period} UTC"
    about += f" · library {', '.join(summary['library_versions'])}"
    return say((summary["spec"], "bold"), (about, "dim"))


def _alarm(calls: int, outcome: str, *, style: str) -> Piece:
    """A number of calls, which is coloured unless it is zero."""
    text = f"{calls:,} {outcome}"
    if calls:
        return text, style
    return text


def _tiers(summary: dict[str, Any], *, requests: int) -> RenderableType:
    tiers = summary["tiers"]
    largest = max(max(tier["tokens"]["median"], tier["tokens_before"]["median"]) for tier in tiers.values())
    rows = table("=tier", ">median", ">p95", ">max", ">budget", ">shed on", "=median █ sent  ░ shed")
    for name, tier in tiers.items():
        shed_share = ""
        if tier["calls_that_shed"]:
            shed_share = f"{tier['calls_that_shed'] / requests:.0%}"
        sent = tier["tokens"]["median"]
        offered = tier["tokens_before"]["median"]
        rows.add_row(
            say((name, tier_colour(name))),
            *_spread(tier["tokens"]),
            budget_label(tier["budget"]),
            shed_share,
            tier_bar(name, sent=sent, offered=offered, scale=largest, width=22),
        )
    rows.add_row("request", *_spread(summary["tokens"]), f"{summary['trigger']:,}", style="bold")
    return rows


def _spread(tokens: dict[str, int]) -> list[str]:
    return [f"{tokens[key]:,}" for key in ("median", "p95", "max")]


def _most_shed(losses: list[dict[str, Any]]) -> RenderableType:
    rows = table("shed most", "=", ">calls", ">tokens lost")
    for loss in losses:
        name = say((loss["id"], tier_colour(loss["tier"])))
        rows.add_row(name, action_label(loss["action"]), f"{loss['calls']:,}", f"{loss['tokens']:,}")
    return rows


def _overflows(overflows: list[dict[str, Any]]) -> RenderableType:
    rows = table("overflowed", ">calls", ">median need", ">largest", ">available")
    for overflow in overflows:
        rows.add_row(
            say((overflow["what"], "red")),
            f"{overflow['calls']:,}",
            f"{overflow['needed']['median']:,}",
            f"{overflow['needed']['max']:,}",
            f"{overflow['available']:,}",
        )
    return rows


def _show_costs(report: dict[str, Any]) -> None:
    by_spec = {summary["spec"]: summary["cost"] for summary in report["specs"] if summary["cost"]["requests"]}
    if not by_spec:
        return
    show(_costs("spec", by_spec), "")
    for name, by_value in report["labels"].items():
        show(_costs(name, dict(list(by_value.items())[:_MAX_LABEL_ROWS])))
        if len(by_value) > _MAX_LABEL_ROWS:
            show(say((f"… and {len(by_value) - _MAX_LABEL_ROWS:,} more, which --json lists.", "dim")))
        show("")
    show(*(say((note, "dim")) for note in _cost_notes(list(by_spec.values()))))


def _costs(heading: str, costs: dict[str, dict[str, Any]]) -> RenderableType:
    rows = table(f"by {heading}", ">requests", ">input tokens", ">likely cached", ">input cost")
    for name, cost in costs.items():
        cached = "unknown"
        if cost["cached"] is not None:
            cached = f"{cost['cached'] / max(1, cost['tokens']):.0%}"
        rows.add_row(say(name), f"{cost['requests']:,}", f"{cost['tokens']:,}", cached, _dollars(cost))
    return rows


def _dollars(cost: dict[str, Any]) -> str:
    if cost["dollars"] is None:
        return "unknown"
    if cost["unpriced"]:
        return f"{money(cost['dollars'])} + unknown"
    return money(cost["dollars"])


def _cost_notes(costs: list[dict[str, Any]]) -> list[str]:
    notes = ["Costs are estimates at list prices, and leave out the replies."]
    for model in sorted({model for cost in costs for model in cost["unpriced"]}):
        notes.append(f"The price of {model} is unknown.")
    cache_unknown = sum(cost["cache_unknown"] for cost in costs)
    if cache_unknown:
        requests = counted(cache_unknown, "request")
        notes.append(f"No caching is counted for {requests} to an unknown model or from before 0.3.0.")
    return notes


def _skipped(lines: list[int]) -> RenderableType:
    listed = ", ".join(str(line) for line in lines[:_MAX_SKIPPED_LINES])
    if len(lines) > _MAX_SKIPPED_LINES:
        listed += ", …"
    return say((f"Skipped {counted(len(lines), 'line')} with no whole record: {listed}.", "yellow"))
