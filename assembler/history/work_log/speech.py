"""What the user and the assistant say, as moves. What a client adds in the user's role is not the user's."""

from __future__ import annotations

import re
from typing import Any

from assembler.caches import cached_property
from assembler.history.work_log.moves import Move, MoveKind
from assembler.history.work_log.quotes import EXPLAINS, GAP, WITHDRAWAL, Need, Words, clipped, size_of
from assembler.providers.media import name_attachments
from assembler.select.sentences import is_question, sentences
from assembler.values.messages import Enclosure, Message

_LONGEST_SPEAKER = 64
_SHORT_ANSWER = 160  # characters
_SHORTEST_TEMPLATE = 250
_LONGEST_TEMPLATE = 2000
_NO_DIGITS = dict.fromkeys(b"0123456789")
_LONGEST_PASSAGE = 1200  # bytes
_MOST_OPTIONS = 8
_FINDING = 200  # bytes; a shorter remark that gives no reason only says how the work is going

_CLIENT_TAG = re.compile(
    r"<((?:system|local|command|bash|ide|task|environment|turn|permissions)[ _-][\w-]+|user-prompt[\w-]*"
    r"|user_(?:instructions|shell_command)|INSTRUCTIONS)(?: [^>\n]{0,200})?>"
)
_USERS_TAG = re.compile(r"</?(?:task|feedback|answer|user_query|user_message)>")
_CLIENT_NOTICE = re.compile(
    r"\s*(?:Caveat: The messages below|\[Request interrupted by user|Base directory for this skill:"
    r"|# AGENTS\.md instructions for|Stop hook feedback:|Full transcript available at:)"
)
_COMMAND = re.compile(
    r"<command-name>([^<]*)</command-name>\s*(?:<command-message>[^<]*</command-message>\s*)?"
    r"<command-args>\s*([^<\s][^<]*)</command-args>"
)
_REPORT = re.compile(r"\s*<task-notification>.{0,2000}?<result>(.*)</result>", re.DOTALL)
_TYPED_IN_SHELL = re.compile(r"<bash-input>([^<]*)</bash-input>")
_ADVICE = re.compile(r"recommend|I'd (?:go|lean|suggest)", re.IGNORECASE)
_OPTION_NAME = re.compile(r"(?<![\w'’])(?:\d{1,2}|[A-H])(?![\w'’])")
_NUMBERED_ANSWER = re.compile(r"^(\d{1,2}|[A-H])[.)] ", re.MULTILINE)
_OPTION_START = re.compile(r"\W*(?:Option )?(\d{1,2}|[A-H])\b")


class Speech(Move):
    """The words of one message."""

    def __init__(self, kind: MoveKind, message: Message, words: Words, *, first: frozenset[int] = frozenset()) -> None:
        """`first` are the sentences that every form holds."""
        super().__init__(kind, message.position or 0)
        self.words = words
        self.template = template_of(words.text) if kind is MoveKind.REQUEST else ""
        self.speaker = clipped(message.speaker, _LONGEST_SPEAKER) if message.speaker else ""
        self.first = first
        self.signs: dict[Speech | None, Any] = {}  # what its form shows in a chat, by the reply to it
        attached = name_attachments(message.parts) if message.opaque else ""
        self.has_attachments = bool(attached)
        self._documents = [part for part in message.parts if isinstance(part, Enclosure)] if attached else []
        self.heading = " ".join(filter(None, [message.role, self.speaker, attached and f"(with {attached})"]))

    @cached_property
    def searched(self) -> str:
        """All its words and its documents in lower case."""
        return "\n".join([self.words.text, *(document.text for document in self._documents)]).casefold()

    @cached_property
    def passages(self) -> list[str]:
        """Its sentences, and then those of its documents."""
        enclosed = [sentence.strip() for document in self._documents for sentence in sentences(document.text)]
        return [*(sentence.text for sentence in self.words.sentences), *enclosed]

    def quote(self, numbers: set[int], *, size: int = 0) -> str:
        """These sentences, with its heart and as much more as the size allows."""
        own = {number for number in numbers if number < len(self.words.sentences)}
        quote = self.words.within(size, up_to=Need.CODE, first=self.first | own)
        entry = f"{self.heading}: {quote or clipped(self.words.text, _SHORT_ANSWER)}".rstrip()
        # A document's words are data, as a tool's are, and not those of whoever sent it.
        enclosed = [clipped(self.passages[number], _LONGEST_PASSAGE) for number in sorted(numbers - own)]
        return f"{entry}\n its document → {f' {GAP} '.join(enclosed)}" if enclosed else entry

    def _write(self, size: int) -> str:
        only_substance = self.kind is not MoveKind.INTENTION and size < self.kind.forms[-1].size
        quote = self.words.within(size, up_to=Need.CODE if only_substance else Need.INTENTION, first=self.first)
        return f"{self.heading}: {quote or clipped(self.words.text, size)}".rstrip()


def template_of(text: str) -> str:
    """What a long message has in common with others that were filled in from one template."""
    return text[:_LONGEST_TEMPLATE].strip().translate(_NO_DIGITS) if len(text) >= _SHORTEST_TEMPLATE else ""


def users_own_words(text: str) -> str:
    """A message in the user's role, without the reminders, commands and output that a client put in it."""
    if "<" in text:
        # What follows a command's name was typed by the user, and may be the whole request.
        typed = [" ".join(command) for command in _COMMAND.findall(text)]
        typed += [f"(ran in the shell) {command}" for command in _TYPED_IN_SHELL.findall(text)]
        text = "\n".join([*typed, _USERS_TAG.sub("", _without_client_blocks(text))])
    return "" if _CLIENT_NOTICE.match(text) else text.strip()


def _without_client_blocks(text: str) -> str:
    kept = []
    start = 0
    unclosed = set()
    for opening in _CLIENT_TAG.finditer(text):
        closing = f"</{opening[1]}>"
        if opening.start() < start or closing in unclosed:
            continue
        end = text.find(closing, opening.end())
        if end < 0:
            unclosed.add(closing)
        else:
            kept.append(text[start : opening.start()])
            start = end + len(closing)
    return "".join([*kept, text[start:]])


def delivered_report(text: str) -> str:
    """What a subagent that ran in the background reported, which a client delivers in the user's role."""
    found = _REPORT.match(text)
    return found[1] if found else ""


def request_of(message: Message) -> Speech | None:
    """The user's move, if they said or sent anything."""
    text = users_own_words(message.text)
    if not text and not (message.opaque and name_attachments(message.parts)):
        return None
    return Speech(MoveKind.REQUEST, message, Words(text, is_request=True))


def reply_of(message: Message, text: str, *, answer: str) -> Speech:
    """The words that end a turn. `answer` is what the user says next, which may choose among its options."""
    words = Words(text)
    return Speech(MoveKind.REPLY, message, words, first=_offer(words, answer))


def remark_of(message: Message, text: str, *, explains_change: bool) -> Speech:
    """The words that come with calls. Before a change, even an intention tells what the change is for."""
    words = Words(text, before_calls=True)
    if WITHDRAWAL.search(text):
        return Speech(MoveKind.WITHDRAWAL, message, words)
    if words.only_announces:
        return Speech(MoveKind.INTENTION, message, words)
    announcements = [index for index, sentence in enumerate(words.sentences) if sentence.need is Need.INTENTION]
    substance = " ".join([sentence.text for sentence in words.sentences if sentence.need < Need.CODE])
    kind = MoveKind.FINDING if size_of(substance) >= _FINDING or EXPLAINS.search(substance) else MoveKind.REMARK
    return Speech(kind, message, words, first=frozenset(announcements[-1:] if explains_change else ()))


def _offer(words: Words, answer: str) -> frozenset[int]:
    """The question and the options that a short answer refers to, since alone it would mean nothing."""
    is_short_statement = answer and len(answer) <= _SHORT_ANSWER and not is_question(answer)
    if not (is_short_statement or _NUMBERED_ANSWER.match(answer)):
        return frozenset()
    found = words.sentences
    asked = [index for index, sentence in enumerate(found) if is_question(sentence.text)][-1:]
    options = [index for index, sentence in enumerate(found) if sentence.is_option]
    names = set(_OPTION_NAME.findall(answer) if is_short_statement else _NUMBERED_ANSWER.findall(answer))
    named = []
    for index, sentence in enumerate(found):
        start = _OPTION_START.match(sentence.text)
        if start and start[1] in names and (sentence.is_option or sentence.need is Need.HEADING or "**" in start[0]):
            named.append(index)
    if named:
        # An earlier list in the reply may use the same numbers.
        return frozenset([*named[-2 * len(names) :], *asked])
    advised = [index for index, sentence in enumerate(found) if _ADVICE.search(sentence.text)]
    if asked and advised:
        # A heading that recommends is followed by what it recommends.
        return frozenset([min(asked[0], advised[-1] + (found[advised[-1]].need is Need.HEADING)), *asked])
    is_offered = asked and options and abs(asked[0] - options[-1]) <= _MOST_OPTIONS
    return frozenset([*asked, *(options[-_MOST_OPTIONS:] if is_offered else ())])
