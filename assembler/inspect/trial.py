"""Assembles a request that will never be sent, and so is not logged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from assembler.assembly import assemble
from assembler.context import Context
from assembler.log import muted
from assembler.spec import Spec


def trial(spec: Spec, inputs: Mapping[str, Any]) -> Context:
    with muted():
        return assemble(spec, inputs)
