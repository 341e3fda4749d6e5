"""Elementwise ops of two steps: sums of three terms, and activations."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.builtin import Float32Type
from xdsl.irdl import operand_def, opt_operand_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.dps import scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import FLOATS, NUMBERS_AND_BF16, DTypes, family
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.elementwise import BinaryOp, ElementwiseOp, ScalarOp, UnaryOp, require_scalar_like
from ptoas.dialects.pto.target import Arch, ceil_div
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, element_dtype, tile_of


class ThreeTermOp(ElementwiseOp):
    """Combines its first two inputs into dst, and then adds the third."""

    KIND: ClassVar[Kind] = Kind.PLAIN
    READS: ClassVar[tuple[str, ...]] = ("src0", "src1", "src2")
    DTYPES: ClassVar[DTypes] = NUMBERS_AND_BF16
    ONE_DTYPE: ClassVar[tuple[str, ...]] = ("src0", "src1", "src2", "dst")


class ThreeTilesOp(ThreeTermOp):
    src0 = tile_operand()
    src1 = tile_operand()
    src2 = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src0", "src1", "src2")
    IN_PLACE: ClassVar[tuple[str, ...]] = ("src0", "src1")


class TwoTilesAndScalarOp(ThreeTermOp):
    src0 = tile_operand()
    scalar = operand_def()
    src1 = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src0", "scalar", "src1")
    IN_PLACE: ClassVar[tuple[str, ...]] = ("src0",)


class TAddCOp(ThreeTilesOp):
    """dst = src0 + src1 + src2"""

    name = "pto.taddc"


class TSubCOp(ThreeTilesOp):
    """dst = src0 - src1 + src2"""

    name = "pto.tsubc"


class TAddSCOp(TwoTilesAndScalarOp):
    """dst = src0 + scalar + src1"""

    name = "pto.taddsc"


class TSubSCOp(TwoTilesAndScalarOp):
    """dst = src0 - scalar + src1"""

    name = "pto.tsubsc"


class TAxpyOp(ScalarOp):
    """dst = dst + src * scalar"""

    name = "pto.taxpy"
    READS: ClassVar = ("src", "dst")
    IN_PLACE: ClassVar = ()
    DTYPES: ClassVar = DTypes("f16 f32", a5_also="bf16")
    ONE_DTYPE: ClassVar = ("src",)
    LIBRARY_LACKS: ClassVar = {Arch.A5: "bf16"}

    def check_form(self, arch: Arch) -> None:
        if (element_dtype(self.src), element_dtype(self.dst)) != ("f16", "f32"):
            rules.same_dtype(self, "src", "dst")
        require_scalar_like(self.scalar, self.src)
        rules.same_shape(self, "src", "dst")
        super().check_form(arch)


class TAddReluOp(BinaryOp):
    """dst = max(src0 + src1, 0), on a3 only"""

    name = "pto.taddrelu"
    KIND: ClassVar = Kind.PLAIN
    DTYPES: ClassVar = DTypes("i16 f16 f32")

    def check(self, arch: Arch) -> None:
        rules.require(arch is Arch.A3, "is only supported on a2 and a3; on a5 write pto.tadd and pto.trelu")
        super().check(arch)


class TReluOp(UnaryOp):
    """dst = max(src, 0)"""

    name = "pto.trelu"
    DTYPES: ClassVar = DTypes("i32 f16 f32")


class TLReluOp(ElementwiseOp):
    """dst = src where src > 0, and src * slope elsewhere"""

    name = "pto.tlrelu"
    src = tile_operand()
    slope = operand_def(Float32Type)
    dst = tile_operand()
    INS: ClassVar = ("src", "slope")
    IN_PLACE: ClassVar = ("src",)
    DTYPES: ClassVar = FLOATS

    def check_form(self, arch: Arch) -> None:
        rules.same_valid(self, "src", "dst")


class TPReluOp(ElementwiseOp):
    """dst = src0 where src0 > 0, and src0 * src1 elsewhere"""

    name = "pto.tprelu"
    src0 = tile_operand()
    src1 = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar = ("src0", "src1", "tmp")
    KIND: ClassVar = Kind.PLAIN
    DTYPES: ClassVar = FLOATS
    TAKES_TMP: ClassVar = True

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src0", "src1", "tmp", "dst")
        rules.same_shape(self, "src0", "src1", "dst")
        rules.same_valid(self, "src0", "src1", "dst")
        if arch is Arch.A3:
            self.require_dst_apart("src0")
            if self.tmp:
                _check_mask_scratch(tile_of(self.tmp), tile_of(self.dst))

    def in_place_inputs(self, arch: Arch) -> tuple[str, ...]:
        return ("src0", "src1") if arch is Arch.A5 else ()

    def a3_scratch(self) -> Tile:
        dst = tile_of(self.dst)
        return scratch_tile("ui8", _mask_bytes(dst.cols), dst.rows + 1)

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if arch is Arch.A3 and self.tmp and (dtype := element_dtype(self.tmp)) != "ui8":
            yield f"has a tmp of {dtype}, but the library for a3 takes only ui8"


def _mask_bytes(cols: int) -> int:
    return ceil_div(cols, 8)


def _check_mask_scratch(tmp: Tile, dst: Tile) -> None:
    """a3 keeps a bit for each element of dst, and uses the row after them for an address."""
    rules.require(family(tmp.dtype) == "i8", f"expects tmp's element type to be ui8 on a3, not {tmp.dtype}")
    if dst.valid_rows is not None:
        rules.require(
            tmp.rows > dst.valid_rows,
            f"expects tmp to have at least {dst.valid_rows + 1} rows on a3, dst's valid rows + 1, not {tmp.rows}",
        )
    if dst.valid_cols is not None and tmp.valid_cols is not None:
        rules.require(
            tmp.valid_cols >= (needed := _mask_bytes(dst.valid_cols)),
            f"expects tmp to have at least {needed} valid columns on a3, a bit for each of dst's, not {tmp.valid_cols}",
        )
