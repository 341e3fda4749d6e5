"""C++ for the ops that move and pad tiles, and for the cube."""

from ptoas.dialects.pto import fillpad, matmul, movement
from ptoas.dialects.pto.attributes import AccPhase, AtomicType, ReluPreMode, STPhase, TFillPadMode
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.tile_ops import library_name, tile_arguments
from ptoas.lowering.emitc.writer import Writer, handles


@handles(fillpad.TFillPadOp)
def _fill_pad(writer: Writer, op: fillpad.TFillPadOp) -> None:
    template = [] if op.mode is TFillPadMode.Normal else [f"pto::{spelling.enum(op.mode)}"]
    writer.call("TFILLPAD", tile_arguments(writer, op), template)


@handles(matmul.MatmulOp)
def _matmul(writer: Writer, op: matmul.MatmulOp) -> None:
    phase = [] if op.accPhase.data is AccPhase.Unspecified else [f"pto::{spelling.enum(op.accPhase.data)}"]
    writer.call(library_name(op), tile_arguments(writer, op), phase)


@handles(movement.TStoreOp)
def _store(writer: Writer, op: movement.TStoreOp) -> None:
    template = [] if op.stPhase.data is STPhase.Unspecified else [spelling.enum(op.stPhase.data)]
    relu = [] if op.reluPreMode.data is ReluPreMode.NoRelu else [spelling.enum(op.reluPreMode.data)]
    if relu or op.atomicType.data is not AtomicType.AtomicNone:
        template += [writer.type_of(op.src), f"decltype({writer[op.dst]})", spelling.enum(op.atomicType.data), *relu]
    writer.call("TSTORE", tile_arguments(writer, op), template)


@handles(movement.TileMoveOp)
def _move(writer: Writer, op: movement.TileMoveOp) -> None:
    modes = [f"pto::{spelling.enum(op.accToVecMode.data)}"] if op.accToVecMode else []
    if modes or op.reluPreMode.data is not ReluPreMode.NoRelu:
        modes.append(spelling.enum(op.reluPreMode.data))
    types = [writer.type_of(tile) for tile in (*op.outputs(), op.inputs()[0])]
    writer.call(library_name(op), tile_arguments(writer, op), types + modes if modes else None)
