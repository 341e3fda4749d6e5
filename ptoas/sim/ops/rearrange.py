"""Vector ops that turn a tile, or join two."""

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto import rearrange
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.scattered import as_indices, load_at, require_below, store_at


@simulates(rearrange.TTransOp)
def _transpose(core: Core, op: rearrange.TTransOp) -> None:
    core.write(op.dst, core.read(op.src).T)


@simulates(rearrange.TConcatOp)
def _concatenate(core: Core, op: rearrange.TConcatOp) -> None:
    rows, start = core.tile(op.dst).valid[0], 0
    # The library has written the first source by the time it reads the second, which shows if dst overlaps that.
    for src in map(core.tile, op.inputs()):
        core.write(op.dst, core.read(src, (rows, src.valid[1])), (0, start))
        start += src.valid[1]


def _counts(core: Core, value: SSAValue, rows: int) -> Array:
    in_bytes = core.read(value, (rows, 1))
    return as_indices(in_bytes) // in_bytes.itemsize


@simulates(rearrange.TConcatIdxOp)
def _concatenate_counted(core: Core, op: rearrange.TConcatIdxOp) -> None:
    dst = core.tile(op.dst)
    rows, cols = dst.valid
    first = np.minimum(_counts(core, op.src0Idx, rows), cols)
    second = np.minimum(_counts(core, op.src1Idx, rows), cols - first)
    for name, value, counts, starts in (("src0", op.src0, first, 0 * first), ("src1", op.src1, second, first)):
        src, (row, col) = core.tile(value), np.nonzero(np.arange(cols) < counts)
        require_below(row, src.type.rows, "row", name)
        require_below(col, src.type.cols, "column", name)
        values = load_at(core, src.pointer, row * src.type.cols + col)
        store_at(core, dst.pointer, row * dst.type.cols + starts[row, 0] + col, values)
