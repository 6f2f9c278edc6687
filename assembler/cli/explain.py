"""The commands about one call: render, explain and why."""

from __future__ import annotations

import argparse
import re
import sys
from collections import deque
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import add_call, command, context_of, inputs_of, logged_call, spec_of
from assembler.cli.drawing import COLOURS, action, bar, counted, say, show, stacked, table
from assembler.cli.terminal import console, plain, print_json
from assembler.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from assembler.debug.record import Record
    from assembler.debug.search import Found

_MOST_ROWS = 30


def register(commands: Any) -> None:
    parser = command(commands, "render", "print the request for a spec and its inputs", "qa.yaml --set question=Why?")
    add_call(parser)
    parser.add_argument("--text", action="store_true", help="print it as readable text")
    parser.set_defaults(run=render)

    parser = command(commands, "explain", "show each tier's size, and what was shed and why", "qa.yaml inputs.yaml")
    add_call(parser, logs=True)
    parser.add_argument("--all", action="store_true", help="list every item, kept or shed, one by one")
    parser.add_argument("--html", metavar="FILE", help="also write a page with every item's text")
    parser.set_defaults(run=explain)

    parser = command(commands, "why", "say whether a text was sent, and if not, why", "'30 days' qa.yaml inputs.yaml")
    parser.add_argument("text", metavar="TEXT", help="a word or a phrase; case and line breaks do not matter")
    add_call(parser, logs=True)
    parser.set_defaults(run=why)


def render(args: argparse.Namespace) -> int:
    from assembler.assembly import assemble
    from assembler.debug.record import as_json

    spec = spec_of(args.spec, args.overrides)
    context = assemble(spec, inputs_of(spec, args.inputs, args.set))  # logged, as this request may well be sent
    if not args.text:
        print_json(as_json(context.request))
    elif args.json:
        print_json(context.text)
    else:
        print(plain(context.text) if sys.stdout.isatty() else context.text)
    return 0


def explain(args: argparse.Namespace) -> int:
    if log := logged_call(args):
        line, record = deque(log, maxlen=1)[0]
        if found := record.get("overflow"):
            sizes = f"{found['what']} needed {found['needed']:,} tokens, but {found['available']:,} were available."
            raise InputError(f"The call on line {line} made no request. {sizes} Name another line, as LOG:LINE.")
    else:
        context = context_of(args)
        record = context.to_dict()
    if args.html:
        from assembler.debug.page import explain_page

        write_page(args.html, explain_page(record if log else context.to_dict(content=True)))
    if args.json:
        print_json(record)
    else:
        show(*_overview(record), "", _tiers(record), "", *_items(record, args.all))
    return 0


def write_page(path: str, page: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(page, encoding="utf-8")
    print(f"Wrote {plain(path)}.", file=sys.stderr)


def why(args: argparse.Namespace) -> int:
    from assembler.debug.search import find

    log = logged_call(args)
    if not log:
        found = context_of(args).find(args.text)
        if args.json:
            print_json(asdict(found))
        else:
            show(*_answer(found))
        return 0

    calls, overflows = [], []
    for line, record in log:
        if "request" in record:
            calls.append((line, find(record, args.text)))
        if "overflow" in record:
            overflows.append(line)
    if overflows:
        note = f"{counted(len(overflows), 'call')} overflowed and sent nothing, from line {overflows[0]} on."
        if not calls:
            raise InputError(f"{note} No line holds content to search: that needs a request, and `log.content: true`.")
        print(note, file=sys.stderr)
    if not calls:
        raise InputError(f"{log.path} holds no content to search. Set `log: {{path: ..., content: true}}` in the spec.")
    if args.json:
        print_json([{"line": line, **asdict(found)} for line, found in calls])
        return 0
    for _, same in groupby(calls, lambda call: [(match.id, match.sent, match.action) for match in call[1].matches]):
        (first, found), *rest = same
        show(*_answer(found, f"Lines {first} to {rest[-1][0]}: " if rest else f"Line {first}: "), "")
    return 0


def _overview(record: Record) -> list[RenderableType]:
    tokens, window, trigger, limit = (record[key] for key in ("tokens", "window", "trigger", "limit"))
    counting = f"{'counted' if record['exact'] else 'estimated'} with {record['tokenizer']}"
    sizes = [(name, tier["tokens"]) for name, tier in record["tiers"].items()]
    state = ("over the trigger", "yellow") if record["over_threshold"] else ("under the trigger", "green")
    return [
        say((record["spec"], "bold"), (f"  {record['model']} · {record['api']} · {counting}", "dim")),
        "",
        stacked(sizes, window, min(console().width, 88), trigger, limit),
        say(
            (f"{tokens:,} tokens", "bold"),
            ", ",
            state,
            (f"   trigger ┃ {trigger:,}   limit {limit:,}   window {window:,}", "dim"),
        ),
    ]


def _tiers(record: Record) -> RenderableType:
    tiers = {name: tier for name, tier in record["tiers"].items() if tier["tokens"] or tier["tokens_before"]}
    widest = max((max(tier["tokens"], tier["tokens_before"]) for tier in tiers.values()), default=1)
    rows, width = table("=tier", ">sent", ">offered", ">budget", "=█ sent  ░ shed"), min(console().width - 44, 44)
    for name, tier in tiers.items():
        tokens, before, budget = tier["tokens"], tier["tokens_before"], tier["budget"]
        sizes = f"{tokens:,}", say((f"{before:,}", "dim" * (before == tokens))), f"{budget:,}" if budget else ""
        rows.add_row(say((name, COLOURS.get(name, ""))), *sizes, bar(name, tokens, before, widest, max(8, width)))
    if (framing := record["tokens"] - sum(tier["tokens"] for tier in tiers.values())) > 0:
        rows.add_row("framing", f"{framing:,}", style="dim")
    return rows


def _items(record: Record, every: bool) -> list[RenderableType]:
    """What was shed. Items that met the same fate for the same reason share a row, unless `every` one is wanted."""
    from assembler.debug.record import fate

    groups: dict[tuple[Any, ...], list[Record]] = {}
    for at, item in enumerate(record["items"]):
        what, reason = fate(item, record)
        if every or what != "kept":
            groups.setdefault((item["tier"], what, reason, at * every), []).append(item)
    if not groups:
        return [say(("Nothing was shed.", "green"))]
    rows, listed = table("item" if every else "shed", "=", ">from", ">to", "because"), list(groups.items())
    for (tier, what, reason, _), items in listed if every else listed[:_MOST_ROWS]:
        before, after = (f"{sum(item[key] for item in items):,}" for key in ("tokens_before", "tokens"))
        rows.add_row(say((_ids(items), COLOURS.get(tier, ""))), action(what), before, after, say(reason))
    more = 0 if every else len(listed) - _MOST_ROWS
    return [rows, say((f"… and {counted(more, 'more row')}, which --all lists.", "dim"))] if more > 0 else [rows]


def _ids(items: list[Record]) -> str:
    """A few ids in full, positions as a range, and any others by their number."""
    ids = [item["id"] for item in items]
    places = [found for name in ids if (found := re.fullmatch(r"(.*)\[([0-9]{1,9})\]", name))]
    if len(ids) > 1 and len(places) == len(ids) and len({found[1] for found in places}) == 1:
        first, last = int(places[0][2]), int(places[-1][2])
        if (whole := last - first + 1 == len(ids)) or len(ids) > 2:
            return f"{len(ids)} of " * (not whole) + f"{places[0][1]}[{first}..{last}]"
    return ", ".join(ids) if len(ids) <= 3 else f"{ids[0]}, {ids[1]} and {len(ids) - 2:,} more"


def _answer(found: Found, lead: str = "") -> list[RenderableType]:
    from rich.padding import Padding

    lines: list[RenderableType] = [say((lead, "dim"), (found.verdict, "bold green" if found.sent else "bold red"))]
    matches = sorted(found.matches, key=lambda match: not match.sent)
    for match in matches[:_MOST_ROWS]:
        before, text, after = (re.sub(r"\s+", " ", piece) for piece in match.excerpt)
        place = say("  ", (match.id, COLOURS.get(match.tier, "")), (f" in {match.tier}", "dim"), " was ")
        rest = ", but this part was sent" if match.sent and match.action not in ("kept", "repaired") else ""
        lines.append(place + action(match.action) + say(rest or (match.reason and f": {match.reason}")))
        lines.append(Padding(say((before, "dim"), (text, "bold"), (after, "dim")), (0, 0, 0, 4), expand=False))
    if len(matches) > _MOST_ROWS:
        lines.append(say((f"  … and {counted(len(matches) - _MOST_ROWS, 'more item')}, which --json lists.", "dim")))
    return lines
