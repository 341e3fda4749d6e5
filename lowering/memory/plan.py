"""The pass that gives tiles and reserved buffers their addresses."""

from collections import defaultdict
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass
from xdsl.utils.disjoint_set import DisjointSet

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import CompileError, Diagnostic
from ptoas.dialects.pto.base import arch_of
from ptoas.dialects.pto.buffers import AllocOp
from ptoas.dialects.pto.sync import is_synchronised_by_hand
from ptoas.dialects.pto.target import Arch, Space, plannable_bytes, planned_alignment, tolerated_bytes
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.liveness import Liveness
from ptoas.lowering.memory.interference import Interference
from ptoas.lowering.memory.lasting import Lasting
from ptoas.lowering.memory.overflow import overflow
from ptoas.lowering.memory.packing import Layout, Packer, end_of
from ptoas.lowering.memory.reuse_costs import weigh_reuse
from ptoas.lowering.memory.rotation import Generations, rotating_address
from ptoas.lowering.memory.scratch import supply_unplaced_scratch
from ptoas.lowering.memory.unsynchronised import fence_calls, fence_reuse
from ptoas.lowering.rewriting import constant_before

_HOPELESS = 4
"""With this many times a memory's size live at once, the search for the peak stops."""


@dataclass(frozen=True)
class PlanMemory(ModulePass):
    """Give an address to each tile and reserved buffer that lacks one, and supply missing scratch tiles."""

    name = "pto-plan-memory"
    compact: bool = False
    sync_follows: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch, calls = arch_of(op), CallGraph(op)
        for group in _groups(calls):
            functions = [function for function in group if not function.is_declaration]
            for function in functions:
                supply_unplaced_scratch(function, arch, for_hidden=False)
            try:
                plans = self._plan(functions, calls, arch, squeezed=False)
            except CompileError:
                for function in functions:
                    supply_unplaced_scratch(function, arch, for_hidden=True)
                plans = self._plan(functions, calls, arch, squeezed=True)
            for plan in plans:
                plan.write(ctx)

    def _plan(
        self, functions: list[FuncOp], calls: CallGraph, arch: Arch, *, squeezed: bool
    ) -> list["_Plan | Lasting"]:
        """Changes nothing yet. A squeezed plan leaves callers all the room that it can."""
        livenesses = {function: Liveness(function, arch) for function in functions}
        lasting = Lasting(livenesses, calls, arch)
        plans: dict[FuncOp, _Plan] = {}
        for function, liveness in livenesses.items():
            compact = self.compact or (squeezed and function in calls.called)
            gets_sync = self.sync_follows and not is_synchronised_by_hand(function)
            callees = {point: plan for point, call in liveness.calls.items() if (plan := plans.get(calls.callee(call)))}
            plans[function] = _Plan(liveness, lasting, callees, arch, compact=compact, gets_sync=gets_sync)
        return [lasting, *plans.values()]


def _groups(calls: CallGraph) -> list[list[FuncOp]]:
    """The functions that calls connect, callees first."""
    connected = DisjointSet(calls.callees_first)
    for function, callees in calls.callees.items():
        for callee in callees:
            connected.union(function, callee)
    groups: dict[FuncOp, list[FuncOp]] = defaultdict(list)
    for function in calls.callees_first:
        groups[connected.find(function)].append(function)
    return list(groups.values())


class _Plan:
    """The addresses of one function's tiles."""

    def __init__(
        self,
        liveness: Liveness,
        lasting: Lasting,
        callees: dict[int, "_Plan"],
        arch: Arch,
        *,
        compact: bool,
        gets_sync: bool,
    ) -> None:
        self._liveness, self._lasting, self._callees, self._arch = liveness, lasting, callees, arch
        self._compact, self._gets_sync = compact, gets_sync
        self._warnings: list[Diagnostic] = []
        generations = Generations(liveness)
        self._planned: dict[Space, dict[AllocOp, int]] = defaultdict(dict)
        for op in liveness.allocations:
            if op.addr is None and op not in lasting.addresses:
                self._planned[op.tile.space][op] = generations.copies(op)
        self._layouts = {space: self._lay_out(space, planned) for space, planned in self._planned.items()}
        self.ends: dict[Space, int] = {space: end_of(layout) for space, (_, layout) in self._layouts.items()}
        """Up to where a call of the function may overwrite each memory."""
        for callee in callees.values():
            self.ends |= {space: max(end, self.ends.get(space, 0)) for space, end in callee.ends.items()}

    def _lay_out(self, space: Space, planned: dict[AllocOp, int]) -> tuple[Interference, Layout]:
        arch, taken = self._arch, self._lasting.taken[space]
        capacity = plannable_bytes(arch, space)
        limit = max(capacity, tolerated_bytes(arch, space) if space is not Space.VEC else 0)
        graph = Interference(self._liveness, planned)
        peak = graph.peak(_HOPELESS * limit)
        if peak.size > _HOPELESS * limit:
            raise CompileError(overflow("error", space, arch, peak.size, peak, taken))
        graph.connect()
        for piece, point in graph.live_across(sorted(self._callees)):
            if end := self._callees[point].ends.get(space):
                piece.barred.append(Range(0, end - 1))
        packer = Packer(graph.pieces, planned_alignment(space), taken)
        if self._compact:
            layout = packer.tightest(peak.size)
        elif self._gets_sync or end_of(layout := packer.apart()) > capacity:
            weigh_reuse(self._liveness, {name: graph.pieces_behind(name) for name in graph.live}, arch)
            layout = packer.cheapest(capacity)
        if (end := end_of(layout)) > limit:
            raise CompileError(overflow("error", space, arch, end, peak, taken))
        if end > capacity:
            self._warnings.append(overflow("warning", space, arch, end, peak, taken))
        return graph, layout

    def write(self, ctx: Context) -> None:
        for warning in self._warnings:
            report(ctx, warning)
        for space, (graph, layout) in self._layouts.items():
            for op, copies in self._planned[space].items():
                address = layout[graph.piece_of[op]] if op in graph.piece_of else 0
                op.place(constant_before(op, address, i64) if copies == 1 else rotating_address(op, address, copies))
            if not self._gets_sync:
                fence_reuse(ctx, self._liveness, graph, layout, self._arch)
        if not self._gets_sync:
            used = [set(self._layouts), *(set(callee.ends) for callee in self._callees.values())]
            fence_calls([self._liveness.calls[point] for point in self._callees], used)
