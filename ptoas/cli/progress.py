"""One line on a terminal that shows how a long command is going. It is gone afterwards."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ptoas.cli.process import cleaning_up

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_UPDATES = 0.1
_CLEAR_LINE = "\r\x1b[K"
_BAR_WIDTH = 24


class _Line:
    def __init__(self, quiet_seconds: float) -> None:
        self._started = time.monotonic()
        self._due, self._is_shown = self._started + quiet_seconds, False

    def show(self, text: str) -> None:
        if (now := time.monotonic()) >= self._due and _is_terminal():
            self._due, self._is_shown = now + _SECONDS_BETWEEN_UPDATES, True
            # A line that wraps cannot be cleared.
            sys.stderr.write(_CLEAR_LINE + f"{text}, {now - self._started:.0f} s"[: _columns() - 1])
            sys.stderr.flush()

    def clear(self) -> None:
        if self._is_shown:
            self._due, self._is_shown = 0, False
            sys.stderr.write(_CLEAR_LINE)


def _is_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def _columns() -> int:
    with suppress(OSError):
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    return 80


@contextmanager
def progress_line(blocks: int) -> Iterator[Callable[[int, int], None] | None]:
    """For a simulation. Gives None unless standard error is a terminal."""
    line = _Line(_QUIET_SECONDS)

    def show(ops: int, finished_blocks: int) -> None:
        line.show(f"simulating: {ops:,} ops" + f", {finished_blocks} of {blocks} blocks done" * (blocks > 1))

    with cleaning_up(line.clear):
        yield show if _is_terminal() else None


class Bar:
    def __init__(self, line: _Line, total: int) -> None:
        self._line, self._total, self._done = line, total, 0
        self._draw()

    def advance(self, messages: str) -> None:
        self._done += 1
        self.say(messages)

    def say(self, messages: str) -> None:
        if messages:
            self._line.clear()
            sys.stderr.write(messages)
        self._draw()

    def _draw(self) -> None:
        filled = "#" * (_BAR_WIDTH * self._done // self._total)
        self._line.show(f"{self._done}/{self._total} kernels [{filled:-<{_BAR_WIDTH}}]")


@contextmanager
def progress_bar(total: int) -> Iterator[Bar]:
    """For a build."""
    line = _Line(0)
    with cleaning_up(line.clear):
        yield Bar(line, total)
