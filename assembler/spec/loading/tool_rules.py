"""The keys under `tools`, and the file of definitions that they may name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from assembler.errors import InputError, SpecError
from assembler.spec.loading.entries import InputUses
from assembler.spec.loading.files import FileSnapshot, absolute
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.parsing import read_data
from assembler.spec.loading.sizes import PLAUSIBLE_BUDGET, SizeReader
from assembler.spec.loading.slips import check_name
from assembler.spec.problems import Problems
from assembler.values.items import SHEDDABLE
from assembler.values.spec import Tier, ToolRules


def read_tool_rules(
    root: Node,
    *,
    tiers: Mapping[str, Tier],
    files: FileSnapshot,
    uses: InputUses,
    sizes: SizeReader,
    problems: Problems,
) -> ToolRules:
    """The rules for tools. The definitions are kept as written, and are checked later."""
    tools = root.find("tools")
    loads_skills = _loads_skills(root, tiers)
    if tools is None:
        return ToolRules(fetch=loads_skills)
    if tools.get("remember"):
        _check_one_memory(tools.value["remember"], tiers, problems)
    return ToolRules(
        input=uses.add_named(tools.find("input")),
        definitions=_read_definitions(tools.find("file"), files, problems),
        ceiling=sizes.read(tools.find("budget"), plausible=PLAUSIBLE_BUDGET),
        fetch=tools.get("fetch", default=loads_skills),
        remember=tools.get("remember", default=False),
        shorten=tools.get("shorten", default=False),
        search=tools.get("search", default=False),
        always=_read_always(tools, problems),
    )


def _loads_skills(root: Node, tiers: Mapping[str, Tier]) -> bool:
    """Whether the model may need to load a skill. The spec alone decides, so the tools are the same on every turn."""
    skills = [entry for name in SHEDDABLE for entry in tiers[name].entries if entry.source == "skill" and not entry.pin]
    if root.find("tiers", "history", "input"):
        return bool(skills)
    # With no history, the caller may have no loop in which to answer a call.
    return any(skill.cite for skill in skills)


def _read_always(tools: Node, problems: Problems) -> frozenset[str]:
    always = tools.find("always")
    if always and not tools.get("search"):
        message = "`always` has no effect, since every tool is sent."
        problems.add("bad-value", always.heading, message=message, fix="Remove it, or add `search: true`.")
    for name in tools.children("always"):
        if check_name(name, problems) and re.search(r"[\s,;]", name.value):
            message = f"`{name.value}` is read as the name of one tool."
            fix = "Put a comma between names, outside any quotes: `[first, second]`."
            problems.add("bad-name", name.location, message=message, fix=fix)
    return frozenset(tools.get("always", default=()))


def _check_one_memory(remember: Node, tiers: Mapping[str, Tier], problems: Problems) -> None:
    memories = 0
    for tier in tiers.values():
        memories += sum(entry.source == "memory" for entry in tier.entries)
    if memories != 1:
        message = f"The remember tool writes to the spec's one memory file, and it has {memories}."
        fix = "Give the spec exactly one entry such as `- memory: notes.md`."
        problems.add("bad-tool", remember.heading, message=message, fix=fix)


def _read_definitions(path: Node | None, files: FileSnapshot, problems: Problems) -> tuple[Any, ...]:
    if path is None:
        return ()
    try:
        source = files.read(absolute(path.source.folder, path.value), path.location)
        definitions = read_data(source.text, source.name)
    except SpecError as error:
        problems.extend(error.diagnostics)
        return ()
    except InputError as error:
        problems.add("bad-tool", path.location, message="The tools file cannot be read.", fix=str(error))
        return ()
    if isinstance(definitions, dict):
        definitions = definitions.get("tools")
    if not isinstance(definitions, list):
        fix = "Make it a list of tool definitions, or an object with a `tools` list."
        problems.add("bad-tool", path.location, message=f"{source.name} holds no list of tools.", fix=fix)
        return ()
    return tuple(definitions)
