"""Runs one core at a time, until it must wait, so that a launch gives the same result every time.

The interpreter is recursive, so a core that waits keeps its place on a thread's stack. Only one thread is ever awake,
and there is none but the caller's until a core waits for one that has not started.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from threading import Semaphore, Thread
from typing import NamedTuple

from ptoas.dialects.diagnostics import CompileError, about, op_error
from ptoas.sim.core import Core
from ptoas.sim.memory import RunError

MOST_BLOCKS_AT_ONCE = 128
"""More than any device has cores for. It bounds the memory of a launch whose blocks all wait."""
_MOST_NOTES = 8

Task = Callable[[], None]
"""Runs one core from start to end."""


class _Waiter(NamedTuple):
    core: Core
    is_ready: Callable[[], object]
    what: str
    is_for_device: bool
    baton: Semaphore


class _Stopped(BaseException):
    """Unwinds a core, because another has failed."""


class Scheduler:
    def __init__(self) -> None:
        self.switches = 0
        """How often a core has made way for another."""
        self._blocks: Iterator[Sequence[Task]] = iter(())
        self._next_block: Sequence[Task] = ()
        self._unstarted: deque[Task] = deque()
        self._waiters: list[_Waiter] = []
        self._threads: list[Thread] = []
        self._running_blocks: Callable[[], int] = int
        self._failure: BaseException | None = None
        self._ended = Semaphore(0)

    def run(self, blocks: Iterator[Sequence[Task]], running_blocks: Callable[[], int]) -> None:
        self._blocks, self._next_block, self._running_blocks = blocks, next(blocks, ()), running_blocks
        try:
            self._work(self._choose())
            self._ended.acquire()
        except BaseException as interrupt:
            self._fail(interrupt)
        for thread in self._threads:
            thread.join()
        if self._failure:
            raise self._failure

    def wait(self, core: Core, is_ready: Callable[[], object], what: str, *, is_for_device: bool = False) -> None:
        """Lets other cores run until `is_ready`. `what` follows "waits for" in the error of a deadlock."""
        if not is_ready():
            self._waiters.append(waiter := _Waiter(core, is_ready, what, is_for_device, Semaphore(0)))
            chosen = self._choose()
            assert chosen is not None
            self._sleep(waiter, chosen)

    def pause(self, core: Core, most_blocks: int) -> None:
        """Gives another core a turn, if one can run. A block starts too, if fewer than `most_blocks` run."""
        self._admit_block(min(most_blocks, MOST_BLOCKS_AT_ONCE))
        if chosen := self._runnable():
            self._waiters.append(waiter := _Waiter(core, lambda: True, "its turn", False, Semaphore(0)))
            self._sleep(waiter, chosen)

    def stop_if_failed(self) -> None:
        """Ctrl-C reaches only the main thread, so a core that loops must look for it."""
        if self._failure:
            raise _Stopped

    def _admit_block(self, most_blocks: int) -> None:
        if not self._unstarted and self._running_blocks() < most_blocks:
            self._unstarted.extend(self._next_block)
            self._next_block = next(self._blocks, ())

    def _runnable(self) -> Task | _Waiter | None:
        if self._unstarted:
            return self._unstarted.popleft()
        return next((self._waiters.pop(at) for at, each in enumerate(self._waiters) if each.is_ready()), None)

    def _choose(self) -> Task | _Waiter | None:
        """None when every core has finished."""
        self.stop_if_failed()
        if (chosen := self._runnable()) is None:
            self._admit_block(MOST_BLOCKS_AT_ONCE)
            if (chosen := self._runnable()) is None and self._waiters:
                raise self._deadlock()
        return chosen

    def _sleep(self, waiter: _Waiter, chosen: Task | _Waiter) -> None:
        self.switches += 1
        if isinstance(chosen, _Waiter):
            chosen.baton.release()
        else:
            self._start_thread(chosen)
        # A failure from before this waiter was listed has not woken it.
        self.stop_if_failed()
        waiter.baton.acquire()
        self.stop_if_failed()

    def _start_thread(self, task: Task) -> None:
        thread, listed = Thread(target=lambda: self._work(task, listed), daemon=True), Semaphore(0)
        try:
            thread.start()
            self._threads = [*filter(Thread.is_alive, self._threads), thread]
        except RuntimeError as error:
            raise RunError(f"must wait for another core, but the simulator {error}") from None
        finally:
            listed.release()

    def _work(self, chosen: Task | _Waiter | None, baton: Semaphore | None = None) -> None:
        """Runs cores on this thread, until the turn passes to one that has its own."""
        try:
            if baton:
                baton.acquire()
            while callable(chosen):
                self.stop_if_failed()
                chosen()
                chosen = self._choose()
            (chosen.baton if chosen else self._ended).release()
        except BaseException as error:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        for waiter in list(self._waiters):
            waiter.baton.release()
        self._ended.release()

    def _deadlock(self) -> CompileError:
        """A wait for another device comes first, since the other waits may only follow from it."""
        first, *others = sorted(self._waiters, key=lambda each: (not each.is_for_device, each.core.id.block))
        notes = [about(each.core.op, "note", f"{each.core.id} waits for {each.what}") for each in others[:_MOST_NOTES]]
        if (unlisted := len(others) - _MOST_NOTES) > 0:
            notes.append(about(others[_MOST_NOTES].core.op, "note", f"and {unlisted} more cores wait"))
        if self._next_block:
            limit = f"later blocks have not started, since at most {MOST_BLOCKS_AT_ONCE} run at once"
            notes.append(about(first.core.op, "note", limit))
        if first.is_for_device:
            message = f"waits for another device, but only one is simulated: {first.core.id} waits for {first.what}"
        else:
            rest = "no other core can go on" if others else "no other core is running"
            message = f"is in a deadlock: {first.core.id} waits for {first.what}, and {rest}"
        return op_error(first.core.op, message, *notes)
