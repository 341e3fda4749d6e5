"""Scalar ops on concrete numbers. Integers are held as signed, so a true `i1` is -1."""

import operator
from collections.abc import Callable, Sequence

from xdsl.dialects import arith
from xdsl.ir import Attribute, Operation

from ptoas.dialects.arith_extras import FIRST_UNSIGNED_PREDICATE, RELATIONS, IndexCastUIOp
from ptoas.lowering.analysis.values import range_of_type


def _quotient(dividend: int, divisor: int) -> int:
    return abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)


def _shift(places: int) -> int:
    if places >= 64:
        raise OverflowError
    return places


_SIGNED: dict[type[Operation], Callable[..., int]] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.DivSIOp: _quotient,
    arith.RemSIOp: lambda x, y: x - y * _quotient(x, y),
    arith.FloorDivSIOp: operator.floordiv,
    arith.CeilDivSIOp: lambda x, y: -(-x // y),
    arith.MinSIOp: min,
    arith.MaxSIOp: max,
    arith.AndIOp: operator.and_,
    arith.OrIOp: operator.or_,
    arith.XOrIOp: operator.xor,
    arith.ShRSIOp: lambda x, y: x >> _shift(y % (1 << 64)),
    arith.SelectOp: lambda condition, x, y: x if condition else y,
    **dict.fromkeys((arith.IndexCastOp, arith.ExtSIOp, arith.TruncIOp), int),
}
_UNSIGNED: dict[type[Operation], Callable[..., int]] = {
    arith.DivUIOp: operator.floordiv,
    arith.RemUIOp: operator.mod,
    arith.CeilDivUIOp: lambda x, y: -(-x // y),
    arith.MinUIOp: min,
    arith.MaxUIOp: max,
    arith.ShLIOp: lambda x, y: x << _shift(y),
    arith.ShRUIOp: lambda x, y: x >> _shift(y),
    **dict.fromkeys((arith.ExtUIOp, IndexCastUIOp), int),
}


def is_computable(op: Operation) -> bool:
    return type(op) in _SIGNED or type(op) in _UNSIGNED or isinstance(op, arith.CmpiOp)


def wrapped(number: int, value_type: Attribute) -> int:
    low, high = range_of_type(value_type)
    return (number - low) % (high - low + 1) + low


def computed(op: Operation, operands: Sequence[int]) -> int | None:
    """None where the result is not defined, as after a division by zero."""
    if isinstance(op, arith.CmpiOp):
        predicate = op.predicate.value.data
        if predicate >= FIRST_UNSIGNED_PREDICATE:
            operands = _as_unsigned(op, operands)
        return -int(RELATIONS[predicate](*operands))
    try:
        rule = _SIGNED.get(type(op))
        exact = rule(*operands) if rule else _UNSIGNED[type(op)](*_as_unsigned(op, operands))
    except ArithmeticError:
        return None
    return wrapped(exact, op.results[0].type)


def _as_unsigned(op: Operation, operands: Sequence[int]) -> list[int]:
    low, high = range_of_type(op.operands[0].type)
    return [number % (high - low + 1) for number in operands]
