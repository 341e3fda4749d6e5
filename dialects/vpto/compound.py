"""Instructions that do two steps in each lane, or give two results: activations, multiply-adds and carries."""

from typing import ClassVar

from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import operand_def, prop_def, result_def

from ptoas.dialects.pto.dtypes import FLOATS, DTypes
from ptoas.dialects.pto.rules import require
from ptoas.dialects.vpto.arithmetic import MULTIPLIABLE, BinaryOp, MaskedOp, ScalarOp, plain_syntax, require_scalar_for
from ptoas.dialects.vpto.base import mask_operand, require_lanes_in, vreg_operand
from ptoas.dialects.vpto.types import MaskType, VRegType

_WORDS = DTypes("i32")


class VLReluOp(ScalarOp):
    """result = input where input >= 0, and input * scalar elsewhere"""

    name = "pto.vlrelu"
    DTYPES: ClassVar = FLOATS


class VPReluOp(BinaryOp):
    """result = lhs where lhs >= 0, and lhs * rhs elsewhere"""

    name = "pto.vprelu"
    DTYPES: ClassVar = FLOATS


class VExpDifOp(MaskedOp):
    """result = exp(input - max) in f32. Of f16 lanes, `part` takes the EVEN or the ODD ones"""

    name = "pto.vexpdif"
    input = vreg_operand()
    max = vreg_operand()
    mask = mask_operand()
    part = prop_def(StringAttr)
    result = result_def(VRegType)
    SYNTAX: ClassVar = plain_syntax("input max mask", word="part")
    DTYPES: ClassVar = FLOATS
    ONE_TYPE: ClassVar = ("input", "max")

    def check_form(self) -> None:
        require_lanes_in(self, "result", DTypes("f32"))
        require(self.part.data in ("EVEN", "ODD"), f"expects part to be EVEN or ODD, not {self.part}")


class VAxpyOp(MaskedOp):
    """result = alpha * src0 + src1, rounded once"""

    name = "pto.vaxpy"
    src0 = vreg_operand()
    src1 = vreg_operand()
    alpha = operand_def()
    mask = mask_operand()
    result = result_def(VRegType)
    SYNTAX: ClassVar = plain_syntax("src0 src1 alpha mask")
    DTYPES: ClassVar = FLOATS
    ONE_TYPE: ClassVar = ("src0", "src1", "result")

    def check_form(self) -> None:
        require_scalar_for(self, "src0", "alpha")


class MultiplyAddOp(MaskedOp):
    acc = vreg_operand()
    lhs = vreg_operand()
    rhs = vreg_operand()
    mask = mask_operand()
    result = result_def(VRegType)
    SYNTAX: ClassVar[str] = plain_syntax("acc lhs rhs mask")
    ONE_TYPE: ClassVar[tuple[str, ...]] = ("acc", "lhs", "rhs", "result")


class VMAddOp(MultiplyAddOp):
    """result = acc * lhs + rhs, rounded once"""

    name = "pto.vmadd"
    DTYPES: ClassVar = DTypes("f16 bf16 f32")


class VMulAOp(MultiplyAddOp):
    """result = acc + lhs * rhs, rounded once"""

    name = "pto.vmula"
    DTYPES: ClassVar = MULTIPLIABLE


class VMulLOp(MaskedOp):
    """low, high = the two halves of the 64-bit product lhs * rhs"""

    name = "pto.vmull"
    lhs = vreg_operand()
    rhs = vreg_operand()
    mask = mask_operand()
    low = result_def(VRegType)
    high = result_def(VRegType)
    SYNTAX: ClassVar = plain_syntax("lhs rhs mask", "low high")
    DTYPES: ClassVar = _WORDS
    ONE_TYPE: ClassVar = ("lhs", "rhs", "low", "high")


class CarryOp(MaskedOp):
    """Takes its lanes as unsigned. A subtraction sets `carry` where it does not borrow."""

    result = result_def(VRegType)
    carry = result_def(MaskType)
    DTYPES: ClassVar[DTypes] = _WORDS
    ONE_TYPE: ClassVar[tuple[str, ...]] = ("lhs", "rhs", "result")
    SUBTRACTS: ClassVar[bool] = False


class CarryOutOp(CarryOp):
    lhs = vreg_operand()
    rhs = vreg_operand()
    mask = mask_operand()
    SYNTAX: ClassVar[str] = plain_syntax("lhs rhs mask", "result carry")
    MASKS: ClassVar[tuple[str, ...]] = ("mask", "carry")


class CarryInOutOp(CarryOp):
    lhs = vreg_operand()
    rhs = vreg_operand()
    carry_in = mask_operand()
    mask = mask_operand()
    SYNTAX: ClassVar[str] = plain_syntax("lhs rhs carry_in mask", "result carry")
    MASKS: ClassVar[tuple[str, ...]] = ("carry_in", "mask", "carry")


class VAddCOp(CarryOutOp):
    """result, carry = lhs + rhs"""

    name = "pto.vaddc"


class VSubCOp(CarryOutOp):
    """result = lhs - rhs, and carry = whether that does not borrow"""

    name = "pto.vsubc"
    SUBTRACTS: ClassVar = True


class VAddCSOp(CarryInOutOp):
    """result, carry = lhs + rhs + carry_in"""

    name = "pto.vaddcs"


class VSubCSOp(CarryInOutOp):
    """result = lhs - rhs - (1 - carry_in), and carry = whether that does not borrow"""

    name = "pto.vsubcs"
    SUBTRACTS: ClassVar = True
