"""How many lines the strips of left, right and acc hold.

The cube knows only m, k and n, so a load into left or right, and a product, pack their dst by its valid lines. That
holds until the next write, even if the valid shape changes. So a reader has to go by the op that wrote its tile.
"""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.allocations import AllocTileOp
from ptoas.dialects.pto.attributes import CompactMode
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.fixpipe import FixpipeOp, TileMoveOp
from ptoas.dialects.pto.matmul import MatmulOp
from ptoas.dialects.pto.target import Space, round_up
from ptoas.dialects.pto.tile import BOX_LINES
from ptoas.dialects.pto.types import TileBufType, tile_of
from ptoas.lowering.analysis.byte_sets import Footprint
from ptoas.lowering.analysis.footprints import Footprints

Lines = int | SSAValue
"""A number is rounded up to whole boxes."""


class _Use(NamedTuple):
    op: Operation
    tile: SSAValue
    lines: Lines


def product_rows(ctx: Context, function: FuncOp, footprints: Footprints) -> dict[Operation, Lines]:
    """For each copy out of acc whose product is found, its rows. Warns where a reader cannot follow the writer."""
    packing = _Packing(ctx, footprints)
    found: dict[Operation, Lines] = {}
    for op in function.walk():
        if isinstance(op, MatmulOp):
            packing.check_product(op)
        elif isinstance(op, FixpipeOp) and _is_in(op.operands[0], Space.ACC) and (rows := packing.rows_for(op)):
            found[op] = rows
    return found


def _is_in(value: SSAValue | None, *spaces: Space) -> bool:
    return value is not None and isinstance(value.type, TileBufType) and tile_of(value).space in spaces


def _valid_lines(tile: SSAValue) -> Lines:
    alloc, kind = tile.owner, tile_of(tile)
    assert isinstance(alloc, AllocTileOp)
    axis = int(kind.space is Space.RIGHT)
    lines = (alloc.valid_row, alloc.valid_col)[axis] or kind.valid_shape[axis] or 0
    if kind.shape[axis] <= BOX_LINES and lines != 0:
        return BOX_LINES
    known = lines if isinstance(lines, int) else constant_of(lines)
    return lines if known is None else round_up(known, BOX_LINES)


def _write_of(op: Operation) -> _Use | None:
    if isinstance(op, MatmulOp) and (lhs := op.operand("lhs")) and (dst := op.operand("dst")):
        return _Use(op, dst, BOX_LINES if op.ONE_ROW else _valid_lines(lhs))
    if isinstance(op, TileMoveOp) and (dst := op.operand("dst")) and _is_in(dst, Space.LEFT, Space.RIGHT):
        return _Use(op, dst, _valid_lines(dst))
    return None


def _ops_before(op: Operation) -> Iterator[Operation]:
    """The nearest first, out to the function's start."""
    at: Operation | None = op
    while at is not None and not isinstance(at, FuncOp):
        if at.prev_op is not None:
            yield at.prev_op
        at = at.prev_op or at.parent_op()


class _Packing:
    def __init__(self, ctx: Context, footprints: Footprints) -> None:
        self._ctx, self._footprints = ctx, footprints
        self._answers: dict[tuple[Operation, tuple[Footprint, ...]], list[_Use]] = {}

    def check_product(self, op: MatmulOp) -> None:
        product = _write_of(op)
        assert product is not None
        for name in ("lhs", "rhs", "acc_in"):
            if tile := op.operand(name):
                read = _Use(op, tile, _valid_lines(tile) if name == "rhs" else product.lines)
                self._check(name, read, self._writes_before(op, tile))

    def rows_for(self, op: Operation) -> Lines | None:
        tile = op.operands[0]
        if not (writes := self._writes_before(op, tile)):
            return None
        rows = writes[0].lines
        is_at_hand = isinstance(rows, int) or _is_visible(rows, op)
        is_same_tile = self._footprints.start_alike(writes[0].tile, tile) or self._is_window(tile, writes[0])
        read = _Use(op, tile, rows if is_at_hand and is_same_tile else _valid_lines(tile))
        self._check("src", read, writes)
        return read.lines

    def _writes_before(self, op: Operation, tile: SSAValue) -> list[_Use]:
        """Those in the nearest op that has any."""
        of, places = self._footprints.of, tuple(self._footprints.of(tile))
        writes: list[_Use] = []
        for earlier in _ops_before(op):
            writes = [
                write
                for write in map(_write_of, earlier.walk())
                if write and write.lines != 0
                if any(one.may_overlap(other) for one in of(write.tile) for other in places)
            ]
            # An earlier reader of the same bytes has gone the rest of the way.
            if writes or (earlier, places) in self._answers:
                writes = writes or self._answers[earlier, places]
                break
        self._answers[op, places] = writes
        return writes

    def _is_window(self, tile: SSAValue, write: _Use) -> bool:
        return self._footprints.surely_start_apart(write.tile, tile)

    def _check(self, name: str, read: _Use, writes: list[_Use]) -> None:
        kind = tile_of(read.tile)
        axis = int(kind.space is Space.RIGHT)
        if read.lines == 0 or kind.rows == 1 or kind.shape[1 - axis] <= kind.box[1 - axis]:
            return
        for write in writes:
            # A window's address is worked out from the whole shape.
            wanted = round_up(kind.shape[axis], BOX_LINES) if self._is_window(read.tile, write) else read.lines
            is_known = isinstance(write.lines, int) and isinstance(wanted, int)
            is_promised = kind.compact is CompactMode.Normal and not is_known
            if not is_promised and not (self._equal(write.lines, wanted) and self._equal(write.lines, read.lines)):
                lines = ("rows", "columns")[axis]
                message = (
                    f"'{read.op.name}' op {'takes' if is_known else 'may take'} {name} to have other {lines} than "
                    f"'{write.op.name}' packed it by, which gives wrong values in VPTO; use the same valid {lines} "
                    "for both, and no subview"
                )
                report(self._ctx, about(read.op, "warning", message, about(write.op, "note", "it is written here")))
                return

    def _equal(self, first: Lines, second: Lines) -> bool:
        if isinstance(first, int) or isinstance(second, int):
            return first == second
        return self._footprints.values.of(first) == self._footprints.values.of(second)


def _is_visible(value: SSAValue, op: Operation) -> bool:
    """For a value that is defined earlier than the op."""
    block = value.owner.parent if isinstance(value.owner, Operation) else value.owner
    return block is not None and block.is_ancestor(op)
