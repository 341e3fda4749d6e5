"""Ops that declare tiles, and that see one tile's bytes as another."""

from collections.abc import Iterator
from functools import lru_cache
from typing import ClassVar, NamedTuple, Self

from xdsl.dialects.builtin import I64, ArrayAttr, IndexType, IntegerAttr, i64
from xdsl.ir import Attribute, SSAValue, Use
from xdsl.irdl import (
    operand_def,
    opt_operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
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
from ptoas.dialects.pto.types import MultiTileBufType, Pointer, PtrType, TileBufType, tile_of
from ptoas.dialects.pto.views import INDEX, parse_index_list, print_index_list

_VALID_NAMES = ("valid_row", "valid_col")


def check_valid_operands(op: PTOOp, tile: Tile) -> None:
    """Constant valid sizes lie within the tile."""
    for name, room in zip(_VALID_NAMES, tile.shape, strict=True):
        if (size := constant_of(op.operand(name))) is not None:
            rules.require(0 <= size <= room, f"expects {name} to be 0 to {room}, not {size}")


def _layout_fault(tile: Tile) -> str | None:
    if not tile.is_boxed:
        line, length = ("row", tile.cols) if tile.is_row_major else ("column", tile.rows)
        size = length * tile.element_bytes
        # Upstream takes 16 pairs of 4-bit floats for a whole line.
        unit = BLOCK_BYTES // 2 if family(tile.dtype) == "f4" else BLOCK_BYTES
        return f"expects each {line} to be a multiple of {unit} bytes, not {size}" if size % unit else None
    box_rows, box_cols = tile.box
    rows_are_free = tile.space is Space.VEC or tile.rows == 1 or tile.space is Space.SCALING
    if tile.cols % box_cols or (tile.rows % box_rows and not rows_are_free):
        return f"expects the shape {shape_text(tile.shape)} to be whole boxes of {shape_text(tile.box)}"
    return None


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
        if fault := _layout_fault(tile):
            raise VerifyException(fault)
        for name, size in zip(_VALID_NAMES, tile.valid_shape, strict=True):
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
        if fault := _layout_fault(tile_of(self.result)):
            yield fault


class SubViewOp(PTOOp):
    """A window of a tile, which shares its bytes."""

    name = "pto.subview"
    source = operand_def(TileBufType)
    offsets = var_operand_def(IndexType)
    valid_row = opt_operand_def(IndexType)
    valid_col = opt_operand_def(IndexType)
    sizes = prop_def(ArrayAttr[IntegerAttr[I64]])
    result = result_def(TileBufType)
    irdl_options = SEGMENTED
    traits = traits_def(Pure())
    DERIVES: ClassVar[bool] = True

    def check(self, arch: Arch) -> None:
        source, window = tile_of(self.source), tile_of(self.result)
        sizes = tuple(size.value.data for size in self.sizes)
        rules.require(len(self.offsets) == len(sizes) == 2, "expects two offsets and two sizes")
        rules.require(window.shape == sizes, f"expects the result's shape to be the sizes, {shape_text(sizes)}")
        alike = source._replace(
            rows=window.rows, cols=window.cols, valid_rows=window.valid_rows, valid_cols=window.valid_cols
        )
        rules.require(window == alike, "expects the result to keep the source's space, element type and layout")
        rules.require(bool(self.valid_row) == bool(self.valid_col), "expects both valid sizes or neither")
        check_valid_operands(self, window)
        for axis, noun in enumerate(("rows", "columns")):
            start, size, room = constant_of(self.offsets[axis]) or 0, sizes[axis], source.shape[axis]
            given, typed = self.operand(_VALID_NAMES[axis]), window.valid_shape[axis]
            # A window on the last part of a tile may overhang it, so long as its valid region does not.
            end = start + (size if size > room else typed or constant_of(given) or 0)
            rules.require(start >= 0 and end <= room, f"covers {noun} {start} to {end}, but the source has {room}")
            box = source.box[axis]
            rules.require(
                start % box == size % box == 0, f"expects the offset and size in {noun} to be multiples of {box}"
            )
            if typed is None:
                rules.require(given, f"needs valid [...], because the result has '?' for its valid {noun}")
            elif given:
                rules.require(
                    constant_of(given) == typed, f"expects valid [...] to give the result's {typed} valid {noun}"
                )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        offsets = parse_index_list(parser)
        parser.parse_keyword("sizes")
        sizes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
        position = parser.pos
        valid = parse_index_list(parser) if parser.parse_optional_keyword("valid") else []
        if len(valid) not in (0, 2):
            parser.raise_error("expected two valid sizes", position)
        attributes = parser.parse_optional_attr_dict()
        attributes["sizes"] = ArrayAttr([IntegerAttr(size, i64) for size in sizes])
        parser.parse_punctuation(":")
        resolved = parser.resolve_operand(source, parser.parse_type())
        parser.parse_punctuation("->")
        valid_operands = dict(zip(_VALID_NAMES, valid, strict=False))
        return cls.make({"source": resolved, "offsets": offsets, **valid_operands}, [parser.parse_type()], attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.source)
        print_index_list(printer, "", self.offsets)
        printer.print_string(f" sizes {[size.value.data for size in self.sizes]}")
        if self.valid_row and self.valid_col:
            print_index_list(printer, " valid ", (self.valid_row, self.valid_col))
        self.print_attributes(printer, "sizes")
        printer.print_string(f" : {self.source.type} -> {self.result.type}")


class ReinterpretOp(PTOOp):
    """The bytes of a tile under another type."""

    src = operand_def(TileBufType)
    result = result_def(TileBufType)
    traits = traits_def(Pure())
    DERIVES: ClassVar[bool] = True
    SYNTAX: ClassVar[str] = "$src attr-dict `:` type($src) `->` type($result)"


class TReshapeOp(ReinterpretOp):
    """The same bytes in another shape."""

    name = "pto.treshape"

    def check(self, arch: Arch) -> None:
        src, result = tile_of(self.src), tile_of(self.result)
        rules.in_space(self, src.space, "result")
        sizes = f"{src.size_bytes} and {result.size_bytes}"
        rules.require(src.size_bytes == result.size_bytes, f"expects the same total byte size, not {sizes}")
        rules.require(src.is_boxed == result.is_boxed, "cannot reshape between boxed and non-boxed layouts")
        if storage_of(self.src).window(*src.shape).runs > 1:
            require_own_pitch(self, "src")


class BitcastOp(ReinterpretOp):
    """The same bytes and shape, with another element type that is no wider."""

    name = "pto.bitcast"

    def check(self, arch: Arch) -> None:
        src, result = tile_of(self.src), tile_of(self.result)
        rules.require(src.dtype != result.dtype, "expects another element type; pto.treshape changes the shape")
        rules.require(src._replace(dtype=result.dtype) == result, "expects the result to differ only in element type")
        sizes = f"{result.size_bytes} bytes, but src has {src.size_bytes}"
        rules.require(result.size_bytes <= src.size_bytes, f"has a result of {sizes}")
        require_own_pitch(self, "src")


class TileBufAddrOp(PTOOp):
    """A pointer to a tile's first element."""

    name = "pto.tile_buf_addr"
    src = operand_def(TileBufType)
    result = result_def(PtrType)
    ONLY_YIELDS: ClassVar = True
    DERIVES: ClassVar = True
    HOLDS: ClassVar = ("src",)
    SYNTAX: ClassVar = "$src attr-dict `:` type($src) `->` type($result)"

    def check(self, arch: Arch) -> None:
        tile = tile_of(self.src)
        expected = PtrType(Pointer(tile.dtype, tile.space))
        rules.require(self.result.type == expected, f"expects the result to be a {expected}")


class SetValidShapeOp(PTOOp):
    """Changes a tile's valid shape from here on."""

    name = "pto.set_validshape"
    source = operand_def(TileBufType)
    valid_row = operand_def(IndexType)
    valid_col = operand_def(IndexType)
    SYNTAX: ClassVar = "$source `,` $valid_row `,` $valid_col attr-dict `:` type($source)"

    def check(self, arch: Arch) -> None:
        tile = tile_of(self.source)
        rules.require(tile.valid_shape == (None, None), "expects a tile whose valid shape is ?x?")
        check_valid_operands(self, tile)


class GetValidShapeOp(PTOOp):
    """A tile's valid shape at this point."""

    name = "pto.get_validshape"
    source = operand_def(TileBufType)
    valid_row = result_def(IndexType)
    valid_col = result_def(IndexType)
    SYNTAX: ClassVar = "$source attr-dict `:` type($source)"
    ONLY_YIELDS: ClassVar = True


class ValidSizeOp(PTOOp):
    src = operand_def(TileBufType)
    result = result_def(IndexType)
    SYNTAX: ClassVar[str] = "$src attr-dict `:` type($src) `->` type($result)"
    ONLY_YIELDS: ClassVar[bool] = True
    AXIS: ClassVar[int]


class TileValidRowsOp(ValidSizeOp):
    """How many rows of a tile are valid at this point."""

    name = "pto.tile_valid_rows"
    AXIS: ClassVar = rules.ROWS


class TileValidColsOp(ValidSizeOp):
    """How many columns of a tile are valid at this point."""

    name = "pto.tile_valid_cols"
    AXIS: ClassVar = rules.COLS


class _Changes(NamedTuple):
    valid_shape: bool
    address: bool
    by_tassign: bool


@lru_cache(maxsize=4096)
def _changes(value: SSAValue, newest_use: Use | None) -> _Changes:
    """What the users may do to a tile. A new use comes first in xDSL's list, and so makes this be asked anew."""
    users = [use.operation for use in value.uses]
    return _Changes(
        # Past a call, control flow or a tassign, the tile may change under another name.
        any(not isinstance(op, PTOOp) or isinstance(op, SetValidShapeOp | TAssignOp) for op in users),
        any(op.operand(name) is value for op in users if isinstance(op, PTOOp) for name in op.BINDS),
        any(isinstance(op, TAssignOp) for op in users),
    )


def keeps_valid_shape(value: SSAValue) -> bool:
    return not _changes(value, value.first_use).valid_shape


def is_rebound(value: SSAValue) -> bool:
    """Whether an op gives the tile an address at run time."""
    return _changes(value, value.first_use).address


def is_reassigned(value: SSAValue) -> bool:
    return _changes(value, value.first_use).by_tassign


def known_valid_shape(value: SSAValue) -> tuple[int | None, int | None]:
    """The valid sizes that a tile has all its life, from its type or from constants where it is declared."""
    rows, cols = tile_of(value).valid_shape
    owner = value.owner.source.owner if isinstance(value.owner, MultiTileGetOp) else value.owner
    if isinstance(owner, AllocOp | SubViewOp) and None in (rows, cols) and keeps_valid_shape(value):
        rows = constant_of(owner.valid_row) if rows is None else rows
        cols = constant_of(owner.valid_col) if cols is None else cols
    return rows, cols


def require_own_pitch(op: PTOOp, *names: str) -> None:
    """For a library call that goes by a tile's physical shape, and so would reach outside a narrow window."""
    for name in names:
        if value := op.operand(name):
            rules.require(not is_narrow(value), f"cannot take a subview that is narrower than its parent as {name}")


def is_narrow(value: SSAValue) -> bool:
    """Whether the value is a subview that the library sees with its parent's shape."""
    return isinstance(value.type, TileBufType) and storage_of(value) != value.type.data


def storage_of(value: SSAValue) -> Tile:
    """The tile as the library sees it, which for a narrow subview has its parent's shape."""
    windows = []
    while isinstance(value.owner, SubViewOp):
        windows.append(tile_of(value))
        value = value.owner.source
    storage = tile_of(value)
    for window in reversed(windows):
        storage = storage.storage_of(window)
    return storage
