"""Ops that compute each register of dst from the same place in their inputs. They share one loop, and can be fused."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from enum import Enum, auto
from typing import Any, NamedTuple, TypeVar

from xdsl.ir import Operation, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import BLOCK_BYTES
from ptoas.dialects.pto.types import TileBufType
from ptoas.dialects.vpto.types import MaskType, VRegType, lanes_of, vreg_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.operands import TileOperand, tile_operand
from ptoas.lowering.vpto.scalar_casts import as_element

OpT = TypeVar("OpT", bound=PTOOp)

# By the bytes of an element and of a lane.
_UNPACKING = {(1, 2): "UNPK_B8", (2, 4): "UNPK_B16", (1, 4): "UNPK4"}
_PACKING = {(1, 2): "PK_B16", (2, 4): "PK_B32", (1, 4): "PK4_B32"}


class Run(Enum):
    """Which elements the lanes of one register hold."""

    ACROSS = auto()
    """Some of one row."""
    DOWN = auto()
    """Some of one column."""
    FLAT = auto()
    """Neighbours in memory. `col` counts from the tile's start, and `row` is 0."""


class Needs(Enum):
    """What a formula asks about its place, which decides the order of the loops."""

    NOTHING = auto()
    COLUMN = auto()
    """It may ask for the row too, but more of its values depend on the column alone."""
    ROW = auto()


class Lanes:
    """One register's worth of dst, from `row` and `col` on. A formula reaches memory only through this."""

    def __init__(self, builder: Builder, dtype: str, run: Run, row: Int, col: Int, count: Int) -> None:
        self.builder, self.dtype, self.run, self.row, self.col = builder, dtype, run, row, col
        self.count = count
        """How many lanes are valid. It may be more than a register has."""
        self.mask = self.first(count)

    def first(self, count: Int) -> SSAValue:
        """A mask of so many lanes."""
        return registers.first_lanes(self.builder, count, self.dtype)

    def under(self, mask: SSAValue) -> "Lanes":
        """The same place, for instructions with another mask."""
        lanes = copy(self)
        lanes.mask = mask
        return lanes

    def of(self, value: SSAValue) -> SSAValue:
        """The tile's elements at this place. One that is narrower than a lane is in the lane's low bytes."""
        tile = tile_operand(self.builder, value)
        offset, step = self._place_in(tile)
        if step != 1:
            return self._gathered(tile, offset, step)
        if (unpacking := self._distribution(tile, _UNPACKING)) or self._is_aligned(tile):
            return registers.load(self.builder, tile.pointer(), offset, unpacking)
        return registers.load_unaligned(self.builder, self.builder.moved(tile.pointer(), offset))

    def of_first_row(self, value: SSAValue) -> SSAValue:
        """The elements of these columns in the tile's first row."""
        assert self.run is Run.ACROSS
        lanes = copy(self)
        lanes.row = self.builder.index(0)
        return lanes.of(value)

    def of_first_column(self, value: SSAValue) -> SSAValue:
        """The first element of this row of the tile, in every lane."""
        assert self.run is Run.ACROSS
        tile = tile_operand(self.builder, value)
        offset = self.row * element_strides(tile)[0]
        return registers.load(self.builder, tile.pointer(), offset, f"BRC_B{8 * tile.type.element_bytes}")

    def of_bits(self, value: SSAValue) -> SSAValue:
        """The mask that a tile with a bit for each element has for this place."""
        assert self.run is Run.ACROSS
        builder, tile, count = self.builder, tile_operand(self.builder, value), lanes_of(self.dtype)
        at_once = max(count, lanes_of("i16"))
        offset = self.row * mask_pitch(tile) + self.col // at_once * (at_once // 8)
        kind, dist = MaskType.of(self.dtype), "NORM" if count == lanes_of("i8") else "US"
        bits = builder.value("plds", tile.pointer(), offset.to(), result=kind, dist=dist)
        if count == at_once:
            return bits
        lower, higher = (builder.value("punpack", bits, part=part) for part in ("LOWER", "HIGHER"))
        if (start := self.col % at_once).known is not None:
            return higher if start.known else lower
        return builder.value("psel", higher, lower, self.first(start))

    def store(self, register: SSAValue, value: SSAValue) -> None:
        """The inverse of `of`, for the loop around a formula."""
        tile = tile_operand(self.builder, value)
        offset, step = self._place_in(tile)
        if step != 1:
            raise op_error(self.builder.origin, "writes tiles of different layouts, which VPTO does not support")
        if (packing := self._distribution(tile, _PACKING)) or self._is_aligned(tile):
            registers.store(self.builder, register, tile.pointer(), offset, self.mask, packing)
        else:
            registers.store_unaligned(self.builder, register, self.builder.moved(tile.pointer(), offset), self.count)

    def apply(self, name: str, *operands: SSAValue | float) -> SSAValue:
        """An instruction that takes the mask last, and gives a register like its first operand."""
        return self.builder.value(name, *self._with_scalars(operands), self.mask)

    def compare(self, lhs: SSAValue, mode: str, rhs: SSAValue | float) -> SSAValue:
        lhs, rhs = self._with_scalars((lhs, rhs))
        name = "vcmp" if isinstance(rhs.type, VRegType) else "vcmps"
        return self.builder.value(name, lhs, rhs, self.mask, result=self.mask.type, cmp_mode=mode)

    def select(self, condition: SSAValue, chosen: SSAValue, other: SSAValue) -> SSAValue:
        return self.builder.value("vsel", chosen, other, condition)

    def broadcast(self, scalar: SSAValue | float, like: SSAValue | None = None) -> SSAValue:
        """In lanes of dst's type, or of another register's."""
        return registers.broadcast(self.builder, scalar, vreg_of(like).dtype if like else self.dtype)

    def viewed(self, register: SSAValue, dtype: str) -> SSAValue:
        return registers.viewed(self.builder, register, dtype)

    def _with_scalars(self, operands: Sequence[SSAValue | float]) -> Iterator[SSAValue]:
        """A number gets the type of the first operand's lanes."""
        first = operands[0]
        assert isinstance(first, SSAValue)
        for operand in operands:
            yield operand if isinstance(operand, SSAValue) else as_element(self.builder, operand, vreg_of(first).dtype)

    def _place_in(self, tile: TileOperand) -> tuple[Int, int]:
        """In elements: where the first lane is, and how far it is to the next."""
        if self.run is Run.FLAT:
            return self.col, 1
        down, across = element_strides(tile)
        return self.row * down + self.col * across, down if self.run is Run.DOWN else across

    def _is_aligned(self, tile: TileOperand) -> bool:
        """An address that is not known is taken to be, as the library takes it."""
        line = self.col if self.run is Run.DOWN else self.row
        steps = tile.pitch * tile.type.element_bytes * (1 if line.known is None else line.known)
        return (tile.address.known or 0) % BLOCK_BYTES == steps % BLOCK_BYTES == 0

    def _distribution(self, tile: TileOperand, table: dict[tuple[int, int], str]) -> str | None:
        dist = table.get((tile.type.element_bytes, DTYPE_BYTES[self.dtype]))
        if dist and not self._is_aligned(tile):
            raise op_error(
                self.builder.origin, f"mixes element sizes, so VPTO needs its rows {BLOCK_BYTES}-byte aligned"
            )
        return dist

    def _gathered(self, tile: TileOperand, offset: Int, step: int) -> SSAValue:
        size = tile.type.element_bytes
        if size == 1 or size != DTYPE_BYTES[self.dtype] or step * (lanes_of(self.dtype) - 1) >> 8 * size:
            raise op_error(self.builder.origin, f"mixes layouts, which VPTO cannot do for this tile of {tile.dtype}")
        offsets = self.apply("vmuls", registers.counting(self.builder, 0, f"ui{8 * size}"), step)
        start = self.builder.moved(tile.pointer(), offset)
        return self.builder.value("vgather2", start, offsets, self.mask, result=VRegType.of(tile.dtype))


def element_strides(tile: TileOperand) -> tuple[int, int]:
    """From one row to the next, and from one column to the next."""
    if tile.type.is_boxed:
        raise op_error(tile.builder.origin, "takes boxed tiles in VPTO only if all are alike and wholly valid")
    return (tile.pitch, 1) if tile.type.is_row_major else (1, tile.pitch)


def mask_pitch(tile: TileOperand) -> int:
    """In bytes, of a tile of bits."""
    pitch = tile.pitch * tile.type.element_bytes
    is_aligned = (tile.address.known or 0) % BLOCK_BYTES == 0 and (tile.type.rows == 1 or pitch % BLOCK_BYTES == 0)
    if not tile.type.is_row_major or tile.type.is_boxed or not is_aligned:
        raise op_error(tile.builder.origin, f"needs a row_major mask with {BLOCK_BYTES}-byte aligned rows in VPTO")
    return pitch


def elements_left(builder: Builder, length: Int, start: Int, at_once: int) -> Int:
    """A constant if each step of a loop, of `at_once` elements, is full."""
    is_whole = length.known is not None and length.known % at_once == 0
    return builder.index(at_once) if is_whole else length - start


@contextmanager
def along_lines(
    builder: Builder, dtype: str, run: Run, lines: tuple[Int | int, Int | int], length: Int, needs: Needs
) -> Iterator[Lanes]:
    """The loops over the first `length` elements of a range of rows, or of columns if `run` is DOWN."""
    over_lines, along = builder.loop(lines[1], start=lines[0]), builder.loop(length, lanes_of(dtype))
    # With the lines innermost, the mask does not change in the inner loop.
    first, second = (over_lines, along) if needs is Needs.ROW else (along, over_lines)
    with first as outer, second as inner:
        line, start = (outer.counter, inner.counter) if needs is Needs.ROW else (inner.counter, outer.counter)
        row, col = (start, line) if run is Run.DOWN else (line, start)
        yield Lanes(builder, dtype, run, row, col, elements_left(builder, length, start, lanes_of(dtype)))


def is_one_stretch(dst: TileOperand, tiles: Sequence[TileOperand]) -> bool:
    """Whether dst's valid region has no gaps in memory, and each element has the same offset in all the tiles."""
    layouts = {(tile.type.blayout, tile.type.slayout, tile.type.box, tile.pitch) for tile in (dst, *tiles)}
    if dst.type.is_boxed:
        return len(layouts) == 1 and (dst.rows * dst.cols * dst.type.element_bytes).known == dst.type.size_bytes
    return len(layouts) == 1 and (dst.cols if dst.type.is_row_major else dst.rows).known == dst.pitch


def over_valid_region(
    dst: TileOperand, tiles: Sequence[TileOperand], needs: Needs, dtype: str | None = None
) -> AbstractContextManager[Lanes]:
    """The loops over dst, as few as these other tiles allow. The lanes are of `dtype`, by default dst's."""
    builder, dtype = dst.builder, dtype or dst.dtype
    if needs is Needs.NOTHING and is_one_stretch(dst, tiles):
        return along_lines(builder, dtype, Run.FLAT, (0, 1), dst.rows * dst.cols, needs)
    if dst.type.is_row_major:
        return along_lines(builder, dtype, Run.ACROSS, (0, dst.rows), dst.cols, needs)
    return along_lines(builder, dtype, Run.DOWN, (0, dst.cols), dst.rows, needs)


Formula = Callable[[Lanes, OpT], SSAValue]
"""Gives the register to store in dst."""


class Lanewise(NamedTuple):
    formula: Formula[Any]
    needs: Needs


FORMULAS: dict[type[Operation], Lanewise] = {}


def lanewise(*op_types: type[OpT], needs: Needs = Needs.NOTHING) -> Callable[[Formula[OpT]], Formula[OpT]]:
    def register(formula: Formula[OpT]) -> Formula[OpT]:
        FORMULAS.update(dict.fromkeys(op_types, Lanewise(formula, needs)))
        expands(*op_types)(lambda builder, op: expand_lanewise(builder, op, formula, needs))
        return formula

    return register


def expand_lanewise(builder: Builder, op: OpT, formula: Formula[OpT], needs: Needs = Needs.NOTHING) -> None:
    dst = op.operand("dst") or op.operands[-1]
    sources = (value for name in op.READS if (value := op.operand(name)) and isinstance(value.type, TileBufType))
    tiles = [tile_operand(builder, value) for value in sources]
    with hoisting_scope(builder), over_valid_region(tile_operand(builder, dst), tiles, needs) as lanes:
        lanes.store(formula(lanes, op), dst)
