"""Compiles a path or a mapping once, and again whenever it or a file that it names changes."""

from __future__ import annotations

import json
import os
import weakref
from collections.abc import Mapping
from datetime import date
from typing import Any

from assembler.caches import Cache, estimate_bytes
from assembler.spec.compiler import check_spec, compile_spec
from assembler.spec.loading.files import working_folder
from assembler.values.spec import Spec, SpecSource

_SPEC_OBJECTS = 40
_ENTRY_OBJECTS = 8

_compiled: Cache[Spec] = Cache()


def current_spec(source: SpecSource) -> Spec:
    """The compiled spec for a source as it is now. Its warnings are not looked for."""
    if isinstance(source, Spec):
        return source
    try:
        source_json = json.dumps(source, default=_json_value)
    except (TypeError, ValueError, RecursionError):
        # It cannot be a key, and the compiler says what is wrong with it.
        return compile_spec(source)
    key = (working_folder(), source_json)
    spec = _compiled.get(key)
    if spec is not None and spec.origin is not None and spec.origin.files.unchanged():
        return spec
    spec = check_spec(source, warn=False).spec()
    return _compiled.put(key, spec, _size(spec, source_json))


def with_arguments(spec: Spec, arguments: str) -> Spec:
    """The spec compiled again with further arguments for the API, which are given as JSON."""
    # Each call may bring other arguments, so these specs count against the budget and are not kept on the first.
    key = (weakref.ref(spec), arguments)
    known = _compiled.get(key)
    if known is not None:
        return known
    compiled = check_spec(spec, {"request": json.loads(arguments)}, warn=False).spec()
    return _compiled.put(key, compiled, _size(compiled, arguments))


def _size(spec: Spec, source_json: str) -> int:
    texts = [entry.value for tier in spec.tiers.values() for entry in tier.entries]
    tools = repr(spec.tools.definitions)
    return estimate_bytes(source_json, tools, *texts, objects=_SPEC_OBJECTS + _ENTRY_OBJECTS * len(texts))


def _json_value(value: Any) -> Any:
    """What stands in a cache key for a value that JSON lacks."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, date):
        return value.isoformat()
    if callable(value):
        # The compiled spec keeps a tokenizer alive, so no other object can take its id.
        return {"\0": id(value)}
    raise TypeError
