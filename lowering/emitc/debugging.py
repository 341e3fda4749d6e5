"""C++ that prints, or stops the kernel."""

from ptoas.dialects.pto import debugging
from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Writer, handles

_INTEGERS = {"l": "long", "ll": "long long", "j": "long", "z": "long", "t": "long"}


@handles(debugging.PrintOp)
def _print(writer: Writer, op: debugging.PrintOp) -> None:
    values = [f"({_argument_type(op, conversion)}){writer.operand(op.scalar)}" for conversion in op.conversions]
    writer.call("cce::printf", [spelling.string_literal(op.format_bytes), *values])


def _argument_type(op: debugging.PrintOp, conversion: debugging.Conversion) -> str:
    """printf reads what the format says, whatever it is given."""
    if conversion.takes_float:
        return "double" if dtype_of(op.scalar.type) == "f64" else "float"
    return "unsigned " * (conversion.letter in "uoxX") + _INTEGERS.get(conversion.length, "int")


@handles(debugging.TPrintOp)
def _print_tile(writer: Writer, op: debugging.TPrintOp) -> None:
    form = [f"pto::{spelling.enum(op.printFormat.data)}"] if op.printFormat else None
    writer.call("TPRINT", [writer[value] for value in op.operands], form)


@handles(debugging.TrapOp)
def _trap(writer: Writer, op: debugging.TrapOp) -> None:
    # The CPU simulator has no `trap`.
    for line in ("#if defined(__CPU_SIM)", "__builtin_trap();", "#else", "trap();", "#endif"):
        writer.code.add(line)
