"""From a spec's sources and the caller's inputs to items, and from what survives to its order in the request."""

from assembler.content.binding import Bound, bind

__all__ = ["Bound", "bind"]
