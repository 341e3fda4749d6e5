"""What each pipe knows to be finished, and how running a piece of the program changes that."""

from collections import ChainMap
from collections.abc import Callable
from typing import NamedTuple

from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.target import REAL_PIPES, Pipe
from ptoas.lowering.sync.hazards import Hazards
from ptoas.lowering.sync.program import Flag, Node, Sequence, Slot, Step

Signal = tuple[Flag, int]
"""A flag, and one of its ids."""


class Clocks(NamedTuple):
    """For each pipe, and each flag that has been set, the steps that are complete on every path that ran them."""

    pipes: dict[Pipe, int]
    flags: ChainMap[Signal, int]

    def fork(self) -> "Clocks":
        """A state to run on without changing this one. It holds only the flags that it changes."""
        return Clocks(dict(self.pipes), self.flags.new_child())

    def learn(self, pipe: Pipe, steps: int) -> None:
        # Nothing is issued while the scalar unit waits, so what it learns holds for all.
        for learner in REAL_PIPES if pipe in (Pipe.S, Pipe.ALL) else (pipe,):
            self.pipes[learner] |= steps

    def join(self, first: "Clocks", first_skipped: int, second: "Clocks", second_skipped: int) -> None:
        """Takes what holds on both of two forks. A path has nothing to wait for in the steps that it skipped."""
        for pipe in REAL_PIPES:
            self.pipes[pipe] = (first.pipes[pipe] | first_skipped) & (second.pipes[pipe] | second_skipped)
        for flag in (*first.flags.maps[0], *second.flags.maps[0]):
            self.flags[flag] = (first.flags.get(flag, 0) | first_skipped) & (second.flags.get(flag, 0) | second_skipped)


Visitor = Callable[[Step, Clocks], None]


class Timeline:
    """Some runs of one sequence, end to end. Each step has one bit in each run.

    A nested loop runs once here, or not at all. That is the worst case: more iterations only teach the pipes more.
    """

    def __init__(self, sequence: Sequence, hazards: Hazards, runs: int) -> None:
        self.first, self.length = sequence.first, sequence.end - sequence.first
        self._sequence, self.runs = sequence, runs
        self.run = 0
        self.on_pipe = {pipe: self.in_every_run(hazards.on_pipe[pipe]) for pipe in REAL_PIPES}

    def start(self) -> Clocks:
        return Clocks(dict.fromkeys(REAL_PIPES, 0), ChainMap())

    def in_every_run(self, steps: int) -> int:
        """The bits of the steps with the given numbers."""
        local = (steps >> self.first) & ((1 << self.length) - 1)
        return sum(local << (run * self.length) for run in range(self.runs))

    def before(self, number: int, run: int | None = None) -> int:
        """The bits of all steps before the given one."""
        return (1 << ((self.run if run is None else run) * self.length + number - self.first)) - 1

    def within(self, part: Node | Sequence, run: int | None = None) -> int:
        return self.before(part.end, run) ^ self.before(part.first, run)

    def drained(self, clocks: Clocks, pipe: Pipe, number: int) -> int:
        """What is complete once `pipe` has finished its work before the given step."""
        if pipe is Pipe.ALL:
            return self.before(number)
        return clocks.pipes[pipe] | (self.on_pipe[pipe] & self.before(number))

    def signal(self, flag: Flag) -> Signal | None:
        """The id that a flag uses now. Of a nested loop's several ids that is not known, so they tell nothing."""
        return (flag, self.run % flag.lag) if flag.lag == 1 or flag.waiter.parent is self._sequence else None

    def execute(self, node: Node, clocks: Clocks, visit: Visitor | None = None) -> None:
        """Runs a node and the sync around it."""
        self.enter(node, clocks)
        for step in node.steps:
            if visit:
                visit(step, clocks)
            if step.kind is Kind.BARRIER:
                self._barrier(clocks, step.pipe, step.number)
            elif step.awaited_by:
                clocks.learn(step.awaited_by, self.drained(clocks, step.pipe, step.number + 1))
        if node.bodies:
            self._execute_bodies(node, clocks, visit)
        self._set_flags(node, Slot.SET, node.end, clocks)

    def enter(self, node: Node, clocks: Clocks) -> None:
        """Runs the sync before a node."""
        for flag in node.waits:
            # The first wait for a carried flag takes its priming set, which is not relied on for anything.
            if signal := self.signal(flag):
                clocks.learn(flag.target, clocks.flags.get(signal, 0))
                clocks.flags.maps[0].pop(signal, None)
        for pipe in node.barriers:
            self._barrier(clocks, pipe, node.first)
        self._set_flags(node, Slot.REARM, node.first, clocks)

    def _barrier(self, clocks: Clocks, pipe: Pipe, number: int) -> None:
        if pipe is not Pipe.S:
            clocks.learn(pipe, self.drained(clocks, pipe, number))

    def _set_flags(self, node: Node, slot: Slot, number: int, clocks: Clocks) -> None:
        for flag in node.sets:
            if flag.set_at.slot is slot and (signal := self.signal(flag)):
                clocks.flags[signal] = self.drained(clocks, flag.source, number)

    def _execute_bodies(self, node: Node, clocks: Clocks, visit: Visitor | None) -> None:
        first = node.bodies[0]
        always_runs = node.trips is not None and node.trips.iterations.low > 0
        taken = clocks if always_runs else clocks.fork()
        for inner in first.nodes:
            self.execute(inner, taken, visit)
        if always_runs:
            return
        other, other_steps = clocks.fork(), 0
        other.learn(Pipe.ALL, self.within(first))
        for second in node.bodies[1:]:
            other_steps = self.within(second)
            for inner in second.nodes:
                self.execute(inner, other, visit)
        clocks.join(taken, other_steps, other, self.within(first))
