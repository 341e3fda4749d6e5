"""Holds the two ends of a queue to its `acc_push_epilogue`: what the fixpipe writes must be what the consumer pops."""

from xdsl.dialects.builtin import StringAttr

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import kernel_kind
from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.queue_ends import QueueEndOp
from ptoas.dialects.pto.queue_epilogues import Epilogue, FixpipeQuant
from ptoas.dialects.pto.queue_transfers import Move, TransferOp
from ptoas.dialects.pto.queues import POPPED_DTYPE
from ptoas.dialects.pto.rules import one_of
from ptoas.dialects.pto.tile import Tile
from ptoas.lowering.queues.joining import Ends


def agree_on_epilogue(queue: Ends) -> None:
    """Also tells a producer that sets a scalar scale which element type is popped."""
    first = next((end for end in queue if end.epilogue), None)
    if first is None or (epilogue := first.epilogue) is None:
        return
    _check_mirrored(first, epilogue, queue)
    popped = epilogue.conversion.results
    for end, transfers in queue.items():
        pops = _tiles(transfers, Move.POP)
        if pops:
            popped = (_check_pops(end, epilogue, pops, queue),)
        elif kernel_kind(end) is KernelKind.Vector:
            raise op_error(end, "expects at least one pop, whose type says what acc_push_epilogue must deliver")
    for end, transfers in queue.items():
        if epilogue.conversion.scale == "scalar" and _tiles(transfers, Move.PUSH):
            if len(popped) == 1:
                end.attributes[POPPED_DTYPE] = StringAttr(popped[0])
            elif POPPED_DTYPE not in end.attributes:
                choice = one_of([f'"{dtype}"' for dtype in popped])
                raise op_error(
                    end, f"finds no pop that says what {epilogue.quant} gives; set {POPPED_DTYPE} = {choice}"
                )


def _tiles(transfers: list[TransferOp], move: Move) -> dict[TransferOp, Tile]:
    return {op: tile for op in transfers if op.MOVE is move and (tile := op.carried_tile)}


def _check_mirrored(first: QueueEndOp, epilogue: Epilogue, queue: Ends) -> None:
    if len(queue) == 1 and first.number("flag_base") is None:
        raise op_error(first, "expects a peer with the same consumer buffer and acc_push_epilogue, but finds none")
    for other in queue:
        note = about(other, "note", "the other end is here")
        if other.epilogue is None:
            raise op_error(first, "expects its peer to have acc_push_epilogue too", note)
        for field, ours, theirs in zip(Epilogue._fields, epilogue, other.epilogue, strict=True):
            if ours != theirs:
                raise op_error(first, f"expects acc_push_epilogue.{field} = {ours} to match its peer's {theirs}", note)


def _check_pops(end: QueueEndOp, epilogue: Epilogue, pops: dict[TransferOp, Tile], queue: Ends) -> str:
    """Gives their element type."""
    pop, tile = next(iter(pops.items()))
    note = about(pop, "note", "the tile is popped here")
    for other, other_tile in pops.items():
        if other_tile != tile:
            message = "expects all pops of a queue with acc_push_epilogue to use the same tile type"
            raise op_error(end, message, note, about(other, "note", "and as another type here"))
    if tile.dtype not in epilogue.conversion.results:
        wanted = f"acc_push_epilogue.quant {epilogue.quant}, which gives {one_of(list(epilogue.conversion.results))}"
        raise op_error(end, f"expects the consumer's element type to match {wanted}, not {tile.dtype}", note)
    if (tile.blayout, tile.slayout) != epilogue.layout.delivers:
        wanted = "blayout={}, slayout={}".format(*epilogue.layout.delivers)
        raise op_error(end, f"expects the consumer's tile to have {wanted} for layout = {epilogue.layout}", note)
    for each, transfers in {end: [], **queue}.items():
        if (slot := each.slot_size.value.data) < tile.size_bytes:
            whose = "slot_size" if each is end else "its peer's slot_size"
            raise op_error(end, f"expects {whose} to be at least the popped {tile.size_bytes} bytes, not {slot}", note)
        for push, source in _tiles(transfers, Move.PUSH).items():
            if epilogue.quant is FixpipeQuant.NoQuant and family(source.dtype) != family(tile.dtype):
                message = f"pops {tile.dtype}, but {source.dtype} is pushed and acc_push_epilogue.quant is no_convert"
                raise op_error(end, message, note, about(push, "note", "and pushed here"))
    return tile.dtype
