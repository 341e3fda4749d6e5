"""Transfers and signals between devices. Only one device is simulated, so every view is in its memory."""

import operator
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto import async_comm, collectives, comm
from ptoas.dialects.pto.attributes import AtomicType, NotifyOp, WaitCmp
from ptoas.dialects.pto.target import Pipe
from ptoas.dialects.pto.tile import shape_text
from ptoas.dialects.pto.views import MAX_RANK
from ptoas.sim.core import Core, result_scalar, simulates
from ptoas.sim.elements import Array, Scalar
from ptoas.sim.events import CoreId, Signal
from ptoas.sim.handles import View
from ptoas.sim.memory import Memory, Region, RunError

_SIGNAL = np.dtype(np.int32)
_COMPARISONS: dict[WaitCmp, Callable[[Any, Any], Any]] = {each: getattr(operator, each.value) for each in WaitCmp}
_REDUCTIONS: dict[collectives.ReduceOp, np.ufunc] = {
    collectives.ReduceOp.Sum: np.add,
    collectives.ReduceOp.Max: np.maximum,
    collectives.ReduceOp.Min: np.minimum,
}


def _fetch(core: Core, view: View) -> Array:
    return core.load(view.region, view.pointer.dtype)


def _put(core: Core, view: View, values: Array) -> None:
    if values.shape != view.shape:
        raise RunError(f"copies {shape_text(values.shape)} elements to a view of {shape_text(view.shape)}")
    core.store(view.region, values)


def _stage(core: Core, op: comm.StagedOp, moved: View) -> None:
    """The staging tiles are left with some piece or other, and a piece of a static size cannot be cut short."""
    first = core.tile(op.staging[0])
    if 0 in first.valid:
        raise RunError(f"has a staging tile with the valid shape {shape_text(first.valid)}")
    sizes = (1, *moved.shape)[-2:]
    for noun, size, piece in zip(("rows", "columns"), sizes, first.type.valid_shape, strict=True):
        if piece and size > piece and size % piece:
            raise RunError(f"moves {size} {noun} in pieces of {piece}; a shorter last piece needs valid=?x?")
    for tile in map(core.tile, filter(None, [*op.staging, op.operand("acc")])):
        tile.spoil(tile.valid)


@simulates(comm.RemoteCopyOp)
def _copy(core: Core, op: comm.RemoteCopyOp) -> None:
    src, dst = core.view(op.src), core.view(op.dst)
    _stage(core, op, src)
    values = _fetch(core, src)
    if isinstance(op, comm.TPutOp) and op.atomicType.data is AtomicType.AtomicAdd and src.shape == dst.shape:
        values += _fetch(core, dst)
    _put(core, dst, values)


def _group(core: Core, op: collectives.CollectiveOp) -> list[View]:
    members = [core.view(member) for member in op.members]
    _stage(core, op, members[0])
    return members


def _share(view: View, like: View, rank: int) -> View:
    """The rows of the root's view that belong to one device."""
    sizes, wanted = ((1,) * MAX_RANK + view.shape)[-MAX_RANK:], ((1,) * MAX_RANK + like.shape)[-MAX_RANK:]
    strides, first = ((0,) * MAX_RANK + view.strides)[-MAX_RANK:], rank * wanted[-2]
    if any(map(operator.gt, (*wanted[:-2], first + wanted[-2], wanted[-1]), sizes)):
        part = f"{shape_text(like.shape)} elements from row {first}"
        raise RunError(f"goes out of bounds: {part} of a {shape_text(view.shape)} view")
    return View(view.pointer.moved(first * strides[-2]), like.shape, strides[-len(like.shape) :], view.layout)


@simulates(collectives.TBroadcastOp)
def _broadcast(core: Core, op: collectives.TBroadcastOp) -> None:
    values = _fetch(core, core.view(op.src))
    for member in _group(core, op):
        _put(core, member, values)


@simulates(collectives.CommTScatterOp)
def _scatter(core: Core, op: collectives.CommTScatterOp) -> None:
    for rank, member in enumerate(_group(core, op)):
        _put(core, member, _fetch(core, _share(core.view(op.src), member, rank)))


@simulates(collectives.CommTGatherOp)
def _gather(core: Core, op: collectives.CommTGatherOp) -> None:
    for rank, member in enumerate(_group(core, op)):
        _put(core, _share(core.view(op.dst), member, rank), _fetch(core, member))


@simulates(collectives.TReduceOp)
def _reduce(core: Core, op: collectives.TReduceOp) -> None:
    """It starts from the root's view, and rounds after each of the others."""
    members = _group(core, op)
    members.insert(0, members.pop(op.root.value.data))
    _put(core, core.view(op.dst), reduce(_REDUCTIONS[op.reduceOp.data], (_fetch(core, each) for each in members)))


class _Notices:
    """For each element of memory, the last `pto.comm.tnotify` of each core there."""

    def __init__(self) -> None:
        self.at: dict[Memory, dict[int, dict[CoreId, Signal]]] = defaultdict(lambda: defaultdict(dict))

    def within(self, region: Region) -> list[Signal]:
        offsets = np.tensordot(region.strides, np.indices(region.shape), 1) + region.start
        found = self.at[region.memory]
        return [signal for offset in np.intersect1d(offsets, list(found)) for signal in found[offset].values()]


@simulates(comm.TNotifyOp)
def _notify(core: Core, op: comm.TNotifyOp) -> None:
    """The library changes only the view's first element."""
    place, value = core.view(op.signal).pointer.region(), np.asarray(core.element(op.value, "i32"))
    core.store(place, np.asarray(value + core.load(place, "i32")) if op.notifyOp.data is NotifyOp.AtomicAdd else value)
    core.issue()
    core.launch.state(_Notices).at[place.memory][place.start][core.id] = core.post(Pipe.S)


@simulates(comm.SignalTestOp)
def _test(core: Core, op: comm.SignalTestOp) -> Scalar:
    """A signal is there to be read while others write it, so its reads are kept from the race check."""
    region, value, compare = core.view(op.signal).region, core.element(op.value, "i32"), _COMPARISONS[op.cmp.data]

    def holds() -> bool:
        return bool(compare(region.memory.fetch(region, _SIGNAL), value).all())

    if isinstance(op, comm.TWaitOp):
        what = f"a signal in {region.memory.name} to be '{op.cmp.data} {value}'"
        core.launch.scheduler.wait(core, holds, what, is_for_device=True)
    if is_met := holds():
        for signal in core.launch.state(_Notices).within(region):
            core.await_signal(Pipe.S, signal)
    return result_scalar(op, is_met) if op.results else None


@simulates(async_comm.BuildAsyncSessionOp)
def _build_session(core: Core, op: async_comm.BuildAsyncSessionOp) -> int:
    """A session is held as the one setting that changes a result: the bytes by which it moves both ends of a copy."""
    return op.setting("comm_block_offset")


@simulates(async_comm.MakePrefetchAsyncContextOp, async_comm.GetPrefetchAsyncSessionOp, async_comm.TPrefetchAsyncOp)
def _prefetch(core: Core, op: Operation) -> int:
    """There is no cache to fill."""
    return 0


def _moved(core: Core, value: SSAValue, offset: int) -> View:
    view = core.view(value)
    return View(view.pointer._replace(offset=view.pointer.offset + offset), view.shape[-1:], (1,), view.layout)


@simulates(async_comm.AsyncCopyOp)
def _start_copy(core: Core, op: async_comm.AsyncCopyOp) -> None:
    """The copy is complete at once, so its event need say nothing."""
    if offset := core.integer(op.session):
        core.launch.warn(op, f"copies from {offset} bytes into each view to as far past its end, as its session says")
    src, dst = (_moved(core, view, offset) for view in (op.src, op.dst))
    _put(core, dst, _fetch(core, src))


@simulates(async_comm.AsyncEventOp)
def _finish(core: Core, op: async_comm.AsyncEventOp) -> Scalar:
    return result_scalar(op, True)
