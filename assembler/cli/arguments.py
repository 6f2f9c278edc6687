"""What the commands take: a spec with overrides, inputs from files and flags, and calls from a log."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assembler.errors import AssemblerError, InputError

if TYPE_CHECKING:
    from assembler.context import Context
    from assembler.debug.logs import Log
    from assembler.values.spec import Spec

_DATA = (".json", ".yaml", ".yml")


class Misuse(AssemblerError):
    """The command line itself is wrong."""


def command(commands: Any, name: str, summary: str, example: str) -> argparse.ArgumentParser:
    description = f"{summary[0].upper()}{summary[1:]}."
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=description, epilog=f"example: assembler {name} {example}"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    return parser


def add_call(parser: argparse.ArgumentParser, logs: bool = False) -> None:
    """The arguments that name one call."""
    parser.add_argument("spec", metavar="SPEC", help="a spec file" + ", or a log: LOG or LOG:LINE" * logs)
    parser.add_argument("inputs", nargs="?", metavar="INPUTS", help="a JSON or YAML file, or - for standard input")
    add_settings(parser, "change a key of the spec, such as window=8k or tiers.history.budget=40%%")


def add_settings(parser: argparse.ArgumentParser, overrides: str) -> None:
    one_input = "give one input; NAME=@FILE reads a file, and NAME=@@TEXT is text that starts with @"
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help=one_input)
    parser.add_argument("--with", action="append", default=[], dest="overrides", metavar="KEY=VALUE", help=overrides)


def spec_of(path: str, overrides: Iterable[str] = ()) -> Spec:
    from assembler.spec import compile_spec
    from assembler.spec.loading.parsing import read_data

    changes: dict[str, Any] = {}
    for pair in (pair for group in overrides for pair in re.split(r",\s*(?=[\w.]+=)", group)):
        key, text = _pair(pair, "--with", "window=8k")
        *parents, last = key.split(".")
        level = changes
        for parent in parents:
            level[parent] = level[parent] if isinstance(level.get(parent), dict) else {}
            level = level[parent]
        level[last] = read_data(text, f"--with {key}")
    return compile_spec(path, **changes)


def inputs_of(spec: Spec, path: str | None, settings: Iterable[str]) -> dict[str, Any]:
    from assembler.spec.loading.shape import SWITCHES

    given = {} if path is None else read(path, inputs_schema(spec))
    if not isinstance(given, dict | None):
        raise InputError(f"{_name(path or '')} is not a mapping. Give each input's name, a colon, and its value.")
    inputs = dict(given or {})
    for setting in settings:
        name, text = _pair(setting, "--set", "question=Why?")
        if name not in spec.inputs and ("." in name or hasattr(spec, name) or name in ("threshold", "margin")):
            raise Misuse(f"--set gives inputs, and this spec has none named {name!r}. To change the spec, use --with.")
        inputs[name] = _value(spec, name, text)
    for name, value in inputs.items():
        if isinstance(value, str) and SWITCHES.get(value.lower()) is False and _is_tested(spec, name):
            fix = "Write false, or declare the input's `type`."
            raise InputError(f"The input {name!r} is the text {value!r}, and any text counts as true. {fix}")
    return inputs


def inputs_schema(spec: Spec) -> dict[str, Any]:
    """Lets YAML keep the spelling of an unquoted `1.10` where text is wanted."""
    from assembler.values.items import SHEDDABLE

    schemas = {name: {"type": "string"} if _is_text(spec, name) else rule.schema for name, rule in spec.inputs.items()}
    fields = {"properties": {key: {"type": "string"} for key in ("id", "title", "source", "text")}}
    for entry in (entry for name in SHEDDABLE for entry in spec.tiers[name].entries):
        if entry.source == "input" and not entry.each:
            schemas[entry.value] = {"items": fields, **fields, **(schemas[entry.value] or {})}
    # A reference is relative to its own schema, and would dangle here.
    return {"properties": {name: dict(each) for name, each in schemas.items() if each and "$ref" not in str(each)}}


def context_of(args: argparse.Namespace) -> Context:
    """The call that the arguments name, assembled only to be looked at."""
    from assembler.assembly import trial

    spec = spec_of(args.spec, args.overrides)
    return trial(spec, inputs_of(spec, args.inputs, args.set))


def log_of(source: str) -> Log | None:
    """The log that an argument names as LOG or LOG:LINE, or None if it names a spec or a data file."""
    from assembler.debug.logs import Log

    path, colon, line = source.rpartition(":")
    if colon and re.fullmatch(r"[0-9]{1,12}", line) and not Path(source).exists():
        return Log(path, int(line))
    if Path(source).is_file():
        with open(source, "rb") as file:
            start = file.read(200)
        if source.lower().endswith((".jsonl", ".log")) or re.search(rb'^\W{0,3}\{"version": ?\d+, ?"time"', start):
            return Log(source)
    return None


def logged_call(args: argparse.Namespace) -> Log | None:
    log = log_of(args.spec)
    if log and (args.inputs or args.set or args.overrides):
        raise Misuse(f"{args.spec} is a log of calls already made, so it takes no inputs, --set or --with.")
    return log


def read(path: str, schema: Mapping[str, Any] | None = None) -> Any:
    """The data in a JSON, YAML or JSON Lines file."""
    from assembler.spec.loading.parsing import read_data

    text = _text(path)
    if not path.lower().endswith(".jsonl"):
        return read_data(text, _name(path), schema)
    lines = enumerate(text.split("\n"), 1)
    return [read_data(line, f"Line {number} of {path}") for number, line in lines if line.strip()]


def _text(path: str) -> str:
    from assembler.spec.loading.parsing import clean

    try:
        return clean((sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()).decode())
    except OSError as error:
        raise Misuse(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{_name(path)} is not UTF-8 text (line {line}). Save it as UTF-8.") from None


def _value(spec: Spec, name: str, text: str) -> Any:
    """Text where the spec wants text, data where it wants data, and otherwise whichever it plainly is."""
    from assembler.spec.loading.parsing import read_data

    path = text[1:] if text.startswith("@") and not text.startswith("@@") else None
    text = text.removeprefix("@")
    schema = spec.inputs[name].schema if name in spec.inputs else None
    kinds = str((schema or {}).get("type", ""))
    if _is_text(spec, name):
        return text if path is None else _text(path)
    if (kinds and "string" not in kinds) or name in (spec.tools.input, spec.history and spec.history.input):
        own = inputs_schema(spec)["properties"].get(name)
        return read_data(text, f"--set {name}", own) if path is None else read(path, own)
    if path is not None and path.lower().endswith((*_DATA, ".jsonl")):
        return read(path)
    text = text if path is None else _text(path)
    with suppress(ValueError, RecursionError):
        value = json.loads(text.lower() if text in ("True", "False") else text)
        if isinstance(value, list | dict | bool) or (isinstance(value, int | float) and repr(value) == text):
            return value
    return text


def _is_text(spec: Spec, name: str) -> bool:
    rule = spec.inputs.get(name)
    return rule is None or (rule.schema or {}).get("type") == "string"


def _is_tested(spec: Spec, name: str) -> bool:
    """Whether an input of no declared type is a condition by itself, in a `when` or an `if`."""
    alone = re.compile(rf"\b(?:if|elif|not|and|or)\s+{re.escape(name)}\s*(?:$|-?%\}}|(?:and|or|else)\b)")
    entries = [entry for tier in spec.tiers.values() for entry in tier.entries]
    sources = [f"if {entry.when}" for entry in entries] + [e.value for e in entries if e.source == "template"]
    return name in spec.inputs and not spec.inputs[name].schema and any(map(alone.search, sources))


def _pair(setting: str, flag: str, example: str) -> tuple[str, str]:
    name, equals, value = setting.partition("=")
    if not (equals and name.strip()):
        raise Misuse(f"{flag} takes a name and a value, such as {example}, not {setting!r}.")
    return name.strip(), value


def _name(path: str) -> str:
    return "Standard input" if path == "-" else path
