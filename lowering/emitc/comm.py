"""C++ for transfers and signals between devices."""

from ptoas.dialects.pto import comm
from ptoas.dialects.pto.attributes import AtomicType
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Writer, handles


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
