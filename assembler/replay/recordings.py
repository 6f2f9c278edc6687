"""Reads a recorded conversation from a JSON, YAML or JSON Lines file, or takes it as data."""

from __future__ import annotations

import codecs
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assembler.errors import InputError
from assembler.providers.readable import may_be_message
from assembler.providers.registry import history_keys
from assembler.providers.transcripts import FORMATS, drop_lost_text, lacks_text, reader_for
from assembler.values.messages import Wire

NOT_A_TRANSCRIPT = f"This is not a transcript. Give {FORMATS}."
_LACKS_TEXT = "is damaged: the text of its message is null or missing."


@dataclass(frozen=True, slots=True)
class Recording:
    """A conversation as it was recorded, before it is fitted to a spec."""

    data: Any  # a list of messages, or a mapping that holds one
    notes: tuple[str, ...] = ()  # what was left out in reading it
    damage: tuple[str, ...] = ()  # the lines that could not be read, or that lost their text

    def messages(self) -> list[Wire]:
        """The messages, where no spec names the input that holds them."""
        history = _history_in(self.data)
        if not isinstance(history, list) or not all(isinstance(wire, dict) for wire in history):
            raise InputError(NOT_A_TRANSCRIPT)
        if not any(map(may_be_message, history)):
            raise InputError(NOT_A_TRANSCRIPT)
        return history


def recording_of(transcript: Any) -> Recording:
    """The recording in a file, or in data such as a list of messages or the lines of an agent's transcript."""
    if isinstance(transcript, Recording):
        return transcript
    if not isinstance(transcript, str | os.PathLike):
        return _from_data(transcript)
    path = Path(transcript)
    try:
        content = path.read_bytes()
    except (OSError, ValueError) as error:
        # The path is not quoted, as it may be a conversation's text that was passed by mistake.
        cause = getattr(error, "strerror", error)
        raise InputError(
            f"The transcript's file cannot be read: {cause}. Give a path, or a list of messages."
        ) from None
    return parse_recording(content, name=str(path))


def parse_recording(content: bytes, *, name: str) -> Recording:
    """The recording in a file's bytes. `name` is what errors call the file."""
    content = content.removeprefix(codecs.BOM_UTF8)
    # Lines are decoded one by one, since a file that is still being written may end inside a character.
    lines = enumerate(content.splitlines(), start=1)
    filled = {number: line for number, line in lines if line.strip()}
    opens_with_record = len(filled) > 1 and _record(filled[min(filled)]) is not None
    is_array = content.lstrip().startswith(b"[")
    if opens_with_record or (name.lower().endswith(".jsonl") and not is_array):
        return _from_lines(filled, name=name)
    try:
        text = content.decode()
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    return _from_data(_document(text, name=name))


def _document(text: str, *, name: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)

    from assembler.spec.loading.data_files import read_data  # JSON is spared the time that this import takes.

    try:
        return read_data(text, name)
    except InputError:
        if name.lower().endswith((".json", ".yaml", ".yml")):
            raise
        raise InputError(NOT_A_TRANSCRIPT) from None  # A syntax error would mislead, as it may be prose.


def _from_lines(lines: dict[int, bytes], *, name: str) -> Recording:
    records = []
    torn = []
    damage = []
    for number, line in lines.items():
        record = _record(line)
        if record is None:
            torn.append(number)
            damage.append(f"Line {number} is cut short or damaged, so it is left out.")
            continue
        records.append(record)
        if lacks_text(record):
            damage.append(f"Line {number} {_LACKS_TEXT}")
            drop_lost_text(record)

    # An agent writes on after a crash. In any other file, only the last line can have been cut short.
    is_cut_short = bool(records) and torn == [max(lines)]
    if torn and not (is_cut_short or reader_for(records)):
        raise InputError(f"{name}: Line {torn[0]} is not a JSON object in UTF-8. Correct it, or remove it.")
    conversation = _conversation(records, name=name)
    recording = _from_data(conversation)
    if conversation is not records:
        damage += recording.damage
    return Recording(recording.data, recording.notes, damage=tuple(damage))


def _conversation(records: list[Wire], *, name: str) -> Any:
    """A line may hold a whole conversation, as in a file of requests or of training examples."""
    keys = history_keys()
    if not records or not all(any(isinstance(record.get(key), list) for key in keys) for record in records):
        return records
    if len(records) > 1:
        raise InputError(f"{name} holds {len(records):,} conversations. Give a file with one of its lines.")
    return records[0]


def _from_data(data: Any) -> Recording:
    history = _history_in(data)
    if not isinstance(history, list) or not all(isinstance(record, dict) for record in history):
        return Recording(data)
    damage = tuple(f"Entry {number} {_LACKS_TEXT}" for number, record in enumerate(history, 1) if lacks_text(record))
    read = reader_for(data) if data is history else None
    if read is None:
        return Recording(data, damage=damage)
    messages, notes = read(data)
    if not messages:
        raise InputError("This transcript has no messages yet. Choose one in which something was said.")
    return Recording(messages, tuple(notes), damage)


def _history_in(data: Any) -> Any:
    if isinstance(data, dict):
        return next((data[key] for key in history_keys() if key in data), None)
    return data


def _record(line: bytes) -> Wire | None:
    try:
        record = json.loads(line.decode())
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None
