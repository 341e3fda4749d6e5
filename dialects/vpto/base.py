"""The base classes of VPTO's ops, and the rules that many share."""

from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import operand_def

from ptoas.dialects.pto.base import PTOOp, arch_of
from ptoas.dialects.pto.dtypes import DTypes, family
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.types import MaskType, VRegType, vreg_of


class VPTOOp(PTOOp):
    """An instruction of a5."""

    def verify_(self) -> None:
        require(arch_of(self) is Arch.A5, "is an instruction of a5, so it requires --pto-arch=a5")
        self.check(Arch.A5)


class RegisterOp(VPTOOp):
    """An instruction of the vector unit. It has no phase of its own: the scope around it is the work on pipe V."""

    LOADS: ClassVar[tuple[str, ...]] = ()
    """The pointers through which it reads vec."""
    STORES: ClassVar[tuple[str, ...]] = ()


def vreg_operand() -> SSAValue:
    return operand_def(VRegType)


def mask_operand() -> SSAValue:
    return operand_def(MaskType)


def require_one_type(op: PTOOp, *names: str) -> None:
    """For operands and results, by name."""
    first, *others = (name for name in names if op.operand(name))
    for name in others:
        wanted, found = getattr(op, first).type, getattr(op, name).type
        require(found == wanted, f"expects {name} to have the type of {first}, {wanted}, not {found}")


def require_mask_for(op: PTOOp, register: str, *masks: str) -> None:
    wanted = MaskType.of(dtype := vreg_of(getattr(op, register)).dtype)
    for name in masks:
        found = getattr(op, name).type
        require(found == wanted, f"expects {name} to be a {wanted} for lanes of {dtype}, not {found}")


def require_lanes_in(op: PTOOp, register: str, dtypes: DTypes) -> None:
    dtype, allowed = vreg_of(getattr(op, register)).dtype, dtypes.on(Arch.A5)
    require(family(dtype) in allowed, f"expects the lanes of {register} to be one of {', '.join(allowed)}, not {dtype}")
