"""Strided sets of bytes, whose start may depend on loops and arguments, and whether two may overlap."""

from typing import NamedTuple

from xdsl.ir import SSAValue

from ptoas.dialects.pto.target import Space
from ptoas.lowering.analysis.linear import Linear, Range
from ptoas.lowering.analysis.values import Trips

Memory = Space | SSAValue
"""An on-chip memory, or the buffer behind a pointer argument. `Space.GM` stands for any such buffer."""

EVERYWHERE = Range(-(1 << 256), 1 << 256)


class Footprint(NamedTuple):
    """`length` bytes from `start`, and again at each multiple of the pitches. No start means anywhere."""

    memory: Memory
    start: Linear | None = None
    length: int = 0
    repeats: tuple[tuple[int, int], ...] = ()
    """(count, pitch) for each further dimension."""

    @property
    def _spread(self) -> Linear:
        """The distance of any run's first byte from `start`."""
        runs = (Linear.unknown(Range(0, count - 1), 0) * pitch for count, pitch in self.repeats)
        return sum(runs, Linear(0))

    @property
    def hull(self) -> Range:
        """The first and last byte, over all runs of the function."""
        if self.start is None:
            return EVERYWHERE
        low, high = (self.start + self._spread if self.repeats else self.start).range
        return Range(low, high + self.length - 1)

    def earlier(self, loop: Trips, distance: Linear) -> "Footprint":
        """The bytes that the same operand had `distance` iterations ago."""
        if self.start is None or not self.start.terms:
            return self
        return self._replace(start=self.start.earlier(loop.depth, loop.counter, distance))

    def may_overlap(self, other: "Footprint") -> bool:
        if self.memory is not other.memory:
            return may_share(self.memory, other.memory)
        if self.start is None or other.start is None:
            return True
        if not (self.start.terms or other.start.terms or self.repeats or other.repeats):
            return -other.length < other.start.constant - self.start.constant < self.length
        gap = (other.start - self.start).with_remainders_paired() + other._spread - self._spread
        return gap.may_lie_in(Range(1 - other.length, self.length - 1))


def is_global(memory: Memory) -> bool:
    return memory is Space.GM or isinstance(memory, SSAValue)


def may_share(first: Memory, second: Memory) -> bool:
    return first is second or (is_global(first) and is_global(second) and Space.GM in (first, second))


def strided(address: Footprint, length: int, dimensions: list[tuple[int, int]]) -> Footprint:
    """Joins the dimensions that follow on without a gap into one run."""
    repeats = []
    for count, pitch in sorted(dimensions, key=lambda dimension: dimension[1]):
        if pitch == length:
            length *= count
        elif count > 1 and pitch:
            repeats.append((count, pitch))
    return address._replace(length=length, repeats=tuple(repeats))
