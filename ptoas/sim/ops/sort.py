"""Vector ops that sort. A record is 8 bytes: a value in the first, and its index in the last four."""

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto import sort
from ptoas.dialects.pto.sort import MERGED_RUNS, RECORD_BYTES, SORT_BLOCK
from ptoas.dialects.pto.target import round_up
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, bits_of
from ptoas.sim.memory import RunError
from ptoas.sim.ranks import merge_ranks, sort_ranks


@simulates(sort.TSort32Op)
def _sort(core: Core, op: sort.TSort32Op) -> None:
    (rows, room), cols = core.tile(op.dst).valid, core.tile(op.src).valid[1]
    if not op.tmp:
        cols -= cols % SORT_BLOCK
    if not rows * cols:
        return
    values = core.read(op.src, (rows, cols))
    indices = core.read(op.idx, (1 if core.tile(op.idx).valid[0] == 1 else rows, cols))
    padding = (0, 0), (0, round_up(cols, SORT_BLOCK) - cols)
    records = bits_of(np.pad(values, padding, constant_values=-np.inf)).astype(np.uint64)
    records |= np.pad(bits_of(indices), padding).astype(np.uint64) << 32
    ranks = np.pad(sort_ranks(values), padding, constant_values=np.iinfo(np.int64).max)
    order = ranks.reshape(-1, SORT_BLOCK).argsort(kind="stable")
    ordered = np.take_along_axis(records.reshape(-1, SORT_BLOCK), order, axis=1).reshape(rows, -1).view(values.dtype)
    # The padding of a short last run shows only where dst is valid.
    core.write(op.dst, ordered[:, : max(room, cols * RECORD_BYTES // values.itemsize)])


def _records(core: Core, src: SSAValue, count: int) -> Array:
    """One to a row."""
    width = RECORD_BYTES // core.tile(src).type.element_bytes
    return core.read(src, (1, count * width)).reshape(count, width)


def _record_count(core: Core, src: SSAValue) -> int:
    tile = core.tile(src)
    return tile.valid[1] * tile.type.element_bytes // RECORD_BYTES


@simulates(sort.TMrgSortOp)
def _merge(core: Core, op: sort.TMrgSortOp) -> None:
    if op.blockLen:
        _merge_runs(core, op.srcs[0], op.dst, core.integer(op.blockLen))
    else:
        _merge_lists(core, op)


def _merge_runs(core: Core, src: SSAValue, dst: SSAValue, elements: int) -> None:
    """Runs that do not make up a last four are left out."""
    if elements <= 0 or elements % 64:
        raise RunError(f"has the blockLen {elements}, which is no positive multiple of 64")
    length = elements * core.tile(src).type.element_bytes // RECORD_BYTES
    group = MERGED_RUNS * length
    records = _records(core, src, _record_count(core, src) // group * group)
    width = records.shape[1]
    order = merge_ranks(records.reshape(-1, length, width)).reshape(-1, group).argsort(kind="stable")
    core.write(dst, np.take_along_axis(records.reshape(-1, group, width), order[..., None], axis=1).reshape(1, -1))


def _merge_lists(core: Core, op: sort.TMrgSortOp) -> None:
    """`excuted` stays as it is: the library counts into a copy, which no op can read."""
    assert op.tmp
    lists = [_records(core, src, _record_count(core, src)) for src in op.srcs]
    order = np.concatenate([merge_ranks(each) for each in lists]).argsort(kind="stable")
    if op.exhausted and order.size:
        lasts = np.cumsum([len(each) for each in lists if len(each)]) - 1
        order = order[: np.isin(order, lasts).argmax() + 1]
    merged, wanted = np.concatenate(lists)[order].reshape(1, -1), core.tile(op.dst).valid[1]
    if merged.size > (room := core.tile(op.tmp).type.cols):
        core.launch.warn(op, f"merges {merged.size} columns into a tmp that has {room}, and so writes past its end")
    # The library copies all of dst from tmp, however little it merged there.
    rest = core.read(op.tmp, (1, max(wanted - merged.size, 0)), (0, merged.size))
    core.write(op.dst, np.hstack([merged[:, :wanted], rest]))
