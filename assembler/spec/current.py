"""Compiles a path or a mapping once, and again whenever it or a file that it names changes."""

from __future__ import annotations

import json
import os
from collections.abc import Hashable, Mapping
from datetime import date
from typing import Any

from assembler.caches import Cache
from assembler.spec.compiler import check_spec, compile_spec
from assembler.spec.loading.files import working_folder
from assembler.values.spec import Spec, SpecSource

_compiled: Cache[Spec] = Cache()


def current_spec(source: SpecSource) -> Spec:
    if isinstance(source, Spec):
        return source
    try:
        text = json.dumps(source, default=_stand_in)
    except (TypeError, ValueError, RecursionError):
        return compile_spec(source)  # which says what is wrong with it
    key: Hashable = working_folder(), text
    spec = _compiled.get(key)
    if spec is None or spec.origin is None or not spec.origin.files.unchanged():
        spec = check_spec(source, warn=False).spec()
        # A file's text is held once or twice, and a spec's own text many times over as a tree.
        _compiled.put(key, spec, 64_000 + 50 * len(text) + 2 * (spec.origin.files.size if spec.origin else 0))
    return spec


def _stand_in(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, date):
        return value.isoformat()
    if callable(value):
        return {"\0": id(value)}  # the compiled spec keeps a tokenizer alive, so no other object can take its id
    raise TypeError
