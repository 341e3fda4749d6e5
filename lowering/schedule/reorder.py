"""Gives the ops of each block a new order, within what their dependences allow."""

from collections.abc import Iterator

from xdsl.dialects import scf
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation

from ptoas.dialects.pto.base import PTOOp, arch_of
from ptoas.dialects.pto.effects import Kind, Role
from ptoas.dialects.pto.queues import TPushOp
from ptoas.dialects.pto.target import STREAMING_BYTES, Pipe, runs_in_order
from ptoas.lowering.analysis.byte_sets import Footprint
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.handovers import is_loop
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.schedule.dependences import Dependences
from ptoas.lowering.schedule.estimate import USUAL_TRIPS
from ptoas.lowering.schedule.listing import Task, best_order, demanded
from ptoas.lowering.schedule.prices import arithmetic_cost, static_cost

_WINDOW = 160
"""The most ops with work that are ordered together, which keeps the time linear."""


def reorder(function: FuncOp, *, is_called: bool = False) -> int:
    """Gives how many ops now come before one that they followed."""
    return _Reorderer(function, is_called).block(function.body.block)


class _Reorderer:
    def __init__(self, function: FuncOp, is_called: bool) -> None:
        self._arch = arch_of(function)
        self._footprints = Footprints(function, Values(), is_called=is_called)
        self._dependences = Dependences(self._arch, self._footprints)
        self._loads: dict[Operation, tuple[dict[Pipe, int], int]] = {}

    def block(self, block: Block) -> int:
        queued = [op for op in block.ops if self._is_queued(op)]
        moved = sum(self.block(inner) for op in queued for region in op.regions for inner in region.blocks)
        return moved + sum(self._reorder(block, ops) for ops in list(self._windows(block, set(queued))))

    def _is_queued(self, op: Operation) -> bool:
        """Whether it has work for a pipe other than the scalar unit. Where none has, no order is faster."""
        return not self._load(op)[0].keys() <= {Pipe.S}

    def _windows(self, block: Block, queued: set[Operation]) -> Iterator[list[Operation]]:
        window: list[Operation] = []
        working = 0
        for op in block.ops:
            is_fence = self._dependences.is_fence(op)
            if not is_fence:
                window.append(op)
                working += self._works(op)
            if is_fence or working == _WINDOW or op is block.last_op:
                if working > 1 and not queued.isdisjoint(window):
                    yield window
                queued.difference_update(window, [op])
                if not queued:
                    return
                window, working = [], 0

    def _works(self, op: Operation) -> bool:
        """Other ops only make values, and go wherever those are first needed."""
        return bool(op.regions) or (isinstance(op, PTOOp) and bool(self._load(op)[0]))

    def _reorder(self, block: Block, ops: list[Operation]) -> int:
        graph = self._dependences.among(ops)
        working = [number for number, op in enumerate(ops) if self._works(op)]
        tasks = self._tasks(ops, graph, working)
        order = best_order(tasks, is_repeated=is_loop(block.parent_op()))
        if order == sorted(order):
            return 0
        following = ops[-1].next_op
        for number in demanded([*(working[task] for task in order), *range(len(ops))], graph):
            block.detach_op(ops[number])
            if following:
                block.insert_op_before(ops[number], following)
            else:
                block.add_op(ops[number])
        earliest, moved = len(order), 0
        for task in reversed(order):
            moved, earliest = moved + (task > earliest), min(earliest, task)
        return moved

    def _tasks(self, ops: list[Operation], graph: list[set[int]], working: list[int]) -> list[Task]:
        task_of = {number: task for task, number in enumerate(working)}
        reached: list[set[int]] = []
        for earlier in graph:
            reached.append(
                {task for each in earlier for task in ([task_of[each]] if each in task_of else reached[each])}
            )
        tasks = []
        for number in working:
            op, (busy, latency) = ops[number], self._load(ops[number])
            pipe = max(busy, key=busy.__getitem__, default=Pipe.S)
            follows = {task: self._must_land(ops[working[task]], op, pipe) for task in sorted(reached[number])}
            tasks.append(Task(pipe, busy or {Pipe.S: 1}, latency, follows, isinstance(op, TPushOp)))
        return tasks

    def _must_land(self, earlier: Operation, later: Operation, pipe: Pipe) -> bool:
        """Whether sync is likely to make `later` wait until `earlier` is complete, and not only issued."""
        before, after = self._dependences.effects(earlier), self._dependences.effects(later)
        assert before and after
        if {each.memory for each in before.memory}.isdisjoint(each.memory for each in after.memory):
            return False
        if self._load(earlier)[0].keys() != {pipe} or not isinstance(earlier, PTOOp) or not isinstance(later, PTOOp):
            return True
        if runs_in_order(self._arch, pipe) or earlier.KIND is later.KIND is Kind.LOAD:
            return False
        if not earlier.KIND is later.KIND is Kind.STREAM:
            return True
        return self._long_runs(earlier, Role.WRITE).isdisjoint(self._long_runs(later, Role.READ))

    def _long_runs(self, op: PTOOp, role: Role) -> set[Footprint]:
        tiles = (access.value for access in op.accesses(self._arch) if access.role is role)
        return {
            run for tile in tiles if tile and (run := self._footprints.exact(tile)) and run.length >= STREAMING_BYTES
        }

    def _load(self, op: Operation) -> tuple[dict[Pipe, int], int]:
        """How long the op keeps each pipe busy, and the latency after that."""
        if op in self._loads:
            return self._loads[op]
        busy: dict[Pipe, int] = {}
        latency, repeats = 0, 1
        if isinstance(op, scf.ForOp):
            trips = self._footprints.values.trips(op).iterations
            repeats = min(max(USUAL_TRIPS, trips.low), trips.high)
        parts = [self._load(inner) for region in op.regions for block in region.blocks for inner in block.ops]
        if isinstance(op, PTOOp):
            costs = ((phase.pipe, static_cost(self._arch, op, phase)) for phase in op.phases(self._arch))
            parts += [({pipe: cost.busy}, cost.latency) for pipe, cost in costs]
        elif cycles := arithmetic_cost(self._arch, op):
            parts.append(({Pipe.S: cycles}, 0))
        for part, part_latency in parts:
            latency = max(latency, part_latency)
            for pipe, cycles in part.items():
                busy[pipe] = busy.get(pipe, 0) + cycles * repeats
        self._loads[op] = busy, latency
        return busy, latency
