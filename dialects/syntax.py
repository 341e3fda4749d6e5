"""Declarative op syntax that is compiled on first use."""

from functools import cache
from typing import ClassVar, Self

from xdsl.irdl import IRDLOperation
from xdsl.irdl.declarative_assembly_format import FormatProgram
from xdsl.parser import Parser
from xdsl.printer import Printer


class LazyFormatOp(IRDLOperation):
    """Like xDSL's `assembly_format`, which costs 2 ms an op at import whether or not the input uses the op."""

    SYNTAX: ClassVar[str]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return format_program(cls).parse(parser, cls)

    def print(self, printer: Printer) -> None:
        format_program(type(self)).print(printer, self)


@cache
def format_program(op_type: type[LazyFormatOp]) -> FormatProgram:
    return FormatProgram.from_str(op_type.SYNTAX, op_type.get_irdl_definition())
