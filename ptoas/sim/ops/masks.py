"""Comparisons and selections. Each row of a mask holds the bits of one row, from the lowest bit of its first byte."""

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto import masks
from ptoas.dialects.pto.modes import CmpMode
from ptoas.dialects.pto.target import REPEAT_BYTES, Arch, ceil_div, round_up
from ptoas.sim import lanes
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.handles import Pair, TileRef
from ptoas.sim.memory import RunError
from ptoas.sim.ops.elementwise import destination, read_source

_LEAST_STORED_BITS_ON_A5 = 128


def _mask_bytes(core: Core, mask: SSAValue, shape: Pair) -> TileRef:
    """The mask as a tile of bytes. Its valid region holds the bits for `shape` elements."""
    tile, (rows, cols) = core.tile(mask), shape
    if not tile.type.is_row_major:
        raise RunError("is supported with a row_major mask only")
    as_bytes = tile.type._replace(dtype="ui8", cols=tile.type.cols * tile.type.element_bytes)
    if rows > as_bytes.rows or cols > 8 * as_bytes.cols:
        room = f"{as_bytes.rows}x{8 * as_bytes.cols}"
        raise RunError(f"goes out of bounds: {rows}x{cols} elements need a bit each, and the mask has {room} bits")
    return TileRef(as_bytes, tile.memory, tile.address, (rows, ceil_div(cols, 8)))


def _compare_on_a3(mode: CmpMode, lhs: Array, rhs: Array) -> Array:
    """It can test 32-bit integers only for equality, and takes the bits of 16-bit ones for f16."""
    if lanes.is_integral(lhs) and lhs.itemsize == 2:
        lhs, rhs = lhs.view(np.float16), rhs.view(np.float16)
    return lanes.compare(CmpMode.EQ if lanes.is_integral(lhs) and mode is not CmpMode.NE else mode, lhs, rhs)


@simulates(masks.CompareOp)
def _compare(core: Core, op: masks.CompareOp) -> None:
    first = core.tile(op.inputs()[0])
    if 0 in first.valid:
        return
    (rows, cols), mask = first.valid, _mask_bytes(core, op.outputs()[0], first.valid)
    sources = (read_source(core, value, first.valid, first.type.dtype) for value in op.inputs())
    holds = (_compare_on_a3 if core.arch is Arch.A3 else lanes.compare)(op.cmpMode.data, *sources)
    # The library stores the bits of whole repeats.
    at_once = max(REPEAT_BYTES // first.type.element_bytes, _LEAST_STORED_BITS_ON_A5 * (core.arch is Arch.A5))
    keeps_rows = core.launch.behaviour.tcmps_keeps_rows or not isinstance(op, masks.TCmpSOp)
    if not keeps_rows and first.type.element_bytes == 4:  # Narrower elements still start each row on a new repeat.
        holds = holds.reshape(1, rows * cols)
    bits = np.zeros((len(holds), round_up(holds.shape[1], at_once)), np.bool_)
    bits[:, : holds.shape[1]] = holds
    packed = np.packbits(bits, axis=1, bitorder="little")
    if keeps_rows:
        core.write(mask, packed[:, : mask.type.cols])
    else:
        core.store(mask.pointer.region((packed.size,), (1,)), packed.ravel())


@simulates(masks.SelectOp)
def _select(core: Core, op: masks.SelectOp) -> None:
    dst = destination(core, op)
    if 0 in dst.valid:
        return
    mask, *choices = (getattr(op, name) for name in op.INS if name not in op.SCRATCH)
    bits = np.unpackbits(core.read(_mask_bytes(core, mask, dst.valid)), axis=1, count=dst.valid[1], bitorder="little")
    if_set, if_clear = (read_source(core, value, dst.valid, dst.type.dtype) for value in choices)
    core.write(dst, np.where(bits, if_set, if_clear))
