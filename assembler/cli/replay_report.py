"""What `replay` prints: each turn, what the steps took out, the cache misses, the losses, and the totals."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from assembler.cli.terminal import COLOURS, console, counted, money, say, show, table, window_bar

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.table import Table

    from assembler.replay.replayer import Replay, Turn
    from assembler.values.shed import Shed

_MAX_QUIET_TURNS = 4  # A longer run of turns on which nothing happened is shown by its ends.
_MOST_ALONE = 10  # A list is this long for one spec, unless --all is given.
_MOST_COMPARED = 3  # And this long for each of several.
_MOST_TURNS = 12  # in a list of turns
_LONGEST_LOSS = 100  # characters


def print_report(replays: Sequence[Replay], *, show_all: bool) -> None:
    """Print the details of each replay, and then the totals side by side."""
    most = _MOST_ALONE if len(replays) == 1 else _MOST_COMPARED
    limit = None if show_all else most
    for replay in replays:
        blocks = [*_steps(replay, limit), *_misses(replay, show_all=show_all), *_losses(replay, limit)]
        if show_all or len(replays) == 1:
            blocks = [_turns(replay, show_all=show_all), *_legend(replay), "", *blocks]
        if blocks:
            show(_title(replay), "", *blocks)
    show(_totals(replays), "", *_notes(replays), *_overflow_notes(replays), *_expectations(replays))


def _title(replay: Replay) -> RenderableType:
    spec = replay.spec
    trigger = "trigger" if spec.trigger < spec.limit else "trigger and hard limit"
    about = f"  {spec.model.name} · {trigger} ┃ {spec.trigger:,} · window {spec.window:,}"
    return say((replay.name, "bold"), (about, "dim"))


def _turns(replay: Replay, *, show_all: bool) -> RenderableType:
    rows = table(">turn", ">tokens", "=", ">cached", ">cost", ">all sent", "")
    cells = partial(_turn_cells, replay=replay, bar_width=max(8, min(24, (console().width - 64) // 2)))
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
    return not (turn.taken_out or turn.stepped or turn.miss or turn.lost)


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
        _cost(turn.sent.cost, turn.sent.dollars),
        say((_cost(turn.everything.cost, turn.everything.dollars), "dim")),
        _events(turn),
    ]


def _cost(tokens: float, dollars: float | None) -> str:
    """Money if the price is known, and otherwise tokens at the plain price."""
    if dollars is None:
        return f"{tokens:,.0f} tok"
    return money(dollars)


def _events(turn: Turn) -> RenderableType:
    """What happened in a turn. The lists under the table say what a step took out, and why the cache missed."""
    events = []
    if turn.stepped:
        events.append((f"step {turn.step}", "bold"))
    others = [record for record in turn.taken_out if not _is_by_step(record, turn)]
    for (tier, action), count in Counter((record.tier, record.action) for record in others).items():
        events.append((f"{count} {tier} {action}", ""))
    if turn.miss and not (turn.stepped and turn.miss.causes == ("history-step",)):
        events.append((f"miss: {' and '.join(turn.miss.causes)}", "yellow"))
    if turn.lost:
        events.append((f"{len(turn.lost)} lost", "red"))
    pieces = [piece for event in events for piece in ((", ", ""), event)]
    return say(*pieces[1:])


def _is_by_step(record: Shed, turn: Turn) -> bool:
    """A step clears and summarises. A result is cut as it arrives, whether or not its turn takes a step."""
    return turn.stepped and record.tier == "history" and record.action != "cut"


def _legend(replay: Replay) -> list[RenderableType]:
    if not console().color_system:
        return []
    legend = say(" " * 6)
    for tier, colour in COLOURS.items():
        if any(turn.tiers.get(tier) for turn in replay.turns):
            legend += say(("█ ", colour), (f"{tier}  ", "dim"))
    return [legend]


def _section(heading: str, rows: Table, *, hidden: int = 0) -> list[RenderableType]:
    if not rows.row_count:
        return []
    if hidden:
        rows.add_row("", say((f"and {hidden:,} more, which --all lists", "dim")))
    return [say((heading, "bold")), rows, ""]


def _steps(replay: Replay, limit: int | None) -> list[RenderableType]:
    stepped = [turn for turn in replay.turns if turn.stepped]
    listed = stepped[:limit]
    rows = table("=", "")
    last_reason = ""
    for turn in listed:
        rows.add_row(f"  turn {turn.number}", say(_taken_out(turn)))
        if turn.step_reason and turn.step_reason == last_reason:
            continue
        rows.add_row("", say((turn.step_reason, "dim")))
        last_reason = turn.step_reason
    return _section("What each step took out", rows, hidden=len(stepped) - len(listed))


def _taken_out(turn: Turn) -> str:
    ids = defaultdict(list)
    for record in turn.taken_out:
        if _is_by_step(record, turn):
            ids[record.action].append(record.id)
    clauses = []
    for action, names in ids.items():
        if len(names) == 1:
            clauses.append(f"{names[0]} {action}")
        else:
            clauses.append(f"{len(names):,} {action}, from {names[0]} to {names[-1]}")
    return "; ".join(clauses) or "Nothing that had not gone before."


def _misses(replay: Replay, *, show_all: bool) -> list[RenderableType]:
    numbers = defaultdict(list)
    for turn in replay.turns:
        if turn.miss:
            numbers[turn.miss.explanation].append(turn.number)
    rows = table("", "")
    rows.columns[0].max_width = 24
    rows.padding = (0, 0, 0, 2)
    rows.pad_edge = True
    for explanation, turns in numbers.items():
        rows.add_row(_turn_list(turns, limit=None if show_all else _MOST_TURNS), say(explanation))
    return _section("Why the cache missed", rows)


def _turn_list(numbers: Sequence[int], *, limit: int | None) -> str:
    if len(numbers) == 1:
        return f"turn {numbers[0]}"
    listed = numbers[:limit]
    text = "turns " + ", ".join(map(str, listed))
    if len(listed) < len(numbers):
        text += f" and {len(numbers) - len(listed):,} more"
    return text


def _losses(replay: Replay, limit: int | None) -> list[RenderableType]:
    """With a limit, the examples are spread over the run."""
    losses = [(turn.number, loss) for turn in replay.turns for loss in turn.lost]
    listed = losses
    if limit and len(losses) > limit:
        listed = [losses[index * len(losses) // limit] for index in range(limit)]
    rows = table("=", "")
    for number, loss in listed:
        text = loss.text
        if len(text) > _LONGEST_LOSS:
            text = f"{text[:_LONGEST_LOSS]}…"
        rows.add_row(f"  turn {number}", say(text))
        rows.add_row("", say((f"  last in message {loss.message}, {loss.source}", "dim")))
    return _section("What a reply used that was no longer shown", rows, hidden=len(losses) - len(listed))


def _totals(replays: Sequence[Replay]) -> RenderableType:
    rows = table("", ">turns", ">peak", ">steps", ">cached", ">cost", ">all sent", ">lost")
    for replay in replays:
        totals = replay.totals
        completed = ""
        if totals["overflows"]:
            completed = f"{totals['turns'] - totals['overflows']:,}/"
        rows.add_row(
            say((replay.name.replace(",", ", "), "bold")),  # A long list of overrides can then wrap between them.
            say((completed, "red"), f"{totals['turns']:,}"),
            f"{totals['peak']:,}",
            f"{totals['steps']:,}",
            f"{totals['cached_share']:.0%}",
            _total_cost(totals),
            _cost(totals["everything_cost"], totals["everything_dollars"]),
            f"{totals['lost']:,}/{totals['used']:,}",
        )
    return rows


def _total_cost(totals: dict[str, Any]) -> RenderableType:
    style = "bold green" if totals["cost"] <= totals["everything_cost"] else "bold yellow"
    return say((_cost(totals["cost"], totals["dollars"]), style))


def _notes(replays: Sequence[Replay]) -> list[RenderableType]:
    notes: list[str] = []
    peak = max(replay.totals["everything_peak"] for replay in replays)
    if peak:
        notes.append(f"Costs are for input, with the cache. Sending all needs up to {peak:,} tokens.")
        notes.append("Lost counts the names, values and lines that replies used and could not see.")
    for replay in replays:
        model = replay.spec.model
        if model.input_price is None:
            notes.append(
                f"The price of {model.name} is unknown. Its costs are in tokens at its plain input price (tok), "
                "and cannot be compared with another model's."
            )
        if model.cache_read < 1 and 0 < replay.totals["peak"] < model.cache_minimum:
            notes.append(
                f"{replay.name}: every request was under the cache's minimum of {model.cache_minimum:,} tokens."
            )
        notes += replay.notes
    return [say((note, "dim")) for note in dict.fromkeys(notes)]


def _overflow_notes(replays: Sequence[Replay]) -> list[RenderableType]:
    lines: list[RenderableType] = []
    for replay in replays:
        overflowed = [turn for turn in replay.turns if turn.overflow]
        if overflowed:
            first = overflowed[0]
            lead = f"{replay.name}: {counted(len(overflowed), 'turn')} overflowed, and added to neither cost nor loss."
            lines.append(say((lead, "red"), f" Turn {first.number}: {first.overflow}"))
    return lines


def _expectations(replays: Sequence[Replay]) -> list[RenderableType]:
    lines: list[RenderableType] = []
    for replay in replays:
        for expectation in replay.expectations:
            subject = f'{replay.name}: "{expectation.text}"'
            if expectation.lost_at is None:
                lines.append(say(("✓ ", "green"), f"{subject} was always shown."))
            else:
                lines.append(
                    say((f"✗ {subject} was lost at turn {expectation.lost_at}.", "red"), f" {expectation.reason}")
                )
    if not lines:
        return []
    return ["", *lines]
