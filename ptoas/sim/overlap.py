"""Which strided regions share a byte. The work grows with the rows of a region, not with the span between them."""

from collections import defaultdict
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ptoas.sim.elements import Array
from ptoas.sim.memory import Region

Item = TypeVar("Item")

_CELL_BYTES = 512


class Form(NamedTuple):
    """Runs of `length` bytes, repeated along each axis. An axis is a positive stride and a count."""

    length: int
    axes: tuple[tuple[int, int], ...]


class Bytes(NamedTuple):
    """A region as a set of addresses, whatever its elements and their order."""

    start: int
    form: Form

    @classmethod
    def of(cls, region: Region) -> "Bytes":
        lowest, form = _form(region.item, region.shape, region.strides)
        return cls(region.start + lowest, form)

    def shared_with(self, other: "Bytes") -> tuple[int, int] | None:
        """The first byte that both have, and the one after the last."""
        shared = _shared(self.form, other.form, other.start - self.start)
        return None if shared is None else (self.start + shared[0], self.start + shared[1])

    def surely_covers(self, other: "Bytes") -> bool:
        """Whether one of its runs holds all of the other."""
        distance = other.start - self.start
        span = other.form.length + sum(stride * (count - 1) for stride, count in other.form.axes)
        for stride, count in reversed(self.form.axes):
            distance -= stride * min(max(distance // stride, 0), count - 1)
        return 0 <= distance <= self.form.length - span

    def meets(self, starts: Array, length: int) -> Array:
        """For each of these runs, whether it has one of the bytes."""
        return _meeting(self.form, starts - self.start, length)

    def cells(self) -> list[int]:
        first, inside = divmod(self.start, _CELL_BYTES)
        if not self.form.axes:
            return list(range(first, first + (inside + self.form.length - 1) // _CELL_BYTES + 1))
        cells: list[int] = (_cells(self.form, inside) + first).tolist()
        return cells


@lru_cache(maxsize=4096)
def _form(item: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, Form]:
    """Also gives the offset of the lowest byte."""
    given = [(stride, count) for stride, count in zip(strides, shape, strict=True) if stride and count > 1]
    length, axes = item, []
    for stride, count in sorted((abs(stride), count) for stride, count in given):
        if stride <= length:
            length += (count - 1) * stride
        else:
            axes.append((stride, count))
    return sum((count - 1) * stride for stride, count in given if stride < 0), Form(length, tuple(axes))


def offsets(axes: tuple[tuple[int, int], ...]) -> Array:
    """One for each combination of steps along the axes, the last changing fastest."""
    found = np.zeros(1, np.int64)
    for stride, count in axes:
        found = np.add.outer(found, np.arange(count) * stride).ravel()
    return found


@lru_cache(maxsize=256)
def _run_starts(form: Form) -> Array:
    return np.unique(offsets(form.axes))


@lru_cache(maxsize=256)
def _cells(form: Form, start: int) -> Array:
    steps = np.append(np.arange(0, form.length, _CELL_BYTES), form.length - 1)
    return np.unique(np.add.outer(_run_starts(form) + start, steps) // _CELL_BYTES)


def _meeting(form: Form, starts: Array, length: int) -> Array:
    """Which of these runs share a byte with the form."""
    own = _run_starts(form)
    meets: Array = np.searchsorted(own, starts - form.length, "right") < np.searchsorted(own, starts + length)
    return meets


@lru_cache(maxsize=1 << 14)
def _shared(form: Form, other: Form, distance: int) -> tuple[int, int] | None:
    """A tiling has few forms and few distances, so most answers come from the cache."""
    if not form.axes and not other.axes:
        first, end = max(0, distance), min(form.length, distance + other.length)
        return (first, end) if first < end else None
    own, theirs = _run_starts(form), _run_starts(other) + distance
    if not (met := theirs[_meeting(form, theirs, other.length)]).size:
        return None
    meeting = own[_meeting(other, own - distance, form.length)]
    return int(max(met[0], meeting[0])), int(min(met[-1] + other.length, meeting[-1] + form.length))


class Grid(Generic[Item]):
    """Finds the items whose bytes meet given ones. Until it is asked, an item costs next to nothing."""

    def __init__(self) -> None:
        self._items: list[tuple[Bytes, Item]] = []
        self._numbers_in: dict[int, list[int]] = defaultdict(list)
        self._entered = 0

    def add(self, where: Bytes, item: Item) -> None:
        self._items.append((where, item))

    def meeting(self, where: Bytes) -> list[Item]:
        if not self._items:
            return []
        for number in range(self._entered, len(self._items)):
            for cell in self._items[number][0].cells():
                self._numbers_in[cell].append(number)
        self._entered = len(self._items)
        numbers = set[int]().union(*filter(None, map(self._numbers_in.get, where.cells())))
        return [item for other, item in map(self._items.__getitem__, sorted(numbers)) if where.shared_with(other)]
