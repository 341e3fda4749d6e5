"""What fills mat: loads from global memory, and zeros around a tile's valid region."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IntegerAttr, i1, i32, i64
from xdsl.ir import SSAValue

from ptoas.dialects.pto.attributes import Layout, PadValue, SLayout
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family
from ptoas.dialects.pto.fillpad import TFillPadOp
from ptoas.dialects.pto.target import BLOCK_BYTES, Space, ceil_div
from ptoas.dialects.pto.tile import BOX_LINES, SCALE_FRACTAL
from ptoas.dialects.pto.transfers import TLoadOp
from ptoas.dialects.pto.types import Pointer, PtrType
from ptoas.dialects.pto.views import PartitionViewOp
from ptoas.dialects.vpto.cube_base import FRACTAL_BYTES, strip_width
from ptoas.dialects.vpto.staging import FracMode, FracModeAttr
from ptoas.lowering.layouts import SCALE_LAYOUTS
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.bursts import Bursts, Level, Loops, copy_bursts
from ptoas.lowering.vpto.cube_tiles import Axis, axes_of, each_matrix, expect, words
from ptoas.lowering.vpto.operands import TileOperand, ViewOperand, tile_operand, view_operand
from ptoas.lowering.vpto.ops.moves import moves


@moves(TLoadOp, Space.GM, Space.MAT)
def _load(builder: Builder, op: TLoadOp) -> None:
    """The number of lines is the view's, and their length the tile's, as in the library."""
    view, tile = view_operand(builder, op.src), tile_operand(builder, op.dst)
    kind, axes = tile.type, axes_of(builder, view)
    if kind.is_boxed and kind.rows > 1 and kind.fractal == SCALE_FRACTAL:
        _load_scales(builder, view, tile, axes)
    elif kind.is_nz and view.layout is Layout.NZ:
        strips = [(size, _bytes(view, stride)) for size, stride in axes[:2]]
        _copy(builder, view, tile, tile.rows * BLOCK_BYTES, strips, kind.rows * BLOCK_BYTES)
    elif kind.is_boxed and kind.rows > 1:
        _load_boxes(builder, view, tile, axes)
    else:
        _load_lines(builder, view, tile, axes)


def _bytes(view: ViewOperand, elements: Int) -> Int:
    """On the cube's side, the library counts 4-bit floats one by one."""
    return elements.in_units_of(2) if family(view.dtype) == "f4" else elements * DTYPE_BYTES[view.dtype]


def _copy(
    builder: Builder, view: ViewOperand, tile: TileOperand, length: Int, axes: Sequence[Axis], pitch: int
) -> None:
    """The strides of `axes` are in bytes, and so are `length` and the `pitch` of the lines in the tile."""

    def write(src: SSAValue, dst: SSAValue, size: SSAValue, nburst: Sequence[SSAValue], loops: Loops) -> None:
        builder.emit("mte_gm_l1", src, dst, size, *nburst, *loops)

    levels, step = [], builder.index(pitch)
    for size, stride in reversed(axes):
        levels.append(Level(size, stride, step))
        step = step * size
    copy_bursts(builder, Bursts(view.pointer, tile.pointer(), length, levels, pitch), write)


def _cut(
    builder: Builder,
    src: SSAValue,
    dst: SSAValue,
    mode: FracMode,
    shape: Sequence[Int],
    pitch: Int,
    steps: Sequence[int],
) -> None:
    """`steps` are the blocks from one line of the tile to the next, and from one strip to the next."""
    fields = words(builder, *shape, pitch, 1, *steps, 0, 0)
    builder.emit("mte_gm_l1_frac", src, dst, *fields, builder.constant(0, i1), mode=FracModeAttr(mode))


def _lines(view: ViewOperand, tile: TileOperand, axes: Sequence[Axis], *, by_columns: bool) -> tuple[Int, Int, Int]:
    """Their number, their length in the pointer's elements, and their pitch in bytes."""
    (count, pitch), length = (axes[4], tile.rows) if by_columns else (axes[3], tile.cols)
    return count, length.in_units_of(1 + (family(view.dtype) == "f4")), _bytes(view, pitch)


def _at(builder: Builder, view: ViewOperand, offset: Int) -> SSAValue:
    return builder.moved(view.pointer, offset.in_units_of(1 + (family(view.dtype) == "f4")))


def _load_lines(builder: Builder, view: ViewOperand, tile: TileOperand, axes: Sequence[Axis]) -> None:
    kind = tile.type
    by_columns = view.layout is Layout.DN if kind.is_boxed else not kind.is_row_major
    count, length, pitch = _lines(view, tile, axes, by_columns=by_columns)
    room = (kind.rows if by_columns else kind.cols) * BLOCK_BYTES // strip_width(kind.dtype)
    size = length * kind.element_bytes
    if size.known is not None and size.known % BLOCK_BYTES == 0:
        outer = [(each, _bytes(view, stride)) for each, stride in axes[:3]]
        _copy(builder, view, tile, size, [*outer, (count, pitch)], room)
        return
    expect(
        builder, kind.is_boxed or kind.pad in (PadValue.Null, PadValue.Zero), f"padding lines in mat with {kind.pad}"
    )
    expect(builder, room % BLOCK_BYTES == 0 or count.known == 1, f"lines that are {room} bytes apart in mat")
    # Only the copy that cuts strips pads a line's last block. Here its strips lie side by side.
    with each_matrix(builder, axes[:3]) as (number, offset):
        dst = builder.pointer(tile.address + number * count * room, kind.dtype, Space.MAT)
        _cut(builder, _at(builder, view, offset), dst, FracMode.Nd2nz, (count, length), pitch, (room // BLOCK_BYTES, 1))


def _load_boxes(builder: Builder, view: ViewOperand, tile: TileOperand, axes: Sequence[Axis]) -> None:
    kind, by_columns = tile.type, view.layout is Layout.DN
    is_zn = kind.slayout is SLayout.ColMajor
    expect(builder, kind.is_row_major == is_zn and kind.fractal == FRACTAL_BYTES, "a mat tile that is not NZ or ZN")
    expect(builder, view.layout in (Layout.ND, Layout.DN), f"a view in {view.layout} and a tile in another layout")
    count, length, pitch = _lines(view, tile, axes, by_columns=by_columns)
    steps = 1, kind.byte_strides[not is_zn] // kind.element_bytes
    if by_columns != is_zn:
        expect(builder, family(kind.dtype) != "f4", "transposing 4-bit floats")
        expect(builder, all(size.known == 1 for size, _ in axes[:3]), "transposing a view of several matrices")
        _cut(builder, view.pointer, tile.pointer(), FracMode.Dn2nz, (length, count), pitch, steps)
        return
    with each_matrix(builder, axes[:3]) as (number, offset):
        dst = builder.pointer(tile.address + number * count * BLOCK_BYTES, kind.dtype, Space.MAT)
        _cut(builder, _at(builder, view, offset), dst, FracMode.Nd2nz, (count, length), pitch, steps)


def _load_scales(builder: Builder, view: ViewOperand, tile: TileOperand, axes: Sequence[Axis]) -> None:
    """The boxes of 16 rows of a left matrix's scales lie end to end, as do those of 16 columns of a right one's."""
    kind, is_left = tile.type, tile.type.is_row_major
    expect(builder, kind.element_bytes == 1 and is_left == (kind.slayout is SLayout.RowMajor), "this layout of scales")
    pitch = kind.shape[is_left] * BOX_LINES
    if view.layout in SCALE_LAYOUTS:
        expect(builder, is_left == (view.layout is Layout.MX_A_ZZ), f"{view.layout} and a tile of the other side")
        if len(view.shape) == 2:
            view, axes = _scale_matrix(builder, view, is_left=is_left)
        _copy(builder, view, tile, axes[2][0] * BLOCK_BYTES, axes[:2], pitch)
        return
    is_plain = view.layout is (Layout.ND if is_left else Layout.DN) and all(size.known == 1 for size, _ in axes[:3])
    expect(builder, is_plain, "scales that are not one matrix whose lines run along k")
    count, length, stride = _lines(view, tile, axes, by_columns=not is_left)
    expect(builder, (length.known or 0) % 2 == 0, "an odd number of scales along k")
    # Two scales move as one element of 16 bits.
    src = builder.value("castptr", view.pointer, result=PtrType(Pointer("ui16")))
    _cut(builder, src, tile.pointer("ui16"), FracMode.Dn2nz, (length // 2, count), stride, (1, pitch // BLOCK_BYTES))


def _scale_matrix(builder: Builder, view: ViewOperand, *, is_left: bool) -> tuple[ViewOperand, list[Axis]]:
    """A view of two dimensions is stored in boxes, whatever its strides say."""
    part = builder.origin.operands[0].owner
    assert isinstance(part, PartitionViewOp)
    whole, order = view_operand(builder, part.source), 1 if is_left else -1
    (lines, depth), (line, group) = view.shape[::order], map(builder.index, tuple(part.offsets)[::order])
    groups, one = whole.shape[is_left].in_units_of(2) * 2, builder.index(1)
    start = builder.moved(whole.pointer, line * groups + group * BOX_LINES)
    axes = [(one, one), (lines.in_units_of(BOX_LINES), groups * BOX_LINES), (depth.in_units_of(2), one)]
    return view._replace(pointer=start), axes


@moves(TFillPadOp, Space.MAT, Space.MAT)
def _zero_boxes(builder: Builder, op: TFillPadOp) -> None:
    """The rest of the last valid strip of each row is left to the load."""
    tile = tile_operand(builder, op.dst)
    kind, width = tile.type, strip_width(tile.dtype)
    expect(builder, kind.is_nz and kind.fractal == FRACTAL_BYTES, "a mat tile that is not NZ")
    pitch, strips = kind.byte_strides[1] // kind.element_bytes, tile.cols.in_units_of(width)

    def fill(first: Int, times: Int, blocks: Int) -> None:
        offset, *fields = words(builder, first * BLOCK_BYTES, times, blocks, pitch - blocks)
        zero, word_bits = builder.constant(0, i32), IntegerAttr(16, i64)
        builder.emit("raw_fill_l1", tile.pointer(), offset, zero, *fields, fill_word_bits=word_bits)

    below, beyond = kind.rows - tile.rows, ceil_div(kind.cols, width) - strips
    # Filling no blocks does nothing, so only what is known to be empty is left out.
    if 0 not in (below.known, strips.known):
        fill(tile.rows, strips, below)
    if beyond.known != 0:
        fill(strips * pitch, beyond, builder.index(kind.rows))
