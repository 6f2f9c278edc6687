"""The commands for writing specs: validate, schema and init."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assembler.cli import diagnostics
from assembler.cli.diagnostics import one_line
from assembler.cli.terminal import counted, print_json

if TYPE_CHECKING:
    from assembler.errors import Diagnostic
    from assembler.spec.discovery import Findings

_FORMATS = {"full": diagnostics.full, "concise": diagnostics.concise, "github": diagnostics.github}
_VERDICT_COLOURS = {"fits": "green", "may-overflow": "yellow", "never-fits": "red", "unprovable": ""}


def register(commands: Any) -> None:
    """Add `validate`, `schema` and `init`."""
    summary = "check specs, and prove that their protected content fits"
    parser = commands.add_parser("validate", help=summary, description=f"{summary.capitalize()}.")
    paths_help = "spec files, or folders to search; by default specs/*.yaml, specs/*.yml and every *.context.yaml"
    parser.add_argument("paths", nargs="*", metavar="PATH", help=paths_help)
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.add_argument("--ignore", action="append", default=[], metavar="CODE", help="silence a warning; repeatable")
    default_format = "github" if os.environ.get("GITHUB_ACTIONS") == "true" else "full"
    format_help = "the default is full, or github under GitHub Actions"
    parser.add_argument("--format", choices=[*_FORMATS, "json"], default=default_format, help=format_help)
    parser.add_argument("--json", action="store_const", dest="format", const="json", help="the same as --format json")
    parser.add_argument("--no-cache", action="store_true", help="neither read nor write the cache of verdicts")
    parser.set_defaults(run=_validate)

    parser = commands.add_parser("schema", help="print the JSON Schema of specs")
    parser.add_argument("--json", action="store_true", help="changes nothing, as the schema is JSON")
    parser.set_defaults(run=_schema)

    parser = commands.add_parser("init", help="write a commented spec to start from")
    parser.add_argument("path", nargs="?", default="specs/assistant.context.yaml", help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="list the files written, as JSON")
    parser.set_defaults(run=_init)


def _validate(args: argparse.Namespace) -> int:
    from assembler.spec.problems import WARNINGS, suggest

    ignored = {code.strip() for codes in args.ignore for code in codes.split(",")}
    unknown = ignored - WARNINGS
    if unknown:
        code = min(unknown)
        return _misuse(f"`{code}` is not the code of a warning. {suggest(code, sorted(WARNINGS))}")
    for path in args.paths:
        if not os.path.exists(path):
            return _misuse(f"{path} does not exist. Name a spec file, or a folder to search.")
    results = _check(args.paths, use_cache=not args.no_cache)
    if not results:
        return _misuse(
            "No specs were found in specs/*.yaml, specs/*.yml or **/*.context.yaml. "
            "Name a file, or write one with `assembler init`."
        )

    problems = _problems(results, ignored)
    passed = not any(args.strict or problem.severity == "error" for problem in problems)
    if args.format == "json":
        _print_json(results, problems, passed=passed)
    else:
        _print_text(results, problems, format_name=args.format)
    if passed:
        return 0
    return 1


def _check(paths: list[str], *, use_cache: bool) -> dict[str, Findings]:
    from assembler.spec.discovery import check_all
    from assembler.spec.verdicts import VerdictCache, cache_file

    file = None
    if use_cache:
        file = cache_file()
    cache = VerdictCache(file)
    results = check_all(paths, cache)
    cache.save()
    return results


def _problems(results: dict[str, Findings], ignored: set[str]) -> list[Diagnostic]:
    """A fault in a file that several specs share is listed once."""
    problems: list[Diagnostic] = []
    for result in results.values():
        problems += [problem for problem in result.diagnostics if problem.code not in ignored]
    return list(dict.fromkeys(problems))


def _print_json(results: dict[str, Findings], problems: list[Diagnostic], *, passed: bool) -> None:
    specs = []
    for path, result in results.items():
        fit = None
        if result.fit:
            fit = result.fit._asdict()
        specs.append({"file": path, "fit": fit})
    print_json({"ok": passed, "diagnostics": [diagnostics.as_data(problem) for problem in problems], "specs": specs})


def _print_text(results: dict[str, Findings], problems: list[Diagnostic], *, format_name: str) -> None:
    styled = _FORMATS[format_name]
    for problem in problems:
        diagnostics.write(styled(problem), sys.stdout)
    for path, result in results.items():
        if result.fit:
            verdict = (one_line(result.fit.message), _VERDICT_COLOURS[result.fit.verdict])
            diagnostics.write([(f"{one_line(path)}: ", "bold"), verdict], sys.stdout)
    print(f"Checked {counted(len(results), 'spec')}: {_tally(problems)}.")


def _tally(problems: list[Diagnostic]) -> str:
    if not problems:
        return "no problems"
    counts = Counter(problem.severity for problem in problems)
    return " and ".join(counted(counts[severity], severity) for severity in sorted(counts))


def _schema(args: argparse.Namespace) -> int:
    from assembler.spec.loading.shape import schema_text

    sys.stdout.write(schema_text())
    return 0


def _init(args: argparse.Namespace) -> int:
    from assembler.spec.loading.shape import schema_text

    path = Path(args.path)
    if path.is_dir():
        path /= "assistant.context.yaml"
    elif path.suffix not in (".yaml", ".yml"):
        path = path.with_name(f"{path.name}.context.yaml")
    if path.exists():
        return _misuse(f"{path} exists, and was left as it is. Give another path.")

    starter = Path(__file__).with_name("starter.yaml").read_text(encoding="utf-8")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(starter, encoding="utf-8")
    written = [str(path)]
    # With a copy of the schema beside the spec, editors need no network.
    schema_path = path.with_name("spec.schema.json")
    if not schema_path.exists():
        schema_path.write_text(schema_text(), encoding="utf-8")
        written.append(str(schema_path))

    if args.json:
        print_json({"written": written})
    else:
        print(one_line(f"Wrote {' and '.join(written)}. Check the spec with `assembler validate {path}`."))
    return 0


def _misuse(message: str) -> int:
    print(f"error: {one_line(message)}", file=sys.stderr)
    return 2
