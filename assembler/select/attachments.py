"""Names the images and files that were shed, so that the model knows that there were any."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from assembler.values.messages import Enclosure, Media, Opaque, Part

_MOST_NAMED = 4
_LONGEST_NAME = 80
_UPLOADS = ("image", "document", "file", "input_image", "input_file", "container_upload")  # given by the provider's id


def attachments(parts: Iterable[Part]) -> str:
    """The name and kind of each attachment among the parts, on one line."""
    found = [label for label in map(_label, parts) if label]
    if not found:
        return ""
    labels = Counter(found)
    named = []
    for label in list(labels)[:_MOST_NAMED]:
        times = labels.pop(label)
        named.append(label if times == 1 else f"{times} of {label}")
    if labels:
        named.append(f"{labels.total()} more")
    return ", ".join(named)


def _label(part: Part) -> str:
    if isinstance(part, Media):
        name = part.name or _file_name(part.url)
        kind = part.mime.removesuffix("/*") or "file"
    elif isinstance(part, Enclosure) or (isinstance(part, Opaque) and part.kind in _UPLOADS):
        name = part.name
        kind = part.kind.removeprefix("input_")
    else:
        return ""
    return " ".join(f"{name[:_LONGEST_NAME]} {kind[:_LONGEST_NAME]}".split())


def _file_name(url: str) -> str:
    """The query is left out, since it may hold a signature."""
    return url.partition("?")[0].rpartition("/")[2]
