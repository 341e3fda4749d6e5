"""C++ for transfers and signals between devices."""

from xdsl.ir import Operation

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import collectives, comm
from ptoas.dialects.pto.attributes import AtomicType
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Writer, handles, joined


def _function(op: Operation) -> str:
    return f"pto::comm::{op.name.rpartition('.')[2].upper()}"


def _require_one_layout(writer: Writer, op: comm.StagedOp) -> None:
    first, *others = dict.fromkeys(writer.layouts[view] for views in op.ends() for view in views)
    if others:
        raise op_error(op, f"expects its views to have one layout, not {first} and {others[0]}")


@handles(comm.RemoteCopyOp)
def _copy(writer: Writer, op: comm.RemoteCopyOp) -> None:
    _require_one_layout(writer, op)
    atomic = op.atomicType.data if isinstance(op, comm.TPutOp) else AtomicType.AtomicNone
    template = [] if atomic is AtomicType.AtomicNone else [f"pto::{spelling.enum(atomic)}"]
    writer.call(_function(op), [writer[value] for value in op.operands], template)


@handles(collectives.CollectiveOp)
def _collective(writer: Writer, op: collectives.CollectiveOp) -> None:
    _require_one_layout(writer, op)
    members, group = writer.names.local("members"), writer.names.local("group")
    member_type = writer.alias("GroupMember", writer.type_of(op.members[0]))
    writer.code.add(f"{member_type} {members}[] = {{{joined([writer[view] for view in op.members])}}};")
    writer.code.add(
        f"pto::comm::ParallelGroup<{member_type}> {group}({members}, {len(op.members)}, {op.root.value.data});"
    )
    arguments = [group, *(writer[value] for value in op.operands[: -len(op.members)])]
    if isinstance(op, collectives.TReduceOp):
        arguments.append(f"pto::comm::{spelling.enum(op.reduceOp.data)}")
    writer.call(_function(op), arguments)


@handles(comm.TNotifyOp)
def _notify(writer: Writer, op: comm.TNotifyOp) -> None:
    # The library has only the barrier after the signal.
    writer.call("pipe_barrier", [op.phases(writer.arch)[0].pipe])
    writer.call(_function(op), [writer[op.signal], writer[op.value], f"pto::comm::{spelling.enum(op.notifyOp.data)}"])


@handles(comm.SignalTestOp)
def _test(writer: Writer, op: comm.SignalTestOp) -> None:
    arguments = [writer[op.signal], writer[op.value], f"pto::comm::{spelling.enum(op.cmp.data)}"]
    if op.results:
        writer.call_for(op.results[0], _function(op), arguments)
    else:
        writer.call(_function(op), arguments)
