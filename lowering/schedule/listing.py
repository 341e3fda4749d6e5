"""List scheduling of tasks on pipes that each work in order."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ptoas.dialects.pto.target import REAL_PIPES, Pipe

_PATIENCE = (0.0, 0.3, 2.0)
"""For each try, how many cycles a pipe may idle for a task whose chain of successors is one cycle longer."""


class Task(NamedTuple):
    pipe: Pipe
    """The one that it keeps busy longest."""
    busy: dict[Pipe, int]
    latency: int
    follows: dict[int, bool]
    """Earlier tasks, and whether each must be complete, or only issued."""
    is_awaited: bool = False
    """Whether another core waits for it."""


def best_order(tasks: Sequence[Task], *, is_repeated: bool) -> list[int]:
    """The given order, unless one of a few others looks faster."""
    successors: list[list[int]] = [[] for _ in tasks]
    for number, task in enumerate(tasks):
        for earlier in task.follows:
            successors[earlier].append(number)
    chains = _chains(tasks)
    given = list(range(len(tasks)))
    orders = [given, *(_listed(tasks, successors, chains, patience) for patience in _PATIENCE)]
    best = min(orders, key=lambda order: _length(tasks, order, is_repeated))
    return given if best is given else _settled(tasks, best)


def demanded(wanted: Iterable[int], needs: Sequence[Iterable[int]]) -> list[int]:
    """`wanted` with no repeats, and each one's needs straight before it unless they came earlier."""
    order: dict[int, None] = {}
    pending = [(number, False) for number in reversed(list(wanted))]
    while pending:
        number, is_ready = pending.pop()
        if is_ready:
            order[number] = None
        elif number not in order:
            pending += [(number, True), *((each, False) for each in sorted(needs[number], reverse=True))]
    return list(order)


class _Pipes:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = tasks
        self.free = dict.fromkeys(REAL_PIPES, 0)
        self.landed = dict.fromkeys(REAL_PIPES, 0)
        self.complete = [0] * len(tasks)
        self._drained = dict.fromkeys(REAL_PIPES, 0)

    def inputs(self, number: int) -> tuple[int, int]:
        """When what the task waits for is complete: on the other pipes, and on its own."""
        task, others, own = self._tasks[number], 0, 0
        for earlier, must_land in task.follows.items():
            if must_land and self._tasks[earlier].pipe is task.pipe:
                own = max(own, self.complete[earlier])
            elif must_land:
                others = max(others, self.complete[earlier])
        return others, own

    def start(self, pipe: Pipe, others: int, own: int) -> int:
        """A barrier waits for all of its pipe's work, and not only for what is needed."""
        return max(others, self.free[Pipe.S], self.landed[pipe] if own > self._drained[pipe] else self.free[pipe])

    def run(self, number: int) -> int:
        task, (others, own) = self._tasks[number], self.inputs(number)
        start = self.start(task.pipe, others, own)
        if own > self._drained[task.pipe]:
            self._drained[task.pipe] = self.landed[task.pipe]
        end = start + task.busy[task.pipe]
        for pipe, cycles in task.busy.items():
            if pipe is task.pipe or pipe is not Pipe.S:
                self.free[pipe] = max(end, self.free[pipe] + cycles)
                self.landed[pipe] = max(self.landed[pipe], self.free[pipe] + task.latency)
                self.complete[number] = max(self.complete[number], self.landed[pipe])
        if task.pipe is not Pipe.S:
            self.free[Pipe.S] += 1 + task.busy.get(Pipe.S, 0)
        return start


def _chains(tasks: Sequence[Task]) -> list[int]:
    """The cycles from each task's start to the end of its longest chain of successors."""
    head_start = sum(task.busy[task.pipe] for task in tasks)
    after = [task.latency + head_start * task.is_awaited for task in tasks]
    chains = [0] * len(tasks)
    for number, task in reversed(list(enumerate(tasks))):
        chains[number] = task.busy[task.pipe] + after[number]
        for earlier, must_land in task.follows.items():
            after[earlier] = max(after[earlier], chains[number] + tasks[earlier].latency * must_land)
    return chains


def _listed(tasks: Sequence[Task], successors: list[list[int]], chains: list[int], patience: float) -> list[int]:
    pipes, order = _Pipes(tasks), []
    missing = [len(task.follows) for task in tasks]
    ready = {number: (0, 0) for number, count in enumerate(missing) if not count}
    while ready:
        starts = {number: pipes.start(tasks[number].pipe, *inputs) for number, inputs in ready.items()}
        first = min(starts, key=lambda number: (starts[number], -chains[number], number))
        pipe = tasks[first].pipe
        end = starts[first] + tasks[first].busy[pipe]
        rivals = (number for number, start in starts.items() if tasks[number].pipe is pipe and start <= end)
        chosen = min(rivals, key=lambda number: (starts[number] - patience * chains[number], -chains[number], number))
        pipes.run(chosen)
        order.append(chosen)
        del ready[chosen]
        for later in successors[chosen]:
            missing[later] -= 1
            if not missing[later]:
                ready[later] = pipes.inputs(later)
    return order


def _length(tasks: Sequence[Task], order: list[int], is_repeated: bool) -> float:
    """Iterations that overlap go at the pace of the pipe that is held longest, so for a loop that counts too."""
    pipes = _Pipes(tasks)
    first: dict[Pipe, int] = {}
    for number in order:
        first.setdefault(tasks[number].pipe, pipes.run(number))
    held = max(pipes.free[pipe] - start for pipe, start in first.items()) if is_repeated else 0
    awaited = [pipes.complete[number] for number, task in enumerate(tasks) if task.is_awaited]
    return max(pipes.landed.values()) + 2 * held + sum(awaited) / max(len(awaited), 1)


def _settled(tasks: Sequence[Task], order: list[int]) -> list[int]:
    """Keeps each pipe's order, and each task's place among those of S, but otherwise goes back to the given order.

    The pipes run ahead on their own, so the times stay, while fewer flags are in flight and fewer tiles are live.
    """
    needs = [set(task.follows) for task in tasks]
    last: dict[Pipe, int] = {}
    for number in order:
        pipes = REAL_PIPES if Pipe.S in tasks[number].busy else tasks[number].busy
        needs[number].update(last[pipe] for pipe in pipes if pipe in last)
        last.update(dict.fromkeys(pipes, number))
    return demanded(range(len(tasks)), needs)
