"""The shed log: one short record on the `assembler` logger, and one JSON line a call where the spec names a file."""

from __future__ import annotations

import json
import logging
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from assembler.context import Context, describe
from assembler.errors import AssemblerError, ContextOverflowError
from assembler.items import as_text
from assembler.providers.billing import meter_for
from assembler.spec import Spec

logger = logging.getLogger("assembler")

_LOCK_SECONDS = 10


def assembled(context: Context, inputs: Mapping[str, Any], is_news: bool) -> None:
    spec, level = context.spec, logging.WARNING if is_news else logging.INFO
    if context.shed and logger.isEnabledFor(level):
        counts = Counter([(record.tier, record.action) for record in context.shed])
        what = ", ".join(f"{tier} {number} {action}" for (tier, action), number in counts.items())
        details = {"spec": spec.name, "shed": context.shed, "tokens": context.tokens, "limit": context.limit}
        logger.log(
            level,
            "%s: %d of %d tokens after shedding (%s)",
            spec.name,
            context.tokens,
            context.limit,
            what,
            extra=details,
        )
    if spec.log:
        _append(spec, inputs, context.to_dict(content=spec.log_content))


def overflow(spec: Spec, inputs: Mapping[str, Any], error: ContextOverflowError) -> None:
    if spec.log:
        found = {"what": error.what, "needed": error.needed, "available": error.available, "largest": error.largest}
        _append(spec, inputs, describe(spec) | {"overflow": found})


def _append(spec: Spec, inputs: Mapping[str, Any], record: dict[str, Any]) -> None:
    from filelock import FileLock

    assert spec.log
    record |= {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "inputs": _sizes(spec, inputs)}
    line = (
        json.dumps(record, ensure_ascii=False, separators=(",", ":")).translate(_LINE_BREAKS).encode(errors="replace")
        + b"\n"
    )
    folder, name = os.path.split(spec.log)
    try:
        os.makedirs(folder, exist_ok=True)
        with (
            FileLock(os.path.join(folder, f".{name}.lock")).acquire(_LOCK_SECONDS, 0.002),
            open(spec.log, "a+b") as file,
        ):
            if file.tell():
                file.seek(-1, os.SEEK_END)
                line = line if file.read(1) == b"\n" else b"\n" + line  # a killed writer left its line torn
            file.write(line)
    except OSError as error:  # the request is worth more than its record
        logger.error(
            "%s: the log %s could not be written (%s). Check its path and permissions.", spec.name, spec.log, error
        )


# Valid inside JSON, but many readers would split a line at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def _sizes(spec: Spec, inputs: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The tier and size of each input that content is made of, so that `stats` can tell which one to split."""
    count, sizes = meter_for(spec.api, spec.model, spec.tokenizer).count, {}
    for tier_name, tier in spec.tiers.items():
        for name in sorted({name for entry in tier.entries for name in entry.uses} & inputs.keys() - sizes.keys()):
            with suppress(AssemblerError):
                sizes[name] = {"tier": tier_name, "tokens": count(as_text(inputs[name]))}
    return sizes
