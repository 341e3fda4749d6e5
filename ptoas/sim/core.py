"""One core of a launch: xDSL's interpreter, its on-chip memories, and the table of handlers."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from xdsl.interpreter import Interpreter, OpImplResult, PythonValues, ReturnedValues
from xdsl.ir import Operation, SSAValue
from xdsl.ir import Region as Body

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.dialects.pto.effects import Access, Element, FixedBytes, Padded, Role
from ptoas.dialects.pto.target import Pipe, Space, memory, tolerated_bytes
from ptoas.sim.elements import Array, Scalar, as_scalar, numpy_dtype
from ptoas.sim.events import CoreId, Signal, Touch, Work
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

    def register(handler: Handler[OpT]) -> Handler[OpT]:
        HANDLERS.update(dict.fromkeys(op_types, handler))
        return handler

    return register


@cache
def handler_for(op_type: type[Operation]) -> Handler[Any] | None:
    return next((HANDLERS[base] for base in op_type.__mro__ if base in HANDLERS), None)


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
        self._depth = 0
        self._touches: list[Touch] = []
        self._is_issued = False

    def __getitem__(self, value: SSAValue) -> Any:
        return self._ctx[value]

    def tile(self, value: SSAValue | TileRef) -> TileRef:
        tile: TileRef = value if isinstance(value, TileRef) else self._ctx[value]
        return tile

    def view(self, value: SSAValue) -> View:
        view: View = self._ctx[value]
        return view

    def pointer(self, value: SSAValue) -> Pointer:
        pointer: Pointer = self._ctx[value]
        return pointer

    def integer(self, value: SSAValue) -> int:
        number: int = self._ctx[value]
        return number

    def element(self, value: SSAValue, dtype: str) -> Scalar:
        """A scalar operand as a NumPy element of a tile."""
        return numpy_dtype(dtype).type(as_scalar(self._ctx[value], dtype))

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
        self._touches.append(Touch(region, Role.READ))
        return values

    def store(self, region: Region, values: Array) -> None:
        """`values` have the region's element size, and broadcast to its shape."""
        if not region.is_empty:
            assert values.itemsize == region.item
            region.memory.put(region, values)
            self.launch.changes += 1
            self._touches.append(Touch(region, Role.WRITE))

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
            # Only the op's declaration says which of several phases touches what.
            if len(phases) == 1:
                touches = (*self._touches, *self._declared(_scratch(phase.accesses)))
            else:
                touches = tuple(self._declared(phase.accesses))
            for observer in self.launch.observers:
                observer.on_work(Work(self.id, self.op, phase, touches))

    def _declared(self, accesses: Iterable[Access]) -> Iterator[Touch]:
        for target, role in accesses:
            if isinstance(target, FixedBytes):
                regions = [Region(self.memory(target.space), target.start, 1, (target.size,), (1,))]
            elif isinstance(target, Element):
                regions = [self.pointer(target.pointer).moved(self.integer(target.index_value)).region()]
            elif isinstance(target, Padded):
                tile = self.tile(target.tile)
                regions = [piece.region for piece in tile.pieces(tile.type.shape)]
            elif isinstance(target, SSAValue) and isinstance(held := self[target], TileRef):
                regions = [piece.region for piece in held.pieces(held.valid)]
            else:
                regions = [held.region] if isinstance(target, SSAValue) and isinstance(held, View) else []
            yield from (Touch(region, role) for region in regions if not region.is_empty)

    def run_ssacfg_region(self, region: Body, args: PythonValues, name: str = "unknown") -> PythonValues:
        self._depth += 1
        results = super().run_ssacfg_region(region, args, name)
        self._depth -= 1
        if not self._depth:
            for check in self.at_end:
                check(self)
        return results

    def _run_op(self, op: Operation, inputs: PythonValues) -> OpImplResult:
        """xDSL's own finds a handler by the exact class, not by the family, and its errors have no position."""
        self.op = op
        try:
            if (handler := handler_for(type(op))) is None:
                raise RunError("is not supported by the simulator")
            outcome = self._run_on_pipes(handler, op) if isinstance(op, PTOOp) else handler(self, op)
        except RunError as error:
            raise op_error(op, f"{error}{self.launch.where(self.id)}") from None
        if isinstance(outcome, ReturnedValues):
            return OpImplResult((), outcome)
        return OpImplResult((outcome,) if len(op.results) == 1 else tuple(outcome or ()), None)

    def _run_on_pipes(self, handler: Handler[Any], op: PTOOp) -> Any:
        if not (phases := self.launch.phases(op)):
            return handler(self, op)
        self._touches, self._is_issued = [], False
        self.launch.count_work()
        for check in self.before_work:
            check(self, op)
        for phase in phases:
            for region, _ in self._declared(_scratch(phase.accesses)):
                if isinstance(region.memory, OnChipMemory):
                    region.memory.spoil(region)
        outcome = handler(self, op)
        self.issue()
        return outcome


def _scratch(accesses: Iterable[Access]) -> list[Access]:
    return [access for access in accesses if access.role is Role.SCRATCH]


def result_scalar(op: Operation, number: Any) -> Scalar:
    """A number as the op's first result holds it."""
    return as_scalar(number, dtype_of(op.results[0].type))
