"""What each integer of a function is, in terms of its arguments and loop counters."""

from collections.abc import Callable
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerType, Signedness
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue

from ptoas.dialects.arith_extras import IndexCastUIOp
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.scalars import CoreIndexOp
from ptoas.lowering.analysis.handovers import is_loop
from ptoas.lowering.analysis.linear import Linear, Range, Unknown

_MOST_TERMS = 12
"""A longer sum becomes one unknown, which keeps the analysis linear on long chains of additions."""

WIDE_DIVIDEND = "pto.wide_dividend"
"""Marks an `arith.divui` of `index` values whose dividend is to be followed up to 2^64, as a loop's span can be."""

_COMPARISONS: dict[int, tuple[Range, bool]] = {
    # predicate: (the differences lhs - rhs that it tests for, whether it is true for them)
    0: (Range(0, 0), True),  # eq
    1: (Range(0, 0), False),  # ne
    2: (Range(-(1 << 65), -1), True),  # slt
    3: (Range(-(1 << 65), 0), True),  # sle
    4: (Range(-(1 << 65), 0), False),  # sgt
    5: (Range(-(1 << 65), -1), False),  # sge
}


def range_of_type(value_type: Attribute) -> Range:
    """Signless integers are read as signed, so an `i1` is 0 or -1."""
    if not isinstance(value_type, IntegerType):
        return Range(-(1 << 63), (1 << 63) - 1)
    count = 1 << value_type.width.data
    return (
        Range(0, count - 1) if value_type.signedness.data is Signedness.UNSIGNED else Range(-count // 2, count // 2 - 1)
    )


class Trips(NamedTuple):
    """How often a loop runs."""

    iterations: Range
    counter: Unknown | None
    """Counts the iterations from 0, if the step is a constant and the loop can run twice."""
    depth: int


class Values:
    """Answers on demand and remembers, so it holds only while the ops that it has seen stay as they are.

    Sums of `index` values stay sums even if they could wrap at 64 bits, since addresses wrap alike.
    """

    def __init__(self) -> None:
        self._known: dict[SSAValue, Linear] = {}
        self._shared: dict[tuple[object, ...], Linear] = {}
        self._trips: dict[scf.ForOp, Trips] = {}
        self._depths: dict[Block, int] = {}

    def of(self, value: SSAValue) -> Linear:
        pending = [value]
        while value not in self._known:
            if missing := [source for source in _sources(pending[-1]) if source not in self._known]:
                pending += missing
            elif (ready := pending.pop()) not in self._known:
                self._known[ready] = self._fitted(self._evaluate(ready), ready)
        return self._known[value]

    def range(self, value: SSAValue) -> Range:
        bounds, limits = self.of(value).range, range_of_type(value.type)
        return bounds if limits.holds(bounds) else limits

    def may_overflow(self, op: arith.SignlessIntegerBinaryOperation) -> bool:
        self.of(op.result)
        exact = self._evaluate(op.result)
        return exact is None or not range_of_type(op.result.type).holds(exact.range)

    def trips(self, loop: scf.ForOp) -> Trips:
        if loop not in self._trips:
            span, step = self.difference(loop.ub, loop.lb), self.range(loop.step)
            fewest = -(-span.low // step.high) if step.low > 0 else 0
            count = Range(max(fewest, 0), max(-(-span.high // max(step.low, 1)), 0))
            depth = self.depth(loop.body.block)
            is_counted = count.high > 1 and self.of(loop.step).value is not None
            self._trips[loop] = Trips(count, Unknown(Range(0, count.high - 1), depth) if is_counted else None, depth)
        return self._trips[loop]

    def difference(self, lhs: SSAValue, rhs: SSAValue) -> Range:
        """The range of lhs - rhs. Shared terms cancel only if neither side can wrap."""
        left, right = self.range(lhs), self.range(rhs)
        if left == self.of(lhs).range and right == self.of(rhs).range:
            return (self.of(lhs) - self.of(rhs)).range
        return Range(left.low - right.high, left.high - right.low)

    def depth(self, block: Block | None) -> int:
        """How many loops enclose the block."""
        if block is None:
            return 0
        if block not in self._depths:
            self._depths[block] = self.depth(block.parent_block()) + is_loop(block.parent_op())
        return self._depths[block]

    def _fitted(self, exact: Linear | None, value: SSAValue) -> Linear:
        """`exact` as the value's type holds it."""
        limits = range_of_type(value.type)
        if exact is not None:
            if exact.value is not None:
                return Linear((exact.value - limits.low) % (limits.high - limits.low + 1) + limits.low)
            fits = limits.holds(bounds := exact.range)
            small = len(exact.terms) <= _MOST_TERMS and max(-bounds.low, bounds.high) < 1 << 128
            if small and (fits or not isinstance(value.type, IntegerType)):
                return exact
            limits = bounds if fits else limits
        owner = value.owner
        return Linear.unknown(limits, self.depth(owner if isinstance(owner, Block) else owner.parent))

    def _evaluate(self, value: SSAValue) -> Linear | None:
        """The value before any wrapping, or None if nothing is known."""
        op = value.owner
        if isinstance(op, Block):
            return self._induction(loop) if (loop := _loop_counted_by(value)) else None
        if (constant := constant_of(value)) is not None:
            return Linear(constant)
        if isinstance(op, CoreIndexOp):
            return self._function_of(op.name, (), Range(0, (1 << 31) - 1))
        rule = _RULES.get(type(op))
        return rule(self, op) if rule else None

    def _induction(self, loop: scf.ForOp) -> Linear:
        count, counter, depth = self.trips(loop)
        if count.high <= 1:
            return self.of(loop.lb)
        if counter:
            return self.of(loop.lb) + Linear(0, {counter: 1}) * self.of(loop.step).constant
        low = self.range(loop.lb).low
        return Linear.unknown(Range(low, max(low, self.range(loop.ub).high - 1)), depth)

    def _function_of(
        self, name: str, arguments: tuple[Linear, ...], bounds: Range, modulo: tuple[Linear, int] | None = None
    ) -> Linear:
        """One unknown for all ops that compute the same function of the same arguments."""
        if (key := (name, *arguments)) not in self._shared:
            self._shared[key] = Linear.unknown(bounds, max((x.depth for x in arguments), default=0), modulo)
        return self._shared[key]

    def _opaque(self, op: Operation, bounds: Range) -> Linear:
        return self._function_of(
            f"{op.name} {op.results[0].type.name}{bounds}", tuple(map(self.of, op.operands)), bounds
        )

    def _product(self, op: Operation) -> Linear | None:
        lhs, rhs = map(self.of, op.operands)
        if lhs.value is not None or rhs.value is not None:
            return lhs * rhs.constant if rhs.value is not None else rhs * lhs.constant
        corners = [x * y for x in self.range(op.operands[0]) for y in self.range(op.operands[1])]
        bounds = Range(min(corners), max(corners))
        return self._opaque(op, bounds) if range_of_type(op.results[0].type).holds(bounds) else None

    def _shift_left(self, op: Operation) -> Linear | None:
        bits = self.of(op.operands[1]).value
        return self.of(op.operands[0]) * (1 << bits) if bits is not None and 0 <= bits < 64 else None

    def _divisor(self, op: Operation) -> int | None:
        """A positive constant divisor, for a signed op or a dividend that is the same when read as unsigned."""
        divisor = self.of(op.operands[1]).value
        is_signed = isinstance(op, arith.DivSIOp | arith.RemSIOp)
        return divisor if divisor and divisor > 0 and (is_signed or self.range(op.operands[0]).low >= 0) else None

    def _quotient(self, op: Operation) -> Linear | None:
        dividend, bounds, divisor = self.of(op.operands[0]), self.range(op.operands[0]), self._divisor(op)
        if WIDE_DIVIDEND in op.attributes and _is_unsigned_index_division(op, dividend):
            bounds, divisor = dividend.range, self.of(op.operands[1]).value
        if divisor is None or divisor <= 0:
            return None
        if bounds == dividend.range and not any(n % divisor for n in (dividend.constant, *dividend.terms.values())):
            return Linear(dividend.constant // divisor, {u: c // divisor for u, c in dividend.terms.items()})
        return self._opaque(op, Range(*(abs(end) // divisor * (1 if end > 0 else -1) for end in bounds)))

    def _remainder(self, op: Operation) -> Linear | None:
        if (divisor := self._divisor(op)) is None:
            # A negative dividend is a large one to an unsigned op, and still leaves less than the divisor.
            divisor = self.of(op.operands[1]).value or 0
            return self._opaque(op, Range(0, divisor - 1)) if divisor > 0 else None
        bounds = self.range(op.operands[0])
        if bounds.low >= 0:
            return self._modulo(self.of(op.operands[0]), divisor)
        if bounds.low == bounds.high:
            return Linear(-(-bounds.low % divisor))
        return self._opaque(op, Range(1 - divisor, divisor - 1))

    def _modulo(self, x: Linear, modulus: int) -> Linear:
        if not any(coefficient % modulus for coefficient in x.terms.values()):
            return Linear(x.constant % modulus)
        if (bounds := Range(0, modulus - 1)).holds(x.range):
            return x
        return self._function_of("mod", (x, Linear(modulus)), bounds, (x, modulus))

    def _bitwise_and(self, op: Operation) -> Linear | None:
        for value, other in (op.operands, op.operands[::-1]):
            if (mask := self.of(other).value) is not None and mask >= 0:
                is_modulo = mask & (mask + 1) == 0
                return self._modulo(self.of(value), mask + 1) if is_modulo else self._opaque(op, Range(0, mask))
        return None

    def _extreme(self, op: Operation) -> Linear:
        lhs, rhs = op.operands
        is_max = isinstance(op, arith.MaxSIOp)
        difference = self.difference(lhs, rhs)
        if difference.low >= 0 or difference.high <= 0:
            return self.of(lhs if (difference.low >= 0) == is_max else rhs)
        return self._opaque(op, Range(*map(max if is_max else min, self.range(lhs), self.range(rhs))))

    def _comparison(self, op: Operation) -> Linear | None:
        assert isinstance(op, arith.CmpiOp)
        if (test := _COMPARISONS.get(op.predicate.value.data)) is None:
            return None
        (tested, outcome), difference = test, self.difference(op.lhs, op.rhs)
        if tested.holds(difference):
            return Linear(-outcome)
        return Linear(-(not outcome)) if difference.high < tested.low or difference.low > tested.high else None

    def _selection(self, op: Operation) -> Linear:
        condition, if_true, if_false = op.operands
        if (decided := self.of(condition).value) is not None:
            return self.of(if_true if decided else if_false)
        ends = (*self.range(if_true), *self.range(if_false))
        return self._opaque(op, Range(min(ends), max(ends)))

    def _zero_extension(self, op: Operation) -> Linear:
        source = op.operands[0]
        if self.range(source).low >= 0:
            return self.of(source)
        limits = range_of_type(source.type)
        return self._modulo(self.of(source), limits.high - limits.low + 1)


_RULES: dict[type[Operation], Callable[[Values, Operation], Linear | None]] = {
    arith.AddiOp: lambda values, op: values.of(op.operands[0]) + values.of(op.operands[1]),
    arith.SubiOp: lambda values, op: values.of(op.operands[0]) - values.of(op.operands[1]),
    arith.MuliOp: Values._product,
    arith.ShLIOp: Values._shift_left,
    arith.AndIOp: Values._bitwise_and,
    arith.CmpiOp: Values._comparison,
    arith.SelectOp: Values._selection,
    **dict.fromkeys((arith.DivSIOp, arith.DivUIOp), Values._quotient),
    **dict.fromkeys((arith.RemSIOp, arith.RemUIOp), Values._remainder),
    **dict.fromkeys((arith.MaxSIOp, arith.MinSIOp), Values._extreme),
    **dict.fromkeys((arith.ExtUIOp, IndexCastUIOp), Values._zero_extension),
    **dict.fromkeys((arith.IndexCastOp, arith.ExtSIOp, arith.TruncIOp), lambda values, op: values.of(op.operands[0])),
}


def _is_unsigned_index_division(op: Operation, dividend: Linear) -> bool:
    is_index = isinstance(op, arith.DivUIOp) and not isinstance(op.result.type, IntegerType)
    return is_index and Range(0, (1 << 64) - 1).holds(dividend.range)


def _loop_counted_by(value: SSAValue) -> scf.ForOp | None:
    loop = value.block.parent_op() if isinstance(value, BlockArgument) and value.index == 0 else None
    return loop if isinstance(loop, scf.ForOp) else None


def _sources(value: SSAValue) -> tuple[SSAValue, ...]:
    if loop := _loop_counted_by(value):
        return loop.lb, loop.ub, loop.step
    return tuple(value.owner.operands) if type(value.owner) in _RULES and isinstance(value.owner, Operation) else ()
