"""The commands for writing specs: validate, schema and init."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assembler.cli import diagnostics
from assembler.cli.diagnostics import one_line, show_diagnostics
from assembler.cli.terminal import print_json

if TYPE_CHECKING:
    from assembler.errors import Diagnostic
    from assembler.spec import Report

__all__ = ["register", "show_diagnostics"]

_FORMATS = {"full": diagnostics.full, "concise": diagnostics.concise, "github": diagnostics.github}
_VERDICT_COLOURS = {"fits": "green", "may-overflow": "yellow", "never-fits": "red", "unprovable": ""}


def register(commands: Any) -> None:
    summary = "check specs, and prove that their protected content fits"
    parser = commands.add_parser("validate", help=summary, description=f"{summary.capitalize()}.")
    found = "spec files, or folders to search; by default specs/*.yaml, specs/*.yml and every *.context.yaml"
    parser.add_argument("paths", nargs="*", metavar="PATH", help=found)
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.add_argument("--ignore", action="append", default=[], metavar="CODE", help="silence a warning; repeatable")
    usual = "github" if os.environ.get("GITHUB_ACTIONS") == "true" else "full"
    formats = "the default is full, or github under GitHub Actions"
    parser.add_argument("--format", choices=[*_FORMATS, "json"], default=usual, help=formats)
    parser.add_argument("--json", action="store_const", dest="format", const="json", help="the same as --format json")
    parser.set_defaults(run=validate)

    parser = commands.add_parser("schema", help="print the JSON Schema of specs")
    parser.add_argument("--json", action="store_true", help="changes nothing, as the schema is JSON")
    parser.set_defaults(run=schema)

    parser = commands.add_parser("init", help="write a commented spec to start from")
    parser.add_argument("path", nargs="?", default="specs/assistant.context.yaml", help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="list the files written, as JSON")
    parser.set_defaults(run=init)


def validate(args: argparse.Namespace) -> int:
    from assembler.spec.discovery import check_all
    from assembler.spec.problems import WARNINGS, suggest

    ignored = {code.strip() for codes in args.ignore for code in codes.split(",")}
    for code in sorted(ignored - WARNINGS):
        return _misuse(f"`{code}` is not the code of a warning. {suggest(code, sorted(WARNINGS))}")
    for path in args.paths:
        if not os.path.exists(path):
            return _misuse(f"{path} does not exist. Name a spec file, or a folder to search.")
    reports = check_all(args.paths)
    if not reports:
        return _misuse(
            "No specs were found in specs/*.yaml, specs/*.yml or **/*.context.yaml. "
            "Name a file, or write one with `assembler init`."
        )
    # A fault in a file that several specs share is shown once.
    found = list(dict.fromkeys(d for report in reports.values() for d in report.diagnostics if d.code not in ignored))
    counts = Counter(diagnostic.severity for diagnostic in found)
    failed = bool(counts["error"] or (args.strict and found))
    if args.format == "json":
        specs = [{"file": path, "fit": report.fit and report.fit._asdict()} for path, report in reports.items()]
        print_json({"ok": not failed, "diagnostics": [diagnostics.as_data(d) for d in found], "specs": specs})
    else:
        _print(reports, found, args.format)
        tally = " and ".join(_counted(counts[kind], kind) for kind in ("error", "warning") if counts[kind])
        print(f"Checked {_counted(len(reports), 'spec')}: {tally or 'no problems'}.")
    return int(failed)


def _print(reports: dict[str, Report], found: list[Diagnostic], style: str) -> None:
    for diagnostic in found:
        diagnostics.write(_FORMATS[style](diagnostic), sys.stdout)
    for path, report in reports.items():
        if report.fit:
            verdict = one_line(report.fit.message), _VERDICT_COLOURS[report.fit.verdict]
            diagnostics.write([(f"{one_line(path)}: ", "bold"), verdict], sys.stdout)


def schema(args: argparse.Namespace) -> int:
    from assembler.spec.loading.shape import schema_text

    sys.stdout.write(schema_text())
    return 0


def init(args: argparse.Namespace) -> int:
    from assembler.spec.loading.shape import schema_text

    path = Path(args.path)
    if path.is_dir():
        path /= "assistant.context.yaml"
    elif path.suffix not in (".yaml", ".yml"):
        path = path.with_name(f"{path.name}.context.yaml")
    if path.exists():
        return _misuse(f"{path} exists, and was left as it is. Give another path.")
    path.parent.mkdir(parents=True, exist_ok=True)
    starter = Path(__file__).with_name("starter.yaml").read_text(encoding="utf-8")
    files = {
        path: starter,
        path.with_name("spec.schema.json"): schema_text(),
    }  # a local copy, so editors need no network
    written = [file for file in files if not file.exists()]
    for file in written:
        file.write_text(files[file], encoding="utf-8")
    if args.json:
        print_json({"written": list(map(str, written))})
    else:
        print(one_line(f"Wrote {' and '.join(map(str, written))}. Check the spec with `assembler validate {path}`."))
    return 0


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _misuse(message: str) -> int:
    print(f"error: {one_line(message)}", file=sys.stderr)
    return 2
