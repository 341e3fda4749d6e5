"""Ops whose definition and syntax are compiled on first use, since one kernel uses few of them."""

from functools import cache
from typing import ClassVar, Self

from xdsl.irdl import IRDLOperation, OpDef, irdl_op_definition
from xdsl.irdl.declarative_assembly_format import FormatProgram
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.metaclass import NoVirtualSubclasses


class LazyFormatOp(IRDLOperation, metaclass=NoVirtualSubclasses):
    """A subclass with a `name` is an op, and has no subclasses. It needs no `@irdl_op_definition`.

    `SYNTAX` is xDSL's `assembly_format`.
    """

    SYNTAX: ClassVar[str]

    @classmethod
    def get_irdl_definition(cls) -> OpDef:
        """xDSL asks this of each new op. The decorator gives the class its accessors, and replaces this method."""
        return irdl_op_definition(cls).get_irdl_definition()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return format_program(cls).parse(parser, cls)

    def print(self, printer: Printer) -> None:
        format_program(type(self)).print(printer, self)


@cache
def format_program(op_type: type[LazyFormatOp]) -> FormatProgram:
    return FormatProgram.from_str(op_type.SYNTAX, op_type.get_irdl_definition())
