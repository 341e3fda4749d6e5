"""Which core this is, and signals and barriers between cores."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from weakref import WeakValueDictionary

import numpy as np
from xdsl.ir import Operation

from ptoas.dialects.pto import cross_core, scalars
from ptoas.dialects.pto.attributes import KernelKind, SyncCoreType
from ptoas.dialects.pto.target import CROSS_CORE_FLAGS, Pipe, round_up
from ptoas.sim import counters
from ptoas.sim.core import Core, simulates
from ptoas.sim.events import Signal
from ptoas.sim.handles import View
from ptoas.sim.memory import RunError

_INDICES: dict[type[Operation], Callable[[Core], int]] = {
    scalars.GetBlockIdxOp: lambda core: core.id.block,
    scalars.GetBlockNumOp: lambda core: core.launch.settings.blocks,
    scalars.GetSubBlockIdxOp: lambda core: core.id.subblock,
    scalars.GetSubBlockNumOp: lambda core: core.launch.cores_of_block[core.id.kind],
}

_JOINED = {
    SyncCoreType.AIVOnly: (KernelKind.Vector,),
    SyncCoreType.AICOnly: (KernelKind.Cube,),
    SyncCoreType.Mix: (KernelKind.Cube, KernelKind.Vector),
}


@simulates(scalars.CoreIndexOp)
def _index(core: Core, op: scalars.CoreIndexOp) -> int:
    return _INDICES[type(op)](core)


@simulates(cross_core.SetFFTsOp)
def _set_workspace(core: Core, op: cross_core.SetFFTsOp) -> None:
    """The workspace is the runtime's, and the kernel sees nothing of what it holds."""


@simulates(cross_core.CrossCoreOp)
def _signal(core: Core, op: cross_core.CrossCoreOp) -> None:
    event, pipe = op.event if isinstance(op.event, int) else core.integer(op.event), op.on_pipe.data
    if core.id.kind is None and op.mode == cross_core.ONE_BLOCK:
        raise RunError("must be in a cube or a vector function or section, to say which core runs it")
    uses_ffts = op.uses_ffts(core.arch)
    if not uses_ffts and core.id.subblock and event in range(CROSS_CORE_FLAGS, op.EVENTS):
        event -= CROSS_CORE_FLAGS  # The second vector core may name an event as the cube core does.
    if event not in range(count := CROSS_CORE_FLAGS if uses_ffts or core.id.kind is KernelKind.Vector else op.EVENTS):
        raise RunError(f"has the event id {event}, but this core has only 0 to {count - 1}")
    what = f"the cross-core event {event}"
    if op.SETS and uses_ffts:
        counters.set_through_chip(core, pipe, event, op.mode)
    elif op.SETS:
        counters.set_in_block(core, pipe, event)
    elif uses_ffts:
        counters.wait_through_chip(core, event, what)
    else:
        counters.wait_in_block(core, pipe, event, what)


class _Round(list[Signal]):
    """The signals of the cores that have come to a barrier."""


class _Barriers:
    def __init__(self) -> None:
        self.rounds: WeakValueDictionary[Hashable, _Round] = WeakValueDictionary()
        """A round lasts while a core waits in it."""
        self.arrivals: dict[SyncCoreType, int] = defaultdict(int)


@simulates(cross_core.SyncAllOp)
def _sync_all(core: Core, op: cross_core.SyncAllOp) -> None:
    launch, core_type = core.launch, op.core_type.data
    kinds = _JOINED[core_type] if core.id.kind else (None,)
    if core.id.kind not in kinds:
        return
    if missing := [kind for kind in kinds if kind not in launch.cores_of_block and not op.used_cores]:
        raise RunError(f"is in a deadlock: it waits for {missing[0]} cores, but the kernel has no code for them")
    everyone = launch.settings.blocks * sum(launch.cores_of_block.get(kind, 0) for kind in kinds)
    core.issue()
    barriers = launch.state(_Barriers)
    if op.gm_workspace is None:
        place: Hashable = core_type
        barriers.arrivals[core_type] += 1

        def arrivals() -> int:
            return barriers.arrivals[core_type]
    else:
        workspace = core[op.gm_workspace]
        place = counter = (workspace.pointer if isinstance(workspace, View) else workspace).region()
        if (everyone := (core.integer(op.used_cores) if op.used_cores else 0) or everyone) < 0:
            raise RunError(f"waits for {everyone} cores")

        def arrivals() -> int:
            return int(counter.memory.fetch(counter, np.dtype(np.int32)))

        counter.memory.put(counter, np.array(arrivals() + 1).astype(np.int32))
        launch.changes += 1
    goal = round_up(arrivals(), everyone)
    signals = barriers.rounds.setdefault((place, goal), _Round())
    signals.append(core.post(Pipe.S))
    launch.scheduler.wait(core, lambda: arrivals() >= goal, f"{everyone} cores to come to this barrier")
    for signal in signals:
        core.await_signal(Pipe.S, signal)
