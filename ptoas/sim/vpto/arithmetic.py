"""Instructions that compute each lane from the same lane of their operands."""

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto.modes import CmpMode
from ptoas.dialects.vpto import arithmetic, comparisons, compound, unmasked
from ptoas.dialects.vpto.arithmetic import MaskedOp
from ptoas.dialects.vpto.types import REGISTER_BYTES, VRegType, vreg_of
from ptoas.sim import lanes as each
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, bits_of
from ptoas.sim.vpto.registers import active, as_mask, lanes, reinterpreted, selected


def _on_bits(function: each.Function) -> each.Function:
    return lambda lhs, rhs: function(bits_of(lhs), bits_of(rhs)).view(lhs.dtype)


def _leaky_relu(values: Array, slope: Array) -> Array:
    return np.where(each.widened(values) >= 0, values, each.multiply(values, slope))


_FUNCTIONS: dict[type[MaskedOp], each.Function] = {
    arithmetic.VAbsOp: np.abs,
    arithmetic.VNegOp: np.negative,
    arithmetic.VExpOp: each.exp,
    arithmetic.VLnOp: each.log,
    arithmetic.VSqrtOp: each.sqrt,
    arithmetic.VReluOp: each.relu,
    arithmetic.VNotOp: np.invert,
    **dict.fromkeys((arithmetic.VAddOp, arithmetic.VAddSOp), each.add),
    arithmetic.VSubOp: each.subtract,
    **dict.fromkeys((arithmetic.VMulOp, arithmetic.VMulSOp), each.multiply),
    arithmetic.VDivOp: each.divide,
    **dict.fromkeys((arithmetic.VMaxOp, arithmetic.VMaxSOp), each.maximum),
    **dict.fromkeys((arithmetic.VMinOp, arithmetic.VMinSOp), each.minimum),
    arithmetic.VAndOp: _on_bits(np.bitwise_and),
    arithmetic.VOrOp: _on_bits(np.bitwise_or),
    arithmetic.VXorOp: _on_bits(np.bitwise_xor),
    **dict.fromkeys((compound.VLReluOp, compound.VPReluOp), _leaky_relu),
    compound.VAxpyOp: lambda scaled, total, alpha: each.multiply_add(total, scaled, alpha),
    compound.VMAddOp: lambda acc, lhs, rhs: each.multiply_add(rhs, acc, lhs),
    compound.VMulAOp: each.multiply_add,
}
_SHIFTS: dict[type[MaskedOp], each.Function] = {
    **dict.fromkeys((arithmetic.VShlOp, arithmetic.VShlSOp), each.shift_left),
    **dict.fromkeys((arithmetic.VShrOp, arithmetic.VShrSOp), each.shift_right),
}


def _sources(core: Core, op: MaskedOp) -> tuple[list[Array], Array]:
    """The operands before the mask, of which the first is a register, and the mask's lanes."""
    *values, mask = op.operands
    first = vreg_of(values[0])
    is_active = active(core, mask, _lane_width(values[0]))
    sources = [
        lanes(core, value, is_active) if isinstance(value.type, VRegType) else _scalar(core, value, first.dtype)
        for value in values
    ]
    return sources, is_active


def _lane_width(register: SSAValue) -> int:
    return REGISTER_BYTES // vreg_of(register).lanes


def _scalar(core: Core, value: SSAValue, dtype: str) -> Array:
    return np.array([core.element(value, dtype)])


def zeroed(values: Array, is_active: Array) -> Array:
    """With 0 in the other lanes."""
    return values if is_active.all() else (bits_of(values) * is_active).view(values.dtype)


@simulates(*_FUNCTIONS)
def _compute(core: Core, op: MaskedOp) -> Array:
    sources, is_active = _sources(core, op)
    if isinstance(op, arithmetic.VDivOp) and each.is_integral(sources[1]) and not sources[1][is_active].all():
        core.launch.warn(op, "divides an integer by zero, which is not defined; the simulator gives 0")
    return zeroed(_FUNCTIONS[type(op)](*sources), is_active)


@simulates(*_SHIFTS)
def _shift(core: Core, op: MaskedOp) -> Array:
    value, count, mask = op.operands
    values, is_active = lanes(core, value, mask), active(core, mask)
    counts = lanes(core, count, mask) if isinstance(count.type, VRegType) else np.full(values.shape, core[count])
    width = 8 * values.itemsize
    if (far := (counts < 0) | (counts >= width))[is_active].any():
        core.launch.warn(op, f"shifts {width}-bit lanes by {counts[far & is_active][0]}, which is not defined")
    return zeroed(_SHIFTS[type(op)](values, np.where(far, width, counts).astype(values.dtype)), is_active)


@simulates(compound.VExpDifOp)
def _exp_of_difference(core: Core, op: compound.VExpDifOp) -> Array:
    is_active = active(core, op.mask)
    part = slice(None) if vreg_of(op.input).dtype == "f32" else slice(op.part.data == "ODD", None, 2)
    is_used = np.zeros_like(is_active)
    is_used[part] = is_active[part]
    lhs, rhs = (each.widened(lanes(core, value, is_used)[part]) for value in (op.input, op.max))
    return zeroed(each.exp_of_difference(lhs, rhs), is_active[part])


@simulates(compound.VMulLOp)
def _multiply_wide(core: Core, op: compound.VMulLOp) -> tuple[Array, Array]:
    (lhs, rhs), is_active = _sources(core, op)
    product = lhs.astype(f"{lhs.dtype.kind}8") * rhs * is_active
    return product.astype(lhs.dtype), (product >> 32).astype(lhs.dtype)


@simulates(compound.CarryOp)
def _add_with_carry(core: Core, op: compound.CarryOp) -> tuple[Array, Array]:
    """A subtraction adds the complement, and a carry of 1 unless it is given one."""
    left, right, *carry_in, mask = op.operands
    lhs, rhs, is_active = lanes(core, left, mask), bits_of(lanes(core, right, mask)), active(core, mask)
    carry = active(core, carry_in[0]) if carry_in else op.SUBTRACTS
    total = (bits_of(lhs).astype(np.int64) + (~rhs if op.SUBTRACTS else rhs) + carry) * is_active
    return total.astype(lhs.dtype), as_mask(total >> 32 != 0)


@simulates(comparisons.CompareOp)
def _compare(core: Core, op: comparisons.CompareOp) -> Array:
    sources, is_active = _sources(core, op)
    return as_mask(each.compare(CmpMode(op.cmp_mode.data), *sources) & is_active)


@simulates(comparisons.VSelOp)
def _select(core: Core, op: comparisons.VSelOp) -> Array:
    return selected(core, active(core, op.mask), op.src0, op.src1)


@simulates(unmasked.VBitcastOp)
def _reinterpret(core: Core, op: unmasked.VBitcastOp) -> Array:
    return reinterpreted(core, op.input, vreg_of(op.result).dtype)


@simulates(unmasked.VCiOp)
def _count(core: Core, op: unmasked.VCiOp) -> Array:
    count, dtype = vreg_of(op.result)
    start = _scalar(core, op.index, dtype)
    step = each.subtract if op.order is not None and op.order.data == "DESC" else each.add
    return step(start, np.arange(count).astype(start.dtype))
