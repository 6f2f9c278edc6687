"""What each API's codec does: it reads, repairs, edits and writes single messages."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

from assembler.providers.wire import arguments_object, arguments_text, user_turn, with_text
from assembler.tokens import Model
from assembler.values.messages import Call, Cut, Edit, Media, Message, Result, Wire
from assembler.values.plain import parsed

NO_RESULT = "[No result was recorded: the run was interrupted before this call finished.]"
FAILED = "[The call failed.]"

# A message with one of these keys is written for Chat Completions, so the other codecs turn it down.
REASONING_KEYS = ("reasoning_content", "reasoning")  # these are not OpenAI's, but common among compatible servers
THINKING_BLOCKS = "thinking_blocks"
SIGNED_KEYS = (THINKING_BLOCKS, "reasoning_details")  # where litellm and OpenRouter put signed reasoning
CHAT_KEYS = ("name", "tool_calls", "refusal", "annotations", "audio", "function_call", *REASONING_KEYS, *SIGNED_KEYS)

_NOT_IN_A_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_LONGEST_NAME = 64
BAD_ARGUMENTS = "a call's arguments were not a JSON object, which strict servers refuse"


class Links(NamedTuple):
    """Ties between messages, other than a call and the results that follow it at once."""

    offers: tuple[str, ...] = ()  # ids that a later message may refer to; a call among them need not be answered yet
    refers: tuple[str, ...] = ()  # ids that an earlier message offered
    needs_next: bool = False  # it may be sent only with the message after it
    compacts: bool = False  # it stands for all the messages before it
    leads: bool = False  # no message may come before it
    paused: bool = False  # the server has yet to finish it


NO_LINKS = Links()


class Codec(ABC):
    """One API's messages. Edits change a wire message in place, and name a call or a result by its slot in it."""

    api: ClassVar[str]  # the name of its provider
    call_id: re.Pattern[str] | None = None  # if set, ids must also be unique in a request
    groups_results: ClassVar[bool] = False  # one turn holds all the results of a round, and neighbours form one turn
    pairs_by_order: ClassVar[bool] = False  # a result that names no call answers the first one that waits
    splits_replies: ClassVar[bool] = False  # one reply is several entries
    names_speakers: ClassVar[bool] = False  # a message has a field for its author's name
    flags_failures: bool = False  # a result has a field that tells the model of a failure
    media_types: ClassVar[str] = r"image/(?:png|jpeg|gif|webp|\*)|application/pdf"

    @property
    def has_media_results(self) -> bool:
        """Whether a result may hold images and files."""
        return True

    def fetches(self, media: Media) -> bool:
        """Whether the server reads such a file from a public address."""
        return True

    def for_model(self, model: Model) -> Codec:
        """The codec to use for one model, where models differ in what they accept."""
        return self

    # Reading

    @abstractmethod
    def recognises(self, wire: Wire) -> bool:
        """Whether a message, which may be in any format, holds something that only this API has."""

    def accepts(self, wire: Wire) -> bool:
        """Whether a message that no API recognises as its own has the shape of this one's."""
        return False

    def exported(self, wire: Wire) -> Wire:
        """A tidy message as another API is to read it, with what is readable in its own blocks made into text."""
        return wire

    def as_messages(self, history: Any) -> Any:
        """The history as a list, if it is in a shorthand that the API has. Anything else is left as it is."""
        return history

    @abstractmethod
    def tidy(self, wire: Wire) -> str | None:
        """Remove cache markers and what the API would refuse. Says why, if the shed log should know."""

    def repair_calls(self, wire: Wire) -> list[str]:
        """Make a tidy message's calls fit to send to this API, and return the reason for each change."""
        return []

    @abstractmethod
    def decode(self, wire: Wire) -> Message | None:
        """The role and parts of a tidy message, or None if it is empty and may not be sent."""

    def links(self, wire: Wire) -> Links:
        """What ties a tidy message to others."""
        return NO_LINKS

    # Writing

    @abstractmethod
    def encode(self, message: Message) -> list[Wire]:
        """A user turn, a whole reply or a round's results, in as many entries as the API needs.

        An opaque part names only its kind, so it is left out. To keep one, send the message's native form.
        """

    def text_block(self, text: str) -> Wire:
        """A block of text in a user's message."""
        return {"type": "text", "text": text}

    def say(self, text: str) -> Wire:
        """A user turn of plain text, in its shortest form."""
        return user_turn(text)

    def reply(self, text: str) -> Wire:
        """An assistant turn of plain text."""
        return self.say(text) | {"role": "assistant"}

    def role_probe(self, wire: Wire) -> Wire | None:
        """A message that has only the role of `wire` and a little text, to decode where `wire` cannot be."""
        if "role" not in wire:
            return None
        return self.say("…") | {"role": wire["role"]}

    @abstractmethod
    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        """Add results that say that the calls were never answered, to `wire` or to a new message."""

    # Editing

    def edit(self, wire: Wire, edit: Edit) -> None:
        """Make all the changes that the planner chose for one message."""
        results = self.results_in(wire)
        for slot, text in edit.cut:
            self.set_result(results[slot], text, keep_media=True)
        for slot, text in edit.cleared:
            self.set_result(results[slot], text, keep_media=False)
        if edit.without_reasoning:
            self.drop_reasoning(wire)

    def results_in(self, wire: Wire) -> list[Wire]:
        """The parts of a message that are its results, by slot. Unless an API groups them, it is the message itself."""
        return [wire]

    def set_result(self, result: Wire, text: Cut, *, keep_media: bool) -> None:
        """Replace the text of one result."""
        result["content"] = with_text(result.get("content"), text, text_type="text", keep_media=keep_media)

    def new_call_id(self, digest: str) -> str:
        """An id that suits the `call_id` rule, made from a hash."""
        return f"call_{digest[:16]}"

    def set_ids(self, wire: Wire, message: Message) -> None:
        """Give the calls and results the ids that `message` holds. Only an API with a `call_id` rule needs this."""
        return

    def drop_reasoning(self, wire: Wire) -> None:
        """Remove the reasoning that may leave without its message."""
        return


def unanswered(call: Call) -> Result:
    """The result that stands in for one that was never recorded."""
    return Result(id=call.id, text=NO_RESULT, failed=True, call=call)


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
    return arguments_object(arguments_text(arguments))
