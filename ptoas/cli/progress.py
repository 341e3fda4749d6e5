"""One line on a terminal that shows how a long run is going."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_UPDATES = 0.1
_CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress_line(blocks: int) -> Iterator[Callable[[int, int], None] | None]:
    """Gives None unless standard error is a terminal. The line is gone afterwards."""
    if not sys.stderr.isatty():
        yield None
        return
    started = time.monotonic()
    due, is_shown = started + _QUIET_SECONDS, False

    def show(ops: int, finished_blocks: int) -> None:
        nonlocal due, is_shown
        if (now := time.monotonic()) >= due:
            due, is_shown = now + _SECONDS_BETWEEN_UPDATES, True
            of_blocks = f", {finished_blocks} of {blocks} blocks done" * (blocks > 1)
            print(f"{_CLEAR_LINE}simulating: {ops:,} ops{of_blocks}, {now - started:.0f} s", end="", file=sys.stderr)
            sys.stderr.flush()

    try:
        yield show
    finally:
        sys.stderr.write(_CLEAR_LINE * is_shown)
