"""Plans one call's tools: all of them, or with `tools.search`, those that are loaded and a tool to find the rest."""

from __future__ import annotations

import marshal
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from assembler.caches import Cache, estimate_bytes
from assembler.errors import InputError
from assembler.plan.tools.loaded import loaded_tools
from assembler.plan.tools.shortening import SHORTENINGS, shortened
from assembler.plugins import Ranker
from assembler.providers import provider_for
from assembler.providers.definitions import native_search, read_tool
from assembler.providers.registry import meter_for
from assembler.providers.tools import chosen_tools, declaration_of, is_search_tool
from assembler.providers.wire import dumps
from assembler.select.tool_search import best_tools, kinds_of, named_in
from assembler.values.items import SEARCH_TOOL
from assembler.values.messages import Unit
from assembler.values.shed import Cause
from assembler.values.spec import Spec
from assembler.values.text import nearest
from assembler.values.tools import DEFER_LOADING, Catalogue, Function, PlannedTool, Toolset

_DEFAULT_SHARE = 0.1  # of the window, for tools that are searched and have no budget
_LARGEST_DEFAULT = 4000
_FIRST_MATCHES = 6
_FIRST_SHARE = 0.6  # of the room, so that the first search need not unload any of them
_MATCHES_A_SEARCH = 5
_LISTED_A_SEARCH = 10  # the model is told the names of those that are not loaded

# These depend on a conversation as well as on a catalogue, so there may be any number of them.
_toolsets: Cache[Toolset] = Cache()
_matches: Cache[tuple[str, ...]] = Cache()

NO_TOOLS = Toolset(marshal.dumps([]), tokens=0)

_DEFERRED = Cause("deferred", "it is loaded when the model searches for it")


class Found(NamedTuple):
    """The names that a search by the model matched, best first."""

    loaded: list[str]
    waiting: list[str]  # a search for fewer tools would load them
    too_large: list[str]  # for the budget, even alone


class _Deferral(NamedTuple):
    """How a catalogue that is too large is split."""

    fixed: tuple[Function, ...]  # always sent, with our search tool among them unless the search is native
    sizes: Mapping[str, int]  # of each other tool
    room: int  # for those that are loaded
    is_native: bool  # the provider searches and loads


class ToolPlanner(NamedTuple):
    """A catalogue under a spec."""

    spec: Spec
    catalogue: Catalogue
    ranker: Ranker | None = None

    @property
    def budget(self) -> int:
        """The room that searched tools keep to."""
        ceiling = self.spec.tools.ceiling
        return min(_LARGEST_DEFAULT, int(self.spec.window * _DEFAULT_SHARE)) if ceiling is None else ceiling

    @property
    def defers(self) -> bool:
        """Whether some tools wait to be searched for. A catalogue that fits is sent whole."""
        if not self.spec.tools.search:
            return False
        most = provider_for(self.spec.api).tools.max_functions
        if most and len(self.catalogue.functions) > most:
            return True
        return self._whole(level=0).tokens > self.budget

    @property
    def defers_natively(self) -> bool:
        """Whether it is the provider's own search that finds them."""
        return self.defers and self._deferral().is_native

    def toolsets(self, units: Sequence[Unit] = (), *, first_request: str = "") -> Iterator[Toolset]:
        """The tools for a history, and then ever shorter."""
        levels = range(len(SHORTENINGS) if self.spec.tools.shorten else 1)
        if not self.defers:
            self._check_count(self.catalogue.functions)
            yield from map(self._whole, levels)
            return
        deferral = self._deferral()
        first = self._fitting(self.search(first_request, _FIRST_MATCHES), room=int(deferral.room * _FIRST_SHARE))
        if deferral.is_native:
            # The provider loads tools into the history, so the list of tools never changes.
            units = ()
        loaded = loaded_tools(units, first=first, search=self._matches, sizes=deferral.sizes, room=deferral.room)
        # The sizes of single tools are estimates, so the whole list may still be a little over.
        while loaded and self._with(loaded, level=0).tokens > self.budget:
            del loaded[0]
        if not deferral.is_native:
            chosen = [function for function in self.catalogue.functions if function.name in loaded]
            self._check_count([*deferral.fixed, *chosen])
        yield from (self._with(loaded, level=level) for level in levels)

    def search(self, query: str, limit: int) -> Sequence[str]:
        """The names of the catalogue's best tools for a query."""
        key = weakref.ref(self.catalogue), self.ranker and self.ranker.identity, query, limit
        names = _matches.get(key)
        if names is None:
            own = self.catalogue.own
            rank = self.ranker.for_tier("tools") if self.ranker else None
            found = best_tools(self.catalogue, query, limit=limit + len(own), rank=rank) if query.strip() else []
            names = tuple([name for name in found if name not in own][:limit])
            _matches.put(key, names, estimate_bytes(query, objects=1))
        return names

    def found(self, query: str) -> Found:
        """What a search by the model loads, and what it leaves."""
        deferral = self._deferral()
        loaded = self._matches(query)
        # The next request gives up the same tools, if their sizes prove to be too low.
        while loaded and self._with(loaded, level=0).tokens > self.budget:
            loaded.pop()
        left = [name for name in self._ranked(query) if name not in loaded]
        too_large = [name for name in left if name in deferral.sizes and not self._fits_alone(name)]
        return Found(loaded, waiting=[name for name in left if name not in too_large], too_large=too_large)

    def _fits_alone(self, name: str) -> bool:
        deferral = self._deferral()
        return deferral.sizes[name] <= deferral.room and self._with([name], level=0).tokens <= self.budget

    def _ranked(self, query: str) -> list[str]:
        return list(dict.fromkeys([*named_in(query, self.catalogue.sizes), *self.search(query, _LISTED_A_SEARCH)]))

    def _matches(self, query: str) -> list[str]:
        limit = max(_MATCHES_A_SEARCH, len(named_in(query, self.catalogue.sizes)))
        return self._fitting(self._ranked(query)[:limit], room=self._deferral().room)

    @property
    def _always(self) -> frozenset[str]:
        """The names of the tools that never wait to be searched for."""
        always = self.spec.tools.always
        renamed = {sent for sent, given in self.catalogue.given_names.items() if given in always}
        return chosen_tools(self.spec.request) | always | renamed | self.catalogue.own

    def _fitting(self, best_first: Sequence[str], *, room: int) -> list[str]:
        sizes = self._deferral().sizes
        names = []
        for name in best_first:
            if sizes.get(name, 0) <= room:
                names.append(name)
                room -= sizes.get(name, 0)
        return names

    def _whole(self, level: int) -> Toolset:
        catalogue = self.catalogue
        if not (catalogue.functions or catalogue.builtin):
            return NO_TOOLS
        chosen = chosen_tools(self.spec.request)
        # Only the choice of a deferred tool changes what is sent, so other choices share one toolset.
        undeferred = chosen and chosen & {function.name for function in catalogue.functions if function.is_deferred}

        def write() -> Toolset:
            sent = [function.undeferred() if function.name in chosen else function for function in catalogue.functions]
            return write_tools(self.spec, catalogue, sent, level=level)

        rules = self.spec.tools
        return catalogue.derived.get((Toolset, rules.search, rules.native_search, undeferred, level), write)

    def _with(self, loaded: Sequence[str], *, level: int) -> Toolset:
        names = frozenset(loaded)
        key = weakref.ref(self.catalogue), self._always, self._deferral().is_native, names, level
        toolset = _toolsets.get(key)
        if toolset is None:
            deferral = self._deferral()
            others = [function for function in self.catalogue.functions if function.name in deferral.sizes]
            sent = [*deferral.fixed, *(function.undeferred() for function in others if function.name in names)]
            sent.sort(key=lambda function: function.name)
            deferred = [function for function in others if function.name not in names]
            toolset = write_tools(
                self.spec, self.catalogue, sent, level=level, deferred=deferred, natively=deferral.is_native
            )
            _toolsets.put(key, toolset, _size(toolset))
        return toolset

    def _deferral(self) -> _Deferral:
        key = _Deferral, self._always, self.spec.tools.native_search, self.budget
        return self.catalogue.derived.get(key, self._split)

    def _split(self) -> _Deferral:
        self._check_names()
        catalogue = self.catalogue
        always = self._always
        others = [function for function in catalogue.functions if function.name not in always]
        fixed = [function.undeferred() for function in catalogue.functions if function.name in always]
        room = self._native_room(fixed, others)
        is_native = room is not None
        if room is None:
            fixed.append(_search_tool(others, self.spec.api))
            room = self.budget - write_tools(self.spec, catalogue, fixed, level=0).tokens
        sizes = {function.name: catalogue.sizes[function.name] for function in others}
        return _Deferral(tuple(fixed), sizes, room, is_native)

    def _native_room(self, fixed: Sequence[Function], others: Sequence[Function]) -> int | None:
        """The room left with the `others` deferred to the provider's search, or None if that cannot serve."""
        search = native_search(self.spec)
        if search is None or len(fixed) + len(others) + len(self.catalogue.builtin) >= search.max_tools:
            return None
        tokens = write_tools(self.spec, self.catalogue, fixed, level=0, deferred=others, natively=True).tokens
        if tokens > self.budget:
            return None
        return self.budget - tokens

    def _check_count(self, functions: Sequence[Function]) -> None:
        # An unknown model is on another server, whose limits are its own.
        if self.spec.model.known:
            provider_for(self.spec.api).tools.check_count(functions, max_strict=self.spec.model.max_strict_tools)

    def _check_names(self) -> None:
        names = self.catalogue.sizes.keys()
        if SEARCH_TOOL in names:
            raise InputError(f"`tools.search` adds a tool named {SEARCH_TOOL!r}, and one has that name. Rename it.")
        for name in sorted(self.spec.tools.always.difference(names, self.catalogue.given_names.values())):
            meant = nearest(name, names, cutoff=0.85)
            # One spec may serve catalogues that differ, so only a near miss is taken for a mistake.
            if meant and meant not in self.spec.tools.always:
                raise InputError(f"`tools.always` names {name!r}, which is not a tool. Did you mean {meant!r}?")


def _size(toolset: Toolset) -> int:
    records = len(toolset.parts) + len(toolset.shed) + len(toolset.deferred)
    return estimate_bytes(toolset.frozen, *(part.text for part in toolset.parts), objects=records)


def _search_tool(deferred: Sequence[Function], api: str) -> Function:
    description = f"Find and load more tools. {what_can_be_found(deferred)}"
    query = {"type": "string", "description": "What you need to do, in a few words, or a tool's name."}
    schema = {"type": "object", "properties": {"query": query}, "required": ["query"]}
    (function,) = read_tool({"name": SEARCH_TOOL, "description": description, "inputSchema": schema}, api, SEARCH_TOOL)
    assert isinstance(function, Function)
    return function


def write_tools(
    spec: Spec,
    catalogue: Catalogue,
    sent: Sequence[Function],
    *,
    level: int,
    deferred: Sequence[Function] = (),
    natively: bool = False,
) -> Toolset:
    """The toolset of the `sent` functions at a level of shortening.

    The `deferred` ones are only accounted for, unless they are deferred `natively`, to the provider's search.
    """
    meter = meter_for(spec.api, spec.model, spec.tokenizer)
    cause = Cause("over-limit", f"to fit, it lost {SHORTENINGS[level]}")
    functions = shortened(sent, level)
    parts = []
    shed = list(catalogue.shed)
    for whole, short in zip(sent, functions, strict=True):
        before = meter.count(dumps(whole))
        after = meter.count(dumps(short))
        tokens = 0 if short.is_deferred else after
        parts.append(PlannedTool(short.name, dumps(declaration_of(short)), tokens=tokens, tokens_before=before))
        if short != whole:
            shed.append(cause.record("tools", short.name, "shortened", before=before, after=after))

    sizes = catalogue.sizes
    waiting = [_DEFERRED.record("tools", name, "deferred", before=sizes[name], after=0) for name, *_ in deferred]
    if natively:
        functions += [function.deferred() for function in deferred]
    builtin = list(catalogue.builtin)
    notice = ""
    search = native_search(spec)
    hidden = [function for function in functions if function.is_deferred]
    if search and hidden:
        all_hidden = len(hidden) == len(functions) and all(tool.get(DEFER_LOADING) for tool in builtin)
        is_needed = spec.tools.search or search.is_required or all_hidden
        if is_needed and not any(map(is_search_tool, builtin)):
            builtin.append(search.tool)
        if spec.tools.search and not search.shows_names:
            notice = f"Tool search finds and loads more tools. {what_can_be_found(hidden)}"
    wire = provider_for(spec.api).tools.write(functions, builtin)
    return Toolset(
        marshal.dumps(wire),
        tokens=meter.tools(wire),
        saved_tokens=sum([record.tokens_before - record.tokens_after for record in (*shed, *waiting)]),
        parts=tuple(parts),
        shed=tuple(shed),
        deferred=tuple(waiting),
        notice=notice,
    )


def what_can_be_found(deferred: Sequence[Function]) -> str:
    """Tells the model what kinds of tool it can look for."""
    return (
        f"There are {len(deferred)} that can be loaded, to do with: {', '.join(kinds_of(deferred))}. "
        "Search before you conclude that something cannot be done."
    )
