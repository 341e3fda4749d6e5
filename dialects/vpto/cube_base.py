"""What the cube core's instructions share: the ranges of their fields, and pieces of their syntax."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from ptoas.dialects.pto.base import PTOOp, constant_of
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Space
from ptoas.dialects.pto.types import Pointer
from ptoas.dialects.vpto.base import VPTOOp
from ptoas.dialects.vpto.bursts import buffer_of

FRACTAL_BYTES = 512


def strip_width(dtype: str) -> int:
    """The elements in 32 bytes. The cube counts 4-bit floats one by one."""
    return BLOCK_BYTES // DTYPE_BYTES[dtype] * (1 + (family(dtype) == "f4"))


def bits(width: int, least: int = 0) -> range:
    return range(least, 1 << width)


def range_text(allowed: range) -> str:
    steps = f"a multiple of {allowed.step} " * (allowed.step > 1)
    return f"{steps}from {allowed[0]} to {allowed[-1]}"


class CubeOp(VPTOOp):
    SPACES: ClassVar[Mapping[str, Space]] = {}
    """The memory that each pointer is into."""
    FIELDS: ClassVar[Mapping[str, range]] = {}
    """What integer operands may be. The verifier checks constants, and the simulator the rest."""

    def check(self, arch: Arch) -> None:
        for name, space in self.SPACES.items():
            if value := self.operand(name):
                buffer = buffer_of(value.type)
                require(buffer and buffer.space is space, f"expects {name} to point to {space}, not to be {value.type}")
        for name, allowed in self.FIELDS.items():
            number = constant_of(self.operand(name))
            if number is not None:
                require(number in allowed, f"expects {name} to be {range_text(allowed)}, not {number}")

    def buffer(self, name: str) -> Pointer:
        """For an operand whose memory has been checked."""
        buffer = buffer_of(getattr(self, name).type)
        assert buffer is not None
        return buffer


def plain_syntax(*names: str) -> str:
    """`%a, %b {attributes} : A, B`"""
    operands, types = (" `,` ".join(form.format(name) for name in names) for form in ("${}", "type(${})"))
    return f"{operands} attr-dict `:` {types}"


def parse_named(parser: Parser, names: Iterable[str]) -> dict[str, UnresolvedOperand]:
    """An operand for each name, with commas between."""
    found: dict[str, UnresolvedOperand] = {}
    for name in names:
        if found:
            parser.parse_punctuation(",", f" and then the operand {name}")
        found[name] = parser.parse_unresolved_operand()
    return found


def parse_types(parser: Parser, operands: Mapping[str, UnresolvedOperand]) -> dict[str, SSAValue]:
    """`: A, B`, in the order in which the operands were written."""
    parser.parse_punctuation(":")
    position = parser.pos
    types = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
    if len(types) != len(operands):
        parser.raise_error(f"expected {len(operands)} types, one for each operand, not {len(types)}", position)
    return {name: parser.resolve_operand(operands[name], found) for name, found in zip(operands, types, strict=True)}


def given(op: PTOOp, names: Iterable[str]) -> list[SSAValue]:
    return [value for name in names if (value := op.operand(name))]


def print_values(printer: Printer, lead: str, values: Sequence[SSAValue], end: str = "") -> None:
    printer.print_string(lead)
    printer.print_list(values, printer.print_ssa_value)
    printer.print_string(end)


def print_types(printer: Printer, values: Sequence[SSAValue], lead: str = " : ") -> None:
    printer.print_string(lead)
    printer.print_list((value.type for value in values), printer.print_attribute)
