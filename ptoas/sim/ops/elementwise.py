"""Ops that compute each valid element of dst from the same element of their inputs."""

import math
from functools import partial

import numpy as np
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto import arithmetic, bitwise, fused, powers, remainders
from ptoas.dialects.pto.dps import DpsOp, VectorOp
from ptoas.dialects.pto.dtypes import is_integer
from ptoas.dialects.pto.elementwise import high_precision
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.types import TileBufType
from ptoas.sim import lanes
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.handles import Pair, TileRef
from ptoas.sim.memory import RunError

_EXACT_IN_F32 = 1 << 24

_FUNCTIONS: dict[type[VectorOp], lanes.Function] = {
    arithmetic.TAbsOp: np.abs,
    arithmetic.TNegOp: np.negative,
    arithmetic.TExpOp: lanes.exp,
    arithmetic.TLogOp: lanes.log,
    arithmetic.TSqrtOp: lanes.sqrt,
    arithmetic.TRecipOp: lanes.reciprocal,
    arithmetic.TRsqrtOp: lanes.reciprocal_sqrt,
    **dict.fromkeys((arithmetic.TAddOp, arithmetic.TAddSOp), lanes.add),
    **dict.fromkeys((arithmetic.TSubOp, arithmetic.TSubSOp), lanes.subtract),
    **dict.fromkeys((arithmetic.TMulOp, arithmetic.TMulSOp), lanes.multiply),
    arithmetic.TDivOp: lanes.divide,
    **dict.fromkeys((arithmetic.TMaxOp, arithmetic.TMaxSOp), lanes.maximum),
    **dict.fromkeys((arithmetic.TMinOp, arithmetic.TMinSOp), lanes.minimum),
    bitwise.TNotOp: np.invert,
    **dict.fromkeys((bitwise.TAndOp, bitwise.TAndSOp), np.bitwise_and),
    **dict.fromkeys((bitwise.TOrOp, bitwise.TOrSOp), np.bitwise_or),
    **dict.fromkeys((bitwise.TXorOp, bitwise.TXorSOp), np.bitwise_xor),
    **dict.fromkeys((bitwise.TShlOp, bitwise.TShlSOp), lanes.shift_left),
    **dict.fromkeys((bitwise.TShrOp, bitwise.TShrSOp), lanes.shift_right),
    **dict.fromkeys((fused.TAddCOp, fused.TAddSCOp), lambda a, b, c: lanes.add(lanes.add(a, b), c)),
    **dict.fromkeys((fused.TSubCOp, fused.TSubSCOp), lambda a, b, c: lanes.add(lanes.subtract(a, b), c)),
    fused.TAddReluOp: lambda a, b: lanes.relu(lanes.add(a, b)),
    fused.TReluOp: lanes.relu,
    **dict.fromkeys((fused.TLReluOp, fused.TPReluOp), lanes.leaky_relu),
    **dict.fromkeys((powers.TPowOp, powers.TPowSOp), lanes.power),
}


def destination(core: Core, op: DpsOp) -> TileRef:
    return core.tile(getattr(op, op.OUTS[0]))


def read_source(core: Core, value: SSAValue, shape: Pair, dtype: str) -> Array:
    """The first `shape` elements of a tile, whatever its own valid shape, or a scalar as a 1x1 matrix of `dtype`."""
    if isinstance(value.type, TileBufType):
        return core.read(value, shape)
    if is_integer(dtype) and not math.isfinite(core[value]):
        raise RunError(f"has the scalar {core[value]}, which {dtype} cannot hold")
    return np.full((1, 1), core.element(value, dtype))


def _sources(core: Core, op: VectorOp) -> list[Array]:
    dst = destination(core, op)
    return [
        read_source(core, getattr(op, name), dst.valid, dst.type.dtype) for name in op.INS if name not in op.SCRATCH
    ]


def _check_divisor(core: Core, op: Operation, lhs: Array, rhs: Array) -> None:
    if lanes.is_integral(rhs) and lhs.size and not rhs.all():
        core.launch.warn(op, "divides an integer by zero, which the library leaves undefined; the simulator gives 0")


def apply(core: Core, function: lanes.Function, *sources: Array) -> Array:
    """Calls a function of `lanes` for the running op, and warns of the elements for which it is not defined."""
    if function is lanes.divide:
        _check_divisor(core, core.op, *sources)
    elif function in (lanes.shift_left, lanes.shift_right):
        values, counts = sources
        if values.size and (far := counts[lanes.shifts_too_far(counts)]).size:
            width = 8 * values.itemsize
            core.launch.warn(core.op, f"shifts {width}-bit elements by {far[0]}, which the library leaves undefined")
    return function(*sources)


@simulates(*_FUNCTIONS)
def _compute(core: Core, op: VectorOp) -> None:
    core.write(destination(core, op), apply(core, _FUNCTIONS[type(op)], *_sources(core, op)))


@simulates(arithmetic.TDivSOp)
def _divide_with_scalar(core: Core, op: arithmetic.TDivSOp) -> None:
    lhs, rhs = _sources(core, op)
    is_in_place = op.src is op.lhs and core.tile(op.src).address == core.tile(op.dst).address
    if is_in_place and core.arch is Arch.A3 and not lanes.is_integral(lhs):
        core.write(op.dst, lanes.multiply(lhs, lanes.reciprocal(rhs)))
    else:
        core.write(op.dst, apply(core, lanes.divide, lhs, rhs))


@simulates(fused.TAxpyOp)
def _add_multiple(core: Core, op: fused.TAxpyOp) -> None:
    """The scalar has src's type, which may be narrower than dst's."""
    total, dtype = core.read(op.dst), core.tile(op.src).type.dtype
    factors = (read_source(core, value, core.tile(op.dst).valid, dtype).astype(total.dtype) for value in op.inputs())
    core.write(op.dst, lanes.multiply_add(total, *factors))


@simulates(remainders.RemainderOp)
def _remainder(core: Core, op: remainders.RemainderOp) -> None:
    sources = _sources(core, op)
    _check_divisor(core, op, *sources)
    if overwritten := op.overwritten_inputs(core.arch):
        if any((np.abs(source.astype(np.int64)) > _EXACT_IN_F32).any() for source in sources):
            core.launch.warn(
                op, "takes integers beyond 2^24, which the library for a3 rounds to f32, in its sources too"
            )
        for position, name in enumerate(op.INS):
            if name in overwritten:
                sources[position] = _through_f32(sources[position])
                core.write(getattr(op, name), sources[position])
    function: lanes.Function = lanes.truncated_remainder
    if isinstance(op, remainders.FlooredRemainderOp):
        function = partial(lanes.floored_remainder, mends_sign=core.arch is Arch.A3 or not op.operand("scalar"))
    is_exact = core.arch is Arch.A5 and sources[0].dtype == np.float32 and high_precision(op) is not None
    core.write(destination(core, op), function(*sources, is_exact=is_exact))


def _through_f32(integers: Array) -> Array:
    rounded: Array = np.minimum(integers.astype(np.float32).astype(np.int64), np.iinfo(integers.dtype).max)
    return rounded.astype(integers.dtype)
