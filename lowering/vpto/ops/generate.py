"""Ops that make sequences, masks, random numbers and histograms."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IntegerType, i32
from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import generate
from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.generate import PHILOX_FACTORS, PHILOX_KEY_STEPS, PHILOX_WORDS
from ptoas.dialects.vpto.types import VRegType, lanes_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import INDEX, Builder
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.integers import shifted
from ptoas.lowering.vpto.lanewise import Lanes, Needs, Run, along_lines, element_strides, lanewise
from ptoas.lowering.vpto.operands import tile_operand
from ptoas.lowering.vpto.ops.row_folds import along_row
from ptoas.lowering.vpto.scalar_casts import as_element

_WORDS = lanes_of("ui32")
_MOST_COUNTED = (1 << 16) - 1


@expands(generate.TCIOp)
def _count(builder: Builder, op: generate.TCIOp) -> None:
    """Without tmp the op belongs to the scalar pipe."""
    dst = tile_operand(builder, op.dst)
    dtype, start = family(dst.dtype), builder.index(as_element(builder, op.start, dst.dtype))
    if op.tmp is None:
        pointer = dst.pointer(dtype)
        with builder.loop(dst.cols) as loop:
            number = start - loop.counter if op.descending else start + loop.counter
            builder.emit("store", pointer, loop.counter.to(), number.to(IntegerType(8 * dst.type.element_bytes)))
        return
    with hoisting_scope(builder), along_lines(builder, dtype, Run.FLAT, (0, 1), dst.cols, Needs.NOTHING) as lanes:
        first, order = (start - lanes.col, "DESC") if op.descending else (start + lanes.col, "ASC")
        scalar = first.to(IntegerType(8 * dst.type.element_bytes))
        lanes.store(
            lanes.viewed(builder.value("vci", scalar, result=VRegType.of(f"s{dtype}"), order=order), dst.dtype), op.dst
        )


@lanewise(generate.TTriOp, needs=Needs.ROW)
def _triangle(lanes: Lanes, op: generate.TTriOp) -> SSAValue:
    diagonal = lanes.builder.index(as_element(lanes.builder, op.diagonal, "i32"))
    # The diagonal itself is among the ones on either side.
    on_left = (lanes.row + (diagonal + (1 - op.side)) - lanes.col).at_least(0).at_most(lanes_of(lanes.dtype))
    return lanes.select(lanes.first(on_left), lanes.broadcast(1 - op.side), lanes.broadcast(op.side))


@expands(generate.TRandomOp)
def _random(builder: Builder, op: generate.TRandomOp) -> None:
    """A register of counters gives four of dst."""
    dst, batch = tile_operand(builder, op.dst), PHILOX_WORDS * _WORDS
    # As in the library, a row's last batch moves the counter on by the columns in the row's last register.
    last = (dst.cols - 1).at_least(0)
    per_row = last // batch * _WORDS + last % _WORDS + 1
    most = dst.type.cols if dst.cols.known is None else dst.cols.known
    with hoisting_scope(builder), builder.loop(dst.rows) as rows, builder.loop(dst.cols, batch) as cols:
        row, col = rows.counter, cols.counter
        lanes = Lanes(builder, "ui32", Run.ACROSS, row, col, builder.index(_WORDS))
        key0, key1, *counter = (lanes.broadcast(value) for value in op.inputs())
        counters = _wide_sum(lanes, counter, registers.counting(builder, row * per_row + col // PHILOX_WORDS, "ui32"))
        words = _interleaved(builder, _philox(lanes, counters, [key0, key1], op.round_count))
        for start, register in zip(range(0, most, _WORDS), words, strict=False):
            is_whole = dst.cols.known is not None and dst.cols.known % batch == 0
            count = builder.index(_WORDS) if is_whole else (dst.cols - col - start).at_least(0)
            place = Lanes(builder, dst.dtype, Run.ACROSS, row, col + start, count)
            place.store(lanes.viewed(register, dst.dtype), op.dst)


def _wide_sum(lanes: Lanes, words: Sequence[SSAValue], addend: SSAValue) -> list[SSAValue]:
    """Of a number of several words, the lowest first, and a number of one."""
    results, zero = [addend.type, lanes.mask.type], lanes.broadcast(0)
    total, carry = lanes.builder.emit("vaddc", words[0], addend, lanes.mask, results=results)
    totals = [total]
    for word in words[1:]:
        total, carry = lanes.builder.emit("vaddcs", word, zero, carry, lanes.mask, results=results)
        totals.append(total)
    return totals


def _philox(lanes: Lanes, counters: list[SSAValue], keys: list[SSAValue], rounds: int) -> list[SSAValue]:
    """Philox 4x32, of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"."""
    with lanes.builder.loop(rounds, carried=[*counters, *keys]) as loop:
        words, keys = loop.carried[:PHILOX_WORDS], loop.carried[PHILOX_WORDS:]
        products = [
            lanes.builder.emit("vmull", word, lanes.broadcast(factor), lanes.mask, results=[word.type] * 2)
            for word, factor in zip(words[::2], PHILOX_FACTORS, strict=True)
        ]
        loop.carried = []
        for (low, high), word, key in zip(reversed(products), words[1::2], keys, strict=True):
            loop.carried += [lanes.apply("vxor", lanes.apply("vxor", high, word), key), low]
        loop.carried += [lanes.apply("vadds", key, step) for key, step in zip(keys, PHILOX_KEY_STEPS, strict=True)]
    return loop.carried[:PHILOX_WORDS]


def _interleaved(builder: Builder, words: Sequence[SSAValue]) -> list[SSAValue]:
    """A lane of each of four registers in turn."""

    def mixed(lhs: SSAValue, rhs: SSAValue) -> Sequence[SSAValue]:
        return builder.emit("vintlv", lhs, rhs, results=[lhs.type] * 2)

    return [each for pair in zip(mixed(*words[::2]), mixed(*words[1::2]), strict=True) for each in mixed(*pair)]


@expands(generate.THistogramOp)
def _histogram(builder: Builder, op: generate.THistogramOp) -> None:
    src = tile_operand(builder, op.src)
    if (most := src.type.cols if src.cols.known is None else src.cols.known) > _MOST_COUNTED:
        raise op_error(op, f"may count {most} elements of a row, but VPTO's counters hold only {_MOST_COUNTED}")
    with hoisting_scope(builder), builder.loop(src.rows) as rows:
        first = Lanes(builder, src.dtype, Run.ACROSS, rows.counter, builder.index(0), src.cols)
        prefix = _prefix(first.under(registers.all_lanes(builder, src.dtype)), op)

        def step(lanes: Lanes, *halves: SSAValue) -> list[SSAValue]:
            """A mask of wider lanes, seen as one of bytes, takes the lowest byte of each."""
            keys = (
                shifted(lanes, "vshrs", lanes.of(op.src), 8 * op.counted_byte) if op.counted_byte else lanes.of(op.src)
            )
            mask = lanes.compare(shifted(lanes, "vshrs", keys, 8), "eq", prefix) if prefix else lanes.mask
            counted = lanes.viewed(keys, "ui8"), lanes.viewed(mask, "ui8")
            return [builder.value("chistv2", half, *counted, builder.constant(n, i32)) for n, half in enumerate(halves)]

        halves = along_row(first, [registers.broadcast(builder, 0, "ui16")] * 2, step)
        for quarter in range(4):
            part = builder.constant(quarter % 2, INDEX)
            counts = builder.value("vzunpack", halves[quarter // 2], part, result=VRegType.of("ui32"))
            col, count = builder.index(quarter * _WORDS), builder.index(_WORDS)
            Lanes(builder, "ui32", Run.ACROSS, rows.counter, col, count).store(counts, op.dst)


def _prefix(lanes: Lanes, op: generate.THistogramOp) -> SSAValue | None:
    """What the bytes above the counted one must be, if there are any. Rows of ui16 each have their own."""
    builder, idx, size = (
        lanes.builder,
        tile_operand(lanes.builder, op.idx),
        tile_operand(lanes.builder, op.src).type.element_bytes,
    )
    prefix = None
    for higher in range(size - 1 - op.counted_byte):
        row = lanes.row if size == 2 else builder.index(higher)
        repeated = registers.load(builder, idx.pointer(), row * element_strides(idx)[0], "BRC_B8")
        byte = shifted(lanes, "vshrs", lanes.viewed(repeated, lanes.dtype), 8 * (size - 1))
        prefix = lanes.apply("vor", shifted(lanes, "vshls", prefix, 8), byte) if prefix else byte
    return prefix
