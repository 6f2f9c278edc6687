"""Fills in the keys that the first release did not write to its logs."""

from __future__ import annotations

from assembler.debug.record import Record

# The first release told overflows apart by these words alone. They are stored data now, so they never change.
_SCOPES = {
    "Protected content": "request",
    "The tool list": "tools",
    "The system tier": "system",
    "The task tier": "task",
    "The skills tier": "skills",
    "The retrieved tier": "retrieved",
    "The history tier": "history",
    "The background tier": "background",
}


def migrate(record: Record) -> None:
    """Give a well-formed record any key that it lacks. A code that was never recorded is empty, and is not guessed."""
    if "overflow" in record:
        overflow = record["overflow"]
        # The only other wording was "The input 'name'".
        overflow.setdefault("scope", _SCOPES.get(overflow["what"], "input"))
        return
    for shed in record["shed"]:
        shed.setdefault("code", "")
        shed.setdefault("refers_to", "")
