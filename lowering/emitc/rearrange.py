"""C++ for the ops that reduce, generate or reorder elements."""

from ptoas.dialects.pto import rearrange, reduce
from ptoas.lowering.emitc.tile_ops import tile_arguments
from ptoas.lowering.emitc.writer import Writer, handles


@handles(reduce.TColSumOp)
def _column_sum(writer: Writer, op: reduce.TColSumOp) -> None:
    writer.call("TCOLSUM", tile_arguments(writer, op) + [str(bool(op.isBinary)).lower()] * bool(op.tmp))


@handles(rearrange.TCIOp)
def _sequence(writer: Writer, op: rearrange.TCIOp) -> None:
    tiles = [writer.type_of(tile, in_full=True) for tile in (op.dst, op.tmp) if tile]
    writer.call("TCI", tile_arguments(writer, op), [*tiles, writer.type_of(op.start), str(int(bool(op.descending)))])
