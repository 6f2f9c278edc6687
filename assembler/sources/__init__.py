"""From a spec's sources and the caller's inputs to items."""

from assembler.sources.binding import BoundInputs, bind

__all__ = ["BoundInputs", "bind"]
