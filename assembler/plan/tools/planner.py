"""Plans one call's tools: all of them, or with `tools.search`, those that are loaded and a tool to find the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from assembler.caches import Cache, footprint
from assembler.errors import InputError
from assembler.plan.tools.loading import loaded_tools
from assembler.plan.tools.shortening import SHORTENINGS
from assembler.plan.tools.writing import NO_TOOLS, what_can_be_found, write_tools
from assembler.plugins import Ranker
from assembler.providers import provider_for
from assembler.providers.definitions import native_search, read_tool
from assembler.providers.tools import chosen_tools
from assembler.select.tools import best_tools
from assembler.values.items import SEARCH_TOOL
from assembler.values.messages import Unit
from assembler.values.spec import Spec
from assembler.values.text import nearest
from assembler.values.tools import Catalogue, Function, Toolset

_DEFAULT_SHARE = 0.1  # of the window, for tools that are searched and have no budget
_LARGEST_DEFAULT = 4000
_FIRST_MATCHES = 6
_FIRST_SHARE = 0.6  # of the room, so that the first search need not unload any of them
_MATCHES_A_SEARCH = 5
_DEFERRED_BYTES = 250  # of one record, with its name and its number

_toolsets: Cache[Toolset] = Cache()
_deferrals: Cache[_Deferral] = Cache()
_matches: Cache[tuple[str, ...]] = Cache()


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
        first = self._fitting(first_request, limit=_FIRST_MATCHES, room=int(deferral.room * _FIRST_SHARE))
        if deferral.is_native:
            # The provider loads tools into the history, so the list of tools never changes.
            units = ()
        loaded = loaded_tools(units, first=first, search=self.matches, sizes=deferral.sizes, room=deferral.room)
        # The sizes of single tools are estimates, so the whole list may still be a little over.
        while loaded and self._with(loaded, level=0).tokens > self.budget:
            del loaded[0]
        if not deferral.is_native:
            chosen = [function for function in self.catalogue.functions if function.name in loaded]
            self._check_count([*deferral.fixed, *chosen])
        yield from (self._with(loaded, level=level) for level in levels)

    def search(self, query: str, limit: int) -> Sequence[str]:
        """The names of the catalogue's best tools for a query."""
        key = self.catalogue.key, self.ranker and self.ranker.identity, query, limit
        names = _matches.get(key)
        if names is None:
            own = self.catalogue.own
            found = best_tools(self.catalogue, query, limit=limit + len(own), rank=self.ranker) if query.strip() else []
            names = tuple([name for name in found if name not in own][:limit])
            _matches.put(key, names, footprint(query, names))
        return names

    def matches(self, query: str) -> list[str]:
        """The tools that a search by the model finds, all of which it can then call."""
        return self._fitting(query, limit=_MATCHES_A_SEARCH, room=self._deferral().room)

    @property
    def _always(self) -> frozenset[str]:
        """The names of the tools that never wait to be searched for."""
        return chosen_tools(self.spec.request) | self.spec.tools.always | self.catalogue.own

    def _fitting(self, query: str, *, limit: int, room: int) -> list[str]:
        sizes = self._deferral().sizes
        names = []
        for name in self.search(query, limit):
            if sizes.get(name, 0) <= room:
                names.append(name)
                room -= sizes.get(name, 0)
        return names

    def _whole(self, level: int) -> Toolset:
        catalogue = self.catalogue
        if not (catalogue.functions or catalogue.builtin):
            return NO_TOOLS
        chosen = chosen_tools(self.spec.request)
        key = catalogue.key, self.spec.tools.search, self.spec.tools.native_search, chosen, level
        toolset = _toolsets.get(key)
        if toolset is None:
            sent = [function.undeferred() if function.name in chosen else function for function in catalogue.functions]
            toolset = write_tools(self.spec, catalogue, sent, level=level)
            _toolsets.put(key, toolset, footprint(toolset))
        return toolset

    def _with(self, loaded: Sequence[str], *, level: int) -> Toolset:
        names = frozenset(loaded)
        key = self.catalogue.key, self._always, self._deferral().is_native, names, level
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
            _toolsets.put(key, toolset, _size(toolset) + footprint(names))
        return toolset

    def _deferral(self) -> _Deferral:
        catalogue = self.catalogue
        always = self._always
        key = catalogue.key, always, self.spec.tools.native_search, self.budget
        deferral = _deferrals.get(key)
        if deferral is None:
            self._check_names()
            others = [function for function in catalogue.functions if function.name not in always]
            fixed = [function.undeferred() for function in catalogue.functions if function.name in always]
            room = self._native_room(fixed, others)
            is_native = room is not None
            if room is None:
                fixed.append(_search_tool(others, self.spec.api))
                room = self.budget - write_tools(self.spec, catalogue, fixed, level=0).tokens
            sizes = {function.name: catalogue.sizes[function.name] for function in others}
            deferral = _Deferral(tuple(fixed), sizes, room, is_native)
            _deferrals.put(key, deferral, footprint(deferral))
        return deferral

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
            provider_for(self.spec.api).tools.check_count(functions)

    def _check_names(self) -> None:
        names = self.catalogue.sizes.keys()
        if SEARCH_TOOL in names:
            raise InputError(f"`tools.search` adds a tool named {SEARCH_TOOL!r}, and one has that name. Rename it.")
        for name in sorted(self.spec.tools.always - names):
            meant = nearest(name, names, cutoff=0.85)
            # One spec may serve catalogues that differ, so only a near miss is taken for a mistake.
            if meant and meant not in self.spec.tools.always:
                raise InputError(f"`tools.always` names {name!r}, which is not a tool. Did you mean {meant!r}?")


def _size(toolset: Toolset) -> int:
    """Its bytes. There may be thousands of deferred tools, whose records are alike and are not worth walking."""
    return footprint(replace(toolset, deferred=())) + _DEFERRED_BYTES * len(toolset.deferred)


def _search_tool(deferred: Sequence[Function], api: str) -> Function:
    description = f"Find and load more tools. {what_can_be_found(deferred)}"
    query = {"type": "string", "description": "What you need to do, in a few words, or a tool's name."}
    schema = {"type": "object", "properties": {"query": query}, "required": ["query"]}
    (function,) = read_tool({"name": SEARCH_TOOL, "description": description, "inputSchema": schema}, api, SEARCH_TOOL)
    assert isinstance(function, Function)
    return function
