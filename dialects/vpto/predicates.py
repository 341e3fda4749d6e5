"""Masks from masks."""

from typing import ClassVar

from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import prop_def, result_def, traits_def
from xdsl.traits import Pure

from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.addressing import require_token
from ptoas.dialects.vpto.base import RegisterOp, mask_operand, require_one_type
from ptoas.dialects.vpto.patterns import GranularOp
from ptoas.dialects.vpto.types import MaskType


class PredicateOp(RegisterOp):
    result = result_def(MaskType)
    traits = traits_def(Pure())


class BinaryPredicateOp(PredicateOp):
    src0 = mask_operand()
    src1 = mask_operand()
    mask = mask_operand()
    SYNTAX: ClassVar = (
        "$src0 `,` $src1 `,` $mask attr-dict `:` type($src0) `,` type($src1) `,` type($mask) `->` type($result)"
    )

    def check(self, arch: Arch) -> None:
        require_one_type(self, "src0", "src1", "mask", "result")


class PandOp(BinaryPredicateOp):
    """The lanes that are active in `src0`, `src1` and `mask`."""

    name = "pto.pand"


class PorOp(BinaryPredicateOp):
    """The lanes of `mask` that are active in `src0` or `src1`."""

    name = "pto.por"


class PxorOp(BinaryPredicateOp):
    """The lanes of `mask` that are active in just one of `src0` and `src1`."""

    name = "pto.pxor"


class PselOp(BinaryPredicateOp):
    """`src0` where `mask` is active, and `src1` elsewhere."""

    name = "pto.psel"


class PnotOp(PredicateOp):
    """The lanes of `mask` that are not active in `input`."""

    name = "pto.pnot"
    input = mask_operand()
    mask = mask_operand()
    SYNTAX: ClassVar = "$input `,` $mask attr-dict `:` type($input) `,` type($mask) `->` type($result)"

    def check(self, arch: Arch) -> None:
        require_one_type(self, "input", "mask", "result")


class PbitcastOp(PredicateOp):
    """The same 256 bits, at another granularity."""

    name = "pto.pbitcast"
    input = mask_operand()
    SYNTAX: ClassVar = "$input attr-dict `:` type($input) `->` type($result)"


class HalfPredicateOp(PredicateOp):
    input = mask_operand()
    part = prop_def(StringAttr)
    SYNTAX: ClassVar = "$input `,` $part attr-dict `:` type($input) `->` type($result)"

    def check(self, arch: Arch) -> None:
        require_token(self.part, "part", ("LOWER", "HIGHER"))


class PpackOp(HalfPredicateOp):
    """Puts every other bit of `input` in one half of the result. The other half is zero."""

    name = "pto.ppack"


class PunpackOp(HalfPredicateOp):
    """Spreads one half of `input`'s bits over the even bits of the result. The odd ones are zero."""

    name = "pto.punpack"


class PredicatePairOp(GranularOp):
    lhs = mask_operand()
    rhs = mask_operand()
    low = result_def(MaskType)
    high = result_def(MaskType)
    SYNTAX: ClassVar = "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs) `->` type($low) `,` type($high)"


class PintlvOp(PredicatePairOp):
    pass


class PdintlvOp(PredicatePairOp):
    pass


class PintlvB8Op(PintlvOp):
    """An 8-bit lane of `lhs` and one of `rhs` in turn, first into `low` and then into `high`."""

    name = "pto.pintlv_b8"
    WIDTH: ClassVar = 1


class PintlvB16Op(PintlvOp):
    """A 16-bit lane of `lhs` and one of `rhs` in turn, first into `low` and then into `high`."""

    name = "pto.pintlv_b16"
    WIDTH: ClassVar = 2


class PintlvB32Op(PintlvOp):
    """A 32-bit lane of `lhs` and one of `rhs` in turn, first into `low` and then into `high`."""

    name = "pto.pintlv_b32"
    WIDTH: ClassVar = 4


class PdintlvB8Op(PdintlvOp):
    """The even 8-bit lanes of `lhs` and then `rhs` into `low`, and the odd ones into `high`."""

    name = "pto.pdintlv_b8"
    WIDTH: ClassVar = 1


class PdintlvB16Op(PdintlvOp):
    """The even 16-bit lanes of `lhs` and then `rhs` into `low`, and the odd ones into `high`."""

    name = "pto.pdintlv_b16"
    WIDTH: ClassVar = 2


class PdintlvB32Op(PdintlvOp):
    """The even 32-bit lanes of `lhs` and then `rhs` into `low`, and the odd ones into `high`."""

    name = "pto.pdintlv_b32"
    WIDTH: ClassVar = 4
