"""Ops that spread one element over each row, each column or the whole tile, alone or combined with another tile."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.irdl import operand_def, opt_operand_def, opt_prop_def
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import DivPrecisionAttr, Precision
from ptoas.dialects.pto.dps import DpsOp, VectorOp, tile_operand
from ptoas.dialects.pto.dtypes import COPYABLE, FLOATS, NUMBERS, DTypes, is_scalar
from ptoas.dialects.pto.effects import Access, FixedBytes, Kind, Padded, Role
from ptoas.dialects.pto.reshaping import ReshapingOp, may_equal, require_elements
from ptoas.dialects.pto.target import (
    BLOCK_BYTES,
    HIDDEN_SCRATCH_BYTES,
    HIDDEN_SCRATCH_START,
    Arch,
    Pipe,
    Space,
    round_up,
)
from ptoas.dialects.pto.tile import Tile, shape_text
from ptoas.dialects.pto.types import TileBufType, tile_of

_DIVISIBLE = DTypes("f16 f32", a5_also="i8 i16 i32")
_MOST_ROWS_AT_ONCE = 255
_ROWS_IN_A_ROUND = 240


class TExpandsOp(DpsOp):
    """dst = scalar, in every valid element"""

    name = "pto.texpands"
    scalar = operand_def()
    dst = tile_operand()
    INS: ClassVar = ("scalar",)
    KIND: ClassVar = Kind.STREAM
    FILLS: ClassVar = True

    def check(self, arch: Arch) -> None:
        rules.in_space(self, (Space.VEC, Space.MAT), "dst")
        rules.dtype_in(self, DTypes("i16 i32 f16 bf16 f32", a5_also="i8"), arch, "dst")
        rules.require(
            is_scalar(self.scalar.type), f"expects scalar to be an integer or a float, not {self.scalar.type}"
        )
        if arch is Arch.A3 and tile_of(self.dst).space is Space.VEC:
            rules.row_major(self, "dst")

    def pipe(self, arch: Arch) -> Pipe:
        return Pipe.MTE2 if tile_of(self.dst).space is Space.MAT else Pipe.V

    def accesses(self, arch: Arch) -> list[Access]:
        return [Access(Padded(self.dst) if tile_of(self.dst).space is Space.MAT else self.dst, Role.WRITE)]


class _BroadcastOp(ReshapingOp):
    src = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src",)
    KIND: ClassVar[Kind] = Kind.STREAM
    FILLS: ClassVar[bool] = True
    DTYPES: ClassVar[DTypes] = COPYABLE


class TRowExpandOp(_BroadcastOp):
    """dst[i, j] = src[i, 0]"""

    name = "pto.trowexpand"

    def check_form(self, arch: Arch) -> None:
        rules.unboxed(self, "src", "dst")
        rules.row_major(self, "dst")
        if not rules.is_empty(self, "dst"):
            rules.same_valid(self, "src", "dst", axes=(rules.ROWS,))
            rules.require(0 not in tile_of(self.dst).valid_shape, "expects dst's valid sizes to be both 0 or neither")
            require_elements(self, "src")

    def has_scalar_loop(self, arch: Arch) -> bool:
        src, dst = tile_of(self.src), tile_of(self.dst)
        is_static = src.valid_shape == src.shape and dst.valid_shape == dst.shape
        is_one_instruction = src.cols == 1 and dst.element_bytes > 1 and dst.cols * dst.element_bytes == BLOCK_BYTES
        return arch is Arch.A3 and not (is_static and is_one_instruction)


class TColExpandOp(_BroadcastOp):
    """dst[i, j] = src[0, j]"""

    name = "pto.tcolexpand"

    def check_form(self, arch: Arch) -> None:
        rules.unboxed(self, "src", "dst")
        rules.row_major(self, "src", "dst")
        rules.same_valid(self, "src", "dst", axes=(rules.COLS,))


def _may_be_full(source: Tile, dst: Tile) -> bool:
    return source.is_row_major and all(map(may_equal, source.valid_shape, dst.valid_shape))


def _may_be_per_row(source: Tile) -> bool:
    """A column of single elements, or rows of one block each."""
    return may_equal(source.valid_cols, BLOCK_BYTES // source.element_bytes if source.is_row_major else 1)


class RowExpandOp(ReshapingOp):
    """Combines each row of one source with one element of the other, or with one block that repeats along the row.

    Either source may be the one with dst's valid shape.
    """

    src0 = tile_operand()
    src1 = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src0", "src1", "tmp")
    KIND: ClassVar[Kind] = Kind.STREAM
    FILLS: ClassVar[bool] = True
    DTYPES: ClassVar[DTypes] = NUMBERS
    TAKES_ANY_SHAPES: ClassVar[bool] = False
    """Whether upstream lets sources through that are not one of each kind."""

    def full_size_inputs(self) -> tuple[str, ...]:
        """The sources that may be the one with dst's valid shape, as far as the types tell."""
        src0, src1, dst = tile_of(self.src0), tile_of(self.src1), tile_of(self.dst)
        roles = (("src0", src0, src1), ("src1", src1, src0))
        return tuple(name for name, full, other in roles if _may_be_full(full, dst) and _may_be_per_row(other))

    def _shape_fault(self) -> str | None:
        if rules.is_empty(self, "dst") or self.full_size_inputs():
            return None
        src0, src1, dst = (shape_text(tile.valid_shape) for _, tile in rules.tiles(self, "src0", "src1", "dst"))
        return (
            f"expects one source to be row_major with dst's valid shape, {dst}, and the other to have one valid "
            f"column if col_major or 32 valid bytes a row if row_major, but they are {src0} and {src1}"
        )

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "dst")
        if rules.is_empty(self, "dst"):
            return
        rules.same_valid(self, "src0", "src1", "dst", axes=(rules.ROWS,))
        if not self.TAKES_ANY_SHAPES and (fault := self._shape_fault()):
            raise VerifyException(fault)
        if self.tmp and arch is Arch.A3:
            rules.require(self._spreads_a_column(), "takes tmp on a3 only when the per-row source is col_major")
            dst = tile_of(self.dst)
            rows = min(dst.rows, _MOST_ROWS_AT_ONCE) if dst.valid_rows is None else dst.valid_rows
            rows = _ROWS_IN_A_ROUND if rows > _MOST_ROWS_AT_ONCE else round_up(rows, 8)
            rules.at_least_bytes(self, "tmp", rows * BLOCK_BYTES)

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if fault := self._shape_fault():
            yield fault

    def in_place_inputs(self, arch: Arch) -> tuple[str, ...]:
        names = self.full_size_inputs()
        return names if len(names) == 1 else ()

    def _spreads_a_column(self) -> bool:
        return not (tile_of(self.src0).is_row_major and tile_of(self.src1).is_row_major)

    def hidden_scratch(self, arch: Arch) -> FixedBytes | None:
        """a3 first spreads a column over one block a row, eight rows at a time."""
        if self.tmp or arch is Arch.A5 or not self._spreads_a_column():
            return None
        size = min(round_up(tile_of(self.dst).rows, 8) * BLOCK_BYTES, HIDDEN_SCRATCH_BYTES)
        return FixedBytes(Space.VEC, HIDDEN_SCRATCH_START, size)


class TRowExpandAddOp(RowExpandOp):
    """dst[i, j] = src0[i, j] + src1[i, 0]"""

    name = "pto.trowexpandadd"


class TRowExpandSubOp(RowExpandOp):
    """dst[i, j] = src0[i, j] - src1[i, 0]"""

    name = "pto.trowexpandsub"
    TAKES_ANY_SHAPES: ClassVar = True


class TRowExpandMulOp(RowExpandOp):
    """dst[i, j] = src0[i, j] * src1[i, 0]"""

    name = "pto.trowexpandmul"
    TAKES_ANY_SHAPES: ClassVar = True


class TRowExpandDivOp(RowExpandOp):
    """dst[i, j] = src0[i, j] / src1[i, 0]"""

    name = "pto.trowexpanddiv"
    precisionType = opt_prop_def(DivPrecisionAttr)
    DTYPES: ClassVar = _DIVISIBLE
    TAKES_ANY_SHAPES: ClassVar = True

    def check_form(self, arch: Arch) -> None:
        super().check_form(arch)
        if self.precisionType and self.precisionType.data is Precision.HIGH_PRECISION:
            rules.require(self.tmp, "expects tmp when precisionType is high_precision; add it as a third input")


class TRowExpandMaxOp(RowExpandOp):
    """dst[i, j] = max(src0[i, j], src1[i, 0])"""

    name = "pto.trowexpandmax"
    ONE_DTYPE: ClassVar = ("src0", "src1", "tmp", "dst")


class TRowExpandMinOp(RowExpandOp):
    """dst[i, j] = min(src0[i, j], src1[i, 0])"""

    name = "pto.trowexpandmin"
    ONE_DTYPE: ClassVar = ("src0", "src1", "tmp", "dst")


class TRowExpandExpdifOp(RowExpandOp):
    """dst[i, j] = exp(src0[i, j] - src1[i, 0])"""

    name = "pto.trowexpandexpdif"
    DTYPES: ClassVar = FLOATS
    ONE_DTYPE: ClassVar = ("src0", "src1", "tmp", "dst")


class ColExpandOp(VectorOp):
    """Combines each column of `src0` with one element of `src1`."""

    src0 = tile_operand()
    src1 = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src0", "src1")
    IN_PLACE: ClassVar[tuple[str, ...]] = ("src0",)
    FILLS: ClassVar[bool] = True
    DTYPES: ClassVar[DTypes] = NUMBERS

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src0", "src1", "dst")
        rules.same_valid(self, "src0", "dst")
        rules.same_valid(self, "src1", "dst", axes=(rules.COLS,))


class TColExpandAddOp(ColExpandOp):
    """dst[i, j] = src0[i, j] + src1[0, j]"""

    name = "pto.tcolexpandadd"


class TColExpandSubOp(ColExpandOp):
    """dst[i, j] = src0[i, j] - src1[0, j]"""

    name = "pto.tcolexpandsub"


class TColExpandMulOp(ColExpandOp):
    """dst[i, j] = src0[i, j] * src1[0, j]"""

    name = "pto.tcolexpandmul"


class TColExpandDivOp(ColExpandOp):
    """dst[i, j] = src0[i, j] / src1[0, j]"""

    name = "pto.tcolexpanddiv"
    precisionType = opt_prop_def(DivPrecisionAttr)
    DTYPES: ClassVar = _DIVISIBLE


class TColExpandMaxOp(ColExpandOp):
    """dst[i, j] = max(src0[i, j], src1[0, j])"""

    name = "pto.tcolexpandmax"


class TColExpandMinOp(ColExpandOp):
    """dst[i, j] = min(src0[i, j], src1[0, j])"""

    name = "pto.tcolexpandmin"


class TColExpandExpdifOp(ColExpandOp):
    """dst[i, j] = exp(src0[i, j] - src1[0, j])"""

    name = "pto.tcolexpandexpdif"
    DTYPES: ClassVar = FLOATS
