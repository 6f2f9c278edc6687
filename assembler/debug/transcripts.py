"""Turns a recorded conversation into the inputs of each call that it made."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from assembler.debug.prefix import HISTORY_KEYS, SYSTEM_KEYS
from assembler.errors import InputError
from assembler.providers.codec import text_of
from assembler.providers.registry import written_for
from assembler.spec import compile_spec
from assembler.values.messages import Wire
from assembler.values.plain import plain
from assembler.values.spec import Spec


class Script(NamedTuple):
    spec: Spec
    inputs: dict[str, Any]  # all but the history
    history: list[Wire]
    turns: list[int]  # how much of the history each call had
    notes: list[str]  # how the recording was fitted to the spec


def read_transcript(spec: Spec, transcript: Any, given: Mapping[str, Any]) -> Script:
    """`transcript` is a list of messages, or a mapping that holds one, such as a request or a set of inputs."""
    if spec.history is None:
        raise InputError(f"The spec {spec.name!r} has no history to replay. Give it `tiers.history.input`.")
    recorded = transcript if isinstance(transcript, Mapping) else {spec.history.input: transcript}
    key = next((key for key in (spec.history.input, *HISTORY_KEYS) if key in recorded), "")
    history = plain(recorded.get(key), "The transcript")
    if not history or not isinstance(history, list) or not all(isinstance(message, dict) for message in history):
        raise InputError("This is not a transcript. Give a list of messages, or an object with one under `messages`.")
    inputs = {name: value for name, value in recorded.items() if name in spec.inputs and name != key} | dict(given)
    inputs.pop(spec.history.input, None)
    notes = []

    def wanted(tier: str) -> list[str]:
        names = {name for entry in spec.tiers[tier].entries for name in entry.uses}
        return [name for name in names - inputs.keys() if spec.inputs[name].required]

    leading = next((at for at, m in enumerate(history) if m.get("role") not in ("system", "developer")), len(history))
    system = [_text({"content": recorded[key]}) for key in SYSTEM_KEYS if recorded.get(key) and key not in inputs]
    if system := system + [_text(message) for message in history[:leading]]:
        if len(names := wanted("system")) == 1:
            inputs[names[0]] = "\n\n".join(system)
            notes.append(f"The recorded system text is the input {names[0]!r}.")
        elif spec.tiers["system"].entries:
            notes.append("The spec's own system tier replaces the recorded system text.")
        else:
            system = []  # the spec has no place for it, so it stays where it is
        history = history[leading:] if system else history

    first = next((at for at, message in enumerate(history) if message.get("role") == "user"), None)
    if len(names := wanted("task")) == 1 and first is not None and (task := _text(history[first])):
        inputs[names[0]] = task
        history = [m for m in history[:first] if m.get("role") in ("system", "developer")] + history[first + 1 :]
        notes.append(f"The first user message is the input {names[0]!r}, and history starts after it.")

    if (name := spec.tools.input) and name not in inputs and (recorded.get("tools") or spec.inputs[name].required):
        inputs[name] = recorded.get("tools") or []
        notes += [] if inputs[name] else [f"The transcript lists no tools, so the input {name!r} is empty."]

    if (api := next(filter(None, map(written_for, history)), spec.api)) != spec.api:
        notes.append(f"The transcript is in the {api} format, so it is replayed through that API, not {spec.api}.")
        spec = compile_spec(spec, api=api, cache=spec.cache)  # a cache lifetime belongs to one API

    speaks = [*map(_is_reply, history), True]
    turns = [at for at, reply in enumerate(speaks) if reply and not (at and speaks[at - 1])]
    if not spec.tiers["task"].entries:  # a greeting answers nothing
        turns = [at for at in turns if any(m.get("role") not in ("system", "developer") for m in history[:at])]
    if not turns:
        raise InputError("This transcript gives the model nothing to answer. It needs a user message.")
    return Script(spec, inputs, history, turns, notes)


def _text(message: Wire) -> str:
    content = message.get("content", message.get("parts"))
    if isinstance(content, dict):
        content = content.get("parts")
    if isinstance(content, list):  # Gemini's parts name no type
        return text_of([{"type": "text"} | part if isinstance(part, dict) else part for part in content])[0]
    return content if isinstance(content, str) else ""


def _is_reply(message: Wire) -> bool:
    if "role" in message:
        return message["role"] in ("assistant", "model")
    return "type" in message and not str(message["type"]).endswith(("_output", "_response"))
