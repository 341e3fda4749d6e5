"""One core's end of a queue: which slot is next, and the signals that say that a slot is full or free."""

from collections import Counter, deque

from xdsl.ir import Operation

from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.queue_ends import Direction
from ptoas.dialects.pto.queue_transfers import Move
from ptoas.dialects.pto.queues import InitializePipeOp
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.sim import counters
from ptoas.sim.core import Core
from ptoas.sim.handles import Pointer, TileRef
from ptoas.sim.memory import RunError


class QueueEnd:
    def __init__(self, op: InitializePipeOp, kind: KernelKind, ring: Pointer | None, bases: dict[Space, int]) -> None:
        self.op, self.ring, self._bases, self._is_cube = op, ring, bases, kind is KernelKind.Cube
        self.outward = Direction.DIR_C2V if self._is_cube else Direction.DIR_V2C
        self.inward = Direction.DIR_V2C if self._is_cube else Direction.DIR_C2V
        self.held: deque[TileRef | None] = deque()
        """What has been popped and not freed. None stands for an entry that does not lie in this core's memory."""
        self._counts: Counter[Move] = Counter()
        self._period = op.free_period
        self._owed = 0
        """How many of the signals for freed slots this end has yet to take."""

    def base(self, space: Space) -> int:
        if space not in self._bases:
            raise RunError(f"needs slots in {space}, where its queue has none")
        return self._bases[space]

    def claim(self, core: Core) -> int:
        """Waits until the next slot is free, and gives its number."""
        self._require(self.outward)
        count, slots = self._advance(Move.ALLOC), self.op.slots
        if count >= slots and not count % self._period:
            self._take_free_slots(core, f"a free slot: all {slots} are in use")
        elif count >= slots and slots % self._period:
            message = (
                f"may overwrite a slot that is in use: the library frees its {slots} slots {self._period} at a time"
            )
            core.launch.warn(core.op, message)
        self._owed += not (count + 1) % self._period
        return count % slots

    def publish(self, core: Core) -> None:
        self._require(self.outward)
        core.issue()
        self._set(core, self._storing_pipe, self.op.full_flag(self.outward))

    def receive(self, core: Core, pipe: Pipe) -> int:
        """Waits for the next entry, and gives how many came before it."""
        self._require(self.inward)
        count = self._advance(Move.POP)
        what = f"entry {count} of its queue, from the {'vector cores' if self._is_cube else 'cube core'}"
        if core.arch is Arch.A5 and self.op.nosplit and core.id.subblock:
            what += ", but on a5 a queue with split = 0 reaches only vector core 0"
        self._wait(core, pipe, self.op.full_flag(self.inward), what)
        return count

    def release(self, core: Core, pipe: Pipe) -> None:
        core.issue()
        if not (self._advance(Move.FREE) + 1) % self._period:
            self._set(core, pipe, self.op.full_flag(self.inward) + 1)

    def close(self, core: Core) -> None:
        """A producer takes the last signals for freed slots, so that they do not count for a later queue."""
        running: Operation = core.op
        core.op = self.op
        while self._owed > 0:
            self._take_free_slots(core, "the other end to take what was pushed, before it closes this queue")
        core.op = running

    @property
    def _storing_pipe(self) -> Pipe:
        return Pipe.FIX if self._is_cube else Pipe.MTE3

    def _advance(self, move: Move) -> int:
        self._counts[move] += 1
        return self._counts[move] - 1

    def _require(self, way: Direction) -> None:
        if not way & self.op.direction:
            raise RunError(f"goes against its queue's dir_mask = {self.op.direction.value}")

    def _take_free_slots(self, core: Core, what: str) -> None:
        self._wait(core, self._storing_pipe, self.op.full_flag(self.outward) + 1, what)
        self._owed -= 1

    def _set(self, core: Core, pipe: Pipe, flag: int) -> None:
        if core.arch is Arch.A3:
            counters.set_through_chip(core, pipe, flag)
        else:
            for wire in self.op.wires(flag, is_cube=self._is_cube):
                counters.set_in_block(core, pipe, wire)

    def _wait(self, core: Core, pipe: Pipe, flag: int, what: str) -> None:
        if core.arch is Arch.A3:
            counters.wait_through_chip(core, flag, what)
        else:
            for wire in self.op.wires(flag, is_cube=self._is_cube):
                counters.wait_in_block(core, pipe, wire, what)


class OpenEnds:
    """One core's. A queue is closed when another takes its flags and, on a3, when the kernel returns."""

    def __init__(self, core: Core) -> None:
        self._by_flag: dict[int, QueueEnd] = {}
        if core.arch is Arch.A3:
            core.at_end.append(self._close_all)

    def add(self, core: Core, end: QueueEnd) -> None:
        first = end.op.number("flag_base") or 0
        for flag in range(first, first + end.op.direction.flag_count):
            if earlier := self._by_flag.get(flag):
                earlier.close(core)
            self._by_flag[flag] = end

    def _close_all(self, core: Core) -> None:
        for end in self._by_flag.values():
            end.close(core)
