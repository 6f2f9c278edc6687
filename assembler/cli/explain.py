"""The command that shows each tier's size in one call, and what was shed and why."""

from __future__ import annotations

import argparse
import re
from collections import defaultdict
from itertools import groupby
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import add_call, add_command
from assembler.cli.files import write_page
from assembler.cli.named_call import named_log, preview
from assembler.cli.terminal import (
    MAX_ROWS,
    action_label,
    budget_label,
    console,
    counted,
    print_json,
    say,
    show,
    table,
    tier_bar,
    tier_colour,
    window_bar,
)
from assembler.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from assembler.debug.logs.reading import Log
    from assembler.debug.record import Record

_POSITIONAL_ID = re.compile(r"(?P<list>.*)\[(?P<index>[0-9]{1,9})\]")


def register(commands: Any) -> None:
    """Add `explain`."""
    parser = add_command(
        commands, "explain", summary="show each tier's size, and what was shed and why", example="qa.yaml inputs.yaml"
    )
    add_call(parser, takes_logs=True)
    parser.add_argument("--all", action="store_true", help="list every item, kept or shed, one by one")
    parser.add_argument("--html", metavar="FILE", help="also write a page with every item's text")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    log = named_log(args)
    if log:
        record = _last_request(log)
        if args.html:
            _write_html(args.html, record)
    else:
        context = preview(args, args.inputs)
        record = context.to_dict()
        if args.html:
            _write_html(args.html, context.to_dict(content=True))
    if args.json:
        print_json(record)
    else:
        show(*_overview(record), "", _tiers(record), "", *_items(record, show_all=args.all))
    return 0


def _last_request(log: Log) -> Record:
    line, record = log.last()
    overflow = record.get("overflow")
    if overflow:
        unit = overflow.get("unit", "tokens")
        sizes = f"needed {overflow['needed']:,} {unit}, but {overflow['available']:,} were available"
        raise InputError(
            f"The call on line {line} made no request. {overflow['what']} {sizes}. Name another line, as LOG:LINE."
        )
    return record


def _write_html(path: str, record: Record) -> None:
    from assembler.debug.page import explain_page

    write_page(path, explain_page(record))


def _overview(record: Record) -> list[RenderableType]:
    from assembler.debug.record import counting_method

    window = record["window"]
    trigger = record["trigger"]
    limit = record["limit"]
    about = f"  {record['model']} · {record['api']} · {counting_method(record)}"
    sizes = {name: tier["tokens"] for name, tier in record["tiers"].items()}
    state = ("under the trigger", "green")
    if record["over_threshold"]:
        state = ("over the trigger", "yellow")
    bounds = f"   trigger ┃ {trigger:,}   limit {limit:,}   window {window:,}"
    lines: list[RenderableType] = [
        say((record["spec"], "bold"), (about, "dim")),
        "",
        window_bar(sizes, window=window, trigger=trigger, limit=limit, width=min(console().width, 88)),
        say((f"{record['tokens']:,} tokens", "bold"), ", ", state, (bounds, "dim")),
    ]
    if record.get("step_reason"):
        lines.append(say((f"Step {record['step']}: ", "bold"), record["step_reason"]))
    if "room" in record and record["tiers"]["history"]["tokens_before"]:
        lines.append(say(("Room: ", "bold"), f"history may grow by {record['room']:,} tokens before its next step."))
    return lines


def _tiers(record: Record) -> RenderableType:
    tiers = {name: tier for name, tier in record["tiers"].items() if tier["tokens"] or tier["tokens_before"]}
    largest = max((max(tier["tokens"], tier["tokens_before"]) for tier in tiers.values()), default=1)
    width = max(8, min(console().width - 44, 44))
    rows = table("=tier", ">sent", ">offered", ">budget", "=█ sent  ░ shed")
    for name, tier in tiers.items():
        sent = tier["tokens"]
        offered = tier["tokens_before"]
        offered_style = "dim" if offered == sent else ""
        rows.add_row(
            say((name, tier_colour(name))),
            f"{sent:,}",
            say((f"{offered:,}", offered_style)),
            budget_label(tier["budget"]),
            tier_bar(name, sent=sent, offered=offered, scale=largest, width=width),
        )
    framing = record["tokens"] - sum(tier["tokens"] for tier in tiers.values())
    if framing > 0:
        rows.add_row("framing", f"{framing:,}", style="dim")
    return rows


def _items(record: Record, *, show_all: bool) -> list[RenderableType]:
    """The table of what was shed, or of every item."""
    if show_all and record["items"]:
        return [_every_item(record)]
    groups = _shed_groups(record)
    if not groups:
        return [say(("Nothing was shed.", "green"))]
    rows = table("shed", "=", ">from", ">to", "because")
    for items in groups[:MAX_ROWS]:
        rows.add_row(*_cells(items, record))
    lines: list[RenderableType] = [rows]
    hidden = len(groups) - MAX_ROWS
    if hidden > 0:
        lines.append(say((f"… and {counted(hidden, 'more row')}, which --all lists.", "dim")))
    return lines


def _shed_groups(record: Record) -> list[list[Record]]:
    """The items that were not kept. Those of a tier that met the same fate for the same reason go together."""
    from assembler.debug.record import Fate, fate

    groups: dict[tuple[str, Fate], list[Record]] = defaultdict(list)
    for item in record["items"]:
        item_fate = fate(item, record)
        if item_fate.action != "kept":
            groups[item["tier"], item_fate].append(item)
    return list(groups.values())


def _every_item(record: Record) -> RenderableType:
    """With its framing, the rows of a tier add up to what it sent."""
    from assembler.debug.record import framing

    rest = framing(record)
    rows = table("item", "=", ">from", ">to", "because")
    for tier, items in groupby(record["items"], key=lambda item: item["tier"]):
        for item in items:
            rows.add_row(*_cells([item], record))
        if rest[tier]:
            rows.add_row(say(f"{tier} framing"), "", "", f"{rest[tier]:,}", style="dim")
    return rows


def _cells(items: list[Record], record: Record) -> list[RenderableType]:
    """The row for items that met one fate."""
    from assembler.debug.record import fate

    action, reason = fate(items[0], record)
    label = say((_ids_label([item["id"] for item in items]), tier_colour(items[0]["tier"])))
    scores = sorted({item["score"] for item in items if "score" in item})
    if len(scores) == 1:
        label += say((f" score {scores[0]:.4g}", "dim"))
    elif scores:
        label += say((f" scores {scores[0]:.4g} to {scores[-1]:.4g}", "dim"))
    offered = sum(item["tokens_before"] for item in items)
    sent = sum(item["tokens"] for item in items)
    return [label, action_label(action), f"{offered:,}", f"{sent:,}", say(reason)]


def _ids_label(ids: list[str]) -> str:
    """A few ids in full, positions as a range, and any others by their number."""
    as_range = _range_label(ids)
    if as_range:
        return as_range
    if len(ids) <= 3:
        return ", ".join(ids)
    return f"{ids[0]}, {ids[1]} and {len(ids) - 2:,} more"


def _range_label(ids: list[str]) -> str | None:
    """A label such as `history[2..9]`, if the ids are several positions in one list."""
    positions = []
    for item_id in ids:
        position = _POSITIONAL_ID.fullmatch(item_id)
        if position is None:
            return None
        positions.append(position)
    lists = {position["list"] for position in positions}
    if len(ids) < 2 or len(lists) > 1:
        return None
    first = int(positions[0]["index"])
    last = int(positions[-1]["index"])
    label = f"{lists.pop()}[{first}..{last}]"
    if last - first + 1 == len(ids):
        return label
    if len(ids) > 2:
        return f"{len(ids)} of {label}"
    return None
