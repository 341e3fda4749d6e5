"""Ops that spread one element over each row, each column or the whole of dst's valid region."""

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto import expand
from ptoas.dialects.pto.dps import VectorOp
from ptoas.dialects.pto.target import BLOCK_BYTES, Space
from ptoas.dialects.pto.tile import shape_text
from ptoas.sim import lanes
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, bits_of
from ptoas.sim.handles import Pair, TileRef
from ptoas.sim.memory import RunError
from ptoas.sim.ops.elementwise import apply, destination, read_source

_FUNCTIONS: dict[type[VectorOp], lanes.Function] = {
    **dict.fromkeys((expand.TRowExpandAddOp, expand.TColExpandAddOp), lanes.add),
    **dict.fromkeys((expand.TRowExpandSubOp, expand.TColExpandSubOp), lanes.subtract),
    **dict.fromkeys((expand.TRowExpandMulOp, expand.TColExpandMulOp), lanes.multiply),
    **dict.fromkeys((expand.TRowExpandDivOp, expand.TColExpandDivOp), lanes.divide),
    **dict.fromkeys((expand.TRowExpandMaxOp, expand.TColExpandMaxOp), lanes.maximum),
    **dict.fromkeys((expand.TRowExpandMinOp, expand.TColExpandMinOp), lanes.minimum),
    **dict.fromkeys((expand.TRowExpandExpdifOp, expand.TColExpandExpdifOp), lanes.exp_of_difference),
}


@simulates(expand.TExpandsOp)
def _fill(core: Core, op: expand.TExpandsOp) -> None:
    dst = core.tile(op.dst)
    shape = dst.type.shape if dst.type.space is Space.MAT else dst.valid
    core.write(dst, np.broadcast_to(read_source(core, op.scalar, shape, dst.type.dtype), shape))


def _first_column(core: Core, source: SSAValue | TileRef, shape: Pair) -> Array:
    return core.read(source, (shape[0], min(shape[1], 1)))


def _first_row(core: Core, source: SSAValue, shape: Pair) -> Array:
    return core.read(source, (min(shape[0], 1), shape[1]))


@simulates(expand.TRowExpandOp, expand.TColExpandOp)
def _spread(core: Core, op: VectorOp) -> None:
    dst = destination(core, op)
    read = _first_column if isinstance(op, expand.TRowExpandOp) else _first_row
    core.write(dst, np.broadcast_to(read(core, op.inputs()[0], dst.valid), dst.valid))


@simulates(expand.ColExpandOp)
def _combine_columns(core: Core, op: expand.ColExpandOp) -> None:
    shape = core.tile(op.dst).valid
    core.write(op.dst, apply(core, _FUNCTIONS[type(op)], core.read(op.src0, shape), _first_row(core, op.src1, shape)))


_LIBRARY_REPEATS_BLOCKS = (
    "takes the first element of each row of its per-row source, as the language defines it, but the C++ library "
    f"repeats the row's {BLOCK_BYTES} bytes, and gives another result here; --pto-backend=emitc simulates that"
)


def _per_row(core: Core, source: TileRef, shape: Pair) -> Array:
    behaviour = core.launch.behaviour
    if not (source.type.is_row_major and (behaviour.repeats_row_blocks or behaviour.warns_of_row_blocks)):
        return _first_column(core, source, shape)
    repeated = _repeated_blocks(core, source, shape)
    if behaviour.repeats_row_blocks:
        return repeated
    if (bits_of(column := _first_column(core, source, shape)) != bits_of(repeated)).any():
        core.launch.warn(core.op, _LIBRARY_REPEATS_BLOCKS)
    return column


def _repeated_blocks(core: Core, source: TileRef, shape: Pair) -> Array:
    (rows, cols), block = shape, BLOCK_BYTES // source.type.element_bytes
    if rows > source.type.rows * source.type.cols // block:
        raise RunError(f"goes out of bounds: {rows} blocks of a {shape_text(source.type.shape)} tile")
    if rows > 1 and source.type.cols != block:
        core.launch.warn(core.op, f"takes its per-row source's rows to be {BLOCK_BYTES} bytes apart, but they are not")
    blocks = core.load(source.pointer.region((rows, min(block, cols)), (block, 1)), source.type.dtype)
    return blocks[:, np.arange(cols) % block]


@simulates(expand.RowExpandOp)
def _combine_rows(core: Core, op: expand.RowExpandOp) -> None:
    src0, src1, shape = core.tile(op.src0), core.tile(op.src1), core.tile(op.dst).valid
    if 0 in shape:
        return
    is_full = [source.type.is_row_major and source.valid == shape for source in (src0, src1)]
    if not any(is_full):
        core.launch.warn(
            op, f"has no row_major source with dst's valid shape, {shape_text(shape)}; src0 is taken for it"
        )
    if is_full == [False, True]:
        sources = _per_row(core, src0, shape), core.read(src1, shape)
    else:
        sources = core.read(src0, shape), _per_row(core, src1, shape)
    core.write(op.dst, apply(core, _FUNCTIONS[type(op)], *sources))
