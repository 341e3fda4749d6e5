"""Ops that fold each row into one element: first lane by lane into one register, and then across its lanes."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from xdsl.ir import SSAValue

from ptoas.dialects.pto import reduce
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, is_integer
from ptoas.dialects.vpto.reductions import sum_dtype
from ptoas.dialects.vpto.types import VRegType, lanes_of, vreg_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.lanewise import Lanes, Run, element_strides
from ptoas.lowering.vpto.operands import TileOperand, tile_operand
from ptoas.lowering.vpto.scalar_casts import as_element


class Fold(NamedTuple):
    identity: Callable[[str], float]
    """By dtype."""
    combine: str
    """The instruction for two registers."""
    reduce: Callable[[Lanes, SSAValue], SSAValue]
    """Puts the fold of a register's valid lanes in lane 0."""

    def start(self, builder: Builder, dtype: str) -> SSAValue:
        return registers.broadcast(builder, self.identity(dtype), dtype)

    def step(self, lanes: Lanes, total: SSAValue, register: SSAValue) -> SSAValue:
        """The lanes of `total` that are not valid here keep their values."""
        combined = lanes.apply(self.combine, total, register)
        return (
            combined if (lanes.count.known or 0) >= lanes_of(lanes.dtype) else lanes.select(lanes.mask, combined, total)
        )


def _least(dtype: str) -> float:
    if not is_integer(dtype):
        return -math.inf
    return 0 if dtype.startswith("u") else -(1 << 8 * DTYPE_BYTES[dtype] - 1)


def _greatest(dtype: str) -> float:
    return _least(dtype) + (1 << 8 * DTYPE_BYTES[dtype]) - 1 if is_integer(dtype) else math.inf


def _sum(lanes: Lanes, register: SSAValue) -> SSAValue:
    """The low half of a widened sum is the one that wraps."""
    total = lanes.builder.value("vcadd", register, lanes.mask, result=VRegType.of(sum_dtype(lanes.dtype)))
    return lanes.viewed(total, lanes.dtype)


def _product(lanes: Lanes, register: SSAValue) -> SSAValue:
    """No instruction does this, so neighbours are multiplied until one is left."""
    width = lanes_of(lanes.dtype)
    if (count := min(lanes.count.known or width, width)) < width or lanes.count.known is None:
        register = lanes.select(lanes.mask, register, lanes.broadcast(1))
    everywhere = lanes.under(lanes.first(lanes.builder.index(width)))
    for _ in range((count - 1).bit_length()):
        register = everywhere.apply("vmul", *_even_and_odd(lanes.builder, register))
    return register


def _even_and_odd(builder: Builder, register: SSAValue) -> Sequence[SSAValue]:
    return builder.emit("vdintlv", register, register, results=[register.type] * 2)


SUM = Fold(lambda _: 0, "vadd", _sum)
PRODUCT = Fold(lambda _: 1, "vmul", _product)
LARGEST = Fold(_least, "vmax", lambda lanes, register: lanes.apply("vcmax", register))
SMALLEST = Fold(_greatest, "vmin", lambda lanes, register: lanes.apply("vcmin", register))

ROW_FOLDS: dict[type[reduce.RowReduceOp], Fold] = {
    reduce.TRowSumOp: SUM,
    reduce.TRowProdOp: PRODUCT,
    reduce.TRowMaxOp: LARGEST,
    reduce.TRowMinOp: SMALLEST,
}


def along_row(first: Lanes, carried: Sequence[SSAValue], step: Callable[..., Sequence[SSAValue]]) -> Sequence[SSAValue]:
    """Carries registers through `step(lanes, *carried)`, over the `first.count` elements from `first` on."""
    builder, width, end = first.builder, lanes_of(first.dtype), first.col + first.count

    def at(col: Int, count: Int) -> Lanes:
        return Lanes(builder, first.dtype, Run.ACROSS, first.row, col, count)

    # A tail of known length comes after the loop, which then needs no mask.
    tail = (first.count.known or 0) % width
    if first.count.known != tail:
        with builder.loop(end - tail, width, first.col, carried) as loop:
            left = end - loop.counter if first.count.known is None else builder.index(width)
            loop.carried = list(step(at(loop.counter, left), *loop.carried))
        carried = loop.carried
    return step(at(end - tail, builder.index(tail)), *carried) if tail else carried


def fits_register(tile: TileOperand) -> bool:
    """Whether the valid part of a row surely does."""
    return (tile.type.cols if tile.cols.known is None else tile.cols.known) <= lanes_of(tile.dtype)


@contextmanager
def over_rows(src: TileOperand) -> Iterator[Lanes]:
    """The start of each row, with all its columns counted. A row of no elements has no fold."""
    builder = src.builder
    with hoisting_scope(builder), builder.loop(src.rows * src.cols.at_most(1)) as loop:
        yield Lanes(builder, src.dtype, Run.ACROSS, loop.counter, builder.index(0), src.cols)


def store_fold(dst: TileOperand, row: Int, register: SSAValue) -> None:
    """Lane 0 becomes the first element of that row."""
    builder, dist = dst.builder, f"1PT_B{8 * dst.type.element_bytes}"
    mask = registers.first_lanes(builder, 1, dst.dtype)
    registers.store(builder, register, dst.pointer(), row * element_strides(dst)[0], mask, dist)


@expands(*ROW_FOLDS)
def _fold_rows(builder: Builder, op: reduce.RowReduceOp) -> None:
    src, fold = tile_operand(builder, op.src), ROW_FOLDS[type(op)]
    with over_rows(src) as first:
        if fits_register(src):
            total = first.of(op.src)
        else:
            rest, start = _after_first_register(first, op.src, fold)
            (total,) = along_row(rest, [start], lambda lanes, total: [fold.step(lanes, total, lanes.of(op.src))])
        store_fold(tile_operand(builder, op.dst), first.row, fold.reduce(first, total))


def _after_first_register(first: Lanes, src: SSAValue, fold: Fold) -> tuple[Lanes, SSAValue]:
    """What is left of a long row, and the total so far. The first register starts it, if it is surely full."""
    builder, width = first.builder, lanes_of(first.dtype)
    if first.count.known is None:
        return first, fold.start(builder, first.dtype)
    return Lanes(builder, first.dtype, Run.ACROSS, first.row, builder.index(width), first.count - width), first.of(src)


def beats(lanes: Lanes, candidate: SSAValue, best: SSAValue, fold: Fold) -> SSAValue:
    """The lanes in which a later candidate takes the place of the best so far. The first NaN wins."""
    wins, loses = ("gt", "le") if fold is LARGEST else ("lt", "ge")
    if is_integer(vreg_of(best).dtype):
        return lanes.compare(candidate, wins, best)
    return lanes.builder.value("pnot", lanes.compare(candidate, loses, best), lanes.compare(best, "eq", best))


@expands(reduce.RowArgReduceOp)
def _find_in_rows(builder: Builder, op: reduce.RowArgReduceOp) -> None:
    src, dst = tile_operand(builder, op.src), tile_operand(builder, op.dst)
    fold = LARGEST if isinstance(op, reduce.TRowArgMaxOp) else SMALLEST

    def search(lanes: Lanes) -> tuple[SSAValue, SSAValue]:
        """In lane 0: the best of a register, and its lane. Zeros follow a 16-bit lane number, and so widen it."""
        value, place = _even_and_odd(builder, fold.reduce(lanes, lanes.of(op.src)))
        return value, lanes.viewed(place, dst.dtype)

    def step(lanes: Lanes, best: SSAValue, column: SSAValue) -> list[SSAValue]:
        value, place = search(lanes)
        is_better = beats(lanes, value, best, fold)
        words = lanes.under(lanes.viewed(is_better, dst.dtype))
        found = words.apply("vadds", place, as_element(builder, lanes.col.to(), dst.dtype))
        return [lanes.select(is_better, value, best), words.select(words.mask, found, column)]

    with over_rows(src) as first:
        if fits_register(src):
            _, column = search(first)
        else:
            start = fold.start(builder, src.dtype), registers.broadcast(builder, 0, dst.dtype)
            _, column = along_row(first, start, step)
        store_fold(dst, first.row, column)
