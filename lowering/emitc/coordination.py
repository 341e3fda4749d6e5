"""C++ for the ops that order work: flags and barriers in a core, queues between cores, signals between devices."""

from ptoas.dialects.pto import comm, queues, sync
from ptoas.dialects.pto.attributes import AtomicType
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import ViewType
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Writer, handles, joined

_UNUSED_LOCAL_SLOTS = 2
"""a5's queues have no local slots apart from the queue's own, but the library's type takes a count."""


@handles(sync.FlagOp)
def _flag(writer: Writer, op: sync.FlagOp) -> None:
    writer.call(op.name.removeprefix("pto."), [op.src_pipe.data, op.dst_pipe.data, op.event_id.data])


@handles(sync.BarrierOp)
def _barrier(writer: Writer, op: sync.BarrierOp) -> None:
    # The function's own ending writes the tail. a5's vector pipe runs in order, and its compiler refuses the barrier.
    if not op.is_tail and (writer.arch, op.drained.data) != (Arch.A5, Pipe.V):
        writer.call("pipe_barrier", [op.drained.data])


@handles(sync.FenceBarrierAllOp)
def _fence(writer: Writer, op: sync.FenceBarrierAllOp) -> None:
    for phase in op.phases(writer.arch):
        if phase.kind is Kind.BARRIER:
            writer.call("pipe_barrier", [phase.pipe])
    writer.call("dsb", ["DSB_DDR"])


@handles(sync.CmoCacheInvalidOp)
def _invalidate(writer: Writer, op: sync.CmoCacheInvalidOp) -> None:
    if op.addr is None:
        writer.call("dcci", ["(__gm__ void*)0", "cache_line_t::ENTIRE_DATA_CACHE"])
    else:
        address = f"{writer[op.addr]}.data()" if isinstance(op.addr.type, ViewType) else writer.operand(op.addr)
        writer.call("dcci", [f"(__gm__ void*){address}", "cache_line_t::SINGLE_CACHE_LINE"])


@handles(sync.SyncAllOp)
def _sync_all(writer: Writer, op: sync.SyncAllOp) -> None:
    writer.call("SYNCALL", [], [spelling.enum(op.core_type.data)])


def _queue_type(op: queues.InitializePipeOp) -> str:
    local_slots = _UNUSED_LOCAL_SLOTS if isinstance(op, queues.InitializeL2LPipeOp) else op.local_slots
    numbers = op.number("flag_base") or 0, spelling.enum(op.direction), op.slot_size.value.data, op.slots, local_slots
    return f"TPipe<{joined([*map(str, numbers), str(bool(op.nosplit)).lower()])}>"


@handles(ReserveBufferOp)
def _reservation(writer: Writer, op: ReserveBufferOp) -> None:
    """Keeps bytes from the compiler, and takes no code."""


@handles(queues.InitializePipeOp)
def _queue(writer: Writer, op: queues.InitializePipeOp) -> None:
    ring = op.operand("gm_addr")
    bases = [writer[base] if (base := op.consumer_base(space)) else "0" for space in (Space.VEC, Space.MAT)]
    arguments = joined([writer[ring] if ring else "nullptr", *bases])
    writer.code.add(f"auto {writer.name(op.queue, 'queue')} = {_queue_type(op)}({arguments});")


@handles(queues.TransferOp)
def _transfer(writer: Writer, op: queues.TransferOp) -> None:
    *tiles, queue = op.operands
    split = spelling.enum(queues.TileSplitAxis(op.split.value.data))
    template = [_queue_type(op.initializer), *(writer.type_of(tile, in_full=True) for tile in tiles), split]
    writer.call(op.name.removeprefix("pto.").upper(), [writer[value] for value in (queue, *tiles)], template)


@handles(comm.TPutOp)
def _put(writer: Writer, op: comm.TPutOp) -> None:
    atomic = [] if op.atomicType.data is AtomicType.AtomicNone else [f"pto::{spelling.enum(op.atomicType.data)}"]
    writer.call("pto::comm::TPUT", [writer[value] for value in op.operands], atomic)


@handles(comm.TNotifyOp)
def _notify(writer: Writer, op: comm.TNotifyOp) -> None:
    # The library has only the barrier after the signal.
    writer.call("pipe_barrier", [op.phases(writer.arch)[0].pipe])
    writer.call(
        "pto::comm::TNOTIFY", [writer[op.signal], writer[op.value], f"pto::comm::{spelling.enum(op.notifyOp.data)}"]
    )


@handles(comm.TWaitOp)
def _wait(writer: Writer, op: comm.TWaitOp) -> None:
    writer.call("pto::comm::TWAIT", [writer[op.signal], writer[op.value], f"pto::comm::{spelling.enum(op.cmp.data)}"])
