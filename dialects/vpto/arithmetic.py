"""Instructions that compute each lane from the same lane of their operands. Lanes outside the mask become 0."""

from typing import ClassVar

from xdsl.dialects.builtin import i16
from xdsl.irdl import operand_def, result_def, traits_def
from xdsl.traits import Pure

from ptoas.dialects.pto.dtypes import FLOATS, NUMBERS, NUMBERS_AND_BF16, DTypes, dtype_of, family
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.base import (
    RegisterOp,
    mask_operand,
    require_lanes_in,
    require_mask_for,
    require_one_type,
    vreg_operand,
)
from ptoas.dialects.vpto.types import VRegType, vreg_of

INTEGERS = DTypes("i8 i16 i32")
MULTIPLIABLE = DTypes("i16 i32 f16 bf16 f32")
_ADDABLE = DTypes("i8 i16 i32 i64 f16 bf16 f32")
_BITS = DTypes("i8 i16 i32 i64 f16 bf16 f32 f8 hif8")


def plain_syntax(operands: str, results: str = "result", word: str = "") -> str:
    """`%a, %b, "word" : A, B -> R`, from the names of the operands, the results and the property."""
    values = " `,` ".join(f"${name}" for name in (*operands.split(), *word.split()))
    ins, outs = (" `,` ".join(f"type(${name})" for name in names.split()) for names in (operands, results))
    return f"{values} attr-dict `:` {ins} `->` {outs}"


def require_scalar_for(op: RegisterOp, register: str, scalar: str) -> None:
    """A signless integer serves for lanes of either sign."""
    wanted, found = vreg_of(getattr(op, register)).dtype, dtype_of(getattr(op, scalar).type)
    require(found in (wanted, family(wanted)), f"expects {scalar} to have the lanes' type {wanted}, not {found}")


class MaskedOp(RegisterOp):
    """A function of registers under `mask`. A family adds its own rules in `check_form`."""

    traits = traits_def(Pure())
    DTYPES: ClassVar[DTypes] = NUMBERS
    ONE_TYPE: ClassVar[tuple[str, ...]]
    """The registers whose types agree, and have lanes among `DTYPES`."""
    MASKS: ClassVar[tuple[str, ...]] = ("mask",)
    SIGNED_ONLY: ClassVar[bool] = False

    @classmethod
    def takes(cls, dtype: str) -> bool:
        return family(dtype) in cls.DTYPES.on(Arch.A5) and not (cls.SIGNED_ONLY and dtype.startswith("u"))

    def check(self, arch: Arch) -> None:
        first = self.ONE_TYPE[0]
        dtype = vreg_of(getattr(self, first)).dtype
        require_lanes_in(self, first, self.DTYPES)
        require(self.takes(dtype), f"expects the integer lanes of {first} to be signed or signless, not {dtype}")
        require_one_type(self, *self.ONE_TYPE)
        require_mask_for(self, first, *self.MASKS)
        self.check_form()

    def check_form(self) -> None:
        pass


class UnaryOp(MaskedOp):
    input = vreg_operand()
    mask = mask_operand()
    result = result_def(VRegType)
    SYNTAX: ClassVar[str] = plain_syntax("input mask")
    ONE_TYPE: ClassVar[tuple[str, ...]] = ("input", "result")


class BinaryOp(MaskedOp):
    lhs = vreg_operand()
    rhs = vreg_operand()
    mask = mask_operand()
    result = result_def(VRegType)
    SYNTAX: ClassVar[str] = plain_syntax("lhs rhs mask")
    DTYPES: ClassVar[DTypes] = NUMBERS_AND_BF16
    ONE_TYPE: ClassVar[tuple[str, ...]] = ("lhs", "rhs", "result")


class ShiftOp(BinaryOp):
    DTYPES: ClassVar[DTypes] = INTEGERS
    ONE_TYPE: ClassVar[tuple[str, ...]] = ("lhs", "result")

    def check_form(self) -> None:
        wanted, found = f"s{family(vreg_of(self.lhs).dtype)}", vreg_of(self.rhs).dtype
        require(found == wanted, f"expects the counts in rhs to be {wanted}, not {found}")


class ScalarOp(MaskedOp):
    input = vreg_operand()
    scalar = operand_def()
    mask = mask_operand()
    result = result_def(VRegType)
    SYNTAX: ClassVar[str] = plain_syntax("input scalar mask")
    DTYPES: ClassVar[DTypes] = NUMBERS_AND_BF16
    ONE_TYPE: ClassVar[tuple[str, ...]] = ("input", "result")

    def check_form(self) -> None:
        require_scalar_for(self, "input", "scalar")


class ScalarShiftOp(ScalarOp):
    DTYPES: ClassVar[DTypes] = INTEGERS

    def check_form(self) -> None:
        require(self.scalar.type == i16, f"expects the count in scalar to be an i16, not {self.scalar.type}")


class VAbsOp(UnaryOp):
    """result = |input|"""

    name = "pto.vabs"


class VNegOp(UnaryOp):
    """result = -input"""

    name = "pto.vneg"


class VExpOp(UnaryOp):
    """result = exp(input)"""

    name = "pto.vexp"
    DTYPES: ClassVar = FLOATS


class VLnOp(UnaryOp):
    """result = ln(input)"""

    name = "pto.vln"
    DTYPES: ClassVar = FLOATS


class VSqrtOp(UnaryOp):
    """result = sqrt(input)"""

    name = "pto.vsqrt"
    DTYPES: ClassVar = FLOATS


class VReluOp(UnaryOp):
    """result = max(input, 0)"""

    name = "pto.vrelu"
    DTYPES: ClassVar = DTypes("i32 f16 f32")
    SIGNED_ONLY: ClassVar = True


class VNotOp(UnaryOp):
    """result = ~input"""

    name = "pto.vnot"
    DTYPES: ClassVar = DTypes("i8 i16 i32 i64")


class VAddOp(BinaryOp):
    """result = lhs + rhs"""

    name = "pto.vadd"
    DTYPES: ClassVar = _ADDABLE


class VSubOp(BinaryOp):
    """result = lhs - rhs"""

    name = "pto.vsub"
    DTYPES: ClassVar = _ADDABLE


class VMulOp(BinaryOp):
    """result = lhs * rhs"""

    name = "pto.vmul"
    DTYPES: ClassVar = MULTIPLIABLE


class VDivOp(BinaryOp):
    """result = lhs / rhs, rounded towards zero for integers"""

    name = "pto.vdiv"
    DTYPES: ClassVar = DTypes("i16 i32 f16 f32")
    SIGNED_ONLY: ClassVar = True


class VMaxOp(BinaryOp):
    """result = max(lhs, rhs)"""

    name = "pto.vmax"


class VMinOp(BinaryOp):
    """result = min(lhs, rhs)"""

    name = "pto.vmin"


class VAndOp(BinaryOp):
    """result = lhs & rhs"""

    name = "pto.vand"
    DTYPES: ClassVar = _BITS


class VOrOp(BinaryOp):
    """result = lhs | rhs"""

    name = "pto.vor"
    DTYPES: ClassVar = _BITS


class VXorOp(BinaryOp):
    """result = lhs ^ rhs"""

    name = "pto.vxor"
    DTYPES: ClassVar = _BITS


class VShlOp(ShiftOp):
    """result = lhs << rhs"""

    name = "pto.vshl"


class VShrOp(ShiftOp):
    """result = lhs >> rhs, which keeps the sign unless the type is unsigned"""

    name = "pto.vshr"


class VAddSOp(ScalarOp):
    """result = input + scalar"""

    name = "pto.vadds"


class VMulSOp(ScalarOp):
    """result = input * scalar"""

    name = "pto.vmuls"
    DTYPES: ClassVar = MULTIPLIABLE


class VMaxSOp(ScalarOp):
    """result = max(input, scalar)"""

    name = "pto.vmaxs"


class VMinSOp(ScalarOp):
    """result = min(input, scalar)"""

    name = "pto.vmins"


class VShlSOp(ScalarShiftOp):
    """result = input << scalar"""

    name = "pto.vshls"


class VShrSOp(ScalarShiftOp):
    """result = input >> scalar, which keeps the sign unless the type is unsigned"""

    name = "pto.vshrs"
