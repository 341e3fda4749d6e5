"""Elementwise remainders."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.utils import EnumAttribute
from xdsl.irdl import irdl_attr_definition, operand_def, opt_operand_def, opt_prop_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import Precision
from ptoas.dialects.pto.buffers import storage_of
from ptoas.dialects.pto.dps import scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import DTypes, is_integer
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.elementwise import ElementwiseOp, require_scalar_like
from ptoas.dialects.pto.enum_syntax import Spaced
from ptoas.dialects.pto.target import REPEAT_BYTES, Arch
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, element_dtype, tile_of

_WORD_BYTES = 4


@irdl_attr_definition
class FmodPrecisionAttr(Spaced, EnumAttribute[Precision]):
    name = "pto.fmod_precision"


@irdl_attr_definition
class RemPrecisionAttr(Spaced, EnumAttribute[Precision]):
    name = "pto.rem_precision"


class RemainderOp(ElementwiseOp):
    """a3 computes these in several passes over dst, between which it reads the sources again."""

    KIND: ClassVar[Kind] = Kind.PLAIN

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, *self.INS, "dst")
        rules.same_valid(self, *self.READS, "dst")
        if (scalar := self.operand("scalar")) and (src := self.operand("src")):
            require_scalar_like(scalar, src)


class TruncatedRemainderOp(RemainderOp):
    DTYPES: ClassVar[DTypes] = DTypes("i16 i32 f16 f32")
    LIBRARY_LACKS: ClassVar = {Arch.A3: "i16 i32 f16"}


class TFModOp(TruncatedRemainderOp):
    """dst = src0 - trunc(src0 / src1) * src1, which has the sign of src0"""

    name = "pto.tfmod"
    src0 = tile_operand()
    src1 = tile_operand()
    dst = tile_operand()
    precisionType = opt_prop_def(FmodPrecisionAttr)
    INS: ClassVar = ("src0", "src1")


class TFModSOp(TruncatedRemainderOp):
    """dst = src - trunc(src / scalar) * scalar, which has the sign of src"""

    name = "pto.tfmods"
    src = tile_operand()
    scalar = operand_def()
    dst = tile_operand()
    INS: ClassVar = ("src", "scalar")


class FlooredRemainderOp(RemainderOp):
    DTYPES: ClassVar[DTypes] = DTypes("i32 f32", a5_also="i16 f16")
    TAKES_TMP: ClassVar[bool] = True
    TMP_ROWS: ClassVar[int]
    """The valid rows that `tmp` must have on a3."""

    def check_form(self, arch: Arch) -> None:
        super().check_form(arch)
        if arch is Arch.A5 or not self.operand("tmp"):
            return
        rules.same_dtype(self, "tmp", "dst")
        (_, tmp), (_, dst) = rules.tiles(self, "tmp", "dst")
        for what, size, least in (("rows", tmp.valid_rows, self.TMP_ROWS), ("columns", tmp.valid_cols, dst.valid_cols)):
            if size is not None and least is not None:
                rules.require(size >= least, f"expects tmp's valid {what} to be at least {least} on a3, not {size}")

    def overwritten_inputs(self, arch: Arch) -> tuple[str, ...]:
        """a3 turns integer sources into floats where they lie, and back again."""
        return self.READS if arch is Arch.A3 and is_integer(element_dtype(self.operands[0])) else ()


class TRemOp(FlooredRemainderOp):
    """dst = src0 - floor(src0 / src1) * src1, which has the sign of src1"""

    name = "pto.trem"
    src0 = tile_operand()
    src1 = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    precisionType = opt_prop_def(RemPrecisionAttr)
    INS: ClassVar = ("src0", "src1", "tmp")
    TMP_ROWS: ClassVar = 2

    def a3_scratch(self) -> Tile:
        return scratch_tile(self.dst, storage_of(self.dst).cols * _WORD_BYTES + REPEAT_BYTES, self.TMP_ROWS)

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if arch is Arch.A3 and self.tmp:
            # A row at dst's pitch comes first. After it the library writes one whole repeat.
            used, size = storage_of(self.dst).cols * _WORD_BYTES + REPEAT_BYTES, tile_of(self.tmp).size_bytes
            if size < used:
                yield f"has a tmp of {size} bytes, but the library for a3 writes {used}; enlarge tmp or leave it out"


class TRemSOp(FlooredRemainderOp):
    """dst = src - floor(src / scalar) * scalar, which has the sign of scalar"""

    name = "pto.trems"
    src = tile_operand()
    scalar = operand_def()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar = ("src", "scalar", "tmp")
    TMP_ROWS: ClassVar = 1

    def a3_scratch(self) -> Tile:
        return scratch_tile(self.dst, tile_of(self.dst).cols * _WORD_BYTES)
