"""What `diff` does with two specs: it shows all that changes in the request for the same inputs."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from assembler.cli.inputs import inputs_of
from assembler.cli.named_call import spec_of
from assembler.cli.terminal import console, plain, print_json, say, show, table
from assembler.errors import AssemblerError

if TYPE_CHECKING:
    from assembler.cli.changes import Changes, Difference
    from assembler.context import Context
    from assembler.values.spec import Spec

_LINE_STYLES = {"-": "red", "+": "green", "@": "dim"}


def compare_specs(args: argparse.Namespace) -> int:
    """Print what changes from the arguments' first spec to their second."""
    from assembler.cli.changes import changes

    old = spec_of(args.earlier, args.overrides)
    new = spec_of(args.later, args.overrides)
    # The inputs are read once, as they may come from standard input.
    either = replace(new, inputs={**old.inputs, **new.inputs})
    inputs = inputs_of(either, args.inputs, args.set)
    before = _preview(old, inputs, other=new, path=args.earlier)
    after = _preview(new, inputs, other=old, path=args.later)
    found = changes(before, after)
    if args.json:
        print_json(asdict(found))
    else:
        _print(found)
    return 0


def _preview(spec: Spec, inputs: dict[str, Any], *, other: Spec, path: str) -> Context:
    """One spec's call, without the inputs that only the other spec takes."""
    from assembler.assembly import Assembler

    foreign = other.inputs.keys() - spec.inputs.keys()
    own = {name: value for name, value in inputs.items() if name not in foreign}
    try:
        return Assembler(spec).preview(own)
    except AssemblerError as error:
        raise AssemblerError(f"{path}: {error}") from None


def _print(found: Changes) -> None:
    if found.same_request:
        show(say(("The request is the same for these inputs.", "bold green")))
    else:
        show(say(("The request changes.", "bold yellow")))
    _print_table("setting", found.settings, spell=lambda value: json.dumps(value, ensure_ascii=False))
    _print_table("tokens", found.sizes, spell="{:,}".format)
    _print_table("shed", found.shed, spell=str)
    _print_lines("tools", found.tools)
    _print_lines("text", found.text)


def _print_table(title: str, changes: list[Difference], *, spell: Callable[[Any], str]) -> None:
    if not changes:
        return
    rows = table(title, "A", "B")
    for change in changes:
        cells = ["absent" if value is None else spell(value) for value in (change.before, change.after)]
        rows.add_row(say(change.name), *map(say, cells))
    show("", rows)


def _print_lines(title: str, lines: list[str]) -> None:
    from rich.text import Text

    if not lines:
        return
    show("", say((title, "dim")))
    output = console()
    for line in lines:
        output.print(Text(plain(line), style=_LINE_STYLES.get(line[:1], "")), soft_wrap=True)
