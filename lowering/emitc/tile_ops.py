"""The library call of a tile op that has no handler of its own."""

from xdsl.ir import Operation

from ptoas.dialects.pto.dps import DpsOp
from ptoas.dialects.pto.elementwise import high_precision
from ptoas.lowering.emitc.writer import Writer, handles


def library_name(op: Operation) -> str:
    return op.name.removeprefix("pto.").replace(".", "_").upper()


def tile_arguments(writer: Writer, op: DpsOp) -> list[str]:
    return [writer[value] for value in (*op.outputs(), *op.inputs())]


def algorithm(op: DpsOp) -> list[str]:
    """The template argument that asks for high precision, if the op does."""
    if (precision := high_precision(op)) is None:
        return []
    return [f"pto::{type(precision).__name__.removesuffix('PrecisionAttr')}Algorithm::HIGH_PRECISION"]


@handles(DpsOp)
def _plain(writer: Writer, op: DpsOp) -> None:
    """`pto.tadd ins(a, b) outs(d)` is `TADD(d, a, b)`."""
    writer.call(library_name(op), tile_arguments(writer, op), algorithm(op))
