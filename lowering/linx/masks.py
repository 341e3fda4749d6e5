"""Comparisons and selections.

A PTO mask is a tile of bytes, but a Linx predicate is no ordinary tile. So a comparison packs its bits by arithmetic,
and a selection unpacks them. Where a selection can see the comparison, it compares again, and the packing is dropped.
"""

from ptoas.dialects.pto.masks import CompareOp, SelectOp, TCmpSOp
from ptoas.dialects.pto.target import REPEAT_BYTES, ceil_div, round_up
from ptoas.dialects.pto.types import TileBufType, tile_of
from ptoas.lowering.linx.matrices import ONE, Extent, Matrices, Matrix, Plan
from ptoas.lowering.linx.tiles import Comparison, Tiles
from ptoas.lowering.linx.vector import Computation

_BYTE = "ui8"
_EIGHT = Extent.of(8)


def _weights(matrices: Matrices) -> Matrix:
    """The row 1, 2, 4 ... 128. Each shorter fill is laid over the one before."""
    fills = [matrices.apply("TEXPANDS", Plan(_BYTE, ONE, Extent.of(bit + 1)), 1 << bit) for bit in reversed(range(8))]
    return matrices.restage([(each, 8) for each in fills], Plan(_BYTE, ONE, _EIGHT), 8)


def _static_shape(tiles: Tiles, plan: Plan) -> tuple[int, int]:
    if not (isinstance(plan.rows.size, int) and isinstance(plan.cols.size, int)):
        raise tiles.builder.error("has a dynamic valid shape, for which the Linx back end cannot pack a mask")
    return plan.rows.size, plan.cols.size


def compare(tiles: Tiles, op: CompareOp) -> None:
    work, matrices = Computation(tiles, op), tiles.matrices
    lhs, mask = tiles.read(work.inputs[0]), tile_of(work.dst)
    rhs, relation = work.source(work.inputs[1], lhs.plan), op.cmpMode.data.upper()
    (rows, cols), pitch = _static_shape(tiles, lhs.plan), mask.cols * mask.element_bytes
    # As in the VPTO back end, the bits of `tcmps` follow on from row to row. Narrow elements start a new repeat.
    element, step = tile_of(work.inputs[0]).element_bytes, pitch
    is_flat = isinstance(op, TCmpSOp) and element == 4
    if isinstance(op, TCmpSOp):
        step = 1 if is_flat else round_up(cols, REPEAT_BYTES // element) // 8
    width = ceil_div(cols, 8)
    groups = Extent.of(ceil_div(rows * cols, 8) if is_flat else rows * width)
    flags = Plan(_BYTE, lhs.plan.rows, lhs.plan.cols)
    ones = matrices.choose(relation, lhs, rhs, matrices.apply("TEXPANDS", flags, 1), 0)
    eights = Plan(_BYTE, groups, _EIGHT)
    zeros = [(matrices.apply("TEXPANDS", eights, 0), 8)] if cols % 8 else []
    grouped = matrices.restage([*zeros, (ones, cols if is_flat else 8 * width)], eights, 8)
    weighted = matrices.apply("TCOLEXPANDMUL", eights, grouped, _weights(matrices))
    packed = matrices.apply("TROWSUM", Plan(_BYTE, groups, ONE), weighted, over=eights)
    if not is_flat:
        packed = matrices.restage([(packed, 1)], Plan(_BYTE, lhs.plan.rows, Extent.of(width)), width)
    under = tiles.old(work.dst) or matrices.apply("TEXPANDS", work.plan, 0)
    tiles.write(work.dst, matrices.restage([(under, pitch), (packed, step)], work.plan, pitch))
    named = [tiles.variable(each) for each in (work.dst, *work.inputs) if isinstance(each.type, TileBufType)]
    is_intact = not any(each is named[0] or each in named[0].overlapping for each in named[1:])
    if is_intact and (rows == 1 or (cols == 8 * pitch if is_flat else step == pitch)):
        tiles.comparisons[named[0]] = Comparison(relation, lhs, rhs, tuple(named))


def select(tiles: Tiles, op: SelectOp) -> None:
    work = Computation(tiles, op)
    mask, *choices = work.inputs
    if_set, if_clear = map(work.source, choices)
    known = tiles.comparisons.get(tiles.variable(mask))
    if known is None or known.lhs.plan[1:3] != work.plan[1:3]:
        known = Comparison("NE", _unpacked(tiles, tiles.read(mask), work.plan), 0, ())
    tiles.write(work.dst, tiles.matrices.choose(known.relation, known.lhs, known.rhs, work.whole(if_set), if_clear))


def _unpacked(tiles: Tiles, mask: Matrix, plan: Plan) -> Matrix:
    """A byte for each element of `plan`, which is zero if its bit is."""
    matrices, (rows, cols) = tiles.matrices, _static_shape(tiles, plan)
    width = ceil_div(cols, 8)
    if rows > mask.plan.rows.most or width > mask.plan.row_bytes:
        raise tiles.builder.error(f"needs a bit for each of {rows}x{cols} elements, but the mask has fewer valid ones")
    groups, stride = Extent.of(rows * width), mask.plan.row_bytes
    if stride != width:
        mask = matrices.restage([(mask, stride)], Plan(_BYTE, plan.rows, Extent.of(width)), stride)
    eights = Plan(_BYTE, groups, _EIGHT)
    repeated = matrices.apply("TROWEXPAND", eights, matrices.restage([(mask, width)], Plan(_BYTE, groups, ONE), 1))
    bits = matrices.apply("TAND", eights, repeated, matrices.apply("TCOLEXPAND", eights, _weights(matrices)))
    return matrices.restage([(bits, 8)], Plan(_BYTE, plan.rows, plan.cols), 8 * width)
