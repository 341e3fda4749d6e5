"""C++ for flags, barriers and fences."""

from ptoas.dialects.pto import sync
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.dialects.pto.types import ViewType
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Writer, handles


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
