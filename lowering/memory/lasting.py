"""The bytes that keep their meaning for a whole launch, in functions that call one another."""

from collections import defaultdict

from xdsl.context import Context
from xdsl.dialects.builtin import BoolAttr, IntegerAttr, i32, i64
from xdsl.dialects.func import FuncOp, ReturnOp

from ptoas.dialects.diagnostics import CompileError, op_error
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.buffers import AllocOp
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.target import Arch, Space, plannable_bytes, planned_alignment
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.flow import merged
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.liveness import Liveness
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.memory.overflow import Peak, overflow
from ptoas.lowering.memory.packing import first_gap
from ptoas.lowering.rewriting import constant_before


class Lasting:
    """Given addresses and hidden scratch as they are, then reserved buffers and the tiles that outlive a call."""

    def __init__(self, livenesses: dict[FuncOp, Liveness], calls: CallGraph, arch: Arch) -> None:
        self.taken: dict[Space, list[Range]] = defaultdict(list)
        self.addresses: dict[AllocOp | ReserveBufferOp, int] = {}
        wanted: dict[AllocOp | ReserveBufferOp, tuple[Space, int]] = {}
        for function, liveness in livenesses.items():
            values = Values()
            for op in function.walk():
                if isinstance(op, ReserveBufferOp):
                    if op.base is None:
                        wanted[op] = op.space.data, op.size.value.data
                    else:
                        self._take(op.space.data, op.base.value.data, op.size.value.data)
                elif isinstance(op, AllocOp) and op.addr:
                    low, high = values.range(op.addr)
                    if low < 0 or high > plannable_bytes(arch, op.tile.space):
                        self._refuse_unbounded(op, livenesses)
                    self._take(op.tile.space, low, high - low + op.size_bytes)
                elif isinstance(op, PTOOp) and (hidden := op.hidden_scratch(arch)):
                    self._take(*hidden)
            if function in calls.called:
                outliving = [*liveness.held, *(use.name for use in liveness.uses if isinstance(use.op, ReturnOp))]
                roots = {root for name in outliving for root in liveness.roots(name) if root.addr is None}
                wanted |= {op: (op.tile.space, op.size_bytes) for op in liveness.allocations if op in roots}
        self.taken.update({space: merged(taken) for space, taken in self.taken.items()})
        for op, (space, size) in wanted.items():
            address = self.addresses[op] = first_gap(self.taken[space], size, planned_alignment(space))
            if address + size > plannable_bytes(arch, space):
                raise CompileError(overflow("error", space, arch, address + size, Peak(size, [op]), self.taken[space]))
            self._take(space, address, size)

    def _take(self, space: Space, start: int, size: int) -> None:
        self.taken[space].append(Range(start, start + size - 1))

    @staticmethod
    def _refuse_unbounded(op: AllocOp, livenesses: dict[FuncOp, Liveness]) -> None:
        others = (each for liveness in livenesses.values() for each in liveness.allocations)
        if any(each.addr is None and each.tile.space is op.tile.space for each in others):
            raise op_error(op, f"has an address with no known bounds, so nothing can be planned in {op.tile.space}")

    def write(self, ctx: Context) -> None:
        for op, address in self.addresses.items():
            if isinstance(op, AllocOp):
                op.place(constant_before(op, address, i64))
            else:
                op.auto, op.base = BoolAttr.from_bool(False), IntegerAttr(address, i32)
