"""Reads the Agent Skills format: YAML front matter with a name and a description, then a Markdown body."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace

from assembler.errors import SpecError
from assembler.spec.loading.nodes import Node, Source
from assembler.spec.loading.slips import check_ending
from assembler.spec.loading.yaml_tree import parse_yaml
from assembler.spec.problems import Problems

_OPENING = re.compile(r"\s*^---[ \t]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^(---|\.\.\.)[ \t]*$", re.MULTILINE)
_FIELDS = ("name", "description")


@dataclass(frozen=True, slots=True)
class SkillFile:
    """The parts of a skill's file."""

    name: str
    description: str
    body: str


def is_skill(source: Source, tier: str) -> bool:
    """A SKILL.md is a skill anywhere. In the skills tier, so is any Markdown file with a skill's front matter."""
    file_name = os.path.basename(source.name).lower()
    if file_name == "skill.md":
        return True
    if tier != "skills" or not file_name.endswith((".md", ".markdown")):
        return False
    opening = _OPENING.match(source.text)
    if not opening:
        return False
    closing = _CLOSING.search(source.text, opening.end())
    if not closing:
        return False
    front_matter = source.text[: closing.start()]
    return all(re.search(rf"^[\"']?{key}[\"']? *:", front_matter, re.MULTILINE) for key in _FIELDS)


def read_skill(source: Source, problems: Problems) -> SkillFile:
    """What the front matter lacks is reported, and taken from the file instead."""
    own_problems = Problems()
    front_matter, body = _split_front_matter(source, own_problems)
    fields = {key: _read_field(front_matter, key, own_problems) for key in _FIELDS}
    missing = [f"`{key}`" for key, text in fields.items() if not text]
    # After an error in this file, a missing field is no news.
    if missing and not own_problems.failed:
        message = f"The skill has no {' or '.join(missing)}, so its folder's name or its first line stands in."
        fix = "Start the file with `name:` and `description:` between two lines of `---`."
        own_problems.add("incomplete-skill", source.at(0), message=message, fix=fix)
    problems.extend(own_problems)

    first_line, _, _ = body.lstrip().partition("\n")
    return SkillFile(
        name=fields["name"] or os.path.basename(source.folder),
        description=fields["description"] or first_line.lstrip("# ")[:200],
        body=body,
    )


def _read_field(front_matter: Node, key: str, problems: Problems) -> str:
    node = front_matter.find(key)
    if node is None or node.value is None:
        return ""
    if isinstance(node.value, dict | list):
        problems.add("bad-skill", node.heading, message=f"A skill's `{key}` must be text.", fix="Put it in quotes.")
        return ""
    check_ending(node, problems)
    return node.spelling.strip()


def _split_front_matter(source: Source, problems: Problems) -> tuple[Node, str]:
    front_matter = Node(None, source)
    text = source.text
    opening = _OPENING.match(text)
    if not opening:
        return front_matter, text.strip("\n")
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        fix = "Close it with a line of `---`."
        problems.add("bad-skill", source.at(0), message="The front matter never ends.", fix=fix)
        return front_matter, text
    try:
        front_matter = parse_yaml(replace(source, text=text[: closing.start()]), problems)
    except SpecError as error:
        problems.extend(replace(problem, code="bad-skill") for problem in error.diagnostics)
    return front_matter, text[closing.end() :].strip("\n")
