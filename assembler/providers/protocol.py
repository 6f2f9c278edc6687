"""All that the library knows about one API.

A new API is a folder that puts these parts together, a line in registry.py, and its name in the spec's schema.
"""

from __future__ import annotations

from typing import Protocol

from assembler.providers.cache import CacheRules
from assembler.providers.codec import Codec
from assembler.providers.metering.meter import Meter
from assembler.providers.request import RequestFormat
from assembler.providers.tools import ToolFormat


class Provider(Protocol):
    """One API. Code outside its folder asks these parts, and never compares its name."""

    @property
    def name(self) -> str:
        """What a spec calls it in `api`."""

    @property
    def codec(self) -> Codec:
        """Reads, edits and writes its messages."""

    @property
    def requests(self) -> RequestFormat:
        """Writes a whole request, and knows what one may hold."""

    @property
    def tools(self) -> ToolFormat:
        """Reads and writes its tool definitions."""

    @property
    def meter(self) -> type[Meter]:
        """Counts what it bills for a request, and reads the usage that it reports."""

    @property
    def cache(self) -> CacheRules:
        """Knows how its prompt cache sees a request."""
