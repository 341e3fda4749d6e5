"""One core's end of a queue, as counters and the semaphores between a cube core and its vector cores.

Each way has two semaphores. One says that a slot is full, and the next that `period` slots are free.
"""

from collections.abc import Callable
from functools import partial

from xdsl.dialects.builtin import IntegerAttr, i32

from ptoas.dialects.pto.attributes import KernelKind, PipeAttr
from ptoas.dialects.pto.queue_ends import Direction
from ptoas.dialects.pto.queues import InitializePipeOp
from ptoas.dialects.pto.target import Pipe
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.variables import Variable, Variables


class QueueSignals:
    def __init__(self, builder: Builder, variables: Variables, op: InitializePipeOp, kind: KernelKind) -> None:
        self._builder, self._variables, self.op, self.is_cube = builder, variables, op, kind is KernelKind.Cube
        self.outward = Direction.DIR_C2V if self.is_cube else Direction.DIR_V2C
        self.inward = Direction.DIR_V2C if self.is_cube else Direction.DIR_C2V
        self._storing_pipe = Pipe.FIX if self.is_cube else Pipe.MTE3
        self._freeing_pipe: Pipe | None = None
        self._has_claimed = False
        # As the library has it, but for an odd number of slots, where its period would free one too early.
        self._period = 1 if op.slots % op.free_period else op.free_period
        self._claims, self._pops, self._frees = counters = [variables.new() for _ in range(3)]
        for counter in counters:
            variables.clear(counter)

    def claim(self) -> Int:
        """Waits until the next slot is free, and gives its number."""
        count, self._has_claimed = self._advance(self._claims), True
        starts_batch = partial(self._each_period, count, self._take_free_slots)
        self._builder.when(self._builder.index(self.op.slots).compared("sle", count), starts_batch)
        return count % self.op.slots

    def publish(self) -> None:
        self._signal("set", self._storing_pipe, self.op.full_flag(self.outward))

    def receive(self, pipe: Pipe, freeing_pipe: Pipe) -> Int:
        """Waits for the next entry, and gives how many came before it."""
        self._freeing_pipe = freeing_pipe
        self._signal("wait", pipe, self.op.full_flag(self.inward))
        return self._advance(self._pops)

    def release(self, pipe: Pipe) -> None:
        self._each_period(self._advance(self._frees) + 1, partial(self._give_free_slots, pipe))

    def release_rest(self) -> None:
        """The producer counts on a signal for each batch that it pushed, also if the kernel never frees that."""
        if self._freeing_pipe:
            given, due = (self._variables.number(each) // self._period for each in (self._frees, self._pops))
            with self._builder.loop(due, start=given):
                self._give_free_slots(self._freeing_pipe)

    def drain(self) -> None:
        """Takes the last signals for freed slots, which would otherwise count for the next kernel."""
        if self._has_claimed:
            count = self._variables.number(self._claims)
            taken = (count.in_units_of(self._period) - self.op.slots // self._period).at_least(0)
            with self._builder.loop(count // self._period, start=taken):
                self._take_free_slots()

    def _advance(self, counter: Variable) -> Int:
        count = self._variables.number(counter)
        self._variables.put(counter, count + 1)
        return count

    def _each_period(self, count: Int, write: Callable[[], None]) -> None:
        self._builder.when(self._period == 1 or (count % self._period).compared("eq", 0), write)

    def _take_free_slots(self) -> None:
        self._signal("wait", self._storing_pipe, self.op.full_flag(self.outward) + 1)

    def _give_free_slots(self, pipe: Pipe) -> None:
        self._signal("set", pipe, self.op.full_flag(self.inward) + 1)

    def _signal(self, verb: str, pipe: Pipe, flag: int) -> None:
        for wire in self.op.wires(flag, is_cube=self.is_cube):
            self._builder.emit(f"{verb}_intra_block", pipe=PipeAttr(pipe), event_id=IntegerAttr(wire, i32))
