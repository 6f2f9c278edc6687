"""From a spec and the caller's inputs to plain values: items, history and tools."""

from assembler.sources.binding import BoundInputs, bind
from assembler.sources.content import Content, read_content

__all__ = ["BoundInputs", "Content", "bind", "read_content"]
