"""Adapters for agent frameworks. Each is imported on request: `langchain`, `pydantic_ai` or `openai_agents`.

An adapter describes its framework's messages as pieces (pieces.py). Those are written as stand-in messages for the
spec's API (standins.py), once each (transcript.py), and assembled like any history (adapter.py). The adapter then
carries the result out on the framework's own objects, so nothing that a stand-in leaves out is lost.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from assembler.errors import AssemblerError


class MissingExtraError(AssemblerError, ImportError):
    """An adapter's framework is not installed, or is too old."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Surrounds the imports of a framework."""
    try:
        yield
    except ImportError as error:
        remedy = f"pip install --upgrade 'context-assembler[{name}]'"
        raise MissingExtraError(f"The {name} adapter could not load its framework ({error}). Run: {remedy}") from error
