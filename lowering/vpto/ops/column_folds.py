"""Ops that fold each column into one element, a register of columns at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import reduce
from ptoas.dialects.pto.dps import VectorOp
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.lanewise import Lanes, Needs, Run, along_lines
from ptoas.lowering.vpto.operands import TileOperand, tile_operand
from ptoas.lowering.vpto.ops.row_folds import LARGEST, PRODUCT, SMALLEST, SUM, Fold, beats
from ptoas.lowering.vpto.scalar_casts import as_element

_FOLDS: dict[type[VectorOp], Fold] = {
    reduce.TColSumOp: SUM,
    reduce.TColProdOp: PRODUCT,
    **dict.fromkeys((reduce.TColMaxOp, reduce.TColArgMaxOp), LARGEST),
    **dict.fromkeys((reduce.TColMinOp, reduce.TColArgMinOp), SMALLEST),
}


@contextmanager
def _over_columns(src: TileOperand, dtype: str) -> Iterator[Lanes]:
    """Along the first row. A column of no elements has no fold."""
    builder, length = src.builder, src.cols * src.rows.at_most(1)
    with hoisting_scope(builder), along_lines(builder, dtype, Run.ACROSS, (0, 1), length, Needs.COLUMN) as lanes:
        yield lanes


def _in_row(lanes: Lanes, row: Int) -> Lanes:
    moved = copy(lanes)
    moved.row = row
    return moved


def _fold_columns(builder: Builder, op: reduce.ColReduceOp | reduce.TColSumOp) -> None:
    src, fold = tile_operand(builder, op.src), _FOLDS[type(op)]
    with _over_columns(src, src.dtype) as lanes:
        with builder.loop(src.rows, start=1, carried=[lanes.of(op.src)]) as loop:
            loop.carried = [lanes.apply(fold.combine, *loop.carried, _in_row(lanes, loop.counter).of(op.src))]
        lanes.store(loop.carried[0], op.dst)


expands(reduce.ColReduceOp)(_fold_columns)


@expands(reduce.TColSumOp)
def _sum_columns(builder: Builder, op: reduce.TColSumOp) -> None:
    if op.isBinary:
        _sum_pairwise(tile_operand(builder, op.src), op)
    else:
        _fold_columns(builder, op)


def _sum_pairwise(src: TileOperand, op: reduce.TColSumOp) -> None:
    """Each round halves the rows, into tmp. No later one reaches a row that had no partner, so those are added last."""
    assert op.tmp
    builder, room = src.builder, tile_operand(src.builder, op.tmp).type.rows
    if (pairs := (src.rows.known or 0) // 2) > room:
        raise op_error(op, f"needs a tmp of {pairs} rows for its partial sums, not {room}")
    most = src.type.rows if src.rows.known is None else src.rows.known
    rounds = [(op.tmp if level else op.src, src.rows // (1 << level)) for level in range(most.bit_length())]
    for terms, count in rounds[:-1]:
        with _over_columns(src, src.dtype) as lanes, builder.loop(count // 2) as loop:
            pair = (_in_row(lanes, 2 * loop.counter + second).of(terms) for second in (0, 1))
            _in_row(lanes, loop.counter).store(lanes.apply("vadd", *pair), op.tmp)
    with _over_columns(src, src.dtype) as lanes:
        total = SUM.start(builder, src.dtype)
        for terms, count in rounds:
            if (is_odd := count % 2).known != 0:
                last = Lanes(builder, src.dtype, Run.ACROSS, (count - 1).at_least(0), lanes.col, lanes.count * is_odd)
                total = SUM.step(last, total, last.of(terms))
        lanes.store(total, op.dst)


@expands(reduce.ColArgReduceOp)
def _find_in_columns(builder: Builder, op: reduce.ColArgReduceOp) -> None:
    """A narrow element is in the low bytes of its row number's lane, so that one mask serves both."""
    src, dst = tile_operand(builder, op.src), tile_operand(builder, op.dst)
    with _over_columns(src, dst.dtype) as lanes:
        narrow = lanes.under(lanes.viewed(lanes.mask, src.dtype))
        start: list[SSAValue] = [lanes.of(op.src), lanes.broadcast(0)]
        with builder.loop(src.rows, start=1, carried=start) as loop:
            (best, row), value = loop.carried, _in_row(lanes, loop.counter).of(op.src)
            is_better = beats(narrow, value, best, _FOLDS[type(op)])
            this_row = lanes.broadcast(as_element(builder, loop.counter.to(), dst.dtype))
            loop.carried = [
                lanes.select(is_better, value, best),
                lanes.select(lanes.viewed(is_better, dst.dtype), this_row, row),
            ]
        lanes.store(loop.carried[1], op.dst)
