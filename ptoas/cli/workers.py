"""Runs one function on many arguments in other processes.

The standard pools will not do: when a process of theirs is killed, they fail all the work that is left, or hang.
"""

import multiprocessing
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from multiprocessing.connection import Connection, wait
from typing import Generic, NamedTuple, TypeVar

from ptoas.cli.process import cleaning_up

Task = TypeVar("Task")
Result = TypeVar("Result")

FORKS = sys.platform == "linux"
"""Whether workers start with what this process has imported."""


class Death(NamedTuple):
    """Stands for the result of a task whose process ended. A negative code is a signal."""

    exit_code: int | None


class _Worker(Generic[Task, Result]):
    def __init__(self, function: Callable[[Task], Result]) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("fork") if FORKS else multiprocessing.get_context("spawn")
        self._process = context.Process(target=_serve, args=(function, theirs, self.connection))
        self._process.start()
        theirs.close()

    def begin(self, task: Task) -> None:
        self.task = task
        with suppress(OSError):  # `result` reports a process that has gone.
            self.connection.send(task)

    def result(self) -> Result | Death:
        try:
            result: Result = self.connection.recv()
        except (EOFError, OSError):
            self._process.join()
            return Death(self._process.exitcode)
        return result

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.connection.close()


def _serve(function: Callable[[Task], Result], connection: Connection, parents_end: Connection) -> None:
    parents_end.close()  # Else the pipe would stay open if the parent were killed.
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            connection.send(function(connection.recv()))


def results(
    function: Callable[[Task], Result], tasks: Iterable[Task], processes: int
) -> Iterator[tuple[Task, Result | Death]]:
    """In the order in which they are ready. A task is taken only when a process is free for it."""
    busy: dict[object, _Worker[Task, Result]] = {}

    def stop_all() -> None:
        for each in busy.values():
            each.stop()

    waiting = iter(tasks)
    with cleaning_up(stop_all):
        while True:
            while len(busy) < processes and (task := next(waiting, None)) is not None:
                try:
                    worker = _Worker(function)
                except OSError:
                    if not busy:
                        raise
                    # The system allows no more, so fewer share the work, which leaves the caller some files to open.
                    processes, waiting = max(len(busy) - 1, 1), chain([task], waiting)
                    break
                busy[worker.connection] = worker
                worker.begin(task)
            if not busy:
                return
            worker = busy[wait([each.connection for each in busy.values()])[0]]
            done, result = worker.task, worker.result()
            if isinstance(result, Death) or len(busy) > processes or (task := next(waiting, None)) is None:
                busy.pop(worker.connection).stop()
            else:
                worker.begin(task)
            yield done, result
