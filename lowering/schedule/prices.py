"""What ops cost, as far as that is known before a run."""

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.arith_extras import is_arithmetic
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.effects import Access, Element, FixedBytes, Phase, Slots
from ptoas.dialects.pto.extents import known_valid_shape
from ptoas.dialects.pto.scalars import TGetValOp, TSetValOp
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.types import element_dtype, is_tile, tile_of
from ptoas.lowering.analysis.costs import COSTS, Cost, Moved, phase_cost


def static_cost(arch: Arch, op: Operation, phase: Phase) -> Cost:
    """A valid size that only a run gives is taken to be the whole tile's."""
    if isinstance(op, TGetValOp | TSetValOp):
        return Cost(1)  # They touch one element, though any of the tile's.
    largest = max(map(_valid_bytes, filter(is_tile, op.operands)), default=0)
    return phase_cost(arch, op, phase, [_moved(access, largest) for access in phase.accesses], _valid_shape)


def arithmetic_cost(arch: Arch, op: Operation) -> int:
    """The cycles that the scalar unit spends on an op which has no phase."""
    return COSTS[arch].arithmetic if is_arithmetic(op) and not isinstance(op, arith.ConstantOp) else 0


def _valid_shape(tile: SSAValue) -> tuple[int, int]:
    (rows, cols), shape = known_valid_shape(tile), tile_of(tile).shape
    return shape[0] if rows is None else rows, shape[1] if cols is None else cols


def _valid_bytes(tile: SSAValue) -> int:
    rows, cols = _valid_shape(tile)
    return rows * cols * tile_of(tile).element_bytes


def _moved(access: Access, tile_bytes: int) -> Moved:
    """A view or a queue's slot moves as many bytes as the op's tile."""
    target, role = access
    if isinstance(target, FixedBytes):
        return Moved(target.space, role, target.size)
    if isinstance(target, Slots):
        return Moved(target.space, role, tile_bytes)
    if isinstance(target, Element):
        return Moved(Space.GM, role, DTYPE_BYTES[element_dtype(target.pointer)])
    if (value := access.value) and is_tile(value):
        return Moved(tile_of(value).space, role, _valid_bytes(value))
    return Moved(Space.GM, role, tile_bytes)
