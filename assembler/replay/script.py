"""Turns a recorded conversation into the inputs of each call that it made."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from assembler.debug.cache.prompts import decoded
from assembler.errors import InputError
from assembler.history.conversations import Prefix
from assembler.providers import PROVIDERS, detect
from assembler.providers.registry import history_keys, tools_in
from assembler.replay.recordings import NOT_A_TRANSCRIPT, recording_of
from assembler.values.messages import Media, Message, Wire
from assembler.values.plain import plain
from assembler.values.spec import Spec
from assembler.values.text import SEPARATOR


class Script(NamedTuple):
    """A recording, fitted to a spec."""

    spec: Spec
    inputs: dict[str, Any]  # all but the history
    history: list[Wire]
    turns: list[int]  # how much of the history each call had
    notes: list[str]  # how the recording was fitted to the spec
    identity: object  # stands for this very history

    def inputs_at(self, length: int) -> dict[str, Any]:
        """The inputs of the call that had this many messages."""
        return self.inputs_with(Prefix(self.history[:length], recording=self.identity))

    def inputs_with(self, history: list[Wire]) -> dict[str, Any]:
        """The inputs of a call that has this history."""
        assert self.spec.history
        return {**self.inputs, self.spec.history.input: history}


class _Entry(NamedTuple):
    wire: Wire
    message: Message


def read_transcript(spec: Spec, transcript: Any, given: Mapping[str, Any]) -> Script:
    """`transcript` is a file, a list of messages, or a mapping that holds one, such as a request or a set of inputs."""
    if spec.history is None:
        raise InputError(f"The spec {spec.name!r} has no history to replay. Give it `tiers.history.input`.")
    recording = recording_of(transcript)
    recorded = dict(recording.data) if isinstance(recording.data, Mapping) else {spec.history.input: recording.data}
    key = next((key for key in (spec.history.input, *history_keys()) if key in recorded), "")
    history = plain(recorded.pop(key, None), "The transcript")
    if not history or not isinstance(history, list) or not all(isinstance(wire, dict) for wire in history):
        raise InputError(NOT_A_TRANSCRIPT)
    inputs = {name: value for name, value in recorded.items() if name in spec.inputs} | dict(given)
    inputs.pop(spec.history.input, None)

    api = next(filter(None, map(detect, history)), PROVIDERS[spec.api]).name
    entries = [_Entry(wire, _read(wire, api)) for wire in history]
    # Another program's log may pass for items that we cannot look into, but nobody speaks or acts in it.
    if not any("role" in wire or message.text or message.calls for wire, message in entries):
        raise InputError(NOT_A_TRANSCRIPT)
    fitter = _Fitter(spec, inputs, entries)
    fitter.take_system(recorded)
    fitter.take_task(api)
    fitter.take_tools(recorded)
    if api != spec.api:
        fitter.notes.append(f"The transcript is in the {api} format, and is converted for {spec.api}.")
    return Script(
        identity=object(),
        spec=spec,
        inputs=fitter.inputs,
        history=[entry.wire for entry in fitter.entries],
        turns=_turns([entry.message for entry in fitter.entries], has_task=bool(spec.tiers["task"].entries)),
        notes=[*recording.notes, *recording.damage, *fitter.notes],
    )


class _Fitter:
    """Moves the parts of a recording that a spec takes as inputs out of its history."""

    def __init__(self, spec: Spec, inputs: dict[str, Any], entries: list[_Entry]) -> None:
        self.spec = spec
        self.inputs = inputs
        self.entries = entries
        self.notes: list[str] = []

    def take_system(self, recorded: Wire) -> None:
        leading = list(takewhile(lambda entry: entry.message.role == "system", self.entries))
        texts = _system_texts({key: value for key, value in recorded.items() if key not in self.inputs})
        texts += [entry.message.text for entry in leading]
        if not texts:
            return
        name = self._only_missing_input("system")
        if name:
            self.inputs[name] = SEPARATOR.join(texts)
            self.notes.append(f"The recorded system text is the input {name!r}.")
        elif self.spec.tiers["system"].entries:
            self.notes.append("The spec's own system tier replaces the recorded system text.")
        else:
            return  # The spec has no place for it, so it stays where it is.
        # A system entry with more than text, such as a list of further tools, is not replaced.
        self.entries[: len(leading)] = [entry for entry in leading if entry.message.opaque and not entry.message.text]

    def take_task(self, api: str) -> None:
        name = self._only_missing_input("task")
        if not name:
            return
        before = list(takewhile(lambda entry: entry.message.role != "user", self.entries))
        if any(entry.message.calls for entry in before):
            raise InputError(f"This transcript starts after its task was set. Give the input {name!r} yourself.")
        if len(before) == len(self.entries):
            return
        request = self.entries[len(before)].message
        if not request.text:
            return
        self.inputs[name] = request.text
        self.notes.append(f"The first user message is the input {name!r}, and history starts after it.")

        kept = [entry for entry in before if entry.message.role == "system"]
        if len(kept) < len(before):
            self.notes.append("What the assistant said before the first user message is left out.")
        files = Message("user", tuple(part for part in request.parts if isinstance(part, Media)))
        if files.parts:
            kept += [_Entry(wire, files) for wire in PROVIDERS[api].codec.encode(files)]
            self.notes.append("The images and files in that message open the history.")
        self.entries[: len(before) + 1] = kept

    def take_tools(self, recorded: Wire) -> None:
        name = self.spec.tools.input
        if not name or name in self.inputs:
            return
        tools = tools_in(recorded)
        if tools:
            self.inputs[name] = tools
        elif self.spec.inputs[name].required:
            self.inputs[name] = []
            self.notes.append(f"The transcript lists no tools, so the input {name!r} is empty.")

    def _only_missing_input(self, tier: str) -> str | None:
        """The input that a tier still needs, if it needs exactly one."""
        used = {name for entry in self.spec.tiers[tier].entries for name in entry.uses}
        missing = [name for name in used - self.inputs.keys() if self.spec.inputs[name].required]
        if len(missing) != 1:
            return None
        return missing[0]


def _read(wire: Wire, api: str) -> Message:
    """A recorded message. Any API's format will do, as system text and the task are not sent as they were recorded."""
    for candidate in (api, *PROVIDERS):
        message = decoded(wire, api=candidate)
        if message is not None:
            return message
    # It is empty, or malformed, which assembling it will report. An empty reply still stands for a call.
    for provider in PROVIDERS.values():
        spoken = decoded(provider.codec.role_probe(wire), api=provider.name)
        if spoken is not None:
            return Message(spoken.role)
    return Message("tool")


def _system_texts(recorded: Wire) -> list[str]:
    """The system text that a recorded request keeps beside its messages."""
    texts = []
    for api, provider in PROVIDERS.items():
        texts += [_read(wire, api).text for wire in provider.cache.system_messages(recorded)]
    return texts


def _turns(messages: list[Message], *, has_task: bool) -> list[int]:
    """The length of the history before each reply, and at its end if that awaits one. A reply may be many entries."""
    turns = []
    has_question = has_task  # Without one, a reply is a greeting, which answers nothing.
    in_reply = False
    for index, message in enumerate([*messages, Message("assistant")]):
        is_reply = message.role == "assistant"
        if is_reply and not in_reply and has_question:
            turns.append(index)
        in_reply = is_reply
        if message.role != "system":
            has_question = True
    if not turns:
        raise InputError("This transcript gives the model nothing to answer. It needs a user message.")
    return turns
