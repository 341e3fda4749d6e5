"""Ops that see one tile's bytes as another, and that read or change its valid shape."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import I64, ArrayAttr, IndexType, IntegerAttr, i64
from xdsl.ir import SSAValue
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

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.allocations import VALID_NAMES, check_valid_operands
from ptoas.dialects.pto.base import SEGMENTED, PTOOp, constant_of
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.tile import Tile, shape_text
from ptoas.dialects.pto.types import Pointer, PtrType, TileBufType, tile_of
from ptoas.dialects.pto.views import parse_index_list, print_index_list

_MOST_NESTED = 32
"""Each question about a subview goes through all its parents."""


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
        parent, depth = self.source.owner, 1
        while isinstance(parent, SubViewOp):
            parent, depth = parent.source.owner, depth + 1
        rules.require(depth <= _MOST_NESTED, f"is a subview of subviews more than {_MOST_NESTED} deep")
        for axis, noun in enumerate(("rows", "columns")):
            start, size, room = constant_of(self.offsets[axis]) or 0, sizes[axis], source.shape[axis]
            given, typed = self.operand(VALID_NAMES[axis]), window.valid_shape[axis]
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
        valid_operands = dict(zip(VALID_NAMES, valid, strict=False))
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


def require_own_pitch(op: PTOOp, *names: str) -> None:
    """For a library call that goes by a tile's physical shape, and so would reach outside a narrow window."""
    for name in names:
        if value := op.operand(name):
            message = f"cannot take a subview that is narrower than its parent as {name}"
            rules.require(not is_narrow(value), f"{message}, as its lines have gaps; pto.textract copies a window")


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
