"""C++ for the transfers that a DMA engine carries out."""

from xdsl.ir import SSAValue

from ptoas.dialects.pto import async_comm
from ptoas.lowering.emitc.writer import Expression, Writer, handles, joined

_ENGINE = "pto::comm::DmaEngine::SDMA"


def _bytes(writer: Writer, workspace: SSAValue) -> str:
    return f"reinterpret_cast<__gm__ uint8_t*>({writer[workspace]})"


@handles(async_comm.BuildAsyncSessionOp)
def _build_session(writer: Writer, op: async_comm.BuildAsyncSessionOp) -> None:
    name = writer.name(op.session, "session")
    writer.code.add(f"{writer.type_of(op.session)} {name};")
    config = joined([str(op.setting(each)) for each in ("block_bytes", "comm_block_offset", "queue_num")])
    group = op.setting("channel_group_idx")
    arguments = [writer[op.scratch], _bytes(writer, op.workspace), name, str(op.setting("sync_id")), f"{{{config}}}"]
    writer.call("pto::comm::BuildAsyncSession", arguments + [str(group)] * (group >= 0), [_ENGINE])


@handles(async_comm.MakePrefetchAsyncContextOp)
def _prefetch_context(writer: Writer, op: async_comm.MakePrefetchAsyncContextOp) -> None:
    name = writer.name(op.ctx, "context")
    writer.code.add(f"{writer.type_of(op.ctx)} {name}({_bytes(writer, op.workspace)});", serves=name)


@handles(async_comm.GetPrefetchAsyncSessionOp)
def _prefetch_session(writer: Writer, op: async_comm.GetPrefetchAsyncSessionOp) -> None:
    # No copy: each prefetch changes the session, and the first one builds it.
    writer.expressions[op.session] = Expression(writer.member(op.ctx, "session"))


@handles(async_comm.AsyncCopyOp, async_comm.TPrefetchAsyncOp)
def _start(writer: Writer, op: async_comm.SessionOp) -> None:
    function = op.name.rpartition(".")[2].upper()
    if isinstance(op, async_comm.AsyncCopyOp):
        function = f"pto::comm::{function}<{_ENGINE}>"
    writer.call_for(op.results[0], function, [writer[value] for value in op.operands], "event")


@handles(async_comm.AsyncEventOp)
def _finish(writer: Writer, op: async_comm.AsyncEventOp) -> None:
    method = "Wait" if isinstance(op, async_comm.WaitAsyncEventOp) else "Test"
    writer.call_for(op.completed, writer.member(op.event, method), [writer[op.session]], "completed")
