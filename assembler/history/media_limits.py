"""A provider's limits other than tokens, each as a sum over the images and files in a request."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from assembler.tokens import Model
from assembler.values.messages import Attachment
from assembler.values.shed import Cause

BYTES_A_TOKEN = 8  # of text in JSON: twice what English takes, which allows for escapes


class MediaLimit(NamedTuple):
    """One limit, and how much of it an attachment takes."""

    most: int
    unit: str
    where: str
    amount: Callable[[Attachment], int]
    of_each: bool = False  # it bounds each attachment, and not their sum
    counts_text: bool = False  # the rest of the request counts towards it too
    lifted_without: Callable[[Attachment], bool] | None = None  # it holds only while such an attachment is sent

    @property
    def cause(self) -> Cause:
        """The limit in words, for the log and for the model."""
        return Cause("media-limit", f"the provider takes at most {self.most:,} {self.unit} {self.where}")

    def binds(self, attachment: Attachment) -> bool:
        """Whether this attachment makes the limit one that a request can pass."""
        if self.of_each:
            return self.amount(attachment) > self.most
        return self.lifted_without is None or self.lifted_without(attachment)

    def used(self, attachments: Sequence[Attachment]) -> int:
        """How much of it these take."""
        if self.lifted_without and not any(map(self.lifted_without, attachments)):
            return 0
        if self.of_each:
            return max(map(self.amount, attachments), default=0)
        return sum(map(self.amount, attachments))


@lru_cache(maxsize=256)
def limits_of(model: Model) -> tuple[MediaLimit, ...]:
    """A model's limits. They are part of a checkpoint's key, so equal models must get the very same ones."""
    return tuple(_limits(model))


def _limits(model: Model) -> Iterator[MediaLimit]:
    """Those on one attachment come first, since what they take out also counts towards the rest."""
    if model.max_image_edge:
        yield MediaLimit(model.max_image_edge, "pixels", "on an image's side", lambda file: file.edge, of_each=True)
    if model.max_image_bytes:
        yield MediaLimit(model.max_image_bytes, "bytes", "of base64 in an image", _image_bytes, of_each=True)
    if model.max_file_pages:
        yield MediaLimit(model.max_file_pages, "pages", "in a PDF", lambda file: file.pages, of_each=True)
    if model.many_images:
        edge = model.many_images_edge
        where = f"in a request if one is over {edge:,} pixels on a side"
        yield MediaLimit(model.many_images, "images", where, _images, lifted_without=lambda file: file.edge > edge)
    if model.max_images:
        yield MediaLimit(model.max_images, "images", "in a request", _images)
    if model.max_documents:
        yield MediaLimit(model.max_documents, "documents", "in a request", lambda file: int(not file.is_image))
    if model.max_pages:
        yield MediaLimit(model.max_pages, "pages", "of PDF in a request", lambda file: file.pages)
    if model.max_file_bytes:
        yield MediaLimit(model.max_file_bytes, "bytes", "of files in a request", _file_bytes)
    if model.max_request_bytes:
        yield MediaLimit(model.max_request_bytes, "bytes", "in a request", lambda file: file.size, counts_text=True)


def _images(attachment: Attachment) -> int:
    return int(attachment.is_image)


def _file_bytes(attachment: Attachment) -> int:
    return 0 if attachment.is_image else attachment.size


def _image_bytes(attachment: Attachment) -> int:
    return attachment.size if attachment.is_image else 0
