"""One core of a launch: xDSL's interpreter, its on-chip memories, and the table of handlers."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.dialects.scf import ForOp, WhileOp
from xdsl.interpreter import Interpreter, PythonValues, ReturnedValues
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir import Region as Body

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.dialects.pto.effects import Access, Phase, Role
from ptoas.dialects.pto.target import Pipe, Space, memory, tolerated_bytes
from ptoas.lowering.dispatch import most_specific, registering
from ptoas.sim.blame import run_error
from ptoas.sim.declared import declared, touches_of
from ptoas.sim.elements import Array, Scalar, as_scalar, bits_of, numpy_dtype
from ptoas.sim.events import CoreId, Signal, Touch, Trips, Work
from ptoas.sim.handles import Pair, Pointer, TileRef, View
from ptoas.sim.memory import OnChipMemory, Region, RunError

if TYPE_CHECKING:
    from ptoas.sim.launch import Launch

OpT = TypeVar("OpT", bound=Operation)
State = TypeVar("State")
Handler = Callable[["Core", OpT], Any]
"""Gives the op's one result, a sequence of its several, or None. A terminator gives `ReturnedValues`."""

HANDLERS: dict[type[Operation], Handler[Any]] = {}


def simulates(*op_types: type[OpT]) -> Callable[[Handler[OpT]], Handler[OpT]]:
    """Registers a handler for ops or whole families. The most specific one wins."""
    return registering(HANDLERS, op_types)


@cache
def handler_for(op_type: type[Operation]) -> Handler[Any] | None:
    if op_type.__module__.startswith("ptoas.dialects.vpto."):
        from ptoas.sim import vpto  # noqa: F401
    return most_specific(HANDLERS, op_type)


class Core(Interpreter):
    def __init__(self, launch: "Launch", identity: CoreId) -> None:
        super().__init__(launch.module, index_bitwidth=64)
        self.launch, self.id, self.arch = launch, identity, launch.arch
        self.op: Operation = launch.module
        """The op that is running."""
        self._memories: dict[Space, OnChipMemory] = {}
        self._states: dict[Callable[..., Any], Any] = {}
        self.before_work: list[Callable[[Core, PTOOp], None]] = []
        """Checks to make before each op that works on a pipe."""
        self.at_end: list[Callable[[Core], None]] = []
        """Checks to make when the kernel returns."""
        self.within_work: Callable[[Handler[Any], Any], Any] | None = None
        """While a region is one piece of work, this runs the ops in it that would be work of their own."""
        self._depth = 0
        self.touches: list[Touch] = []
        """What the running op has loaded and stored."""
        self._scratch: tuple[Touch, ...] = ()
        self._changed: dict[Region, Array] = {}
        self.atomic: str | None = None
        """How the running op has combined its stores with what was in gm."""
        self._runs = 0
        self._trips: Trips = ()
        self._trip_counts: Counter[Operation] = Counter()
        self._values: dict[int, Any] = {}
        """Those of the running function, by `id`, since xDSL hashes a value in Python."""
        self._statements, self._answers = launch.state(_Statements), launch.state(_Answers)
        self._is_issued = False

    def __getitem__(self, value: SSAValue) -> Any:
        return self._values[id(value)]

    def get_values(self, values: Iterable[SSAValue]) -> tuple[Any, ...]:
        return tuple(map(self._values.__getitem__, map(id, values)))

    def tile(self, value: SSAValue | TileRef) -> TileRef:
        tile: TileRef = value if isinstance(value, TileRef) else self._values[id(value)]
        return tile

    def view(self, value: SSAValue) -> View:
        view: View = self._values[id(value)]
        return view

    def pointer(self, value: SSAValue) -> Pointer:
        pointer: Pointer = self._values[id(value)]
        return pointer

    def integer(self, value: SSAValue) -> int:
        number: int = self._values[id(value)]
        return number

    def element(self, value: SSAValue, dtype: str) -> Scalar:
        """A scalar operand as a NumPy element of a tile."""
        return numpy_dtype(dtype).type(as_scalar(self._values[id(value)], dtype))

    def memory(self, space: Space) -> OnChipMemory:
        if space not in self._memories:
            size = max(memory(self.arch, space).capacity, tolerated_bytes(self.arch, space))
            self._memories[space] = OnChipMemory(space, size, self.launch.junk)
        return self._memories[space]

    def state(self, make: Callable[[], State]) -> State:
        """This core's one object from `make`, such as its flags. `Launch.state` has those that cores share."""
        if make not in self._states:
            self._states[make] = make()
        state: State = self._states[make]
        return state

    def part(self, make: Callable[["Core"], State]) -> State:
        """Like `state`, for an object that is made from its core."""
        if make not in self._states:
            self._states[make] = make(self)
        state: State = self._states[make]
        return state

    def once(self, op: OpT, ask: Callable[[OpT], State]) -> State:
        """What `ask` says of an op, worked out once a launch. xDSL is slow to find an optional operand by name."""
        if (key := (id(op), ask)) not in self._answers:
            self._answers[key] = ask(op)
        answer: State = self._answers[key]
        return answer

    def fault(self, op: Operation, message: str, *notes: tuple[Operation, str]) -> None:
        """A fault in sync that leaves this run's values as they are: an error if races are sought, else a warning."""
        if self.launch.settings.races:
            located = (about(other, "note", text) for other, text in notes)
            raise op_error(op, message + self.launch.where(self.id), *located)
        self.launch.warn(op, message)

    def load(self, region: Region, dtype: str) -> Array:
        """A copy of the region's elements."""
        if region.is_empty:
            return np.zeros(region.shape, numpy_dtype(dtype))
        values = region.memory.fetch(region, numpy_dtype(dtype))
        if isinstance(region.memory, OnChipMemory) and region.memory.holds_junk(region):
            self.launch.junk_reads.setdefault(self.op, region)
        self.touches.append(Touch(region, Role.READ))
        return values

    def store(self, region: Region, values: Array) -> None:
        """`values` have the region's element size, and broadcast to its shape."""
        if not region.is_empty:
            assert values.itemsize == region.item
            if self.launch.settings.races and region.memory is not self._memories.get(region.memory.space):
                self._note_changes(region, values)
            region.memory.put(region, values)
            self.launch.changes += 1
            self.touches.append(Touch(region, Role.WRITE))

    def _note_changes(self, region: Region, values: Array) -> None:
        with suppress(RunError):  # If the region is out of bounds, the store itself says so.
            changed = bits_of(region.memory.fetch(region, values.dtype)) != bits_of(values)
            self._changed[region] = changed | self._changed.get(region, False)

    def read(self, value: SSAValue | TileRef, shape: Pair | None = None, at: Pair = (0, 0)) -> Array:
        """A copy of a window of a tile, by default its valid region, as a matrix whatever its layout."""
        tile = self.tile(value)
        shape, dtype = shape or tile.valid, tile.type.dtype
        pieces = tile.pieces(shape, at)
        if len(pieces) == 1:
            return self.load(pieces[0].region, dtype).reshape(shape)
        window = np.zeros(shape, numpy_dtype(dtype))
        for region, rows, cols in pieces:
            window[rows, cols] = self.load(region, dtype).reshape(window[rows, cols].shape)
        return window

    def write(self, value: SSAValue | TileRef, matrix: Array, at: Pair = (0, 0)) -> None:
        """Casts a matrix to the tile's element type as NumPy does, and puts it at a row and column."""
        tile = self.tile(value)
        matrix = matrix.astype(numpy_dtype(tile.type.dtype), copy=False)
        height, width = matrix.shape
        for region, rows, cols in tile.pieces((height, width), at):
            self.store(region, matrix[rows, cols].reshape(region.shape))

    def post(self, pipe: Pipe) -> Signal:
        signal = Signal(self.id, self.op, pipe)
        for observer in self.launch.observers:
            observer.on_post(signal)
        return signal

    def await_signal(self, pipe: Pipe, signal: Signal) -> None:
        for observer in self.launch.observers:
            observer.on_await(self.id, self.op, pipe, signal)

    def issue(self) -> None:
        """Tells the observers of the running op's work. A handler calls it only to post a signal after that work."""
        if self._is_issued or not self.launch.observers:
            return
        self._is_issued, phases = True, self.launch.phases(self.op)
        for phase in phases:
            touches = (*self.touches, *self._scratch) if len(phases) == 1 else tuple(touches_of(self, phase))
            work = Work(self.id, self.op, phase, touches, self._runs, self._trips, self._changed, self.atomic)
            for observer in self.launch.observers:
                observer.on_work(work)

    def run_ssacfg_region(self, region: Body, args: PythonValues, name: str = "unknown") -> PythonValues:
        """xDSL's own finds a handler by the exact class, gives errors no position, and has a slow chain of scopes."""
        if not self._depth:
            for observer in self.launch.observers:
                observer.on_start(self)
        owner, outer_values, outer_trips = region.parent, self._values, self._trips
        if isinstance(owner, FuncOp):
            self._values = {}
        elif isinstance(owner, ForOp | WhileOp):
            self._trip_counts[owner] += region is owner.regions[0]
            self._trips = (*outer_trips, (owner, self._trip_counts[owner]))
        self._depth += 1
        results = self._run_block(region.blocks[0], args) if region.blocks else ()
        self._depth -= 1
        self._values, self._trips = outer_values, outer_trips
        if isinstance(owner, FuncOp):
            for observer in self.launch.observers:
                observer.on_return(self.id, owner)
        if not self._depth:
            for check in self.at_end:
                check(self)
        return results

    def _run_block(self, block: Block, args: PythonValues) -> PythonValues:
        if (statements := self._statements.get(block)) is None:
            statements = self._statements[block] = [_statement(op, self.launch.phases(op)) for op in block.ops]
        values = self._values
        values.update(zip(map(id, block.args), args, strict=False))
        try:
            for op, handler, results, scratch in statements:
                self.op = op
                outcome = handler(self, op) if scratch is None else self._run_on_pipes(handler, op, scratch)
                if len(results) == 1:
                    values[results[0]] = outcome
                elif results:
                    values.update(zip(results, outcome, strict=True))
                elif isinstance(outcome, ReturnedValues):
                    return outcome.values
        except (RunError, MemoryError, RecursionError) as error:
            raise run_error(op, _reason(error) + self.launch.where(self.id)) from None
        return ()

    def _run_on_pipes(self, handler: Handler[Any], op: Any, scratch: tuple[Access, ...]) -> Any:
        if self.within_work:
            return self.within_work(handler, op)
        self.touches, self._changed, self._is_issued, self.atomic = [], {}, False, None
        self._runs += 1
        self.launch.count_work()
        for check in self.before_work:
            check(self, op)
        self._scratch = tuple(declared(self, scratch)) if scratch else ()
        for region, _ in self._scratch:
            if isinstance(region.memory, OnChipMemory):
                region.memory.spoil(region)
        outcome = handler(self, op)
        self.issue()
        return outcome


class _Statement(NamedTuple):
    """What is worked out once for an op."""

    op: Operation
    handler: Handler[Any]
    results: tuple[int, ...]
    scratch: tuple[Access, ...] | None
    """None if the op works on no pipe."""


class _Statements(dict[Block, list[_Statement]]):
    pass


class _Answers(dict[tuple[int, object], Any]):
    pass


def _statement(op: Operation, phases: tuple[Phase, ...]) -> _Statement:
    scratch = tuple(access for phase in phases for access in phase.accesses if access.role is Role.SCRATCH)
    return _Statement(op, handler_for(type(op)) or _refuse, tuple(map(id, op.results)), scratch if phases else None)


def _reason(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "needs more memory than the simulator can get"
    return "is nested too deeply for the simulator" if isinstance(error, RecursionError) else str(error)


def _refuse(core: Core, op: Operation) -> None:
    raise RunError("is not supported by the simulator")


def result_scalar(op: Operation, number: Any) -> Scalar:
    """A number as the op's first result holds it."""
    return as_scalar(number, dtype_of(op.results[0].type))
