"""Copies from a vec tile, to vec or to mat, and padding in vec."""

from xdsl.dialects.builtin import i64

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.attributes import SLayout, TFillPadMode
from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.fillpad import TFillPadOp
from ptoas.dialects.pto.fixpipe import TileMoveOp
from ptoas.dialects.pto.movement import TMovOp
from ptoas.dialects.pto.target import BLOCK_BYTES, Space
from ptoas.dialects.pto.windows import TExtractOp, TInsertOp
from ptoas.dialects.vpto.types import VRegType
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.copies import copy_window, fill_window
from ptoas.lowering.vpto.operands import TileOperand, tile_operand
from ptoas.lowering.vpto.ops.moves import moves
from ptoas.lowering.vpto.overlapping import are_apart, goes_backwards
from ptoas.lowering.vpto.padding import pad_constant
from ptoas.lowering.vpto.repack import repack
from ptoas.lowering.vpto.windows import Window


def _windows(builder: Builder, op: TileMoveOp, src: TileOperand, dst: TileOperand) -> tuple[Window, Window]:
    if isinstance(op, TExtractOp | TInsertOp):
        corner = builder.index(op.indexRow), builder.index(op.indexCol)
        if isinstance(op, TExtractOp):
            return Window.of(src, dst.rows, dst.cols, *corner), Window.of(dst, dst.rows, dst.cols)
        return Window.of(src, src.rows, src.cols), Window.of(dst, src.rows, src.cols, *corner)
    rows, cols = dst.rows, dst.cols
    if dst.type.space is Space.VEC:
        rows, cols = _lesser(rows, src.rows), _lesser(cols, src.cols)
    return Window.of(src, rows, cols), Window.of(dst, rows, cols)


def _lesser(one: Int, other: Int) -> Int:
    return one if one.is_surely(other) else one.at_most(other)


def _tiles(builder: Builder, op: TileMoveOp) -> tuple[TileOperand, TileOperand]:
    assert isinstance(op, TMovOp | TExtractOp | TInsertOp)
    return tile_operand(builder, op.src), tile_operand(builder, op.dst)


def _copies_nothing(src: Window, dst: Window) -> bool:
    places = zip((src.address, src.row, src.col), (dst.address, dst.row, dst.col), strict=True)
    is_alike = len({(kind.box, kind.slayout, kind.byte_strides) for kind in (src.type, dst.type)}) == 1
    return src.is_empty or (is_alike and all(one.is_surely(other) for one, other in places))


@moves(TileMoveOp, Space.VEC, Space.VEC)
def _within_vec(builder: Builder, op: TileMoveOp) -> None:
    src, dst = _tiles(builder, op)
    if isinstance(op, TMovOp) and op.tmp:
        repack(builder, src, dst, groups_rows=op.groups_rows)
    elif not _copies_nothing(*(windows := _windows(builder, op, src, dst))):
        with builder.vector_scope():
            copy_window(*windows)


@moves(TileMoveOp, Space.VEC, Space.MAT)
def _to_mat(builder: Builder, op: TileMoveOp) -> None:
    """The bytes keep src's layout, and go in whole blocks. `tinsertMode` does not change them."""
    src, dst = _tiles(builder, op)
    if family(src.dtype) == "f4":
        raise op_error(op, "has no expansion into VPTO for 4-bit floats from vec to mat")
    dst = dst._replace(type=dst.type._replace(blayout=src.type.blayout, slayout=src.type.slayout))
    source, target = _windows(builder, op, src, dst)
    if source.is_empty:
        return
    if source.type.box != target.type.box:
        raise op_error(op, "has no expansion into VPTO for a src and a dst whose boxes differ in shape")
    (runs, src_pitch, length), dst_pitch = source.lines(BLOCK_BYTES), target.lines(BLOCK_BYTES).pitch
    for name, window, pitch in (("src", source, src_pitch), ("dst", target, dst_pitch)):
        if _splits_blocks(window) or (pitch % BLOCK_BYTES and runs.known != 1):
            raise op_error(op, f"moves whole boxes and blocks of 32 bytes to mat, but starts inside one in {name}")
    if isinstance(op, TInsertOp) and _spills(target, dst):
        raise op_error(op, "moves whole boxes and blocks of 32 bytes to mat, but ends inside one that dst has valid")
    gaps = [builder.index(0) if runs.known == 1 else pitch // BLOCK_BYTES - length for pitch in (src_pitch, dst_pitch)]
    if runs.known is not None and all(gap.known == 0 for gap in gaps):
        runs, length = builder.index(1), length * runs
    pointers = source.pointer(src.dtype), target.pointer(src.dtype)
    builder.emit("mte_ub_l1", *pointers, *(field.to(i64) for field in (runs, length, *gaps)))


def _grain(window: Window) -> tuple[int, int]:
    """The rows and columns of the least that a copy to mat moves."""
    if not window.type.is_row_major:
        return _grain(window.transposed())[::-1]
    (height, width), along = window.type.box, window.type.byte_strides[1]
    return height, width if window.type.slayout is SLayout.RowMajor else max(BLOCK_BYTES // along, 1)


def _splits_blocks(window: Window) -> bool:
    """A corner that is known only at run time is taken to be in order, as the library does."""
    return any(
        (first.known or 0) % grain for first, grain in zip((window.row, window.col), _grain(window), strict=True)
    )


def _spills(window: Window, tile: TileOperand) -> bool:
    """Whether the copy surely overwrites valid elements beside the window."""
    sizes, firsts = (window.rows, window.cols), (window.row, window.col)
    for size, first, valid, grain in zip(sizes, firsts, (tile.rows, tile.cols), _grain(window), strict=True):
        if size.known and size.known % grain and (first.known or 0) + size.known < (valid.known or 0):
            return True
    return False


def _spreads_out(src: TileOperand, dst: TileOperand) -> bool:
    """Whether an expanding copy has to start at its end, so as not to overwrite what it has yet to read."""
    if are_apart(src, dst):
        return False
    if not (src.type.is_boxed or dst.type.is_boxed):
        return goes_backwards(src, dst._replace(rows=src.rows, cols=src.cols), src.dtype)
    is_known = None not in (src.address.known, dst.address.known) or src.address.is_surely(dst.address)
    if is_known and src.type.byte_strides != dst.type.byte_strides:
        raise op_error(
            src.builder.origin, "has no expansion into VPTO for boxed tiles that overlap and differ in pitch"
        )
    return False


@moves(TFillPadOp, Space.VEC, Space.VEC)
def _fill_pad(builder: Builder, op: TFillPadOp) -> None:
    """The whole valid region is copied before any padding, so it is safe if src turns out to be dst."""
    src, dst = tile_operand(builder, op.src), tile_operand(builder, op.dst)
    rows, cols, width = src.rows, src.cols, dst.type.cols
    source, target = Window.of(src, rows, cols), Window.of(dst, rows, cols)
    copies = op.mode is not TFillPadMode.InPlace and not _copies_nothing(source, target)
    right, below = (
        Window.of(dst, rows, width - cols, 0, cols),
        Window.of(dst, (dst.rows - rows).at_least(0), width, rows),
    )
    borders = [window for window in (right, below) if not window.is_empty]
    if copies or borders:
        with builder.vector_scope():
            if copies:
                copy_window(source, target, backwards=op.mode is TFillPadMode.Expand and _spreads_out(src, dst))
            if borders:
                pad = pad_constant(builder, dst.dtype, dst.type.pad)
                register = builder.value("vbr", pad, result=VRegType.of(str(pad.type)))
                for window in borders:
                    fill_window(window, register)
