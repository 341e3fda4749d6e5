"""The bytes that keep their meaning for a whole launch, in functions that call one another."""

from collections import defaultdict

from xdsl.context import Context
from xdsl.dialects.builtin import BoolAttr, IntegerAttr, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import Diagnostic, about, op_error
from ptoas.dialects.pto.allocations import AllocOp
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.frontend_queues import ImportReservedBufferOp, ReserveBufferOp
from ptoas.dialects.pto.target import Arch, Space, memory, plannable_bytes, planned_alignment
from ptoas.lowering.analysis.flow import merged
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.memory.overflow import Overflow, Peak, overflow
from ptoas.lowering.memory.packing import first_gap


class Lasting:
    """Given addresses and hidden scratch as they are, and then the reserved buffers."""

    def __init__(self, functions: list[FuncOp], arch: Arch) -> None:
        self.taken: dict[Space, list[Range]] = defaultdict(list)
        self.owners: dict[Space, dict[Operation, Range]] = defaultdict(dict)
        self._arch, self._values = arch, Values()
        self._bases: dict[ReserveBufferOp, int] = {}
        self._warnings: list[Diagnostic] = []
        ops = [op for function in functions for op in function.walk() if isinstance(op, PTOOp)]
        planned = {op.tile.space for op in ops if isinstance(op, AllocOp) and op.addr is None}
        for op in ops:
            if isinstance(op, AllocOp) and op.addr:
                is_bounded = self._take(op, op.tile.space, op.addr, op.size_bytes)
                if not is_bounded and op.tile.space in planned:
                    raise op_error(op, f"has an address with no known bounds, so {op.tile.space} cannot be planned")
            for space, start, size in (*op.reserved_bytes(), *filter(None, [op.hidden_scratch(arch)])):
                if not _is_reservation(start) and not self._take(op, space, start, size) and space in planned:
                    message = f"these bytes of {space} have no known address, so planned tiles may lie on them"
                    self._warnings.append(about(op, "warning", f"{message}; use pto.reserve_buffer"))
        self.taken.update({space: merged(taken) for space, taken in self.taken.items()})
        for op in ops:
            if isinstance(op, ReserveBufferOp) and op.base is None:
                self._place(op, op.space.data, op.size.value.data)

    def _take(self, op: Operation, space: Space, start: int | SSAValue, size: int) -> bool:
        low, high = (start, start) if isinstance(start, int) else self._values.range(start)
        if is_bounded := 0 <= low <= high < memory(self._arch, space).capacity:
            self.owners[space][op] = Range(low, high + size - 1)
            self.taken[space].append(self.owners[space][op])
        return is_bounded

    def _place(self, op: ReserveBufferOp, space: Space, size: int) -> None:
        base = self._bases[op] = first_gap(self.taken[space], size, planned_alignment(space))
        if base + size > plannable_bytes(self._arch, space):
            raise Overflow(
                overflow("error", space, self._arch, base + size, Peak(size, {op: size}), self.owners[space])
            )
        self._take(op, space, base, size)

    def write(self, ctx: Context) -> None:
        for warning in self._warnings:
            report(ctx, warning)
        for op, base in self._bases.items():
            op.auto, op.base = BoolAttr.from_bool(False), IntegerAttr(base, i32)


def _is_reservation(start: int | SSAValue) -> bool:
    """Such bytes are taken where they are reserved."""
    return not isinstance(start, int) and isinstance(start.owner, ReserveBufferOp | ImportReservedBufferOp)
