"""Comparisons, which write a bit for each element, and selections by such bits."""

from collections.abc import Callable

from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import masks
from ptoas.dialects.pto.types import TileBufType
from ptoas.dialects.vpto.types import VRegType, lanes_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.lanewise import Lanes, Needs, Run, element_strides, elements_left, lanewise, mask_pitch
from ptoas.lowering.vpto.operands import TileOperand, tile_operand
from ptoas.lowering.vpto.scalar_casts import as_element

_LEAST_STORED_BITS = 128


def _require_room(mask: TileOperand, elements: TileOperand) -> None:
    rows, bits = mask.type.rows, 8 * mask.type.cols * mask.type.element_bytes
    if (elements.rows.known or 0) > rows or (elements.cols.known or 0) > bits:
        raise op_error(mask.builder.origin, f"needs a bit for each valid element, but the mask has {rows}x{bits}")


@lanewise(masks.TSelOp, masks.TSelSOp, needs=Needs.COLUMN)
def _select(lanes: Lanes, op: masks.SelectOp) -> SSAValue:
    mask, if_set, if_clear = (getattr(op, name) for name in op.INS if name not in op.SCRATCH)
    _require_room(tile_operand(lanes.builder, mask), tile_operand(lanes.builder, op.outputs()[0]))
    other = lanes.of(if_clear) if isinstance(if_clear.type, TileBufType) else lanes.broadcast(if_clear)
    return lanes.select(lanes.of_bits(mask), lanes.of(if_set), other)


def _store_bits(
    dst: TileOperand, offset: Int, dtype: str, start: Int, end: Int, compare: Callable[[Int], SSAValue]
) -> None:
    """Those of one register from `start` on, or of two if the lanes have 32 bits."""
    builder, count = dst.builder, lanes_of(dtype)
    bits = compare(start)
    if count < _LEAST_STORED_BITS and end.known is not None and end.known <= count:
        bits = builder.value("ppack", bits, part="LOWER")
    elif count < _LEAST_STORED_BITS:
        pair = [registers.viewed(builder, half, "i8") for half in (bits, compare(start + count))]
        bits = builder.emit("pdintlv_b8", *pair, results=[half.type for half in pair])[0]
    builder.emit("psts", bits, dst.pointer(), offset.to(), dist="NORM" if count > _LEAST_STORED_BITS else "PK")


@expands(masks.CompareOp)
def _compare(builder: Builder, op: masks.CompareOp) -> None:
    """The bits of tcmp's rows go to the rows of dst. Those of tcmps follow one another."""
    first, second = op.inputs()
    src, dst = tile_operand(builder, first), tile_operand(builder, op.outputs()[0])
    at_once, pitch = max(lanes_of(src.dtype), _LEAST_STORED_BITS), mask_pitch(dst)
    _require_room(dst, src)
    is_scalar = not isinstance(second.type, TileBufType)
    is_one_row = is_scalar and lanes_of(src.dtype) < at_once
    rows, end = (1, src.rows * src.cols) if is_one_row else (src.rows, src.cols)
    row_bytes = end.in_units_of(at_once) * (at_once // 8) if is_scalar else pitch

    with hoisting_scope(builder), builder.loop(end, at_once) as along, builder.loop(rows) as row:

        def compare(start: Int) -> SSAValue:
            count = elements_left(builder, end, start, at_once).at_least(0)
            lanes = Lanes(builder, src.dtype, Run.ACROSS, row.counter, start, count)
            lhs = _in_row_order(lanes, first) if is_one_row else lanes.of(first)
            rhs = as_element(builder, second, src.dtype) if is_scalar else lanes.of(second)
            return lanes.compare(lhs, op.cmpMode.data.value, rhs)

        _store_bits(dst, row.counter * row_bytes + along.counter // 8, src.dtype, along.counter, end, compare)


def _in_row_order(lanes: Lanes, source: SSAValue) -> SSAValue:
    """The valid 32-bit elements from number `lanes.col` on, counted row by row."""
    builder, tile = lanes.builder, tile_operand(lanes.builder, source)
    down, across = element_strides(tile)
    if tile.rows.known == 1 or (tile.cols.known, across) == (down, 1):
        return lanes.of(source)
    cols = tile.cols.at_least(1)
    if cols.known is not None and cols.known % lanes_of(tile.dtype) == 0:
        return Lanes(builder, tile.dtype, Run.ACROSS, lanes.col // cols, lanes.col % cols, lanes.count).of(source)
    numbers, width = registers.counting(builder, lanes.col, "i32"), registers.broadcast(builder, cols.to(), "i32")
    rows = lanes.apply("vdiv", numbers, width)
    columns = lanes.apply("vsub", numbers, lanes.apply("vmul", rows, width))
    offsets = lanes.apply("vadd", lanes.apply("vmuls", rows, down), lanes.apply("vmuls", columns, across))
    return builder.value("vgather2", tile.pointer(), offsets, lanes.mask, result=VRegType.of(tile.dtype))
