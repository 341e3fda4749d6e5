"""Gives estimated times to the events of a run, and finds the chain of them that decides its length."""

from collections.abc import Iterator
from enum import IntEnum
from math import prod
from typing import NamedTuple

from xdsl.ir import Operation

from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.target import REAL_PIPES, Arch, Pipe
from ptoas.lowering.analysis.costs import COSTS, Moved, phase_cost
from ptoas.sim.core import Core
from ptoas.sim.events import CoreId, Observer, Signal, Work


class Activity(IntEnum):
    WORK = 0
    BARRIER = 1
    POST = 2
    WAIT = 3


class Step:
    """What one pipe does for one run of an op. A wait or a barrier stalls the pipe from `start` to `end`."""

    __slots__ = ("activity", "complete", "core", "end", "op", "pipe", "post", "start")

    def __init__(self, activity: Activity, core: CoreId, pipe: Pipe, op: Operation) -> None:
        self.activity, self.core, self.pipe, self.op = activity, core, pipe, op
        self.start = self.end = 0
        self.complete = 0
        """When the results have landed, which for work is later than `end`."""
        self.post: Step | None = None
        """For a wait, what it waits for."""


class Spent(IntEnum):
    WORKING = 0
    LANDING = 1
    """The latency after work."""
    OVERHEAD = 2
    """Issuing an op, or passing a flag or a barrier."""


class Stretch(NamedTuple):
    """A part of the critical path."""

    step: Step
    spent: Spent
    start: int
    end: int


class _Moment(NamedTuple):
    """A time, and the reason that it is no earlier: `step` took all of it since `before`."""

    time: int
    step: Step | None = None
    spent: Spent = Spent.OVERHEAD
    before: "_Moment | None" = None

    def after(self, cycles: int, step: Step, spent: Spent = Spent.OVERHEAD) -> "_Moment":
        return _Moment(self.time + cycles, step, spent, self) if cycles else self


_LAUNCH = _Moment(0)


def _later(first: _Moment, second: _Moment) -> _Moment:
    return second if second.time > first.time else first


class _Pipes:
    def __init__(self) -> None:
        self.free = dict.fromkeys(REAL_PIPES, _LAUNCH)
        """When each pipe can start its next op."""
        self.landed = dict.fromkeys(REAL_PIPES, _LAUNCH)

    def ready(self, pipe: Pipe) -> _Moment:
        """S issues every op, so no pipe gets ahead of it."""
        return _later(self.free[pipe], self.free[Pipe.S])

    def drained(self, pipe: Pipe) -> _Moment:
        if pipe is Pipe.ALL:
            return max(map(self.drained, REAL_PIPES), key=lambda moment: moment.time)
        return _later(self.landed[pipe], self.ready(pipe))


class Timeline(Observer):
    """All cores start at cycle 0, and share no bandwidth."""

    def __init__(self, arch: Arch) -> None:
        self.arch, self._costs = arch, COSTS[arch]
        self.steps: list[Step] = []
        """In each core's program order."""
        self.running: dict[CoreId, Core] = {}
        self._cores: dict[CoreId, _Pipes] = {}

    def on_start(self, core: Core) -> None:
        self.running[core.id] = core

    def on_finish(self, core: CoreId, op: Operation) -> None:
        del self.running[core]

    def on_work(self, work: Work) -> None:
        if work.phase.kind is Kind.BARRIER:
            self._drain(work.core, work.op, work.phase.pipe)
            return
        step = self.add_work(work)
        if waiter := work.phase.awaited_by:
            self._wait(work.core, work.op, waiter, self._post(work.core, work.op, step.pipe))

    def add_work(self, work: Work) -> Step:
        moved = [Moved(each.memory.space, role, each.item * prod(each.shape)) for each, role in work.touches]
        core, pipe = self.running[work.core], work.phase.pipe
        cost = phase_cost(self.arch, work.op, work.phase, moved, lambda tile: core.tile(tile).valid)
        step, pipes = self._issue(Activity.WORK, work.core, pipe, work.op)
        pipes.free[pipe] = pipes.ready(pipe).after(cost.busy, step, Spent.WORKING)
        landed = pipes.free[pipe].after(cost.latency, step, Spent.LANDING)
        pipes.landed[pipe] = _later(landed, pipes.landed[pipe])
        step.end, step.complete = pipes.free[pipe].time, landed.time
        return step

    def on_post(self, signal: Signal) -> None:
        signal.marks[self] = self._post(signal.core, signal.op, signal.pipe)

    def on_await(self, core: CoreId, op: Operation, pipe: Pipe, signal: Signal) -> None:
        fired = signal.marks[self]
        assert isinstance(fired, _Moment)
        self._wait(core, op, pipe, fired)

    def _issue(self, activity: Activity, core: CoreId, pipe: Pipe, op: Operation) -> tuple[Step, _Pipes]:
        """What concerns all pipes is shown on S, which it holds up."""
        if (pipes := self._cores.get(core)) is None:
            pipes = self._cores[core] = _Pipes()
        self.steps.append(step := Step(activity, core, Pipe.S if pipe is Pipe.ALL else pipe, op))
        if step.pipe is not Pipe.S:
            pipes.free[Pipe.S] = pipes.free[Pipe.S].after(self._costs.issue, step)
        step.start = pipes.ready(step.pipe).time
        return step, pipes

    def _drain(self, core: CoreId, op: Operation, pipe: Pipe) -> None:
        step, pipes = self._issue(Activity.BARRIER, core, pipe, op)
        pipes.free[step.pipe] = pipes.drained(pipe).after(self._costs.sync, step)
        step.end = step.complete = pipes.free[step.pipe].time

    def _post(self, core: CoreId, op: Operation, pipe: Pipe) -> _Moment:
        """The pipe goes on with its later work meanwhile."""
        step, pipes = self._issue(Activity.POST, core, pipe, op)
        fired = _Moment(pipes.drained(pipe).time + self._costs.sync, step, Spent.OVERHEAD, pipes.drained(pipe))
        step.start = step.end = step.complete = fired.time
        return fired

    def _wait(self, core: CoreId, op: Operation, pipe: Pipe, fired: _Moment) -> None:
        step, pipes = self._issue(Activity.WAIT, core, pipe, op)
        pipes.free[step.pipe] = _later(pipes.ready(step.pipe), fired)
        step.end = step.complete = pipes.free[step.pipe].time
        step.post = fired.step

    def finishes(self) -> dict[CoreId, int]:
        """When the work of each core that had any is complete."""
        return {core: pipes.drained(Pipe.ALL).time for core, pipes in self._cores.items()}

    @property
    def cycles(self) -> int:
        return max(self.finishes().values(), default=0)

    def critical_path(self) -> list[Stretch]:
        """Stretches that follow one another with no gap, from cycle 0 to the last."""
        ends = (pipes.drained(Pipe.ALL) for pipes in self._cores.values())
        return list(_leading_to(max(ends, key=lambda moment: moment.time, default=_LAUNCH)))[::-1]


def _leading_to(moment: _Moment) -> Iterator[Stretch]:
    while moment.step and moment.before:
        yield Stretch(moment.step, moment.spent, moment.before.time, moment.time)
        moment = moment.before
