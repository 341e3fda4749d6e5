"""Elementwise arithmetic and elementary functions."""

from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, opt_operand_def, opt_prop_def

from ptoas.dialects.pto import attributes as attrs
from ptoas.dialects.pto import rules
from ptoas.dialects.pto.dps import tile_operand
from ptoas.dialects.pto.dtypes import FLOATS, NUMBERS, NUMBERS_AND_BF16, DTypes, is_integer
from ptoas.dialects.pto.effects import FlagId, Phase, own_flags
from ptoas.dialects.pto.elementwise import BinaryOp, ElementwiseOp, ScalarOp, UnaryOp, high_precision, scalar_tail
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe
from ptoas.dialects.pto.types import TileBufType, element_dtype


class TAbsOp(UnaryOp):
    """dst = |src|"""

    name = "pto.tabs"


class TNegOp(UnaryOp):
    """dst = -src"""

    name = "pto.tneg"
    DTYPES: ClassVar = NUMBERS_AND_BF16
    LIBRARY_LACKS: ClassVar = {Arch.A5: "i8"}

    def check_form(self, arch: Arch) -> None:
        rules.same_valid(self, "src", "dst", axes=(rules.COLS,) if arch is Arch.A5 else (rules.ROWS, rules.COLS))


class TExpOp(UnaryOp):
    """dst = exp(src)"""

    name = "pto.texp"
    precisionType = opt_prop_def(attrs.ExpPrecisionAttr)


class TLogOp(UnaryOp):
    """dst = ln(src)"""

    name = "pto.tlog"
    precisionType = opt_prop_def(attrs.LogPrecisionAttr)


class TSqrtOp(UnaryOp):
    """dst = sqrt(src)"""

    name = "pto.tsqrt"
    precisionType = opt_prop_def(attrs.SqrtPrecisionAttr)


class TRecipOp(UnaryOp):
    """dst = 1 / src"""

    name = "pto.trecip"
    precisionType = opt_prop_def(attrs.RecipPrecisionAttr)
    IN_PLACE: ClassVar = ()


class TRsqrtOp(ElementwiseOp):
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
        rules.require(
            self.tmp or not high_precision(self),
            f"expects tmp when precisionType is high_precision; pass a vec tile of at least {BLOCK_BYTES} bytes",
        )


class TAddOp(BinaryOp):
    """dst = src0 + src1"""

    name = "pto.tadd"
    DTYPES: ClassVar = NUMBERS_AND_BF16


class TSubOp(BinaryOp):
    """dst = src0 - src1"""

    name = "pto.tsub"


class TMulOp(BinaryOp):
    """dst = src0 * src1"""

    name = "pto.tmul"
    DTYPES: ClassVar = DTypes("i16 i32 f16 f32")


class TDivOp(BinaryOp):
    """dst = src0 / src1"""

    name = "pto.tdiv"
    precisionType = opt_prop_def(attrs.DivPrecisionAttr)
    DTYPES: ClassVar = DTypes("f16 f32", a5_also="i16 i32")


class TMaxOp(BinaryOp):
    """dst = max(src0, src1)"""

    name = "pto.tmax"


class TMinOp(BinaryOp):
    """dst = min(src0, src1)"""

    name = "pto.tmin"


class TAddSOp(ScalarOp):
    """dst = src + scalar"""

    name = "pto.tadds"


class TSubSOp(ScalarOp):
    """dst = src - scalar"""

    name = "pto.tsubs"


class TMulSOp(ScalarOp):
    """dst = src * scalar"""

    name = "pto.tmuls"
    ROWS_MAY_DIFFER_ON: ClassVar = Arch.A5
    LIBRARY_LACKS: ClassVar = {Arch.A5: "i8"}


class TMaxSOp(ScalarOp):
    """dst = max(src, scalar)"""

    name = "pto.tmaxs"
    ROWS_MAY_DIFFER_ON: ClassVar = Arch.A3


class TMinSOp(ScalarOp):
    """dst = min(src, scalar)"""

    name = "pto.tmins"


class TDivSOp(ElementwiseOp):
    """dst = lhs / rhs, where one of the two is a tile and the other a scalar"""

    name = "pto.tdivs"
    lhs = operand_def()
    rhs = operand_def()
    dst = tile_operand()
    precisionType = opt_prop_def(attrs.DivPrecisionAttr)
    INS: ClassVar = ("lhs", "rhs")
    DTYPES: ClassVar = NUMBERS
    LIBRARY_LACKS: ClassVar = {Arch.A5: "i8"}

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

    def has_scalar_loop(self, arch: Arch) -> bool:
        return arch is Arch.A3 and is_integer(element_dtype(self.dst))

    def in_place_inputs(self, arch: Arch) -> tuple[str, ...]:
        # a3 first fills dst with a float scalar. In place it multiplies by the reciprocal, which rounds differently.
        if arch is Arch.A3 and not self.has_scalar_loop(arch):
            return ()
        return ("lhs",) if self.src is self.lhs else ("rhs",)

    def bears_in_place(self, arch: Arch) -> bool:
        return self.src is self.lhs

    def _ends_on_scalar_pipe(self, arch: Arch) -> bool:
        return arch is Arch.A5 and is_integer(element_dtype(self.dst))

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        return own_flags((Pipe.V, Pipe.S)) if self._ends_on_scalar_pipe(arch) else super().library_flags(arch)

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if self._ends_on_scalar_pipe(arch):
            return (*super().phases(arch), scalar_tail(self.dst, self.src))
        return super().phases(arch)
