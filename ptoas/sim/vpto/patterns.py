"""Masks from patterns and counts."""

from functools import cache

import numpy as np

from ptoas.dialects.vpto.patterns import PatternOp, PltmOp, PltOp
from ptoas.dialects.vpto.types import REGISTER_BYTES
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, as_scalar
from ptoas.sim.vpto.registers import as_mask


def _mask(chosen: slice | None, width: int) -> Array:
    flags = np.zeros(REGISTER_BYTES // width, bool)
    flags[chosen] = True
    mask = as_mask(flags)
    mask.flags.writeable = False
    return mask


@cache
def _first_lanes(count: int, width: int) -> Array:
    return _mask(slice(count), width)


def _pattern_mask(op: PatternOp) -> Array:
    return _mask(op.active_lanes, op.WIDTH)


@simulates(PatternOp)
def _pattern(core: Core, op: PatternOp) -> Array:
    return core.once(op, _pattern_mask)


@simulates(PltOp)
def _plt(core: Core, op: PltOp) -> tuple[Array, int]:
    """The count is unsigned."""
    count = core.integer(op.scalar) & 0xFFFFFFFF
    taken = min(count, REGISTER_BYTES // op.WIDTH)
    return _first_lanes(taken, op.WIDTH), as_scalar(count - taken, "i32")


@simulates(PltmOp)
def _pltm(core: Core, op: PltmOp) -> Array:
    lanes = REGISTER_BYTES // op.WIDTH
    left = (core.integer(op.bound) & 0xFFFFFFFF) - (core.integer(op.loop) & 0xFFFF) * lanes
    return _first_lanes(min(max(left, 0), lanes), op.WIDTH)
