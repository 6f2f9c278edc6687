"""Images and PDFs as retrieved documents. Each is named among the texts, sent after them, and shed whole."""

from __future__ import annotations

from assembler.errors import InputError
from assembler.providers import codec_for
from assembler.providers.conversion import convert
from assembler.providers.registry import meter_for, read_block
from assembler.providers.wire import Malformed
from assembler.values.items import Item
from assembler.values.messages import Media, Message, Wire
from assembler.values.plain import plain
from assembler.values.spec import Spec

_LABEL_TOKENS = 8  # round the id that goes before it


def with_media(spec: Spec, item: Item, block: Wire) -> Item:
    """The item with the file that a block holds, in any API's format, and with that file's size."""
    if item.tier != "retrieved":
        raise InputError(f"{item.id} is an image or a file, which only the retrieved tier takes. Move it there.")
    try:
        media = read_block(plain(block, item.id))
    except Malformed as error:
        raise InputError(f"{item.id} is not a valid block: {error}.") from None

    if isinstance(media, Media):
        wires, lost = convert(Message("user", (media,)), codec_for(spec), waiting=(), position=0)
        if not lost:
            meter = meter_for(spec.api, spec.model, spec.tokenizer).cautious
            tokens = meter.message(wires[0]) + meter.count(item.id) + _LABEL_TOKENS
            return item._replace(media=media, media_tokens=tokens)
    raise InputError(
        f"{item.id} is an image or a file that the {spec.api} API cannot take as it is. "
        "Give a PNG, a JPEG or a PDF in base64, or pass its text."
    )
