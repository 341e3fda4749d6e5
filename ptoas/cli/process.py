"""The process around a command: its signals, its standard error and its end."""

from __future__ import annotations

import gc
import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable, Sequence
    from typing import NoReturn

    from _typeshed import ReadableBuffer
else:
    import _signal as signal  # `signal` adds enums to it, whose import is a fifth of a cached compile.

_cleanups: list[Callable[[], object]] = []


class cleaning_up:
    """Calls `cleanup` at the end of a `with` block, or before a signal ends the process inside it."""

    def __init__(self, cleanup: Callable[[], object]) -> None:
        self._cleanup = cleanup

    def __enter__(self) -> None:
        _cleanups.append(self._cleanup)

    def __exit__(self, *_: object) -> None:
        try:
            self._cleanup()
        finally:
            _cleanups.remove(self._cleanup)


def _stop(number: int, _: object) -> None:
    """Raises nothing, since Python prints or rewraps an exception that comes at an awkward moment.

    Dying of the signal, and not just exiting, is what stops a shell's loop too.
    """
    try:
        while _cleanups:
            _cleanups.pop()()
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # The first process of a container survives its own signal.


class _LossyFile(io.FileIO):
    def write(self, data: ReadableBuffer, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


def _unfailing_stderr() -> io.TextIOBase:
    """A message that nobody reads must not fail the command. Python has None for a stream that was closed."""
    if sys.__stderr__ is None:
        return io.StringIO()
    file = _LossyFile(sys.__stderr__.fileno(), "w", closefd=False)
    return io.TextIOWrapper(file, sys.__stderr__.encoding, "backslashreplace", write_through=True)


def run_process(main: Callable[[Sequence[str]], int]) -> NoReturn:
    """The IR lives until the end, so collecting garbage or tidying up would be waste."""
    gc.disable()
    # NumPy would reserve memory for each core, which a cap may not allow, and a tile is too small to share out.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(number := getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(number, _stop)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_cleanups.clear)
    sys.stderr = _unfailing_stderr()
    os._exit(main(sys.argv[1:]))
