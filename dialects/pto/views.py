"""Pointers into global memory, and strided views over it."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.irdl.declarative_assembly_format import (
    CustomDirective,
    ParsingState,
    PrintingState,
    TypeDirective,
    irdl_custom_directive,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import Pure

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import LayoutAttr
from ptoas.dialects.pto.base import SEGMENTED, PTOOp, constant_of
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.types import (
    PartitionTensorViewType,
    Pointer,
    PtrType,
    TensorViewType,
    ViewType,
    array_of,
    pointer_of,
)

INDEX = IndexType()
MAX_RANK = 5


@irdl_custom_directive
class Ptr(CustomDirective):
    """A pointer's type, which upstream prints without its name, as `<f32, gm>`."""

    typed: TypeDirective

    def parse(self, parser: Parser, state: ParsingState) -> None:
        is_bare = parser.lexer.input.at(parser.pos) == "<"
        self.typed.set(state, [PtrType(PtrType.parse_parameter(parser)) if is_bare else parser.parse_type()])

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        self.typed.print(printer, state, op)


def parse_index_list(parser: Parser) -> list[SSAValue]:
    return parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parser.parse_operand(INDEX))


def print_index_list(printer: Printer, prefix: str, values: Sequence[SSAValue]) -> None:
    printer.print_string(prefix)
    with printer.in_square_brackets():
        printer.print_list(values, printer.print_ssa_value)


def _parse_source_and_lists(parser: Parser, *keys: str) -> tuple[UnresolvedOperand, dict[str, list[SSAValue]]]:
    """`%source, key = [%a, %b], ...`"""
    source, lists = parser.parse_unresolved_operand(), {}
    for key in keys:
        parser.parse_punctuation(",")
        parser.parse_keyword(key)
        parser.parse_punctuation("=")
        lists[key] = parse_index_list(parser)
    return source, lists


def _print_source_and_lists(op: PTOOp, printer: Printer, *keys: str) -> None:
    printer.print_string(" ")
    printer.print_ssa_value(op.operands[0])
    for key in keys:
        print_index_list(printer, f", {key} = ", getattr(op, key))
    op.print_attributes(printer)


def view_sizes(view: SSAValue, given: Sequence[SSAValue]) -> list[int | SSAValue]:
    """The sizes of a view that is made with the `given` ones. Its type has the last word, if it has as many."""
    if len(typed := array_of(view).shape) != len(given):
        return list(given)
    return [size if static is None else static for static, size in zip(typed, given, strict=True)]


def _check_sizes(noun: str, values: Sequence[SSAValue], result: SSAValue) -> None:
    for axis, (value, typed) in enumerate(zip(values, array_of(result).shape, strict=True)):
        if (size := constant_of(value)) is not None:
            rules.require(size >= 0, f"expects {noun}[{axis}] not to be negative, but it is {size}")
            rules.require(typed in (None, size), f"has {size} for {noun}[{axis}], but the result type has {typed}")


class AddPtrOp(PTOOp):
    """A pointer moved on by `offset` elements."""

    name = "pto.addptr"
    ptr = operand_def(PtrType)
    offset = operand_def(IndexType)
    result = result_def(PtrType)
    traits = traits_def(Pure())
    DERIVES: ClassVar = True
    custom_directives = (Ptr,)
    SYNTAX: ClassVar = "$ptr `,` $offset attr-dict `:` custom<Ptr>(type($ptr)) `->` custom<Ptr>(type($result))"

    def check(self, arch: Arch) -> None:
        rules.require(self.ptr.type == self.result.type, "expects the result to have the pointer's type")


class MakeTensorViewOp(PTOOp):
    """Global memory from a pointer on, seen as an array with the given shape and strides, in elements."""

    name = "pto.make_tensor_view"
    ptr = operand_def(PtrType)
    shape = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    layout = opt_prop_def(LayoutAttr)
    result = result_def(TensorViewType)
    irdl_options = SEGMENTED
    traits = traits_def(Pure())
    DERIVES: ClassVar = True

    def check(self, arch: Arch) -> None:
        rank = len(array_of(self.result).shape)
        rules.require(pointer_of(self.ptr).space is Space.GM, "expects a pointer into gm")
        rules.same_dtype(self, "ptr", "result")
        rules.require(rank <= MAX_RANK, f"expects at most {MAX_RANK} dimensions, not {rank}")
        rules.require(len(self.shape) == len(self.strides) == rank, f"expects {rank} sizes and {rank} strides")
        _check_sizes("shape", self.shape, self.result)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pointer, lists = _parse_source_and_lists(parser, "shape", "strides")
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        position = parser.pos
        if not isinstance(view := parser.parse_type(), ViewType):
            parser.raise_error("expected a !pto.tensor_view type", position)
        resolved = parser.resolve_operand(pointer, PtrType(Pointer(view.data.dtype)))
        return cls.make({"ptr": resolved, **lists}, [view], attributes)

    def print(self, printer: Printer) -> None:
        _print_source_and_lists(self, printer, "shape", "strides")
        printer.print_string(f" : {self.result.type}")


class PartitionViewOp(PTOOp):
    """The part of a view with the given offsets and sizes."""

    name = "pto.partition_view"
    source = operand_def(TensorViewType)
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    result = result_def(PartitionTensorViewType)
    irdl_options = SEGMENTED
    traits = traits_def(Pure())
    DERIVES: ClassVar = True

    def check(self, arch: Arch) -> None:
        rank = len(array_of(self.source).shape)
        rules.same_dtype(self, "source", "result")
        for each in (rank, len(array_of(self.result).shape)):
            rules.require(each <= MAX_RANK, f"expects at most {MAX_RANK} dimensions, not {each}")
        rules.require(len(self.offsets) == len(self.sizes) == rank, f"expects {rank} offsets and {rank} sizes")
        if len(array_of(self.result).shape) == rank:
            _check_sizes("sizes", self.sizes, self.result)

    def doubts(self, arch: Arch) -> Iterator[str]:
        whole = self.source.owner.shape if isinstance(self.source.owner, MakeTensorViewOp) else ()
        for axis, values in enumerate(zip(self.offsets, self.sizes, whole, strict=False)):
            start, size, room = map(constant_of, values)
            if start is not None and size is not None and room is not None and not 0 <= start <= room - size:
                yield f"covers {start} to {start + size} in dimension {axis}, where the view has {room}"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, lists = _parse_source_and_lists(parser, "offsets", "sizes")
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        resolved = parser.resolve_operand(source, parser.parse_type())
        if not isinstance(resolved.type, ViewType):
            parser.raise_error("expected a !pto.tensor_view", source.span)
        if parser.parse_optional_punctuation("->") is None:
            sizes = tuple(map(constant_of, lists["sizes"]))
            result: Attribute = PartitionTensorViewType(resolved.type.data._replace(shape=sizes))
        else:
            result = parser.parse_type()
        return cls.make({"source": resolved, **lists}, [result], attributes)

    def print(self, printer: Printer) -> None:
        _print_source_and_lists(self, printer, "offsets", "sizes")
        printer.print_string(f" : {self.source.type} -> {self.result.type}")


class ViewQueryOp(PTOOp):
    tensor_view = operand_def(ViewType)
    dim_index = operand_def(IndexType)
    result = result_def(IndexType)
    traits = traits_def(Pure())
    SYNTAX: ClassVar[str] = "$tensor_view `,` $dim_index `:` type($tensor_view) `->` type($result) attr-dict"

    def check(self, arch: Arch) -> None:
        rank, axis = len(array_of(self.tensor_view).shape), constant_of(self.dim_index)
        rules.require(axis is None or 0 <= axis < rank, f"asks for dimension {axis} of a view that has {rank}")


class GetTensorViewDimOp(ViewQueryOp):
    """The size of one dimension of a view."""

    name = "pto.get_tensor_view_dim"


class GetTensorViewStrideOp(ViewQueryOp):
    """The stride of one dimension of a view, in elements."""

    name = "pto.get_tensor_view_stride"
