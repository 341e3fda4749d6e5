"""Instructions that sort in vec."""

import numpy as np

from ptoas.dialects.pto.sort import MERGED_RUNS, RECORD_BYTES, SORT_BLOCK
from ptoas.dialects.pto.target import BLOCK_BYTES, MOST_REPEATS
from ptoas.dialects.vpto import sorting as ops
from ptoas.dialects.vpto.sorting import COUNT_BITS
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, bits_of, numpy_dtype
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import Region, RunError
from ptoas.sim.ranks import merge_ranks, sort_ranks
from ptoas.sim.vpto.places import aligned


class _MergeStatus:
    taken = (0,) * MERGED_RUNS


def _records(pointer: Pointer, first: int, count: int, alignment: int) -> Region:
    start = aligned(pointer.offset, alignment) + first * RECORD_BYTES
    return Pointer(pointer.memory, start, "ui64").region((count,), (1,))


def _runs(core: Core, pointer: Pointer, count: int) -> Array:
    aligned(pointer.offset, BLOCK_BYTES)
    return core.load(pointer.region((count * SORT_BLOCK,), (1,)), pointer.dtype).reshape(count, SORT_BLOCK)


@simulates(ops.VBitSortOp)
def _sort_runs(core: Core, op: ops.VBitSortOp) -> None:
    if not 0 <= (repeats := core.integer(op.repeat_times)) <= MOST_REPEATS:
        raise RunError(f"expects repeat_times to be 0 to {MOST_REPEATS}, not {repeats}")
    scores, indices = (_runs(core, core.pointer(value), repeats) for value in (op.source, op.indices))
    records = bits_of(scores).astype(np.uint64) | bits_of(indices).astype(np.uint64) << 32
    ordered = np.take_along_axis(records, sort_ranks(scores).argsort(kind="stable"), axis=1).ravel()
    core.store(_records(core.pointer(op.destination), 0, ordered.size, BLOCK_BYTES), ordered)


@simulates(ops.VMrgSort4Op)
def _merge(core: Core, op: ops.VMrgSort4Op) -> None:
    """Each repeat moves every pointer on by the length of all the lists."""
    target, *sources, count, config = core.get_values(op.operands)
    lengths = [
        (count >> COUNT_BITS * index) % (1 << COUNT_BITS) * (config >> ops.LISTS_BIT + index & 1)
        for index in range(MERGED_RUNS)
    ]
    ends, held = np.cumsum(lengths), numpy_dtype(target.dtype)
    for first in range(0, (config & MOST_REPEATS) * sum(lengths), sum(lengths) or 1):
        places = zip(sources, lengths, strict=True)
        lists = [
            core.load(_records(source, first, length, RECORD_BYTES), "ui64") for source, length in places if length
        ]
        order = np.concatenate([merge_ranks(each[:, None].view(held)) for each in lists]).argsort(kind="stable")
        if config >> ops.EXHAUSTED_BIT & 1:
            order = order[: np.isin(order, ends - 1).argmax() + 1]
        core.store(_records(target, first, order.size, BLOCK_BYTES), np.concatenate(lists)[order])
        taken = np.bincount(ends.searchsorted(order, side="right"), minlength=MERGED_RUNS)
        core.state(_MergeStatus).taken = tuple(taken.astype(np.int16).tolist())


@simulates(ops.GetVms4SrOp)
def _taken(core: Core, op: ops.GetVms4SrOp) -> tuple[int, ...]:
    return core.state(_MergeStatus).taken
