"""What the commands print: text, JSON, tables and bars. Control characters are escaped, so none acts on a terminal."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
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
_ACTION_COLOURS = {"kept": "green", "dropped": "red", "excluded": "dim", "repaired": "cyan"}  # any other is yellow
MAX_ROWS = 30
_FILE_WIDTH = 120
_BREAKS = re.compile(r"[\t\n\u2028\u2029]")

# Control codes, overrides of text direction and lone surrogates: all that could act on a terminal, or fail to print.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def say(*pieces: Piece) -> Text:
    """One line of text."""
    from rich.text import Text

    line = Text()
    for piece in pieces:
        if isinstance(piece, str):
            piece = (piece, "")
        text, style = piece
        line.append(_BREAKS.sub(" ", plain(text)), style)
    return line


def show(*blocks: RenderableType) -> None:
    """Print blocks one under another, with no space at the ends of lines."""
    output = console()
    if not output.is_terminal:
        output.width = max(output.width, _FILE_WIDTH)
    with output.capture() as capture:
        for block in blocks:
            output.print(block)
    lines = capture.get().splitlines()
    print("\n".join(line.rstrip() for line in lines))


def table(*headings: str) -> Table:
    """Columns under these headings. One that starts with > holds numbers, and one that starts with = never wraps."""
    from rich.table import Table

    has_titles = any(heading.lstrip(">=") for heading in headings)
    rows = Table(box=None, header_style="dim", pad_edge=False, show_header=has_titles)
    for heading in headings:
        title = say(heading.lstrip(">="))
        if heading.startswith(">"):
            rows.add_column(title, justify="right", no_wrap=True, overflow="crop")
        elif heading.startswith("="):
            rows.add_column(title, no_wrap=True, overflow="crop")
        else:
            rows.add_column(title, overflow="fold")
    return rows


def window_bar(sizes: Mapping[str, int], *, window: int, trigger: int, width: int, limit: int = 0) -> Text:
    """The tiers side by side in the window, with the trigger marked and what is past the limit dotted."""
    window = max(1, window)
    cells: list[Piece] = []
    total = 0
    for tier, tokens in sizes.items():
        total += tokens
        end = min(width, round(total * width / window))
        cells += [("█", tier_colour(tier))] * (end - len(cells))
    for index in range(len(cells), width):
        if limit and index * window >= limit * width:
            cells.append(("·", "dim"))
        else:
            cells.append(("░", "dim"))
    if trigger:
        index = min(width - 1, trigger * width // window)
        cells[index] = ("┃", "bold")
    return say(*cells)


def tier_bar(tier: str, *, sent: int, offered: int, scale: int, width: int) -> Text:
    """What was sent, and after it what was shed. The whole width stands for `scale` tokens."""

    def cells(tokens: int) -> int:
        return min(width, math.ceil(tokens * width / max(1, scale)))

    shed_cells = cells(offered) - cells(sent)
    return say(("█" * cells(sent) + "░" * shed_cells, tier_colour(tier)))


def tier_colour(tier: str) -> str:
    """The style of a tier's name and bar."""
    return COLOURS.get(tier, "")


def action_label(action: str) -> Text:
    """What became of an item, in its colour."""
    return say((action, _ACTION_COLOURS.get(action, "yellow")))


def budget_label(budget: int | None) -> str:
    """A tier's ceiling, or nothing if it has none."""
    if not budget:
        return ""
    return f"{budget:,}"


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as "1 call" or "2 calls"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def money(dollars: float) -> str:
    """US dollars, with enough places that a small sum does not read as nothing."""
    if dollars >= 1:
        return f"${dollars:,.2f}"
    if 0 < dollars < 0.001:
        return f"${dollars:.6f}"
    return f"${dollars:.4f}"


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function of a label, the work done and all the work. It draws a bar, on a terminal only."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    stderr = console(stderr=True)
    columns = [TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()]
    bar = Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal)
    task = bar.add_task("")

    def advance(label: str, done: int, total: int) -> None:
        bar.update(task, description=plain(label), completed=done, total=total)

    if stderr.is_terminal:
        with bar:
            yield advance
    else:
        yield advance


def plain(text: str) -> str:
    """The text with its control characters made visible."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def console(*, stderr: bool = False) -> Console:
    """A console that colours only a terminal, and reads no markup in the strings that it is given."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def print_json(value: Any) -> None:
    """Print JSON, with escapes for the characters that could act on a terminal."""
    text = json.dumps(value, indent=2, ensure_ascii=False)
    print(_UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text))
