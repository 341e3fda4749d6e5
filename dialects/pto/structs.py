"""Structs on the scalar unit's stack."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Data, Operation, TypeAttribute
from xdsl.irdl import irdl_attr_definition, operand_def, prop_def, result_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dtypes import dtype_of, family
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch

_FIELD_DTYPES = ("i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64")


@irdl_attr_definition
class StructType(Data[tuple[Attribute, ...]], TypeAttribute):
    """Numbered fields, each a scalar or a struct."""

    name = "pto.struct"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Attribute, ...]:
        with parser.in_angle_brackets():
            return tuple(parser.parse_comma_separated_list(parser.Delimiter.NONE, lambda: _parse_field(parser)))

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_list(self.data, printer.print_attribute)


def _parse_field(parser: AttrParser) -> Attribute:
    position = parser.pos
    field = parser.parse_type()
    if not isinstance(field, StructType) and family(dtype_of(field)) not in _FIELD_DTYPES:
        kinds = ", ".join(_FIELD_DTYPES)
        parser.raise_error(f"the field type {field} is not scalar-storable; use {kinds} or a !pto.struct", position)
    return field


class DeclareStructOp(PTOOp):
    """A struct on the scalar unit's stack, which lives to the end of its block."""

    name = "pto.declare_struct"
    s = result_def(StructType)
    SYNTAX: ClassVar = "attr-dict `->` type($s)"
    ONLY_YIELDS: ClassVar = True

    def check(self, arch: Arch) -> None:
        for user in (use.operation for use in self.s.uses):
            require(
                not user.has_trait(IsTerminator),
                f"gives its struct to '{user.name}', but a stack-local struct must not escape the scope that declares"
                " it; declare it in the outer scope and set its fields here",
            )


class FieldOp(PTOOp):
    """`path` has a field's number for each level of nesting."""

    path = prop_def(DenseArrayBase)

    @property
    def field_numbers(self) -> tuple[int, ...]:
        return tuple(map(int, self.path.get_values()))

    def check(self, arch: Arch) -> None:
        require(self.path.elt_type == i64, "expects path to be an array<i64>")
        field = self.operands[0].type
        for number in self.field_numbers:
            if not isinstance(field, StructType):
                raise VerifyException(f"has a path that goes on past a field of type {field}")
            require(0 <= number < len(field.data), f"has the field number {number}, which is out of range for {field}")
            field = field.data[number]
        require(not isinstance(field, StructType), f"expects its path to end at a scalar field, not at {field}")
        value = (*self.operands, *self.results)[1]
        require(value.type == field, f"expects value to have the field's type {field}, not {value.type}")

    @staticmethod
    def _parse_path(parser: Parser) -> dict[str, Attribute]:
        numbers = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parser.parse_integer(allow_boolean=False)
        )
        return {"path": DenseArrayBase.from_list(i64, numbers)}

    def _print_field(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.operands[0])
        printer.print_string(str(list(self.field_numbers)))


class StructGetOp(FieldOp):
    """value = the field of s at `path`"""

    name = "pto.struct_get"
    s = operand_def(StructType)
    value = result_def()
    ONLY_YIELDS: ClassVar = True

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_unresolved_operand()
        attributes = cls._parse_path(parser) | parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        struct = parser.resolve_operand(name, parser.parse_type())
        parser.parse_punctuation("->")
        return cls.make({"s": struct}, [parser.parse_type()], attributes)

    def print(self, printer: Printer) -> None:
        self._print_field(printer)
        self.print_attributes(printer, "path")
        printer.print_string(f" : {self.s.type} -> {self.value.type}")


class StructSetOp(FieldOp):
    """The field of s at `path` = value"""

    name = "pto.struct_set"
    s = operand_def(StructType)
    value = operand_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, path = parser.parse_unresolved_operand(), cls._parse_path(parser)
        parser.parse_punctuation(",")
        value, attributes = parser.parse_unresolved_operand(), parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        struct = parser.resolve_operand(name, parser.parse_type())
        parser.parse_punctuation(",")
        operands = {"s": struct, "value": parser.resolve_operand(value, parser.parse_type())}
        return cls.make(operands, attributes=path | attributes)

    def print(self, printer: Printer) -> None:
        self._print_field(printer)
        printer.print_string(", ")
        printer.print_ssa_value(self.value)
        self.print_attributes(printer, "path")
        printer.print_string(f" : {self.s.type}, {self.value.type}")


def check_escapes(op: Operation) -> None:
    """Raises `VerifyException` if a struct could get another name through `op`, and so outlive its storage."""
    if isinstance(op, FuncOp):
        for index, each in enumerate(op.function_type.inputs):
            if isinstance(each, StructType):
                raise VerifyException(
                    f"takes {each} as argument {index}, but a stack-local struct must not be a function argument;"
                    " pass its fields"
                )
        if _has_struct(op.function_type.outputs.data) and not _yields_declared_struct(op):
            raise VerifyException("returns a struct, but a stack-local struct must not be returned; return a field")
    elif _has_struct(op.result_types) and not isinstance(op, DeclareStructOp) and not _yields_declared_struct(op):
        raise VerifyException("gives a struct, but only 'pto.declare_struct' may produce a !pto.struct result")


def _has_struct(types: Sequence[Attribute]) -> bool:
    return any(isinstance(each, StructType) for each in types)


def _yields_declared_struct(op: Operation) -> bool:
    """The declaration then reports the fault, and is the better place for it."""
    ends = (block.last_op for region in op.regions for block in region.blocks if block.last_op)
    yielded = (value for end in ends if end.has_trait(IsTerminator) for value in end.operands)
    return any(isinstance(value.owner, DeclareStructOp) for value in yielded)
