"""Integers as sums of unknowns with known ranges, and a test of which values such a sum can take."""

from itertools import count
from math import gcd
from typing import NamedTuple

_serials = count()


class Range(NamedTuple):
    """From `low` to `high`, both included."""

    low: int
    high: int

    def holds(self, other: "Range") -> bool:
        return self.low <= other.low and other.high <= self.high


class Unknown:
    """A value that is not a linear function of others. Two of these are equal only if they are the same object."""

    __slots__ = ("depth", "modulo", "range", "serial")

    def __init__(self, bounds: Range, depth: int, modulo: "tuple[Linear, int] | None" = None) -> None:
        self.range = bounds
        self.depth = depth
        """How many loops, counted from the outermost, can change it from one iteration to the next."""
        self.modulo = modulo
        """(x, m), if this is x mod m."""
        self.serial = next(_serials)
        """Sorts unknowns the same way in every run."""


class Linear:
    """constant + the sum of coefficient * unknown. Never changed once made."""

    __slots__ = ("constant", "terms")

    def __init__(self, constant: int, terms: dict[Unknown, int] | None = None) -> None:
        self.constant = constant
        self.terms = terms or {}

    @staticmethod
    def unknown(bounds: Range, depth: int, modulo: "tuple[Linear, int] | None" = None) -> "Linear":
        return Linear(bounds.low) if bounds.low == bounds.high else Linear(0, {Unknown(bounds, depth, modulo): 1})

    def __add__(self, other: "Linear") -> "Linear":
        if not other.terms:
            return Linear(self.constant + other.constant, self.terms)
        terms = dict(self.terms)
        for unknown, coefficient in other.terms.items():
            if total := terms.pop(unknown, 0) + coefficient:
                terms[unknown] = total
        return Linear(self.constant + other.constant, terms)

    def __sub__(self, other: "Linear") -> "Linear":
        return self + other * -1 if other.terms else Linear(self.constant - other.constant, self.terms)

    def __mul__(self, factor: int) -> "Linear":
        return Linear(self.constant * factor, {u: c * factor for u, c in self.terms.items()} if factor else None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Linear) and self.constant == other.constant and self.terms == other.terms

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.terms.items())))

    @property
    def value(self) -> int | None:
        return None if self.terms else self.constant

    @property
    def depth(self) -> int:
        return max((unknown.depth for unknown in self.terms), default=0)

    @property
    def range(self) -> Range:
        low = high = self.constant
        for unknown, coefficient in self.terms.items():
            least, most = unknown.range if coefficient > 0 else unknown.range[::-1]
            low, high = low + least * coefficient, high + most * coefficient
        return Range(low, high)

    def earlier(self, depth: int, counter: Unknown | None, distance: "Linear") -> "Linear":
        """The value `distance` iterations ago, in the loop at `depth` that `counter` counts."""
        result = Linear(self.constant)
        for unknown, coefficient in self.terms.items():
            then = Linear(0, {unknown: 1})
            if unknown is counter:
                then -= distance
            elif unknown.depth >= depth:
                modulo = unknown.modulo and (unknown.modulo[0].earlier(depth, counter, distance), unknown.modulo[1])
                then = Linear.unknown(unknown.range, unknown.depth, modulo)
            result += then * coefficient
        return result

    def with_remainders_paired(self) -> "Linear":
        """Rewrites (x + k) mod m - x mod m, which takes two values at most, however many x takes."""
        result = self
        remainders = [(unknown, unknown.modulo) for unknown in self.terms if unknown.modulo]
        for first, (x, modulus) in remainders:
            for second, (y, other_modulus) in remainders:
                coefficient = result.terms.get(first, 0)
                pairs_up = coefficient and modulus == other_modulus and result.terms.get(second) == -coefficient
                if pairs_up and not any(c % modulus for c in (x - y).terms.values()):
                    shift = (x.constant - y.constant) % modulus
                    difference = Linear(shift) - Linear.unknown(Range(0, 1 if shift else 0), 0) * modulus
                    result += (difference - Linear(0, {first: 1, second: -1})) * coefficient
        return result

    def may_lie_in(self, target: Range) -> bool:
        """False only if no choice of the unknowns puts the sum in `target`."""
        merged: dict[int, Range] = {}
        for unknown, coefficient in self.terms.items():
            low, high = unknown.range if coefficient > 0 else (-unknown.range.high, -unknown.range.low)
            before = merged.get(abs(coefficient), Range(0, 0))
            merged[abs(coefficient)] = Range(before.low + low, before.high + high)
        return _reachable(sorted(merged.items(), reverse=True), target.low - self.constant, target.high - self.constant)


_MOST_CASES = 2


def _span(terms: list[tuple[int, Range]]) -> Range:
    return Range(sum(c * bounds.low for c, bounds in terms), sum(c * bounds.high for c, bounds in terms))


def _reachable(terms: list[tuple[int, Range]], low: int, high: int) -> bool:
    """Splits the terms, largest first, where the large ones can contribute only a few multiples of their divisor."""
    if not terms:
        return low <= 0 <= high
    divisor = 0
    for split, (coefficient, _) in enumerate(terms, 1):
        divisor = gcd(divisor, coefficient)
        large, small = terms[:split], terms[split:]
        large_span, small_span = _span(large), _span(small)
        first = -(-max(low - small_span.high, large_span.low) // divisor)
        last = min(high - small_span.low, large_span.high) // divisor
        if first > last:
            return False
        if small and last - first < _MOST_CASES:
            parts = range(first * divisor, last * divisor + 1, divisor)
            return any(_reachable(large, part, part) and _reachable(small, low - part, high - part) for part in parts)
    return True
