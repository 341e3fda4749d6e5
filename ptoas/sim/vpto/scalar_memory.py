"""The scalar unit's loads and stores, its barrier, and its data cache."""

import numpy as np

from ptoas.dialects.vpto import scalar_memory as ops
from ptoas.dialects.vpto.base import VPTOOp
from ptoas.sim.core import Core, result_scalar, simulates
from ptoas.sim.elements import Scalar


@simulates(ops.ElementLoadOp)
def _load(core: Core, op: ops.ElementLoadOp) -> Scalar:
    place = core.pointer(op.ptr).moved(core.integer(op.offset))
    return result_scalar(op, core.load(place.region(), place.dtype)[()])


@simulates(ops.ScalarStoreOp, ops.StDevOp)
def _store(core: Core, op: ops.ElementOp) -> None:
    pointer, offset = op.element
    place = core.pointer(pointer).moved(core.integer(offset))
    core.store(place.region(), np.asarray(core.element(op.scalar, place.dtype)))


@simulates(ops.DsbOp, ops.DcciOp)
def _nothing(core: Core, op: VPTOOp) -> None:
    """The simulator has no cache, and the scalar unit's accesses are complete at once."""
