"""Runs every check on a spec."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from assembler.errors import SpecError
from assembler.spec import Spec, SpecSource, load_spec


def compile_spec(spec: SpecSource, /, **overrides: Any) -> Spec:
    """Load and check a spec. Overrides are top-level keys, which merge as `extends` does."""
    draft = load_spec(spec, **overrides)
    if draft.spec is None or draft.problems.failed:
        raise SpecError(draft.problems)
    return replace(draft.spec, warnings=tuple(draft.problems))
