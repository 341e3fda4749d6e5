"""Repacks MX exponents that lie end to end into boxes of 16 lines by 2 groups, which lie end to end too."""

from xdsl.dialects.builtin import i8, i16
from xdsl.ir import SSAValue

from ptoas.dialects.pto.attributes import SLayout
from ptoas.dialects.pto.target import BLOCK_BYTES, round_up
from ptoas.dialects.pto.tile import BOX_LINES
from ptoas.dialects.vpto.types import VRegType, lanes_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder
from ptoas.lowering.vpto.copies import Rows, fill_window
from ptoas.lowering.vpto.operands import TileOperand
from ptoas.lowering.vpto.windows import Window

_PAIRS = lanes_of("i16")
"""How many pairs of exponents a register holds."""


def repack(builder: Builder, src: TileOperand, dst: TileOperand, *, groups_rows: bool) -> None:
    shaped = src if groups_rows else dst
    rows, cols = shaped.rows.known, shaped.cols.known
    if rows and cols:
        with builder.vector_scope():
            (_pair_rows if groups_rows else _gather_pairs)(builder, src, dst, rows, cols)


def _pair_rows(builder: Builder, src: TileOperand, dst: TileOperand, rows: int, cols: int) -> None:
    """Two rows, interleaved, give one box for each 16 columns."""
    source = Rows(builder, src.pointer("i8"), 1, cols % BLOCK_BYTES == 0)
    target = Rows(builder, dst.pointer("i8"), BLOCK_BYTES, True, rows // 2)
    with builder.loop(rows // 2) as pair, builder.loop(cols, _PAIRS) as col:
        starts = [(pair.counter * 2 + half) * cols + col.counter for half in range(2)]
        halves = [source.read(source.begin_reading(start), start, builder.index(0), None)[0] for start in starts]
        boxes, _ = builder.emit("vintlv", *halves, results=[half.type for half in halves])
        count = (cols - col.counter) * 2
        target.write([], boxes, pair.counter, col.counter * 2, count, registers.first_lanes(builder, count, "i8"))


def _gather_pairs(builder: Builder, src: TileOperand, dst: TileOperand, rows: int, cols: int) -> None:
    """Each band of 16 rows is a transpose of pairs. As in the library, src gets zeros up to a whole band."""
    pairs, padded = cols // 2, round_up(rows, BOX_LINES)
    if padded > rows:
        flat = src._replace(type=src.type._replace(rows=1, cols=padded * cols, slayout=SLayout.NoneBox))
        zero = builder.value("vbr", builder.constant(0, i8), result=VRegType.of("i8"))
        fill_window(Window.of(flat, 1, (padded - rows) * cols, 0, rows * cols), zero)
    places, band_size = _transposing(builder, pairs), BOX_LINES * pairs
    source, target = src.pointer("i16"), dst.pointer("i16")
    with builder.loop(band_size, _PAIRS) as done:
        mask = registers.first_lanes(builder, band_size - done.counter, "i16")
        offsets = builder.value("vadds", places, (done.counter // BOX_LINES).to(i16), mask)
        with builder.loop(padded * pairs, band_size) as band:
            boxes = builder.value("vgather2", builder.moved(source, band.counter), offsets, mask, result=places.type)
            registers.store(builder, boxes, target, band.counter + done.counter, mask)


def _transposing(builder: Builder, pairs: int) -> SSAValue:
    """Lane i holds i % 16 * pairs + i // 16."""
    every = registers.all_lanes(builder, "i16")

    def apply(name: str, register: SSAValue, number: int) -> SSAValue:
        return builder.value(name, register, builder.constant(number, i16), every)

    lane = builder.value("vci", builder.constant(0, i16), result=VRegType.of("i16"))
    box = apply("vshrs", lane, BOX_LINES.bit_length() - 1)
    return builder.value("vadd", apply("vmuls", lane, pairs), apply("vmuls", box, 1 - BOX_LINES * pairs), every)
