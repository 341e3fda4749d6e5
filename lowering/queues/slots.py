"""Warnings about slots that are too small, in the wrong place or already given back. Upstream accepts all these."""

from collections import defaultdict, deque

from xdsl.context import Context
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import PTOOp, kernel_kind
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.queue_ends import QueueEndOp
from ptoas.dialects.pto.queue_transfers import Move, TransferOp
from ptoas.dialects.pto.queues import TFreeOp, TPopOp
from ptoas.dialects.pto.target import Arch, Space, memory
from ptoas.lowering.queues.buffers import Buffers


def warn_of_sizes(ctx: Context, end: QueueEndOp, transfers: list[TransferOp], buffers: Buffers, arch: Arch) -> None:
    """Each tile fits a slot, and the slots fit their buffer."""
    slot = end.slot_size.value.data
    for op in transfers:
        is_converted = end.epilogue and op.MOVE is Move.PUSH
        if (tile := op.carried_tile) and not is_converted and op.MOVE is not Move.FREE and tile.size_bytes > slot:
            message = f"a tile of {tile.size_bytes} bytes does not fit the queue's slot_size = {slot}"
            report(ctx, about(op, "warning", message))
    space = Space.VEC if kernel_kind(end) is KernelKind.Vector else Space.MAT
    if (base := end.consumer_base(space)) is None or (buffer := buffers.get(base)) is None:
        return
    slots, needed = f"the queue's {end.local_slots} slots of {slot} bytes", end.local_slots * slot
    if buffer.space.data is not space:
        message = f"the queue delivers its tiles to {space}, but their buffer is reserved in {buffer.space.data}"
    elif (buffer.number("base") or 0) + needed > (capacity := memory(arch, space).capacity):
        message = f"{slots} end past the {capacity} bytes of {space}"
    elif needed > (size := buffer.size.value.data):
        message = f"{slots} do not fit their buffer of {size} bytes"
    else:
        return
    report(ctx, about(end, "warning", message, about(buffer, "note", "the buffer is reserved here")))


def warn_of_use_after_free(ctx: Context, function: FuncOp, arch: Arch) -> None:
    """An entry that lies in its slot, as a5's tiles and all views do, is the producer's again once it is freed.

    Only a free in the block of its pop counts, so that it surely ran.
    """
    held: dict[SSAValue, deque[TPopOp]] = defaultdict(deque)
    whole: dict[SSAValue, SSAValue] = {}
    freed: dict[SSAValue, TFreeOp] = {}
    for op in function.walk():
        if isinstance(op, TPopOp):
            held[op.pipe_handle].append(op)
            freed.pop(op.tile, None)
        elif isinstance(op, TFreeOp) and (pops := held[op.pipe_handle]):
            pop = pops.popleft()
            lies_in_slot = pop.carried_view or not pop.initializer.ring
            if lies_in_slot and pop.parent is op.parent and all(later.tile is not pop.tile for later in pops):
                freed[pop.tile] = op
        elif isinstance(op, PTOOp) and op.parent_value():
            whole[op.results[0]] = whole.get(op.operands[0], op.operands[0])
        elif isinstance(op, PTOOp) and freed and any(phase.kind is not Kind.SIGNAL for phase in op.phases(arch)):
            for value in op.operands:
                if free := freed.pop(whole.get(value, value), None):
                    message = f"'{op.name}' op uses a popped entry after its tfree, when the producer may overwrite it"
                    report(ctx, about(op, "warning", message, about(free, "note", "the slot is freed here")))
