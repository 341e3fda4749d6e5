"""Joins the two ends of each cube/vector queue, and lowers them to the ops that back ends see."""

from collections import defaultdict

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import BoolAttr, ModuleOp, i32, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto import frontend_queues as frontend
from ptoas.dialects.pto import queues
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import arch_of, function_of, functions, kernel_kind
from ptoas.dialects.pto.buffers import DeclareTileOp, SetValidShapeOp
from ptoas.dialects.pto.scalars import GetSubBlockIdxOp
from ptoas.dialects.pto.sync import SyncAllOp
from ptoas.dialects.pto.target import CROSS_CORE_FLAGS, Arch, Space, memory
from ptoas.dialects.pto.types import PipeType, tile_of
from ptoas.lowering.rewriting import constant_before, insert_before, replace

Ends = list[frontend.FrontendInitializeOp]
Transfers = dict[frontend.FrontendInitializeOp, list[frontend.FrontendTransferOp]]


class LowerQueues(ModulePass):
    """Resolve reserved buffers, give each queue its cross-core flags, and lower its pushes and pops."""

    name = "pto-lower-queues"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch = arch_of(op)
        found = {f: [inner for inner in f.walk() if isinstance(inner, queues.SettingsOp)] for f in functions(op)}
        buffers = _resolve_buffers(found)
        transfers = {end: uses for ops in found.values() for end, uses in _transfers(ops).items()}
        used_flags: dict[FuncOp | None, set[int]] = defaultdict(set)
        for ends in _pair_ends(list(transfers), buffers):
            settings = {"flag_base": _take_flags(ends, used_flags), "nosplit": _is_unsplit(ends, transfers)}
            for end in ends:
                _check_slots(ctx, end, transfers[end], buffers, arch)
                queue = _lower_end(end, settings, arch)
                for transfer in transfers[end]:
                    _lower_transfer(transfer, queue)
        for value, buffer in buffers.items():
            assert isinstance(value.owner, Operation) and buffer.base is not None
            if value.first_use:
                value.replace_all_uses_with(constant_before(value.owner, buffer.base.value.data, i32))
            # The reservation itself stays, so that later passes keep clear of its bytes.
            if value.owner is not buffer:
                Rewriter.erase_op(value.owner)
        for function, ops in found.items():
            if ops and arch is Arch.A5 and kernel_kind(function) is KernelKind.Vector:
                _keep_to_first_vector_core(function)


def _resolve_buffers(found: dict[FuncOp, list[queues.SettingsOp]]) -> dict[SSAValue, frontend.ReserveBufferOp]:
    """The reservation behind each reserved or imported address."""
    reserved: dict[tuple[str, str], frontend.ReserveBufferOp] = {}
    for function, ops in found.items():
        for op in ops:
            if isinstance(op, frontend.ReserveBufferOp):
                if reserved.setdefault((function.sym_name.data, op.buffer_name.data), op) is not op:
                    raise op_error(op, f"reserves '{op.buffer_name.data}' a second time in this function")
                if op.base is None:
                    raise op_error(op, "has no address yet")
    buffers: dict[SSAValue, frontend.ReserveBufferOp] = {op.addr: op for op in reserved.values()}
    for op in (op for ops in found.values() for op in ops if isinstance(op, frontend.ImportReservedBufferOp)):
        peer, name = op.peer_func.root_reference.data, op.buffer_name.data
        if (peer, name) not in reserved:
            raise op_error(op, f"finds no pto.reserve_buffer named '{name}' in a function @{peer}")
        buffers[op.addr] = reserved[peer, name]
    return buffers


def _transfers(ops: list[queues.SettingsOp]) -> Transfers:
    """One function's queue ends, each with its pushes, pops and frees."""
    ends: dict[int, frontend.FrontendInitializeOp] = {}
    transfers: Transfers = {}
    for op in ops:
        if isinstance(op, frontend.FrontendInitializeOp):
            if ends.setdefault(op.queue_id, op) is not op:
                raise op_error(op, f"initializes the queue with id {op.queue_id} a second time")
            transfers[op] = []
        elif isinstance(op, frontend.FrontendTransferOp):
            end = ends.get(op.queue_id)
            if end is None or end.parent is None or not end.parent.is_ancestor(op):
                raise op_error(op, f"expects the queue with id {op.queue_id} to be initialized before it")
            if not end.direction & op.DIRECTION:
                raise op_error(op, f"goes against its queue's dir_mask = {end.direction.value}")
            transfers[end].append(op)
    return transfers


def _pair_ends(ends: Ends, buffers: dict[SSAValue, frontend.ReserveBufferOp]) -> list[Ends]:
    """Ends belong together if they share a reserved buffer or, lacking one, their id and direction."""
    groups: dict[frontend.FrontendInitializeOp, Ends] = defaultdict(list)
    first_with: dict[object, frontend.FrontendInitializeOp] = {}
    for end in sorted(ends, key=lambda end: end.queue_id):
        shared: list[object] = [buffers[value] for value in end.consumer_buffers() if value in buffers]
        keys = shared or [(end.queue_id, end.direction)]
        first = next((first_with[key] for key in keys if key in first_with), end)
        for other in groups[first]:
            _check_peers(end, other)
        groups[first].append(end)
        first_with.update(dict.fromkeys(keys, first))
    return list(groups.values())


def _check_peers(end: frontend.FrontendInitializeOp, other: frontend.FrontendInitializeOp) -> None:
    if function_of(end) is function_of(other):
        note = about(other, "note", "the other queue is here")
        raise op_error(end, "shares its slots with another queue of this function", note)
    if (end.direction, end.slot_size, end.slots) != (other.direction, other.slot_size, other.slots):
        note = about(other, "note", "the other end is here")
        raise op_error(end, "expects both ends of a queue to agree on dir_mask, slot_size and slot_num", note)


def _check_slots(
    ctx: Context,
    end: frontend.FrontendInitializeOp,
    transfers: list[frontend.FrontendTransferOp],
    buffers: dict[SSAValue, frontend.ReserveBufferOp],
    arch: Arch,
) -> None:
    """Each tile fits a slot, and the slots fit their buffer. Upstream checks neither, so most faults are warnings."""
    slot = end.slot_size.value.data
    for op in transfers:
        if (tile := op.operand("tile")) and (size := tile_of(tile).size_bytes) > slot:
            report(ctx, about(op, "warning", f"a tile of {size} bytes does not fit the queue's slot_size = {slot}"))
    space, value = (
        (Space.VEC, end.c2v_consumer_buf) if end.CORE is KernelKind.Vector else (Space.MAT, end.v2c_consumer_buf)
    )
    if value is None or value not in end.consumer_buffers() or (buffer := buffers.get(value)) is None:
        return
    note, needed = about(buffer, "note", "the buffer is reserved here"), end.local_slots * slot
    if buffer.space.data is not space:
        raise op_error(end, f"receives its tiles in {space}, but their buffer is in {buffer.space.data}", note)
    slots = f"{end.local_slots} slots of {slot} bytes"
    if (buffer.number("base") or 0) + needed > (capacity := memory(arch, space).capacity):
        raise op_error(end, f"has {slots}, which end past the {capacity} bytes of {space}", note)
    if needed > (size := buffer.size.value.data):
        report(ctx, about(end, "warning", f"the queue's {slots} do not fit their buffer of {size} bytes", note))


def _take_flags(ends: Ends, used: dict[FuncOp | None, set[int]]) -> Attribute:
    count = ends[0].direction.flag_count
    taken = [used[function_of(end)] for end in ends]
    for base in range(0, CROSS_CORE_FLAGS - count + 1, 2):
        if all(flags.isdisjoint(range(base, base + count)) for flags in taken):
            for flags in taken:
                flags.update(range(base, base + count))
            return queues.setting("flag_base", base)
    raise op_error(ends[0], f"does not fit: a function's queues have {CROSS_CORE_FLAGS} hardware flag ids in all")


def _is_unsplit(ends: Ends, transfers: Transfers) -> Attribute:
    claims: list[tuple[Operation, bool]] = [(end, bool(end.nosplit)) for end in ends if end.nosplit is not None]
    claims += [(op, op.number("split") == 0) for end in ends for op in transfers[end]]
    for op, unsplit in claims:
        if unsplit != claims[0][1]:
            note = about(claims[0][0], "note", f"the queue is {'split' if unsplit else 'not split'} here")
            raise op_error(op, "cannot mix split = 0 (nosplit) with other splits on one queue", note)
    return BoolAttr.from_bool(bool(claims) and claims[0][1])


def _lower_end(end: frontend.FrontendInitializeOp, settings: dict[str, Attribute], arch: Arch) -> SSAValue:
    operands = dict(zip(("local_addr", "peer_local_addr"), end.consumer_buffers(), strict=False))
    settings = settings | {"dir_mask": end.dir_mask, "slot_size": end.slot_size}
    settings["slot_num"] = queues.setting("slot_num", end.slots)
    lowered: queues.InitializePipeOp
    if arch is Arch.A5:
        lowered = queues.InitializeL2LPipeOp.make(operands, [PipeType()], settings)
    else:
        settings["local_slot_num"] = queues.setting("local_slot_num", end.local_slots)
        lowered = queues.InitializeL2G2LPipeOp.make(operands | {"gm_addr": end.gm_slot_buffer}, [PipeType()], settings)
    insert_before(end, lowered)
    Rewriter.erase_op(end)
    lowered.queue.name_hint = "queue"
    return lowered.queue


def _lower_transfer(op: frontend.FrontendTransferOp, queue: SSAValue) -> None:
    split = {"split": op.split}
    if isinstance(op, frontend.FrontendPushOp):
        replace(op, queues.TPushOp.make({"tile": op.tile, "pipe_handle": queue}, attributes=split))
    elif isinstance(op, frontend.FrontendPopOp):
        (tile,) = insert_before(op, DeclareTileOp.make({}, [op.tile.type]))
        if op.valid_row and op.valid_col:
            insert_before(
                op, SetValidShapeOp.make({"source": tile, "valid_row": op.valid_row, "valid_col": op.valid_col})
            )
        insert_before(op, queues.TPopOp.make({"tile": tile, "pipe_handle": queue}, attributes=split))
        Rewriter.replace_op(op, [], [tile])
    else:
        replace(op, queues.TFreeOp.make({"pipe_handle": queue}, attributes=split))


def _keep_to_first_vector_core(function: FuncOp) -> None:
    """On a5 an unsplit queue reaches one vector core, so the other must skip the kernel, unless the author chose."""
    ops = list(function.walk())
    unsplit = any(isinstance(op, queues.InitializePipeOp) and op.nosplit for op in ops)
    if not unsplit or any(isinstance(op, GetSubBlockIdxOp) for op in ops):
        return
    *body, end = function.body.block.ops
    for op in ops:
        is_split = isinstance(op, queues.TransferOp) and not op.initializer.nosplit
        if is_split or isinstance(op, SyncAllOp) or (op is end and end.operands):
            note = about(op, "note", "both vector cores must run this")
            raise op_error(function, "must test pto.get_subblock_idx itself around an unsplit queue", note)
    for op in body:
        function.body.block.detach_op(op)
    (core,) = insert_before(end, GetSubBlockIdxOp.make({}, [i64]))
    (is_first,) = insert_before(end, arith.CmpiOp(core, constant_before(end, 0, i64), "eq"))
    insert_before(end, scf.IfOp(is_first, [], Region(Block([*body, scf.YieldOp()]))))
