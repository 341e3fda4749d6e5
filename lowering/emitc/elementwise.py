"""C++ for the elementwise ops whose call is more than their operands."""

from ptoas.dialects.pto import elementwise
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.tile_ops import tile_arguments
from ptoas.lowering.emitc.writer import Writer, handles


@handles(elementwise.TCvtOp)
def _convert(writer: Writer, op: elementwise.TCvtOp) -> None:
    writer.call("TCVT", [*tile_arguments(writer, op), spelling.enum(op.rmode.data), spelling.enum(op.satmode.data)])
