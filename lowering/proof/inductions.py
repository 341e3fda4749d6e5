"""The integers of addresses, of which the proof knows more than automatic sync does."""

from xdsl.dialects import arith, scf
from xdsl.ir import BlockArgument, Operation, SSAValue

from ptoas.dialects.pto.base import constant_of
from ptoas.lowering.analysis.handovers import handed_to
from ptoas.lowering.analysis.linear import Linear, Range, Unknown
from ptoas.lowering.analysis.values import Trips, Values
from ptoas.lowering.proof.effort import MOST_ITERATIONS


class Inductions(Values):
    """Also follows a loop's variable that has a constant step, and `remui` of a number that may be negative."""

    def __init__(self, plain: Values) -> None:
        super().__init__()
        self._plain = plain
        self._counters: dict[Operation, Unknown] = {}

    def trips(self, loop: scf.ForOp) -> Trips:
        return self._plain.trips(loop)

    def counter(self, loop: scf.ForOp | scf.WhileOp) -> Unknown | None:
        if isinstance(loop, scf.ForOp):
            return self.trips(loop).counter
        if loop not in self._counters:
            self._counters[loop] = Unknown(Range(0, MOST_ITERATIONS), self.depth(loop.before_region.block))
        return self._counters[loop]

    def _evaluate(self, value: SSAValue) -> Linear | None:
        if (plain := self._plain.of(value)).value is not None:
            return plain
        op = value.owner
        if isinstance(op, arith.RemUIOp) and (modulus := self.of(op.rhs).value or 0) > 0 and modulus.bit_count() == 1:
            return self._modulo(self.of(op.lhs), modulus)
        if _is_passed_by_condition(value):
            return self.of(handed_to(value)[0])
        loop = value.block.parent_op() if isinstance(value, BlockArgument) else None
        if isinstance(loop, scf.ForOp | scf.WhileOp) and (sources := handed_to(value)):
            initial, following = sources
            if (counter := self.counter(loop)) and (step := _step(value, following)) is not None:
                return self.of(initial) + Linear(0, {counter: 1}) * step
        return super()._evaluate(value)


def _is_passed_by_condition(value: SSAValue) -> bool:
    loop = value.block.parent_op() if isinstance(value, BlockArgument) else None
    return isinstance(loop, scf.WhileOp) and value.owner is loop.after_region.block


def _step(variable: SSAValue, value: SSAValue) -> int | None:
    """value - variable, if only constants are added on the way."""
    step = 0
    while value is not variable:
        op = value.owner
        if _is_passed_by_condition(value):
            value = handed_to(value)[0]
        elif isinstance(op, arith.AddiOp | arith.SubiOp) and (number := constant_of(op.rhs)) is not None:
            step, value = step + (number if isinstance(op, arith.AddiOp) else -number), op.lhs
        elif isinstance(op, arith.AddiOp) and (number := constant_of(op.lhs)) is not None:
            step, value = step + number, op.rhs
        else:
            return None
    return step
