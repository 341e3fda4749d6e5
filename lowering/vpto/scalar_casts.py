"""Gives a scalar operand the element type of the tiles that it meets."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, UnrealizedConversionCastOp, bf16, f16, f32, f64, i64
from xdsl.ir import Attribute, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, dtype_of, family, is_integer
from ptoas.lowering.vpto.builder import Builder

_FLOATS: dict[str, Attribute] = {"f16": f16, "bf16": bf16, "f32": f32, "f64": f64}


def as_element(builder: Builder, scalar: SSAValue | float, dtype: str) -> SSAValue:
    """As a cast in C: an integer wraps, and a float is cut to an integer or rounded. An integer comes signless."""
    wanted = _FLOATS.get(dtype) or IntegerType(8 * DTYPE_BYTES[dtype])
    if not isinstance(scalar, SSAValue):
        return builder.constant(scalar, wanted)
    if scalar.type == wanted:
        return scalar
    if (found := dtype_of(scalar.type)) in _FLOATS:
        if dtype in _FLOATS:
            return _as_float(builder, scalar, dtype)
        return _as_integer(builder, builder.pure(arith.FPToSIOp, [scalar], i64), dtype, is_unsigned=False)
    if not is_integer(found):
        raise op_error(builder.origin, f"has a scalar of {found}, which VPTO cannot convert to {dtype}")
    is_unsigned = found.startswith("u")
    if found == "index":
        scalar = builder.index(scalar).to(i64)
    elif found != family(found):
        scalar = builder.pure(UnrealizedConversionCastOp, [scalar], IntegerType(int(family(found)[1:])))
    if dtype in _FLOATS:
        return builder.pure(arith.UIToFPOp if is_unsigned else arith.SIToFPOp, [scalar], wanted)
    return _as_integer(builder, scalar, dtype, is_unsigned=is_unsigned)


def _as_float(builder: Builder, scalar: SSAValue, dtype: str) -> SSAValue:
    size, wanted = DTYPE_BYTES[dtype_of(scalar.type)], DTYPE_BYTES[dtype]
    if size == wanted:
        return _as_float(builder, _as_float(builder, scalar, "f32"), dtype)
    return builder.pure(arith.ExtFOp if size < wanted else arith.TruncFOp, [scalar], _FLOATS[dtype])


def _as_integer(builder: Builder, scalar: SSAValue, dtype: str, *, is_unsigned: bool) -> SSAValue:
    assert isinstance(scalar.type, IntegerType)
    width, wanted = scalar.type.bitwidth, IntegerType(8 * DTYPE_BYTES[dtype])
    if (known := constant_of(scalar)) is not None:
        return builder.constant(known % (1 << wanted.bitwidth), wanted)
    if width == wanted.bitwidth:
        return scalar
    widening = arith.ExtUIOp if is_unsigned else arith.ExtSIOp
    return builder.pure(widening if width < wanted.bitwidth else arith.TruncIOp, [scalar], wanted)
