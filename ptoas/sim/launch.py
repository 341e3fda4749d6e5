"""One launch of a kernel: what its cores share."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TextIO, TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ptoas.dialects.diagnostics import Diagnostic, about
from ptoas.dialects.pto.attributes import KernelKind, Layout
from ptoas.dialects.pto.base import PTOOp, arch_of
from ptoas.dialects.pto.effects import Phase
from ptoas.lowering.layouts import Place, view_layouts
from ptoas.sim.backends import BEHAVIOURS
from ptoas.sim.core import Core
from ptoas.sim.events import CoreId, Observer
from ptoas.sim.memory import Buffer, Region
from ptoas.sim.scheduler import Scheduler

State = TypeVar("State")


class Settings(NamedTuple):
    blocks: int = 1
    backend: str | None = None
    """The back end whose results to give, where they differ."""
    races: bool = False
    printed: TextIO | None = None
    """Where the kernel's own prints go."""
    progress: Callable[[int, int], None] | None = None
    """Is told, every so often, how many ops have run on a pipe, and how many blocks have finished."""


class Launch:
    def __init__(
        self, module: ModuleOp, buffers: Sequence[Buffer], settings: Settings, observers: Sequence[Observer], junk: int
    ) -> None:
        self.module, self.buffers, self.settings, self.observers = module, buffers, settings, observers
        self.arch, self.behaviour = arch_of(module), BEHAVIOURS[settings.backend]
        self.junk = junk
        """The value of each on-chip byte that holds nothing."""
        self.junk_reads: dict[Operation, Region] = {}
        self.changes = 0
        """Counts the writes to any memory, so that a loop that polls can tell when to look again."""
        self.scheduler = Scheduler()
        self.cores_of_block: dict[KernelKind | None, int] = {None: 1}
        """How many cores of each kind run code in one block."""
        self.core_count = 1
        self.finished_blocks = 0
        self.warnings: dict[Operation, Diagnostic] = {}
        self.running: dict[int, dict[CoreId, Core]] = {}
        """The cores of each block that has started and not finished."""
        self._work = 0
        self._phases: dict[Operation, tuple[Phase, ...]] = {}
        self._states: dict[Callable[[], Any], Any] = {}

    @cached_property
    def layouts(self) -> dict[Place, Layout]:
        return view_layouts(self.module)

    def phases(self, op: Operation) -> tuple[Phase, ...]:
        if op not in self._phases:
            self._phases[op] = op.linked_phases(self.arch) if isinstance(op, PTOOp) else ()
        return self._phases[op]

    def state(self, make: Callable[[], State]) -> State:
        """The launch's one object from `make`, such as its queues."""
        if make not in self._states:
            self._states[make] = make()
        state: State = self._states[make]
        return state

    def core(self, identity: CoreId) -> Core:
        cores = self.running.setdefault(identity.block, {})
        if identity not in cores:
            cores[identity] = Core(self, identity)
        return cores[identity]

    def partner(self, core: Core, kind: KernelKind, subblock: int = 0) -> Core:
        """A core of the same block, which has its memories even if it runs no code.

        The one core of a kernel with no kind stands for both the cube core and the first vector core.
        """
        if core.id.kind is None and not subblock:
            return core
        return self.core(CoreId(core.id.block, kind, subblock))

    def warn(self, op: Operation, message: str) -> None:
        """An op warns once, however often it runs."""
        if op not in self.warnings:
            self.warnings[op] = about(op, "warning", f"'{op.name}' op {message}")

    def where(self, core: CoreId) -> str:
        """The end of a message about one core."""
        return f" (on {core})" * (self.core_count > 1)

    def count_work(self) -> None:
        self._work += 1
        self.scheduler.stop_if_failed()
        if self.settings.progress and not self._work % 64:
            self.settings.progress(self._work, self.finished_blocks)
