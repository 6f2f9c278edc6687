"""Where summaries are kept: in the caller's mapping, or else in this process."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Hashable, MutableMapping
from typing import Any

from assembler.caches import Cache
from assembler.values.identity import Same, identity_of, name_of
from assembler.values.plain import mend

logger = logging.getLogger("assembler")

# Entries under format 1 may hold another conversation's data. No key of theirs can be made, so none is ever served.
_KEY_FORMAT = 2
# A summary costs a call to a model, so histories must not push it out.
_in_process: Cache[str] = Cache(share=1 / 8)


class Store:
    """One summariser's entries, for one call. A fault of the caller's mapping is logged, and never raised."""

    def __init__(self, summarize: object, mapping: MutableMapping[str, Any] | None) -> None:
        self._mapping = mapping
        self._name = name_of(summarize)
        self.faults: list[str] = []
        # Equal scopes share their entries. The caller's mapping is theirs to scope, so there a name is enough.
        self.scope: Hashable = identity_of(summarize) if mapping is None else (Same(mapping), self._name)

    def get(self, digest: bytes) -> str | None:
        """The entry for what a digest covers, if there is one."""
        text = self._read(digest)
        if text is None:
            return _in_process.get((self.scope, digest))
        return text

    def add(self, digest: bytes, text: str) -> str:
        """Store a text, unless there is one: requests already sent have used that. Returns the one that stands."""
        existing = self.get(digest)
        if existing is not None:
            return existing
        if not self._write(digest, text):
            # What a full store refuses is kept here, or every turn would pay for it again.
            _in_process.put((self.scope, digest), text, 2 * len(text))
        return text

    def _key(self, digest: bytes) -> str:
        return hashlib.sha256(f"{_KEY_FORMAT} {self._name} ".encode() + digest).hexdigest()

    def _read(self, digest: bytes) -> str | None:
        if self._mapping is None:
            return None
        try:
            entry = self._mapping.get(self._key(digest))
            if isinstance(entry, bytes):
                entry = entry.decode()
        except Exception as error:
            self._report(f"could not be read ({type(error).__name__})")
            return None
        if entry is None:
            return None
        if not isinstance(entry, str) or not entry.strip() or mend(entry) != entry:
            self._report("held an entry that is not a summary")
            return None
        return entry

    def _write(self, digest: bytes, text: str) -> bool:
        if self._mapping is None:
            return False
        try:
            self._mapping[self._key(digest)] = text
        except Exception as error:
            self._report(f"could not be written ({type(error).__name__})")
            return False
        return True

    def _report(self, fault: str) -> None:
        if fault not in self.faults:
            self.faults.append(fault)
            logger.error("The store of summaries %s. Check that it is open, writable and holds only summaries.", fault)
