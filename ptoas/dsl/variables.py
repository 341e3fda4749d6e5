"""The Python state that the body of a device loop or branch can change, and how its versions are merged.

A body is traced once, though the device runs it any number of times. So whatever it changes must become a value
of the IR, or lose its value so that nothing can read a wrong one.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

from xdsl.ir import Attribute, SSAValue

from ptoas.dialects.pto.dtypes import dtype_of, is_scalar
from ptoas.dialects.pto.types import PartitionTensorViewType, TensorViewType
from ptoas.dsl.numbers import common_dtype, convert, is_number
from ptoas.dsl.trace import TraceError, current, is_users
from ptoas.dsl.values import Value, described, type_named, wrap

UNSET: Any = object()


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
            and self.name != "_"
        ):
            with suppress(ValueError):
                value._ssa.name_hint = value._ssa.name_hint or self.name

    def lose(self, versions: Sequence[object], where: str) -> None:
        if any(version is UNSET for version in versions):
            reason = f"is set only on some paths through {where}; give it a value before"
        else:
            kinds = " or ".join(dict.fromkeys(map(described, versions)))
            reason = f"is {kinds}, depending on {where}, and no run-time value can be both"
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
        seen: set[object] = set()
        pending = [("", function) for function in functions]
        while pending:
            name, held = pending.pop()
            if id(held) in seen or isinstance(held, Value | int | float | str | type):
                continue
            seen.add(id(held))
            if isinstance(held, tuple):
                pending += ((f"{name}[{number}]", each) for number, each in enumerate(held))
            elif isinstance(held, MethodType):
                pending += ((name, held.__self__), (name, held.__func__))
            for slot in self._slots_of(name, held):
                if (key := (id(slot.holder), slot.key)) not in seen:
                    seen.add(key)
                    self.slots.append(slot)
                    pending.append((slot.name, slot.get()))
        self.before = [slot.get() for slot in self.slots]

    def _slots_of(self, name: str, held: object) -> Iterator[Slot]:
        if isinstance(held, FunctionType):
            held = getattr(held, "__wrapped__", held)
        if isinstance(held, FunctionType) and is_users(held.__module__):
            for variable, cell in zip(held.__code__.co_freevars, held.__closure__ or (), strict=True):
                yield Slot(cell, None, variable, True)
            yield from (Slot(held.__globals__, variable, variable, False) for variable in held.__code__.co_names)
        elif isinstance(held, list | dict | set):
            self._collections.append((name, held, _keys(held)))
            keys = range(len(held)) if isinstance(held, list) else held if isinstance(held, dict) else ()
            yield from (Slot(held, key, f"{name}[{key!r}]", False) for key in keys)
        elif (isinstance(held, SimpleNamespace) or is_users(type(held).__module__)) and hasattr(held, "__dict__"):
            self._collections.append((name, vars(held), _keys(vars(held))))
            yield from (Slot(vars(held), key, f"{name}.{key}", False) for key in vars(held))

    def was_unset(self, number: int) -> bool:
        return self.before[number] is UNSET

    def take(self, where: str) -> list[Any]:
        """What the slots hold now. They get back what they held before."""
        for name, collection, keys in self._collections:
            if _keys(collection) != keys:
                raise TraceError(f"'{name}' gains or loses entries in {where}, which Python traces only once")
        now = [slot.get() for slot in self.slots]
        for slot, old, new in zip(self.slots, self.before, now, strict=True):
            if old is not new:
                slot.set(old)
        return now


def _keys(collection: Any) -> object:
    return len(collection) if isinstance(collection, list) else set(collection)


def same(one: object, other: object) -> bool:
    if one is other or type(one) is not type(other):
        return one is other
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(same, one, other))
    return isinstance(one, int | float | str) and repr(one) == repr(other)


class Fixed(NamedTuple):
    """The part of a tuple that is the same in each version."""

    value: object


Form = Attribute | Fixed | list["Form"]
"""The type of a merged value, or the forms of a tuple's parts."""


def form_of(versions: Sequence[Any]) -> Form | None:
    """None if no run-time value can stand for all the versions."""
    first = versions[0]
    if all(same(first, version) for version in versions):
        return Fixed(first)
    if all(map(is_number, versions)):
        return type_named(common_dtype(*versions))
    if all(isinstance(version, Value) and version.type == first.type for version in versions):
        # A view's strides are part of its C++ type, so no variable can hold two views.
        return None if isinstance(first.type, TensorViewType | PartitionTensorViewType) else first.type
    if all(type(version) is tuple and len(version) == len(first) for version in versions):
        forms = [form for parts in zip(*versions, strict=True) if (form := form_of(parts)) is not None]
        return forms if len(forms) == len(first) else None
    return None


def types_in(form: Form) -> list[Attribute]:
    if isinstance(form, list):
        return [each for part in form for each in types_in(part)]
    return [] if isinstance(form, Fixed) else [form]


def flattened(value: Any, form: Form) -> list[SSAValue]:
    if isinstance(form, list):
        return [each for part, inner in zip(value, form, strict=True) for each in flattened(part, inner)]
    if isinstance(form, Fixed):
        return []
    return [convert(value, dtype_of(form)).ssa if is_scalar(form) else value.ssa]


def rebuilt(values: Iterator[SSAValue], form: Form) -> Any:
    if isinstance(form, list):
        return tuple(rebuilt(values, part) for part in form)
    return form.value if isinstance(form, Fixed) else wrap(next(values))
