"""The regions that the vector unit runs."""

from typing import ClassVar

from xdsl.irdl import traits_def
from xdsl.traits import NoTerminator

from ptoas.dialects.pto.effects import Access, Role
from ptoas.dialects.pto.sections import RegionOp
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.dialects.vpto.base import RegisterOp, VPTOOp


class ScopeOp(VPTOOp, RegionOp):
    PIPE: ClassVar[Pipe | None] = Pipe.V

    def accesses(self, arch: Arch) -> list[Access]:
        found = (
            Access(getattr(op, name), role)
            for op in self.walk()
            if isinstance(op, RegisterOp)
            for names, role in ((op.LOADS, Role.READ), (op.STORES, Role.WRITE))
            for name in names
        )
        return list(dict.fromkeys(found))


class VecScopeOp(ScopeOp):
    """One launch of the vector unit. Registers live only inside it."""

    name = "pto.vecscope"
    traits = traits_def(NoTerminator())
    SYNTAX: ClassVar = "$body attr-dict"
