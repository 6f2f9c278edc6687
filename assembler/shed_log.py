"""The shed log: one short record on the `assembler` logger, and one JSON line a call where the spec names a file."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from assembler.context import Context
from assembler.debug.record import Record, heading
from assembler.errors import AssemblerError, ContextOverflowError
from assembler.offloop import waiting
from assembler.providers.registry import meter_for
from assembler.values.spec import Spec
from assembler.values.text import as_text

logger = logging.getLogger("assembler")

_muted = ContextVar("muted", default=False)


@contextmanager
def muted() -> Iterator[None]:
    """For requests that are only looked at, and never sent. Other threads and tasks go on logging."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


def is_muted() -> bool:
    """Whether this call is only looked at."""
    return _muted.get()


def assembled(context: Context, inputs: Mapping[str, Any], is_news: bool) -> None:
    """Log a call that made a request. Its shedding is a warning only if it is news."""
    if _muted.get():
        return
    if context.shed:
        _report_shedding(context, logging.WARNING if is_news else logging.INFO)
    spec = context.spec
    if spec.log:
        record = context.to_dict(content=spec.log_content)
        record["cache"] = _cache_outline(context)
        _write_record(record, path=spec.log, spec=spec, inputs=inputs)


def overflow(
    spec: Spec, inputs: Mapping[str, Any], error: ContextOverflowError, labels: Mapping[str, str | int]
) -> None:
    """Log a call that made no request, because its protected content did not fit."""
    if _muted.get() or not spec.log:
        return
    record = heading(spec, labels)
    record["overflow"] = {
        "what": error.what,
        "scope": error.scope,
        "unit": error.unit,
        "needed": error.needed,
        "available": error.available,
        "largest": [{"id": name, "tokens": tokens} for name, tokens in error.largest],
    }
    _write_record(record, path=spec.log, spec=spec, inputs=inputs)


def _report_shedding(context: Context, level: int) -> None:
    if not logger.isEnabledFor(level):
        return
    name = context.spec.name
    counts = Counter([(record.tier, record.action) for record in context.shed])
    summary = ", ".join(f"{tier} {count} {action}" for (tier, action), count in counts.items())
    details = {
        "spec": name,
        "shed": context.shed,
        "tokens": context.tokens,
        "limit": context.limit,
        "labels": context.labels,
    }
    message = "%s: %d of %d tokens after shedding (%s)"
    logger.log(level, message, name, context.tokens, context.limit, summary, extra=details)


def _write_record(record: Record, *, path: str, spec: Spec, inputs: Mapping[str, Any]) -> None:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    # The version and the time come first, because the commands know a log by how it starts.
    record = {"version": record["version"], "time": time, **record, "inputs": _input_sizes(spec, inputs)}
    with waiting():
        _save(record, path=path, spec=spec)


def _save(record: Record, *, path: str, spec: Spec) -> None:
    from assembler.debug.logs.appending import append

    # A new file of users' text is for its owner alone.
    permissions = 0o600 if spec.log_content else 0o666
    try:
        append(path, record, permissions=permissions)
    except (OSError, ValueError) as error:
        # The request is worth more than its record, so the call goes on.
        message = "%s: the log %s could not be written (%s). Check its path and permissions."
        logger.error(message, spec.name, path, error)


def _cache_outline(context: Context) -> Record:
    """What `stats` needs to tell how much of a request was cached."""
    from assembler.debug.cache.prefix import PromptCache

    spec = context.spec
    cache = PromptCache(spec.api, spec.model)
    return cache.outline(context.request, context._meter, context.tokens, ttl=spec.cache_ttl)


def _input_sizes(spec: Spec, inputs: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The tier and size of each input that content is made of, so that `stats` can tell which one to split."""
    count = meter_for(spec.api, spec.model, spec.tokenizer).count
    sizes: dict[str, dict[str, Any]] = {}
    for tier_name, tier in spec.tiers.items():
        used_names = {name for entry in tier.entries for name in entry.uses}
        for name in sorted(used_names):
            if name not in inputs or name in sizes:
                continue
            with suppress(AssemblerError):  # A template may take an object that has no JSON form.
                sizes[name] = {"tier": tier_name, "tokens": count(as_text(inputs[name]))}
    return sizes
