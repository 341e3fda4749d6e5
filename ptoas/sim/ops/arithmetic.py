"""The `arith` dialect, as MLIR defines it."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr, UnrealizedConversionCastOp
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.arith_extras import IndexCastUIOp
from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.sim.core import Core, result_scalar, simulates
from ptoas.sim.elements import Scalar, integer_width, numpy_dtype
from ptoas.sim.memory import RunError


def _truncated_quotient(lhs: int, rhs: int) -> int:
    return lhs // rhs if (lhs < 0) == (rhs < 0) else -(-lhs // rhs)


def _signed_extreme(pick: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    """A NaN wins, and -0 is less than +0."""
    return lambda a, b: a + b if a != a or b != b else pick(a, b, key=lambda x: (x, math.copysign(1, x)))


_AS_HELD: dict[type[Operation], Callable[..., Any]] = {
    **dict.fromkeys((arith.AddiOp, arith.AddfOp), operator.add),
    **dict.fromkeys((arith.SubiOp, arith.SubfOp), operator.sub),
    **dict.fromkeys((arith.MuliOp, arith.MulfOp), operator.mul),
    arith.DivfOp: operator.truediv,
    arith.NegfOp: operator.neg,
    arith.DivSIOp: _truncated_quotient,
    arith.RemSIOp: lambda a, b: a - _truncated_quotient(a, b) * b,
    arith.FloorDivSIOp: operator.floordiv,
    arith.CeilDivSIOp: lambda a, b: -(-a // b),
    arith.AndIOp: operator.and_,
    arith.OrIOp: operator.or_,
    arith.XOrIOp: operator.xor,
    arith.MaxSIOp: max,
    arith.MinSIOp: min,
    arith.MaximumfOp: _signed_extreme(max),
    arith.MinimumfOp: _signed_extreme(min),
    arith.MaxnumfOp: np.fmax,
    arith.MinnumfOp: np.fmin,
    **dict.fromkeys((arith.IndexCastOp, arith.ExtSIOp, arith.TruncIOp), int),
    arith.SIToFPOp: np.int64,
    **dict.fromkeys((arith.ExtFOp, arith.TruncFOp), float),
}

_AS_UNSIGNED: dict[type[Operation], Callable[..., Any]] = {
    arith.DivUIOp: operator.floordiv,
    arith.RemUIOp: operator.mod,
    arith.CeilDivUIOp: lambda a, b: -(-a // b),
    arith.MaxUIOp: max,
    arith.MinUIOp: min,
    **dict.fromkeys((arith.ExtUIOp, IndexCastUIOp), int),
    arith.UIToFPOp: np.uint64,
}


def _width(value: SSAValue) -> int:
    width = integer_width(dtype_of(value.type))
    assert width
    return width


def _unsigned(core: Core, value: SSAValue) -> int:
    return core.integer(value) % (1 << _width(value))


@simulates(arith.ConstantOp)
def _constant(core: Core, op: arith.ConstantOp) -> Scalar:
    if isinstance(op.value, DenseIntOrFPElementsAttr):
        return list(op.value.get_values())
    assert isinstance(op.value, IntegerAttr | FloatAttr)
    return result_scalar(op, op.value.value.data)


@simulates(*_AS_HELD, *_AS_UNSIGNED)
def _compute(core: Core, op: Operation) -> Scalar:
    try:
        if function := _AS_HELD.get(type(op)):
            return result_scalar(op, function(*core.get_values(op.operands)))
        return result_scalar(op, _AS_UNSIGNED[type(op)](*(_unsigned(core, value) for value in op.operands)))
    except ZeroDivisionError:
        raise RunError("divides by zero") from None


@simulates(arith.ShLIOp, arith.ShRSIOp, arith.ShRUIOp)
def _shift(core: Core, op: Operation) -> Scalar:
    """Too far a shift gives poison, which a select may still throw away. So it is no error."""
    value, amount = op.operands
    number = _unsigned(core, value) if isinstance(op, arith.ShRUIOp) else core.integer(value)
    bits = min(_unsigned(core, amount), _width(value))
    return result_scalar(op, number << bits if isinstance(op, arith.ShLIOp) else number >> bits)


@simulates(arith.CmpiOp)
def _compare_integers(core: Core, op: arith.CmpiOp) -> Scalar:
    predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
    numbers = (_unsigned(core, value) if predicate[0] == "u" else core[value] for value in op.operands)
    return -getattr(operator, predicate[-2:])(*numbers)


@simulates(arith.CmpfOp)
def _compare_floats(core: Core, op: arith.CmpfOp) -> Scalar:
    predicate = arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]
    lhs, rhs = map(float, core.get_values(op.operands))
    if math.isnan(lhs) or math.isnan(rhs):
        return -(predicate[0] in "ut")
    if predicate in ("false", "true", "ord", "uno"):
        return -(predicate in ("true", "ord"))
    return -getattr(operator, predicate[1:])(lhs, rhs)


@simulates(arith.SelectOp)
def _select(core: Core, op: arith.SelectOp) -> object:
    return core[op.lhs if core[op.cond] else op.rhs]


@simulates(arith.FPToSIOp, arith.FPToUIOp, UnrealizedConversionCastOp)
def _convert(core: Core, op: Operation) -> Scalar:
    """A float that no integer can hold gives poison, here 0."""
    if len(op.operands) != 1:
        raise RunError("is supported with one operand only")
    number = core[op.operands[0]]
    is_poison = integer_width(dtype_of(op.results[0].type)) and not math.isfinite(number)
    return result_scalar(op, 0 if is_poison else number)


@simulates(arith.BitcastOp)
def _bitcast(core: Core, op: arith.BitcastOp) -> Scalar:
    source, result = dtype_of(op.input.type), dtype_of(op.result.type)
    if source == result:
        return core[op.input]
    return result_scalar(op, core.element(op.input, source).view(numpy_dtype(result)))
