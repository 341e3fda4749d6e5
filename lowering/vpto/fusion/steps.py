"""The ops that can be a part of a chain, and exactly which elements each reads and writes."""

from collections.abc import Hashable
from enum import Enum, auto
from typing import Any, NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.convert import TCvtOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.reduce import RowReduceOp
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.types import TileBufType, element_dtype, tile_of
from ptoas.dialects.vpto.types import VRegType, lanes_of
from ptoas.lowering.analysis.byte_sets import Footprint, strided
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.live_bytes import Effects, Extent, extent_of
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.lanewise import FORMULAS, Formula, Lanes, Needs, Run, element_strides, is_one_stretch
from ptoas.lowering.vpto.operands import TileOperand, tile_operand
from ptoas.lowering.vpto.ops.convert import conversion_in_lanes
from ptoas.lowering.vpto.ops.row_folds import ROW_FOLDS, Fold, fits_register

_MOST_REGISTERS_OF_A_HELD_ROW = 8


class Pattern(Enum):
    """Which elements of a tile go with one register of the chain."""

    SAME_PLACE = auto()
    FIRST_COLUMN = auto()
    OTHER = auto()


class Part(NamedTuple):
    """The elements of one tile that an op reads or writes."""

    tile: SSAValue
    pattern: Pattern
    place: Footprint
    name: Hashable
    """Parts of one name have the same bytes for each register."""
    extent: Extent

    def clashes_with(self, other: "Part") -> bool:
        """Whether they may share a byte that belongs to different registers or lanes."""
        return self.name != other.name and self.may_overlap(other)

    def trails(self, other: "Part") -> bool:
        """Whether it is a narrower copy of the other, in place. Each element then lies over earlier ones."""
        mine, theirs = tile_of(self.tile), tile_of(other.tile)
        is_alike = (mine.shape, mine.blayout, self.place.start) == (theirs.shape, theirs.blayout, other.place.start)
        is_lanewise = self.pattern is other.pattern is Pattern.SAME_PLACE
        return is_alike and is_lanewise and mine.element_bytes < theirs.element_bytes

    def may_overlap(self, other: "Part") -> bool:
        return bool(self.extent.may & other.extent.may) and self.place.may_overlap(other.place)


class Step(NamedTuple):
    op: PTOOp
    dtype: str
    """Of its lanes."""
    formula: Formula[Any]
    fold: Fold | None
    """For a reduction, what it does with the registers that the formula gives."""
    needs: Needs
    over: SSAValue
    """The tile whose valid region it goes over."""
    shape: Hashable
    is_packed: bool
    """Whether it has several short rows in each register, which a loop over rows would not."""
    can_hold_row: bool
    """Whether a whole row fits a few registers."""
    reads: tuple[Part, ...]
    write: Part

    @property
    def effects(self) -> Effects:
        return Effects([each.extent for each in self.reads], [self.write.extent])


class _Probe(Lanes):
    """Notes what a formula reads."""

    def __init__(self, builder: Builder, dtype: str) -> None:
        zero = builder.index(0)
        super().__init__(builder, dtype, Run.ACROSS, zero, zero, builder.index(1))
        self._reads: dict[tuple[SSAValue, Pattern], None] = {}

    def reads_of(self, op: PTOOp, formula: Formula[Any]) -> list[tuple[SSAValue, Pattern]]:
        formula(self, op)
        return list(self._reads)

    def _note(self, value: SSAValue, pattern: Pattern) -> SSAValue:
        self._reads[value, pattern] = None
        return Block(arg_types=[VRegType.of(element_dtype(value))]).args[0]

    def of(self, value: SSAValue) -> SSAValue:
        return self._note(value, Pattern.SAME_PLACE)

    def of_first_column(self, value: SSAValue) -> SSAValue:
        return self._note(value, Pattern.FIRST_COLUMN)

    def of_first_row(self, value: SSAValue) -> SSAValue:
        return self._note(value, Pattern.OTHER)

    def of_bits(self, value: SSAValue) -> SSAValue:
        self._note(value, Pattern.OTHER)
        return self.mask


def step_of(builder: Builder, op: Operation, footprints: Footprints) -> Step | None:
    """None also for an op that cannot be expanded, which its own expansion will say."""
    if not (type(op) in FORMULAS or type(op) in ROW_FOLDS or isinstance(op, TCvtOp)) or not isinstance(op, PTOOp):
        return None
    tiles = [tile_of(value) for value in op.operands if isinstance(value.type, TileBufType)]
    if any(tile.space is not Space.VEC or tile.is_boxed for tile in tiles):
        return None
    builder.stand_before(op)
    scratch = Block()
    try:
        with builder.inside(scratch):
            step = _step(builder, op, footprints)
    except CompileError:
        step = None
    scratch.drop_all_references()
    # What such an op gives depends on the order of its own loops, unless it is a conversion, which picks a safe one.
    is_unordered = step and not isinstance(op, TCvtOp) and any(map(step.write.clashes_with, step.reads))
    return None if is_unordered else step


def _step(builder: Builder, op: PTOOp, footprints: Footprints) -> Step | None:
    over = dst = op.operand("dst") or op.operands[-1]
    formula: Formula[Any]
    dtype, fold, needs = element_dtype(dst), None, Needs.NOTHING
    if isinstance(op, TCvtOp):
        if (conversion := conversion_in_lanes(builder, op)) is None:
            return None
        dtype, formula = conversion
    elif isinstance(op, RowReduceOp):
        over, formula, fold, needs = op.src, _source, ROW_FOLDS[type(op)], Needs.ROW
    else:
        formula, needs = FORMULAS[type(op)]

    region = _Region(tile_operand(builder, over), footprints)
    tile, width = region.tile, lanes_of(dtype)
    reads = tuple(region.part(value, pattern) for value, pattern in _Probe(builder, dtype).reads_of(op, formula))
    write = region.part(dst, Pattern.FIRST_COLUMN if fold else Pattern.SAME_PLACE)
    if fold and not tile.cols.known:
        write = write._replace(extent=Extent(write.extent.may))  # A row of no elements has no fold.
    lines = tile.rows if tile.type.is_row_major else tile.cols
    is_packed = needs is Needs.NOTHING and 2 * tile.pitch <= width and lines.known != 1
    is_packed = is_packed and is_one_stretch(tile, [tile_operand(builder, each.tile) for each in reads])
    can_hold_row = fits_register(tile) or 0 < (tile.cols.known or 0) <= _MOST_REGISTERS_OF_A_HELD_ROW * width
    shape = (region.rows, region.cols, tile.type.is_row_major, DTYPE_BYTES[dtype])
    return Step(op, dtype, formula, fold, needs, over, shape, is_packed, can_hold_row, reads, write)


def _source(lanes: Lanes, op: RowReduceOp) -> SSAValue:
    return lanes.of(op.src)


class _Region:
    """The valid region that an op goes over."""

    def __init__(self, tile: TileOperand, footprints: Footprints) -> None:
        self.tile, self._footprints = tile, footprints
        self.rows, self.cols = self._name(tile.rows), self._name(tile.cols)

    def _name(self, size: Int) -> Hashable:
        return self._footprints.values.of(size.to()) if size.known is None else size.known

    def part(self, value: SSAValue, pattern: Pattern) -> Part:
        tile, address = tile_operand(self.tile.builder, value), self._footprints.address(value)
        assert address is not None
        if pattern is Pattern.OTHER:
            place = address._replace(length=tile.type.size_bytes)
            return Part(value, pattern, place, (value, pattern), extent_of(place))
        size, (down, across) = tile.type.element_bytes, element_strides(tile)
        axes = [(self.rows, self.tile.type.rows, down * size), (self.cols, self.tile.type.cols, across * size)]
        axes = [axis for axis in (axes if pattern is Pattern.SAME_PLACE else axes[:1]) if axis[0] != 1]
        counts = [(max(count, 1) if isinstance(count, int) else most, pitch) for count, most, pitch in axes]
        name = (pattern, address.start, size, *((count, pitch) for count, _, pitch in axes))
        place, is_exact = strided(address, size, counts), all(isinstance(n, int) and n > 0 for n, _, _ in axes)
        return Part(value, pattern, place, name, extent_of(place, is_exact=is_exact, name=name))
