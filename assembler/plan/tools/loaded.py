"""Which tools of a large catalogue are loaded. That follows from the history alone, so there is no state.

The walk starts with the best matches for the first request. Each search in the history loads what it found, and each
call marks its tool as used. When the loaded tools pass their room, those unused for longest go.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from assembler.values.items import SEARCH_TOOL
from assembler.values.messages import Call, Unit
from assembler.values.plain import parsed


def loaded_tools(
    units: Sequence[Unit],
    *,
    first: Sequence[str],
    search: Callable[[str], Sequence[str]],
    sizes: Mapping[str, int],
    room: int,
) -> list[str]:
    """The names of the loaded tools, from the one unused for longest. `sizes` has each tool that may be loaded."""
    loaded: dict[str, int] = {}
    _load(loaded, first, sizes, room)
    for unit in units:
        for message in unit.messages:
            if message.role != "assistant":
                continue
            for call in message.calls:
                _load(loaded, search(query_of(call)) if call.name == SEARCH_TOOL else [call.name], sizes, room)
    return list(loaded)


def query_of(call: Call) -> str:
    """What a call to the search tool looks for, or no text if its arguments do not say."""
    arguments = parsed(call.arguments)
    query = arguments.get("query") if isinstance(arguments, dict) else None
    return query if isinstance(query, str) else ""


def _load(loaded: dict[str, int], best_first: Iterable[str], sizes: Mapping[str, int], room: int) -> None:
    is_new = False
    # The best goes in last, so that it is the last to be unloaded.
    for name in reversed([name for name in best_first if sizes.get(name, room + 1) <= room]):
        is_new |= loaded.pop(name, None) is None
        loaded[name] = sizes[name]
    while is_new and sum(loaded.values()) > room:
        del loaded[next(iter(loaded))]
