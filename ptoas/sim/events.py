"""What a run tells those who watch it. The ops themselves run one after another, in each core's program order."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.effects import Phase, Role
from ptoas.dialects.pto.target import Pipe
from ptoas.sim.elements import Array
from ptoas.sim.memory import Region

if TYPE_CHECKING:
    from ptoas.sim.core import Core

Trips = tuple[tuple[Operation, int], ...]
"""Each loop that is running, with a number that tells its iterations apart."""


class CoreId(NamedTuple):
    block: int
    kind: KernelKind | None
    """None is the one core of a kernel that does not say which kind it is for."""
    subblock: int = 0

    def __str__(self) -> str:
        name = f"vector core {self.subblock}" if self.kind is KernelKind.Vector else f"{self.kind or 'the'} core"
        return f"{name} of block {self.block}"


class Touch(NamedTuple):
    region: Region
    role: Role


class Work(NamedTuple):
    """One phase of one run of an op. A barrier is work of `Kind.BARRIER`."""

    core: CoreId
    op: Operation
    phase: Phase
    touches: tuple[Touch, ...]
    run: int = 0
    """Counts the core's ops that work on a pipe, so the phases of one run share it."""
    trips: Trips = ()
    changed: Mapping[Region, Array] = {}
    """If races are sought: for each store outside the core's own memories, the elements that got a new value."""
    atomic: str | None = None
    """How its stores to gm combine, if a control register says so and not the op."""


class Signal:
    """A flag or a message. It fires once the earlier work of `pipe` is complete."""

    __slots__ = ("core", "marks", "op", "pipe")

    def __init__(self, core: CoreId, op: Operation, pipe: Pipe) -> None:
        self.core, self.op, self.pipe = core, op, pipe
        self.marks: dict[Observer, object] = {}
        """Where each observer keeps what the signal carries."""


class Observer:
    """Its methods may raise `RunError` or `CompileError` to stop the run."""

    def on_start(self, core: "Core") -> None:
        """The core is about to run the kernel."""

    def on_work(self, work: Work) -> None:
        pass

    def on_post(self, signal: Signal) -> None:
        pass

    def on_await(self, core: CoreId, op: Operation, pipe: Pipe, signal: Signal) -> None:
        """The later work of `pipe` is held back until the signal fires."""

    def on_return(self, core: CoreId, function: FuncOp) -> None:
        """The core has come to the end of a function, be it the kernel or one that it calls."""

    def on_finish(self, core: CoreId, op: Operation) -> None:
        """The core has returned from the kernel, at `op`."""
