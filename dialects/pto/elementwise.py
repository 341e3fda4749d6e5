"""Ops that compute each element of a tile from the same element of their inputs."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, opt_prop_def

from ptoas.dialects.pto import attributes as attrs
from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import Precision, RoundMode, SaturationMode
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.buffers import known_valid_shape, storage_of
from ptoas.dialects.pto.dps import VectorOp, scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import FLOATS, NUMBERS, NUMBERS_AND_BF16, DTypes, family, is_integer
from ptoas.dialects.pto.effects import Access, Phase, Role
from ptoas.dialects.pto.target import BLOCK_BYTES, REPEAT_BYTES, Arch, Pipe
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, element_dtype, tile_of

_CONVERSIONS = {
    "f32": DTypes("f16 bf16 f32 i16 i32 i64", a5_also="f8"),
    "f16": DTypes("f32 i8 i16 i32"),
    "bf16": DTypes("f32 i32", a5_also="f16"),
    "f8": DTypes("f32"),
    "i8": DTypes("f16", a5_also="i16 i32"),
    "i16": DTypes("f16 f32", a5_also="i8 i32"),
    "i32": DTypes("f16 f32 i16 i64", a5_also="i8"),
    "i64": DTypes("f32 i32"),
}
"""For each source, the targets that the library converts to. For any other it leaves dst as it was."""

_MOST_REPEATS = 255
_WORDS_PER_REPEAT = REPEAT_BYTES // 4


def high_precision(op: PTOOp) -> EnumAttribute[Precision] | None:
    """The op's `precisionType`, if it asks for more than the default."""
    precision = op.properties.get("precisionType")
    return precision if isinstance(precision, EnumAttribute) and precision.data is Precision.HIGH_PRECISION else None


class UnaryOp(VectorOp):
    src = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src",)
    IN_PLACE: ClassVar[tuple[str, ...]] = ("src",)
    DTYPES: ClassVar[DTypes] = FLOATS

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src", "dst")
        rules.same_valid(self, "src", "dst")


@irdl_op_definition
class TAbsOp(UnaryOp):
    """dst = |src|"""

    name = "pto.tabs"


@irdl_op_definition
class TNegOp(UnaryOp):
    """dst = -src"""

    name = "pto.tneg"
    DTYPES: ClassVar = NUMBERS_AND_BF16


@irdl_op_definition
class TExpOp(UnaryOp):
    """dst = exp(src)"""

    name = "pto.texp"
    precisionType = opt_prop_def(attrs.ExpPrecisionAttr)


@irdl_op_definition
class TLogOp(UnaryOp):
    """dst = ln(src)"""

    name = "pto.tlog"
    precisionType = opt_prop_def(attrs.LogPrecisionAttr)


@irdl_op_definition
class TSqrtOp(UnaryOp):
    """dst = sqrt(src)"""

    name = "pto.tsqrt"
    precisionType = opt_prop_def(attrs.SqrtPrecisionAttr)


@irdl_op_definition
class TRecipOp(UnaryOp):
    """dst = 1 / src"""

    name = "pto.trecip"
    precisionType = opt_prop_def(attrs.RecipPrecisionAttr)
    IN_PLACE: ClassVar = ()


@irdl_op_definition
class TRsqrtOp(VectorOp):
    """dst = 1 / sqrt(src)"""

    name = "pto.trsqrt"
    src = tile_operand()
    dst = tile_operand()
    tmp = opt_operand_def(TileBufType)
    precisionType = opt_prop_def(attrs.RsqrtPrecisionAttr)
    INS: ClassVar = ("src", "tmp")
    DTYPES: ClassVar = FLOATS
    SCRATCH_ON_A5: ClassVar = True

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src", "dst")
        rules.same_valid(self, "src", "dst")
        rules.at_least_bytes(self, "tmp", BLOCK_BYTES)

    def missing_scratch(self, arch: Arch) -> Tile | None:
        return scratch_tile(self.src, BLOCK_BYTES) if not self.tmp and high_precision(self) else None


class BinaryOp(VectorOp):
    src0 = tile_operand()
    src1 = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src0", "src1")
    IN_PLACE: ClassVar[tuple[str, ...]] = ("src0", "src1")
    DTYPES: ClassVar[DTypes] = NUMBERS

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src0", "src1", "dst")
        rules.same_valid(self, "src0", "src1", "dst")


@irdl_op_definition
class TAddOp(BinaryOp):
    """dst = src0 + src1"""

    name = "pto.tadd"
    DTYPES: ClassVar = NUMBERS_AND_BF16


@irdl_op_definition
class TSubOp(BinaryOp):
    """dst = src0 - src1"""

    name = "pto.tsub"


@irdl_op_definition
class TMulOp(BinaryOp):
    """dst = src0 * src1"""

    name = "pto.tmul"
    DTYPES: ClassVar = DTypes("i16 i32 f16 f32")


@irdl_op_definition
class TDivOp(BinaryOp):
    """dst = src0 / src1"""

    name = "pto.tdiv"
    precisionType = opt_prop_def(attrs.DivPrecisionAttr)
    DTYPES: ClassVar = DTypes("f16 f32", a5_also="i16 i32")


@irdl_op_definition
class TMaxOp(BinaryOp):
    """dst = max(src0, src1)"""

    name = "pto.tmax"


@irdl_op_definition
class TMinOp(BinaryOp):
    """dst = min(src0, src1)"""

    name = "pto.tmin"


class ScalarOp(VectorOp):
    src = tile_operand()
    scalar = operand_def()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src", "scalar")
    IN_PLACE: ClassVar[tuple[str, ...]] = ("src",)
    DTYPES: ClassVar[DTypes] = NUMBERS_AND_BF16

    def check_form(self, arch: Arch) -> None:
        rules.same_valid(self, "src", "dst")


@irdl_op_definition
class TAddSOp(ScalarOp):
    """dst = src + scalar"""

    name = "pto.tadds"


@irdl_op_definition
class TSubSOp(ScalarOp):
    """dst = src - scalar"""

    name = "pto.tsubs"


@irdl_op_definition
class TMulSOp(ScalarOp):
    """dst = src * scalar"""

    name = "pto.tmuls"


@irdl_op_definition
class TMaxSOp(ScalarOp):
    """dst = max(src, scalar)"""

    name = "pto.tmaxs"
    DTYPES: ClassVar = NUMBERS


@irdl_op_definition
class TMinSOp(ScalarOp):
    """dst = min(src, scalar)"""

    name = "pto.tmins"


@irdl_op_definition
class TDivSOp(VectorOp):
    """dst = lhs / rhs, where one of the two is a tile and the other a scalar"""

    name = "pto.tdivs"
    lhs = operand_def()
    rhs = operand_def()
    dst = tile_operand()
    precisionType = opt_prop_def(attrs.DivPrecisionAttr)
    INS: ClassVar = ("lhs", "rhs")
    DTYPES: ClassVar = NUMBERS

    @property
    def src(self) -> SSAValue:
        return self.lhs if isinstance(self.lhs.type, TileBufType) else self.rhs

    @property
    def scalar(self) -> SSAValue:
        return self.rhs if self.src is self.lhs else self.lhs

    def check(self, arch: Arch) -> None:
        rules.require(isinstance(self.src.type, TileBufType), "expects one tile and one scalar")
        super().check(arch)
        rules.same_valid(self, "src", "dst")

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if arch is Arch.A5 and is_integer(element_dtype(self.dst)):
            return (*super().phases(arch), scalar_tail(self.dst, self.src))
        return super().phases(arch)


def scalar_tail(written: SSAValue, *read: SSAValue) -> Phase:
    """A scalar loop that ends a vector call, with no flag after it."""
    return Phase(Pipe.S, (Access(written, Role.WRITE), *(Access(value, Role.READ) for value in read)))


@irdl_op_definition
class TCvtOp(VectorOp):
    """dst = src in dst's element type, rounded by `rmode` and saturated if `satmode` is ON"""

    name = "pto.tcvt"
    src = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    rmode = opt_prop_def(attrs.RoundModeAttr, default_value=attrs.RoundModeAttr(RoundMode.CAST_RINT))
    satmode = opt_prop_def(attrs.SaturationModeAttr, default_value=attrs.SaturationModeAttr(SaturationMode.OFF))
    INS: ClassVar = ("src", "tmp")
    INNER_ATTRIBUTES: ClassVar = ("rmode", "satmode")
    DTYPES: ClassVar = DTypes("i8 i16 i32 i64 f16 bf16 f32", a5_also="f8")
    ONE_DTYPE: ClassVar = ("src",)

    def check_form(self, arch: Arch) -> None:
        rules.dtype_in(self, self.DTYPES, arch, "dst")
        rules.same_valid(self, "src", "dst")
        ends = family(element_dtype(self.src)), family(element_dtype(self.dst))
        rules.require("f8" not in ends or "f32" in ends, "converts 8-bit floats only from and to f32")
        if self.tmp:
            rows, cols = (1 if size is None else size for size in known_valid_shape(self.dst))
            rules.at_least_bytes(self, "tmp", self._scratch_bytes(arch, rows, cols))

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        source, target = family(element_dtype(self.src)), family(element_dtype(self.dst))
        if target not in (targets := _CONVERSIONS[source].on(arch)):
            yield f"has no form from {source} to {target} in the library for {arch}, only to {rules.one_of(targets)}"

    def _scratch_bytes(self, arch: Arch, rows: int, cols: int) -> int:
        """For this valid shape. a3 wraps around, rather than saturates, only by way of a 32-bit intermediate."""
        pair = element_dtype(self.src), element_dtype(self.dst).lstrip("s")
        if arch is Arch.A5 or self.satmode.data is SaturationMode.ON or 0 in (rows, cols):
            return 0
        if pair == ("f32", "i16"):
            # Whole repeats go through the scratch a row at a time; the rest of all rows goes at once.
            repeats, rest = divmod(cols * 4, REPEAT_BYTES)
            all_rests = (min(rows, _MOST_REPEATS) - 1) * storage_of(self.src).cols * 4 + rest if rest else 0
            return max(min(repeats, _MOST_REPEATS) * REPEAT_BYTES, all_rests)
        if pair in (("f16", "i16"), ("f16", "i8")):
            width = min(cols, _WORDS_PER_REPEAT)
            return max(width * 4, 128 + width * 2 if pair[1] == "i8" else 0)
        return 0

    def missing_scratch(self, arch: Arch) -> Tile | None:
        if self.tmp or not self._scratch_bytes(arch, 1, 1):
            return None
        dst = tile_of(self.dst)
        # Of the widths that an open valid shape allows, one in the last repeat needs the most.
        widths = [dst.valid_cols] if dst.valid_cols else range(dst.cols + 1)[-_WORDS_PER_REPEAT:]
        return scratch_tile("i32", max(self._scratch_bytes(arch, dst.rows, cols) for cols in widths))
