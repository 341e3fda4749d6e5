"""Sorting runs of 32, and merging sorted lists."""

from collections.abc import Sequence

from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.sort import MERGED_RUNS, RECORD_BYTES, SORT_BLOCK, TMrgSortOp, TSort32Op
from ptoas.dialects.pto.target import BLOCK_BYTES, MOST_REPEATS
from ptoas.dialects.vpto.sorting import COUNT_BITS, EXHAUSTED_BIT, LISTS_BIT
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.copies import copy_window
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.integers import shifted
from ptoas.lowering.vpto.lanewise import Lanes, Run
from ptoas.lowering.vpto.operands import TileOperand, tile_operand
from ptoas.lowering.vpto.overlapping import are_apart
from ptoas.lowering.vpto.windows import Window

_MINUS_INFINITY = {"f32": 0xFF800000, "f16": 0xFC00}
_WORD = 4


def _per_record(tile: TileOperand) -> int:
    return RECORD_BYTES // tile.type.element_bytes


def _repeats_left(total: Int, done: Int) -> Int:
    return (total - done).at_most(MOST_REPEATS)


@expands(TSort32Op)
def _sort(builder: Builder, op: TSort32Op) -> None:
    src, idx, dst = tiles = [tile_operand(builder, value) for value in (op.src, op.idx, op.dst)]
    for tile in tiles:
        if tile.type.is_boxed or (tile.type.rows > 1 and tile.pitch * tile.type.element_bytes % BLOCK_BYTES):
            raise op_error(op, f"needs plain tiles with {BLOCK_BYTES}-byte aligned rows in VPTO")
    # One row of idx serves all rows.
    idx_step, width = (idx.rows - 1).at_least(0).at_most(1), _per_record(src)
    rows, runs = dst.rows, src.cols // SORT_BLOCK
    if idx_step.known and (runs * SORT_BLOCK).known == src.pitch == idx.pitch == dst.pitch / width:
        rows, runs = builder.index(1), rows * runs
    if runs.known != 0:
        with builder.loop(rows) as row, builder.loop(runs, MOST_REPEATS) as run:
            col = run.counter * SORT_BLOCK
            builder.emit(
                "vbitsort",
                dst.pointer(elements=row.counter * dst.pitch + col * width),
                src.pointer(elements=row.counter * src.pitch + col),
                idx.pointer(elements=row.counter * idx_step * idx.pitch + col),
                _repeats_left(runs, run.counter).to(),
            )
    if op.tmp:
        builder.when((src.cols % SORT_BLOCK).compared("ne", 0), lambda: _sort_last_runs(builder, op, idx_step))


def _sort_last_runs(builder: Builder, op: TSort32Op, idx_step: Int) -> None:
    """`vbitsort` would write 32 records, for which dst may have no room. So each score is scattered to its rank."""
    src, dst = tile_operand(builder, op.src), tile_operand(builder, op.dst)
    count, size = src.cols % SORT_BLOCK, src.type.element_bytes
    start = src.cols - count
    # Where dst is valid beyond the records, it shows the library's padding.
    words = (dst.cols * size // _WORD - start * 2).at_least(count * 2).at_most(SORT_BLOCK * 2)
    with hoisting_scope(builder), builder.loop(dst.rows) as row:
        lanes = Lanes(builder, "i32", Run.ACROSS, row.counter, start, count)
        scores = lanes.viewed(lanes.of(op.src), "i32")
        indices = lanes.viewed(
            Lanes(builder, "i32", Run.ACROSS, row.counter * idx_step, start, count).of(op.idx), "i32"
        )
        ranks = _ranks(lanes, scores if size == _WORD else shifted(lanes, "vshls", scores, 16))
        ranks = lanes.select(lanes.mask, ranks, registers.counting(builder, 0, "i32"))
        whole = lanes.under(registers.all_lanes(builder, "i32"))
        target = builder.pointer(
            dst.address + row.counter * dst.pitch * size + start * RECORD_BYTES, "i32", dst.type.space
        )
        offsets = whole.apply("vadd", ranks, ranks)
        for word, (field, padding) in enumerate(((scores, _MINUS_INFINITY[src.dtype]), (indices, 0))):
            padded = lanes.select(lanes.mask, field, lanes.broadcast(padding))
            places = whole.apply("vadds", offsets, word) if word else offsets
            builder.emit("vscatter", padded, target, places, lanes.first((words + 1 - word) // 2))


def _ranks(lanes: Lanes, bits: SSAValue) -> SSAValue:
    """For the bits of floats: how many lanes are greater, or equal and earlier."""
    builder, magnitudes = lanes.builder, lanes.apply("vand", bits, lanes.broadcast(0x7FFFFFFF))
    keys = lanes.select(lanes.compare(bits, "lt", 0), lanes.apply("vneg", magnitudes), magnitudes)
    with builder.loop(lanes.count, carried=[lanes.broadcast(0)]) as lane:
        other = builder.value("vselr", keys, lanes.broadcast(lane.counter.to()))
        greater, no_less = (lanes.compare(other, mode, keys) for mode in ("gt", "ge"))
        is_ahead = builder.value("psel", greater, no_less, lanes.first(lane.counter + 1))
        lane.carried = [lanes.select(is_ahead, lanes.apply("vadds", lane.carried[0], 1), lane.carried[0])]
    return lane.carried[0]


def _merge(
    builder: Builder, target: SSAValue, lists: Sequence[tuple[SSAValue, Int]], repeats: Int, *, stops: bool = False
) -> None:
    """Each list is a pointer and a number of records."""
    count = sum((length * (1 << COUNT_BITS * index) for index, (_, length) in enumerate(lists)), builder.index(0))
    config = repeats + ((1 << len(lists)) - 1 << LISTS_BIT | stops << EXHAUSTED_BIT)
    sources = [lists[index % len(lists)][0] for index in range(MERGED_RUNS)]
    builder.emit("vmrgsort4", target, *sources, count.to(i64), config.to(i64))


@expands(TMrgSortOp)
def _merge_tiles(builder: Builder, op: TMrgSortOp) -> None:
    sources, dst = [tile_operand(builder, value) for value in op.srcs], tile_operand(builder, op.dst)
    if op.blockLen:
        _merge_runs(sources[0], dst, builder.index(op.blockLen))
        return
    assert op.tmp
    tmp, stops = tile_operand(builder, op.tmp), bool(op.exhausted)
    lists = [(src.pointer(), src.cols // _per_record(src)) for src in sources]
    total = sum((length for _, length in lists), builder.index(0)) * _per_record(dst)
    if not stops and total.is_surely(dst.cols) and all(are_apart(src, dst) for src in sources):
        _merge(builder, dst.pointer(), lists, builder.index(1))
        return
    _merge(builder, tmp.pointer(), lists, builder.index(1), stops=stops)
    with builder.vector_scope():
        copy_window(Window.of(tmp, 1, dst.cols), Window.of(dst, 1, dst.cols))


def _merge_runs(src: TileOperand, dst: TileOperand, run: Int) -> None:
    """Runs that do not make up a last four are left out."""
    builder, group = src.builder, run * MERGED_RUNS
    groups = src.cols // group
    with builder.loop(groups, MOST_REPEATS) as done:
        start, length = done.counter * group, run // _per_record(src)
        lists = [(src.pointer(elements=start + run * index), length) for index in range(MERGED_RUNS)]
        _merge(builder, dst.pointer(elements=start), lists, _repeats_left(groups, done.counter))
