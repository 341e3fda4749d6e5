"""Ops that declare tiles, see one as another, or change its address or its valid shape."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ptoas.dialects.pto import allocations, buffers
from ptoas.dialects.pto.target import Space, alignment
from ptoas.dialects.pto.tile import SCALE_FRACTAL, Tile, shape_text
from ptoas.dialects.pto.types import tile_of
from ptoas.sim.core import Core, simulates
from ptoas.sim.handles import Pair, Pointer, TileRef
from ptoas.sim.memory import OnChipMemory, RunError


def _valid_shape(core: Core, tile: Tile, given: Sequence[SSAValue | None]) -> Pair:
    """A valid size that the type leaves open and no operand gives is the whole size."""
    rows, cols = (
        typed if typed is not None else whole if value is None else core.integer(value)
        for typed, value, whole in zip(tile.valid_shape, given, tile.shape, strict=True)
    )
    if rows < 0 or cols < 0:
        raise RunError(f"gives the tile a negative valid size: {rows}x{cols}")
    if rows > tile.rows or cols > tile.cols:
        raise RunError(f"gives a {shape_text(tile.shape)} tile the valid shape {rows}x{cols}, which is out of bounds")
    return rows, cols


class ScaleMemories(dict[Space, OnChipMemory]):
    """The MX scales of left and those of right each have a memory of their own, apart from the fixpipe's."""

    def __init__(self, core: Core) -> None:
        size = core.memory(Space.SCALING).data.size
        super().__init__(
            {side: OnChipMemory(Space.SCALING, size, core.launch.junk) for side in (Space.LEFT, Space.RIGHT)}
        )
        for side, memory in self.items():
            memory.name = f"{side} {memory.name}"


def _memory(core: Core, tile: Tile) -> OnChipMemory:
    if tile.space is Space.SCALING and tile.fractal == SCALE_FRACTAL:
        return core.part(ScaleMemories)[Space.LEFT if tile.is_row_major else Space.RIGHT]
    return core.memory(tile.space)


def _declared(
    core: Core, result: SSAValue, address: int | None, valid: Sequence[SSAValue | None] = (None, None)
) -> TileRef:
    tile = tile_of(result)
    return TileRef(tile, _memory(core, tile), address, _valid_shape(core, tile, valid))


def _address(core: Core, tile: Tile, address: SSAValue | None) -> int:
    if address is None:
        raise RunError("has no address")
    if (start := core.integer(address)) % alignment(tile.space):
        core.launch.warn(core.op, f"has the address {start}, which is no multiple of {alignment(tile.space)}")
    return start


@simulates(allocations.AllocOp)
def _allocate(core: Core, op: allocations.AllocOp) -> TileRef:
    """A multi-buffer is held as its first slot."""
    tile, address, valid = core.once(op, _asked_for)
    return TileRef(tile, _memory(core, tile), _address(core, tile, address), _valid_shape(core, tile, valid))


def _asked_for(op: allocations.AllocOp) -> tuple[Tile, SSAValue | None, Sequence[SSAValue | None]]:
    return op.tile, op.addr, (op.valid_row, op.valid_col)


@simulates(allocations.MultiTileGetOp)
def _slot(core: Core, op: allocations.MultiTileGetOp) -> TileRef:
    first, slot = core.tile(op.source), core.integer(op.slot)
    if not 0 <= slot < op.allocation.slots:
        raise RunError(f"goes out of bounds: slot {slot} of {op.allocation.slots}")
    return TileRef(first.type, first.memory, first.start + slot * allocations.slot_stride(first.type), first.valid)


@simulates(allocations.DeclareTileOp)
def _declare(core: Core, op: allocations.DeclareTileOp) -> TileRef:
    return _declared(core, op.result, None)


@simulates(allocations.TAssignOp)
def _assign(core: Core, op: allocations.TAssignOp) -> TileRef:
    tile = core.tile(op.tile)
    tile.address = _address(core, tile.type, op.addr)
    return tile


@simulates(buffers.SubViewOp)
def _subview(core: Core, op: buffers.SubViewOp) -> TileRef:
    parent, (row, col) = core.tile(op.source), core.get_values(op.offsets)
    row_stride, col_stride = parent.type.byte_strides
    window = _declared(
        core, op.result, parent.start + row * row_stride + col * col_stride, (op.valid_row, op.valid_col)
    )
    room = tile_of(op.source).shape
    if all(window.valid) and not (0 <= row <= room[0] - window.valid[0] and 0 <= col <= room[1] - window.valid[1]):
        where = f"from row {row}, column {col} of a {shape_text(room)} tile"
        raise RunError(f"goes out of bounds: {shape_text(window.valid)} valid elements {where}")
    window.type = parent.type.storage_of(window.type)
    return window


@simulates(buffers.TReshapeOp)
def _reshape(core: Core, op: buffers.TReshapeOp) -> TileRef:
    source = core.tile(op.src)
    reshaped = _declared(core, op.result, source.start)
    reshaped.memory = source.memory
    return reshaped


@simulates(buffers.BitcastOp)
def _bitcast(core: Core, op: buffers.BitcastOp) -> TileRef:
    source = core.tile(op.src)
    return TileRef(tile_of(op.result), source.memory, source.start, source.valid)


@simulates(buffers.TileBufAddrOp)
def _pointer(core: Core, op: buffers.TileBufAddrOp) -> Pointer:
    return core.tile(op.src).pointer


@simulates(buffers.SetValidShapeOp)
def _set_valid_shape(core: Core, op: buffers.SetValidShapeOp) -> None:
    core.tile(op.source).valid = _valid_shape(core, tile_of(op.source), (op.valid_row, op.valid_col))


@simulates(buffers.GetValidShapeOp)
def _get_valid_shape(core: Core, op: buffers.GetValidShapeOp) -> Pair:
    return core.tile(op.source).valid


@simulates(buffers.ValidSizeOp)
def _get_valid_size(core: Core, op: buffers.ValidSizeOp) -> int:
    return core.tile(op.src).valid[op.AXIS]
