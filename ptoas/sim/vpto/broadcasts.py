"""Registers with one value in every lane."""

import numpy as np

from ptoas.dialects.vpto.broadcasts import VbrOp, VdupOp
from ptoas.dialects.vpto.types import VRegType, vreg_of
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, bits_of
from ptoas.sim.vpto.registers import active, lanes


@simulates(VbrOp)
def _vbr(core: Core, op: VbrOp) -> Array:
    count, dtype = vreg_of(op.result)
    return np.full(count, core.element(op.value, dtype))


@simulates(VdupOp)
def _vdup(core: Core, op: VdupOp) -> Array:
    count, dtype = vreg_of(op.result)
    if isinstance(op.input.type, VRegType):
        chosen = np.arange(count) == (count - 1 if op.position and op.position.data == "HIGHEST" else 0)
        value = lanes(core, op.input, chosen)[chosen]
    else:
        value = np.full(1, core.element(op.input, dtype))
    result: Array = (bits_of(value) * active(core, op.mask, value.itemsize)).view(value.dtype)
    return result
