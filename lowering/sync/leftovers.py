"""Places barriers for the hazards that buffer ids leave open.

It follows, for each pipe, the steps that the pipe may not know to be complete. Of a buffer id it assumes little: a
release covers the one op that held the id, and that only for other pipes, and passes on what its pipe had waited for.
"""

from collections.abc import Mapping

from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.target import REAL_PIPES, Pipe
from ptoas.lowering.analysis.linear import Linear, Range
from ptoas.lowering.analysis.masks import members
from ptoas.lowering.sync.hazards import Hazards
from ptoas.lowering.sync.program import Node, Program, Sequence, Step

_MOST_EXACT_TESTS = 48
"""For one step. Further suspects count as conflicts, which keeps the work linear."""

InFlight = dict[Pipe | int, int]
"""For each pipe, and for the next holder of each buffer id, the steps that it may not know to be complete."""


def _joined(first: InFlight, second: InFlight) -> InFlight:
    return {observer: steps | second[observer] for observer, steps in first.items()}


def place_barriers(program: Program, held: Mapping[Node, list[int]]) -> None:
    """Fills in each node's barriers, given the buffer ids that it holds."""
    _Flow(program, held).settle()


class _Flow:
    def __init__(self, program: Program, held: Mapping[Node, list[int]]) -> None:
        self._program, self._held, self._hazards = program, held, Hazards(program)
        self._holders: dict[int, int] = {}
        for node, ids in held.items():
            self._holders |= {each: self._holders.get(each, 0) | 1 << node.first for each in ids}
        self._idle: InFlight = dict.fromkeys((*REAL_PIPES, *self._holders), 0)
        self._carried: dict[Node, InFlight] = {}
        """What each loop's body leaves for its next iteration."""
        self._unfinished_calls = set(program.barrier_after)
        self._tested: dict[tuple[int, int], bool] = {}

    def settle(self) -> None:
        """Walks the whole function again while a loop hands on more, so that nesting does not multiply the work."""
        carried = None
        while carried != self._carried:
            carried = dict(self._carried)
            self._run(self._program.body, self._idle)

    def _run(self, sequence: Sequence, state: InFlight) -> InFlight:
        for node in sequence.nodes:
            state = self._run_bodies(node, state) if node.bodies else self._run_op(node, state)
        return state

    def _run_bodies(self, node: Node, before: InFlight) -> InFlight:
        if node.trips is None:
            first, *others = (self._run(body, before) for body in node.bodies)
            return _joined(first, others[0] if others else before)
        carried = self._carried.get(node, self._idle)
        after = self._run(node.bodies[0], _joined(before, carried))
        if node.trips.iterations.high > 1:
            self._carried[node] = _joined(carried, after)
        return after if node.trips.iterations.low > 0 else _joined(before, after)

    def _run_op(self, node: Node, before: InFlight) -> InFlight:
        state, ids, own = dict(before), self._held.get(node, ()), node.steps[0].pipe
        for each in ids:
            state[own] &= state[each] & ~(self._holders[each] & ~self._hazards.on_pipe[own])
        for pipe in node.barriers:
            self._drain(state, pipe)
        for pipe in self._missing_barriers(node, state):
            node.barriers[:] = [pipe] if pipe is Pipe.ALL else [*node.barriers, pipe]
            self._drain(state, pipe)
        for step in node.steps:
            if step.kind is Kind.BARRIER:
                self._drain(state, step.pipe)
            elif step.touches:
                state = {observer: steps | 1 << step.number for observer, steps in state.items()}
        for each in ids:
            state[each] &= state[own] | self._hazards.on_pipe[own]
        return self._idle if node in self._unfinished_calls else state

    def _drain(self, state: InFlight, pipe: Pipe) -> None:
        if pipe is Pipe.ALL:
            state.update(self._idle)
        elif pipe is not Pipe.S:
            state[pipe] &= ~self._hazards.on_pipe[pipe]

    def _missing_barriers(self, node: Node, state: InFlight) -> list[Pipe]:
        """The library orders the steps of one op, so each is tested against what came before the op."""
        on_pipe = self._hazards.on_pipe
        missing: list[Pipe] = []
        for step in node.steps:
            if step.pipe is Pipe.ALL:
                break
            if any(state[Pipe.S] & on_pipe[pipe] for pipe in step.needs_idle):
                return [Pipe.ALL]
            suspects = self._hazards.suspects(step) & state[step.pipe]
            if self._any_conflicts(suspects & ~on_pipe[step.pipe], step):
                return [Pipe.ALL]
            if step.pipe not in missing and self._any_conflicts(suspects & on_pipe[step.pipe], step):
                missing.append(step.pipe)
        return missing

    def _any_conflicts(self, suspects: int, step: Step) -> bool:
        if suspects.bit_count() > _MOST_EXACT_TESTS:
            return True
        for number in members(suspects):
            if (number, step.number) not in self._tested:
                self._tested[number, step.number] = self._conflicts(self._program.steps[number], step)
            if self._tested[number, step.number]:
                return True
        return False

    def _conflicts(self, earlier: Step, later: Step) -> bool:
        if earlier.number < later.number and self._hazards.within_iteration(earlier, later):
            return True
        for node in self._program.leaves[later.number].outwards():
            if (loop := node.trips) and loop.iterations.high > 1 and node.first <= earlier.number < node.end:
                distance = Linear.unknown(Range(1, loop.iterations.high - 1), 0)
                if self._hazards.across_iterations(earlier, later, loop, distance):
                    return True
        return False
