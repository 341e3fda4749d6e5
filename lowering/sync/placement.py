"""Decides where flags and barriers go: one for each hazard that the clocks do not already order.

Sequences are settled from the inside out. Each settles the hazards between its own nodes, and a loop's body
then those between its iterations. So a set and its wait always stand in one sequence.
"""

from collections.abc import Callable
from typing import NamedTuple

from ptoas.dialects.pto.target import REAL_PIPES, Pipe
from ptoas.lowering.analysis.linear import Linear, Range
from ptoas.lowering.sync.clocks import Clocks, Timeline
from ptoas.lowering.sync.hazards import Hazards
from ptoas.lowering.sync.program import Flag, Node, Program, Sequence, Site, Slot, Step

_MOST_EXACT_TESTS = 48
"""For one step and one pipe. The next suspect then counts as a conflict, which keeps the work linear."""


class Reach(NamedTuple):
    """How many event ids a hazard between iterations is worth."""

    farthest: int
    """The most iterations by which one pipe may run ahead of another. Each takes an id, and a walk of the loop."""
    with_one_id: int
    """One id reaches two iterations back if it is set again straight after its wait, but that set may come late."""


USUAL_REACH, LONG_REACH = Reach(4, 2), Reach(8, 1)

Route = tuple[Pipe, Pipe]
_FULL_BARRIER: Route = (Pipe.ALL, Pipe.ALL)


class _Need(NamedTuple):
    consumer: int
    """The first step that lacks an order on some route."""
    source: int
    """The bit of the latest step that must be complete."""


def place(program: Program, hazards: Hazards, full_barriers: list[Node], reach: Reach) -> list[Flag]:
    """Fills in each node's sync, given the nodes that have a full barrier in any case. Gives the flags."""
    for node in program.nodes:
        node.clear()
    for node in full_barriers:
        node.barriers.append(Pipe.ALL)
    _settle_nested(program, hazards, program.body, reach)
    return [flag for node in program.nodes for flag in node.waits]


def _settle_nested(program: Program, hazards: Hazards, sequence: Sequence, reach: Reach) -> None:
    for node in sequence.nodes:
        for body in node.bodies:
            _settle_nested(program, hazards, body, reach)
    if len(sequence.nodes) > 1:
        _Walk(program, hazards, sequence, 0, reach).settle()
    if (loop := sequence.owner) and loop.trips and loop.trips.iterations.high > 1:
        for distance in range(1, min(reach.farthest + 1, loop.trips.iterations.high)):
            walk = _Walk(program, hazards, sequence, distance, reach)
            walk.settle()
            # What is ordered at one distance is ordered at all greater ones.
            if not walk.leaves_farther_hazards:
                break


class _Walk:
    """Settles a sequence's hazards within an iteration (distance 0), or with the one so many iterations before."""

    def __init__(self, program: Program, hazards: Hazards, sequence: Sequence, distance: int, reach: Reach) -> None:
        self._program, self._hazards, self._sequence, self._distance = program, hazards, sequence, distance
        self._time = Timeline(sequence, hazards, runs=distance + 1)
        # The ids of a flag are picked by the loop's counter.
        is_counted = sequence.owner and sequence.owner.trips and sequence.owner.trips.counter
        self._farthest = reach.farthest if is_counted else 2
        self._lag = distance if distance > reach.with_one_id and is_counted else 1
        self._drained_at: dict[tuple[Site, Pipe], int] = {}
        """What a set at a site would tell, in the run that a new flag would come from."""
        self._tested: dict[tuple[int, int], bool] = {}
        self.leaves_farther_hazards = False

    def settle(self) -> None:
        time, clocks = self._time, self._time.start()
        for time.run in range(self._distance):
            for node in self._sequence.nodes:
                self._advance(node, clocks)
        time.run = self._distance
        for node in self._sequence.nodes:
            sources = time.before(node.first) if self._distance == 0 else time.within(self._sequence, run=0)
            self._settle_node(node, clocks, sources)
            self._advance(node, clocks)

    def _advance(self, node: Node, clocks: Clocks) -> None:
        time = self._time
        is_recorded = time.run == max(self._distance - self._lag, 0)
        if is_recorded and self._distance:
            for pipe in node.parent.owner.pipes if node.parent.owner else ():
                self._drained_at[Site(node, Slot.REARM), pipe] = time.drained(clocks, pipe, node.first)
        time.execute(node, clocks)
        for pipe in node.pipes if is_recorded else ():
            self._drained_at[Site(node, Slot.SET), pipe] = time.drained(clocks, pipe, node.end)

    def _settle_node(self, node: Node, clocks: Clocks, sources: int) -> None:
        """Adds sync before `node` until no step in it has an open hazard with one of `sources`."""
        arms = node.bodies if self._distance == 1 and node.trips is None else []

        def sources_for(step: Step) -> int:
            own_arm = [arm for arm in arms if arm.first <= step.number < arm.end]
            return sources & ~self._time.within(own_arm[0], run=0) if own_arm else sources

        added: list[Flag | Pipe] = []
        while needs := self._open_needs(node, clocks, sources_for):
            # Flags from the latest source go first, as they tend to order the rest too.
            route = min(needs, key=lambda r: (needs[r].consumer, r != _FULL_BARRIER, r[0] is r[1], -needs[r].source))
            added.append(self._add(node, route, needs[route].source, clocks))
        for sync in added[:-1]:
            self._drop_if_needless(node, sync, clocks, sources_for)
        # Within one arm, the flag can stay inside, where it neither waits for the rest nor runs when the arm does not.
        for arm in arms:
            inside = clocks.fork()
            self._time.enter(node, inside)
            for inner in arm.nodes:
                self._settle_node(inner, inside, self._time.within(arm, run=0))
                self._time.execute(inner, inside)

    def _open_needs(self, node: Node, clocks: Clocks, sources_for: Callable[[Step], int]) -> dict[Route, _Need]:
        needs: dict[Route, _Need] = {}
        time = self._time

        def note(route: Route, step: Step, source: int) -> None:
            first = needs.get(route, _Need(step.number, source))
            needs[route] = _Need(first.consumer, max(first.source, source))

        def visit(step: Step, now: Clocks) -> None:
            for pipe in step.needs_idle:
                if time.on_pipe[pipe] & sources_for(step) & ~now.pipes[Pipe.S]:
                    note(_FULL_BARRIER, step, 0)
            if not step.touches:
                return
            if suspects := time.in_every_run(self._hazards.suspects(step)) & sources_for(step) & ~now.pipes[step.pipe]:
                for pipe in REAL_PIPES:
                    if (source := self._latest_conflict(step, suspects & time.on_pipe[pipe])) is not None:
                        note((pipe, step.pipe), step, source)

        time.execute(node, clocks.fork(), visit)
        return needs

    def _latest_conflict(self, step: Step, suspects: int) -> int | None:
        for _ in range(_MOST_EXACT_TESTS):
            if not suspects:
                return None
            if self._conflicts(bit := suspects.bit_length() - 1, step):
                return bit
            suspects ^= 1 << bit
        return suspects.bit_length() - 1 if suspects else None

    def _conflicts(self, bit: int, step: Step) -> bool:
        if (bit, step.number) not in self._tested:
            earlier = self._program.steps[self._time.first + bit]
            if self._distance == 0:
                found = self._hazards.within_iteration(earlier, step)
            else:
                found = self._conflicts_across_iterations(earlier, step)
            self._tested[bit, step.number] = found
        return self._tested[bit, step.number]

    def _conflicts_across_iterations(self, earlier: Step, later: Step) -> bool:
        """A conflict that can only be at a greater distance is left to the next walk, if there can be one."""
        loop, distance = self._sequence.owner, self._distance
        assert loop and loop.trips
        trips = loop.trips
        if self._hazards.across_iterations(earlier, later, trips, Linear(distance)):
            return True
        if distance + 1 < trips.iterations.high:
            farther = Linear.unknown(Range(distance + 1, trips.iterations.high - 1), 0)
            if self._hazards.across_iterations(earlier, later, trips, farther):
                if distance == self._farthest:
                    return True
                self.leaves_farther_hazards = True
        return False

    def _add(self, node: Node, route: Route, source_bit: int, clocks: Clocks) -> Flag | Pipe:
        source, target = route
        if source is target:
            node.barriers.append(source)
            return source
        producer = self._program.leaves[self._time.first + source_bit].ancestor_in(node.parent)
        # Each id of a carried flag has one signal in flight, so it cannot be set again before its wait.
        follows_wait = self._distance > self._lag or (self._distance > 0 and producer.position < node.position)
        site = Site(node, Slot.REARM) if follows_wait else Site(producer, Slot.SET)
        flag = Flag(source, target, site, node, self._sequence.owner if self._distance else None, self._lag)
        _attach(flag)
        clocks.flags[flag, self._distance % flag.lag] = self._told_by(flag)
        return flag

    def _told_by(self, flag: Flag) -> int:
        """What a flag that was not there when the walk passed its set would have carried."""
        (node, slot), time = flag.set_at, self._time
        if node.parent is self._sequence:
            return self._drained_at[flag.set_at, flag.source]
        # In an arm, the set covers only what ran in that arm.
        in_arm = time.before(node.end if slot is Slot.SET else node.first, run=0) & time.within(node.parent, run=0)
        return time.on_pipe[flag.source] & in_arm

    def _drop_if_needless(
        self, node: Node, sync: Flag | Pipe, clocks: Clocks, sources_for: Callable[[Step], int]
    ) -> None:
        if isinstance(sync, Pipe):
            node.barriers.remove(sync)
            if self._open_needs(node, clocks, sources_for):
                node.barriers.append(sync)
            return
        node.waits.remove(sync)
        sync.set_at.node.sets.remove(sync)
        if self._open_needs(node, clocks, sources_for):
            _attach(sync)
        else:
            del clocks.flags[sync, self._distance % sync.lag]


def _attach(flag: Flag) -> None:
    flag.waiter.waits.append(flag)
    flag.set_at.node.sets.append(flag)
