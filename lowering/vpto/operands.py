"""A tile or a view as an expansion sees it: numbers and a pointer."""

from typing import NamedTuple

from xdsl.ir import SSAValue

from ptoas.dialects.pto.allocations import AllocTileOp
from ptoas.dialects.pto.attributes import Layout
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import array_of, tile_of
from ptoas.dialects.pto.views import MakeTensorViewOp, PartitionViewOp
from ptoas.lowering.vpto.builder import Builder, Int


class TileOperand(NamedTuple):
    builder: Builder
    type: Tile
    """As the library sees it, so a narrow subview has its parent's shape."""
    address: Int
    rows: Int
    """How many are valid."""
    cols: Int

    @property
    def dtype(self) -> str:
        return self.type.dtype

    @property
    def pitch(self) -> int:
        """The elements from one row to the next, or from one column if the tile is column-major. Not for boxes."""
        return max(self.type.byte_strides) // self.type.element_bytes

    def pointer(self, dtype: str | None = None, elements: Int | int = 0) -> SSAValue:
        """To the tile's start, or so many elements of `dtype` on."""
        dtype = dtype or self.dtype
        return self.builder.pointer(self.address + elements * DTYPE_BYTES[dtype], dtype, self.type.space)


class ViewOperand(NamedTuple):
    pointer: SSAValue
    """To the first element."""
    dtype: str
    shape: tuple[Int, ...]
    strides: tuple[Int, ...]
    """In elements."""
    layout: Layout


def tile_operand(builder: Builder, value: SSAValue) -> TileOperand:
    """By now, each tile comes straight from a `pto.alloc_tile`, and never changes."""
    alloc, tile = value.owner, tile_of(value)
    assert isinstance(alloc, AllocTileOp) and alloc.addr
    given = zip(tile.valid_shape, (alloc.valid_row, alloc.valid_col), strict=True)
    rows, cols = (builder.index(operand or typed or 0) for typed, operand in given)
    return TileOperand(builder, tile, builder.index(alloc.addr), rows, cols)


def view_operand(builder: Builder, value: SSAValue) -> ViewOperand:
    """By now, each view comes straight from a `pto.make_tensor_view`, or a partition of one."""
    op = value.owner
    if isinstance(op, PartitionViewOp):
        whole = view_operand(builder, op.source)
        steps = (builder.index(offset) * stride for offset, stride in zip(op.offsets, whole.strides, strict=True))
        start = builder.moved(whole.pointer, sum(steps, builder.index(0)))
        return whole._replace(pointer=start, shape=tuple(map(builder.index, op.sizes)))
    assert isinstance(op, MakeTensorViewOp)
    shape, strides = (tuple(map(builder.index, values)) for values in (op.shape, op.strides))
    return ViewOperand(op.ptr, array_of(value).dtype, shape, strides, op.layout.data if op.layout else Layout.ND)
