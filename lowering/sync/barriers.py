"""The plainest synchronisation, for finding out whether a wrong result comes from a race."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Operation

from ptoas.dialects.pto.barriers import BarrierOp, barrier_phase
from ptoas.dialects.pto.base import PTOOp, arch_of, functions
from ptoas.dialects.pto.effects import Kind, Phase
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.lowering.rewriting import insert_before
from ptoas.lowering.sync.inserter import SyncInserter

_FULL_BARRIER = barrier_phase(Pipe.ALL)


class InsertBarriers(SyncInserter):
    """Put a full barrier before each op that works on a pipe, each call and each return."""

    name = "pto-insert-barriers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch = arch_of(op)
        for function in functions(op):
            for guarded in _to_guard(function, arch):
                if not _follows_full_barrier(guarded, arch):
                    insert_before(guarded, BarrierOp.of(Pipe.ALL))


def _phases(op: Operation, arch: Arch) -> tuple[Phase, ...]:
    if isinstance(op, CallOp):
        return (Phase(Pipe.ALL),)
    return op.phases(arch) if isinstance(op, PTOOp) else ()


def _to_guard(function: FuncOp, arch: Arch) -> list[Operation]:
    """Hand-written flags are no reason to hold back: a race among them is what the user may be looking for."""
    guarded, works = [], False
    for op in function.walk():
        phases = _phases(op, arch)
        if any(phase.kind is not Kind.BARRIER for phase in phases):
            works = True
            guarded += [op] * (phases[0] != _FULL_BARRIER)
    return guarded + [op for op in function.walk() if works and isinstance(op, ReturnOp)]


def _follows_full_barrier(op: Operation, arch: Arch) -> bool:
    earlier = op.prev_op
    while earlier is not None and not earlier.regions:
        if phases := _phases(earlier, arch):
            return phases[-1] == _FULL_BARRIER
        earlier = earlier.prev_op
    return False
