"""Loops of which a concrete run may leave out the middle."""

from xdsl.dialects import scf
from xdsl.ir import Operation

from ptoas.dialects.pto.allocations import TAssignOp
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.flags import EventIdArraySetOp
from ptoas.dialects.pto.queues import HandleOp
from ptoas.dialects.pto.scalars import LocalArraySetOp, StoreScalarOp, TSetValOp
from ptoas.dialects.pto.structs import StructSetOp
from ptoas.lowering.proof.code import BufferId, Code, Flag, Work

_LEAVE_STATE = (EventIdArraySetOp, LocalArraySetOp, StructSetOp, StoreScalarOp, TSetValOp, HandleOp, TAssignOp)


def is_uniform(code: Code, loop: scf.ForOp) -> bool:
    """Whether each iteration has the same sync, and leaves no number or address behind."""
    return not loop.results and all(_repeats_alike(code, op, loop) for op in loop.body.walk())


def _repeats_alike(code: Code, op: Operation, loop: scf.ForOp) -> bool:
    actions = code.actions.get(op, ())
    if isinstance(op, _LEAVE_STATE):
        return False
    if all(isinstance(each, Work) and not each.phase.awaited_by for each in actions):
        return True
    if any(isinstance(each, Flag | BufferId) for each in actions) and None in map(constant_of, op.operands):
        return False
    parent = op.parent_op()
    while parent is not loop and isinstance(parent, scf.ForOp):
        if None in map(constant_of, (parent.lb, parent.ub, parent.step)):
            return False
        parent = parent.parent_op()
    return parent is loop
