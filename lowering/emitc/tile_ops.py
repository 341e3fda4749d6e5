"""Library calls for the ops that compute on tiles and move them."""

from xdsl.ir import Operation

from ptoas.dialects.pto import elementwise, matmul, movement, rearrange, reduce
from ptoas.dialects.pto.attributes import AccPhase, AtomicType, ReluPreMode, STPhase, TFillPadMode
from ptoas.dialects.pto.dps import DpsOp
from ptoas.dialects.pto.elementwise import high_precision
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Writer, handles


def _function(op: Operation) -> str:
    return op.name.removeprefix("pto.").replace(".", "_").upper()


def _arguments(writer: Writer, op: DpsOp) -> list[str]:
    return [writer[value] for value in (*op.outputs(), *op.inputs())]


@handles(DpsOp)
def _plain(writer: Writer, op: DpsOp) -> None:
    """`pto.tadd ins(a, b) outs(d)` is `TADD(d, a, b)`."""
    precision = high_precision(op)
    algorithm = precision and f"pto::{type(precision).__name__.removesuffix('PrecisionAttr')}Algorithm::HIGH_PRECISION"
    writer.call(_function(op), _arguments(writer, op), [algorithm] if algorithm else None)


@handles(elementwise.TCvtOp)
def _convert(writer: Writer, op: elementwise.TCvtOp) -> None:
    writer.call("TCVT", [*_arguments(writer, op), spelling.enum(op.rmode.data), spelling.enum(op.satmode.data)])


@handles(reduce.TColSumOp)
def _column_sum(writer: Writer, op: reduce.TColSumOp) -> None:
    writer.call("TCOLSUM", _arguments(writer, op) + [str(bool(op.isBinary)).lower()] * bool(op.tmp))


@handles(rearrange.TCIOp)
def _sequence(writer: Writer, op: rearrange.TCIOp) -> None:
    tiles = [writer.type_of(tile, in_full=True) for tile in (op.dst, op.tmp) if tile]
    writer.call("TCI", _arguments(writer, op), [*tiles, writer.type_of(op.start), str(int(bool(op.descending)))])


@handles(rearrange.TFillPadOp)
def _fill_pad(writer: Writer, op: rearrange.TFillPadOp) -> None:
    template = [] if op.mode is TFillPadMode.Normal else [f"pto::{spelling.enum(op.mode)}"]
    writer.call("TFILLPAD", _arguments(writer, op), template)


@handles(matmul.MatmulOp)
def _matmul(writer: Writer, op: matmul.MatmulOp) -> None:
    phase = [] if op.accPhase.data is AccPhase.Unspecified else [f"pto::{spelling.enum(op.accPhase.data)}"]
    writer.call(_function(op), _arguments(writer, op), phase)


@handles(movement.TStoreOp)
def _store(writer: Writer, op: movement.TStoreOp) -> None:
    template = [] if op.stPhase.data is STPhase.Unspecified else [spelling.enum(op.stPhase.data)]
    relu = [] if op.reluPreMode.data is ReluPreMode.NoRelu else [spelling.enum(op.reluPreMode.data)]
    if relu or op.atomicType.data is not AtomicType.AtomicNone:
        template += [writer.type_of(op.src), f"decltype({writer[op.dst]})", spelling.enum(op.atomicType.data), *relu]
    writer.call("TSTORE", _arguments(writer, op), template)


@handles(movement.TileMoveOp)
def _move(writer: Writer, op: movement.TileMoveOp) -> None:
    modes = [f"pto::{spelling.enum(op.accToVecMode.data)}"] if op.accToVecMode else []
    if modes or op.reluPreMode.data is not ReluPreMode.NoRelu:
        modes.append(spelling.enum(op.reluPreMode.data))
    types = [writer.type_of(tile) for tile in (*op.outputs(), op.inputs()[0])]
    writer.call(_function(op), _arguments(writer, op), types + modes if modes else None)
