"""Instructions that compare lanes, and choose between them."""

from typing import ClassVar

from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import operand_def, prop_def, result_def

from ptoas.dialects.pto.dtypes import NUMBERS_AND_BF16, DTypes
from ptoas.dialects.pto.modes import CmpMode
from ptoas.dialects.vpto.addressing import require_token
from ptoas.dialects.vpto.arithmetic import MaskedOp, plain_syntax, require_scalar_for
from ptoas.dialects.vpto.base import mask_operand, vreg_operand
from ptoas.dialects.vpto.types import MaskType, VRegType


class CompareOp(MaskedOp):
    cmp_mode = prop_def(StringAttr)
    result = result_def(MaskType)
    DTYPES: ClassVar[DTypes] = NUMBERS_AND_BF16
    MASKS: ClassVar[tuple[str, ...]] = ("mask", "result")

    def check_form(self) -> None:
        require_token(self.cmp_mode, "cmp_mode", list(CmpMode))


class VCmpOp(CompareOp):
    """result = the lanes of mask in which src0 and src1 stand in the relation `cmp_mode`"""

    name = "pto.vcmp"
    src0 = vreg_operand()
    src1 = vreg_operand()
    mask = mask_operand()
    SYNTAX: ClassVar = plain_syntax("src0 src1 mask", word="cmp_mode")
    ONE_TYPE: ClassVar = ("src0", "src1")


class VCmpSOp(CompareOp):
    """result = the lanes of mask in which src and scalar stand in the relation `cmp_mode`"""

    name = "pto.vcmps"
    src = vreg_operand()
    scalar = operand_def()
    mask = mask_operand()
    SYNTAX: ClassVar = plain_syntax("src scalar mask", word="cmp_mode")
    ONE_TYPE: ClassVar = ("src",)

    def check_form(self) -> None:
        super().check_form()
        require_scalar_for(self, "src", "scalar")


class VSelOp(MaskedOp):
    """result = src0 in the lanes of mask, and src1 in the others"""

    name = "pto.vsel"
    src0 = vreg_operand()
    src1 = vreg_operand()
    mask = mask_operand()
    result = result_def(VRegType)
    SYNTAX: ClassVar = plain_syntax("src0 src1 mask")
    DTYPES: ClassVar = NUMBERS_AND_BF16
    ONE_TYPE: ClassVar = ("src0", "src1", "result")
