"""Ops that declare tiles, and give them addresses."""

from collections.abc import Iterator
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    operand_def,
    opt_operand_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import CompactMode
from ptoas.dialects.pto.base import SEGMENTED, PTOOp, constant_of
from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Space, alignment, round_up
from ptoas.dialects.pto.tile import Tile, shape_text
from ptoas.dialects.pto.types import MultiTileBufType, TileBufType, tile_of
from ptoas.dialects.pto.views import INDEX

VALID_NAMES = ("valid_row", "valid_col")

REINTERPRETS = "pto.reinterprets"
"""Marks a declaration that stands for another tile's bytes in a new shape, which need not be one that can be stored."""


def check_valid_operands(op: PTOOp, tile: Tile) -> None:
    """Constant valid sizes lie within the tile."""
    for name, room in zip(VALID_NAMES, tile.shape, strict=True):
        if (size := constant_of(op.operand(name))) is not None:
            rules.require(0 <= size <= room, f"expects {name} to be 0 to {room}, not {size}")


def layout_fault(tile: Tile) -> str | None:
    if not tile.is_boxed:
        line, length = ("row", tile.cols) if tile.is_row_major else ("column", tile.rows)
        size = length * tile.element_bytes
        # Upstream takes 16 pairs of 4-bit floats for a whole line.
        unit = BLOCK_BYTES // 2 if family(tile.dtype) == "f4" else BLOCK_BYTES
        if not size % unit:
            return None
        enough = round_up(size, unit) // tile.element_bytes
        padded = (tile.rows, enough) if tile.is_row_major else (enough, tile.cols)
        return f"expects each {line} to be a multiple of {unit} bytes, not {size}; {_padding(tile, padded)}"
    box_rows, box_cols = tile.box
    rows_are_free = tile.space is Space.VEC or tile.rows == 1 or tile.space is Space.SCALING
    if tile.cols % box_cols or (tile.rows % box_rows and not rows_are_free):
        padded = (tile.rows if rows_are_free else round_up(tile.rows, box_rows), round_up(tile.cols, box_cols))
        boxes = f"whole boxes of {shape_text(tile.box)}"
        return f"expects the shape {shape_text(tile.shape)} to be {boxes}; {_padding(tile, padded)}"
    return None


def _padding(tile: Tile, shape: tuple[int, int]) -> str:
    return f"allocate {shape_text(shape)} with the valid shape {shape_text(tile.valid_shape)}"


class AllocOp(PTOOp):
    addr = opt_operand_def(i64)
    valid_row = opt_operand_def(IndexType)
    valid_col = opt_operand_def(IndexType)
    irdl_options = SEGMENTED
    ONLY_YIELDS: ClassVar[bool] = True
    OPERAND_TYPES: ClassVar[dict[str, Attribute]] = {"addr": i64, "valid_row": INDEX, "valid_col": INDEX}

    @property
    def tile(self) -> Tile:
        return tile_of(self.results[0])

    @property
    def slots(self) -> int:
        declared = self.results[0].type
        return declared.data.slots if isinstance(declared, MultiTileBufType) else 1

    @property
    def size_bytes(self) -> int:
        return (self.slots - 1) * slot_stride(self.tile) + self.tile.size_bytes

    def place(self, address: SSAValue) -> None:
        self.set_operands(self.named_operands() | {"addr": address})

    def check(self, arch: Arch) -> None:
        tile = self.tile
        if REINTERPRETS not in self.attributes and (fault := layout_fault(tile)):
            raise VerifyException(fault)
        for name, size in zip(VALID_NAMES, tile.valid_shape, strict=True):
            if size is None:
                rules.require(self.operand(name), f"needs a {name} operand, because the type has '?' for it")
            else:
                rules.require(not self.operand(name), f"takes no {name} operand, because the type fixes it at {size}")
        check_valid_operands(self, tile)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = {}
        for name, operand_type in cls.OPERAND_TYPES.items():
            if parser.parse_optional_keyword(name):
                parser.parse_punctuation("=")
                operands[name] = parser.parse_operand(operand_type)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.make(operands, [parser.parse_type()], attributes)

    def print(self, printer: Printer) -> None:
        for name in self.OPERAND_TYPES:
            if value := self.operand(name):
                printer.print_string(f" {name} = ")
                printer.print_ssa_value(value)
        self.print_attributes(printer)
        printer.print_string(" : ")
        printer.print_attribute(self.results[0].type)


def slot_stride(tile: Tile) -> int:
    return round_up(tile.size_bytes, alignment(tile.space))


class AllocTileOp(AllocOp):
    """Declares a tile, at a byte address of its memory, with the valid sizes that its type leaves open."""

    name = "pto.alloc_tile"
    result = result_def(TileBufType)


class AllocMultiTileOp(AllocOp):
    """Declares `count` slots for one type of tile, one after the other from the address on."""

    name = "pto.alloc_multi_tile"
    result = result_def(MultiTileBufType)
    UNSUPPORTED_ATTRIBUTES: ClassVar = ("pto.multi_buffer_addrs",)

    def check(self, arch: Arch) -> None:
        super().check(arch)
        rules.require(self.tile.compact is not CompactMode.RowPlusOne, "cannot have slots with row_plus_one compaction")


class MultiTileGetOp(PTOOp):
    """The tile in one slot of a multi-buffer."""

    name = "pto.multi_tile_get"
    source = operand_def(MultiTileBufType)
    slot = operand_def(IndexType)
    result = result_def(TileBufType)
    traits = traits_def(Pure())
    DERIVES: ClassVar = True
    SYNTAX: ClassVar = "$source `[` $slot `]` attr-dict `:` type($source) `->` type($result)"

    @property
    def allocation(self) -> AllocMultiTileOp:
        assert isinstance(self.source.owner, AllocMultiTileOp)
        return self.source.owner

    def check(self, arch: Arch) -> None:
        is_direct = isinstance(self.source.owner, AllocMultiTileOp)
        rules.require(is_direct, "expects its source to come straight from pto.alloc_multi_tile")
        expected = TileBufType(self.allocation.tile)
        rules.require(self.result.type == expected, f"expects the result to have the slots' type, {expected}")
        slot, count = constant_of(self.slot) or 0, self.allocation.slots
        rules.require(0 <= slot < count, f"has the constant slot {slot}, which is out of range for count={count}")


class TAssignOp(PTOOp):
    """Moves a tile to another address from here on. The result is the same tile."""

    name = "pto.tassign"
    tile = operand_def(TileBufType)
    addr = operand_def(i64)
    result = result_def(TileBufType)
    DERIVES: ClassVar = True
    BINDS: ClassVar = ("tile",)
    SYNTAX: ClassVar = "$tile `,` $addr attr-dict `:` type($tile) `->` type($result)"

    def check(self, arch: Arch) -> None:
        rules.require(self.tile.type == self.result.type, "expects the result to have the tile's type")


class DeclareTileOp(PTOOp):
    """Declares a tile that gets its address from `pto.tpop` or `pto.tassign`."""

    name = "pto.declare_tile"
    result = result_def(TileBufType)
    SYNTAX: ClassVar = "attr-dict `->` type($result)"
    ONLY_YIELDS: ClassVar = True

    def doubts(self, arch: Arch) -> Iterator[str]:
        if fault := layout_fault(tile_of(self.result)):
            yield fault
