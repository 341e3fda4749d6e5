"""Gathers and scatters."""

import numpy as np

from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import BLOCK_BYTES
from ptoas.dialects.vpto.indexed import GatherOp, VgatherbOp, VscatterOp
from ptoas.dialects.vpto.types import REGISTER_BYTES, vreg_of
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, numpy_dtype
from ptoas.sim.handles import Pointer
from ptoas.sim.scattered import as_indices, has_clash
from ptoas.sim.vpto.places import BYTES, aligned
from ptoas.sim.vpto.registers import active, lanes
from ptoas.sim.vpto.traffic import Traffic


def _element_places(core: Core, op: GatherOp | VscatterOp, pointer: Pointer) -> Array:
    """A row for each active lane."""
    size, indices = DTYPE_BYTES[pointer.dtype], as_indices(lanes(core, op.offsets, op.mask)[active(core, op.mask)])
    places: Array = aligned(pointer.offset, size) + indices[:, None] * size + BYTES[:size]
    return places


def _gathered(core: Core, op: GatherOp, chosen: Array, places: Array) -> Array:
    rows = np.zeros((chosen.size, REGISTER_BYTES // chosen.size), np.uint8)
    rows[chosen, : places.shape[1]] = core.part(Traffic).read(places.ravel()).reshape(places.shape)
    return rows.ravel().view(numpy_dtype(vreg_of(op.result).dtype))


@simulates(GatherOp)
def _gather(core: Core, op: GatherOp) -> Array:
    return _gathered(core, op, active(core, op.mask), _element_places(core, op, core.pointer(op.source)))


@simulates(VgatherbOp)
def _gather_blocks(core: Core, op: VgatherbOp) -> Array:
    blocks, flags = REGISTER_BYTES // BLOCK_BYTES, active(core, op.mask)
    used = flags & (BYTES[: flags.size] < blocks)
    starts = aligned(core.pointer(op.source).offset, BLOCK_BYTES) + as_indices(lanes(core, op.offsets, used)[used])
    for start in starts.tolist():
        aligned(start, BLOCK_BYTES)
    return _gathered(core, op, used[:blocks], np.add.outer(starts, BYTES[:BLOCK_BYTES]))


@simulates(VscatterOp)
def _scatter(core: Core, op: VscatterOp) -> None:
    chosen, places = active(core, op.mask), _element_places(core, op, core.pointer(op.destination))
    values = lanes(core, op.value, op.mask).view(np.uint8).reshape(chosen.size, -1)[chosen, : places.shape[1]].ravel()
    if has_clash(places, values):
        core.launch.warn(op, "stores different values at one offset, and the hardware may keep any of them")
    core.part(Traffic).write(places.ravel(), values)
