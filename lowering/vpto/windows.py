"""Where the bytes of a window of a tile lie."""

from math import gcd
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.ir import SSAValue

from ptoas.dialects.pto.attributes import BLayout, SLayout
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.dtypes import COPYABLE, family
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch
from ptoas.dialects.pto.tile import Tile
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.operands import TileOperand

_DEEPEST = 8
_OTHER_BLAYOUT = {BLayout.RowMajor: BLayout.ColMajor, BLayout.ColMajor: BLayout.RowMajor}
_OTHER_SLAYOUT = {SLayout.RowMajor: SLayout.ColMajor, SLayout.ColMajor: SLayout.RowMajor}


def is_multiple(number: Int, unit: int) -> bool:
    """Whether it surely is."""
    return unit == 1 or (_factor(number.to(), _DEEPEST) if number.known is None else number.known) % unit == 0


def _factor(value: SSAValue, depth: int) -> int:
    """A number that divides the value."""
    if (known := constant_of(value)) is not None:
        return known
    op = value.owner
    if depth and isinstance(op, arith.MuliOp):
        return _factor(op.lhs, depth - 1) * _factor(op.rhs, depth - 1)
    if depth and isinstance(op, arith.AddiOp | arith.SubiOp | arith.MinSIOp | arith.MaxSIOp | arith.IndexCastOp):
        return gcd(*(_factor(operand, depth - 1) for operand in op.operands))
    if depth and isinstance(loop := op.parent_op(), scf.ForOp) and value is loop.body.block.args[0]:
        return gcd(_factor(loop.lb, depth - 1), _factor(loop.step, depth - 1))
    return 1


class Lines(NamedTuple):
    """Runs of `length` units, `pitch` bytes apart."""

    runs: Int
    pitch: int
    length: Int


class Window(NamedTuple):
    """`rows` x `cols` elements of a tile, from `row` and `col` on."""

    builder: Builder
    type: Tile
    address: Int
    """The tile's."""
    row: Int
    col: Int
    rows: Int
    cols: Int

    @classmethod
    def of(
        cls, tile: TileOperand, rows: Int | int, cols: Int | int, row: Int | int = 0, col: Int | int = 0
    ) -> "Window":
        # The library keeps a single row in order, whatever its boxes.
        kind = tile.type._replace(slayout=SLayout.NoneBox) if tile.type.rows == 1 else tile.type
        return cls(tile.builder, kind, tile.address, *map(tile.builder.index, (row, col, rows, cols)))

    @property
    def is_empty(self) -> bool:
        return any(size.known is not None and size.known <= 0 for size in (self.rows, self.cols))

    @property
    def word(self) -> str:
        """The type of the lanes in which the vector unit moves the elements."""
        dtype = self.type.dtype
        return dtype if family(dtype) in COPYABLE.on(Arch.A5) else f"i{8 * min(self.type.element_bytes, 4)}"

    @property
    def has_plain_rows(self) -> bool:
        return not self.type.is_boxed and self.type.byte_strides[1] == self.type.element_bytes

    def transposed(self) -> "Window":
        """The same bytes."""
        kind = self.type
        kind = kind._replace(
            rows=kind.cols,
            cols=kind.rows,
            blayout=_OTHER_BLAYOUT[kind.blayout],
            slayout=_OTHER_SLAYOUT.get(kind.slayout, kind.slayout),
        )
        return Window(self.builder, kind, self.address, self.col, self.row, self.cols, self.rows)

    def offset(self, row: Int | int = 0, col: Int | int = 0) -> Int:
        """The bytes from the tile's start to an element of the window."""
        kind, total = self.type, self.builder.index(0)
        (height, width), item = kind.box, kind.element_bytes
        in_box = (width * item, item) if kind.slayout is SLayout.RowMajor else (item, height * item)
        axes = zip((self.row + row, self.col + col), kind.box, in_box, kind.byte_strides, strict=True)
        for index, box, inside, across in axes:
            if inside == across or is_multiple(index, box):
                total += index * across
            else:
                total += index // box * (box * across) + index % box * inside
        return total

    def pointer(self, dtype: str, row: Int | int = 0, col: Int | int = 0) -> SSAValue:
        return self.builder.pointer(self.address + self.offset(row, col), dtype, self.type.space)

    @property
    def starts_block(self) -> bool:
        """An address that is known only at run time is taken to, as every op of the library demands."""
        return is_multiple(self.offset() + (self.address.known or 0), BLOCK_BYTES)

    def lines(self, unit: int) -> Lines:
        """For a window that `starts_lines`: its bytes, rounded up to whole boxes and to units of so many bytes."""
        if not self.type.is_row_major:
            return self.transposed().lines(unit)
        (height, width), (down, along) = self.type.box, self.type.byte_strides
        cols = self.cols.in_units_of(width) * width if self.type.slayout is SLayout.RowMajor else self.cols
        length = (cols * along).in_units_of(unit) if along % unit else cols * (along // unit)
        return Lines(self.rows.in_units_of(height), height * down, length)

    @property
    def starts_lines(self) -> bool:
        return self._fits_lines(self.row, self.col)

    @property
    def is_lines(self) -> bool:
        """Whether `lines` are exactly the window."""
        return self.starts_lines and self._fits_lines(self.rows, self.cols)

    def _fits_lines(self, rows: Int, cols: Int) -> bool:
        """Where a box's own lines run across the tile's, a line can be cut anywhere."""
        height, width = self.type.box
        if self.type.is_nz:
            height = 1
        elif self.type.is_row_major and self.type.slayout is SLayout.ColMajor:
            width = 1
        return is_multiple(rows, height) and is_multiple(cols, width)
