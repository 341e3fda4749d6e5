"""The Python state that the body of a device loop or branch can change.

A body is traced once, though the device runs it any number of times. So whatever it changes must become a value
of the IR, or lose its value so that nothing can read a wrong one.
"""

import gc
import zlib
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from inspect import getattr_static
from io import IOBase
from operator import length_hint
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from ptoas.dsl.trace import TraceError, current, is_users
from ptoas.dsl.values import Value, described, why_unmerged

UNSET: Any = object()


class _Attributes:
    """The attributes of a class, or the `__slots__` of an object, which no dict lets us write."""

    def __init__(self, owner: object) -> None:
        self.owner = owner

    def __getitem__(self, name: str) -> Any:
        return vars(self.owner)[name] if isinstance(self.owner, type) else getattr(self.owner, name, UNSET)

    def __setitem__(self, name: str, value: object) -> None:
        (type if isinstance(self.owner, type) else object).__setattr__(self.owner, name, value)

    def pop(self, name: str, default: None) -> None:
        delattr(self.owner, name)


class Slot(NamedTuple):
    """A variable's cell, or an entry of a list, dict or object."""

    holder: Any
    key: Any
    name: str
    is_variable: bool

    def get(self) -> Any:
        try:
            return self.holder.cell_contents if isinstance(self.holder, CellType) else self.holder[self.key]
        except (ValueError, LookupError):
            return UNSET

    def set(self, value: object) -> None:
        if isinstance(self.holder, CellType):
            self.holder.cell_contents = value
            if value is UNSET:
                del self.holder.cell_contents
        elif value is UNSET:
            self.holder.pop(self.key, None)
        else:
            self.holder[self.key] = value
        if (
            self.is_variable
            and isinstance(value, Value)
            and self.name.isascii()
            and self.name.isidentifier()
            and self.name.strip("_0123456789")
        ):
            with suppress(ValueError):
                value._ssa.name_hint = value._ssa.name_hint or self.name

    def lose(self, versions: Sequence[object], where: str) -> None:
        if any(version is UNSET for version in versions):
            reason = f"is set only on some paths through {where}; give it a value before"
        else:
            kinds = " or ".join(dict.fromkeys(map(described, versions)))
            reason = f"is {kinds}, depending on {where}, and {why_unmerged(versions)}"
        if not self.is_variable:
            raise TraceError(f"'{self.name}' {reason}")
        current().lost[self.name] = reason
        self.set(UNSET)


def variable(function: Any, name: str) -> Slot:
    """One of the variables that a closure reads."""
    return Slot(function.__closure__[function.__code__.co_freevars.index(name)], None, name, True)


class Variables:
    """All that can be reached from some functions, as it is now."""

    def __init__(self, *functions: object) -> None:
        self.slots: list[Slot] = []
        self._collections: list[tuple[str, Any, object]] = []
        self._opaque: list[tuple[str, object, object]] = []
        seen: dict[object, object] = {}  # It holds each object, so that no id is used again.
        pending = [("", function) for function in functions]
        while pending:
            name, held = pending.pop()
            if id(held) in seen or isinstance(held, Value | int | float | str):
                continue
            seen[id(held)] = held
            pending += _parts(name, held)
            if (mark := _mark(held)) is not None:
                self._opaque.append((name, held, mark))
            for slot in self._slots_of(name, held):
                if (key := (id(slot.holder), slot.key)) not in seen:
                    seen[key] = slot
                    self.slots.append(slot)
                    pending.append((slot.name, slot.get()))
        self.before = [slot.get() for slot in self.slots]

    def _slots_of(self, name: str, held: object) -> Iterator[Slot]:
        if isinstance(held, FunctionType) and is_users(held.__globals__.get("__name__")):
            for variable, cell in zip(held.__code__.co_freevars, held.__closure__ or (), strict=True):
                yield Slot(cell, None, variable, True)
            yield from (Slot(held.__globals__, variable, variable, False) for variable in _names_in(held.__code__))
            yield from _members(name, vars(held), list(vars(held)))
        elif isinstance(held, list | deque | dict | set):
            self._collections.append((name, held, _keys(held)))
            keys = range(len(held)) if isinstance(held, list | deque) else held if isinstance(held, dict) else ()
            yield from (Slot(held, key, f"{name}[{key!r}]", False) for key in keys)
        if isinstance(held, type):
            if is_users(held.__module__):
                yield from _members(held.__name__, _Attributes(held), list(vars(held)))
        elif isinstance(held, ModuleType):
            # Through the modules of installed packages there is no end of objects.
            if is_users(held.__name__) and "-packages" not in (vars(held).get("__file__") or ""):
                yield from _members(name, vars(held), [key for key in vars(held) if not key.startswith("__")])
        elif isinstance(held, SimpleNamespace) or is_users(type(held).__module__):
            fields = (each for kind in type(held).__mro__ if is_users(kind.__module__) for each in vars(kind).values())
            names = [each.__name__ for each in fields if isinstance(each, MemberDescriptorType)]
            yield from _members(name, _Attributes(held), names)
            if hasattr(held, "__dict__"):
                self._collections.append((name, vars(held), _keys(vars(held))))
                yield from _members(name, vars(held), list(vars(held)))

    def was_unset(self, number: int) -> bool:
        return self.before[number] is UNSET

    def take(self, where: str) -> list[Any]:
        """What the slots hold now. They get back what they held before."""
        for name, collection, keys in self._collections:
            if _keys(collection) != keys:
                raise TraceError(f"'{name}' gains or loses entries in {where}, which Python traces only once")
        for name, held, mark in self._opaque:
            if _mark(held) != mark:
                raise TraceError(f"'{name}' changes in {where}, which Python traces only once")
        now = [slot.get() for slot in self.slots]
        for slot, old, new in zip(self.slots, self.before, now, strict=True):
            if old is not new:
                slot.set(old)
        return now


def _members(name: str, holder: object, keys: Sequence[str]) -> Iterator[Slot]:
    return (Slot(holder, key, f"{name}.{key}", False) for key in keys)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _parts(name: str, held: Any) -> list[tuple[str, object]]:
    """What an object leads to by links that a body does not change."""
    parts: list[object] = [type(held)]
    if isinstance(held, tuple):
        return [*((f"{name}[{number}]", each) for number, each in enumerate(held)), (name, type(held))]
    if isinstance(held, type):
        parts = list(held.__bases__)
    elif isinstance(held, MethodType):
        parts = [held.__self__, held.__func__]
    elif isinstance(held, partial):
        parts = [held.func, *held.args, *held.keywords.values()]
    elif isinstance(held, property):
        parts = [held.fget, held.fset]
    elif isinstance(held, FunctionType):
        parts = [*(held.__defaults__ or ()), *(held.__kwdefaults__ or {}).values()]
    elif isinstance(held, classmethod | staticmethod):
        parts = [held.__func__]
    elif _is_built_in_iterator(held):
        parts = [each for each in gc.get_referents(held) if _is_built_in_iterator(each)]
    if callable(held):
        parts.append(getattr_static(held, "__wrapped__", None))
    return [(name, part) for part in parts]


def _is_built_in_iterator(held: object) -> bool:
    return isinstance(held, Iterator) and not isinstance(held, IOBase) and not is_users(type(held).__module__)


def _mark(held: Any) -> object:
    """What shows a change in an iterator or an array, whose state cannot be carried. None for anything else."""
    if _is_built_in_iterator(held):
        numbers = [each for each in gc.get_referents(held) if isinstance(each, int | float | str)]
        return length_hint(held), repr(held), repr(numbers), getattr(getattr(held, "gi_frame", None), "f_lasti", None)
    if isinstance(held, bytearray | array):
        return zlib.crc32(held)
    is_numpys = type(held).__module__ == "numpy" and hasattr(type(held), "tobytes")
    return zlib.crc32(held.tobytes()) if is_numpys else None


def _keys(collection: Any) -> object:
    return len(collection) if isinstance(collection, list | deque) else set(collection)
