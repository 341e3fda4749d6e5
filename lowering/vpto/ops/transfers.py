"""Copies between global memory and vec. They move lines that are contiguous in global memory."""

from collections.abc import Sequence

from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.attributes import AtomicType, Layout, PadValue
from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.target import BLOCK_BYTES, Space
from ptoas.dialects.pto.tile import BOX_LINES
from ptoas.dialects.pto.transfers import TLoadOp, TPrefetchOp, TStoreOp
from ptoas.dialects.pto.views import MAX_RANK
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.bursts import Bursts, Level, Loops, copy_bursts
from ptoas.lowering.vpto.operands import TileOperand, ViewOperand, tile_operand, view_operand
from ptoas.lowering.vpto.ops.moves import moves
from ptoas.lowering.vpto.padding import pad_constant

_ATOMIC_TYPES = {"f32": "f32", "f16": "f16", "bf16": "bf16", "i32": "s32", "i16": "s16", "i8": "s8"}


@moves(TLoadOp, Space.GM, Space.VEC)
def _load(builder: Builder, op: TLoadOp) -> None:
    tile = tile_operand(builder, op.dst)
    bursts, pad = _inbound(builder, view_operand(builder, op.src), tile), None
    is_whole = bursts.length.known is not None and bursts.length.known % BLOCK_BYTES == 0
    if tile.type.pad is not PadValue.Null and not is_whole:
        pad = pad_constant(builder, tile.dtype, tile.type.pad)
    _copy_in(builder, bursts, pad)


def _copy_in(builder: Builder, bursts: Bursts, pad: SSAValue | None = None) -> None:
    def write(src: SSAValue, dst: SSAValue, length: SSAValue, nburst: Sequence[SSAValue], loops: Loops) -> None:
        builder.emit("mte_gm_ub", src, dst, builder.constant(0, i64), length, *nburst, *loops, pad)

    copy_bursts(builder, bursts, write, keeps_bursts=pad is not None)


@moves(TStoreOp, Space.VEC, Space.GM)
def _store(builder: Builder, op: TStoreOp) -> None:
    def write(src: SSAValue, dst: SSAValue, length: SSAValue, nburst: Sequence[SSAValue], loops: Loops) -> None:
        builder.emit("mte_ub_gm", src, dst, length, *nburst, None, *loops)

    view, adds = view_operand(builder, op.dst), op.atomicType.data is AtomicType.AtomicAdd
    if adds:
        if family(view.dtype) not in _ATOMIC_TYPES:
            raise op_error(op, f"cannot add {view.dtype} atomically")
        builder.emit(f"set_atomic_{_ATOMIC_TYPES[family(view.dtype)]}")
        builder.emit("set_atomic_add")
    copy_bursts(builder, _inbound(builder, view, tile_operand(builder, op.src)).reversed(), write)
    if adds:
        builder.emit("set_atomic_none")


@moves(TPrefetchOp, Space.GM, Space.VEC)
def _prefetch(builder: Builder, op: TPrefetchOp) -> None:
    """Each line of the view, in pieces that fit, lands on the tile's start."""
    view, tile = view_operand(builder, op.src), tile_operand(builder, op.dst)
    item, zero, axes = tile.type.element_bytes, builder.index(0), list(zip(view.shape, view.strides, strict=True))
    length, _ = axes.pop(-2 if view.layout is Layout.DN and len(axes) > 1 else -1)
    levels = [Level(size, stride * item, zero) for size, stride in reversed(axes)]
    room = tile.type.size_bytes // item
    with builder.loop(length, room) as piece:
        size = (length - piece.counter).at_most(room) * item
        _copy_in(builder, Bursts(builder.moved(view.pointer, piece.counter), tile.pointer(), size, levels, room * item))


def _inbound(builder: Builder, view: ViewOperand, tile: TileOperand) -> Bursts:
    """The number of lines is the view's, and their length the tile's, as in the library."""
    kind, item, missing = tile.type, tile.type.element_bytes, MAX_RANK - len(view.shape)
    if (tile.address.known or 0) % BLOCK_BYTES:
        raise op_error(
            builder.origin, f"has a tile at byte {tile.address.known}, but a copy must start a 32-byte block"
        )
    axes = [(builder.index(1), builder.index(0))] * missing + list(zip(view.shape, view.strides, strict=True))
    if view.layout in (Layout.MX_A_ZZ, Layout.MX_B_NN) and kind.is_boxed and kind.rows > 1:
        length, pitch, axes = _scale_boxes(builder, view, tile, axes)
    elif kind.is_nz:
        length, pitch, axes = tile.rows * kind.box[1], kind.byte_strides[1] * kind.box[1], axes[:2]
    elif kind.is_boxed and kind.rows > 1:
        raise op_error(builder.origin, "has no expansion into VPTO for a vec tile whose boxes are not NZ or MX scales")
    elif kind.is_row_major or (kind.is_boxed and view.layout is not Layout.DN):
        length, pitch, axes = tile.cols, tile.pitch * item, axes[:4]
    else:
        length, pitch, axes = tile.rows, tile.pitch * item, [*axes[:3], axes[4]]
    levels: list[Level] = []
    step = builder.index(pitch)
    for size, stride in reversed(axes):
        if size.known != 1:
            step = step * levels[-1].times if levels else step
            levels.append(Level(size, stride * item, step))
    return Bursts(view.pointer, tile.pointer(), length * item, levels, pitch)


def _scale_boxes(
    builder: Builder, view: ViewOperand, tile: TileOperand, axes: list[tuple[Int, Int]]
) -> tuple[Int, int, list[tuple[Int, Int]]]:
    """A line is the boxes of 16 rows of a left matrix's scales, or of 16 columns of a right one's."""
    is_left = view.layout is Layout.MX_A_ZZ
    if len(view.shape) != MAX_RANK or tile.type.box != ((BOX_LINES, 2) if is_left else (2, BOX_LINES)):
        raise op_error(builder.origin, f"needs a view of rank {MAX_RANK} and a tile with fractal=32 for {view.layout}")
    return axes[2][0] * BLOCK_BYTES, tile.type.byte_strides[not is_left] * BOX_LINES, axes[:2]
