"""From a view to the pointer that VPTO's instructions take."""

from typing import ClassVar

from xdsl.irdl import operand_def, result_def, traits_def
from xdsl.traits import Pure

from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.types import Pointer, PtrType, ViewType, array_of
from ptoas.dialects.vpto.base import VPTOOp


class TensorViewAddrOp(VPTOOp):
    """A pointer to a view's first element."""

    name = "pto.tensor_view_addr"
    src = operand_def(ViewType)
    dst = result_def(PtrType)
    traits = traits_def(Pure())
    DERIVES: ClassVar = True
    SYNTAX: ClassVar = "$src attr-dict `:` type($src) `->` type($dst)"

    def check(self, arch: Arch) -> None:
        expected = PtrType(Pointer(array_of(self.src).dtype))
        require(self.dst.type == expected, f"expects the result to be a {expected}")
