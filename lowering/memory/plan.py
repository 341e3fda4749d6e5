"""The pass that gives tiles and reserved buffers their addresses."""

from collections import defaultdict
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.passes import ModulePass
from xdsl.utils.disjoint_set import DisjointSet

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import Diagnostic, about, op_error
from ptoas.dialects.pto.allocations import AllocOp
from ptoas.dialects.pto.base import arch_of
from ptoas.dialects.pto.extents import is_rebound
from ptoas.dialects.pto.sync import is_synchronised_by_hand
from ptoas.dialects.pto.target import Arch, Space, plannable_bytes, planned_alignment, round_up, tolerated_bytes
from ptoas.dialects.pto.types import PtrType
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.liveness import Liveness
from ptoas.lowering.memory.generations import Generations
from ptoas.lowering.memory.interference import Interference
from ptoas.lowering.memory.lasting import Lasting
from ptoas.lowering.memory.overflow import Overflow, overflow
from ptoas.lowering.memory.packing import Layout, Packer, end_of
from ptoas.lowering.memory.raw_pointers import pointer_clashes
from ptoas.lowering.memory.reuse_costs import weigh_reuse
from ptoas.lowering.memory.rotation import rotating_address
from ptoas.lowering.memory.scratch_tiles import supply_unplaced_scratch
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
            except Overflow:
                for function in functions:
                    supply_unplaced_scratch(function, arch, for_hidden=True)
                plans = self._plan(functions, calls, arch, squeezed=True)
            planned = [it for each in functions for it in each.walk() if isinstance(it, AllocOp) and it.addr is None]
            for plan in plans:
                plan.write(ctx)
            lasting = next(plan for plan in plans if isinstance(plan, Lasting))
            for warning in pointer_clashes(functions, planned, lasting.taken):
                report(ctx, warning)

    def _plan(
        self, functions: list[FuncOp], calls: CallGraph, arch: Arch, *, squeezed: bool
    ) -> list["_Plan | Lasting"]:
        """Changes nothing yet. A squeezed plan leaves callers all the room that it can."""
        lasting = Lasting(functions, arch)
        plans: dict[FuncOp, _Plan] = {}
        held: dict[FuncOp, list[int]] = defaultdict(list)
        for function in functions:
            liveness = Liveness(function, arch, lambda call: held[calls.callee(call)])
            if function in calls.called:
                held[function] = _held_parameters(function, liveness)
            compact = self.compact or (squeezed and function in calls.called)
            gets_sync = self.sync_follows and not is_synchronised_by_hand(function)
            callees = {point: plan for point, call in liveness.calls.items() if (plan := plans.get(calls.callee(call)))}
            plans[function] = _Plan(liveness, lasting, callees, arch, compact=compact, gets_sync=gets_sync)
        return [lasting, *plans.values()]


def _held_parameters(function: FuncOp, liveness: Liveness) -> list[int]:
    """The positions of the tile parameters that stay in use after a call. The function's own tiles must not."""
    held = liveness.spread(dict.fromkeys(liveness.held, 1), forward=False)
    returned = {use.name: 1 for use in liveness.uses if isinstance(use.op, ReturnOp)}
    returns_pointer = any(isinstance(each, PtrType) for each in function.function_type.outputs)
    outliving = liveness.spread(returned, forward=False) | (held if returns_pointer else {})
    for op in liveness.allocations:
        if op.addr is None and op.results[0] in outliving:
            raise op_error(op, "makes a tile that may outlive its function's call; let the caller pass the tile in")
    return [index for index, parameter in enumerate(function.args) if parameter in held]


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
        self._older = {op: generations.older_names(op) for op in liveness.allocations if op.addr is None}
        self._planned: dict[Space, dict[AllocOp, int]] = defaultdict(dict)
        for op, older in self._older.items():
            self._planned[op.tile.space][op] = len(older) * self._stride(op) + liveness.extent(op)
        self._layouts = {space: self._lay_out(space, planned) for space, planned in self._planned.items()}
        self.ends: dict[Space, int] = {space: end_of(layout) for space, (_, layout) in self._layouts.items()}
        """Up to where a call of the function may overwrite each memory."""
        for callee in callees.values():
            self.ends |= {space: max(end, self.ends.get(space, 0)) for space, end in callee.ends.items()}

    def _stride(self, op: AllocOp) -> int:
        return round_up(self._liveness.extent(op), planned_alignment(op.tile.space))

    def _lay_out(self, space: Space, planned: dict[AllocOp, int]) -> tuple[Interference, Layout]:
        arch, taken = self._arch, self._lasting.taken[space]
        capacity = plannable_bytes(arch, space)
        limit = max(capacity, tolerated_bytes(arch, space) if space is not Space.VEC else 0)
        # MX scales get their address at run time, in a memory of their own.
        needy = {
            op: size for op, size in planned.items() if space is not Space.SCALING or not is_rebound(op.results[0])
        }
        graph = Interference(self._liveness, needy)
        obstacles = self._lasting.owners[space] | {
            self._liveness.calls[point]: Range(0, end - 1)
            for point, callee in self._callees.items()
            if (end := callee.ends.get(space))
        }
        peak = graph.peak(_HOPELESS * limit)
        if peak.size > _HOPELESS * limit:
            raise Overflow(overflow("error", space, arch, peak.size, peak, obstacles))
        graph.connect()
        calls_up_to: dict[int, list[int]] = defaultdict(list)
        for point, callee in self._callees.items():
            calls_up_to[round_up(callee.ends.get(space, 0), planned_alignment(space))].append(point)
        for floor, points in sorted(calls_up_to.items()):
            for piece in graph.live_at_any(points):
                piece.floor = floor
        packer = Packer(graph.pieces, planned_alignment(space), taken)
        if self._compact:
            layout = packer.tightest(peak.size)
        elif self._gets_sync or end_of(layout := packer.apart()) > capacity:
            weigh_reuse(self._liveness, {name: graph.some_pieces_behind(name) for name in graph.live}, arch)
            layout = packer.cheapest(capacity, peak.size)
        if (end := end_of(layout)) > limit:
            raise Overflow(overflow("error", space, arch, end, peak, obstacles))
        if end > capacity:
            self._warnings.append(overflow("warning", space, arch, end, peak, obstacles))
        for op in graph.piece_of:
            use = self._liveness.unwritten_reads.get(name := op.results[0])
            # What is live throughout may be written by another core, or through a pointer.
            if use and graph.live[name] != [self._liveness.body.span] and not is_rebound(name):
                note = about(op, "note", "each run of this makes a new tile")
                self._warnings.append(
                    about(use.op, "warning", f"'{use.op.name}' op reads a tile that nothing has written", note)
                )
        return graph, layout

    def write(self, ctx: Context) -> None:
        for warning in self._warnings:
            report(ctx, warning)
        for space, (graph, layout) in self._layouts.items():
            for op in self._planned[space]:
                base, older = layout[graph.piece_of[op]] if op in graph.piece_of else 0, self._older[op]
                if older:
                    op.place(rotating_address(op, older, self._liveness, base, self._stride(op)))
                else:
                    op.place(constant_before(op, base, i64))
            if not self._gets_sync:
                fence_reuse(ctx, self._liveness, graph, layout, self._arch)
        if not self._gets_sync:
            used = [set(self._layouts), *(set(callee.ends) for callee in self._callees.values())]
            fence_calls([self._liveness.calls[point] for point in self._callees], used)
