"""Checks the tools in a spec's own file, by the rules that a request is held to."""

from __future__ import annotations

import json
import re
from typing import Any

from assembler.errors import Location
from assembler.providers.definitions import read_tool, sendable, tool_name
from assembler.providers.tools import ToolDefinitionError
from assembler.spec.loading.declared_inputs import schema_fault
from assembler.spec.loading.loader import Draft
from assembler.spec.loading.snapshot import absolute
from assembler.values.spec import Spec
from assembler.values.tools import Function


def check_tools(spec: Spec, draft: Draft) -> bool:
    """Report each tool that cannot be sent, and return whether all of them can."""
    problems_before = len(draft.problems)
    seen: dict[str, Function] = {}
    for index, tool in enumerate(spec.tools.definitions):
        try:
            parts = list(read_tool(tool, spec.api, f"tools[{index}]"))
            functions = [sendable(part, spec)[0] for part in parts if isinstance(part, Function)]
        except ToolDefinitionError as error:
            _report_unreadable(tool, error, draft)
            continue
        for function in functions:
            if seen.setdefault(function.name, function) != function:
                _report_clash(function.name, draft)
            _check_parameters(function, draft)
    return len(draft.problems) == problems_before


def _report_unreadable(tool: Any, error: ToolDefinitionError, draft: Draft) -> None:
    message = error.problem
    name = None
    if isinstance(tool, dict):
        name = tool_name(tool)
    if name is not None:
        # A run-time error quotes no input, but this name comes from the spec's own file.
        message = f"The tool {name!r} cannot be sent: {message}"
    draft.problems.add("bad-tool", _name_locations(name, draft)[0], message, error.fix)


def _report_clash(name: str, draft: Draft) -> None:
    locations = _name_locations(name, draft)
    message = f"Two different tools are named `{name}`."
    draft.problems.add("bad-tool", locations[-1], message, "Rename one of them.", related=locations[0])


def _check_parameters(function: Function, draft: Draft) -> None:
    if not function.schema:
        return
    # Providers read patterns as JavaScript does, so those are not held to Python's rules.
    fault = schema_fault(json.dumps(function.schema), patterns=False)
    if fault is None:
        return
    path, reason, fix = fault
    dotted_path = ".".join(map(str, path))
    message = f"In the parameters of `{function.name}`, at {dotted_path}: {reason}."
    draft.problems.add("bad-tool", _name_locations(function.name, draft)[0], message, fix)


def _name_locations(name: object, draft: Draft) -> list[Location]:
    """Each place where the tools' file gives a tool this name, or else the place where the spec names that file."""
    node = draft.root.closest("tools", "file")
    source = draft.files.read(absolute(node.source.folder, node.value), node.location)
    pattern = re.compile(rf"""\bname["']?\s*:\s*["']?({re.escape(str(name))})(?![\w.-])""")
    locations = []
    for number, line in enumerate(source.lines):
        for match in pattern.finditer(line):
            locations.append(source.at(number, match.start(1), len(match[1])))
    if not locations:
        return [node.location]
    return locations
