"""C++ for the queues between cores."""

from ptoas.dialects.pto import queues
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.target import Space
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Writer, handles, joined

_UNUSED_LOCAL_SLOTS = 2
"""a5's queues have no local slots apart from the queue's own, but the library's type takes a count."""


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
