"""The formulas of ops that spread one element over each row, each column or the whole of dst."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType, i32, i64
from xdsl.ir import SSAValue

from ptoas.dialects.pto import expand
from ptoas.dialects.pto.dps import VectorOp
from ptoas.dialects.pto.dtypes import is_integer
from ptoas.dialects.pto.target import BLOCK_BYTES, Space
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.lanewise import Lanes, Needs, expand_lanewise, lanewise
from ptoas.lowering.vpto.operands import TileOperand, tile_operand
from ptoas.lowering.vpto.ops.elementwise import add, at_precision, divide, maximum, minimum, multiply, subtract
from ptoas.lowering.vpto.scalar_casts import as_element
from ptoas.lowering.vpto.widening import Function


def _exp_of_difference(lanes: Lanes, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    if lanes.dtype == "f32":
        return lanes.builder.value("vexpdif", lhs, rhs, lanes.mask, part="ODD")
    return lanes.apply("vexp", subtract(lanes, lhs, rhs))


_FUNCTIONS: dict[type[VectorOp], Function] = {
    **dict.fromkeys((expand.TRowExpandAddOp, expand.TColExpandAddOp), add),
    **dict.fromkeys((expand.TRowExpandSubOp, expand.TColExpandSubOp), subtract),
    **dict.fromkeys((expand.TRowExpandMulOp, expand.TColExpandMulOp), multiply),
    **dict.fromkeys((expand.TRowExpandDivOp, expand.TColExpandDivOp), divide),
    **dict.fromkeys((expand.TRowExpandMaxOp, expand.TColExpandMaxOp), maximum),
    **dict.fromkeys((expand.TRowExpandMinOp, expand.TColExpandMinOp), minimum),
    **dict.fromkeys((expand.TRowExpandExpdifOp, expand.TColExpandExpdifOp), _exp_of_difference),
}


@lanewise(expand.TExpandsOp)
def _fill(lanes: Lanes, op: expand.TExpandsOp) -> SSAValue:
    return lanes.broadcast(op.scalar)


@expands(expand.TExpandsOp)
def _fill_in_either_memory(builder: Builder, op: expand.TExpandsOp) -> None:
    """In mat it fills the whole tile, with words of 16 or 32 bits."""
    if (dst := tile_operand(builder, op.dst)).type.space is Space.VEC:
        expand_lanewise(builder, op, _fill)
        return
    width, element = 8 * dst.type.element_bytes, as_element(builder, op.scalar, dst.dtype)
    if not is_integer(dst.dtype):
        element = builder.pure(arith.BitcastOp, [element], IntegerType(width))
    word = element if width == 32 else builder.pure(arith.ExtUIOp, [element], i32)
    if width == 8:
        word, width = builder.pure(arith.MuliOp, [word, builder.constant(0x101, i32)], i32), 16
    zero, one, blocks = (builder.constant(n, i64) for n in (0, 1, dst.type.size_bytes // BLOCK_BYTES))
    start, bits = dst.pointer(f"ui{width}"), IntegerAttr(width, i64)
    builder.emit("raw_fill_l1", start, zero, word, one, blocks, zero, fill_word_bits=bits)


@lanewise(expand.TRowExpandOp, needs=Needs.ROW)
def _spread_column(lanes: Lanes, op: expand.TRowExpandOp) -> SSAValue:
    return lanes.of_first_column(op.src)


@lanewise(expand.TColExpandOp, needs=Needs.COLUMN)
def _spread_row(lanes: Lanes, op: expand.TColExpandOp) -> SSAValue:
    return lanes.of_first_row(op.src)


@lanewise(*(op_type for op_type in _FUNCTIONS if issubclass(op_type, expand.ColExpandOp)), needs=Needs.COLUMN)
def _combine_columns(lanes: Lanes, op: expand.ColExpandOp) -> SSAValue:
    return at_precision(lanes, op, _FUNCTIONS[type(op)], lanes.of(op.src0), lanes.of_first_row(op.src1))


@lanewise(*(op_type for op_type in _FUNCTIONS if issubclass(op_type, expand.RowExpandOp)), needs=Needs.ROW)
def _combine_rows(lanes: Lanes, op: expand.RowExpandOp) -> SSAValue:
    if (swaps := _spreads_src0(lanes.builder, op)).known == 0:
        lhs, rhs = lanes.of(op.src0), lanes.of_first_column(op.src1)
    elif swaps.known == 1:
        lhs, rhs = lanes.of_first_column(op.src0), lanes.of(op.src1)
    else:
        lhs, rhs = (
            lanes.select(lanes.first(lanes.count * is_full), lanes.of(source), lanes.of_first_column(source))
            for source, is_full in ((op.src0, 1 - swaps), (op.src1, swaps))
        )
    return at_precision(lanes, op, _FUNCTIONS[type(op)], lhs, rhs)


def _spreads_src0(builder: Builder, op: expand.RowExpandOp) -> Int:
    """1 if only src1 has dst's valid shape, and otherwise 0."""
    if len(full := op.full_size_inputs()) == 1:
        return builder.index(int(full == ("src1",)))
    src0, src1, dst = (tile_operand(builder, value) for value in (op.src0, op.src1, op.dst))
    first, second = (_is_full(source, dst) for source in (src0, src1))
    return (1 - first) * second


def _is_full(source: TileOperand, dst: TileOperand) -> Int:
    if not source.type.is_row_major or source.cols.is_surely(dst.cols):
        return dst.builder.index(int(source.type.is_row_major))
    return 1 - (source.cols - dst.cols).at_least(dst.cols - source.cols).at_most(1)
