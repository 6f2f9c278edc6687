"""Decides what goes into an LLM's context window, from a spec of six priority tiers."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from assembler.errors import AssemblerError, ContextOverflowError, InputError, SpecError

if TYPE_CHECKING:
    from assembler.assembly import Assembler, assemble, assemble_async
    from assembler.context import Context
    from assembler.decomposition import decompose
    from assembler.history.handover import handover
    from assembler.providers.registry import count_tokens
    from assembler.spec import compile_spec
    from assembler.values.spec import Spec

__all__ = [
    "Assembler",
    "AssemblerError",
    "Context",
    "ContextOverflowError",
    "InputError",
    "Spec",
    "SpecError",
    "assemble",
    "assemble_async",
    "compile_spec",
    "count_tokens",
    "decompose",
    "handover",
]

# Loaded at first use, so that a command pays only for the layers that it runs.
_HOMES = {
    "Context": "context",
    "Assembler": "assembly",
    "Spec": "values.spec",
    "assemble": "assembly",
    "assemble_async": "assembly",
    "compile_spec": "spec",
    "count_tokens": "providers.registry",
    "decompose": "decomposition",
    "handover": "history.handover",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "caches":
            return import_module("assembler.caches")
        if name not in _HOMES:
            raise AttributeError(f"module 'assembler' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"assembler.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
