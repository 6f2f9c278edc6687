"""Tables, bars and colours that the commands share. All text passes through `say`, so none of it acts on a terminal."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from assembler.cli.terminal import console, plain

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.table import Table
    from rich.text import Text

Piece = str | tuple[str, str]  # text, or text with its style

COLOURS = {
    "tools": "#8a94a6",
    "system": "#5b8def",
    "task": "#22b3c7",
    "skills": "#a57be8",
    "retrieved": "#3fb27f",
    "history": "#e8a33d",
    "background": "#df7aa8",
}
ACTIONS = {"kept": "green", "dropped": "red", "excluded": "dim", "repaired": "cyan"}  # any other is yellow
_FILE_WIDTH = 120


def say(*pieces: Piece) -> Text:
    """One line of text."""
    from rich.text import Text

    styled = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]
    return Text.assemble(*((re.sub(r"[\t\n\u2028\u2029]", " ", plain(text)), style) for text, style in styled))


def show(*parts: RenderableType) -> None:
    out = console()
    if not out.is_terminal:
        out.width = max(out.width, _FILE_WIDTH)
    with out.capture() as capture:
        for part in parts:
            out.print(part)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))


def table(*headings: str) -> Table:
    """Columns under these headings. One that starts with > holds numbers, and one that starts with = never wraps."""
    from rich.table import Table

    made = Table(box=None, header_style="dim", pad_edge=False, show_header=any(h.strip(">=") for h in headings))
    for heading in headings:
        numeric, whole = heading.startswith(">"), heading.startswith((">", "="))
        made.add_column(say(heading.lstrip(">=")), justify="right" if numeric else "left", no_wrap=whole)
        made.columns[-1].overflow = "crop" if whole else "fold"
    return made


def stacked(sizes: Iterable[tuple[str, int]], whole: int, width: int, trigger: int = 0, limit: int = 0) -> Text:
    """A bar of tiers, `whole` tokens wide, with the trigger marked and what is past the limit dotted."""
    cells: list[tuple[str, str]] = []
    total = 0
    for tier, tokens in sizes:
        total += tokens
        cells += [("█", COLOURS.get(tier, ""))] * (min(width, round(total * width / max(1, whole))) - len(cells))
    cells += [("·" if limit and at * whole >= limit * width else "░", "dim") for at in range(len(cells), width)]
    if trigger:
        cells[min(width - 1, trigger * width // max(1, whole))] = "┃", "bold"
    return say(*cells)


def bar(tier: str, kept: int, offered: int, whole: int, width: int) -> Text:
    """What was sent, and after it what was shed."""
    full, end = (min(width, -(-tokens * width // max(1, whole))) for tokens in (kept, offered))
    return say(("█" * full + "░" * (end - full), COLOURS.get(tier, "")))


def action(name: str) -> Text:
    return say((name, ACTIONS.get(name, "yellow")))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function of a label, the work done and all the work. It draws a bar, on a terminal only."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    errors, label = console(stderr=True), TextColumn("{task.description}", markup=False)
    hidden = not errors.is_terminal
    bars = Progress(label, BarColumn(), MofNCompleteColumn(), console=errors, transient=True, disable=hidden)
    task = bars.add_task("")
    with nullcontext() if hidden else bars:
        yield lambda name, done, total: bars.update(task, description=plain(name), completed=done, total=total)
