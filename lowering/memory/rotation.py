"""Picks, at run time, a slot that holds none of an allocation's older tiles.

Each name that may hold such a tile gets a companion: an integer that control flow hands on beside it, and that says
which slot the tile is in.
"""

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue, SSAValues
from xdsl.rewriter import InsertPoint, Rewriter

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.allocations import AllocOp
from ptoas.dialects.pto.base import function_of
from ptoas.lowering.analysis.liveness import Liveness
from ptoas.lowering.rewriting import constant_before, insert_before


def rotating_address(op: AllocOp, older: list[SSAValue], liveness: Liveness, base: int, stride: int) -> SSAValue:
    companions = _Companions(op, liveness)
    held = [companions.of(name) for name in older]
    slot = constant_before(op, len(held), i64)
    for number in reversed(range(len(held))):
        candidate = choice = constant_before(op, number, i64)
        for each in held:
            (is_taken,) = insert_before(op, arith.CmpiOp(each, candidate, "eq"))
            (choice,) = insert_before(op, arith.SelectOp(is_taken, slot, choice))
        slot = choice
    slot.name_hint = "slot"
    companions.connect(slot)
    (offset,) = insert_before(op, arith.MuliOp(slot, constant_before(op, stride, i64)))
    return insert_before(op, arith.AddiOp(constant_before(op, base, i64), offset))[0] if base else offset


class _Companions:
    def __init__(self, op: AllocOp, liveness: Liveness) -> None:
        self._op, self._liveness = op, liveness
        self._holders = liveness.spread({op.results[0]: 1}, forward=True)
        self._made: dict[SSAValue, SSAValue] = {}
        self._open: list[tuple[Operation, int, SSAValue]] = []
        """Operands that are still to become the companion of a tile."""
        function = function_of(op)
        assert function is not None
        Rewriter.insert_op(none := arith.ConstantOp(IntegerAttr(-1, i64)), InsertPoint.at_start(function.body.block))
        self._no_slot = none.result

    def of(self, name: SSAValue) -> SSAValue:
        if name not in self._holders:
            return self._no_slot
        if name not in self._made:
            self._make(name)
        return self._made[name]

    def connect(self, slot: SSAValue) -> None:
        self._made[self._op.results[0]] = slot
        while self._open:
            user, index, tile = self._open.pop()
            user.operands[index] = self.of(self._liveness.name_of(tile))

    def _make(self, name: SSAValue) -> None:
        assert isinstance(name, OpResult | BlockArgument)
        op = name.owner.parent_op() if isinstance(name.owner, Block) else name.owner
        assert op is not None
        blocks, at = [region.block for region in op.regions], name.index
        ends = [block.last_op for block in blocks if block.last_op]
        if isinstance(op, arith.SelectOp):
            choice = arith.SelectOp(op.cond, self._no_slot, self._no_slot)
            (self._made[name],) = insert_before(op, choice)
            self._open += (choice, 1, op.lhs), (choice, 2, op.rhs)
        elif isinstance(op, scf.IfOp):
            for end in ends:
                self._hand(end, end.operands[at])
            self._add_result(op, at)
        elif isinstance(op, scf.ForOp):
            at -= isinstance(name, BlockArgument)  # The counter comes first.
            self._hand(op, op.iter_args[at])
            self._hand(ends[0], ends[0].operands[at])
            self._add_argument(blocks[0], at + 1)
            self._add_result(op, at)
        elif isinstance(op, scf.WhileOp) and name.owner is blocks[0]:
            self._hand(op, op.operands[at])
            self._hand(ends[1], ends[1].operands[at])
            self._add_argument(blocks[0], at)
        elif isinstance(op, scf.WhileOp):
            self._hand(ends[0], ends[0].operands[at + 1])
            self._add_argument(blocks[1], at)
            self._add_result(op, at)
        else:
            raise op_error(
                self._op,
                "makes a new tile while a loop still carries an older one that cannot be followed; "
                "allocate the tile before the loop, and copy into it",
                about(op, "note", "it passes through here"),
            )

    def _hand(self, user: Operation, tile: SSAValue) -> None:
        self._open.append((user, len(user.operands), tile))
        user.operands = [*user.operands, self._no_slot]

    def _add_argument(self, block: Block, beside: int) -> None:
        companion = self._made[block.args[beside]] = block.insert_arg(i64, len(block.args))
        companion.name_hint = "older_slot"

    def _add_result(self, op: Operation, beside: int) -> None:
        companion = self._made[op.results[beside]] = OpResult(i64, op, len(op.results))
        op.results = SSAValues((*op.results, companion))
