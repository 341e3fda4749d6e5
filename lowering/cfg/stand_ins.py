"""What an arm of a new `scf.if` yields for a value that only the paths through the other arm read."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerAttr, IntegerType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import NoMemoryEffect

from ptoas.dialects.branches import home_of
from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.allocations import DeclareTileOp
from ptoas.dialects.pto.base import PTOOp, constant_of
from ptoas.dialects.pto.dtypes import is_scalar
from ptoas.dialects.pto.types import TileBufType

_DIVISIONS = (
    *(arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp),
    *(arith.CeilDivSIOp, arith.CeilDivUIOp, arith.FloorDivSIOp),
)


def hoist(value: SSAValue, arm: Block, outside: Block) -> bool:
    """Moves what defines a tile, view or pointer from the arm to the end of `outside`, if no one can tell.

    Then no stand-in is needed, and the analyses still know which memory the value names.
    """
    if home_of(value) is not arm:
        return True
    needed: set[Operation] = set()
    pending = [] if is_scalar(value.type) else [value]
    while pending:
        op = pending.pop().owner
        if not isinstance(op, Operation) or not _may_run_early(op):
            return False
        if op not in needed:
            needed.add(op)
            pending += (operand for operand in op.operands if home_of(operand) is arm)
    for op in [op for op in arm.ops if op in needed]:
        outside.add_op(arm.detach_op(op))
    return bool(needed)


def _may_run_early(op: Operation) -> bool:
    if not isinstance(op, PTOOp):
        may_trap = isinstance(op, _DIVISIONS) and (constant_of(op.operands[1]) or 0) <= 0
        return op.dialect_name() == "arith" and not may_trap
    # A tile's valid shape and address may change, so an op that takes one stays where it is.
    takes_memory = any(not is_scalar(operand.type) for operand in op.operands)
    takes_tile = any(isinstance(operand.type, TileBufType) for operand in op.operands)
    is_pure = op.ONLY_YIELDS or op.has_trait(NoMemoryEffect)
    return is_pure and not takes_tile and (op.parent_value() is not None or not takes_memory)


def stand_in(value: SSAValue, branch: Operation) -> Operation:
    """An op that gives a value of the same type, which nothing will read."""
    if isinstance(value.type, IntegerType | IndexType):
        return arith.ConstantOp(IntegerAttr(0, value.type))
    if isinstance(value.type, AnyFloat):
        return arith.ConstantOp(FloatAttr(0, value.type))
    if isinstance(value.type, TileBufType):
        return DeclareTileOp.make({}, [value.type])
    raise op_error(
        value.owner if isinstance(value.owner, Operation) else branch,
        f"gives a {value.type} on only some of the paths that meet later; make it before they part",
    )
