"""Tiles that a loop allocates and hands to its next iteration.

Each run of an allocation makes a new tile. One address serves them all unless an older one is still live when
a newer one is written. Then the allocation takes turns among several copies.
"""

from bisect import bisect_left
from collections import defaultdict

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerType, i64
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.buffers import AllocOp, slot_stride
from ptoas.lowering.analysis.handovers import is_loop
from ptoas.lowering.analysis.liveness import Liveness, Use
from ptoas.lowering.rewriting import constant_before, insert_before


class Generations:
    def __init__(self, liveness: Liveness) -> None:
        self._liveness = liveness
        self._targets: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        for target, sources in liveness.sources.items():
            for source in sources:
                self._targets[liveness.name_of(source)].append(target)
        self._writes: dict[SSAValue, list[Use]] = defaultdict(list)
        for use in liveness.uses:
            if use.writes:
                self._writes[use.name].append(use)

    def copies(self, op: AllocOp) -> int:
        """How many of the allocation's tiles may be live at once."""
        if op.results[0] not in self._targets or not (clash := self._clash(op)):
            return 1
        loop = op.parent_op()
        names: list[SSAValue] = [op.results[0]]
        if isinstance(loop, scf.ForOp) and op.slots == 1:
            # Each tile must leave the loop's variables after a fixed number of iterations.
            for name in names:
                names += [each for each in self._targets[name] if each.owner is not loop and each not in names]
            variables = names[1:]
            is_queue = all(each.owner is loop.body.block for each in variables)
            if is_queue and all(len(self._liveness.sources[each]) == 2 for each in variables):
                outer = [each for name in names for each in self._targets[name] if each.owner is loop]
                if not any(self._is_carried_again(each, op) for each in outer):
                    return len(names)
        raise op_error(
            op,
            "makes a new tile while a loop may still carry an older one, for a number of iterations that varies; "
            "allocate the tile before the loop, and copy into it",
            about(clash.op, "note", "written here while the other is live"),
        )

    def _is_carried_again(self, result: SSAValue, op: AllocOp) -> bool:
        return bool(self._generations(result, op)[1])

    def _generations(self, start: SSAValue, op: AllocOp) -> tuple[list[SSAValue], list[SSAValue]]:
        """The names that may be the newest tile, and those that may be an older one."""
        states: list[tuple[SSAValue, Operation | None]] = [(start, None)]
        seen = set(states)
        state: tuple[SSAValue, Operation | None]
        for name, carrier in states:
            for target in self._targets.get(name, ()):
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

    def _clash(self, op: AllocOp) -> Use | None:
        newest, older = self._generations(op.results[0], op)
        pairs = [pair for new in newest for old in older if new is not old for pair in ((new, old), (old, new))]
        pairs += [(a, b) for a in older for b in older if a is not b and a.owner is b.owner]
        for written, other in pairs:
            spans = self._liveness.live.get(other, [])
            for use in self._writes.get(written, ()):
                at = bisect_left(spans, use.point, key=lambda span: span.high)
                if at < len(spans) and spans[at].low <= use.point:
                    return use
        return None


def _starts_a_round(value: SSAValue) -> bool:
    assert isinstance(value, BlockArgument)
    loop = value.block.parent_op()
    return loop is not None and value.block is loop.regions[0].block


def rotating_address(op: AllocOp, base: int, copies: int) -> SSAValue:
    """base + (iteration % copies) * the tile's size."""
    loop = op.parent_op()
    assert isinstance(loop, scf.ForOp)
    counter = loop.body.block.args[0]
    assert isinstance(counter.type, IndexType | IntegerType)
    passed = counter if constant_of(loop.lb) == 0 else insert_before(op, arith.SubiOp(counter, loop.lb))[0]
    iteration = passed if constant_of(loop.step) == 1 else insert_before(op, arith.DivUIOp(passed, loop.step))[0]
    (slot,) = insert_before(op, arith.RemUIOp(iteration, constant_before(op, copies, counter.type)))
    if slot.type != i64:
        (slot,) = insert_before(op, (arith.IndexCastOp if slot.type == IndexType() else arith.ExtUIOp)(slot, i64))
    (offset,) = insert_before(op, arith.MuliOp(slot, constant_before(op, slot_stride(op.tile), i64)))
    return insert_before(op, arith.AddiOp(constant_before(op, base, i64), offset))[0] if base else offset
