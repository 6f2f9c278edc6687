"""Reads the Agent Skills format: YAML front matter with a name and a description, then a Markdown body."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from assembler.errors import SpecError
from assembler.spec.loading.nodes import Node, Source
from assembler.spec.loading.parsing import parse
from assembler.spec.loading.slips import check_ending
from assembler.spec.problems import Problems

_OPEN = re.compile(r"\s*^---[ \t]*\n", re.MULTILINE)
_CLOSE = re.compile(r"^(---|\.\.\.)[ \t]*$", re.MULTILINE)


def read_skill(source: Source, problems: Problems) -> tuple[str, str, str]:
    """The name, description and body. What the front matter lacks is reported, and taken from the file instead."""
    head, body = _split(source, problems)
    fields = {}
    for key in ("name", "description"):
        node = head.find(key)
        if node and isinstance(node.value, dict | list):
            problems.add("bad-skill", node.heading, f"A skill's `{key}` must be text.", "Put it in quotes.")
        elif node and node.value is not None:
            check_ending(node, problems)
            fields[key] = (node.bare or node.value).strip()
    if missing := [f"`{key}`" for key in ("name", "description") if not fields.get(key) and not problems.failed]:
        message = f"The skill has no {' or '.join(missing)}, so its folder's name or its first line stands in."
        fix = "Start the file with `name:` and `description:` between two lines of `---`."
        problems.add("incomplete-skill", source.at(0), message, fix)
    first_line = body.lstrip().partition("\n")[0].lstrip("# ")[:200]
    return fields.get("name") or os.path.basename(source.folder), fields.get("description") or first_line, body


def looks_like_skill(source: Source) -> bool:
    opening = _OPEN.match(source.text)
    closing = opening and _CLOSE.search(source.text, opening.end())
    head = source.text[: closing.start()] if closing else ""
    return all(re.search(rf"^[\"']?{key}[\"']? *:", head, re.MULTILINE) for key in ("name", "description"))


def _split(source: Source, problems: Problems) -> tuple[Node, str]:
    head, body = Node(None, source), source.text
    if opening := _OPEN.match(body):
        closing = _CLOSE.search(body, opening.end())
        if not closing:
            problems.add("bad-skill", source.at(0), "The front matter never ends.", "Close it with a line of `---`.")
            return head, body
        try:
            head = parse(replace(source, text=body[: closing.start()]), problems)
        except SpecError as error:
            problems += [replace(problem, code="bad-skill") for problem in error.diagnostics]
        body = body[closing.end() :]
    return head, body.strip("\n")
