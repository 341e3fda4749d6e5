"""The scales by which a queue's `acc_push_epilogue` multiplies."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import I32, IntegerAttr, f32
from xdsl.irdl import operand_def, opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import kernel_kind
from ptoas.dialects.pto.dps import parse_typed_operands, print_typed_operands
from ptoas.dialects.pto.dtypes import DTypes
from ptoas.dialects.pto.queue_ends import QueueOp
from ptoas.dialects.pto.queue_epilogues import Scale
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.types import TileBufType


class SetQuantOp(QueueOp):
    """The fixpipe has one scale for all queues, so each push sets it anew, and it is the push that reads the scale."""

    id = opt_prop_def(IntegerAttr[I32])
    SETTINGS: ClassVar[tuple[str, ...]] = ("id",)
    SCALE: ClassVar[Scale]

    @property
    def queue_id(self) -> int:
        return self.number("id") or 0

    def check(self, arch: Arch) -> None:
        super().check(arch)
        rules.require(kernel_kind(self) is not KernelKind.Vector, "must be inside a cube kernel function or section")
        epilogue = self.named_end().epilogue
        rules.require(
            epilogue and epilogue.conversion.scale == self.SCALE,
            f"expects id = {self.queue_id} to name a queue with a {self.SCALE} quantization mode, "
            f"but it has {f'quant = {epilogue.quant}' if epilogue else 'no acc_push_epilogue'}",
        )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        with parser.in_parens():
            scale, *others = parse_typed_operands(parser)
        if others:
            parser.raise_error("expected one operand", position)
        ((name, _),) = cls.get_irdl_definition().operands
        return cls.make({name: scale}, attributes=cls.parse_settings(parser) | parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            print_typed_operands(printer, self.operands)
        self.print_settings(printer)
        self.print_other_attributes(printer)


class SetQuantScalarOp(SetQuantOp):
    """Gives the scale for the later pushes of this block to the queue `id`."""

    name = "pto.set_quant_scalar"
    scale = operand_def(f32)
    SCALE: ClassVar = "scalar"


class SetQuantVectorOp(SetQuantOp):
    """Names the tile of scales, one a column, that the later pushes of this block to the queue `id` read."""

    name = "pto.set_quant_vector"
    scaling_tile = operand_def(TileBufType)
    SCALE: ClassVar = "vector"

    def check(self, arch: Arch) -> None:
        rules.in_space(self, Space.SCALING, "scaling_tile")
        rules.dtype_in(self, DTypes("f16 bf16 f32" if arch is Arch.A5 else "i64"), arch, "scaling_tile")
        super().check(arch)
