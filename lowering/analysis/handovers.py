"""The ways in which a loop, a branch or a select gives a value another name."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, SSAValue


class Handover(NamedTuple):
    """`user` gives the value `source` the name `target`."""

    user: Operation
    source: SSAValue
    target: SSAValue


def is_loop(op: Operation | None) -> bool:
    return isinstance(op, scf.ForOp | scf.WhileOp)


def loops_around(op: Operation) -> Iterator[Operation]:
    """From the innermost outwards."""
    while parent := op.parent_op():
        if is_loop(op := parent):
            yield op


def blocks_around(inner: Block | Operation) -> Iterator[Block]:
    """From the innermost outwards, which for a block is itself."""
    block = inner if isinstance(inner, Block) else inner.parent
    while block is not None:
        yield block
        block = block.parent_block()


def yield_targets(op: scf.YieldOp) -> Sequence[SSAValue]:
    """A loop's variables for the next iteration, or a branch's results."""
    parent = op.parent_op()
    assert parent is not None
    if isinstance(parent, scf.WhileOp):
        return parent.before_region.block.args
    return parent.body.block.args[1:] if isinstance(parent, scf.ForOp) else parent.results


def handovers(op: Operation) -> Iterator[Handover]:
    if isinstance(op, arith.SelectOp):
        yield from (Handover(op, source, op.result) for source in (op.lhs, op.rhs))
    elif isinstance(op, scf.ForOp):
        for initial, variable, result in zip(op.iter_args, op.body.block.args[1:], op.results, strict=True):
            yield from (Handover(op, initial, variable), Handover(op, variable, result))
    elif isinstance(op, scf.WhileOp):
        yield from (Handover(op, *pair) for pair in zip(op.arguments, op.before_region.block.args, strict=True))
    elif isinstance(op, scf.ConditionOp) and isinstance(loop := op.parent_op(), scf.WhileOp):
        for targets in (loop.after_region.block.args, loop.results):
            yield from (Handover(op, *pair) for pair in zip(op.args, targets, strict=True))
    elif isinstance(op, scf.YieldOp):
        yield from (Handover(op, *pair) for pair in zip(op.operands, yield_targets(op), strict=True))


def handed_to(value: SSAValue) -> list[SSAValue]:
    """The values of which `value` is one, if it is such a name."""
    op = value.owner.parent_op() if isinstance(value.owner, Block) else value.owner
    if op is None or not isinstance(op, arith.SelectOp | scf.ForOp | scf.WhileOp | scf.IfOp):
        return []
    ends = [block.last_op for region in op.regions for block in region.blocks if block.last_op]
    return [each.source for user in (op, *ends) for each in handovers(user) if each.target is value]
