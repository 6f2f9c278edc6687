"""Large tool results of each kind. Each is new to the process, and has about 100,000 tokens at a `scale` of 1."""

import csv
import difflib
import html
import io
import json
from xml.etree import ElementTree

from benchmarks.workloads import Draw


def log(scale):
    """Verbose output of pytest, with one failure in 235 tests."""
    salt = Draw().salt
    tests = 4700 * scale
    areas = ["orders", "billing", "errors", "search", "accounts", "exports", "sessions"]
    verbs = ["reads", "writes", "rejects", "retries", "rounds", "sorts", "merges", "skips", "caches", "parses", "logs"]
    progress = []
    failures = []
    for number in range(tests):
        path = f"tests/test_{areas[number % 7]}.py"
        name = f"test_{verbs[number % 11]}_{verbs[number // 11 % 11]}_{salt}_{number}"
        outcome = "PASSED"
        if number % 235 == 100:
            outcome = "FAILED"
            failures.append(
                f"___ {name} ___\n"
                ">       assert total(cart) == 12\n"
                f"E       assert {number} == 12\n\n"
                f"{path}:{number}: AssertionError"
            )
        progress.append(f"{path}::{name} {outcome} [{number * 100 // tests:3}%]")
    total = f"=== {len(failures)} failed, {tests - len(failures)} passed in 31.02s ==="
    return "\n".join(["=== test session starts ===", *progress, "=== FAILURES ===", *failures, total])


def _tickets(number):
    draw = Draw()
    return [
        {
            "id": f"T{draw.salt}-{index}",
            "title": draw.words(8),
            "status": draw.choice(["open", "open", "open", "waiting", "closed"]),
            "owner": draw.words(1).lower(),
            "hours": round(draw.uniform(0, 40), 1),
            "opened": f"2026-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}",
        }
        for index in range(number)
    ]


def records(scale):
    return json.dumps(_tickets(1700 * scale))


def table(scale):
    tickets = _tickets(3300 * scale)
    text = io.StringIO()
    writer = csv.DictWriter(text, fieldnames=tickets[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(tickets)
    return text.getvalue()


def xml(scale):
    root = ElementTree.Element("tickets")
    for ticket in _tickets(1400 * scale):
        element = ElementTree.SubElement(root, "ticket", id=ticket.pop("id"))
        for name, value in ticket.items():
            ElementTree.SubElement(element, name).text = str(value)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True)


def source(scale):
    """Modules of the standard library, one after another."""
    draw = Draw()
    lines = [f"# Build {draw.salt}"]
    while len(lines) < 12_000 * scale:
        _, module = draw.module()
        lines += module
    return "\n".join(lines[: 12_000 * scale])


def diff(scale):
    """A change to one line in 25, in the first 300 lines of many files."""
    draw = Draw()
    lines = []
    for number in range(100 * scale):
        name, module = draw.module()
        before = module[:300]
        after = list(before)
        for index in draw.sample(range(300), 12):
            after[index] += f"  # {draw.words(3)}"
        path = f"part{draw.salt}_{number}/{name}"
        lines.append(f"diff --git a/{path} b/{path}")
        lines += difflib.unified_diff(before, after, f"a/{path}", f"b/{path}", lineterm="")
    return "\n".join(lines) + "\n"


def page(scale):
    draw = Draw()
    sections = []
    for number in range(500 * scale):
        links = [f'<li><a href="/{draw.words(2, "/")}">{draw.words(3)}</a></li>' for _ in range(3)]
        sections.append(
            f'<section id="s{number}" class="topic"><h2>{draw.words(4)}</h2>\n'
            f"<p>{html.escape(draw.passage(450))}</p>\n"
            f"<ul>{''.join(links)}</ul></section>\n"
        )
    return (
        f"<!doctype html>\n<html><head><title>Manual {draw.salt}</title></head><body>{''.join(sections)}</body></html>"
    )


def prose(scale):
    draw = Draw()
    paragraphs = []
    for _ in range(1000 * scale):
        sentences = [f"{draw.words(draw.randint(8, 28)).capitalize()}." for _ in range(5)]
        paragraphs.append(" ".join(sentences))
    return "\n\n".join(paragraphs)
