"""The formulas of ops that compute each element of dst from the same element of their inputs."""

from functools import partial

from xdsl.ir import SSAValue

from ptoas.dialects.pto import arithmetic, bitwise, fused, powers, remainders
from ptoas.dialects.pto.dps import VectorOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family, is_integer
from ptoas.dialects.pto.elementwise import high_precision
from ptoas.dialects.pto.types import TileBufType, element_dtype
from ptoas.dialects.vpto.arithmetic import VReluOp
from ptoas.dialects.vpto.types import VRegType, vreg_of
from ptoas.lowering.vpto import floats, integers
from ptoas.lowering.vpto.lanewise import Lanes, lanewise
from ptoas.lowering.vpto.scalar_casts import as_element
from ptoas.lowering.vpto.widening import Function, in_wide_lanes, widened

_WITH_SCALAR = {"vadd": "vadds", "vmul": "vmuls", "vmax": "vmaxs", "vmin": "vmins", "vprelu": "vlrelu"}


def _register(lanes: Lanes, source: SSAValue) -> SSAValue:
    return source if isinstance(source.type, VRegType) else lanes.broadcast(source)


def instruction(name: str) -> Function:
    """With a scalar for its last operand, it is the instruction's scalar form, if it has one."""

    def apply(lanes: Lanes, *sources: SSAValue) -> SSAValue:
        if name in _WITH_SCALAR and not isinstance(sources[-1].type, VRegType):
            return lanes.apply(_WITH_SCALAR[name], *sources)
        return lanes.apply(name, *(_register(lanes, source) for source in sources))

    return apply


def _of_registers(function: Function) -> Function:
    return lambda lanes, *sources: function(lanes, *(_register(lanes, source) for source in sources))


def _wide(function: Function, rounding: str = "R") -> Function:
    return _of_registers(in_wide_lanes(function, rounding))


def _is_bytes(lanes: Lanes) -> bool:
    return DTYPE_BYTES[lanes.dtype] == 1


add, subtract, maximum, minimum = map(instruction, ("vadd", "vsub", "vmax", "vmin"))


def multiply(lanes: Lanes, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    return (_wide(instruction("vmul")) if _is_bytes(lanes) else instruction("vmul"))(lanes, lhs, rhs)


def divide(lanes: Lanes, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    if not is_integer(lanes.dtype):
        return instruction("vdiv")(lanes, lhs, rhs)
    return (_wide(integers.guarded_quotient) if _is_bytes(lanes) else _of_registers(integers.quotient))(lanes, lhs, rhs)


def _negate(lanes: Lanes, values: SSAValue) -> SSAValue:
    return lanes.apply("vmuls", values, -1) if lanes.dtype == "bf16" else lanes.apply("vneg", values)


def _relu(lanes: Lanes, values: SSAValue) -> SSAValue:
    return lanes.apply("vrelu", values) if VReluOp.takes(lanes.dtype) else lanes.apply("vmaxs", values, 0)


def _shift(name: str) -> Function:
    def shift(lanes: Lanes, values: SSAValue, count: SSAValue) -> SSAValue:
        if isinstance(count.type, VRegType):
            return lanes.apply(name, values, lanes.viewed(count, f"s{family(lanes.dtype)}"))
        return integers.shifted(lanes, f"{name}s", values, count)

    return shift


def _inverse(quotient: Function, of: Function = lambda lanes, values: values) -> Function:
    return lambda lanes, values: quotient(lanes, lanes.broadcast(1, values), of(lanes, values))


def _power(lanes: Lanes, base: SSAValue, exponent: SSAValue, *, is_precise: bool = False) -> SSAValue:
    is_precise &= lanes.dtype == "f32"  # A narrower float has bits to spare in f32.
    function = integers.power if is_integer(lanes.dtype) else partial(floats.power, is_precise=is_precise)
    return _wide(function)(lanes, base, exponent)


_FUNCTIONS: dict[type[VectorOp], Function] = {
    arithmetic.TAbsOp: instruction("vabs"),
    arithmetic.TNegOp: _negate,
    arithmetic.TExpOp: instruction("vexp"),
    arithmetic.TLogOp: instruction("vln"),
    arithmetic.TSqrtOp: instruction("vsqrt"),
    arithmetic.TRecipOp: _inverse(divide),
    arithmetic.TRsqrtOp: _inverse(divide, instruction("vsqrt")),
    **dict.fromkeys((arithmetic.TAddOp, arithmetic.TAddSOp), add),
    **dict.fromkeys((arithmetic.TSubOp, arithmetic.TSubSOp), subtract),
    **dict.fromkeys((arithmetic.TMulOp, arithmetic.TMulSOp), multiply),
    **dict.fromkeys((arithmetic.TDivOp, arithmetic.TDivSOp), divide),
    **dict.fromkeys((arithmetic.TMaxOp, arithmetic.TMaxSOp), maximum),
    **dict.fromkeys((arithmetic.TMinOp, arithmetic.TMinSOp), minimum),
    bitwise.TNotOp: instruction("vnot"),
    **dict.fromkeys((bitwise.TAndOp, bitwise.TAndSOp), instruction("vand")),
    **dict.fromkeys((bitwise.TOrOp, bitwise.TOrSOp), instruction("vor")),
    **dict.fromkeys((bitwise.TXorOp, bitwise.TXorSOp), instruction("vxor")),
    **dict.fromkeys((bitwise.TShlOp, bitwise.TShlSOp), _shift("vshl")),
    **dict.fromkeys((bitwise.TShrOp, bitwise.TShrSOp), _shift("vshr")),
    **dict.fromkeys((fused.TAddCOp, fused.TAddSCOp), lambda lanes, a, b, c: add(lanes, add(lanes, a, b), c)),
    **dict.fromkeys((fused.TSubCOp, fused.TSubSCOp), lambda lanes, a, b, c: add(lanes, subtract(lanes, a, b), c)),
    fused.TReluOp: _relu,
    **dict.fromkeys((fused.TLReluOp, fused.TPReluOp), instruction("vprelu")),
    **dict.fromkeys((powers.TPowOp, powers.TPowSOp), _power),
}

_PRECISE: dict[Function, Function] = {
    _FUNCTIONS[arithmetic.TExpOp]: _wide(floats.precise_exp),
    _FUNCTIONS[arithmetic.TLogOp]: _wide(floats.precise_log),
    _FUNCTIONS[arithmetic.TSqrtOp]: _wide(floats.precise_sqrt),
    _FUNCTIONS[arithmetic.TRecipOp]: _wide(_inverse(floats.precise_quotient)),
    _FUNCTIONS[arithmetic.TRsqrtOp]: _wide(_inverse(floats.precise_quotient, floats.precise_sqrt)),
    divide: _wide(floats.precise_quotient),
    _power: partial(_power, is_precise=True),
}
"""What stands in for a function of floats under `high_precision`."""


def at_precision(lanes: Lanes, op: VectorOp, function: Function, *sources: SSAValue) -> SSAValue:
    is_precise = high_precision(op) is not None and not is_integer(lanes.dtype)
    return (_PRECISE[function] if is_precise else function)(lanes, *sources)


def _sources(lanes: Lanes, op: VectorOp) -> list[SSAValue]:
    """A register for each tile, and each scalar in dst's element type."""
    return [
        lanes.of(value) if isinstance(value.type, TileBufType) else as_element(lanes.builder, value, lanes.dtype)
        for value in (getattr(op, name) for name in op.INS if name not in op.SCRATCH)
    ]


@lanewise(*_FUNCTIONS)
def _compute(lanes: Lanes, op: VectorOp) -> SSAValue:
    return at_precision(lanes, op, _FUNCTIONS[type(op)], *_sources(lanes, op))


@lanewise(fused.TAxpyOp)
def _add_multiple(lanes: Lanes, op: fused.TAxpyOp) -> SSAValue:
    scaled, total = lanes.of(op.src), lanes.of(op.dst)
    if element_dtype(op.src) != lanes.dtype:
        scaled = widened(lanes, scaled)
    if lanes.dtype == "bf16":
        return lanes.apply("vmula", total, scaled, lanes.broadcast(op.scalar))
    return lanes.apply("vaxpy", scaled, total, as_element(lanes.builder, op.scalar, lanes.dtype))


def _rounded_remainder(lanes: Lanes, lhs: SSAValue, rhs: SSAValue, *, is_floored: bool) -> SSAValue:
    if is_integer(vreg_of(lhs).dtype):
        quotient = integers.quotient(lanes, lhs, rhs)
    else:
        quotient = floats.whole(lanes, lanes.apply("vdiv", lhs, rhs), "F" if is_floored else "Z")
    return lanes.apply("vsub", lhs, lanes.apply("vmul", quotient, rhs))


@lanewise(remainders.TFModOp, remainders.TFModSOp, remainders.TRemOp, remainders.TRemSOp)
def _remainder(lanes: Lanes, op: remainders.RemainderOp) -> SSAValue:
    """Of floats, it takes the library's steps, so that the back ends round alike."""
    lhs, rhs = (_register(lanes, source) for source in _sources(lanes, op))
    is_floored = isinstance(op, remainders.FlooredRemainderOp)
    if lanes.dtype == "f32" and high_precision(op):
        return floats.exact_remainder(lanes, lhs, rhs, is_floored=is_floored)
    rest = _wide(partial(_rounded_remainder, is_floored=is_floored), "Z")(lanes, lhs, rhs)
    if is_floored and is_integer(lanes.dtype) and not integers.is_unsigned(rest):
        is_opposite = lanes.under(lanes.compare(rest, "ne", 0)).compare(lanes.apply("vxor", rest, rhs), "lt", 0)
    elif is_floored and not is_integer(lanes.dtype) and not op.operand("scalar"):
        is_opposite = lanes.compare(lanes.apply("vmul", rest, rhs), "lt", 0)
    else:
        return rest
    return lanes.select(is_opposite, lanes.apply("vadd", rest, rhs), rest)
