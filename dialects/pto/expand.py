"""Ops that spread one element over each row, each column or the whole tile, alone or combined with another tile."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, opt_prop_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import DivPrecisionAttr
from ptoas.dialects.pto.dps import DpsOp, VectorOp, scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import COPYABLE, FLOATS, NUMBERS, DTypes, is_scalar
from ptoas.dialects.pto.effects import FixedBytes, Kind
from ptoas.dialects.pto.elementwise import high_precision
from ptoas.dialects.pto.target import (
    BLOCK_BYTES,
    HIDDEN_SCRATCH_BYTES,
    HIDDEN_SCRATCH_START,
    Arch,
    Pipe,
    Space,
    round_up,
)
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, tile_of


@irdl_op_definition
class TExpandsOp(DpsOp):
    """dst = scalar, in every valid element"""

    name = "pto.texpands"
    scalar = operand_def()
    dst = tile_operand()
    INS: ClassVar = ("scalar",)
    KIND: ClassVar = Kind.STREAM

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


class _BroadcastOp(VectorOp):
    src = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src",)
    DTYPES: ClassVar[DTypes] = COPYABLE


@irdl_op_definition
class TRowExpandOp(_BroadcastOp):
    """dst[i, j] = src[i, 0]"""

    name = "pto.trowexpand"

    def check_form(self, arch: Arch) -> None:
        rules.unboxed(self, "src", "dst")
        rules.row_major(self, "dst")
        if not rules.is_empty(self, "dst"):
            rules.same_valid(self, "src", "dst", axes=(rules.ROWS,))
            rules.require(0 not in tile_of(self.dst).valid_shape, "expects dst's valid sizes to be both 0 or neither")


@irdl_op_definition
class TColExpandOp(_BroadcastOp):
    """dst[i, j] = src[0, j]"""

    name = "pto.tcolexpand"

    def check_form(self, arch: Arch) -> None:
        rules.unboxed(self, "src", "dst")
        rules.row_major(self, "src", "dst")
        rules.same_valid(self, "src", "dst", axes=(rules.COLS,))


class RowExpandOp(VectorOp):
    """Combines each row of one source with one element of the other."""

    src0 = tile_operand()
    src1 = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src0", "src1", "tmp")
    DTYPES: ClassVar[DTypes] = NUMBERS

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "dst")
        if not rules.is_empty(self, "dst"):
            rules.same_valid(self, "src0", "src1", "dst", axes=(rules.ROWS,))

    def _broadcast_bytes(self, arch: Arch) -> int:
        """a3 first spreads a column over one block a row, eight rows at a time."""
        if arch is Arch.A5 or (tile_of(self.src0).is_row_major and tile_of(self.src1).is_row_major):
            return 0
        return min(round_up(tile_of(self.dst).rows, 8) * BLOCK_BYTES, HIDDEN_SCRATCH_BYTES)

    def hidden_scratch(self, arch: Arch) -> FixedBytes | None:
        size = 0 if self.tmp else self._broadcast_bytes(arch)
        return FixedBytes(Space.VEC, HIDDEN_SCRATCH_START, size) if size else None

    def missing_scratch(self, arch: Arch) -> Tile | None:
        return scratch_tile(self.dst, self._broadcast_bytes(arch)) if high_precision(self) and not self.tmp else None


@irdl_op_definition
class TRowExpandAddOp(RowExpandOp):
    """dst[i, j] = src0[i, j] + src1[i, 0]"""

    name = "pto.trowexpandadd"


@irdl_op_definition
class TRowExpandSubOp(RowExpandOp):
    """dst[i, j] = src0[i, j] - src1[i, 0]"""

    name = "pto.trowexpandsub"


@irdl_op_definition
class TRowExpandMulOp(RowExpandOp):
    """dst[i, j] = src0[i, j] * src1[i, 0]"""

    name = "pto.trowexpandmul"


@irdl_op_definition
class TRowExpandDivOp(RowExpandOp):
    """dst[i, j] = src0[i, j] / src1[i, 0]"""

    name = "pto.trowexpanddiv"
    precisionType = opt_prop_def(DivPrecisionAttr)
    DTYPES: ClassVar = DTypes("f16 f32", a5_also="i8 i16 i32")


class ColExpandOp(VectorOp):
    """Combines each column of `src0` with one element of `src1`."""

    src0 = tile_operand()
    src1 = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src0", "src1")
    DTYPES: ClassVar[DTypes] = NUMBERS

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src0", "src1", "dst")
        rules.same_valid(self, "src0", "dst")
        rules.same_valid(self, "src1", "dst", axes=(rules.COLS,))


@irdl_op_definition
class TColExpandAddOp(ColExpandOp):
    """dst[i, j] = src0[i, j] + src1[0, j]"""

    name = "pto.tcolexpandadd"


@irdl_op_definition
class TColExpandSubOp(ColExpandOp):
    """dst[i, j] = src0[i, j] - src1[0, j]"""

    name = "pto.tcolexpandsub"


@irdl_op_definition
class TColExpandMulOp(ColExpandOp):
    """dst[i, j] = src0[i, j] * src1[0, j]"""

    name = "pto.tcolexpandmul"


@irdl_op_definition
class TColExpandExpdifOp(ColExpandOp):
    """dst[i, j] = exp(src0[i, j] - src1[0, j])"""

    name = "pto.tcolexpandexpdif"
    DTYPES: ClassVar = FLOATS
