"""Reads messages as entries: what someone said, or a call with its outcome. Every line of an entry is verbatim."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from assembler.select.attachments import attachments
from assembler.select.outcome import ERROR_LINE, EXIT_STATUS, failure_of
from assembler.select.sentences import LONGEST, pieces, sentences
from assembler.values.messages import Call, Enclosure, Message, Part, Result
from assembler.values.plain import parsed

_LONGEST_TITLE = 200  # characters of a call's arguments
_LONGEST_VALUE = 120  # of one argument among several
_LONGEST_REASON = 160
_LONGEST_SPEAKER = 64
_INTERJECTION = 12
_LARGEST_JSON = 200_000
_SMALL_VALUE = 120
_LONGEST_RECORD = 800

_CODE_BLOCK = re.compile(r"```(\w*)[ \t]*\n(.*?)\n?```\s*\Z", re.DOTALL)
_LOOKS_LIKE_OUTPUT = re.compile(r"<[a-z_]+>|\[?(?:observation|output|result|execution result)\b[^\n]{0,30}:", re.I)
_TROUBLE = re.compile(r"(?i)\b(?:error|fail(?:ed)?|cannot|denied|invalid|malformed|not found|no such|timed out)\b")
_WRAPPER = re.compile(r"</?[a-z_]+>|<[a-z_]+>-?\d+</[a-z_]+>")

_as_json = json.JSONEncoder(ensure_ascii=False).encode


class Section(NamedTuple):
    """The lines of one text in an entry."""

    kind: Literal["said", "argument", "returned"]
    lines: Sequence[str]  # for speech, its sentences
    label: str = ""  # the argument's name
    is_json: bool = False


class Entry(NamedTuple):
    """One message's words, or one call with its result."""

    id: str
    author: Literal["user", "assistant", "call"]
    heading: str  # its id, with its speaker or with its call and how that went
    sections: tuple[Section, ...]
    in_request: bool = False  # its message stays, so it is here only to show what came before and after
    call: Call | None = None
    call_stays: bool = False  # the call is in the request, whether or not its result was cleared
    title: str = ""  # the call's short arguments, such as the first line of a command
    failed: bool = False
    speaker: str = ""
    has_attachments: bool = False  # its heading names them, and so is worth having alone


def is_command_output(message: Message, previous: Message | None) -> bool:
    """Some agents write each command in a block of code, and get its output back as a user message."""
    if message.role != "user" or previous is None or previous.role != "assistant":
        return False
    text = message.text
    return "```" in previous.text and bool(_LOOKS_LIKE_OUTPUT.match(text) or EXIT_STATUS.search(text[:100]))


def read_entries(messages: Sequence[Message], *, shed: frozenset[str]) -> list[Entry]:
    """The entries of some messages, in order. `shed` has the ids of the messages and results that are not sent."""
    entries: list[Entry] = []
    call_ids: dict[Call, str] = {}
    previous = None
    for message in messages:
        for call in message.calls:
            call_ids[call] = message.id
        for slot, result in enumerate(message.results):
            result_id = message.result_id(slot)
            entry_id = call_ids.get(result.call, result_id)
            call_stays = entry_id not in shed
            in_request = call_stays and result_id not in shed
            entries.append(_call_entry(result, entry_id, in_request=in_request, call_stays=call_stays))
        if previous and is_command_output(message, previous):
            entries[-1:] = _text_command(previous, message, in_request=message.id not in shed, said=entries[-1])
        elif message.role in ("user", "assistant"):
            entries += _speech(message, in_request=message.id not in shed)
        previous = message
    return entries


def _speech(message: Message, *, in_request: bool) -> list[Entry]:
    lines = _sentences(message.text)
    attached = _attached(message.parts) if message.opaque else ""
    if not lines and not attached:
        return []
    author: Literal["user", "assistant"] = "user" if message.role == "user" else "assistant"
    speaker = _one_line(message.speaker, _LONGEST_SPEAKER)
    who = " ".join(filter(None, [author, speaker, attached]))
    documents = [_document(part) for part in message.parts if isinstance(part, Enclosure)]
    entry = Entry(
        id=message.id,
        author=author,
        heading=f"{message.id} {who}:",
        sections=(Section("said", lines), *documents),
        in_request=in_request,
        speaker=speaker,
        has_attachments=bool(attached),
    )
    return [entry]


def _document(enclosure: Enclosure) -> Section:
    """Its lines carry its name, so that they are not taken for the words of whoever sent it."""
    label = _one_line(enclosure.name or enclosure.kind, _LONGEST_SPEAKER)
    return _read_text(enclosure.text, "argument", label=label)


def _sentences(text: str) -> list[str]:
    """A word on its own, such as "No." or "Good!", stays with the sentence that follows it on its line."""
    found = [""]
    for sentence in sentences(text):
        if len(found[-1]) <= _INTERJECTION and found[-1].endswith(" "):
            found[-1] += sentence
        else:
            found.append(sentence)
    return _stripped(found)


def _text_command(reply: Message, output: Message, *, in_request: bool, said: Entry) -> list[Entry]:
    """A reply's words, and then its block of code as a call that `output` answers."""
    text = reply.text
    block = _CODE_BLOCK.match(text, max(0, text.rfind("```", 0, text.rfind("```"))))
    call = Call("", (block and block[1]) or "command", block[2] if block else "")
    entry = _call_entry(Result("", output.text, call=call), reply.id, in_request=in_request, call_stays=False)
    words = Section("said", _sentences(text[: block.start()] if block else text))
    return [said._replace(sections=(words,)), entry]


def _call_entry(result: Result, message_id: str, *, in_request: bool, call_stays: bool) -> Entry:
    title, arguments = _read_arguments(result.call.arguments)
    # Titles are named in the heading. Among chosen lines, one might seem to head the lines of another document.
    text = result.text
    if result.enclosures:
        text = "\n".join([enclosure.text for enclosure in result.enclosures if enclosure.text])
    returned = _read_text(text, "returned")
    heading = f"{message_id} {_one_line(result.call.name, _LONGEST_SPEAKER) or 'tool'}({title})"
    attached = _attached(result.attached)
    if attached:
        heading += f" {attached}"
    failure = failure_of(result)
    if failure:
        # A call that is listed reads as one that worked, so its failure is part of its heading.
        heading += f" {failure}{_reason(returned.lines)}"
    return Entry(
        id=message_id,
        author="call",
        heading=heading,
        sections=(*arguments, returned),
        in_request=in_request,
        call=result.call,
        call_stays=call_stays,
        title=title,
        failed=bool(failure),
        has_attachments=bool(attached),
    )


def _reason(lines: Sequence[str]) -> str:
    """The line of a failed call's result that best says why."""
    lines = [line for line in lines if not EXIT_STATUS.search(line[:100])] or lines
    for pattern in (ERROR_LINE, _TROUBLE):
        errors = [line for line in lines[-60:] if pattern.search(line)]
        if errors:
            # An exception comes after its trace, while of a list of errors the first is the cause.
            return f": {_one_line(errors[-1 if pattern is ERROR_LINE else 0], _LONGEST_REASON)}"
    if 0 < len(lines) <= 3:
        return f": {_one_line(' '.join(lines), _LONGEST_REASON)}"
    return ""


def _read_arguments(arguments: str) -> tuple[str, list[Section]]:
    """A title of the short arguments, and a section for each long one."""
    given = parsed(arguments)
    values = given if isinstance(given, dict) else {"": given}
    only = next(iter(values.values()), None)
    if len(values) == 1 and isinstance(only, str):
        first, *rest = _lines(only) or [""]
        if len(only) <= _LONGEST_TITLE:
            # A few short commands are read together, or the output of the last would seem to be the first's.
            return " ⏎ ".join([first, *rest]), [Section("argument", [])]
        if len(first) > _LONGEST_TITLE:
            title = pieces(first, _LONGEST_TITLE)[0]
            return f"{title.rstrip()} …", [Section("argument", [f"… {first[len(title) :]}", *rest])]
        return first, [Section("argument", rest)]

    short: list[str] = []
    sections = []
    for name, value in values.items():
        label = _one_line(name, _LONGEST_SPEAKER)
        text = _as_written(value)
        fits = len(text) <= _LONGEST_VALUE and sum(map(len, short)) < _LONGEST_TITLE
        if fits and len(text.splitlines()) <= 1:
            short.append(f"{label}={text.strip()}")
        else:
            sections.append(_read_text(text, "argument", label=label))
    return ", ".join(short), sections


def _as_written(value: Any) -> str:
    # The encoder takes ten times as long to write a whole number.
    return str(value) if type(value) in (str, int) else _as_json(value)


def _read_text(text: str, kind: Literal["argument", "returned"], *, label: str = "") -> Section:
    value = parsed(text) if len(text) < _LARGEST_JSON else text
    if value is text:
        return Section(kind, _lines(text), label)
    lines = [piece for line in _records(value, path="") for piece in pieces(line, 2 * _LONGEST_RECORD)]
    return Section(kind, lines, label, is_json=True)


def _records(value: Any, *, path: str, is_member: bool = False) -> Iterator[str]:
    """JSON as lines that each hold one record, after the path that leads to it.

    A member of a collection stays whole if it can, since its fields would mean nothing without its id.
    """
    text = _as_json(value)
    prefix = f"{path}: " if path else ""
    is_short = len(text) <= (_LONGEST_RECORD if is_member else _SMALL_VALUE)
    is_flat_list = isinstance(value, list) and not any(isinstance(child, dict | list) for child in value)
    if is_short or is_flat_list or not isinstance(value, dict | list):
        yield prefix + _on_one_line(text)
    elif isinstance(value, list):
        for child in value:
            yield from _records(child, path=path, is_member=True)
    else:
        scalars = {key: child for key, child in value.items() if not isinstance(child, dict | list)}
        if scalars:
            yield prefix + _on_one_line(_as_json(scalars))[1:-1]
        for key, child in value.items():
            if isinstance(child, dict) and key in child.values():
                # The record is filed under its own id, which need not be said twice.
                yield from _records(child, path=path, is_member=True)
            elif key not in scalars:
                yield from _records(child, path=_on_one_line(f"{path}.{key}" if path else key), is_member=not scalars)


def _lines(text: str) -> list[str]:
    lines = _stripped(text.splitlines())
    # Some agents wrap each output in tags, which are no part of what the command printed.
    while lines and _WRAPPER.fullmatch(lines[0]):
        del lines[0]
    while lines and _WRAPPER.fullmatch(lines[-1]):
        del lines[-1]
    if lines and len(max(lines, key=len)) > LONGEST:
        return _stripped(piece for line in lines for piece in sentences(line))
    return lines


def _stripped(lines: Iterable[str]) -> list[str]:
    return list(filter(None, map(str.strip, lines)))


def _attached(parts: Iterable[Part]) -> str:
    names = attachments(parts)
    return f"(with {names}, left out)" if names else ""


def _on_one_line(text: str) -> str:
    """Each line of the log is ours to open, so that no quoted text can pass for an entry."""
    return " ".join(text.splitlines())


def _one_line(text: str, longest: int) -> str:
    if len(text) <= longest and text.isprintable():
        return text.strip()
    text = _on_one_line(text[: 2 * longest]).strip()
    return text if len(text) <= longest else f"{pieces(text, longest)[0].rstrip()} …"
