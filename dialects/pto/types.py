"""The types of the `pto` dialect, and their syntax.

Each holds one plain tuple, which compares and hashes far faster than a tree of attributes.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Data, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto.attributes import BLayout, CompactMode, PadValue, SLayout
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, dtype_of
from ptoas.dialects.pto.enum_syntax import parse_member, parse_word
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.tile import ACC_FRACTAL, SCALE_FRACTAL, Tile, shape_text

E = TypeVar("E", bound=StrEnum)
Shape = tuple[int | None, ...]

MAX_BYTES = 16 << 20
"""Of a tile or a local array. No memory on the chip has a tenth of that."""

HARDWARE_SPACE_NAMES = {
    "ub": Space.VEC,
    "l1": Space.MAT,
    "l0a": Space.LEFT,
    "l0b": Space.RIGHT,
    "l0c": Space.ACC,
    "bt": Space.BIAS,
    "fb": Space.SCALING,
}


def _parse_space(parser: AttrParser) -> Space:
    name = parser.parse_optional_keyword_in(HARDWARE_SPACE_NAMES)
    return HARDWARE_SPACE_NAMES[name] if name else parse_member(parser, Space)


def _parse_dtype(parser: AttrParser) -> str:
    position = parser.pos
    dtype = dtype_of(parser.expect(parser.parse_optional_type, "expected an element type, such as f32"))
    if dtype not in DTYPE_BYTES:
        parser.raise_error(f"'{dtype}' is not a supported element type", position)
    return dtype


def _parse_size(parser: AttrParser) -> int | None:
    position = parser.pos
    if (size := parser.parse_shape_dimension()) >= 1 << 63:
        parser.raise_error("the size does not fit in 64 bits", position)
    return None if size == DYNAMIC_INDEX else size


def _parse_two_sizes(parser: AttrParser) -> tuple[int | None, int | None]:
    rows = _parse_size(parser)
    parser.parse_shape_delimiter()
    return rows, _parse_size(parser)


def _parse_shape_and_dtype(parser: AttrParser) -> tuple[Shape, str]:
    shape = []
    while (first := parser.lexer.input.at(parser.pos)) is not None and first in "?0123456789":
        shape.append(_parse_size(parser))
        parser.parse_shape_delimiter()
    return tuple(shape), _parse_dtype(parser)


def _parse_number(parser: AttrParser) -> int:
    return parser.parse_integer(allow_boolean=False)


def _parse_numbered(parser: AttrParser, enum: type[E]) -> E:
    """An enum member, by name or by position."""
    position = parser.pos
    if (number := parser.parse_optional_integer(allow_boolean=False)) is None:
        return parse_member(parser, enum)
    if not 0 <= number < len(enum):
        parser.raise_error(f"expected 0 to {len(enum) - 1}, or one of: {', '.join(enum)}", position)
    return list(enum)[number]


_TILE_KEYS: dict[str, Callable[[AttrParser], Any]] = {
    "loc": _parse_space,
    "dtype": _parse_dtype,
    "rows": _parse_size,
    "cols": _parse_size,
    "v_row": _parse_size,
    "v_col": _parse_size,
    "valid": _parse_two_sizes,
    "blayout": lambda parser: _parse_numbered(parser, BLayout),
    "slayout": lambda parser: _parse_numbered(parser, SLayout),
    "fractal": _parse_number,
    "pad": lambda parser: _parse_numbered(parser, PadValue),
    "compact": lambda parser: _parse_numbered(parser, CompactMode),
}

_FIELD = re.compile(r"\w+\s*=")
_NUMBERED: dict[str, list[StrEnum]] = {"pad": list(PadValue), "compact": list(CompactMode)}
"""The fields that are printed as numbers."""


def _parse_tile_fields(parser: AttrParser, keys: dict[str, Callable[[AttrParser], Any]]) -> dict[str, Any]:
    """The fields of the long form, `loc=vec, dtype=f32, rows=8, ...`, or of the short one, `vec, 8x8xf32, ...`."""
    fields: dict[str, Any] = {}
    if parser.parse_optional_keyword("loc"):
        parser.parse_punctuation("=")
        fields["loc"] = _parse_space(parser)
    else:
        if _FIELD.match(parser.lexer.input.content, parser.pos):
            parse_word(parser, ["loc"])
        fields["loc"] = _parse_space(parser)
        parser.parse_punctuation(",")
        position = parser.pos
        shape, fields["dtype"] = _parse_shape_and_dtype(parser)
        if len(shape) != 2:
            parser.raise_error("a tile has two dimensions, as in 16x64xf32", position)
        fields["rows"], fields["cols"] = shape
    while parser.parse_optional_punctuation(","):
        position = parser.pos
        if (key := parse_word(parser, keys)) in fields:
            parser.raise_error(f"'{key}' is given twice", position)
        parser.parse_punctuation("=")
        fields[key] = keys[key](parser)
    return fields


def tile_fault(tile: Tile) -> str | None:
    if tile.space is Space.GM:
        return "a tile lives on the chip, not in gm"
    if not tile.rows or not tile.cols:
        return "a tile's rows and cols must be positive constants"
    if (tile.valid_rows or 0) > tile.rows or (tile.valid_cols or 0) > tile.cols:
        return f"the valid shape {shape_text(tile.valid_shape)} exceeds the tile's shape {shape_text(tile.shape)}"
    if tile.fractal not in (SCALE_FRACTAL, 512, ACC_FRACTAL):
        return f"fractal must be 32, 512 or 1024, not {tile.fractal}"
    if tile.size_bytes > MAX_BYTES:
        return f"a tile of {shape_text(tile.shape)}x{tile.dtype} is larger than the limit of {MAX_BYTES >> 20} MiB"
    return None


def _tile_from(parser: AttrParser, fields: dict[str, Any], position: int) -> Tile:
    if missing := [key for key in ("dtype", "rows", "cols") if key not in fields]:
        parser.raise_error(f"the tile type lacks '{missing[0]}'", position)
    rows, cols = fields["rows"], fields["cols"]
    valid_rows, valid_cols = fields.get("valid", (fields.get("v_row", rows), fields.get("v_col", cols)))
    layout = {key: fields[key] for key in Tile._field_defaults if key in fields}
    if fields["loc"] is Space.LEFT and (arch := getattr(parser.ctx, "left_tile_arch", None)):
        # Each arch has one order of boxes in this memory, and front ends write either for both.
        layout["blayout"] = BLayout.ColMajor if arch is Arch.A5 else BLayout.RowMajor
    tile = Tile(fields["loc"], fields["dtype"], rows, cols, valid_rows, valid_cols, **layout)
    if fault := tile_fault(tile):
        parser.raise_error(fault, position)
    return tile


def _tile_text(tile: Tile) -> str:
    parts = [str(tile.space), f"{shape_text(tile.shape)}x{tile.dtype}"]
    if tile.valid_shape != tile.shape:
        parts.append(f"valid={shape_text(tile.valid_shape)}")
    for key, default in Tile._field_defaults.items():
        if (value := getattr(tile, key)) != default:
            parts.append(f"{key}={_NUMBERED[key].index(value) if key in _NUMBERED else value}")
    return ", ".join(parts)


@irdl_attr_definition
class TileBufType(Data[Tile], TypeAttribute):
    name = "pto.tile_buf"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Tile:
        position = parser.pos
        with parser.in_angle_brackets():
            fields = _parse_tile_fields(parser, _TILE_KEYS)
        return _tile_from(parser, fields, position)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{_tile_text(self.data)}>")


class MultiTile(NamedTuple):
    tile: Tile
    slots: int


SLOT_COUNTS = range(2, 17)


@irdl_attr_definition
class MultiTileBufType(Data[MultiTile], TypeAttribute):
    """Several slots for one type of tile: `<vec, 16x16xf16, count=2>` or `<!pto.tile_buf<...>, count=2>`."""

    name = "pto.multi_tile_buf"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> MultiTile:
        position = parser.pos
        with parser.in_angle_brackets():
            if isinstance(slot := parser.parse_optional_type(), TileBufType):
                for token in (",", "count", "="):
                    parser.parse_characters(token)
                tile, count = slot.data, _parse_number(parser)
            else:
                fields = _parse_tile_fields(parser, _TILE_KEYS | {"count": _parse_number})
                tile, count = _tile_from(parser, fields, position), fields.get("count", 0)
        if count not in SLOT_COUNTS:
            parser.raise_error(f"a multi_tile_buf's count must be >= 2 and <= 16, not {count}", position)
        return MultiTile(tile, count)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{_tile_text(self.data.tile)}, count={self.data.slots}>")


class Pointer(NamedTuple):
    dtype: str
    space: Space = Space.GM


@irdl_attr_definition
class PtrType(Data[Pointer], TypeAttribute):
    name = "pto.ptr"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Pointer:
        with parser.in_angle_brackets():
            dtype = _parse_dtype(parser)
            return Pointer(dtype, _parse_space(parser) if parser.parse_optional_punctuation(",") else Space.GM)

    def print_parameter(self, printer: Printer) -> None:
        space = next((name for name, each in HARDWARE_SPACE_NAMES.items() if each is self.data.space), Space.GM)
        printer.print_string(f"<{self.data.dtype}, {space}>")


class Array(NamedTuple):
    shape: Shape
    dtype: str


class ArrayType(Data[Array], TypeAttribute):
    """A type written `<16x?xf32>`."""

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Array:
        with parser.in_angle_brackets():
            position = parser.pos
            shape, dtype = _parse_shape_and_dtype(parser)
        if not shape:
            parser.raise_error("expected at least one dimension, as in 16x64xf32", position)
        return Array(shape, dtype)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{shape_text(self.data.shape)}x{self.data.dtype}>")


class ViewType(ArrayType):
    """A strided array in global memory."""


@irdl_attr_definition
class TensorViewType(ViewType):
    name = "pto.tensor_view"


@irdl_attr_definition
class PartitionTensorViewType(ViewType):
    name = "pto.partition_tensor_view"


@irdl_attr_definition
class LocalArrayType(ArrayType):
    name = "pto.local_array"


@irdl_attr_definition
class PipeType(ParametrizedAttribute, TypeAttribute):
    """A queue between a cube core and its vector cores."""

    name = "pto.pipe"


def is_tile(value: SSAValue) -> bool:
    return isinstance(value.type, TileBufType)


def tile_of(value: SSAValue) -> Tile:
    """A tile's type, or that of each slot of a multi-buffer."""
    if isinstance(value.type, MultiTileBufType):
        return value.type.data.tile
    assert isinstance(value.type, TileBufType)
    return value.type.data


def array_of(value: SSAValue) -> Array:
    assert isinstance(value.type, ArrayType)
    return value.type.data


def pointer_of(value: SSAValue) -> Pointer:
    assert isinstance(value.type, PtrType)
    return value.type.data


def element_dtype(value: SSAValue) -> str:
    """The dtype of a tile, view, array, pointer or scalar."""
    if isinstance(value.type, TileBufType | ArrayType | PtrType):
        return value.type.data.dtype
    return dtype_of(value.type)
