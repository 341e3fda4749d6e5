"""The `linx` dialect: flat control flow, 64-bit scalars, and tiles that are values."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, IntegerAttr, StringAttr, UnitAttr, i64
from xdsl.ir import Block, Data, Dialect, SSAValue, TypeAttribute
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    opt_result_def,
    prop_def,
    result_def,
    successor_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from ptoas.dialects.linx.inline_asm import AsmOp

Cells = Literal["NORM", "M16", "M32", "N8", "BITS"]
"""Row-major, the three layouts of matrix operands, or a predicate."""


class Form(NamedTuple):
    """What a tile register holds. `rows` and `cols` are its valid shape or, if that is dynamic, the most it can be."""

    dtype: str
    rows: int
    cols: int
    element_bytes: int
    size: int
    cells: Cells = "NORM"
    is_shared: bool = False
    is_dynamic: bool = False

    @property
    def pitch(self) -> int:
        return power_of_two(self.cols)

    def span(self, stride: int) -> int:
        """The bytes from its first element to its last, in memory with that row stride."""
        return (self.rows - 1) * stride + self.cols * self.element_bytes


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


@irdl_attr_definition
class TileType(Data[Form], TypeAttribute):
    name = "linx.tile"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Form:
        parser.raise_error("only the compiler makes Linx tiles; linx.asm takes a !pto.tile_buf")

    def print_parameter(self, printer: Printer) -> None:
        form = self.data
        words = [f"{'<=' * form.is_dynamic}{form.rows}x{form.cols}x{form.dtype}", f"{form.size}B", form.cells]
        printer.print_string(f"<{', '.join(words + ['shared'] * form.is_shared)}>")


def form_of(value: SSAValue) -> Form | None:
    return value.type.data if isinstance(value.type, TileType) else None


@irdl_op_definition
class ConstantOp(IRDLOperation):
    name = "linx.constant"
    value = prop_def(IntegerAttr)
    result = result_def(i64)


@irdl_op_definition
class AluOp(IRDLOperation):
    """The scalar instruction `mnemonic`. The count of a shift is a constant."""

    name = "linx.alu"
    mnemonic = prop_def(StringAttr)
    lhs = operand_def(i64)
    rhs = operand_def(i64)
    result = result_def(i64)


@irdl_op_definition
class PeIndexOp(IRDLOperation):
    name = "linx.pe_index"
    result = result_def(i64)


@irdl_op_definition
class TileBlockOp(IRDLOperation):
    """One tile op. `header` has its BSTART and attribute words, and `shape` is the result's valid shape."""

    name = "linx.block"
    header = prop_def(ArrayAttr[StringAttr])
    tiles = var_operand_def(TileType)
    dimensions = var_operand_def(i64)
    registers = var_operand_def(i64)
    shape = var_operand_def(i64)
    result = opt_result_def(TileType)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)


@irdl_op_definition
class TemplateOp(IRDLOperation):
    """A `linx.asm` on values. The template counts `inputs`, and then the result."""

    name = "linx.template"
    template = prop_def(StringAttr)
    inputs = var_operand_def()
    result = opt_result_def(TileType)


@irdl_op_definition
class CopyOp(IRDLOperation):
    """Costs nothing if the allocator gives both ends one register."""

    name = "linx.copy"
    source = operand_def(TileType)
    shape = var_operand_def(i64)
    result = result_def(TileType)


@irdl_op_definition
class RestageOp(IRDLOperation):
    """Stores tiles on the stack, and loads one of another form. No instruction changes a tile's shape or layout.

    `shapes` has the rows and columns, and `places` the offset and row stride in bytes, of each tile and of the result.
    """

    name = "linx.restage"
    places = prop_def(DenseArrayBase)
    tiles = var_operand_def(TileType)
    shapes = var_operand_def(i64)
    result = result_def(TileType)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)


@irdl_op_definition
class UndefinedOp(IRDLOperation):
    """What a path that never wrote a tile hands on. `clobbered`: a write to another tile took its bytes."""

    name = "linx.undefined"
    clobbered = opt_prop_def(UnitAttr)
    result = result_def(TileType)


@irdl_op_definition
class BranchOp(IRDLOperation):
    name = "linx.br"
    arguments = var_operand_def()
    target = successor_def()
    traits = traits_def(IsTerminator())

    def __init__(self, target: Block, arguments: Sequence[SSAValue] = ()) -> None:
        super().__init__(operands=[arguments], successors=[target])


@irdl_op_definition
class ConditionalBranchOp(IRDLOperation):
    """On `setc.relation lhs, rhs`. Each successor has no other predecessor, and so is a place for its edge's copies."""

    name = "linx.cond_br"
    relation = prop_def(StringAttr)
    lhs = operand_def(i64)
    rhs = operand_def(i64)
    if_true = successor_def()
    if_false = successor_def()
    traits = traits_def(IsTerminator())


@irdl_op_definition
class ReturnOp(IRDLOperation):
    name = "linx.return"
    traits = traits_def(IsTerminator())


LINX = Dialect("linx", [AsmOp], [TileType])
"""What an input may name. The other ops are made by the lowering."""
