"""The arguments that several commands share."""

from __future__ import annotations

import argparse
from typing import Any

from assembler.errors import AssemblerError


class Misuse(AssemblerError):
    """The command line itself is wrong."""


def add_command(commands: Any, name: str, *, summary: str, example: str) -> argparse.ArgumentParser:
    """Add a command that can print JSON, and give its parser."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"example: assembler {name} {example}",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    return parser


def add_call(parser: argparse.ArgumentParser, *, takes_logs: bool = False) -> None:
    """Add the arguments that name one call."""
    spec_help = "a spec file"
    if takes_logs:
        spec_help += ", or a log: LOG or LOG:LINE"
    parser.add_argument("spec", metavar="SPEC", help=spec_help)
    parser.add_argument("inputs", nargs="?", metavar="INPUTS", help="a JSON or YAML file, or - for standard input")
    add_settings(parser, with_help="change a key of the spec, such as window=8k or tiers.history.budget=40%%")


def add_settings(parser: argparse.ArgumentParser, *, with_help: str) -> None:
    """Add --set, which gives inputs, and --with, which changes the spec."""
    set_help = "give one input; NAME=@FILE reads a file, and NAME=@@TEXT is text that starts with @"
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help=set_help)
    add_overrides(parser, with_help=with_help)


def add_overrides(parser: argparse.ArgumentParser, *, with_help: str) -> None:
    """Add --with, which changes the spec."""
    parser.add_argument("--with", action="append", default=[], dest="overrides", metavar="KEY=VALUE", help=with_help)


def add_labels(parser: argparse.ArgumentParser) -> None:
    """Add --label, which chooses among the calls in a log."""
    label_help = "read only the log's calls that have this label; repeat it to require several"
    parser.add_argument("--label", action="append", default=[], dest="labels", metavar="NAME=VALUE", help=label_help)


def labels_of(args: argparse.Namespace) -> dict[str, str]:
    """The labels that the --label flags require."""
    labels: dict[str, str] = {}
    for flag in args.labels:
        name, value = split_setting(flag, flag="--label", example="tenant=acme")
        if labels.setdefault(name, value) != value:
            raise Misuse(f"--label gives {name} two values, and no call has both. Give one.")
    return labels


def split_setting(setting: str, *, flag: str, example: str) -> tuple[str, str]:
    """The name and the value in NAME=VALUE."""
    name, equals, value = setting.partition("=")
    name = name.strip()
    if not equals or not name:
        raise Misuse(f"{flag} takes a name and a value, such as {example}, not {setting!r}.")
    return name, value
