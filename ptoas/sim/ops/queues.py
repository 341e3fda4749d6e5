"""Queues between a cube core and its vector cores. Their entries are real bytes in the real slots."""

from math import prod

import numpy as np

from ptoas.dialects.pto import queues
from ptoas.dialects.pto.attributes import CompactMode, KernelKind, Layout, ReluPreMode
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.queue_ends import Direction
from ptoas.dialects.pto.queue_epilogues import FixpipeLayout, FixpipeQuant
from ptoas.dialects.pto.queue_scales import SetQuantOp, SetQuantScalarOp
from ptoas.dialects.pto.queue_transfers import TileSplitAxis
from ptoas.dialects.pto.scale_words import IS_SIGNED
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import array_of
from ptoas.sim.copies import load_tile, require_whole_bytes, store_tile
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.fixpipe import check_product_rows, convert_accumulator, scale_words
from ptoas.sim.handles import Pointer, TileRef, View
from ptoas.sim.memory import RunError
from ptoas.sim.queue_ends import OpenEnds, QueueEnd

_BY_COLUMNS = (TileSplitAxis.TILE_LEFT_RIGHT, TileSplitAxis.TILE_LEFT_RIGHT_ODD)


class _Entry(View):
    """A view that a queue points at one slot after another. Every name for it sees that."""

    slot: Pointer | None = None

    @property
    def pointer(self) -> Pointer:
        if self.slot is None:
            raise RunError("uses an entry that has no slot yet")
        return self.slot


@simulates(ReserveBufferOp)
def _reserve(core: Core, op: ReserveBufferOp) -> int:
    if (base := op.number("base")) is None:
        raise RunError("has no address")
    return base


@simulates(SetQuantOp)
def _set_scale(core: Core, op: SetQuantOp) -> None:
    """It is the push that reads the scale."""


@simulates(queues.InitializePipeOp)
def _open(core: Core, op: queues.InitializePipeOp) -> QueueEnd:
    if core.id.kind is None:
        raise RunError("must be in a cube or a vector function or section, to say which end of the queue it is")
    ring = core[op.ring] if op.ring else None
    if isinstance(ring, int):
        raise RunError("has a number as its ring, which the simulator does not support; pass the pointer")
    if ring is None and core.arch is Arch.A3:
        raise RunError("has no ring in gm, which every queue needs on a2 and a3")
    bases = {space: core.integer(base) for space, base in op.consumer_bases().items()}
    end = QueueEnd(op, core.id.kind, ring.pointer if isinstance(ring, View) else ring, bases)
    core.part(OpenEnds).add(core, end)
    return end


@simulates(queues.DeclareGlobalOp)
def _declare_entry(core: Core, op: queues.DeclareGlobalOp) -> View:
    """An entry has the strides that the op gives, or those of its queue's slots, or else no gaps."""
    if slots := op.slot_views:
        try:
            slot = core.view(slots[0])
        except KeyError:
            raise RunError("must come after the view that describes its queue's slots") from None
        shape = tuple(
            whole if size is None else size for size, whole in zip(array_of(op.entry).shape, slot.shape, strict=True)
        )
        strides = slot.strides
    else:
        shape, strides = op.own_layout()
    nowhere = Pointer(core.memory(Space.VEC), 0, array_of(op.entry).dtype)
    return _Entry(nowhere, shape, strides, core.launch.layouts[op.entry])


def _subblock(core: Core, op: queues.HandleOp) -> int:
    """Which half of a split slot is this core's."""
    given = op.operand("aiv_subblockid")
    half = core.integer(given) if given else core.id.subblock
    if half not in (0, 1):
        raise RunError(f"has aiv_subblockid = {half}, but a block has only the vector cores 0 and 1")
    return half if op.axis and core.id.kind is KernelKind.Vector else 0


def _in_ring(end: QueueEnd, slot: int, dtype: str) -> Pointer:
    assert end.ring
    return Pointer(end.ring.memory, end.ring.offset + slot * end.op.slot_size.value.data, dtype)


def _point(core: Core, op: queues.HandleOp, end: QueueEnd, slot: int) -> None:
    assert op.carried_view
    if not isinstance(entry := core.view(op.carried_view), _Entry):
        raise RunError("moves a view that has an address; the simulator needs one from pto.declare_global")
    half = entry.shape[-1] if op.axis in _BY_COLUMNS else prod(entry.shape[-2:])
    entry.slot = _in_ring(end, slot, array_of(op.carried_view).dtype).moved(_subblock(core, op) * half)


def _ring_view(core: Core, op: queues.HandleOp, way: Direction, slot: int, tile: TileRef, dtype: str) -> View:
    """A slot holds the valid elements of the cube's tile, row after row. A vector core works its half out from its own.

    A queue with both ways has a second ring, for the way to the cube core, after the first.
    """
    end: QueueEnd = core[op.initializer.queue]
    start, (rows, cols) = _in_ring(end, slot + end.op.slots * end.op.is_second(way), dtype), tile.valid
    half, pitch = _subblock(core, op), cols
    # Of an odd number, the first vector core has one more.
    if op.axis not in _BY_COLUMNS:
        start = start.moved(half * (rows + op.is_odd) * cols)
    elif core.id.kind is KernelKind.Vector:
        start, pitch = start.moved(half * (cols + op.is_odd)), 2 * cols + op.is_odd * (2 * half - 1)
    return View(start, (rows, cols), (pitch, 1), Layout.ND)


def _in_slot(core: Core, end: QueueEnd, slot: int, tile: Tile, subblock: int = 0) -> TileRef:
    """A tile in the memory of the consumer."""
    consumer = core.launch.partner(core, KernelKind.owning(tile.space), subblock)
    address = end.base(tile.space) + slot * end.op.slot_size.value.data
    return TileRef(tile, consumer.memory(tile.space), address, tile.shape)


@simulates(queues.TAllocOp)
def _allocate(core: Core, op: queues.TAllocOp) -> None:
    end: QueueEnd = core[op.pipe_handle]
    _point(core, op, end, end.claim(core))


@simulates(queues.TPushOp)
def _push(core: Core, op: queues.TPushOp) -> None:
    end: QueueEnd = core[op.pipe_handle]
    if op.carried_tile:
        tile, slot = core.tile(op.tile), end.claim(core)
        if tile.type.space is not (source := Space.ACC if end.outward is Direction.DIR_C2V else Space.VEC):
            raise RunError(f"pushes a tile in {tile.type.space}, but the library takes this queue's from {source}")
        if source is Space.ACC:
            _push_accumulator(core, op, end, slot, tile)
        elif end.ring:
            store_tile(core, tile, _ring_view(core, op, end.outward, slot, tile, tile.type.dtype))
        else:
            _push_to_mat(core, op, end, slot, tile)
    end.publish(core)


def _push_accumulator(core: Core, op: queues.TPushOp, end: QueueEnd, slot: int, tile: TileRef) -> None:
    values, dtype = _after_epilogue(core, op, tile)
    layout = end.op.epilogue.layout if end.op.epilogue else FixpipeLayout.NZ2ND
    goes_by_valid = not end.ring and tile.type.valid_rows is None and layout is not FixpipeLayout.NZ2NZ
    check_product_rows(core, tile, is_compact=goes_by_valid)
    if end.ring:
        if layout is not FixpipeLayout.NZ2ND:
            raise RunError(f"has layout = {layout}, but the library pops only rows from a ring in gm")
        store_tile(core, tile, _ring_view(core, op, end.outward, slot, tile, dtype), values=values)
        return
    rows, cols = tile.type.shape
    if op.axis:
        rows, cols = (rows, cols // 2) if op.axis in _BY_COLUMNS else (rows // 2, cols)
    half = Tile(Space.VEC, dtype, rows, cols, None, None, *layout.delivers)
    for subblock, part in enumerate(np.array_split(values, 1 + bool(op.axis), axis=int(op.axis in _BY_COLUMNS))):
        core.write(_in_slot(core, end, slot, half, subblock), part)


def _after_epilogue(core: Core, op: queues.TPushOp, tile: TileRef) -> tuple[Array, str]:
    values, epilogue = core.read(tile), op.initializer.epilogue
    if epilogue is None:
        return values, tile.type.dtype
    dtype, words = op.initializer.popped_dtype or epilogue.conversion.results[0], None
    if epilogue.quant is FixpipeQuant.NoQuant:
        dtype = tile.type.dtype
    if isinstance(setter := op.scale_setter(), SetQuantScalarOp):
        # The library widens the factor's bits with their sign.
        word = int(np.float32(core[setter.scale]).view(np.int32)) & ~IS_SIGNED.unit
        words = scale_words(core, word | IS_SIGNED.unit * (dtype == "si8"), tile.valid[1])
    elif setter:
        words = scale_words(core, core.tile(setter.operands[0]), tile.valid[1])
    has_relu = epilogue.relu is ReluPreMode.NormalRelu
    return convert_accumulator(values, tile.type.dtype, dtype, words, relu=has_relu), dtype


def _push_to_mat(core: Core, op: queues.TPushOp, end: QueueEnd, slot: int, tile: TileRef) -> None:
    """The bytes keep the layout that they have in vec."""
    (rows, cols), half = tile.type.shape, _subblock(core, op)
    if op.axis:
        rows, cols = (rows, 2 * cols) if op.axis in _BY_COLUMNS else (2 * rows, cols)
    whole = tile.type._replace(space=Space.MAT, rows=rows, cols=cols, compact=CompactMode.Null)
    require_whole_bytes(whole)
    corner = (0, half * tile.valid[1]) if op.axis in _BY_COLUMNS else (half * tile.valid[0], 0)
    core.write(_in_slot(core, end, slot, whole), core.read(tile), corner)


def _signalling_pipe(core: Core, op: queues.HandleOp) -> Pipe:
    """A function with no kind of its own declares the pipes of both ways, of which this core has one."""
    pipes = [phase.pipe for phase in core.launch.phases(op)] or [Pipe.S]
    return Pipe.MTE1 if core.id.kind is KernelKind.Cube and Pipe.MTE1 in pipes else pipes[0]


@simulates(queues.TPopOp)
def _pop(core: Core, op: queues.TPopOp) -> None:
    end: QueueEnd = core[op.pipe_handle]
    count = end.receive(core, _signalling_pipe(core, op))
    slot, slot_size = count % end.op.slots, end.op.slot_size.value.data
    if op.carried_view:
        _point(core, op, end, slot)
        end.held.append(None)
        return
    tile = core.tile(op.tile)
    if tile.type.space is not end.inward.consumer_space:
        raise RunError(f"pops into {tile.type.space}, where the queue has no slots for this core")
    base = end.base(tile.type.space)
    if end.ring:
        pitch = slot_size if core.arch is Arch.A3 else tile.type.size_bytes
        tile.address = base + count % end.op.local_slots * pitch
        load_tile(core, _ring_view(core, op, end.inward, slot, tile, tile.type.dtype), tile)
        end.release(core, Pipe.MTE2)
    else:
        tile.address = base + slot * slot_size
        end.held.append(tile.seen_as(tile.type))


@simulates(queues.TFreeOp)
def _free(core: Core, op: queues.TFreeOp) -> None:
    """A tile that came through a ring gave its slot back when it was popped."""
    end: QueueEnd = core[op.pipe_handle]
    if end.ring and not op.carried_view:
        return
    if not end.held:
        raise RunError("frees a slot, but none has been popped and not freed")
    if tile := end.held.popleft():
        # The producer may overwrite the slot at any time from now on.
        tile.spoil(tile.type.shape)
    end.release(core, _signalling_pipe(core, op))
