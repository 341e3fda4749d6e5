"""Instructions that combine the lanes of a mask. What they find goes in the first lanes, and the others become 0."""

from typing import ClassVar

from xdsl.dialects.builtin import i32
from xdsl.irdl import operand_def, result_def

from ptoas.dialects.pto.dtypes import FLOATS, DTypes, family
from ptoas.dialects.pto.rules import require
from ptoas.dialects.vpto.arithmetic import MaskedOp, UnaryOp, plain_syntax
from ptoas.dialects.vpto.base import mask_operand, vreg_operand
from ptoas.dialects.vpto.types import MaskType, VRegType, vreg_of


def sum_dtype(dtype: str) -> str:
    """That of the result of `pto.vcadd`, which doubles the width of narrow integers."""
    kind = family(dtype)
    return dtype.replace(kind, {"i8": "i16", "i16": "i32"}.get(kind, kind))


class VCAddOp(UnaryOp):
    """result[0] = the sum of the lanes, twice as wide if they are 8- or 16-bit integers"""

    name = "pto.vcadd"
    ONE_TYPE: ClassVar = ("input",)

    def check_form(self) -> None:
        wanted, found = sum_dtype(vreg_of(self.input).dtype), vreg_of(self.result).dtype
        # Signless lanes are signed.
        require(found.lstrip("s") == wanted.lstrip("s"), f"expects the lanes of result to be {wanted}, not {found}")


class VCMaxOp(UnaryOp):
    """result[0] = the largest lane, and the bits of result[1] = the number of the first lane that has it"""

    name = "pto.vcmax"


class VCMinOp(UnaryOp):
    """result[0] = the smallest lane, and the bits of result[1] = the number of the first lane that has it"""

    name = "pto.vcmin"


class VCGAddOp(UnaryOp):
    """result[g] = the sum of the lanes in the g-th 32 bytes"""

    name = "pto.vcgadd"


class VCGMaxOp(UnaryOp):
    """result[g] = the largest lane in the g-th 32 bytes"""

    name = "pto.vcgmax"


class VCGMinOp(UnaryOp):
    """result[g] = the smallest lane in the g-th 32 bytes"""

    name = "pto.vcgmin"


class VCPAddOp(UnaryOp):
    """result[i] = the sum of lanes 0 to i"""

    name = "pto.vcpadd"
    DTYPES: ClassVar = FLOATS


class MarkedExtremeOp(MaskedOp):
    input = vreg_operand()
    mask = mask_operand()
    value = result_def(VRegType)
    predicate = result_def(MaskType)
    SYNTAX: ClassVar[str] = plain_syntax("input mask", "value predicate")
    ONE_TYPE: ClassVar[tuple[str, ...]] = ("input", "value")
    MASKS: ClassVar[tuple[str, ...]] = ("mask", "predicate")


class VCBMaxOp(MarkedExtremeOp):
    """value[0] = the largest lane, and predicate = the lanes that equal it"""

    name = "pto.vcbmax"


class VCBMinOp(MarkedExtremeOp):
    """value[0] = the smallest lane, and predicate = the lanes that equal it"""

    name = "pto.vcbmin"


class HistogramOp(MaskedOp):
    """A register has counters for half of a byte's values: `bin` is 0 for the lower half, and 1 for the upper."""

    acc = operand_def(VRegType.of("ui16"))
    source = operand_def(VRegType.of("ui8"))
    mask = mask_operand()
    bin = operand_def(i32)
    result = result_def(VRegType.of("ui16"))
    SYNTAX: ClassVar[str] = plain_syntax("acc source mask bin")
    DTYPES: ClassVar[DTypes] = DTypes("i8")
    ONE_TYPE: ClassVar[tuple[str, ...]] = ("source",)


class CHistOp(HistogramOp):
    """result[i] = acc[i] + how many lanes of source are at most 128 * bin + i"""

    name = "pto.chistv2"


class DHistOp(HistogramOp):
    """result[i] = acc[i] + how many lanes of source equal 128 * bin + i"""

    name = "pto.dhistv2"
