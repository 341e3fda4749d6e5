"""Finds the accesses in a scope that lack a `pto.mem_bar`, by the rule in dialects/vpto/ordering.py.

The check waits for the scope's end, because only then is it known which lanes of each load were used.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from ptoas.dialects.diagnostics import CompileError, about, expanded_from
from ptoas.dialects.pto.target import Space
from ptoas.dialects.vpto.ordering import MemBarOp, Transfer, barrier_between, feeding_loads
from ptoas.sim.blame import run_error
from ptoas.sim.core import Core
from ptoas.sim.elements import Array


class _Event(NamedTuple):
    op: Operation
    places: list[Array]
    changed: Array | None = None
    """For a store, the places that got a new value."""


class Order:
    """The accesses of the scope that is running."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._events: list[_Event] = []

    def note_load(self, places: list[Array]) -> None:
        """The list may still grow."""
        self._events.append(_Event(self._core.op, places))

    def note_store(self, places: Array, changed: Array) -> None:
        self._events.append(_Event(self._core.op, [places], changed))

    def note_barrier(self) -> None:
        self._events.append(_Event(self._core.op, []))

    def check(self) -> None:
        events, self._events = self._events, []
        replay = _Replay(self._core, events)
        for time, (op, places, changed) in enumerate(events, 1):
            if isinstance(op, MemBarOp):
                replay.fences.update(dict.fromkeys(op.kind.data.orders(), time))
            elif changed is not None:
                replay.store(time, op, places[0], changed)
            elif places:
                replay.load(time, op, np.concatenate(places))


class _Replay:
    """A time is the number of an event, from 1 on. Zero is never."""

    def __init__(self, core: Core, events: list[_Event]) -> None:
        self._core, self._events = core, events
        size = core.memory(Space.VEC).data.size
        self.fences: dict[tuple[Transfer, Transfer], int] = {}
        """The last barrier between each two kinds."""
        self._written = np.zeros(size, np.int32)
        self._read: dict[Operation, Array] = defaultdict(lambda: np.zeros(size, np.int32))
        self._follows: dict[Operation, int] = {}
        """For a load, the time before which all vector stores were complete at its last run."""

    def load(self, time: int, op: Operation, places: Array) -> None:
        kind = Transfer.of(op, is_store=False)
        self._follows[op] = self.fences.get((Transfer.VST, kind), 0)
        self._check_writers(op, kind, places, 0)
        self._read[op][places] = time

    def store(self, time: int, op: Operation, places: Array, changed: Array) -> None:
        kind, feeding = Transfer.of(op, is_store=True), self._core.once(op, feeding_loads)
        # Stores of the same value leave it there in either order.
        self._check_writers(op, kind, changed, max((self._follows.get(load, 0) for load in feeding), default=0))
        for load, times in self._read.items():
            if load not in feeding and (last := int(times[places].max())):
                self._check_pair(last, op, kind, places, times)
        self._written[places] = time

    def _check_writers(self, op: Operation, kind: Transfer, places: Array, complete: int) -> None:
        if (times := self._written[places]).any():
            for time in np.unique(times[times > 0]).tolist():
                writer = self._events[time - 1].op
                if writer is not op and (time > complete or Transfer.of(writer, is_store=True) is Transfer.ST):
                    self._check_pair(time, op, kind, places, self._written)

    def _check_pair(self, time: int, op: Operation, kind: Transfer, places: Array, times: Array) -> None:
        earlier = self._events[time - 1]
        earlier_kind = Transfer.of(earlier.op, is_store=earlier.changed is not None)
        if self.fences.get((earlier_kind, kind), 0) > time or (barrier := barrier_between(earlier_kind, kind)) is None:
            return
        first, later = ("write" if each in (Transfer.VST, Transfer.ST) else "read" for each in (earlier_kind, kind))
        shared, note = places[times[places] == time], about(earlier.op, "note", f"the earlier {first} is here")
        if first != later and (origin := expanded_from(op)) and expanded_from(earlier.op):
            message = (
                f"'{origin}' op has a {later}-after-{first} race among its own instructions, because a dst overlaps a "
                f"source at bytes {shared.min()} to {shared.max() + 1} of vec; keep the two apart, or give them one "
                f"start{self._core.launch.where(self._core.id)}"
            )
            raise CompileError(about(op, "error", message))
        line = f" at line {note.position.line}" if note.position else ""
        message = (
            f"has a {later}-after-{first} race: it {later}s bytes {shared.min()} to {shared.max() + 1} of vec, which "
            f"'{earlier.op.name}'{line} {first}s in the same scope; a pto.mem_bar \"{barrier}\" between them would "
            f"order them{self._core.launch.where(self._core.id)}"
        )
        raise run_error(op, message, note)
