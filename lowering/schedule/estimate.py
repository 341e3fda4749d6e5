"""Estimates the cycles of a function that has automatic sync, without running it.

A loop is followed for a few iterations, and the rest are taken to go at the pace of the last of those.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.arith_extras import RELATIONS
from ptoas.dialects.pto.base import PTOOp, arch_of
from ptoas.dialects.pto.effects import FlagId, Kind
from ptoas.dialects.pto.flags import AnyFlagOp, DynamicFlagOp, FlagOp
from ptoas.dialects.pto.queues import TPushOp
from ptoas.dialects.pto.target import REAL_PIPES, Pipe
from ptoas.lowering.analysis.costs import COSTS
from ptoas.lowering.analysis.linear import Linear, Range, Unknown
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.schedule.prices import arithmetic_cost, static_cost

USUAL_TRIPS = 8
"""The guess for a loop whose bounds only a run gives."""

_LATE_PUSH = 0.25
"""The share of the mean time of the pushes that is added, since the other core waits for them."""

_FOLLOWED = ((400, 8), (2000, 4), (1 << 62, 2))
"""(the most events in an iteration, how many iterations are followed), which bounds the work in nested loops."""


class _Work(NamedTuple):
    pipe: Pipe
    busy: int
    latency: int = 0
    is_push: bool = False


class _Drain(NamedTuple):
    """`waiter` goes on once the earlier work of `pipe` is complete."""

    pipe: Pipe
    waiter: Pipe


class _Flag(NamedTuple):
    sets: bool
    turns: tuple[FlagId, ...]
    """The iterations take these in turn."""


class _Loop(NamedTuple):
    body: list["_Event"]
    trips: Range
    counter: Unknown | None
    followed: int


class _Test(NamedTuple):
    """Compares `difference` with 0."""

    difference: Linear
    compare: Callable[[int, int], bool]


class _Branch(NamedTuple):
    test: _Test | None
    arms: list[list["_Event"]]


_Event = _Work | _Drain | _Flag | _Loop | _Branch


class Estimator:
    def __init__(self, function: FuncOp) -> None:
        self._arch, self._values = arch_of(function), Values()
        self._events = self._block(function.body.block)

    def cycles(self, unknown_trips: int = USUAL_TRIPS) -> float:
        run = _Run(COSTS[self._arch].issue, COSTS[self._arch].sync, unknown_trips)
        run.follow(self._events, 0)
        return run.drained(Pipe.ALL) + (_LATE_PUSH * sum(run.pushes) / len(run.pushes) if run.pushes else 0)

    def _block(self, block: Block | None) -> list[_Event]:
        return [event for op in (block.ops if block else ()) for event in self._events_of(op)]

    def _events_of(self, op: Operation) -> Iterator[_Event]:
        if op.regions:
            yield from self._control_flow(op, [self._block(region.first_block) for region in op.regions])
        elif isinstance(op, AnyFlagOp):
            yield _Flag(op.SETS, self._turns(op))
        elif isinstance(op, PTOOp):
            for phase in op.linked_phases(self._arch):
                if phase.kind is Kind.BARRIER:
                    yield _Drain(phase.pipe, Pipe.S if phase.pipe is Pipe.ALL else phase.pipe)
                    continue
                yield _Work(phase.pipe, *static_cost(self._arch, op, phase), isinstance(op, TPushOp))
                if phase.awaited_by:
                    yield _Drain(phase.pipe, phase.awaited_by)
        elif cycles := arithmetic_cost(self._arch, op):
            yield _Work(Pipe.S, cycles)

    def _control_flow(self, op: Operation, bodies: list[list[_Event]]) -> Iterator[_Event]:
        if isinstance(op, scf.IfOp):
            yield _Branch(self._test(op.cond), bodies)
            return
        body = [event for each in bodies for event in each]
        size = _size(body)
        followed = next(count for most, count in _FOLLOWED if size <= most)
        # The pace shows only once a flag's priming sets are used up.
        turns = max((len(event.turns) for event in body if isinstance(event, _Flag)), default=0)
        followed = max(followed, 2 * turns) if turns > _FOLLOWED[0][1] // 2 else followed
        if isinstance(op, scf.ForOp):
            trips = self._values.trips(op)
            yield _Loop(body, trips.iterations, trips.counter, followed)
        elif isinstance(op, scf.WhileOp):
            yield _Loop(body, Range(1, 1 << 62), None, followed)
        else:
            yield from body

    def _turns(self, op: AnyFlagOp) -> tuple[FlagId, ...]:
        if isinstance(op, FlagOp):
            return (op.flag,)
        assert isinstance(op, DynamicFlagOp)
        low, high = self._values.range(op.event_id)
        return tuple(sorted((flag for flag in op.possible_flags if low <= flag.event <= high), key=lambda f: f.event))

    def _test(self, condition: SSAValue) -> _Test | None:
        op = condition.owner
        if isinstance(op, arith.CmpiOp):
            # For an estimate, an unsigned comparison may stand as signed.
            return _Test(self._values.of(op.lhs) - self._values.of(op.rhs), RELATIONS[op.predicate.value.data])
        return None


def _size(events: list[_Event]) -> int:
    """How many events a run follows at most."""
    size = len(events)
    for event in events:
        if isinstance(event, _Loop):
            size += min(event.trips.high, event.followed + 1) * _size(event.body)
        elif isinstance(event, _Branch):
            size += sum(map(_size, event.arms))
    return size


class _Run:
    def __init__(self, issue: int, sync: int, unknown_trips: int) -> None:
        self._issue, self._sync, self._unknown_trips = issue, sync, unknown_trips
        self._free: dict[Pipe, float] = dict.fromkeys(REAL_PIPES, 0)
        self._landed: dict[Pipe, float] = dict.fromkeys(REAL_PIPES, 0)
        self._worked: dict[Pipe, float] = dict.fromkeys(REAL_PIPES, 0)
        self._fired: dict[FlagId, float] = {}
        self._counters: dict[Unknown | None, int] = {}
        self.pushes: list[float] = []

    def drained(self, pipe: Pipe) -> float:
        if pipe is Pipe.ALL:
            return max(*self._free.values(), *self._landed.values())
        return max(self._free[Pipe.S], self._free[pipe], self._landed[pipe])

    def follow(self, events: list[_Event], turn: int) -> None:
        free, scalar = self._free, Pipe.S
        for event in events:
            if type(event) is _Work:
                pipe = event.pipe
                if pipe is scalar:
                    free[scalar] += event.busy
                    continue
                free[scalar] += self._issue
                free[pipe] = max(free[pipe], free[scalar]) + event.busy
                self._landed[pipe] = max(self._landed[pipe], free[pipe] + event.latency)
                self._worked[pipe] += event.busy
                if event.is_push:
                    self.pushes.append(self._landed[pipe])
            elif type(event) is _Flag:
                flag = event.turns[turn % len(event.turns)]
                free[scalar] += self._issue
                if event.sets:
                    self._fired[flag] = self.drained(flag.source) + self._sync
                else:
                    free[flag.target] = max(free[flag.target], self._fired.get(flag, 0))
            elif type(event) is _Drain:
                free[scalar] += self._issue
                free[event.waiter] = max(free[event.waiter], self.drained(event.pipe) + self._sync)
            elif type(event) is _Loop:
                self._loop(event)
            elif type(event) is _Branch:
                # If either arm may run, both count: neither is to get slower unseen.
                taken = self._outcome(event.test)
                for arm in event.arms if taken is None else [event.arms[not taken]]:
                    self.follow(arm, turn)

    def _loop(self, loop: _Loop) -> None:
        trips = min(max(self._unknown_trips, loop.trips.low), loop.trips.high)
        followed = min(trips, loop.followed)
        for turn in range(followed // 2):
            self._iterate(loop, turn, turn)
        before = self._snapshot()
        for turn in range(followed // 2, followed):
            self._iterate(loop, turn, turn)
        if trips > followed + 1:
            self._skip(before, (trips - followed - 1) / (followed - followed // 2))
        if trips > followed:
            self._iterate(loop, trips - 1, followed)

    def _snapshot(self) -> "_Run":
        run = _Run(self._issue, self._sync, self._unknown_trips)
        run._free, run._landed, run._worked = dict(self._free), dict(self._landed), dict(self._worked)
        run._fired = dict(self._fired)
        return run

    def _iterate(self, loop: _Loop, iteration: int, turn: int) -> None:
        self._counters[loop.counter] = iteration
        self.follow(loop.body, turn)

    def _skip(self, before: "_Run", repeats: float) -> None:
        """Repeats the progress since `before`. Flags tie the queues together, but S may run ahead.

        The pipe that ends last sets the pace. The others may have been catching up with it, which happens only once.
        """
        working = [pipe for pipe in REAL_PIPES if self._worked[pipe] > before._worked[pipe]]
        last = max(working, key=self._landed.__getitem__, default=Pipe.S)
        scalar_pace = self._free[Pipe.S] - before._free[Pipe.S]
        busy = {pipe: self._worked[pipe] - before._worked[pipe] for pipe in working}
        leap = repeats * max(scalar_pace, self._landed[last] - before._landed[last], *busy.values())
        self._free[Pipe.S] += repeats * scalar_pace
        for pipe in working:
            self._free[pipe] += leap
            self._landed[pipe] += leap
            self._worked[pipe] += repeats * busy[pipe]
        for flag, time in self._fired.items():
            if time != before._fired.get(flag):
                self._fired[flag] += repeats * scalar_pace if flag.source is Pipe.S else leap

    def _outcome(self, test: _Test | None) -> bool | None:
        if test is None or (difference := self._value(test.difference)) is None:
            return None
        return test.compare(difference, 0)

    def _value(self, form: Linear) -> int | None:
        total = form.constant
        for unknown, coefficient in form.terms.items():
            value = self._counters.get(unknown)
            if unknown.modulo and (dividend := self._value(unknown.modulo[0])) is not None:
                value = dividend % unknown.modulo[1]
            if value is None:
                return None
            total += coefficient * value
        return total
