"""Rewrites a front end's queue ops as the ops that back ends see."""

from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import queues
from ptoas.dialects.pto.allocations import DeclareTileOp
from ptoas.dialects.pto.base import arch_of
from ptoas.dialects.pto.buffers import SetValidShapeOp
from ptoas.dialects.pto.frontend_queues import FrontendInitializeOp, FrontendTransferOp
from ptoas.dialects.pto.queue_ends import QueueEndOp, setting
from ptoas.dialects.pto.queue_transfers import Move, TransferOp
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.types import PipeType
from ptoas.lowering.rewriting import insert_before

_LOWERED: dict[Move, type[queues.HandleOp]] = {
    Move.ALLOC: queues.TAllocOp,
    Move.PUSH: queues.TPushOp,
    Move.POP: queues.TPopOp,
    Move.FREE: queues.TFreeOp,
}


def lower_end(end: QueueEndOp, transfers: list[TransferOp]) -> None:
    queue = _lower_initializer(end) if isinstance(end, FrontendInitializeOp) else end.results[0]
    for op in transfers:
        if isinstance(op, FrontendTransferOp):
            _lower_transfer(op, queue)


def _lower_initializer(end: FrontendInitializeOp) -> SSAValue:
    if not end.ring and arch_of(end) is not Arch.A5:
        raise op_error(end, "needs gm_slot_buffer on a2 and a3, where tiles pass through gm")
    operands = dict(zip(("local_addr", "peer_local_addr"), end.consumer_bases().values(), strict=False))
    kept = ("dir_mask", "slot_size", "flag_base", "nosplit", "acc_push_epilogue")
    settings = {name: end.properties[name] for name in kept if name in end.properties}
    settings["slot_num"] = setting("slot_num", end.slots)
    if end.epilogue:
        settings[queues.FRONTEND_ID] = setting("id", end.queue_id)
    if end.ring and operands:
        settings["local_slot_num"] = setting("local_slot_num", end.local_slots)
    lowered = queues.InitializeL2G2LPipeOp if end.ring else queues.InitializeL2LPipeOp
    (queue,) = insert_before(
        end, lowered.make({**operands, "gm_addr": end.ring}, [PipeType()], end.attributes | settings)
    )
    Rewriter.erase_op(end)
    queue.name_hint = "queue"
    return queue


def _lower_transfer(op: FrontendTransferOp, queue: SSAValue) -> None:
    entry, declared = op.carried, []
    if op.results:
        declare = DeclareTileOp if op.carried_tile else queues.DeclareGlobalOp
        (entry,) = declared = list(insert_before(op, declare.make({}, op.result_types)))
    if op.operand("valid_row"):
        insert_before(op, SetValidShapeOp.make({**op.named_operands(), "source": entry}))
    operands = {"tile": entry, "entry": entry, "pipe_handle": queue, "aiv_subblockid": op.operand("aiv_subblockid")}
    insert_before(op, _LOWERED[op.MOVE].make(operands, attributes=op.attributes | {"split": op.split}))
    Rewriter.replace_op(op, [], declared)
