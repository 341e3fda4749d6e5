"""What one core runs of a kernel, as a flat list of instructions with jumps."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import PTOOp, arch_of, kernel_kind
from ptoas.dialects.pto.buffer_ids import BufferIdOp
from ptoas.dialects.pto.effects import Access, FixedBytes, FlagId, Kind, Phase, Role
from ptoas.dialects.pto.flags import AnyFlagOp, DeclareEventIdArrayOp, EventIdElementOp
from ptoas.dialects.pto.queues import InitializePipeOp
from ptoas.dialects.pto.target import EVENT_IDS, REAL_PIPES, Arch, Pipe, Space
from ptoas.lowering.analysis.byte_sets import EVERYWHERE
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.values import Trips, Values
from ptoas.lowering.proof.findings import UndecidedError
from ptoas.lowering.proof.inductions import Inductions
from ptoas.lowering.proof.kernels import Kernel
from ptoas.lowering.proof.places import moves_unseen, queue_of


class Work(NamedTuple):
    """One phase of an op."""

    op: Operation
    phase: Phase


class Barrier(NamedTuple):
    op: Operation
    pipe: Pipe


class Flag(NamedTuple):
    op: AnyFlagOp


class BufferId(NamedTuple):
    op: BufferIdOp


class LibraryCall(NamedTuple):
    """None of these flags may be pending."""

    op: Operation
    flags: frozenset[FlagId]


class Publish(NamedTuple):
    """All stores must be complete. At a return, no flag may be set and no buffer id held either."""

    op: Operation


class Bookkeeping(NamedTuple):
    """The op sets or reads a variable that picks ids or slots: an array of event ids, or a queue's turn."""

    op: Operation


Action = Work | Barrier | Flag | BufferId | LibraryCall | Publish | Bookkeeping
Passed = tuple[tuple[SSAValue, SSAValue], ...]
"""(name, value) for each value that a jump hands over."""


def passed(names: Sequence[SSAValue], values: Sequence[SSAValue]) -> Passed:
    return tuple(zip(names, values, strict=True))


class Label:
    """A place where paths meet."""

    position = 0


class Loop:
    def __init__(self, op: scf.ForOp | scf.WhileOp, trips: Trips) -> None:
        self.op, self.trips = op, trips
        self.head, self.end = Label(), Label()
        self.initial: Sequence[SSAValue] = op.iter_args if isinstance(op, scf.ForOp) else op.arguments
        self.variables = op.regions[0].block.args[isinstance(op, scf.ForOp) :]


class Branch(NamedTuple):
    """Goes on if the condition holds."""

    op: scf.IfOp
    otherwise: Label
    end: Label


class Jump(NamedTuple):
    op: Operation
    target: Label
    passed: Passed


class Enter(NamedTuple):
    loop: Loop


class Repeat(NamedTuple):
    """The end of an iteration."""

    loop: Loop
    op: Operation


class Condition(NamedTuple):
    """The test in the middle of an `scf.while`."""

    loop: Loop
    op: scf.ConditionOp


Instruction = Action | Label | Branch | Jump | Enter | Repeat | Condition


def cores_of(function: func.FuncOp) -> Sequence[KernelKind | None]:
    """With no section, every core runs the same, which None stands for."""
    if not any(op.regions and isinstance(op, PTOOp) and op.CORE for op in function.walk()):
        return [None]
    return [kind] if (kind := kernel_kind(function)) else list(KernelKind)


def _as_documented(op: PTOOp, phases: tuple[Phase, ...], arch: Arch) -> tuple[Phase, ...]:
    hidden = op.hidden_scratch(arch)
    first = phases[0]._replace(accesses=tuple(each for each in phases[0].accesses if each.target != hidden))
    return (first, *(each for each in phases[1:] if each.pipe is not Pipe.S or each.awaited_by))


class Code:
    def __init__(self, kernel: Kernel, core: KernelKind | None, *, trusts_library: bool = False) -> None:
        self._trusts_library = trusts_library
        """Whether to leave out a vector call's scalar tail and hidden scratch, which no manual tells an author of."""
        self.kernel, self.core, self.arch = kernel, core, arch_of(kernel.function)
        self.values = Values()
        self.addresses = Inductions(self.values)
        self.footprints = Footprints(kernel.function, self.addresses)
        self.instructions: list[Instruction] = []
        self.actions: dict[Operation, list[Action]] = {}
        self.loops: list[Loop] = []
        self._block(kernel.function.body.block)

    def runs(self, op: PTOOp) -> bool:
        """Whether this core enters the op's region."""
        return op.CORE is None or self.core in (None, op.CORE)

    def _block(self, block: Block) -> None:
        for op in block.ops:
            # An op with a pipe is one piece of work, whatever its regions hold.
            if not op.regions or (isinstance(op, PTOOp) and op.pipe(self.arch)):
                if isinstance(op, PTOOp | func.CallOp | func.ReturnOp) and (actions := list(self._actions(op))):
                    self.actions[op] = actions
                    self.instructions += actions
            elif isinstance(op, scf.IfOp):
                self._branch(op)
            elif isinstance(op, scf.ForOp | scf.WhileOp):
                self._loop(op)
            elif not isinstance(op, PTOOp):
                raise UndecidedError(op, f"the prover does not know how '{op.name}' runs its regions")
            elif self.runs(op):
                self._block(op.regions[0].block)

    def _place(self, label: Label) -> None:
        label.position = len(self.instructions)
        self.instructions.append(label)

    def _branch(self, op: scf.IfOp) -> None:
        self.instructions.append(branch := Branch(op, Label(), Label()))
        for region, following in zip(op.regions, (branch.otherwise, branch.end), strict=True):
            if (block := region.first_block) and (last := block.last_op):
                self._block(block)
                self.instructions.append(Jump(last, branch.end, passed(op.results, last.operands)))
            self._place(following)

    def _loop(self, op: scf.ForOp | scf.WhileOp) -> None:
        blocks = [region.block for region in op.regions]
        endless = Trips(Range(1, EVERYWHERE.high), None, self.values.depth(blocks[0]))
        self.loops.append(loop := Loop(op, self.values.trips(op) if isinstance(op, scf.ForOp) else endless))
        self.instructions.append(Enter(loop))
        self._place(loop.head)
        for block in blocks:
            self._block(block)
            last = block.last_op
            assert last is not None
            self.instructions.append(Condition(loop, last) if isinstance(last, scf.ConditionOp) else Repeat(loop, last))
        self._place(loop.end)

    def _actions(self, op: Operation) -> Iterator[Action]:
        if isinstance(op, AnyFlagOp):
            yield Flag(op)
        elif isinstance(op, BufferIdOp):
            yield BufferId(op)
        elif isinstance(op, DeclareEventIdArrayOp | EventIdElementOp):
            yield Bookkeeping(op)
        elif isinstance(op, PTOOp):
            if op.BINDS and moves_unseen(op, self.footprints):
                raise UndecidedError(op, f"'{op.name}' moves a tile that has another name too")
            if queue_of(op) or isinstance(op, InitializePipeOp):
                yield Bookkeeping(op)
            yield from self._library_call(op)
        elif isinstance(op, func.CallOp):
            yield from self._unknown_call(op)
        else:
            yield Publish(op)

    def _library_call(self, op: PTOOp) -> Iterator[Action]:
        if not (phases := op.linked_phases(self.arch)):
            return
        original = self.kernel.original(op)
        if original is not op and isinstance(original, PTOOp) and not any(phase.accesses for phase in phases):
            # A fence's barriers are chosen by the function that it is written in, whoever calls that.
            phases = original.phases(self.arch)
        if self._trusts_library and phases[0].pipe is Pipe.V:
            phases = _as_documented(op, phases, self.arch)
        if flags := op.library_flags(self.arch):
            yield LibraryCall(op, flags)
        for phase in self._on_this_core(op, phases):
            yield Barrier(op, phase.pipe) if phase.kind is Kind.BARRIER else Work(op, phase)
        if op.PUBLISHES:
            yield Publish(op)

    def _unknown_call(self, op: Operation) -> Iterator[Action]:
        """A function that is only declared may use any flag and any byte, and return with any pipe busy."""
        flags = (FlagId(source, target, event) for source in REAL_PIPES for target in REAL_PIPES for event in EVENT_IDS)
        yield LibraryCall(op, frozenset(flags))
        size = EVERYWHERE.high - EVERYWHERE.low
        everything = tuple(Access(FixedBytes(space, EVERYWHERE.low, size), Role.WRITE) for space in Space)
        for phase in self._on_this_core(op, [Phase(pipe, everything) for pipe in REAL_PIPES]):
            yield Work(op, phase)

    def _on_this_core(self, op: Operation, phases: Sequence[Phase]) -> Iterable[Phase]:
        if self.core is None or kernel_kind(op):
            return phases
        return [phase for phase in phases if phase.pipe not in self.core.lacking_pipes]
