"""Regions of several blocks: their branches, and the values that go from one block to another.

Few inputs have any, so this module and the `cf` dialect are imported on demand.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects import cf
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.rules import require


class Jump(NamedTuple):
    target: Block
    arguments: Sequence[SSAValue] = ()


def jumps(op: Operation) -> list[Jump]:
    """Where a terminator may go. The last one is the `else` or the default."""
    if isinstance(op, cf.BranchOp):
        return [Jump(op.successor, tuple(op.arguments))]
    if isinstance(op, cf.ConditionalBranchOp):
        return [Jump(op.then_block, tuple(op.then_arguments)), Jump(op.else_block, tuple(op.else_arguments))]
    if isinstance(op, cf.SwitchOp):
        return [*map(Jump, op.case_blocks, op.case_operand), Jump(op.default_block, tuple(op.default_operands))]
    return []


def check_branch(op: Operation) -> None:
    if isinstance(op, cf.AssertOp):
        raise VerifyException("is not supported, because a kernel has no way to stop with a message")
    if isinstance(op, cf.SwitchOp):
        sizes = op.case_operand_segments.get_values()
        fits = len(sizes) == len(op.case_blocks) and sum(sizes) == len(op.case_operands) and min(sizes, default=0) >= 0
        require(fits, "expects case_operand_segments to give each case its operands")
    for target, arguments in jumps(op):
        require(target.prev_block is not None, "cannot go to the first block of its region")
        found, wanted = (", ".join(str(value.type) for value in values) for values in (arguments, target.args))
        require(found == wanted, f"passes ({found}) to a block that takes ({wanted})")


def reachable(region: Region) -> dict[Block, list[Block]]:
    """The blocks that can run, the first one first, each with those of them that go to it."""
    found = [region.blocks[0]]
    predecessors: dict[Block, list[Block]] = {found[0]: []}
    for block in found:
        for successor in block.last_op.successors if block.last_op else ():
            if successor not in predecessors:
                found.append(successor)
            predecessors.setdefault(successor, []).append(block)
    return predecessors


def home_of(value: SSAValue) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else value.owner.parent


def live_values(region: Region) -> dict[Block, set[SSAValue]]:
    """For each block that can run, what it or a later block reads of its arguments and of other blocks' values.

    The first block's values are left out, since they hold everywhere.
    Raises `CompileError` for a use that some path reaches without passing the definition.
    """
    predecessors = reachable(region)
    first = region.blocks[0]
    live: dict[Block, set[SSAValue]] = {block: set() for block in predecessors}
    for block in predecessors:
        for user, value in _uses(block):
            home = home_of(value)
            if home is None or home is first or home.parent is not region:
                continue
            pending = [block]
            while pending:
                if (at := pending.pop()) is first:
                    name = f"%{value.name_hint}" if value.name_hint else "a value"
                    raise op_error(user, f"uses {name}, whose definition does not dominate it: a path here avoids it")
                if value not in live[at] and (at is not home or value.owner is home):
                    live[at].add(value)
                    pending += () if at is home else predecessors[at]
    return live


def _uses(block: Block) -> Iterator[tuple[Operation, SSAValue]]:
    return ((op, value) for op in block.walk() for value in op.operands)
