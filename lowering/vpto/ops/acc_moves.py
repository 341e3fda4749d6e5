"""Copies from acc to global memory, mat and vec."""

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.attributes import AccToVecMode, AtomicType, Layout
from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.fixpipe import TileMoveOp
from ptoas.dialects.pto.movement import TMovOp
from ptoas.dialects.pto.target import BLOCK_BYTES, Space
from ptoas.dialects.pto.transfers import TStoreOp
from ptoas.dialects.pto.windows import TExtractOp
from ptoas.dialects.vpto.writeback_modes import AtomicElement, Destinations, StoreLayout
from ptoas.dialects.vpto.writebacks import SPLIT_UNITS, written_strip_width
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.cube_tiles import axes_of, corner_of, each_matrix, expect, tiles_of
from ptoas.lowering.vpto.draining import Target, drain
from ptoas.lowering.vpto.operands import TileOperand, tile_operand, view_operand
from ptoas.lowering.vpto.ops.moves import moves

_ATOMICS = {element.dtype: element for element in AtomicElement}
_SPLITS = {AccToVecMode.DualModeSplitM: Destinations.SplitM, AccToVecMode.DualModeSplitN: Destinations.SplitN}


def _boxed_layout(builder: Builder, dtype: str, width: int | None) -> StoreLayout | None:
    if dtype == "f32" and width == written_strip_width(dtype, splits_channels=True):
        return StoreLayout.Nz2nz
    expect(builder, width == written_strip_width(dtype), f"boxes of {dtype} whose width is {width or 'not known'}")
    return None


@moves(TStoreOp, Space.ACC, Space.GM)
def _store(builder: Builder, op: TStoreOp) -> None:
    tile, view, zero, atomic = tile_operand(builder, op.src), view_operand(builder, op.dst), builder.index(0), None
    if 0 in (tile.rows.known, tile.cols.known):
        return
    if op.atomicType.data is AtomicType.AtomicAdd and not (atomic := _ATOMICS.get(family(view.dtype))):
        raise op_error(op, f"cannot add {view.dtype} atomically")
    axes, layout = axes_of(builder, view), None
    if view.layout is Layout.NZ:
        layout, outer = _boxed_layout(builder, view.dtype, axes[4][0].known), axes[:1]
        axis, size, stride = 1, axes[1][0] * axes[4][0], axes[1][1]
    else:
        axis, outer = int(view.layout is Layout.DN), axes[:3]
        layout, (size, stride) = StoreLayout.Nz2dn if axis else StoreLayout.Nz2nd, axes[3 + axis]
    shape, at = [tile.rows, tile.cols], [zero, zero]
    with each_matrix(builder, outer) as (number, offset):
        if number.known is None:
            expect(builder, not op.fp or not axis, "fp with a view whose outer dimensions count columns")
            at[axis], shape[axis] = number * size, (shape[axis] - number * size).at_least(0).at_most(size)
        target = Target(builder.moved(view.pointer, offset), stride, layout, atomic=atomic)
        drain(builder, op, (at[0], at[1]), (shape[0], shape[1]), target)


def _target(builder: Builder, dst: TileOperand, at: tuple[Int, Int]) -> Target:
    kind, (row, col), item = dst.type, at, dst.type.element_bytes
    if not kind.is_boxed or kind.rows == 1:
        is_by_rows = kind.is_row_major or kind.rows == 1
        line, first = at if is_by_rows else at[::-1]
        pitch = kind.cols if kind.rows == 1 else dst.pitch
        start, layout = line * pitch + first, StoreLayout.Nz2nd if is_by_rows else StoreLayout.Nz2dn
        expect(
            builder,
            (start.known or 0) * item % BLOCK_BYTES == 0,
            f"a window that starts inside a block of {kind.space}",
        )
        return Target(dst.pointer(elements=start), builder.index(pitch), layout)
    expect(builder, kind.is_nz, "a dst whose boxes are not NZ")
    width, stride = kind.box[1], kind.byte_strides[1] // item * kind.box[1]
    expect(builder, (col.known or 0) % width == 0, f"a window that starts inside a strip of {kind.space}")
    start = col // width * stride + col % width + row * width
    return Target(dst.pointer(elements=start), builder.index(stride), _boxed_layout(builder, kind.dtype, width))


@moves(TileMoveOp, Space.ACC, Space.MAT, Space.VEC)
def _move(builder: Builder, op: TileMoveOp) -> None:
    (src, dst), corner, zero = tiles_of(builder, op), corner_of(builder, op), builder.index(0)
    extracts, mode = isinstance(op, TExtractOp), op.accToVecMode.data if op.accToVecMode else None
    at, dst_at = (corner, (zero, zero)) if extracts else ((zero, zero), corner)
    shape = (dst.rows, dst.cols) if extracts and not op.is_split else (src.rows, src.cols)
    if any(size.known == 0 for size in shape):
        return
    target = _target(builder, dst, dst_at)._replace(subblock=int(mode is AccToVecMode.SingleModeVec1))
    # a5's tmov goes by the valid rows, unless the type says that they are not all, or dst is cut into boxes.
    is_packed = isinstance(op, TMovOp) and src.type.valid_rows is None and not dst.type.is_nz
    if mode not in _SPLITS:
        drain(builder, op, at, shape, target, is_packed=is_packed)
        return
    axis = int(mode is AccToVecMode.DualModeSplitN)
    size, (_, unit) = shape[axis], SPLIT_UNITS[_SPLITS[mode]]
    is_plain = not (op.scale or op.has_relu) and family(src.dtype) == family(dst.dtype)
    if is_plain and target.layout in (None, StoreLayout.Nz2nd) and size.known is not None and size.known % unit == 0:
        drain(builder, op, at, shape, target._replace(destinations=_SPLITS[mode]), is_packed=is_packed)
        return
    # A copy to both cores at once can do nothing else, so each core gets one of its own.
    expect(builder, not (axis and op.fp_tile), "fp with a split of the columns")
    half = size.in_units_of(2)
    for subblock, (first, count) in enumerate(((zero, half), (half, size - half))):
        start, part = (
            ((at[0], at[1] + first), (shape[0], count)) if axis else ((at[0] + first, at[1]), (count, shape[1]))
        )
        drain(builder, op, start, part, target._replace(subblock=subblock), is_packed=is_packed)
