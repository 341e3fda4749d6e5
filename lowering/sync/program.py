"""A function as synchronisation sees it: nested sequences of steps on pipes, and the sync placed among them."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, Region, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import PTOOp, kernel_kind
from ptoas.dialects.pto.effects import Access, FlagId, Kind, Phase, Role
from ptoas.dialects.pto.target import REAL_PIPES, STORING_PIPES, Arch, Pipe, Space
from ptoas.lowering.analysis.byte_sets import Footprint
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.values import Trips

QUEUED_PIPES = tuple(pipe for pipe in REAL_PIPES if pipe is not Pipe.S)
_CONTROL_FLOW = (scf.ForOp, scf.IfOp, scf.WhileOp, scf.ConditionOp, func.CallOp, func.ReturnOp)
_AT_LEAST_ONCE = Range(1, 1 << 64)


class Touch(NamedTuple):
    footprint: Footprint
    role: Role
    exact: Footprint | None = None
    """The bytes that are touched in every run, if they are one run of constant length."""

    @property
    def writes(self) -> bool:
        return self.role is not Role.READ


class Step(NamedTuple):
    """One phase of one op. Steps are numbered in the order of the text."""

    number: int
    pipe: Pipe
    kind: Kind = Kind.PLAIN
    touches: tuple[Touch, ...] = ()
    awaited_by: Pipe | None = None
    needs_idle: tuple[Pipe, ...] = ()
    """The pipes whose earlier work the scalar unit must know to be complete."""


class Slot(IntEnum):
    """The places around a node, in the order in which their ops are written."""

    PRIME = 0
    WAIT = 1
    BARRIER = 2
    REARM = 3
    """A set straight after its own wait."""
    NODE = 4
    SET = 5
    DRAIN = 6


class Site(NamedTuple):
    node: "Node"
    slot: Slot

    @property
    def order(self) -> tuple[int, int]:
        """Sorts sites as the text does."""
        return (self.node.opens if self.slot <= Slot.NODE else self.node.closes), self.slot


class Flag:
    """A set and a wait in one sequence, so that they run equally often.

    If the wait comes first, it takes the set of an earlier iteration of `loop`.
    """

    def __init__(
        self, source: Pipe, target: Pipe, set_at: Site, waiter: "Node", loop: "Node | None", lag: int = 1
    ) -> None:
        self.source, self.target, self.set_at, self.waiter, self.loop = source, target, set_at, waiter, loop
        self.lag = lag
        """How many iterations earlier that set is. The flag has so many ids, which the iterations take in turn."""


class Node:
    """An op that has steps, or a loop or branch around such ops.

    An `scf.while` is a loop of its first region, whose `scf.condition` is a branch around the second.
    """

    def __init__(self, op: Operation, parent: "Sequence", first: int, opens: int) -> None:
        self.op, self.parent = op, parent
        self.position = len(parent.nodes)
        self.first = self.end = first
        """The numbers of its steps, nested ones included."""
        self.opens = self.closes = opens
        self.steps: list[Step] = []
        self.bodies: list[Sequence] = []
        self.trips: Trips | None = None
        self.pipes: set[Pipe] = set()
        self.clear()

    def clear(self) -> None:
        self.waits: list[Flag] = []
        self.barriers: list[Pipe] = []
        self.sets: list[Flag] = []

    def outwards(self) -> Iterator["Node"]:
        """This node, and the loops and branches around it."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent.owner

    def ancestor_in(self, sequence: "Sequence") -> "Node":
        return next(node for node in self.outwards() if node.parent is sequence)


class Sequence:
    def __init__(self, owner: Node | None, first: int) -> None:
        self.owner = owner
        self.first = self.end = first
        self.nodes: list[Node] = []


class Callee(NamedTuple):
    """What a call to a function means for its caller."""

    is_scalar: bool
    """It runs on the scalar pipe alone. Any other needs all pipes idle at its start."""
    ends_idle: bool
    touches: tuple[Touch, ...]
    flags: frozenset[FlagId]


def cores_of(function: func.FuncOp) -> tuple[KernelKind | None, ...]:
    """The kinds of core that each run a program of their own in a function; just None if it has no sections."""
    if not any(map(_section_core, function.walk())):
        return (None,)
    return (kind,) if (kind := kernel_kind(function)) else tuple(KernelKind)


def _section_core(op: Operation) -> KernelKind | None:
    return op.CORE if op.regions and isinstance(op, PTOOp) else None


def _regions_run_by(op: Operation) -> Iterable[Region]:
    if isinstance(op, scf.ConditionOp) and isinstance(loop := op.parent_op(), scf.WhileOp):
        return (loop.after_region,)
    return (op.before_region,) if isinstance(op, scf.WhileOp) else op.regions


class Program:
    """What `core` runs of a function: its own sections and the code outside sections. With no core, all of it."""

    def __init__(
        self,
        function: func.FuncOp,
        arch: Arch,
        footprints: Footprints,
        calls: CallGraph,
        callees: dict[func.FuncOp, Callee],
        core: KernelKind | None = None,
    ) -> None:
        self.arch, self.core = arch, core
        self.is_one_of_two = core is not None and kernel_kind(function) is None
        """Whether another kind of core runs the code outside sections too."""
        self.steps: list[Step] = []
        self.leaves: list[Node] = []
        """The node of each step."""
        self.nodes: list[Node] = []
        self.library_flags: list[tuple[Node, frozenset[FlagId]]] = []
        self.barrier_after: list[Node] = []
        """Calls whose callee may return with work in flight."""
        self._footprints, self._calls, self._callees = footprints, calls, callees
        self._is_called = function in calls.called
        self._clock = 0
        self.body = self._sequence(function.body.block, None)

    @property
    def is_scalar(self) -> bool:
        """Whether the function is known to run on the scalar pipe alone, whichever core calls it."""
        return not self.is_one_of_two and all(step.pipe is Pipe.S for step in self.steps)

    def _sequence(self, block: Block | None, owner: Node | None) -> Sequence:
        sequence = Sequence(owner, len(self.steps))
        for op in self._run_here(block.ops if block else ()):
            phases = self._phases(op)
            if not phases and not isinstance(op, _CONTROL_FLOW):
                if op.regions:
                    raise op_error(op, "is not supported by sync insertion")
                continue
            self._clock += 1
            node = Node(op, sequence, len(self.steps), self._clock)
            self._fill(node, phases)
            self._clock += 1
            node.end, node.closes = len(self.steps), self._clock
            if node.end > node.first:
                sequence.nodes.append(node)
                self.nodes.append(node)
        sequence.end = len(self.steps)
        return sequence

    def _run_here(self, ops: Iterable[Operation]) -> Iterator[Operation]:
        for op in ops:
            if (core := _section_core(op)) is None:
                yield op
            elif self.core in (None, core):
                yield from self._run_here(inner for block in op.regions[0].blocks for inner in block.ops)

    def _phases(self, op: Operation) -> tuple[Phase, ...]:
        phases = op.phases(self.arch) if isinstance(op, PTOOp) else ()
        if phases and self.core and kernel_kind(op) is None:
            return tuple(phase for phase in phases if phase.pipe not in self.core.lacking_pipes)
        return phases

    def _fill(self, node: Node, phases: tuple[Phase, ...]) -> None:
        op = node.op
        if isinstance(op, PTOOp):
            if op.PUBLISHES and phases[0].pipe is not Pipe.ALL:
                self._add(node, Step(0, Pipe.S, needs_idle=STORING_PIPES))
            for phase in phases:
                touches = tuple(touch for access in phase.accesses for touch in self._touches(access))
                self._add(node, Step(0, phase.pipe, phase.kind, touches, phase.awaited_by))
            if flags := op.library_flags(self.arch):
                self.library_flags.append((node, flags))
        elif isinstance(op, func.CallOp):
            self._fill_call(node, op)
        elif isinstance(op, func.ReturnOp):
            # A caller relies on a callee that is not scalar to have finished everything, its scalar work too.
            leaves_work = self._is_called and not self.is_scalar
            self._add(node, Step(0, Pipe.S, needs_idle=REAL_PIPES if leaves_work else QUEUED_PIPES))
        else:
            node.bodies = [self._sequence(region.first_block, node) for region in _regions_run_by(op)]
            node.pipes = {pipe for body in node.bodies for inner in body.nodes for pipe in inner.pipes}
            values = self._footprints.values
            if isinstance(op, scf.ForOp):
                node.trips = values.trips(op)
            elif isinstance(op, scf.WhileOp):
                node.trips = Trips(_AT_LEAST_ONCE, None, values.depth(op.before_region.block))

    def _fill_call(self, node: Node, op: func.CallOp) -> None:
        callee = self._callees[self._calls.callee(op)]
        if callee.flags:
            self.library_flags.append((node, callee.flags))
        if not callee.is_scalar:
            self._add(node, Step(0, Pipe.S, needs_idle=REAL_PIPES))
            self._add(node, Step(0, Pipe.ALL, Kind.BARRIER))
            if not callee.ends_idle:
                self.barrier_after.append(node)
            return
        touches = [touch for touch in callee.touches if touch.footprint.memory is not Space.GM]
        for role in dict.fromkeys(touch.role for touch in callee.touches if touch.footprint.memory is Space.GM):
            buffers = (buffer for argument in op.arguments for buffer in self._footprints.buffers(argument))
            touches += [Touch(buffer, role) for buffer in buffers]
        self._add(node, Step(0, Pipe.S, touches=tuple(touches)))

    def _touches(self, access: Access) -> list[Touch]:
        target = access.target
        exact = self._footprints.exact(target) if isinstance(target, SSAValue) else None
        return [Touch(footprint, access.role, exact) for footprint in self._footprints.of(target)]

    def _add(self, node: Node, step: Step) -> None:
        step = step._replace(number=len(self.steps))
        node.steps.append(step)
        node.pipes.add(step.pipe)
        self.steps.append(step)
        self.leaves.append(node)
