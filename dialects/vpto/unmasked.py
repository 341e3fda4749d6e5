"""Instructions that give a whole register, and take no mask."""

from typing import ClassVar

from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import operand_def, opt_prop_def, result_def, traits_def
from xdsl.traits import Pure

from ptoas.dialects.pto.dtypes import NUMBERS
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.arithmetic import plain_syntax, require_scalar_for
from ptoas.dialects.vpto.base import RegisterOp, require_lanes_in, vreg_operand
from ptoas.dialects.vpto.types import VRegType


class VBitcastOp(RegisterOp):
    """result = the bytes of input, as lanes of another type"""

    name = "pto.vbitcast"
    input = vreg_operand()
    result = result_def(VRegType)
    traits = traits_def(Pure())
    SYNTAX: ClassVar = plain_syntax("input")


class VCiOp(RegisterOp):
    """result[i] = index + i, or index - i if `order` is DESC"""

    name = "pto.vci"
    index = operand_def()
    order = opt_prop_def(StringAttr)
    result = result_def(VRegType)
    traits = traits_def(Pure())
    SYNTAX: ClassVar = plain_syntax("index")

    def check(self, arch: Arch) -> None:
        require_lanes_in(self, "result", NUMBERS)
        require_scalar_for(self, "result", "index")
        if self.order is not None:
            require(self.order.data in ("ASC", "DESC"), f"expects order to be ASC or DESC, not {self.order}")
