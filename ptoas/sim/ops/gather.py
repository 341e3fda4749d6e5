"""Gathers and scatters from one vec tile to another."""

import numpy as np

from ptoas.dialects.pto import gather
from ptoas.dialects.pto.modes import CmpMode
from ptoas.dialects.pto.selection import MaskPattern
from ptoas.dialects.pto.target import BLOCK_BYTES, REPEAT_BYTES, Arch, ceil_div, round_up
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, bits_of, numpy_dtype
from ptoas.sim.handles import TileRef
from ptoas.sim.memory import RunError
from ptoas.sim.scattered import as_indices, has_clash, load_at, require_below, require_inside, store_at

_POSITION_BYTES = 4


def _picked(pattern: MaskPattern, picks_rows: bool) -> tuple[slice, slice]:
    some = slice(pattern.first, None, pattern.step)
    return (some, slice(None)) if picks_rows else (slice(None), some)


def _write_in_order(core: Core, tile: TileRef, name: str, values: Array) -> None:
    """From the tile's first element on, whatever its rows."""
    require_inside(np.array([values.size - 1]), tile, name)
    core.store(tile.pointer.region((values.size,), (1,)), values.ravel())


@simulates(gather.TGatherOp)
def _gather(core: Core, op: gather.TGatherOp) -> None:
    src, dst = core.tile(op.src), core.tile(op.dst)
    if op.indices:
        indices = as_indices(core.read(op.indices, dst.valid))
        require_inside(indices, src, "src")
        core.write(dst, load_at(core, src.pointer, indices))
    elif op.maskPattern:
        _gather_pattern(core, src, dst, op.maskPattern.data, op.picks_rows)
    else:
        _gather_positions(core, op, src, dst)


def _gather_pattern(core: Core, src: TileRef, dst: TileRef, pattern: MaskPattern, picks_rows: bool) -> None:
    values = core.read(src)[_picked(pattern, picks_rows)].view(numpy_dtype(dst.type.dtype))
    if picks_rows:
        core.write(dst, values)
        return
    rows, cols = values.shape
    if rows > 1 and 0 < cols != dst.type.cols:
        core.launch.warn(core.op, f"writes rows of {cols} elements end to end, but dst's rows have {dst.type.cols}")
    _write_in_order(core, dst, "dst", values)


def _gather_positions(core: Core, op: gather.TGatherOp, src: TileRef, dst: TileRef) -> None:
    assert op.cdst
    matches, (rows, cols) = _matches(core, op, src), src.valid
    # a5 counts positions on through the whole of a row's last register, and gives each row's count in bytes.
    is_a5 = core.arch is Arch.A5
    pitch = round_up(cols, REPEAT_BYTES // _POSITION_BYTES) if is_a5 else src.type.cols
    row, col = np.nonzero(matches)
    place = (matches.cumsum(axis=1) - 1)[row, col]
    require_below(row, dst.type.rows, "row", "dst")
    require_below(place, dst.type.cols, "column", "dst")
    positions = (op.offset.value.data if op.offset else 0) + row * pitch + col
    store_at(core, dst.pointer, row * dst.type.cols + place, positions.astype(np.int32))
    counts = np.bincount(row, minlength=rows) * (_POSITION_BYTES if is_a5 else 1)
    _write_in_order(core, core.tile(op.cdst), "cdst", counts.astype(np.int32))


def _matches(core: Core, op: gather.TGatherOp, src: TileRef) -> Array:
    assert op.kValue
    values, held = core.read(src), core[op.kValue]
    if not isinstance(held, TileRef):
        bounds = np.asarray(held)
    else:
        require_inside(row := np.arange(len(values))[:, None], held, "kValue")
        bounds = load_at(core, held.pointer, row)
        if core.arch is Arch.A3:
            bounds = bounds.astype(values.dtype)
        elif values.dtype != np.float16:
            # a5 rounds an f32 to an integer, and compares integers as unsigned.
            values = as_indices(np.rint(values).astype(np.int32) if values.dtype == np.float32 else values)
            bounds = as_indices(bounds)
    matches: Array = values > bounds if op.comparison is CmpMode.GT else values == bounds
    return matches


@simulates(gather.TGatherBOp)
def _gather_blocks(core: Core, op: gather.TGatherBOp) -> None:
    src, dst, table = core.tile(op.src), core.tile(op.dst), core.tile(op.offsets)
    rows, width = dst.valid[0], dst.valid[1] * dst.type.element_bytes
    block, inside = np.divmod(np.arange(width), BLOCK_BYTES)
    # The library reads the offsets as 32-bit integers, whatever the type of their tile.
    pitch = table.type.byte_strides[0] // table.type.element_bytes
    places = np.arange(rows)[:, None] * pitch + np.arange(ceil_div(width, BLOCK_BYTES))
    require_below(places, table.type.size_bytes // 4, "offset", "offsets")
    offsets = as_indices(load_at(core, table.pointer._replace(dtype="ui32"), places))
    if (offsets % BLOCK_BYTES).any():
        core.launch.warn(op, f"has an offset that is no multiple of {BLOCK_BYTES} bytes")
    require_below(wanted := offsets[:, block] + inside, src.type.size_bytes, "byte", "src")
    found = np.ascontiguousarray(load_at(core, src.pointer._replace(dtype="ui8"), wanted))
    core.write(dst, found.view(numpy_dtype(dst.type.dtype)))


@simulates(gather.TScatterOp)
def _scatter(core: Core, op: gather.TScatterOp) -> None:
    dst = core.tile(op.dst)
    if op.indexes:
        indices = as_indices(core.read(op.indexes))
        values = core.read(op.src, core.tile(op.indexes).valid)
        require_inside(indices, dst, "dst")
        if core.arch is Arch.A5 and has_clash(indices, values):
            core.launch.warn(op, "sends different values to one element; a5 may keep any of them")
        core.write(dst, np.zeros(dst.type.shape, values.dtype))
        store_at(core, dst.pointer, indices, values)
        return
    assert op.maskPattern
    values, pattern = core.read(op.src), op.maskPattern.data
    if pattern is MaskPattern.P1111:
        core.write(dst, values)
        return
    spread = np.zeros(dst.type.shape, values.dtype)
    places, (rows, cols) = bits_of(spread)[_picked(pattern, op.picks_rows)], values.shape
    if values.size and (rows > places.shape[0] or cols > places.shape[1]):
        raise RunError(f"goes out of bounds: {rows}x{cols} elements do not fit in dst when spread by {pattern}")
    if values.size:
        places[:rows, :cols] = bits_of(values)
    core.write(dst, spread)
