"""Copies from mat to left, right, bias and scaling. They pack dst as the cube reads it: by its valid lines."""

from xdsl.dialects.builtin import BoolAttr

from ptoas.dialects.pto.attributes import CompactMode, SLayout
from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.fixpipe import TileMoveOp
from ptoas.dialects.pto.mx_matmul import BYTES_PER_SCALE_ADDRESS
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe, Space, ceil_div
from ptoas.dialects.pto.tile import BOX_LINES, SCALE_FRACTAL, Tile, shape_text
from ptoas.dialects.vpto.cube_base import FRACTAL_BYTES, strip_width
from ptoas.dialects.vpto.staging import SCALING_UNIT_BYTES
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.cube_tiles import corner_of, expect, tiles_of, unless_empty, words
from ptoas.lowering.vpto.operands import TileOperand
from ptoas.lowering.vpto.ops.moves import moves

_SIDES = {Space.LEFT: "l0a", Space.RIGHT: "l0b"}


def _extent(builder: Builder, dst: TileOperand) -> tuple[Int, ...]:
    """Along k, a tile that is not compact gets all its boxes."""
    if dst.type.compact is CompactMode.Normal or dst.type.space is Space.SCALING:
        return dst.rows, dst.cols
    rows, cols = map(builder.index, dst.type.shape)
    return (rows, dst.cols) if dst.type.space is Space.RIGHT else (dst.rows, cols)


def _line_axis(kind: Tile) -> int:
    """The axis that counts the lines of a box."""
    return int(kind.slayout is SLayout.ColMajor)


def _is_in_strips(kind: Tile) -> bool:
    is_whole = kind.shape[_line_axis(kind)] % BOX_LINES == 0 and kind.compact is not CompactMode.RowPlusOne
    return kind.is_boxed and kind.is_row_major == _line_axis(kind) and kind.fractal == FRACTAL_BYTES and is_whole


@moves(TileMoveOp, Space.MAT, Space.LEFT, Space.RIGHT)
def _feed(builder: Builder, op: TileMoveOp) -> None:
    (src, dst), corner = tiles_of(builder, op), corner_of(builder, op)
    name, width = f"mte_l1_{_SIDES[dst.type.space]}", strip_width(src.dtype)
    if dst.type.space is Space.LEFT and dst.type.rows == 1:
        _feed_row(builder, src, dst, corner[1])
        return
    along, across = _line_axis(src.type), int(dst.type.space is Space.RIGHT)
    expect(builder, _is_in_strips(src.type), "a src that is not whole NZ or ZN boxes")
    is_native = _is_in_strips(dst.type) and _line_axis(dst.type) == across
    expect(builder, is_native, f"a {dst.type.space} tile that is not whole {('NZ', 'ZN')[across]} boxes")
    extent, pitch, transposes = _extent(builder, dst), src.type.shape[along] // BOX_LINES, along != across
    side = max(width, BOX_LINES)
    if transposes:
        is_square = all(size % side == 0 for size in dst.type.shape)
        expect(
            builder,
            is_square,
            f"transposing {shape_text(dst.type.shape)} {dst.dtype}, which is not in squares of {side}",
        )
    down, strips = (side, side) if transposes else (BOX_LINES, width)
    m_step = extent[along].in_units_of(down) * (down // BOX_LINES)
    k_step = extent[1 - along].in_units_of(strips) * (strips // width)
    m_start, k_start, dst_stride = (
        corner[along] // BOX_LINES,
        corner[1 - along] // width,
        extent[across].in_units_of(BOX_LINES),
    )
    source = src.address
    if family(src.dtype) == "f4":  # The specification and the library differ on the unit of k_start.
        source, k_start = source + k_start * pitch * FRACTAL_BYTES, builder.index(0)

    def write(start: Int, count: Int | int, target: Int) -> None:
        pointers = builder.pointer(source, src.dtype, Space.MAT), builder.pointer(target, src.dtype, dst.type.space)
        controls = words(builder, start, k_start, count, k_step, pitch, dst_stride)
        builder.emit(
            name, *pointers, *[None] * 4, *controls, transpose=BoolAttr.from_bool(True) if transposes else None
        )

    def write_by_strips() -> None:
        """A square that is not all valid spills into the next strip, which must then be written later."""
        with builder.loop(m_step // (step := side // BOX_LINES)) as loop:
            builder.when(loop.counter.compared("ne", 0), lambda: builder.insert(BarrierOp.of(Pipe.MTE1)))
            write(m_start + loop.counter * step, step, dst.address + loop.counter * dst_stride * FRACTAL_BYTES)

    spills = transposes and side > BOX_LINES and (dst_stride.known is None or dst_stride.known * BOX_LINES % side)
    unless_empty(builder, extent, write_by_strips if spills else lambda: write(m_start, m_step, dst.address))


def _feed_row(builder: Builder, src: TileOperand, dst: TileOperand, first: Int) -> None:
    """A single row lies in order, and moves 512 bytes at a time."""
    width = strip_width(src.dtype)
    expect(builder, src.type.rows == 1, "a left tile of one row from a src of several")
    expect(builder, (first.known or 0) % width == 0, f"a row that starts inside a block of {BLOCK_BYTES} bytes")
    source = builder.pointer(src.address + first // width * BLOCK_BYTES, src.dtype, Space.MAT)
    controls = words(builder, 0, 0, 1, ceil_div(dst.type.cols, width * BOX_LINES), 1, 1)
    builder.emit("mte_l1_l0a", source, dst.pointer(src.dtype), *[None] * 4, *controls)


@moves(TileMoveOp, Space.MAT, Space.BIAS)
def _feed_bias(builder: Builder, op: TileMoveOp) -> None:
    src, dst = tiles_of(builder, op)
    expect(builder, src.type.rows == 1, "a bias of several rows")
    types = family(src.dtype), family(dst.dtype)
    is_known = types == ("i32", "i32") or (types[0] in ("f16", "bf16", "f32") and types[1] == "f32")
    expect(builder, is_known, f"a bias of {dst.dtype} from {src.dtype}")
    length = ceil_div(src.type.size_bytes, BLOCK_BYTES)
    pointers = (tile.pointer(dtype) for tile, dtype in zip((src, dst), types, strict=True))
    builder.emit("mte_l1_bt", *pointers, *words(builder, length, 1, 0, 0))


@moves(TileMoveOp, Space.MAT, Space.SCALING)
def _feed_scaling(builder: Builder, op: TileMoveOp) -> None:
    src, dst = tiles_of(builder, op)
    if op.pipe(Arch.A5) is Pipe.FIX:
        length = ceil_div(src.type.size_bytes, SCALING_UNIT_BYTES)
        builder.emit("mte_l1_fb", src.pointer(), dst.pointer(), *words(builder, length, 1, 0, 0))
        return
    kind, is_left = dst.type, dst.type.is_row_major
    is_boxed = all(
        (tile.blayout, tile.fractal, _line_axis(tile)) == (kind.blayout, SCALE_FRACTAL, not is_left) and tile.is_boxed
        for tile in (src.type, kind)
    )
    expect(
        builder,
        is_boxed and kind.element_bytes == 1,
        "scales that are not bytes in boxes of one layout, with fractal=32",
    )
    order, side = (1, Space.LEFT) if is_left else (-1, Space.RIGHT)
    (lines, depth), (line, group) = _extent(builder, dst)[::order], corner_of(builder, op)[::order]
    pairs, pitch = depth.in_units_of(2), ceil_div(src.type.shape[is_left], 2)
    source = src.pointer()
    controls: list[Int | int] = [line // BOX_LINES, group // 2, lines.in_units_of(BOX_LINES), pairs, pitch, pairs]
    if is_left and kind.rows == 1:
        expect(builder, src.type.rows == 1, "one row of scales from a src of several")
        source, blocks = src.pointer(elements=group), ceil_div(kind.cols, BLOCK_BYTES)
        controls = [0, 0, 1, blocks, blocks, blocks]
    matrix = builder.pointer(dst.address * BYTES_PER_SCALE_ADDRESS, src.dtype, side)
    operands = source, matrix, *[None] * 4, *words(builder, *controls)
    unless_empty(builder, (lines, depth), lambda: builder.emit(f"mte_l1_{_SIDES[side]}_mx", *operands))
