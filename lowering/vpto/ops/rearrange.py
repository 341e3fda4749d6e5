"""Ops that turn a tile, or join two."""

from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import rearrange
from ptoas.dialects.pto.target import BLOCK_BYTES
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.integers import shifted
from ptoas.lowering.vpto.lanewise import Lanes, Needs, Run, along_lines
from ptoas.lowering.vpto.operands import tile_operand
from ptoas.lowering.vpto.strided import Grid, copy_lines, gathered, refuse_in_place


@expands(rearrange.TTransOp)
def _transpose(builder: Builder, op: rearrange.TTransOp) -> None:
    src, dst = tile_operand(builder, op.src), tile_operand(builder, op.dst)
    refuse_in_place(src, dst)
    if dst.type.is_row_major:
        copy_lines(Grid.of(src).transposed(), Grid.of(dst), src.cols, src.rows)
    else:
        copy_lines(Grid.of(src), Grid.of(dst).transposed(), src.rows, src.cols)


@expands(rearrange.TConcatOp)
def _concatenate(builder: Builder, op: rearrange.TConcatOp) -> None:
    src0, src1, dst = (tile_operand(builder, value) for value in (op.src0, op.src1, op.dst))
    copy_lines(Grid.of(src0), Grid.of(dst), dst.rows, src0.cols)
    copy_lines(Grid.of(src1), Grid.of(dst).columns_from(src0.cols), dst.rows, src1.cols)


def _count(lanes: Lanes, value: SSAValue) -> SSAValue:
    """The row's first index over its own size, in every lane."""
    size = tile_operand(lanes.builder, value).type.element_bytes
    repeated = lanes.viewed(lanes.of_first_column(value), lanes.dtype)
    return shifted(lanes, "vshrs", repeated, 32 - 8 * size + size.bit_length() - 1)


@expands(rearrange.TConcatIdxOp)
def _concatenate_counted(builder: Builder, op: rearrange.TConcatIdxOp) -> None:
    """The counts stay in registers, and become masks."""
    src1, dst = tile_operand(builder, op.src1), tile_operand(builder, op.dst)
    if not Grid.of(dst).is_aligned(dst.rows):
        raise op_error(op, f"needs a dst with {BLOCK_BYTES}-byte aligned rows in VPTO")
    with hoisting_scope(builder), along_lines(builder, "ui32", Run.ACROSS, (0, dst.rows), dst.cols, Needs.ROW) as lanes:
        everywhere = lanes.under(registers.all_lanes(builder, lanes.dtype))
        first, second = _count(everywhere, op.src0Idx), _count(everywhere, op.src1Idx)
        columns = registers.counting(builder, lanes.col, lanes.dtype)
        lanes.under(lanes.compare(columns, "lt", first)).store(lanes.of(op.src0), op.dst)
        # In src0's columns this wraps, to more than any count.
        offsets = lanes.apply("vsub", columns, first)
        rest = lanes.under(lanes.compare(offsets, "lt", second))
        found = gathered(src1, lanes.row * Grid.of(src1).pitch, offsets, rest.mask)
        rest.store(lanes.viewed(found, dst.dtype), op.dst)
