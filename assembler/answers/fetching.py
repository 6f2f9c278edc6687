"""Answers the fetch tool from what a call offered."""

from __future__ import annotations

from collections.abc import Sequence

from assembler.answers import skills
from assembler.plan.account import Offer
from assembler.plan.loaded_skills import asks_for_all
from assembler.providers.registry import meter_for
from assembler.select import markup
from assembler.select.cutting import enclosure_id
from assembler.select.pages import page_of
from assembler.values.messages import Media, Message, Opaque, Part
from assembler.values.shed import Shed
from assembler.values.spec import Spec
from assembler.values.text import SEPARATOR

_SMALLEST_PAGE = 200
_LARGEST_PAGE = 20_000
_IDS_IN_A_HINT = 10
_LONGEST_ECHO = 200  # characters of the model's own argument


def fetch(
    spec: Spec, offer: Offer, shed: Sequence[Shed], *, id: object, page: object, query: object, range: object
) -> str:
    """The original of an item, by page, query or range. The model wrote the arguments, so they may be anything."""
    item_id = str(id).strip()
    count = meter_for(spec.api, spec.model, spec.tokenizer).count
    if asks_for_all(page=page, query=query, range=range):
        instructions = skills.load(spec, offer, item_id, count)
        if instructions is not None:
            return instructions
    originals = _Originals(spec, offer, shed)
    text = originals.text(item_id)
    if text is None and item_id.endswith(markup.TEXT_SUFFIX):
        # The markers in a web page count the lines of its readable text.
        html = originals.text(item_id.removesuffix(markup.TEXT_SUFFIX))
        text = None if html is None else markup.readable_text(html)
    if text is None:
        try:
            text = skills.read_file(offer, item_id)
        except skills.UnreadableError as error:
            return f"[{error}]"
    if text is None:
        return f"[There is no item with the id {item_id[:_LONGEST_ECHO]!r}. {originals.hint()}{skills.hint(offer)}]"
    # A page fits the cap on tool results, so that it is not cut again.
    page_tokens = spec.history.cap if spec.history else min(spec.window // 8, _LARGEST_PAGE)
    max_tokens = max(_SMALLEST_PAGE, page_tokens)
    return page_of(text, item_id, page=page, query=query, range=range, max_tokens=max_tokens, count=count)


class _Originals:
    """The text of each item, message and result as it was offered."""

    def __init__(self, spec: Spec, offer: Offer, shed: Sequence[Shed]) -> None:
        self._history_id = spec.history.input if spec.history else None
        self._shed = shed
        self._messages = {message.id: message for message in offer.messages()}
        self._texts = {item.id: item.text for item in (*offer.protected, *(planned.item for planned in offer.items))}
        for message in self._messages.values():
            for slot, result in enumerate(message.results):
                for index, enclosure in enumerate(result.enclosures):
                    self._texts[enclosure_id(message.result_id(slot), index)] = enclosure.text

    def text(self, item_id: str) -> str | None:
        messages = self._messages
        if item_id == self._history_id:
            return SEPARATOR.join(f"[{each.id}, {each.role}]\n{_written(each)}" for each in messages.values())
        # A result's id is its message's, with a suffix if the message holds more.
        message = messages.get(item_id) or messages.get(item_id.rpartition(".")[0])
        if message is None or item_id in self._texts:
            return self._texts.get(item_id)
        for slot, result in enumerate(message.results):
            if message.result_id(slot) == item_id:
                return _with_attachments(result.text, result.media)
        if item_id != message.id:
            return None
        return "\n".join([_written(message), *self._result_pointers(message)])

    def _result_pointers(self, call_message: Message) -> list[str]:
        """The work log gives one id for a call and its result, which are in different messages."""
        waiting = call_message.calls
        pointers = []
        for message in self._messages.values():
            if not waiting:
                break
            for slot, result in enumerate(message.results):
                if (message.position or 0) > (call_message.position or 0) and result.call in waiting:
                    waiting.remove(result.call)
                    pointers.append(f"[The result of {result.call.name} has the id {message.result_id(slot)}.]")
        return pointers

    def hint(self) -> str:
        ids = list(dict.fromkeys(record.id for record in self._shed if self.text(record.id)))
        if not ids:
            return "Nothing was shed."
        return f"These were shed most recently: {', '.join(ids[-_IDS_IN_A_HINT:])}."


def _written(message: Message) -> str:
    in_results = [part for result in message.results for part in result.media]
    return _with_attachments(str(message), [*message.parts, *in_results])


def _with_attachments(text: str, parts: Sequence[Part]) -> str:
    """A text, and then a line for each part that is not text. They come last, so that markers' ranges stay true."""
    lines = [text] if text else []
    for part in parts:
        if isinstance(part, Media):
            kind = part.mime or "unknown"
            name = part.name or part.url
            named = f" {name[:_LONGEST_ECHO]!r}" if name else ""
            lines.append(f"[This held the attachment{named} (type {kind}). Only text can be fetched.]")
        elif isinstance(part, Opaque):
            lines.append(f"[This held a block of the type {part.kind}. Only text can be fetched.]")
    return "\n".join(lines)
