"""The shed log: one short record on the `assembler` logger, and one JSON line a call where the spec names a file."""

from __future__ import annotations

import json
import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from assembler.debug.record import Record, heading
from assembler.errors import AssemblerError, ContextOverflowError
from assembler.providers.billing import meter_for
from assembler.values.spec import Spec
from assembler.values.text import as_text

if TYPE_CHECKING:
    from assembler.context import Context

logger = logging.getLogger("assembler")

_LOCK_SECONDS = 10
_LINE_BREAKS = ("\x85", "\u2028", "\u2029")  # valid inside JSON, but many readers would split a line at them
_muted = ContextVar("muted", default=False)


@contextmanager
def muted() -> Iterator[None]:
    """For requests that are only looked at, and never sent. Other threads and tasks go on logging."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


def assembled(context: Context, inputs: Mapping[str, Any], is_news: bool) -> None:
    if _muted.get():
        return
    spec, level = context.spec, logging.WARNING if is_news else logging.INFO
    if context.shed and logger.isEnabledFor(level):
        counts = Counter([(record.tier, record.action) for record in context.shed])
        what = ", ".join(f"{tier} {number} {action}" for (tier, action), number in counts.items())
        details = {"spec": spec.name, "shed": context.shed, "tokens": context.tokens, "limit": context.limit}
        message = "%s: %d of %d tokens after shedding (%s)"
        logger.log(level, message, spec.name, context.tokens, context.limit, what, extra=details)
    if spec.log:
        _append(spec, spec.log, inputs, context.to_dict(content=spec.log_content))


def overflow(spec: Spec, inputs: Mapping[str, Any], error: ContextOverflowError) -> None:
    if spec.log and not _muted.get():
        largest = [{"id": name, "tokens": tokens} for name, tokens in error.largest]
        found = {"what": error.what, "needed": error.needed, "available": error.available, "largest": largest}
        _append(spec, spec.log, inputs, heading(spec) | {"overflow": found})


def _append(spec: Spec, path: str, inputs: Mapping[str, Any], record: Record) -> None:
    from filelock import FileLock

    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    record = {"version": record["version"], "time": time, **record, "inputs": _sizes(spec, inputs)}
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
    for character in _LINE_BREAKS:
        text = text.replace(character, f"\\u{ord(character):04x}")
    line, (folder, name) = f"{text}\n".encode(errors="replace"), os.path.split(path)
    mode = 0o600 if spec.log_content else 0o666  # a new file of users' text is for its owner alone
    try:
        os.makedirs(folder, exist_ok=True)
        with (
            FileLock(os.path.join(folder, f".{name}.lock")).acquire(_LOCK_SECONDS, 0.002),
            open(path, "a+b", opener=lambda path, flags: os.open(path, flags, mode)) as file,
        ):
            if file.tell():
                file.seek(-1, os.SEEK_END)
                line = line if file.read(1) == b"\n" else b"\n" + line  # a killed writer left its line torn
            file.write(line)
    except (OSError, ValueError) as error:  # the request is worth more than its record
        logger.error(
            "%s: the log %s could not be written (%s). Check its path and permissions.", spec.name, path, error
        )


def _sizes(spec: Spec, inputs: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The tier and size of each input that content is made of, so that `stats` can tell which one to split."""
    count, sizes = meter_for(spec.api, spec.model, spec.tokenizer).count, dict[str, dict[str, Any]]()
    for tier_name, tier in spec.tiers.items():
        for name in sorted({name for entry in tier.entries for name in entry.uses} & inputs.keys() - sizes.keys()):
            with suppress(AssemblerError):  # a template may take an object that has no JSON form
                sizes[name] = {"tier": tier_name, "tokens": count(as_text(inputs[name]))}
    return sizes
