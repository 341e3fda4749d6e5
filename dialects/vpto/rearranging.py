"""Instructions that move lanes within and between registers."""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType, StringAttr
from xdsl.irdl import operand_def, prop_def, result_def, traits_def
from xdsl.traits import Pure

from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, DTypes, is_integer
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.arithmetic import INTEGERS, MaskedOp, UnaryOp, plain_syntax
from ptoas.dialects.vpto.base import RegisterOp, mask_operand, require_lanes_in, require_one_type, vreg_operand
from ptoas.dialects.vpto.types import VRegType, vreg_of


def _require_half(part: StringAttr) -> None:
    require(part.data in ("LOWER", "HIGHER"), f"expects part to be LOWER or HIGHER, not {part}")


class ShuffleOp(RegisterOp):
    traits = traits_def(Pure())


class TwoHalvesOp(ShuffleOp):
    lhs = vreg_operand()
    rhs = vreg_operand()
    low = result_def(VRegType)
    high = result_def(VRegType)
    SYNTAX: ClassVar[str] = plain_syntax("lhs rhs", "low high")

    def check(self, arch: Arch) -> None:
        require_one_type(self, "lhs", "rhs", "low", "high")


class VIntlvOp(TwoHalvesOp):
    """low, high = lhs[0], rhs[0], lhs[1], rhs[1] and so on"""

    name = "pto.vintlv"


class VDIntlvOp(TwoHalvesOp):
    """low, high = the even and the odd lanes of lhs, and then of rhs"""

    name = "pto.vdintlv"


class OneHalfOp(ShuffleOp):
    lhs = vreg_operand()
    rhs = vreg_operand()
    part = prop_def(StringAttr)
    result = result_def(VRegType)
    SYNTAX: ClassVar[str] = plain_syntax("lhs rhs", word="part")

    def check(self, arch: Arch) -> None:
        require_one_type(self, "lhs", "rhs", "result")
        _require_half(self.part)


class VIntlvV2Op(OneHalfOp):
    """result = the LOWER or the HIGHER result of `vintlv`"""

    name = "pto.vintlvv2"


class VDIntlvV2Op(OneHalfOp):
    """result = the LOWER or the HIGHER result of `vdintlv`"""

    name = "pto.vdintlvv2"


class LaneChoiceOp(ShuffleOp):
    src0 = vreg_operand()
    src1 = vreg_operand()
    result = result_def(VRegType)
    SYNTAX: ClassVar[str] = plain_syntax("src0 src1")

    def check(self, arch: Arch) -> None:
        require_one_type(self, "src0", "result")
        values, indices = vreg_of(self.src0), vreg_of(self.src1)
        require(values.lanes == indices.lanes, f"expects src1 to have {values.lanes} lanes, not {indices.lanes}")


class VSelROp(LaneChoiceOp):
    """result[i] = src0[src1[i]]"""

    name = "pto.vselr"

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require(is_integer(dtype := vreg_of(self.src1).dtype), f"expects the lanes of src1 to be integers, not {dtype}")


class VSelRV2Op(LaneChoiceOp):
    """A variant of `vselr`, of which the specification gives only the form"""

    name = "pto.vselrv2"


class VSqzOp(UnaryOp):
    """result = the lanes of input that are in mask, in their order, and then zeros"""

    name = "pto.vsqz"
    DTYPES: ClassVar = DTypes("i8 i16 i32 f16 bf16 f32 f8 hif8")


class VUSqzOp(MaskedOp):
    """result[i] = the number of lanes of mask before lane i"""

    name = "pto.vusqz"
    src = vreg_operand()
    mask = mask_operand()
    result = result_def(VRegType)
    SYNTAX: ClassVar = plain_syntax("src mask")
    DTYPES: ClassVar = INTEGERS
    ONE_TYPE: ClassVar = ("src", "result")
    SIGNED_ONLY: ClassVar = True


class VPackOp(ShuffleOp):
    """The LOWER or the HIGHER half of result = the low half of each lane of src. The other half is 0"""

    name = "pto.vpack"
    src = vreg_operand()
    part = prop_def(StringAttr)
    result = result_def(VRegType)
    SYNTAX: ClassVar = plain_syntax("src", word="part")

    def check(self, arch: Arch) -> None:
        require_lanes_in(self, "src", DTypes("i16 i32"))
        wanted, found = f"ui{4 * DTYPE_BYTES[vreg_of(self.src).dtype]}", vreg_of(self.result).dtype
        require(found == wanted, f"expects the lanes of result to be {wanted}, not {found}")
        _require_half(self.part)


class UnpackOp(ShuffleOp):
    src = vreg_operand()
    part = operand_def(IndexType)
    result = result_def(VRegType)
    SYNTAX: ClassVar[str] = "$src `,` $part attr-dict `:` type($src) `->` type($result)"

    def check(self, arch: Arch) -> None:
        require_lanes_in(self, "src", INTEGERS)
        require_lanes_in(self, "result", DTypes(f"i{16 * DTYPE_BYTES[vreg_of(self.src).dtype]}"))
        require((part := constant_of(self.part)) in (None, 0, 1), f"expects part to be 0 or 1, not {part}")


class VSUnpackOp(UnpackOp):
    """result = half 0 or 1 of src, with each lane extended by its sign"""

    name = "pto.vsunpack"


class VZUnpackOp(UnpackOp):
    """result = half 0 or 1 of src, with each lane extended by zeros"""

    name = "pto.vzunpack"
