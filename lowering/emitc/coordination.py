"""C++ for flags, buffer ids, barriers, fences and signals between cores."""

from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto import barriers, buffer_ids, cross_core, flags
from ptoas.dialects.pto.base import function_of
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.dialects.pto.types import ViewType, element_dtype
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Expression, Writer, handles


@handles(flags.AnyFlagOp)
def _flag(writer: Writer, op: flags.AnyFlagOp) -> None:
    event = op.event_id.data if isinstance(op, flags.FlagOp) else f"(event_t){writer.operand(op.operands[0])}"
    writer.call("set_flag" if op.SETS else "wait_flag", [*op.route, event])


@handles(flags.DeclareEventIdArrayOp)
def _event_array(writer: Writer, op: flags.DeclareEventIdArrayOp) -> None:
    name = writer.name(op.array, "events")
    writer.code.add(f"int64_t {name}[{flags.event_count(op.array)}] = {{}};", serves=name)


@handles(flags.EventIdArrayGetOp)
def _get_event(writer: Writer, op: flags.EventIdArrayGetOp) -> None:
    writer.define(op.result, Expression(f"{writer[op.array]}[{writer[op.index]}]"), may_inline=False)


@handles(flags.EventIdArraySetOp)
def _set_event(writer: Writer, op: flags.EventIdArraySetOp) -> None:
    writer.code.add(f"{writer[op.array]}[{writer[op.index]}] = {writer[op.value]};", serves=writer[op.array])


def _id_text(writer: Writer, number: int | SSAValue) -> str:
    return str(number) if isinstance(number, int) else writer[number]


@handles(buffer_ids.BufferIdOp)
def _buffer_id(writer: Writer, op: buffer_ids.BufferIdOp) -> None:
    writer.call("get_buf" if op.ACQUIRES else "rls_buf", [op.holder, _id_text(writer, op.buffer), str(op.mode_number)])


def _pipe_barrier(writer: Writer, pipe: Pipe) -> None:
    # a5's vector pipe runs in order, and its compiler refuses the barrier.
    if (writer.arch, pipe) != (Arch.A5, Pipe.V):
        writer.call("pipe_barrier", [pipe])


@handles(barriers.BarrierOp)
def _barrier(writer: Writer, op: barriers.BarrierOp) -> None:
    # The function's own ending writes the tail.
    if not op.is_tail:
        _pipe_barrier(writer, op.drained.data)


@handles(barriers.BarrierSyncOp)
def _barrier_sync(writer: Writer, op: barriers.BarrierSyncOp) -> None:
    _pipe_barrier(writer, *op.pipes(writer.arch))


@handles(barriers.TSyncOp)
def _tsync(writer: Writer, op: barriers.TSyncOp) -> None:
    writer.call("TSYNC", [writer[event] for event in op.events])


@handles(barriers.FenceBarrierAllOp)
def _fence(writer: Writer, op: barriers.FenceBarrierAllOp) -> None:
    for phase in op.phases(writer.arch):
        if phase.kind is Kind.BARRIER:
            _pipe_barrier(writer, phase.pipe)
    writer.call("dsb", ["DSB_DDR"])


@handles(barriers.CmoCacheInvalidOp)
def _invalidate(writer: Writer, op: barriers.CmoCacheInvalidOp) -> None:
    if op.addr is None:
        writer.call("dcci", ["(__gm__ void*)0", "cache_line_t::ENTIRE_DATA_CACHE"])
    else:
        address = writer.member(op.addr, "data()") if isinstance(op.addr.type, ViewType) else writer.operand(op.addr)
        writer.call("dcci", [f"(__gm__ void*){address}", "cache_line_t::SINGLE_CACHE_LINE"])


@handles(cross_core.SetFFTsOp)
def _set_ffts(writer: Writer, op: cross_core.SetFFTsOp) -> None:
    writer.call("set_ffts_base_addr", [f"(uint64_t){writer.operand(op.ffts)}"])


@handles(cross_core.CrossCoreOp)
def _signal(writer: Writer, op: cross_core.CrossCoreOp) -> None:
    pipe, event, is_a3 = op.on_pipe.data, _id_text(writer, op.event), writer.arch is Arch.A3
    if is_a3:
        _require_ffts(op)
    if not op.uses_ffts(writer.arch):
        writer.call("set_intra_block" if op.SETS else "wait_intra_block", [pipe, event])
    elif op.SETS:
        # Only a3's library has a name for the mode.
        mode = "FFTS_MODE_VAL" if is_a3 and op.mode == cross_core.ONE_BLOCK else op.mode
        writer.call("ffts_cross_core_sync", [pipe, f"getFFTSMsg({mode}, {event})"])
    else:
        writer.call("wait_flag_dev", [event] if is_a3 else [Pipe.S, event])


def _require_ffts(op: cross_core.CrossCoreOp) -> None:
    function = function_of(op)
    assert function is not None
    if not any(isinstance(other, cross_core.SetFFTsOp) for other in function.walk()):
        message = "has no pto.set_ffts, but A3 inter-core sync requires explicit pto.set_ffts in the same function"
        raise op_error(function, message, about(op, "note", "this signal goes through its workspace"))


@handles(cross_core.SyncAllOp)
def _sync_all(writer: Writer, op: cross_core.SyncAllOp) -> None:
    cores = spelling.enum(op.core_type.data)
    if op.gm_workspace is None:
        writer.call("SYNCALL", [], [cores])
        return
    arguments = [_workspace(writer, op.gm_workspace), writer[op.used_cores] if op.used_cores else "0"]
    writer.call("SYNCALL", arguments, [spelling.enum(op.mode.data), cores])


def _workspace(writer: Writer, value: SSAValue) -> str:
    """The library takes a tensor, and counts in it through a pointer to int32_t."""
    is_view = isinstance(value.type, ViewType)
    if is_view and spelling.scalar_type(element_dtype(value)) == "int32_t":
        return writer[value]
    name, size = writer.names.local("workspace"), cross_core.WORKSPACE_ELEMENTS
    extents = f"pto::Shape<1, 1, 1, 1, {size}>, pto::Stride<{size}, {size}, {size}, {size}, 1>"
    start = writer.member(value, "data()") if is_view else writer.operand(value)
    writer.code.add(f"GlobalTensor<int32_t, {extents}, pto::Layout::ND> {name}((__gm__ int32_t*){start});")
    return name
