"""Ops on two tiles whose valid regions differ."""

import math
from collections.abc import Sequence
from functools import reduce

from xdsl.ir import SSAValue

from ptoas.dialects.pto import partial
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, is_integer
from ptoas.dialects.pto.types import element_dtype
from ptoas.dialects.vpto.types import vreg_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.lanewise import Lanes, Needs, Run, along_lines, over_valid_region
from ptoas.lowering.vpto.operands import TileOperand, tile_operand
from ptoas.lowering.vpto.ops.elementwise import add, maximum, minimum, multiply
from ptoas.lowering.vpto.widening import Function

_FUNCTIONS: dict[type[partial.PartialOp], Function] = {
    partial.TPartAddOp: add,
    partial.TPartMulOp: multiply,
    partial.TPartMaxOp: maximum,
    partial.TPartMinOp: minimum,
}
_PADS_WITH_MAX: dict[type[partial.PartialOp], bool] = {partial.TPartMaxOp: False, partial.TPartMinOp: True}
_LARGEST = {"f16": 65504.0, "bf16": math.ldexp(2 - 2**-7, 127), "f32": math.ldexp(2 - 2**-23, 127)}


def _finite_extreme(dtype: str, *, is_max: bool) -> float:
    if not is_integer(dtype):
        return _LARGEST[dtype] if is_max else -_LARGEST[dtype]
    count = 1 << 8 * DTYPE_BYTES[dtype]
    least = 0 if dtype.startswith("u") else -count // 2
    return least + count - 1 if is_max else least


def _extent(tile: TileOperand, dst: TileOperand) -> tuple[Int, Int]:
    """How many of dst's lines the tile covers, and how much of each."""
    rows, cols = (
        own if own.is_surely(limit) else own.at_most(limit)
        for own, limit in ((tile.rows, dst.rows), (tile.cols, dst.cols))
    )
    return (rows, cols) if dst.type.is_row_major else (cols, rows)


@expands(partial.PartialOp)
def _combine(builder: Builder, op: partial.PartialOp) -> None:
    """One pass for each band of lines in which the same sources are valid, so that dst may lie on a source."""
    dst, *others = (tile_operand(builder, value) for value in (*op.outputs(), *op.inputs()))
    dtype = "i32" if isinstance(op, partial.PartialIndexOp) else dst.dtype
    lines, length = _extent(dst, dst)
    (lines0, length0), (lines1, length1) = (_extent(tile_operand(builder, value), dst) for value in op.inputs()[:2])
    is_max = _PADS_WITH_MAX.get(type(op))
    pad = None if is_max is None else _finite_extreme(dst.dtype, is_max=is_max)
    if all(size.is_surely(lines) for size in (lines0, lines1)) and all(
        size.is_surely(length) for size in (length0, length1)
    ):
        with hoisting_scope(builder), over_valid_region(dst, others, Needs.NOTHING, dtype) as lanes:
            _store(lanes, op, _of_both(lanes, op, _loaded(lanes, op, 0), _loaded(lanes, op, 1)))
        return
    shared, run = lines0.at_most(lines1), Run.ACROSS if dst.type.is_row_major else Run.DOWN
    bands: list[tuple[Int, Int, dict[int, Int]]] = [
        (builder.index(0), shared, {0: length0, 1: length1}),
        (shared, lines0, {0: length0}),
        (shared, lines1, {1: length1}),
        *[(lines0.at_least(lines1), lines, {})] * (pad is not None),
    ]
    with hoisting_scope(builder):
        for first, end, lengths in bands:
            if not first.is_surely(end):
                written = length if pad is not None else reduce(Int.at_least, lengths.values())
                with along_lines(builder, dtype, run, (first, end), written, Needs.COLUMN) as lanes:
                    _store(lanes, op, _layered(lanes, op, lengths, written, pad))


def _layered(
    lanes: Lanes, op: partial.PartialOp, lengths: dict[int, Int], written: Int, pad: float | None
) -> list[SSAValue]:
    """The pad value, each source where it is valid, and their combination where both are, one over the other."""
    start = lanes.col if lanes.run is Run.ACROSS else lanes.row

    def within(length: Int) -> Lanes:
        return lanes if length.is_surely(written) else lanes.under(lanes.first((length - start).at_least(0)))

    sources = {number: _loaded(within(length), op, number) for number, length in lengths.items()}
    layers = [(within(length), sources[number]) for number, length in lengths.items()]
    if len(sources) == 2:
        both = within(lengths[0].at_most(lengths[1]))
        layers.append((both, _of_both(both, op, sources[0], sources[1])))
    result = [registers.broadcast(lanes.builder, pad or 0, element_dtype(dst)) for dst in op.outputs()]
    for part, layer in layers:
        result = layer if part is lanes else _chosen(lanes, part.mask, layer, result)
    return result


def _loaded(lanes: Lanes, op: partial.PartialOp, number: int) -> list[SSAValue]:
    """A source's values, and their indices if it has any."""
    return [lanes.of(value) for value in op.inputs()[number::2]]


def _chosen(lanes: Lanes, mask: SSAValue, first: list[SSAValue], second: list[SSAValue]) -> list[SSAValue]:
    return [lanes.select(lanes.viewed(mask, vreg_of(a).dtype), a, b) for a, b in zip(first, second, strict=True)]


def _of_both(lanes: Lanes, op: partial.PartialOp, first: list[SSAValue], second: list[SSAValue]) -> list[SSAValue]:
    if type(op) in _FUNCTIONS:
        return [_FUNCTIONS[type(op)](lanes, first[0], second[0])]
    values = lanes.under(lanes.viewed(lanes.mask, vreg_of(first[0]).dtype))
    is_beaten = values.compare(first[0], "lt" if isinstance(op, partial.TPartArgMaxOp) else "gt", second[0])
    return _chosen(lanes, is_beaten, second, first)


def _store(lanes: Lanes, op: partial.PartialOp, results: Sequence[SSAValue]) -> None:
    for result, dst in zip(results, op.outputs(), strict=True):
        lanes.store(result, dst)
