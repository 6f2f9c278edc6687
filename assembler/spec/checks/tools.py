"""Checks the tools in a spec's own file, by the rules that a request is held to."""

from __future__ import annotations

import json
import re

from assembler.errors import InputError, Location
from assembler.providers.definitions import read_tool
from assembler.spec.loading.files import absolute
from assembler.spec.loading.inputs import schema_fault
from assembler.spec.loading.loader import Draft
from assembler.values.spec import Spec
from assembler.values.tools import Function


def check_tools(spec: Spec, draft: Draft) -> bool:
    """Whether they are sound."""
    problems, before = draft.problems, len(draft.problems)
    seen: dict[str, Function] = {}
    for position, tool in enumerate(spec.tools.definitions):
        try:
            functions = [part for part in read_tool(tool, spec.api, f"tools[{position}]") if isinstance(part, Function)]
        except InputError as error:
            message, _, fix = str(error).rpartition(". ")
            inner = tool.get("function", tool) if isinstance(tool, dict) else None
            name = inner.get("name") if isinstance(inner, dict) else None
            if isinstance(name, str):
                # A run-time error quotes no input, but this name comes from the spec's own file.
                message = f"The tool {name!r} cannot be sent: {message}"
            problems.add("bad-tool", _place(draft, name), f"{message}.", fix)
            continue
        for function in functions:
            name = function.name
            if seen.setdefault(name, function) != function:
                message = f"Two different tools are named `{name}`."
                problems.add("bad-tool", _place(draft, name, -1), message, "Rename one of them.", _place(draft, name))
            # Providers read patterns as JavaScript does, so those are not held to Python's rules.
            if function.schema and (fault := schema_fault(json.dumps(function.schema), patterns=False)):
                path, message, fix = fault
                where = ".".join(map(str, path))
                problems.add(
                    "bad-tool", _place(draft, name), f"In the parameters of `{name}`, at {where}: {message}.", fix
                )
    return len(problems) == before


def _place(draft: Draft, name: object, which: int = 0) -> Location:
    """Where the file gives a tool this name."""
    node = draft.root.closest("tools", "file")
    source = draft.files.read(absolute(node.source.folder, node.value), node.location)
    pattern = re.compile(rf"""\bname["']?\s*:\s*["']?({re.escape(str(name))})(?![\w.-])""")
    matches = [(number, match) for number, line in enumerate(source.lines) for match in pattern.finditer(line)]
    if not matches:
        return node.location
    number, match = matches[which]
    return source.at(number, match.start(1), len(match[1]))
