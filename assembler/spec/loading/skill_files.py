"""Reads the Agent Skills format: YAML front matter with a name and a description, then a Markdown body."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from assembler.errors import SpecError
from assembler.spec.loading.nodes import Node, SourceFile
from assembler.spec.loading.slips import check_ending
from assembler.spec.loading.snapshot import real_path
from assembler.spec.loading.yaml_tree import parse_yaml
from assembler.spec.problems import Problems
from assembler.values.items import SKILL_FILE

_OPENING = re.compile(r"\s*^---[ \t]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^(---|\.\.\.)[ \t]*$", re.MULTILINE)
_COMMENT = re.compile(r"\s#\s.*")
_FIELDS = ("name", "description")
_YES = ("true", "yes", "on", "1")


@dataclass(frozen=True, slots=True)
class SkillFile:
    """The parts of a skill's file."""

    name: str
    description: str
    body: str
    manual_only: bool  # the model may not choose it


def is_skill(source: SourceFile, tier: str) -> bool:
    """A SKILL.md is a skill anywhere. In the skills tier, so is any Markdown file with a skill's front matter."""
    file_name = os.path.basename(source.name).lower()
    if file_name == SKILL_FILE:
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


def has_own_folder(source: SourceFile, spec_folder: str) -> bool:
    """Only a SKILL.md has a folder of files. One that holds the spec is a whole project, and stays private."""
    if os.path.basename(source.name).lower() != SKILL_FILE:
        return False
    return not Path(real_path(spec_folder)).is_relative_to(real_path(source.folder))


def read_skill(source: SourceFile, problems: Problems) -> SkillFile:
    """What the front matter lacks is reported, and taken from the file instead."""
    own_problems = Problems()
    front_matter, body = _split_front_matter(source, own_problems)
    tree = _parse(front_matter)
    fields = {key: _read_field(key, front_matter, tree) for key in _FIELDS}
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
        manual_only=_read_field("disable-model-invocation", front_matter, tree).lower() in _YES,
    )


def _split_front_matter(source: SourceFile, problems: Problems) -> tuple[str, str]:
    text = source.text
    opening = _OPENING.match(text)
    if not opening:
        return "", text.strip("\n")
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        fix = "Close it with a line of `---`."
        problems.add("bad-skill", source.at(0), message="The front matter never ends.", fix=fix)
        return "", text
    return text[opening.end() : closing.start()], text[closing.end() :].strip("\n")


def _read_field(key: str, front_matter: str, tree: Node | None) -> str:
    """Much front matter is not valid YAML, so a field is read from its own lines if the whole does not give it."""
    text = _yaml_text(tree, key)
    if text is not None:
        return text
    # A field runs until the next key that is not indented.
    pattern = rf"""^["']?{key}["']?[^\S\n]*:(.*?)(?=^["']?[\w-]+["']?[^\S\n]*:|^#|\Z)"""
    field = re.search(pattern, front_matter, re.MULTILINE | re.DOTALL)
    if not field:
        return ""
    text = _yaml_text(_parse(f"{key}: {field[1].lstrip()}"), key)
    if text is not None:
        return text
    return " ".join(_COMMENT.sub("", field[1]).split())


def _parse(yaml: str) -> Node | None:
    """The tree of some YAML, or None if it has any fault."""
    problems = Problems()
    try:
        root = parse_yaml(SourceFile("<front matter>", text=yaml), problems)
    except SpecError:
        return None
    if problems:
        return None
    return root


def _yaml_text(tree: Node | None, key: str) -> str | None:
    """The text of a key, or None if YAML cannot read it or would lose some of it."""
    if tree is None:
        return None
    node = tree.find(key)
    if node is None or isinstance(node.value, dict | list):
        return None
    if node.value is None:
        return ""
    problems = Problems()
    check_ending(node, problems)
    if problems:
        return None
    return node.spelling.strip()
