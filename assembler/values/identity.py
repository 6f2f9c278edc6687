"""Tells the caller's functions apart, so that what one tenant's function answered is never served for another's."""

from __future__ import annotations

import dis
import weakref
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

_SCALARS = (str, bytes, int, float, bool, type(None))


def name_of(function: Any) -> str:
    """A name that is the same in every process, for the keys of a store that outlives this one."""
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__qualname__", type(function).__qualname__)
    if name.endswith("<lambda>"):
        # All lambdas share a name, so their line tells them apart.
        name += f":{function.__code__.co_firstlineno}"
    return f"{getattr(function, '__module__', '')}.{name}"


def identity_of(value: Any, enclosing: tuple[int, ...] = ()) -> Hashable:
    """A function's code and all that it is bound to. A fresh closure over the same objects has an equal identity."""
    if type(value) in _SCALARS:
        return type(value).__name__, repr(value)
    if id(value) in enclosing:
        # A recursive function is bound to itself.
        return enclosing.index(id(value))
    enclosing = (*enclosing, id(value))

    if type(value) is tuple:
        return tuple(identity_of(each, enclosing) for each in value)
    if isinstance(value, MethodType):
        return MethodType, identity_of((value.__func__, value.__self__), enclosing)
    if type(value) is partial:
        return partial, identity_of((value.func, value.args, _pairs(value.keywords), _pairs(vars(value))), enclosing)
    if isinstance(value, FunctionType):
        return value.__code__, Same(value.__globals__), identity_of(_bindings(value), enclosing)
    return Same(value)


class Same:
    """A key that equals another only if both stand for the very same object."""

    def __init__(self, target: object) -> None:
        self._address = id(target)
        self._target: Callable[[], object]
        try:
            self._target = weakref.ref(target)
        except TypeError:
            # It takes no weak reference. Holding it stops a later object from reusing its address.
            self._target = lambda: target

    def __hash__(self) -> int:
        return self._address

    def __eq__(self, other: object) -> bool:
        target = self._target()
        return isinstance(other, Same) and target is not None and target is other._target()


def _bindings(function: FunctionType) -> tuple[object, ...]:
    own_state = _assigned_names(function.__code__)
    closure: list[object] = []
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        # A variable that the function assigns, such as a count of its calls, does not make it another function.
        closure.append(cell if name in own_state else _contents(cell))
    return function.__defaults__, _pairs(function.__kwdefaults__ or {}), _pairs(vars(function)), tuple(closure)


def _pairs(named: dict[str, Any]) -> tuple[tuple[str, Any], ...]:
    return tuple(sorted(named.items()))


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        # The variable has not been assigned yet.
        return cell


@lru_cache(maxsize=64)
def _assigned_names(code: CodeType) -> frozenset[str]:
    return frozenset(each.argval for each in dis.get_instructions(code) if each.opname == "STORE_DEREF")
