"""Registers with one value in every lane."""

from typing import ClassVar

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, opt_prop_def, result_def, traits_def
from xdsl.traits import Pure

from ptoas.dialects.pto.dtypes import DTYPE_BYTES, dtype_of, family
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.addressing import require_token
from ptoas.dialects.vpto.base import RegisterOp, mask_operand, require_mask_for, require_one_type
from ptoas.dialects.vpto.types import VRegType, vreg_of


def _require_lane_value(scalar: SSAValue, register: SSAValue) -> None:
    found, wanted = dtype_of(scalar.type), vreg_of(register).dtype
    require(DTYPE_BYTES[wanted] <= 4, f"expects lanes of 8, 16 or 32 bits, not {wanted}")
    fits = found == wanted or (family(found) == family(wanted) and family(found).startswith("i"))
    require(fits, f"expects a scalar of the lanes' type, {wanted}, not {found}")


class VbrOp(RegisterOp):
    """Puts a scalar in every lane."""

    name = "pto.vbr"
    value = operand_def()
    result = result_def(VRegType)
    traits = traits_def(Pure())
    SYNTAX: ClassVar = "$value attr-dict `:` type($value) `->` type($result)"

    def check(self, arch: Arch) -> None:
        _require_lane_value(self.value, self.result)


class VdupOp(RegisterOp):
    """Puts a scalar, or a register's lowest or highest lane, in the active lanes. The others are zero."""

    name = "pto.vdup"
    input = operand_def()
    mask = mask_operand()
    position = opt_prop_def(StringAttr)
    result = result_def(VRegType)
    traits = traits_def(Pure())
    SYNTAX: ClassVar = "$input `,` $mask attr-dict `:` type($input) `,` type($mask) `->` type($result)"

    def check(self, arch: Arch) -> None:
        require_mask_for(self, "result", "mask")
        require_token(self.position, "position", ("LOWEST", "HIGHEST"))
        if isinstance(self.input.type, VRegType):
            require_one_type(self, "input", "result")
        else:
            require(self.position is None, "takes a position only with a register as input")
            _require_lane_value(self.input, self.result)
