"""Elementwise powers."""

from typing import ClassVar

from xdsl.dialects.utils import EnumAttribute
from xdsl.irdl import irdl_attr_definition, operand_def, opt_operand_def, opt_prop_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import Precision
from ptoas.dialects.pto.dps import tile_operand
from ptoas.dialects.pto.dtypes import DTypes, is_integer
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.elementwise import ElementwiseOp, high_precision, require_scalar_like, scratch_like
from ptoas.dialects.pto.enum_syntax import Spaced
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, element_dtype


@irdl_attr_definition
class PowPrecisionAttr(Spaced, EnumAttribute[Precision]):
    name = "pto.pow_precision"


class PowerOp(ElementwiseOp):
    precisionType = opt_prop_def(PowPrecisionAttr)
    KIND: ClassVar[Kind] = Kind.PLAIN
    READS: ClassVar[tuple[str, ...]] = ("base", "exp", "src")
    DTYPES: ClassVar[DTypes] = DTypes("i8 i16 i32 f32", a5_also="f16 bf16")
    ONE_DTYPE: ClassVar[tuple[str, ...]] = (*READS, "dst")
    TAKES_TMP: ClassVar[bool] = True
    SCRATCH_VALID_LIKE: ClassVar[str] = "dst"
    SCALAR_LOOP_ON_A3: ClassVar[bool] = True

    @property
    def is_integral(self) -> bool:
        return is_integer(element_dtype(self.operands[0]))

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, *self.READS, "dst")
        rules.same_valid(self, *self.READS, "dst")
        dtype = element_dtype(self.operands[0])
        if high_precision(self):
            rules.require(arch is Arch.A5, "does not support precisionType high_precision on a3; leave it out")
            rules.require(not self.is_integral, f"expects f16, bf16 or f32 with high_precision on a5, not {dtype}")
        else:
            rules.require(dtype != "bf16", "takes bf16 only when precisionType is high_precision")
        if self.operand("tmp"):
            rules.require(not self.is_integral, "does not accept tmp when the element type is an integer; leave it out")
            if arch is Arch.A3:
                rules.row_major(self, "tmp")
                rules.same_element_size(self, "tmp", "dst")
                rules.same_valid(self, "tmp", "dst")

    def missing_scratch(self, arch: Arch) -> Tile | None:
        return None if self.is_integral else super().missing_scratch(arch)

    def a3_scratch(self) -> Tile:
        return scratch_like(self.outputs()[0])

    def in_place_inputs(self, arch: Arch) -> tuple[str, ...]:
        """For floats, a3 reads the sources again to mend the special cases."""
        return tuple(name for name in self.READS if self.operand(name)) if arch is Arch.A5 or self.is_integral else ()


class TPowOp(PowerOp):
    """dst = base to the power of exp"""

    name = "pto.tpow"
    base = tile_operand()
    exp = tile_operand()
    dst = tile_operand()
    tmp = opt_operand_def(TileBufType)
    INS: ClassVar = ("base", "exp", "tmp")


class TPowSOp(PowerOp):
    """dst = src to the power of scalar"""

    name = "pto.tpows"
    src = tile_operand()
    scalar = operand_def()
    dst = tile_operand()
    tmp = opt_operand_def(TileBufType)
    INS: ClassVar = ("src", "scalar", "tmp")

    def check_form(self, arch: Arch) -> None:
        super().check_form(arch)
        require_scalar_like(self.scalar, self.src)
