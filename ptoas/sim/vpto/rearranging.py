"""Instructions that move lanes within and between registers."""

import numpy as np

from ptoas.dialects.vpto import rearranging as ops
from ptoas.dialects.vpto.base import RegisterOp
from ptoas.dialects.vpto.conversions import FusedConversionOp
from ptoas.dialects.vpto.types import vreg_of
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, bits_of, numpy_dtype
from ptoas.sim.memory import RunError
from ptoas.sim.vpto.registers import SpecialRegisters, active, lanes


def _both_halves(core: Core, op: ops.TwoHalvesOp | ops.OneHalfOp) -> tuple[Array, Array]:
    lhs, rhs = lanes(core, op.lhs), lanes(core, op.rhs)
    if isinstance(op, ops.VIntlvOp | ops.VIntlvV2Op):
        halves = np.stack((lhs, rhs), axis=1).reshape(2, -1)
    else:
        halves = np.concatenate((lhs, rhs)).reshape(-1, 2).T.copy()
    return halves[0], halves[1]


@simulates(ops.TwoHalvesOp)
def _interleave(core: Core, op: ops.TwoHalvesOp) -> tuple[Array, Array]:
    return _both_halves(core, op)


@simulates(ops.OneHalfOp)
def _interleave_half(core: Core, op: ops.OneHalfOp) -> Array:
    return _both_halves(core, op)[op.part.data == "HIGHER"]


@simulates(ops.VSelROp)
def _choose_lanes(core: Core, op: ops.VSelROp) -> Array:
    """An index counts around the register."""
    count = vreg_of(op.src0).lanes
    indices = bits_of(lanes(core, op.src1)).astype(np.intp) % count
    is_used = np.zeros(count, bool)
    is_used[indices] = True
    return np.asarray(lanes(core, op.src0, is_used)[indices])


@simulates(ops.VSelRV2Op, FusedConversionOp)
def _refuse(core: Core, op: RegisterOp) -> None:
    raise RunError("cannot be simulated, as the specification does not say what each lane becomes")


@simulates(ops.VSqzOp)
def _squeeze(core: Core, op: ops.VSqzOp) -> Array:
    values = lanes(core, op.input, op.mask)
    kept, result = values[active(core, op.mask)], np.zeros_like(values)
    result[: kept.size] = kept
    core.state(SpecialRegisters).squeezed_bytes = kept.nbytes
    return result


@simulates(ops.VUSqzOp)
def _count_before(core: Core, op: ops.VUSqzOp) -> Array:
    is_active = active(core, op.mask)
    return np.asarray(is_active.cumsum() - is_active).astype(numpy_dtype(vreg_of(op.result).dtype))


@simulates(ops.VPackOp)
def _pack(core: Core, op: ops.VPackOp) -> Array:
    narrow = lanes(core, op.src).astype(numpy_dtype(vreg_of(op.result).dtype))
    zeros = np.zeros_like(narrow)
    return np.concatenate((narrow, zeros) if op.part.data == "LOWER" else (zeros, narrow))


@simulates(ops.UnpackOp)
def _unpack(core: Core, op: ops.UnpackOp) -> Array:
    if (part := core[op.part]) not in (0, 1):
        raise RunError(f"expects part to be 0 or 1, not {part}")
    count, dtype = vreg_of(op.result)
    is_used = np.arange(2 * count) // count == part
    half: Array = lanes(core, op.src, is_used)[is_used]
    return half.view(f"{'i' if isinstance(op, ops.VSUnpackOp) else 'u'}{half.itemsize}").astype(numpy_dtype(dtype))
