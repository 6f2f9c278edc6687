"""The call that a command line names: a spec with its overrides and inputs, or a line of a log."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import Misuse, split_setting
from assembler.cli.files import log_of
from assembler.cli.inputs import inputs_of

if TYPE_CHECKING:
    from assembler.context import Context
    from assembler.debug.logs.reading import Log
    from assembler.values.spec import Spec

_BETWEEN_OVERRIDES = re.compile(r",\s*(?=[\w.]+=)")  # Any other comma belongs to a value.


def spec_of(path: str, overrides: Iterable[str] = ()) -> Spec:
    """The spec in a file, with the changes of the --with flags."""
    from assembler.spec import compile_spec

    return compile_spec(path, **changes_of(overrides))


def changes_of(overrides: Iterable[str]) -> dict[str, Any]:
    """The keys that the --with flags set."""
    from assembler.spec.loading.data_files import read_data

    changes: dict[str, Any] = {}
    for flag in overrides:
        for setting in _BETWEEN_OVERRIDES.split(flag):
            key, text = split_setting(setting, flag="--with", example="window=8k")
            _set_nested(changes, key, read_data(text, f"--with {key}"))
    return changes


def _set_nested(mapping: dict[str, Any], dotted_key: str, value: Any) -> None:
    *parents, last = dotted_key.split(".")
    for parent in parents:
        if not isinstance(mapping.get(parent), dict):
            mapping[parent] = {}
        mapping = mapping[parent]
    mapping[last] = value


def preview(args: argparse.Namespace, inputs_path: str | None) -> Context:
    """The call of the arguments' spec with a file of inputs, assembled only to be looked at."""
    from assembler.assembly import Assembler

    spec = spec_of(args.spec, args.overrides)
    inputs = inputs_of(spec, inputs_path, args.set)
    return Assembler(spec).preview(inputs)


def named_log(args: argparse.Namespace) -> Log | None:
    """The log that the arguments name in place of a spec, if they do."""
    log = log_of(args.spec)
    if log and (args.inputs or args.set or args.overrides):
        raise Misuse(f"{args.spec} is a log of calls already made, so it takes no inputs, --set or --with.")
    return log
