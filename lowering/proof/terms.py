"""The integers that pick ids and paths, as expressions that can be evaluated case by case under `Facts`."""

from collections.abc import Iterator
from math import lcm
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.arith_extras import FIRST_UNSIGNED_PREDICATE
from ptoas.dialects.pto.buffer_ids import BUFFER_IDS
from ptoas.lowering.analysis.linear import Linear, Range, Unknown
from ptoas.lowering.analysis.values import Values, range_of_type
from ptoas.lowering.proof.effort import MOST_ITERATIONS
from ptoas.lowering.proof.facts import (
    NEGATIVE,
    NOT_NEGATIVE,
    NOT_POSITIVE,
    POSITIVE,
    ZERO,
    Facts,
    Form,
    alone,
    normalised,
    unscaled,
)
from ptoas.lowering.proof.integers import computed, is_computable

MOST_CASES = len(BUFFER_IDS)
_TALLEST = 12
"""The ops of a deeper expression count as unknown."""

_ORDERS = (
    ((NEGATIVE, True), (NOT_NEGATIVE, False)),
    ((NOT_POSITIVE, True), (POSITIVE, False)),
    ((POSITIVE, True), (NOT_POSITIVE, False)),
    ((NOT_NEGATIVE, True), (NEGATIVE, False)),
)
_OUTCOMES = (
    ((ZERO, True), (NEGATIVE, False), (POSITIVE, False)),
    ((ZERO, False), (NEGATIVE, True), (POSITIVE, True)),
    *_ORDERS,
    *_ORDERS,
)
"""For each predicate, its result on each range of lhs - rhs."""

Cases = list[tuple[int, Facts]]


class Term(NamedTuple):
    linear: Linear
    provisos: tuple[tuple[Linear, Range], ...] = ()
    """`linear` is the value if each of these sums stays in its range, so that nothing wraps."""
    otherwise: Linear = Linear(0)
    height: int = 0

    def under(self, facts: Facts) -> Linear:
        fits = all(limits.holds(facts.bounds(linear)) for linear, limits in self.provisos)
        return self.linear if fits else self.otherwise


class Terms:
    """Its unknowns are the loops' counters and its own, each of which stands for one value that is not a sum."""

    def __init__(self, values: Values) -> None:
        self._values = values
        self._terms: dict[SSAValue, Term] = {}
        self._unknowns: dict[tuple[Linear, Range], Unknown] = {}
        self.value_of: dict[Unknown, SSAValue] = {}
        self.definitions: dict[Unknown, Operation] = {}
        self.cuts: dict[Form, set[int]] = {}
        """The numbers with which each form has been compared."""
        self.compared: dict[Unknown, list[Form]] = {}
        """Those of these forms in which an unknown stands with others."""
        self._counters: set[Unknown] = set()

    def unknown(self, value: SSAValue) -> Unknown:
        """One for all values that are known to be equal."""
        linear = self._values.of(value)
        if (key := (linear, range_of_type(value.type))) not in self._unknowns:
            self._unknowns[key] = Unknown(self._values.range(value), linear.depth)
            self.value_of[self._unknowns[key]] = value
        return self._unknowns[key]

    def of(self, value: SSAValue, depth: int = 0) -> Term:
        if value not in self._terms:
            self._terms[value] = self._built(value, depth)
        return self._terms[value]

    def _built(self, value: SSAValue, depth: int) -> Term:
        if (known := self._values.of(value)).value is not None:
            return Term(known)
        op, itself = value.owner, alone(self.unknown(value))
        if isinstance(op, Block):
            loop = op.parent_op()
            if not isinstance(loop, scf.ForOp) or value is not op.args[0]:
                return Term(itself)
            trips, start = self._values.trips(loop), self.of(loop.lb, depth + 1)
            if trips.counter is None:
                return start if trips.iterations.high <= 1 else Term(itself)
            self._counters.add(trips.counter)
            passed = alone(trips.counter) * self._values.of(loop.step).constant
            return Term(start.linear + passed, start.provisos, itself, start.height)
        if depth >= _TALLEST or not is_computable(op):
            return Term(itself)
        operands = [self.of(operand, depth + 1) for operand in op.operands]
        if (height := 1 + max(each.height for each in operands)) > _TALLEST:
            return Term(itself)
        for operand, term in zip(op.operands, operands, strict=True):
            if operand.type == value.type and self._values.of(operand) == known:
                return term
        if (linear := _sum(op, [each.linear for each in operands])) is None:
            if self.value_of[self.unknown(value)] is value:
                self.definitions[self.unknown(value)] = op
            return Term(itself, height=height)
        provisos = [proviso for each in operands for proviso in each.provisos] + [(linear, range_of_type(value.type))]
        if isinstance(op, arith.DivUIOp):
            provisos.append((linear, NOT_NEGATIVE))
        doubtful = tuple(dict.fromkeys(each for each in provisos if not each[1].holds(self._reach(each[0]))))
        return Term(linear, doubtful, itself, height)

    def _reach(self, linear: Linear) -> Range:
        counters = self._counters.intersection(linear.terms)
        spans: dict[Form, Range] = {((each, 1),): Range(0, min(each.range.high, MOST_ITERATIONS)) for each in counters}
        return Facts(spans).bounds(linear)

    def modulus_of(self, op: Operation) -> int | None:
        """The m of an op that gives x mod m, at least if x is not negative."""
        if not isinstance(op, arith.RemSIOp | arith.RemUIOp | arith.AndIOp):
            return None
        modulus = (self._values.of(op.rhs).value or 0) + isinstance(op, arith.AndIOp)
        is_mask = modulus & (modulus - 1) == 0
        return modulus if 1 < modulus <= MOST_CASES and (is_mask or not isinstance(op, arith.AndIOp)) else None

    def cases(self, value: SSAValue, facts: Facts) -> Cases | None:
        """Each number that the value can be, with what then holds; None if there are too many."""
        return self.values_of(self.of(value).under(facts), facts)

    def values_of(self, linear: Linear, facts: Facts) -> Cases | None:
        found: Cases = []
        for each in self.settled(linear, facts, count_out=True):
            low, high = each.bounds(linear)
            if low < high:
                return None
            found += [(low, each)] * (low == high)
        return found

    def settled(self, linear: Linear, facts: Facts, *, count_out: bool = False) -> list[Facts]:
        """Splits on the unknowns that can be computed and, with `count_out`, on others that have few values."""
        found = [facts]
        for unknown in linear.terms:
            if len(found) <= MOST_CASES:
                found = [each for before in found for each in self._split(unknown, before, count_out)]
        return found

    def _split(self, unknown: Unknown, facts: Facts, count_out: bool) -> list[Facts]:
        low, high = facts.of(unknown)
        if low >= high:
            return [facts]
        op = self.definitions.get(unknown)
        cases = self._results(op, facts) if op else None
        if cases is None:
            if isinstance(op, arith.MinSIOp | arith.MaxSIOp):
                ends = (facts.bounds(self.of(operand).under(facts)) for operand in op.operands)
                span = Range(*map(min if isinstance(op, arith.MinSIOp) else max, *ends))
                if (narrowed := facts.assuming(alone(unknown), span)) is None:
                    return []
                facts, (low, high) = narrowed, narrowed.of(unknown)
            if not count_out or high - low >= MOST_CASES:
                return [facts]
            cases = [(number, facts) for number in range(low, high + 1)]
        return [each for number, then in cases if (each := then.assuming(alone(unknown), Range(number, number)))]

    def _results(self, op: Operation, facts: Facts) -> Cases | None:
        if isinstance(op, arith.CmpiOp):
            return self._compared(op, facts)
        if modulus := self.modulus_of(op):
            dividend = self.of(op.operands[0]).under(facts)
            ignores_sign = not isinstance(op, arith.RemSIOp) and modulus & (modulus - 1) == 0
            if ignores_sign or facts.bounds(dividend).low >= 0:
                return self.remainders(dividend, modulus, facts)
        rows: list[tuple[list[int], Facts]] = [([], facts)]
        for operand in op.operands:
            longer: list[tuple[list[int], Facts]] = []
            for numbers, before in rows:
                if (cases := self.cases(operand, before)) is None or len(longer) > MOST_CASES:
                    return None
                longer += [([*numbers, number], then) for number, then in cases]
            rows = longer
        results = [(computed(op, numbers), then) for numbers, then in rows]
        defined = [(number, then) for number, then in results if number is not None]
        return defined if len(defined) == len(results) else None

    def _compared(self, op: arith.CmpiOp, facts: Facts) -> Cases | None:
        lhs, rhs = (self.of(operand).under(facts) for operand in op.operands)
        predicate = op.predicate.value.data
        if predicate >= FIRST_UNSIGNED_PREDICATE and min(facts.bounds(lhs).low, facts.bounds(rhs).low) < 0:
            return None
        return [(-holds, then) for span, holds in _OUTCOMES[predicate] for then in self.where(lhs - rhs, span, facts)]

    def where(self, linear: Linear, wanted: Range, facts: Facts) -> Iterator[Facts]:
        """The cases in which a sum lies in a range."""
        if linear.terms:
            form, factor = normalised(linear)
            ends = unscaled(wanted, linear.constant, factor)
            if form not in self.cuts and len(form) > 1:
                for unknown, _ in form:
                    self.compared.setdefault(unknown, []).append(form)
            self.cuts.setdefault(form, set()).update(end for end in ends if abs(end) < 1 << 256)
        yield from filter(None, (each.assuming(linear, wanted) for each in self.settled(linear, facts)))

    def remainders(self, linear: Linear, modulus: int, facts: Facts) -> Cases | None:
        found = [(linear.constant, each) for each in self.settled(linear, facts)]
        for unknown, coefficient in linear.terms.items():
            if coefficient % modulus:
                found = [
                    (total + remainder * coefficient, then)
                    for total, before in found
                    for remainder, then in self._remainders_of(unknown, modulus, before)
                ]
                if len(found) > MOST_CASES * MOST_CASES:
                    return None
        return [(total % modulus, then) for total, then in found]

    def _remainders_of(self, unknown: Unknown, modulus: int, facts: Facts) -> Cases:
        low, high = facts.of(unknown)
        remainder, known = facts.remainders.get(unknown, (0, 1))
        if low == high or known % modulus == 0:
            return [(low if low == high else remainder, facts)]
        finer = lcm(known, modulus)
        candidates = range(remainder, finer, known)
        return [(each, then) for each in candidates if (then := facts.with_remainder(unknown, each, finer))]


def _sum(op: Operation, operands: list[Linear]) -> Linear | None:
    """The result before any wrapping, if it is linear in the operands."""
    first, last = operands[0], operands[-1]
    if op.results[0].type == i1:
        return None
    if isinstance(op, arith.IndexCastOp | arith.ExtSIOp | arith.TruncIOp):
        return first
    if isinstance(op, arith.AddiOp | arith.SubiOp):
        return first + last if isinstance(op, arith.AddiOp) else first - last
    if isinstance(op, arith.MuliOp) and not (first.terms and last.terms):
        return first * last.constant if first.terms else last * first.constant
    divisor = (last.value or 0) if isinstance(op, arith.DivSIOp | arith.DivUIOp) else 0
    if divisor > 0 and not any(each % divisor for each in (first.constant, *first.terms.values())):
        return Linear(first.constant // divisor, {each: factor // divisor for each, factor in first.terms.items()})
    return None
