"""Whether a copy's source is sure to be as large as the valid region that it writes."""

from math import prod

from xdsl.ir import SSAValue

from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.buffers import AllocTileOp, SubViewOp, keeps_valid_shape
from ptoas.dialects.pto.types import array_of, tile_of
from ptoas.dialects.pto.views import PartitionViewOp

Extent = int | SSAValue | None
"""A size: a constant, the value that gives it at run time, or unknown."""


def _extent(static: int | None, given: SSAValue | None) -> Extent:
    static = constant_of(given) if static is None else static
    return given if static is None else static


def _valid_extents(tile: SSAValue) -> tuple[Extent, Extent]:
    """The valid sizes that the tile has all its life."""
    rows, cols = tile_of(tile).valid_shape
    owner = tile.owner
    if None not in (rows, cols) or not isinstance(owner, AllocTileOp | SubViewOp) or not keeps_valid_shape(tile):
        return rows, cols
    return _extent(rows, owner.valid_row), _extent(cols, owner.valid_col)


def _covers(extents: tuple[Extent, Extent], tile: SSAValue) -> bool:
    def reaches(have: Extent, need: Extent, room: int) -> bool:
        if isinstance(have, int):
            return have >= (need if isinstance(need, int) else room)
        return have is not None and have is need

    shape = tile_of(tile).shape
    return all(map(reaches, extents, shape, shape)) or all(map(reaches, extents, _valid_extents(tile), shape))


def tile_covers(source: SSAValue, tile: SSAValue) -> bool:
    return _covers(_valid_extents(source), tile)


def view_covers(view: SSAValue, tile: SSAValue) -> bool:
    """A view's last dimension lies along the tile's rows."""
    shape: list[Extent] = list(array_of(view).shape)
    if isinstance(view.owner, PartitionViewOp) and len(view.owner.sizes) == len(shape):
        shape = list(map(_extent, array_of(view).shape, view.owner.sizes))
    *outer, cols = shape
    outer = [size for size in outer if size != 1]
    constants = [size for size in outer if isinstance(size, int)]
    rows = prod(constants) if len(constants) == len(outer) else outer[0] if len(outer) == 1 else None
    return _covers((rows, cols), tile)
