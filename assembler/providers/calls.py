"""Repairs a malformed call in the history, for which a strict server would refuse every later request."""

from __future__ import annotations

import json
import re

from assembler.providers.wire import arguments_object
from assembler.values.messages import Wire
from assembler.values.plain import parsed

_NOT_IN_A_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_LONGEST_NAME = 64
BAD_ARGUMENTS = "a call's arguments were not a JSON object, which strict servers refuse"


def repair_name(call: Wire) -> list[str]:
    """Give a call a name that every API takes, and return the reason if that changed it."""
    name = call.get("name")
    if not isinstance(name, str):
        return []
    call["name"] = _NOT_IN_A_NAME.sub("_", name)[:_LONGEST_NAME] or "unnamed"
    if call["name"] == name:
        return []
    return ["a call had a name that the API refuses"]


def repair_arguments(call: Wire) -> list[str]:
    """Make a call's `arguments` the text of a JSON object, and return the reason if that changed them."""
    arguments = call.get("arguments")
    if isinstance(arguments, str) and isinstance(parsed(arguments), dict):
        return []
    call["arguments"] = json.dumps(as_object(arguments), ensure_ascii=False)
    return [BAD_ARGUMENTS]


def repair_input(call: Wire) -> list[str]:
    """Make a call's `input` an object, and return the reason if that changed it."""
    if isinstance(call.get("input"), dict):
        return []
    call["input"] = as_object(call.get("input"))
    return [BAD_ARGUMENTS]


def as_object(arguments: object) -> Wire:
    """Arguments of any type as an object that keeps all that the model wrote."""
    if isinstance(arguments, dict):
        return arguments
    if arguments in (None, ""):
        return {}
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False, default=str)
    return arguments_object(arguments)
