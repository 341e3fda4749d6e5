"""Tiles that a loop allocates and hands to its next iteration.

Each run of an allocation makes a new tile. One address serves them all unless an older one is still live when
a newer one is written. Then the allocation needs a slot for each name that may hold an older one, and one more.
"""

from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ptoas.dialects.pto.allocations import AllocOp
from ptoas.lowering.analysis.handovers import is_loop, loops_around
from ptoas.lowering.analysis.liveness import Liveness


class Generations:
    def __init__(self, liveness: Liveness) -> None:
        self._liveness = liveness
        self._targets = liveness.targets

    def older_names(self, op: AllocOp) -> list[SSAValue]:
        """The names that may hold an older tile when the allocation runs, or none if one address serves all."""
        if not self._may_be_carried(op):
            return []
        newest, older = self._generations(op)
        if not self._clash(newest, older):
            return []
        birth = self._liveness.birth(op.results[0])
        return [name for name in dict.fromkeys(older) if self._liveness.may_be_used_after(name, birth)]

    def _may_be_carried(self, op: AllocOp) -> bool:
        variables = (value for loop in loops_around(op) for value in loop.regions[0].block.args)
        return op.results[0] in self._targets and any(value in self._liveness.sources for value in variables)

    def _generations(self, op: AllocOp) -> tuple[list[SSAValue], list[SSAValue]]:
        """The names that may be the newest tile, and those that may be an older one."""
        states: list[tuple[SSAValue, Operation | None]] = [(op.results[0], None)]
        seen = set(states)
        state: tuple[SSAValue, Operation | None]
        *_, outermost = loops_around(op)
        for name, carrier in states:
            for target in self._targets.get(name, ()):
                if not outermost.is_ancestor(target.owner):
                    continue
                owner = target.owner.parent_op() if isinstance(target.owner, Block) else None
                if owner and is_loop(owner) and _starts_a_round(target) and owner.is_ancestor(op):
                    state = target, carrier if carrier and carrier.is_ancestor(owner) else owner
                else:
                    is_inside = (
                        carrier is not None and target.owner is not carrier and carrier.is_ancestor(target.owner)
                    )
                    state = target, carrier if is_inside else None
                if state not in seen:
                    seen.add(state)
                    states.append(state)
        return [name for name, carrier in states if not carrier], [name for name, carrier in states if carrier]

    def _clash(self, newest: list[SSAValue], older: list[SSAValue]) -> bool:
        pairs = [pair for new in newest for old in older if new is not old for pair in ((new, old), (old, new))]
        pairs += [(a, b) for a in older for b in older if a is not b and a.owner is b.owner]
        uses = ((use, other) for written, other in pairs for use in self._liveness.uses_of.get(written, ()))
        return any(use.writes and self._liveness.is_live(other, use.point) for use, other in uses)


def _starts_a_round(value: SSAValue) -> bool:
    assert isinstance(value, BlockArgument)
    loop = value.block.parent_op()
    return loop is not None and value.block is loop.regions[0].block
