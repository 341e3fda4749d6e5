"""Instructions that convert or round each lane."""

import numpy as np
from xdsl.dialects.builtin import StringAttr

from ptoas.dialects.pto.attributes import RoundMode
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family, is_integer
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.conversions import (
    ROUNDINGS,
    VCvtOp,
    VMulSCvtOp,
    VTrcOp,
    conversion_modes,
    conversion_parts,
)
from ptoas.dialects.vpto.types import lanes_of, vreg_of
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, bits_of
from ptoas.sim.numbers import convert, decode, round_to_whole
from ptoas.sim.saturation import convert_as_hardware
from ptoas.sim.vpto.arithmetic import zeroed
from ptoas.sim.vpto.registers import active, lanes


def _narrow_lanes(source: str, target: str, part: StringAttr | None) -> slice:
    parts = conversion_parts(source, target)
    return slice(parts.index(part.data) if part else 0, None, len(parts) or 1)


def _placed(values: Array, dtype: str, where: slice) -> Array:
    if values.size == lanes_of(dtype):
        return values
    register = np.zeros(lanes_of(dtype), bits_of(values).dtype)
    register[where] = bits_of(values)
    return register.view(values.dtype)


@simulates(VCvtOp)
def _convert(core: Core, op: VCvtOp) -> Array:
    source, target = vreg_of(op.input).dtype, vreg_of(op.result).dtype
    narrow = _narrow_lanes(source, target, op.part)
    taken = narrow if DTYPE_BYTES[source] < DTYPE_BYTES[target] else slice(None)
    is_used = np.zeros(lanes_of(source), bool)
    is_used[taken] = active(core, op.mask, DTYPE_BYTES[source])[taken]
    values = zeroed(lanes(core, op.input, is_used), is_used)[taken]
    if "sat" in (conversion_modes(source, target) or ()):
        saturate = op.sat is not None and op.sat.data == "SAT"
    else:  # Only a negative i16 as a ui32, or what is not finite as an integer or a 4-bit float, is out of range.
        saturate = is_integer(target) or family(target) == "f4"
    rounding = ROUNDINGS[op.rnd.data] if op.rnd else RoundMode.CAST_RINT
    return _placed(convert_as_hardware(values, source, target, rounding, saturate, Arch.A5), target, narrow)


@simulates(VTrcOp)
def _round(core: Core, op: VTrcOp) -> Array:
    values = zeroed(lanes(core, op.input, op.mask), active(core, op.mask))
    whole = round_to_whole(decode(values, vreg_of(op.input).dtype), ROUNDINGS[op.round_mode.data])
    return whole.astype(values.dtype)


@simulates(VMulSCvtOp)
def _scale_and_convert(core: Core, op: VMulSCvtOp) -> Array:
    with np.errstate(all="ignore"):
        products = lanes(core, op.input, op.mask) * core.element(op.scalar, "f32")
    halves = convert(zeroed(products, active(core, op.mask)), "f32", "f16", ROUNDINGS[op.rnd.data])
    return _placed(halves, "f16", _narrow_lanes("f32", "f16", op.part))
