"""The regions that the vector unit runs."""

from typing import ClassVar

from xdsl.dialects.func import CallOp
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.irdl import traits_def, var_operand_def
from xdsl.traits import NoTerminator

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.barriers import BarrierOp, BarrierSyncOp, CmoCacheInvalidOp, FenceBarrierAllOp, TSyncOp
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.buffer_ids import BufferIdOp
from ptoas.dialects.pto.cross_core import CrossCoreOp, SyncAllOp
from ptoas.dialects.pto.dps import DpsOp
from ptoas.dialects.pto.effects import Access, Element, FixedBytes, Role
from ptoas.dialects.pto.flags import AnyFlagOp
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.sections import RegionOp
from ptoas.dialects.pto.target import Arch, Pipe, Space, memory
from ptoas.dialects.pto.types import PtrType
from ptoas.dialects.vpto.base import RegisterOp, VPTOOp
from ptoas.dialects.vpto.scalar_memory import DcciOp, DsbOp

_SYNC = (
    AnyFlagOp,
    BarrierOp,
    BarrierSyncOp,
    TSyncOp,
    FenceBarrierAllOp,
    CmoCacheInvalidOp,
    BufferIdOp,
    CrossCoreOp,
    SyncAllOp,
    DsbOp,
    DcciOp,
)


class ScopeOp(VPTOOp, RegionOp):
    """One piece of work on pipe V. Scalar loads and stores in it are a part of that work."""

    PIPE: ClassVar[Pipe | None] = Pipe.V
    traits = traits_def(NoTerminator())

    def accesses(self, arch: Arch) -> list[Access]:
        found: list[Access] = []
        for op in self.body.walk():
            if isinstance(op, RegisterOp):
                roles = ((op.LOADS, Role.READ), (op.STORES, Role.WRITE))
                found += (Access(self._outside(getattr(op, name)), role) for names, role in roles for name in names)
            elif isinstance(op, PTOOp):
                for target, role in op.accesses(arch):
                    whole = target.pointer if isinstance(target, Element) else target
                    found.append(Access(self._outside(whole) if isinstance(whole, SSAValue) else whole, role))
            elif isinstance(op, CallOp):
                found.append(Access(FixedBytes(Space.VEC, 0, memory(arch, Space.VEC).capacity), Role.WRITE))
                found += (Access(self._outside(x), Role.WRITE) for x in op.arguments if isinstance(x.type, PtrType))
        return list(dict.fromkeys(found))

    def _outside(self, value: SSAValue) -> SSAValue:
        if isinstance(value, BlockArgument) and value.block is self.body.block:
            return self.operands[value.index]
        return value

    def check(self, arch: Arch) -> None:
        require(len(self.body.blocks) == 1, f"expects one block, not {len(self.body.blocks)}")
        wanted, found = (", ".join(map(str, types)) for types in (self.operand_types, self.body.block.arg_types))
        require(found == wanted, f"expects its block to take ({wanted}), not ({found})")
        for op in self.body.walk():
            if _must_be_outside(op):
                raise op_error(op, f"must be outside '{self.name}'", about(self, "note", "the scope is here"))


def _must_be_outside(op: Operation) -> bool:
    """Sync, and work on any pipe but S. It asks only the class, since the op is not verified yet."""
    if isinstance(op, (*_SYNC, DpsOp)):
        return True
    return isinstance(op, PTOOp) and op.PIPE not in (None, Pipe.S)


class VecScopeOp(ScopeOp):
    """One launch of the vector unit. Registers live only inside it."""

    name = "pto.vecscope"
    SYNTAX: ClassVar = "$body attr-dict"


class StrictVecScopeOp(ScopeOp):
    """A `pto.vecscope` that takes all that it uses from outside as arguments."""

    name = "pto.strict_vecscope"
    captures = var_operand_def()
    IS_ISOLATED: ClassVar = True
    SYNTAX: ClassVar = "`` `(` $captures `)` $body attr-dict `:` `(` type($captures) `)` `->` `(` `)`"

    def uncaptured_uses(self) -> list[tuple[Operation, int]]:
        """The operands in the body that come from outside it."""
        return [
            (op, index)
            for op in self.body.walk()
            for index, value in enumerate(op.operands)
            if not self.body.is_ancestor(value.owner)
        ]

    def check(self, arch: Arch) -> None:
        super().check(arch)
        for op, _ in self.uncaptured_uses():
            raise op_error(op, f"uses a value from outside '{self.name}', which must take it as an argument")
