"""The functions that a caller's tiles can move around."""

from xdsl.dialects.func import CallOp, FuncOp

from ptoas.dialects.pto.base import PTOOp, arch_of
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.target import Pipe
from ptoas.lowering.analysis.byte_sets import is_global
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.values import Values


def is_scalar_helper(function: FuncOp) -> bool:
    """Whether it calls nothing, runs on the scalar pipe alone, and has nothing to do with memory on the chip."""
    if function.is_declaration:
        return False
    arch, footprints = arch_of(function), Footprints(function, Values(), is_called=True)
    for op in function.walk():
        if isinstance(op, CallOp):
            return False
        if not isinstance(op, PTOOp):
            continue
        if op.BINDS or op.HOLDS or any(op.reserved_bytes()):
            return False
        for phase in op.linked_phases(arch):
            touched = (each for access in phase.accesses for each in footprints.of(access.target))
            if phase.pipe is not Pipe.S or phase.kind is Kind.SIGNAL:
                return False
            if not all(is_global(each.memory) for each in touched):
                return False
    return True
