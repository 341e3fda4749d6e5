"""C++ for the elementwise ops whose call is more than their operands."""

from ptoas.dialects.pto import convert, fused, masks, partial, powers, quantise, quantise_mx
from ptoas.dialects.pto.dtypes import is_integer
from ptoas.dialects.pto.target import Pipe, runs_in_order
from ptoas.dialects.pto.types import element_dtype
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.tile_ops import algorithm, library_name, tile_arguments
from ptoas.lowering.emitc.writer import Writer, handles


@handles(convert.TCvtOp)
def _convert(writer: Writer, op: convert.TCvtOp) -> None:
    writer.call("TCVT", [*tile_arguments(writer, op), spelling.enum(op.rmode.data), spelling.enum(op.sat_mode.data)])


@handles(masks.CompareOp)
def _compare(writer: Writer, op: masks.CompareOp) -> None:
    writer.call(library_name(op), [*tile_arguments(writer, op), spelling.enum(op.cmpMode.data)])


def _order_steps(writer: Writer) -> None:
    """The sync inserter sees one op, so it puts nothing between the op's calls."""
    if not runs_in_order(writer.arch, Pipe.V):
        writer.call("pipe_barrier", [Pipe.V])


@handles(fused.ThreeTermOp)
def _three_terms(writer: Writer, op: fused.ThreeTermOp) -> None:
    """The library has TADDC and its kin only in its CPU simulator."""
    dst, first, second, third = tile_arguments(writer, op)
    writer.call(library_name(op).removesuffix("C"), [dst, first, second])
    _order_steps(writer)
    writer.call("TADD", [dst, dst, third])


@handles(fused.TAddReluOp)
def _add_relu(writer: Writer, op: fused.TAddReluOp) -> None:
    """The library has no TADDRELU, and no TRELU for i16."""
    dst = writer[op.dst]
    writer.call("TADD", tile_arguments(writer, op))
    _order_steps(writer)
    if is_integer(element_dtype(op.dst)):
        writer.call("TMAXS", [dst, dst, "0"])
    else:
        writer.call("TRELU", [dst, dst])


@handles(powers.PowerOp)
def _power(writer: Writer, op: powers.PowerOp) -> None:
    """For integers the library wants a scratch tile too, and never touches it. So dst stands in."""
    arguments = tile_arguments(writer, op)
    writer.call(library_name(op), [*arguments, arguments[0]] if op.is_integral else arguments, algorithm(op))


@handles(partial.PartialIndexOp)
def _partial_with_indices(writer: Writer, op: partial.PartialIndexOp) -> None:
    tiles = (op.dst, op.src0, op.src1, op.dstIdx, op.src0Idx, op.src1Idx)
    writer.call(library_name(op), [writer[tile] for tile in tiles])


@handles(quantise.TQuantOp)
def _quantise(writer: Writer, op: quantise.TQuantOp) -> None:
    tiles = [writer[tile] for tile in (op.dst, op.src, op.fp, op.tmp) if tile]
    offset = [f"&{writer.operand(op.offset)}"] if op.offset else []
    writer.call("TQUANT", [*tiles, *offset], [f"pto::{spelling.enum(op.quant_type.data)}"])


@handles(quantise_mx.TQuantMxOp)
def _quantise_mx(writer: Writer, op: quantise_mx.TQuantMxOp) -> None:
    if op.storeMode:
        template = [f"pto::{spelling.enum(mode)}" for mode in (op.quant_type.data, op.storeMode.data)]
    else:
        scheme = op.quantScaleAlg.data.title() + ("MxFp4E2M1" if op.is_fp4 else "MxFp8E4M3")
        template = ["0" if op.groups_rows else "1", f"pto::MxQuantAlg::{scheme}", *["true"] * op.interleaves]
    by_pointer = [f"&{writer.operand(tile)}" for tile in op.outputs()[1:]]
    writer.call("TQUANT", [writer[op.dst], writer[op.src], *by_pointer], template)
