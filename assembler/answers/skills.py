"""Answers a fetch of a skill, or of a file in a skill's folder."""

from __future__ import annotations

from pathlib import Path

from assembler.plan.account import Offer
from assembler.plan.loaded_skills import ALREADY_LOADED, in_history
from assembler.sources.item_builders import files_note
from assembler.values import limits
from assembler.values.items import SKILL_FILE, Item
from assembler.values.spec import Spec
from assembler.values.text import Count

_LARGEST_SHARE = 0.5  # of the trigger; a larger skill is read by page
_MOST_LISTED = 50


class UnreadableError(Exception):
    """A file cannot be given. The message is for the model."""


def load(spec: Spec, offer: Offer, item_id: str, count: Count) -> str | None:
    """A skill's instructions in one piece, or None if the id is not a skill's or they are too long for that."""
    planned = next((each for each in offer.items if each.item.id == item_id and each.item.kind == "skill"), None)
    if planned is None:
        return None
    skill = planned.item
    if planned.text != skill.whole and count(skill.text) > spec.trigger * _LARGEST_SHARE:
        return None
    if planned.text == skill.whole or item_id in in_history(offer.sent):
        return ALREADY_LOADED
    if skill.folder and spec.tools.fetch:
        return f"{skill.text}\n{files_note(skill.folder)}"
    return skill.text


def read_file(offer: Offer, item_id: str) -> str | None:
    """The text of a skill's file, or None if the id is in no skill's folder."""
    owners = [skill for skill in _with_folders(offer) if f"{item_id}/".startswith(f"{skill.folder}/")]
    if not owners:
        return None
    skill = max(owners, key=lambda skill: len(skill.folder))
    root = Path(skill.root).resolve()
    try:
        path = (root / item_id.removeprefix(skill.folder).removeprefix("/")).resolve()
        if not _is_offered(path, root):
            raise UnreadableError(f"That is not a file of this skill. {_listing(skill, root)}")
        if path.stat().st_size > limits.FILE_BYTES:
            raise UnreadableError("That file is too large to be read.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UnreadableError("That file is not UTF-8 text, and only text can be fetched.") from None
    except (OSError, ValueError, RuntimeError):  # Before Python 3.13, a loop of links is a RuntimeError.
        raise UnreadableError("That file cannot be read.") from None
    return text


def hint(offer: Offer) -> str:
    """For a model that gave a path just as a skill's instructions do."""
    return " The id of a skill's file starts with the skill's folder." if _with_folders(offer) else ""


def _with_folders(offer: Offer) -> list[Item]:
    return [planned.item for planned in offer.items if planned.item.folder]


def _is_offered(path: Path, root: Path) -> bool:
    """Whether a resolved path is a file of the skill. Hidden files are not, and a SKILL.md is only ever loaded."""
    if not path.is_relative_to(root) or path.name.lower() == SKILL_FILE:
        return False
    return path.is_file() and not any(part.startswith(".") for part in path.relative_to(root).parts)


def _listing(skill: Item, root: Path) -> str:
    paths = sorted(path for path in root.rglob("*") if path.is_file() and _is_offered(path.resolve(), root))
    if not paths:
        return "It has no files."
    ids = [f"{skill.folder}/{path.relative_to(root).as_posix()}" for path in paths[:_MOST_LISTED]]
    if len(paths) > _MOST_LISTED:
        ids.append(f"and {len(paths) - _MOST_LISTED} more")
    return f"Its files are: {', '.join(ids)}"
