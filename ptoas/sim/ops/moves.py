"""Copies from tile to tile: of a whole tile, out of a window, and into one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ptoas.dialects.pto.attributes import AccToVecMode, CompactMode, KernelKind
from ptoas.dialects.pto.fixpipe import TileMoveOp
from ptoas.dialects.pto.movement import TMovOp
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Space, round_up
from ptoas.dialects.pto.tile import BOX_LINES, shape_text
from ptoas.dialects.pto.windows import TExtractOp, TInsertOp, WindowOp
from ptoas.sim.copies import SCALE_PAIR, require_whole_bytes
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import numpy_dtype
from ptoas.sim.fixpipe import check_product_rows, drain
from ptoas.sim.forward_copies import copy_forwards
from ptoas.sim.handles import Pair, TileRef
from ptoas.sim.numbers import decode


class _Move(NamedTuple):
    src: TileRef
    dst: TileRef
    shape: Pair
    src_at: Pair = (0, 0)
    dst_at: Pair = (0, 0)


@simulates(TMovOp)
def _move(core: Core, op: TMovOp) -> None:
    src, dst = core.tile(op.src), core.tile(op.dst)
    if op.tmp:
        _repack(core, op, src, dst)
        return
    shape = dst.valid
    if op.source is Space.ACC:
        shape = src.valid
    elif op.source is dst.type.space:
        shape = _common_shape(core, src, dst)
    _ROUTES[op.source](core, op, _Move(src, dst, shape))


@simulates(TExtractOp)
def _extract(core: Core, op: TExtractOp) -> None:
    src, dst = core.tile(op.src), core.tile(op.dst)
    _ROUTES[op.source](core, op, _Move(src, dst, src.valid if op.is_split else dst.valid, src_at=_corner(core, op)))


@simulates(TInsertOp)
def _insert(core: Core, op: TInsertOp) -> None:
    """`tinsertMode` only cuts the same copy into several instructions."""
    src, dst = core.tile(op.src), core.tile(op.dst)
    _ROUTES[op.source](core, op, _Move(src, dst, src.valid, dst_at=_corner(core, op)))


def _corner(core: Core, op: WindowOp) -> Pair:
    return core.integer(op.indexRow), core.integer(op.indexCol)


def _common_shape(core: Core, src: TileRef, dst: TileRef) -> Pair:
    rows, cols = map(min, src.valid, dst.valid)
    if core.arch is Arch.A3 and all(tile.type.is_row_major and not tile.type.is_boxed for tile in (src, dst)):
        cols = min(round_up(cols, BLOCK_BYTES // src.type.element_bytes), src.type.cols, dst.type.cols)
    return rows, cols


def _on_partner(core: Core, tile: TileRef, kind: KernelKind, subblock: int = 0) -> TileRef:
    memory = core.launch.partner(core, kind, subblock).memory(tile.type.space)
    return TileRef(tile.type, memory, tile.address, tile.valid)


def _from_vec(core: Core, op: TileMoveOp, move: _Move) -> None:
    src, dst = move.src, move.dst
    if dst.type.space is Space.MAT:
        require_whole_bytes(dst.type)
        dst = _on_partner(core, dst, KernelKind.Cube)
        if (src.type.blayout, src.type.slayout) != (dst.type.blayout, dst.type.slayout):
            core.launch.warn(op, "has different layouts for src and dst, but from vec to mat the bytes keep src's")
            dst = dst.seen_as(dst.type._replace(blayout=src.type.blayout, slayout=src.type.slayout))
    copy_forwards(core, src, dst, move.shape, move.src_at, move.dst_at)


def _from_mat(core: Core, op: TileMoveOp, move: _Move) -> None:
    """These copies take whole boxes: all of dst's, or the valid ones of a compact dst."""
    src, dst, at = move.src, move.dst, move.src_at
    if core.arch is Arch.A5 and src.type.rows > 1:
        row, col = (first - first % size for first, size in zip(at, src.type.box, strict=True))
        if (row, col) != at:
            where = f"a box of {shape_text(src.type.box)}, so on a5 it reads from row {row}, column {col}"
            core.launch.warn(op, f"starts inside {where}")
        at = row, col
    is_compact = dst.type.compact is CompactMode.Normal
    wanted = map(round_up, dst.valid, dst.type.box) if is_compact else dst.type.shape
    # What a device reads past src's edge does no harm, as long as it is not valid in dst.
    rows, cols = (
        max(valid, min(size, whole, edge - first))
        for valid, size, whole, edge, first in zip(dst.valid, wanted, dst.type.shape, src.type.shape, at, strict=True)
    )
    values = core.read(src, (rows, cols), at)
    is_widened = src.type.element_bytes != dst.type.element_bytes
    core.write(dst, decode(values, src.type.dtype) if is_widened else values.view(numpy_dtype(dst.type.dtype)))


def _from_acc(core: Core, op: TileMoveOp, move: _Move) -> None:
    src, dst, kind = move.src, move.dst, move.src.type
    # a5's tmov goes by the valid rows, unless the type says that they are not all, or dst is cut into boxes.
    goes_by_valid = isinstance(op, TMovOp) and core.arch is Arch.A5 and kind.valid_rows is None and not dst.type.is_nz
    check_product_rows(core, src, is_compact=goes_by_valid)
    values = drain(core, op, dst.type.dtype, move.shape, move.src_at)
    if dst.type.space is Space.MAT:
        core.write(dst, values, move.dst_at)
        return
    mode = op.accToVecMode.data if op.accToVecMode else AccToVecMode.SingleModeVec0
    parts = {int(mode is AccToVecMode.SingleModeVec1): values}
    if op.is_split:
        parts = dict(enumerate(np.array_split(values, 2, axis=int(mode is AccToVecMode.DualModeSplitN))))
    for subblock, part in parts.items():
        core.write(_on_partner(core, dst, KernelKind.Vector, subblock), part, move.dst_at)


_ROUTES: dict[Space, Callable[[Core, TileMoveOp, _Move], None]] = {
    Space.VEC: _from_vec,
    Space.MAT: _from_mat,
    Space.ACC: _from_acc,
}


def _repack(core: Core, op: TMovOp, src: TileRef, dst: TileRef) -> None:
    """Exponents that lie end to end become boxes of 16 lines by 2 groups, which lie end to end too."""
    rows, cols = src.valid if op.groups_rows else dst.valid
    if not op.groups_rows:
        spare = round_up(rows, BOX_LINES) - rows
        core.store(src.pointer.moved(rows * cols).region((spare * cols,), (1,)), np.zeros((), np.uint8))
        rows += spare
    exponents = core.load(src.pointer.region((rows, cols), (cols, 1)), "ui8")
    lines = exponents.T if op.groups_rows else exponents
    boxes = lines.reshape(len(lines) // BOX_LINES, BOX_LINES, lines.shape[1] // SCALE_PAIR, SCALE_PAIR).swapaxes(1, 2)
    core.store(dst.pointer.region((boxes.size,), (1,)), boxes.ravel())
