"""Gathers from, and scatters to, a table in global memory."""

from math import prod

import numpy as np

from ptoas.dialects.pto import tables
from ptoas.dialects.pto.tables import Coalesce, GatherOOB, ScatterAtomicOp, ScatterConflict, ScatterOOB
from ptoas.dialects.pto.target import Arch, Space
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, numpy_dtype
from ptoas.sim.handles import Pair, TileRef, View
from ptoas.sim.memory import RunError
from ptoas.sim.scattered import as_indices, has_clash, load_at, require_below, require_inside, store_at

_TableOp = tables.MGatherOp | tables.MScatterOp

_ATOMICS: dict[ScatterAtomicOp, np.ufunc] = {
    ScatterAtomicOp.Add: np.add,
    ScatterAtomicOp.Max: np.maximum,
    ScatterAtomicOp.Min: np.minimum,
}


def _row_stride(view: View) -> int:
    return view.strides[-2] if len(view.shape) > 1 else view.shape[0]


def _indices(core: Core, op: _TableOp, shape: Pair) -> Array:
    """One for each element, or a column with one for each row. Those of rows lie end to end, whatever idx's shape."""
    idx, rows = core[op.idx], np.arange(shape[0])[:, None]
    if isinstance(idx, TileRef):
        if op.mode is Coalesce.Elem:
            return as_indices(core.read(idx, shape))
        require_inside(rows, idx, "idx")
        return as_indices(load_at(core, idx.pointer, rows))
    if op.mode is Coalesce.Row:
        require_below(rows, prod(idx.shape), "element", "idx")
        return as_indices(load_at(core, idx.pointer, rows))
    require_below(rows, prod(idx.shape[:-1]), "row", "idx")
    require_below(np.arange(shape[1]), idx.shape[-1], "column", "idx")
    return as_indices(core.load(idx.pointer.region(shape, (_row_stride(idx), 1)), idx.pointer.dtype))


def _places(core: Core, op: _TableOp, shape: Pair, policy: GatherOOB | ScatterOOB) -> tuple[Array, Array]:
    """Which of a tile's valid elements move, and how many elements into the table each of those lies."""
    if 0 in shape:
        return np.zeros(shape, bool), np.zeros(0, np.int64)
    table, indices = core.view(op.mem), _indices(core, op, shape)
    is_undefined = policy in (GatherOOB.Undefined, ScatterOOB.Undefined)
    if op.mode is Coalesce.Elem:
        noun, count, stride, columns = "element", prod(table.shape), 1, np.zeros(shape[1], np.int64)
    else:
        noun, count, stride, columns = "row", prod(table.shape[:-1]), _row_stride(table), np.arange(shape[1])
        require_below(columns, table.shape[-1], "column", "the table")
        if core.arch is Arch.A5 and op.data.space is Space.VEC:
            if stride != shape[1] and count > 1:
                apart = f"{shape[1]} elements apart, as a5's library does, but they are {stride} apart"
                core.launch.warn(op, f"takes the table's rows to be {apart}")
            stride = shape[1]
            count = count if is_undefined else prod(table.shape[-2:-1])
    if is_undefined:
        require_below(indices, count, noun, "the table")
    elif policy not in (GatherOOB.Zero, ScatterOOB.Skip):
        if not count:
            raise RunError(f"goes out of bounds: the table has no {noun} to {policy} an index to")
        indices = indices % count if policy in (GatherOOB.Wrap, ScatterOOB.Wrap) else np.minimum(indices, count - 1)
    moves = np.broadcast_to(indices < count, shape)
    return moves, (indices * stride + columns)[moves]


@simulates(tables.MGatherOp)
def _gather(core: Core, op: tables.MGatherOp) -> None:
    dst, policy = core.tile(op.dst), op.gatherOob.data
    moves, places = _places(core, op, dst.valid, policy)
    clears_all = op.scratch or (dst.type.space is Space.MAT and policy is GatherOOB.Zero)
    values = np.zeros(dst.type.shape if clears_all else dst.valid, numpy_dtype(dst.type.dtype))
    values[np.nonzero(moves)] = load_at(core, core.view(op.mem).pointer, places)
    if op.scratch is None:
        core.write(dst, values)
        return
    scratch, flat = core.view(op.scratch), ((values.size,), (1,))
    require_below(np.array([values.size - 1]), prod(scratch.shape), "element", "scratch")
    boxes = values.reshape(dst.type.rows, -1, dst.type.box[1]).swapaxes(0, 1)
    core.store(scratch.pointer.region(*flat), boxes.ravel())
    core.store(dst.pointer.region(*flat), core.load(scratch.pointer.region(*flat), dst.type.dtype))


@simulates(tables.MScatterOp)
def _scatter(core: Core, op: tables.MScatterOp) -> None:
    table = core.view(op.mem).pointer
    moves, places = _places(core, op, core.tile(op.src).valid, op.scatterOob.data)
    values = core.read(op.src)[moves]
    if combine := _ATOMICS.get(op.scatterAtomicOp.data):
        places, group = np.unique(places, return_inverse=True)
        combine.at(totals := load_at(core, table, places), group, values)
        values = totals
    elif core.arch is Arch.A5 and not _keeps_last(op) and has_clash(places, values):
        core.launch.warn(op, "sends different values to one element; a5 may keep any, unless scatterConflict is last")
    store_at(core, table, places, values)


def _keeps_last(op: tables.MScatterOp) -> bool:
    return op.scatterConflict is not None and op.scatterConflict.data is ScatterConflict.Last
