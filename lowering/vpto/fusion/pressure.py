"""How many registers a scope needs at once."""

from collections import Counter
from itertools import accumulate

from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.vpto.types import MaskType, VRegType

REGISTERS = {VRegType: 32, MaskType: 8}
"""How many the vector unit has."""


def most_live(scope: Operation, kind: type) -> int:
    """A value that a loop takes from outside lives for the whole loop."""
    starts = {op: time for time, op in enumerate(scope.walk())}
    ends: dict[Operation, int] = {}
    for op in scope.walk(region_first=True):
        ends[op] = max((ends[inner] for region in op.regions for inner in region.ops), default=starts[op])
    changes: Counter[int] = Counter()

    def note(value: SSAValue, block: Block | None, birth: int) -> None:
        if isinstance(value.type, kind) and block is not None:
            users = filter(None, (block.find_ancestor_op_in_block(use.operation) for use in value.uses))
            changes[birth] += 1
            changes[max((ends[user] for user in users), default=birth)] -= 1

    for op in starts:
        for result in op.results:
            note(result, op.parent, ends[op])
        for block in (block for region in op.regions for block in region.blocks):
            for argument in block.args:
                note(argument, block, starts[op])
    return max(accumulate(changes[time] for time in sorted(changes)), default=0)


def fits_registers(scope: Operation) -> bool:
    return all(most_live(scope, kind) <= count for kind, count in REGISTERS.items())
