"""A tile or a view as the numbers that describe it, and the op that declares it from those."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import UnitAttr, i64
from xdsl.ir import Attribute, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import allocations, buffers, views
from ptoas.dialects.pto.attributes import Layout, LayoutAttr
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import Array, PartitionTensorViewType, TensorViewType, TileBufType, tile_of
from ptoas.dialects.pto.views import view_sizes
from ptoas.lowering.vpto.builder import Builder, Int


class TileFields(NamedTuple):
    address: Int
    rows: Int
    cols: Int


class ViewFields(NamedTuple):
    """The part at `offsets` of a view that starts at `pointer`."""

    pointer: SSAValue
    whole: Sequence[Int]
    strides: Sequence[Int]
    offsets: Sequence[Int]
    sizes: Sequence[Int]

    def flattened(self) -> list[SSAValue]:
        return [self.pointer, *(each.to() for group in self[1:] for each in group)]

    @classmethod
    def unflattened(cls, builder: Builder, values: Sequence[SSAValue]) -> "ViewFields":
        rank, numbers = len(values) // 4, [builder.index(value) for value in values[1:]]
        return cls(values[0], *(numbers[group * rank : (group + 1) * rank] for group in range(4)))


def valid_shape(builder: Builder, tile: Tile, given: Sequence[SSAValue | None] = (None, None)) -> list[Int]:
    """A valid size that the type leaves open and no operand gives is the whole size."""
    choices = zip(tile.valid_shape, given, tile.shape, strict=True)
    return [builder.index(typed if typed is not None else value or whole) for typed, value, whole in choices]


def declared_tile(builder: Builder, op: allocations.AllocOp | allocations.DeclareTileOp) -> TileFields:
    given = [op.operand(name) for name in allocations.VALID_NAMES]
    return TileFields(builder.index(op.operand("addr") or 0), *valid_shape(builder, tile_of(op.results[0]), given))


def derived_tile(
    builder: Builder,
    op: allocations.MultiTileGetOp | buffers.SubViewOp | buffers.ReinterpretOp,
    parent: TileFields,
    storage: Tile,
) -> TileFields:
    """`storage` is the parent as the library sees it."""
    if isinstance(op, allocations.MultiTileGetOp):
        return parent._replace(address=parent.address + builder.index(op.slot) * allocations.slot_stride(storage))
    if isinstance(op, buffers.SubViewOp):
        steps = (builder.index(x) * stride for x, stride in zip(op.offsets, storage.byte_strides, strict=True))
        valid = valid_shape(builder, tile_of(op.result), (op.valid_row, op.valid_col))
        return TileFields(sum(steps, parent.address), *valid)
    if isinstance(op, buffers.BitcastOp):
        return parent
    return TileFields(parent.address, *valid_shape(builder, tile_of(op.result)))


def declare_tile(builder: Builder, tile: Tile, fields: TileFields) -> SSAValue:
    valid = (size.to() if typed is None else None for size, typed in zip(fields[1:], tile.valid_shape, strict=True))
    declared = builder.value("alloc_tile", fields.address.to(i64), *valid, result=TileBufType(tile))
    if allocations.layout_fault(tile):
        assert isinstance(declared.owner, allocations.AllocOp)
        declared.owner.attributes[allocations.REINTERPRETS] = UnitAttr()
    return declared


def _sizes(builder: Builder, view: SSAValue, given: Sequence[SSAValue]) -> list[Int]:
    return list(map(builder.index, view_sizes(view, given)))


def made_view(builder: Builder, op: views.MakeTensorViewOp) -> ViewFields:
    return whole_view(builder, op.ptr, _sizes(builder, op.result, op.shape), list(map(builder.index, op.strides)))


def whole_view(builder: Builder, pointer: SSAValue, sizes: Sequence[Int], strides: Sequence[Int]) -> ViewFields:
    return ViewFields(pointer, sizes, strides, [builder.index(0)] * len(sizes), sizes)


def partitioned_view(builder: Builder, op: views.PartitionViewOp, parent: ViewFields) -> ViewFields:
    parent = with_rank(builder, parent, len(op.offsets))
    offsets = [start + builder.index(offset) for start, offset in zip(parent.offsets, op.offsets, strict=True)]
    return parent._replace(offsets=offsets, sizes=_sizes(builder, op.result, op.sizes))


def with_rank(builder: Builder, view: ViewFields, rank: int) -> ViewFields:
    """A partition's type may add outer dimensions of size 1, or leave out the first such."""
    if (surplus := len(view.sizes) - rank) == 0:
        return view
    dropped = [axis for axis, size in enumerate(view.sizes) if size.known == 1][: max(surplus, 0)]
    if len(dropped) < surplus:
        raise op_error(builder.origin, f"takes a view of {len(view.sizes)} dimensions for one of {rank}")
    skipped = sum((view.offsets[axis] * view.strides[axis] for axis in dropped), builder.index(0))
    one, zero = builder.index(1), builder.index(0)
    added = one, view.sizes[0] * view.strides[0], zero, one
    groups = (
        [*[outer] * -surplus, *(each for axis, each in enumerate(group) if axis not in dropped)]
        for group, outer in zip(view[1:], added, strict=True)
    )
    return ViewFields(builder.moved(view.pointer, skipped), *groups)


def declare_view(builder: Builder, view_type: Attribute, layout: Layout, fields: ViewFields) -> SSAValue:
    assert isinstance(view_type, TensorViewType | PartitionTensorViewType)
    whole, strides, offsets, sizes = ([each.to() for each in group] for group in fields[1:])
    is_part = isinstance(view_type, PartitionTensorViewType)
    outer = TensorViewType(Array((None,) * len(whole), view_type.data.dtype)) if is_part else view_type
    made = builder.emit("make_tensor_view", fields.pointer, whole, strides, results=[outer], layout=LayoutAttr(layout))
    return builder.emit("partition_view", made[0], offsets, sizes, results=[view_type])[0] if is_part else made[0]
