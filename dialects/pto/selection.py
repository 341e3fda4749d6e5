"""The syntax and the attribute of the ops that pick elements by indices or by a mask pattern."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_attr_definition, opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.dps import parse_typed_operands, print_types
from ptoas.dialects.pto.enum_syntax import Bracketed
from ptoas.dialects.pto.reshaping import ReshapingOp, may_equal, parse_types_of, scaled
from ptoas.dialects.pto.tile import shape_text
from ptoas.dialects.pto.types import tile_of


class MaskPattern(StrEnum):
    """Which of each four elements are picked. The last digit stands for the first element."""

    P0101 = "P0101"
    P1010 = "P1010"
    P0001 = "P0001"
    P0010 = "P0010"
    P0100 = "P0100"
    P1000 = "P1000"
    P1111 = "P1111"

    @property
    def first(self) -> int:
        return self.value[::-1].index("1")

    @property
    def step(self) -> int:
        return 4 // self.value.count("1")


@irdl_attr_definition
class MaskPatternAttr(Bracketed, EnumAttribute[MaskPattern]):
    name = "pto.mask_pattern"


class SelectionOp(ReshapingOp):
    """With a pattern it is written `ins(%src, {maskPattern = ...} : T, "row")`: "row" picks within each row."""

    maskPattern = opt_prop_def(MaskPatternAttr)
    axis = opt_prop_def(StringAttr)
    INNER_ATTRIBUTES: ClassVar[tuple[str, ...]] = ("maskPattern", "axis")

    @property
    def picks_rows(self) -> bool:
        return self.axis is not None and self.axis.data == "col"

    @classmethod
    def input_names(cls, outputs: list[SSAValue]) -> tuple[str, ...]:
        return cls.INS

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("ins")
        parser.parse_punctuation("(")
        start, names = parser.pos, [parser.parse_unresolved_operand()]
        while parser.parse_optional_punctuation(",") and (name := parser.parse_optional_unresolved_operand()):
            names.append(name)
        attributes = parser.parse_optional_attr_dict()
        values = parse_types_of(parser, names)
        if parser.parse_optional_punctuation(","):
            attributes["axis"] = StringAttr(parser.parse_str_literal(', the axis "row" or "col"'))
        parser.parse_punctuation(")")
        parser.parse_keyword("outs")
        parser.parse_punctuation("(")
        position, results = parser.pos, parse_typed_operands(parser)
        parser.parse_punctuation(")")
        if (outputs := cls.bind(cls.OUTS, results)) is None:
            cls._refuse_count(parser, "outs", cls.OUTS, len(results), position)
        if (inputs := cls.bind(cls.input_names(results), values)) is None:
            cls._refuse_count(parser, "ins", cls.input_names(results), len(values), start)
        return cls.make({**inputs, **outputs}, attributes=attributes | parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(" ins(")
        printer.print_list(self.inputs(), printer.print_ssa_value)
        if self.maskPattern:
            printer.print_string(",")
            printer.print_op_attributes({"maskPattern": self.maskPattern})
        print_types(printer, self.inputs())
        if self.axis:
            printer.print_string(", ")
            printer.print_attribute(self.axis)
        printer.print_string(")")
        self.print_outputs(printer)

    def check_pattern(self) -> None:
        if self.maskPattern is None:
            rules.require(self.axis is None, "takes an axis only with maskPattern")
            return
        rules.require(
            self.axis and self.axis.data in ("row", "col"), 'expects the axis "row" or "col" after src\'s type'
        )
        rules.row_major(self, "src", "dst")

    def pattern_fault(self, dense: str, sparse: str) -> str | None:
        """Why the pattern does not pair the elements of one tile with some of the other's."""
        assert self.maskPattern
        step = self.maskPattern.data.step
        (rows, cols), found = (tile_of(getattr(self, name)).valid_shape for name in (dense, sparse))
        wanted = (scaled(rows, step), cols) if self.picks_rows else (rows, scaled(cols, step))
        if all(map(may_equal, wanted, found)):
            return None
        return (
            f"expects {sparse}'s valid shape to be {shape_text(wanted)} for {self.maskPattern.data} "
            f"and a {dense} of {shape_text((rows, cols))}, not {shape_text(found)}"
        )
