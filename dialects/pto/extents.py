"""What is sure to hold of a tile all its life: its address, its valid sizes, and whether a write covers them."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from xdsl.ir import SSAValue, Use

from ptoas.dialects.memos import holds_modules
from ptoas.dialects.pto.allocations import AllocOp, MultiTileGetOp, TAssignOp
from ptoas.dialects.pto.base import PTOOp, constant_of
from ptoas.dialects.pto.buffers import SetValidShapeOp, SubViewOp
from ptoas.dialects.pto.types import array_of, tile_of
from ptoas.dialects.pto.views import PartitionViewOp

Extent = int | SSAValue | None
"""A size: a constant, the value that gives it at run time, or unknown."""


class _Changes(NamedTuple):
    unseen: bool
    """Past a call or control flow, the tile may change under another name."""
    valid_shape: bool
    address: bool
    by_tassign: bool


@holds_modules
@lru_cache(maxsize=1024)
def _changes(value: SSAValue, newest_use: Use | None) -> _Changes:
    """What the users may do to a tile. A new use comes first in xDSL's list, and so makes this be asked anew.

    A view has an address and a valid shape of its own, so its users do not count.
    """
    users = [use.operation for use in value.uses]
    return _Changes(
        any(not isinstance(op, PTOOp) for op in users),
        any(isinstance(op, SetValidShapeOp) for op in users),
        any(op.binds(value) for op in users if isinstance(op, PTOOp) and op.BINDS),
        any(isinstance(op, TAssignOp) for op in users),
    )


def keeps_valid_shape(value: SSAValue) -> bool:
    """The result of a tassign is another name for the tile too."""
    changes = _changes(value, value.first_use)
    return not (changes.unseen or changes.valid_shape or changes.by_tassign)


def may_move(value: SSAValue) -> bool:
    """Whether the tile may get another address, under this name or another."""
    changes = _changes(value, value.first_use)
    return changes.unseen or changes.address


def is_rebound(value: SSAValue) -> bool:
    """Whether an op gives the tile an address at run time, under this name."""
    return _changes(value, value.first_use).address


def is_reassigned(value: SSAValue) -> bool:
    return _changes(value, value.first_use).by_tassign


def _extent(static: int | None, given: SSAValue | None) -> Extent:
    static = constant_of(given) if static is None else static
    return given if static is None else static


def valid_extents(tile: SSAValue) -> tuple[Extent, Extent]:
    """The valid sizes that the tile has all its life."""
    rows, cols = tile_of(tile).valid_shape
    owner = tile.owner.source.owner if isinstance(tile.owner, MultiTileGetOp) else tile.owner
    if None not in (rows, cols) or not isinstance(owner, AllocOp | SubViewOp) or not keeps_valid_shape(tile):
        return rows, cols
    return _extent(rows, owner.valid_row), _extent(cols, owner.valid_col)


def known_valid_shape(tile: SSAValue) -> tuple[int | None, int | None]:
    rows, cols = (size if isinstance(size, int) else None for size in valid_extents(tile))
    return rows, cols


def is_covered(tile: SSAValue, axis: int, written: Extent) -> bool:
    """Whether `written` rows or columns surely include all the valid ones."""
    valid = valid_extents(tile)[axis]
    if isinstance(written, int):
        return written >= (valid if isinstance(valid, int) else tile_of(tile).shape[axis])
    return written is not None and written is valid


def covers(extents: tuple[Extent, Extent], tile: SSAValue) -> bool:
    return all(is_covered(tile, axis, written) for axis, written in enumerate(extents))


def fold_covers(folded: Extent, extents: tuple[Extent, Extent], tile: SSAValue) -> bool:
    """For an op that writes nothing if the axis that it folds is empty. That does no harm if the tile is empty too."""
    has_elements = folded > 0 if isinstance(folded, int) else folded is not None and folded in valid_extents(tile)
    return has_elements and covers(extents, tile)


def tile_covers(source: SSAValue, tile: SSAValue) -> bool:
    return covers(valid_extents(source), tile)


def view_covers(view: SSAValue, tile: SSAValue) -> bool:
    """A view's last dimension lies along the tile's rows."""
    shape: list[Extent] = list(array_of(view).shape)
    if isinstance(view.owner, PartitionViewOp) and len(view.owner.sizes) == len(shape):
        shape = list(map(_extent, array_of(view).shape, view.owner.sizes))
    *outer, cols = shape
    outer = [size for size in outer if size != 1]
    constants = [size for size in outer if isinstance(size, int)]
    rows = prod(constants) if len(constants) == len(outer) else outer[0] if len(outer) == 1 else None
    return covers((rows, cols), tile)
