"""What is known of the integers on one kind of path: bounds on sums of unknowns, and remainders of unknowns."""

from collections.abc import Callable
from math import gcd

from ptoas.lowering.analysis.linear import Linear, Range, Unknown

Form = tuple[tuple[Unknown, int], ...]
"""A sum with no constant and no common factor, whose first coefficient is positive."""

ANY = Range(-(1 << 512), 1 << 512)
NEGATIVE, ZERO, POSITIVE = Range(ANY.low, -1), Range(0, 0), Range(1, ANY.high)
NOT_POSITIVE, NOT_NEGATIVE = Range(ANY.low, 0), Range(0, ANY.high)


def normalised(linear: Linear) -> tuple[Form, int]:
    """The form, and the factor that makes the sum's terms of it."""
    terms = sorted(linear.terms.items(), key=lambda term: term[0].serial)
    factor = gcd(*linear.terms.values()) * (1 if terms[0][1] > 0 else -1)
    return tuple((unknown, coefficient // factor) for unknown, coefficient in terms), factor


def unscaled(bounds: Range, constant: int, factor: int) -> Range:
    """The x for which factor * x + constant lies in `bounds`."""
    low, high = bounds.low - constant, bounds.high - constant
    if factor < 0:
        low, high, factor = -high, -low, -factor
    return Range(-(-low // factor), high // factor)


def alone(unknown: Unknown) -> Linear:
    return Linear(0, {unknown: 1})


def _scaled(bounds: Range, constant: int, factor: int) -> Range:
    return Range(*sorted((bounds.low * factor + constant, bounds.high * factor + constant)))


def _common(first: Range, second: Range) -> Range:
    return Range(max(first.low, second.low), min(first.high, second.high))


class Facts:
    """Never changed once handed out. A range whose ends are crossed means that the path cannot be taken."""

    __slots__ = ("_hash", "remainders", "spans")

    def __init__(
        self, spans: dict[Form, Range] | None = None, remainders: dict[Unknown, tuple[int, int]] | None = None
    ) -> None:
        self.spans = spans or {}
        self.remainders = remainders or {}
        """(remainder, modulus)"""
        self._hash: int | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Facts) and self.spans == other.spans and self.remainders == other.remainders

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((frozenset(self.spans.items()), frozenset(self.remainders.items())))
        return self._hash

    def of(self, unknown: Unknown) -> Range:
        low, high = self.spans.get(((unknown, 1),), unknown.range)
        remainder, modulus = self.remainders.get(unknown, (0, 1))
        return Range(low + (remainder - low) % modulus, high - (high - remainder) % modulus)

    def reduced(self, linear: Linear) -> Linear:
        """With a number in place of each unknown that can have only one."""
        constant, terms = linear.constant, {}
        for unknown, coefficient in linear.terms.items():
            low, high = self.of(unknown)
            if low == high:
                constant += low * coefficient
            else:
                terms[unknown] = coefficient
        return Linear(constant, terms)

    def bounds(self, linear: Linear) -> Range:
        low = high = linear.constant
        for unknown, coefficient in linear.terms.items():
            term = _scaled(self.of(unknown), 0, coefficient)
            low, high = low + term.low, high + term.high
        found = Range(low, high)
        for each in (linear, self.reduced(linear)) if len(linear.terms) > 1 else ():
            if len(each.terms) > 1:
                form, factor = normalised(each)
                found = _common(found, _scaled(self.spans.get(form, ANY), each.constant, factor))
        return found

    def assuming(self, linear: Linear, wanted: Range) -> "Facts | None":
        """None if the sum cannot lie there."""
        known = self.bounds(linear)
        low, high = wanted = _common(known, wanted)
        if low > high:
            return None
        if wanted == known:
            return self
        facts = Facts(dict(self.spans), self.remainders)
        narrowed = [linear, self.reduced(linear)]
        if not all(facts._narrow(each, wanted) for each in narrowed):
            return None
        for unknown, coefficient in linear.terms.items() if len(linear.terms) > 1 else ():
            term = alone(unknown) * coefficient
            rest = facts.bounds(linear - term)
            if not facts._narrow(term, Range(low - rest.high, high - rest.low)):
                return None
        return facts._with_remainder_passed_on(linear, low) if low == high else facts

    def _narrow(self, linear: Linear, wanted: Range) -> bool:
        if not linear.terms:
            return wanted.low <= linear.constant <= wanted.high
        form, factor = normalised(linear)
        known = self.of(form[0][0]) if len(form) == 1 else self.spans.get(form, ANY)
        if (span := _common(known, unscaled(wanted, linear.constant, factor))) != known:
            self.spans[form] = span
        low, high = self.of(form[0][0]) if len(form) == 1 else span
        return low <= high

    def _with_remainder_passed_on(self, linear: Linear, value: int) -> "Facts | None":
        """At a loop's exit, the remainder of its counter tells that of its bound."""
        unsettled = [(unknown, factor) for unknown, factor in linear.terms.items() if unknown not in self.remainders]
        if len(linear.terms) != 2 or len(unsettled) != 1 or abs(unsettled[0][1]) != 1:
            return self
        ((unknown, sign),) = unsettled
        ((other, factor),) = (linear - alone(unknown) * sign).terms.items()
        remainder, modulus = self.remainders[other]
        return self.with_remainder(unknown, sign * (value - linear.constant - factor * remainder) % modulus, modulus)

    def with_remainder(self, unknown: Unknown, remainder: int, modulus: int) -> "Facts | None":
        known, known_modulus = self.remainders.get(unknown, (0, 1))
        if (remainder - known) % gcd(modulus, known_modulus):
            return None
        facts = Facts(self.spans, self.remainders | {unknown: (remainder, modulus)})
        low, high = facts.of(unknown)
        return facts if low <= high else None

    def about(self, is_kept: Callable[[Unknown], bool]) -> "Facts":
        if not (self.spans or self.remainders):
            return self
        spans = {form: span for form, span in self.spans.items() if all(is_kept(unknown) for unknown, _ in form)}
        return Facts(spans, {unknown: each for unknown, each in self.remainders.items() if is_kept(unknown)})
