"""Instructions that combine lanes. Sums are pairwise, and those of f16 are made in f32 and rounded once."""

from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto.modes import CmpMode
from ptoas.dialects.pto.target import BLOCK_BYTES
from ptoas.dialects.vpto import reductions
from ptoas.dialects.vpto.arithmetic import MaskedOp, UnaryOp
from ptoas.dialects.vpto.types import REGISTER_BYTES, vreg_of
from ptoas.sim import folds
from ptoas.sim import lanes as each
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, bits_of, extreme, numpy_dtype
from ptoas.sim.memory import RunError
from ptoas.sim.vpto.arithmetic import zeroed
from ptoas.sim.vpto.registers import active, as_mask, lanes

_GROUPS = REGISTER_BYTES // BLOCK_BYTES


class _Extreme(NamedTuple):
    fold: each.Function
    place: each.Function
    is_largest: bool


_LARGEST = _Extreme(folds.largest, folds.place_of_largest, is_largest=True)
_SMALLEST = _Extreme(folds.smallest, folds.place_of_smallest, is_largest=False)
_EXTREMES: dict[type[MaskedOp], _Extreme] = {
    **dict.fromkeys((reductions.VCMaxOp, reductions.VCGMaxOp, reductions.VCBMaxOp), _LARGEST),
    **dict.fromkeys((reductions.VCMinOp, reductions.VCGMinOp, reductions.VCBMinOp), _SMALLEST),
}


def _terms(core: Core, op: UnaryOp) -> Array:
    return zeroed(lanes(core, op.input, op.mask), active(core, op.mask))


def _candidates(core: Core, op: MaskedOp) -> Array:
    """With a value that cannot win in the lanes outside the mask."""
    register, mask = op.operands
    loser = extreme(vreg_of(register).dtype, is_max=not _EXTREMES[type(op)].is_largest, is_infinite=True)
    return np.where(active(core, mask), lanes(core, register, mask), loser)


def _in_first_lanes(found: Array, result: SSAValue) -> Array:
    register = np.zeros(vreg_of(result).lanes, found.dtype)
    register[: found.size] = found.ravel()
    return register


@simulates(reductions.VCAddOp)
def _sum(core: Core, op: reductions.VCAddOp) -> Array:
    terms = _terms(core, op).astype(numpy_dtype(vreg_of(op.result).dtype))
    return _in_first_lanes(folds.pairwise_sum(terms[:, None]), op.result)


@simulates(reductions.VCGAddOp)
def _sum_groups(core: Core, op: reductions.VCGAddOp) -> Array:
    return _in_first_lanes(folds.pairwise_sum(_terms(core, op).reshape(_GROUPS, -1).T), op.result)


@simulates(reductions.VCPAddOp)
def _sum_prefixes(core: Core, op: reductions.VCPAddOp) -> Array:
    terms = _terms(core, op)
    return zeroed(each.narrowed(np.add.accumulate(each.widened(terms)), terms), active(core, op.mask))


@simulates(reductions.VCMaxOp, reductions.VCMinOp)
def _find_extreme(core: Core, op: UnaryOp) -> Array:
    column, sought = _candidates(core, op)[:, None], _EXTREMES[type(op)]
    register = _in_first_lanes(sought.fold(column), op.result)
    bits_of(register)[1] = sought.place(column).item()
    return register


@simulates(reductions.VCGMaxOp, reductions.VCGMinOp)
def _find_extremes_of_groups(core: Core, op: UnaryOp) -> Array:
    return _in_first_lanes(_EXTREMES[type(op)].fold(_candidates(core, op).reshape(_GROUPS, -1).T), op.result)


@simulates(reductions.MarkedExtremeOp)
def _mark_extreme(core: Core, op: reductions.MarkedExtremeOp) -> tuple[Array, Array]:
    candidates = _candidates(core, op)
    best = _EXTREMES[type(op)].fold(candidates[:, None])[0]
    return _in_first_lanes(best, op.value), as_mask(each.compare(CmpMode.EQ, candidates, best) & active(core, op.mask))


@simulates(reductions.HistogramOp)
def _count_bytes(core: Core, op: reductions.HistogramOp) -> Array:
    if (half := core.integer(op.bin)) not in (0, 1):
        raise RunError(f"expects bin to be 0 or 1, not {half}")
    counts = np.bincount(lanes(core, op.source, op.mask)[active(core, op.mask)], minlength=256)
    if isinstance(op, reductions.CHistOp):
        counts = counts.cumsum()
    return each.add(lanes(core, op.acc), counts.reshape(2, -1)[half].astype(np.uint16))
