"""What passes need to know of hand-written synchronisation."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoas.dialects.pto.buffer_ids import BufferIdOp
from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.flags import AnyFlagOp


def is_synchronised_by_hand(function: FuncOp) -> bool:
    """Whether the author orders the function's pipes. Barriers and signals between cores do not count."""
    return any(isinstance(op, AnyFlagOp | BufferIdOp) for op in function.walk())


def pending_flags(op: Operation) -> frozenset[FlagId]:
    """The flags that may be set just after an op or, since a wait takes one, just before it."""
    return op.possible_flags if isinstance(op, AnyFlagOp) else frozenset()
