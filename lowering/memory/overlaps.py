"""Finds ops whose tiles, at their final addresses, overlap in a way that the library does not allow."""

from collections.abc import Iterator

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.base import PTOOp, arch_of, functions
from ptoas.dialects.pto.effects import Kind, Padded, Role
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.types import TileBufType
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.values import Values


class CheckOverlaps(ModulePass):
    """Warn of an output or a scratch tile that surely overlaps an operand where the op does not allow it."""

    name = "pto-check-overlaps"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch = arch_of(op)
        for function in functions(op):
            footprints = Footprints(function, Values())
            for inner in function.walk():
                if isinstance(inner, PTOOp) and (fault := next(_faults(inner, footprints, arch), None)):
                    if inner.needs_disjoint_tiles():
                        raise op_error(inner, fault)
                    report(ctx, about(inner, "warning", f"'{inner.name}' op {fault}"))


def _faults(op: PTOOp, footprints: Footprints, arch: Arch) -> Iterator[str]:
    if len(op.operands) < 2 or sum(isinstance(value.type, TileBufType) for value in op.operands) < 2:
        return
    roles = _roles(op, arch)
    dst, tied = op.operand("dst"), op.operand(op.tied_input())
    if dst and tied and footprints.surely_start_apart(dst, tied):
        yield f"expects {op.tied_input()} to be at dst's address, since the library reads it there"
    for written, (value, role) in roles.items():
        for name, (other, _) in roles.items() if role is not Role.READ else ():
            if name != written and footprints.surely_overlap(value, other):
                # Front ends put any op that goes through its tiles in order in place, and the hardware bears it.
                may_be_in_place = name in (*op.in_place_inputs(arch), op.tied_input()) or op.KIND is Kind.STREAM
                is_in_place = may_be_in_place and not footprints.surely_start_apart(value, other)
                if not (written == "dst" and is_in_place) or op.needs_disjoint_tiles():
                    yield f"expects {written} and {name} to share no byte, but they overlap"


def _roles(op: PTOOp, arch: Arch) -> dict[str, tuple[SSAValue, Role]]:
    """The tiles that the op touches, by operand."""
    accesses = (access for phase in op.phases(arch) for access in phase.accesses)
    touched = {(target.tile if isinstance(target, Padded) else target, role) for target, role in accesses}
    roles = {}
    for name, value in op.named_operands().items():
        role = Role.SCRATCH if name in op.SCRATCH else Role.WRITE if name in op.WRITES else Role.READ
        if isinstance(value, SSAValue) and isinstance(value.type, TileBufType) and (value, role) in touched:
            roles[name] = value, role
    return roles
