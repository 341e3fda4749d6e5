"""Runs one case under a time limit, and keeps the shortest case of each kind of fault."""

import re
import signal
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from io import BytesIO, TextIOWrapper
from pathlib import Path
from types import FrameType

from ptoas.bytecode import BytecodeError
from ptoas.dialects.diagnostics import CompileError

_TICK_SECONDS = 0.5
_HANG_SECONDS = 10
"""Of processor time, so that a busy machine makes no false finds."""
_SIMULATED_LOOPS = {"_for", "_while", "Machine.call"}


class _Hang(BaseException):
    pass


class _SimulatedEnough(BaseException):
    """A kernel may loop for ever, so a long simulation of a loop is no fault."""


class Findings:
    def __init__(self, folder: Path) -> None:
        self.runs = 0
        self.kinds: Counter[str] = Counter()
        self._folder = folder
        self._sizes: dict[str, int] = {}
        self._seconds = 0.0
        signal.signal(signal.SIGPROF, self._tick)

    def passes(self, case: Callable[[], bytes], action: Callable[[], object], note: str = "") -> bool:
        """Whether the action ends in time, and gives no status but 0. An error of the product's own is no fault."""
        self.runs += 1
        with self.watching(case, note):
            return not action()
        return False

    @contextmanager
    def watching(self, case: Callable[[], bytes], note: str) -> Iterator[None]:
        self._seconds = 0
        try:
            sink = TextIOWrapper(BytesIO(), errors="backslashreplace")
            with suppress(CompileError, BytecodeError, _SimulatedEnough), redirect_stdout(sink), redirect_stderr(sink):
                signal.setitimer(signal.ITIMER_PROF, _TICK_SECONDS, _TICK_SECONDS)
                try:
                    yield
                finally:
                    signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, _Hang) as fault:  # Any other exception is what we are looking for.
            self._keep(fault, case(), note)

    def _tick(self, number: int, frame: FrameType | None) -> None:
        self._seconds += _TICK_SECONDS
        stacks = map(traceback.walk_stack, sys._current_frames().values())
        names = {each.f_code.co_qualname for stack in stacks for each, _ in stack}
        if names & _SIMULATED_LOOPS and names & {"Scheduler.run", "Machine.call"} and "_find_and_load" not in names:
            raise _SimulatedEnough
        if self._seconds >= _HANG_SECONDS:
            raise _Hang

    def _keep(self, fault: BaseException, case: bytes, note: str) -> None:
        frames = traceback.extract_tb(fault.__traceback__)
        own = [each for each in frames if re.search(r"/(ptoas|dialects|lowering)/", each.filename)]
        last = next((each for each in reversed(own) if "/site-packages/xdsl/" not in each.filename), frames[-1])
        kind = f"{type(fault).__name__}-{Path(last.filename).stem}-{last.name.strip('<>')}-{last.lineno}"
        if kind not in self.kinds:
            print(f"found {kind} in run {self.runs}", file=sys.stderr, flush=True)
        self.kinds[kind] += 1
        if len(case) < self._sizes.get(kind, sys.maxsize):
            self._sizes[kind] = len(case)
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / f"{kind}.input").write_bytes(case)
            (self._folder / f"{kind}.txt").write_text(f"{note}\n{''.join(traceback.format_exception(fault))}")
