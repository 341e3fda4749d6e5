"""The IR that a running kernel function builds, and the Python lines that it comes from."""

import linecache
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import TypeVar

from xdsl.dialects.builtin import ArrayAttr, FileLineColLoc, FusedLoc, IntAttr, LocationAttr, NoneAttr, StringAttr
from xdsl.ir import Block, Operation

from ptoas.api import KernelError
from ptoas.dialects.context import PTOContext
from ptoas.dialects.diagnostics import Diagnostic, Position
from ptoas.dialects.pto.target import Arch
from ptoas.text.source import Source

OpT = TypeVar("OpT", bound=Operation)
Site = tuple[Position, ...]
"""The user's lines on the call stack, innermost first."""

_LIBRARIES = sys.stdlib_module_names | {"ptoas", "xdsl", "numpy", "ml_dtypes", "typing_extensions"}


class TraceError(Exception):
    """A mistake in a kernel function. The traceback gives its position."""


class NotKnownError(TraceError):
    """Python needs a value that only the device will have."""


class Restart(BaseException):
    """The trace has learnt something that changes the ops already built."""


class Trace:
    def __init__(self, context: PTOContext, resized: set[Site]) -> None:
        self.context = context
        self.resized = resized
        """Where the tiles whose valid shape is ever assigned are allocated. It outlives a `Restart`."""
        self.blocks: list[Block] = []
        """The blocks being filled, outermost first."""
        self.lost: dict[str, str] = {}
        """Why device control flow left a variable without a value."""
        self.root: FrameType | None = None
        self._spans: dict[CodeType, list[tuple[int | None, ...]]] = {}

    def site(self) -> Site:
        return self.site_of((frame, frame.f_lasti) for frame in self._frames())

    def site_of(self, frames: Iterable[tuple[FrameType, int]]) -> Site:
        return tuple(self._position(frame, at) for frame, at in frames if is_users(frame.f_globals.get("__name__")))

    def _frames(self) -> Iterator[FrameType]:
        frame: FrameType | None = sys._getframe()
        while frame is not None and frame is not self.root:
            yield frame
            frame = frame.f_back

    def _position(self, frame: FrameType, offset: int) -> Position:
        if (code := frame.f_code) not in self._spans:
            self._spans[code] = list(code.co_positions())
        line, _, column, _ = self._spans[code][offset // 2]
        return Position(code.co_filename, line or code.co_firstlineno, (column or 0) + 1)


ACTIVE: ContextVar[Trace | None] = ContextVar("trace", default=None)


def caller() -> Site:
    """The user's innermost line, outside a trace."""
    return Trace(dialects(), set()).site()[:1]


def is_users(module_name: object) -> bool:
    return str(module_name).partition(".")[0] not in _LIBRARIES


def current() -> Trace:
    if (trace := ACTIVE.get()) is None:
        raise TraceError("this can be used only inside a @pto.jit kernel")
    return trace


def dialects() -> PTOContext:
    """Where to look up names, in a kernel or outside one."""
    return trace.context if (trace := ACTIVE.get()) else PTOContext(Arch.A5)


def emit(op: OpT) -> OpT:
    trace = current()
    if site := trace.site():
        op.location = location(site)
    trace.blocks[-1].add_op(op)
    return op


def origin(site: Site) -> Position | None:
    """The kernel's own line, if the site is in a helper."""
    return site[-1] if site[-1][:2] != site[0][:2] else None


def location(site: Site) -> LocationAttr:
    parts = [
        FileLineColLoc(StringAttr(at.file), IntAttr(at.line), IntAttr(at.column))
        for at in (site[0], origin(site))
        if at
    ]
    return FusedLoc(ArrayAttr(parts), NoneAttr()) if parts[1:] else parts[0]


def failure(message: str, site: Site) -> KernelError:
    diagnostic = Diagnostic("error", message, site[0], origin(site))
    lines = linecache.getlines(site[0].file)
    source = Source(site[0].file if lines else "", "".join(lines))
    return KernelError(source.render(diagnostic).rstrip(), [diagnostic])
