"""Queues as front ends write them: named by an id, with slots in reserved buffers."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import I32, BoolAttr, FlatSymbolRefAttr, IndexType, IntegerAttr, StringAttr, i32
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, opt_prop_def, prop_def, result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import AddressSpaceAttr, KernelKind
from ptoas.dialects.pto.base import SEGMENTED, kernel_kind
from ptoas.dialects.pto.buffers import check_valid_operands
from ptoas.dialects.pto.dps import parse_typed_operands, print_typed_operands
from ptoas.dialects.pto.queues import Direction, QueueShapeOp, SettingsOp, SplitOp
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.types import PtrType, TileBufType, tile_of
from ptoas.dialects.pto.views import INDEX


class _BufferOp(SettingsOp):
    buffer_name = prop_def(StringAttr, prop_name="name")
    addr = result_def(i32)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = cls.parse_settings(parser) | parser.parse_optional_attr_dict()
        parser.parse_punctuation("->")
        return cls.make({}, [parser.parse_type()], attributes)

    def print(self, printer: Printer) -> None:
        self.print_settings(printer)
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" -> {self.addr.type}")


@irdl_op_definition
class ReserveBufferOp(_BufferOp):
    """Keeps bytes of this core's memory for a queue's slots, for the whole function."""

    name = "pto.reserve_buffer"
    size = prop_def(IntegerAttr[I32])
    space = prop_def(AddressSpaceAttr, prop_name="location")
    auto = prop_def(BoolAttr)
    base = opt_prop_def(IntegerAttr[I32])
    SETTINGS: ClassVar = ("name", "size", "location", "auto", "base")

    def check(self, arch: Arch) -> None:
        rules.require(self.size.value.data > 0, "expects size to be greater than 0")
        rules.require(self.space.data in (Space.VEC, Space.MAT), "expects location to be vec or mat")
        rules.require(bool(self.auto) == (self.base is None), "expects a base exactly when auto = false")


@irdl_op_definition
class ImportReservedBufferOp(_BufferOp):
    """The address of a buffer that another function reserves."""

    name = "pto.import_reserved_buffer"
    peer_func = prop_def(FlatSymbolRefAttr)
    SETTINGS: ClassVar = ("name", "peer_func")


class FrontendQueueOp(SettingsOp):
    id = opt_prop_def(IntegerAttr[I32])

    @property
    def queue_id(self) -> int:
        return self.number("id") or 0

    def check(self, arch: Arch) -> None:
        super().check(arch)
        rules.require(kernel_kind(self) is self.CORE, f"must be in a function with pto.kernel_kind<{self.CORE}>")


class FrontendInitializeOp(FrontendQueueOp, QueueShapeOp):
    gm_slot_buffer = opt_operand_def(PtrType)
    c2v_consumer_buf = opt_operand_def(i32)
    v2c_consumer_buf = opt_operand_def(i32)
    local_slot_num = opt_prop_def(IntegerAttr[I32])
    irdl_options = SEGMENTED
    SETTINGS: ClassVar[tuple[str, ...]] = ("id", "dir_mask", "slot_size", "slot_num", "local_slot_num", "nosplit")

    def consumer_buffers(self) -> list[SSAValue | None]:
        """The slots' addresses, for the directions that the queue has."""
        buffers = {Direction.DIR_C2V: self.c2v_consumer_buf, Direction.DIR_V2C: self.v2c_consumer_buf}
        return [buffer for direction, buffer in buffers.items() if direction & self.direction]

    def check(self, arch: Arch) -> None:
        super().check(arch)
        rules.require(all(self.consumer_buffers()), "expects a consumer buffer for each direction in dir_mask")
        if arch is Arch.A5:
            rules.require(self.local_slot_num is None, "takes no local_slot_num on a5")
        else:
            rules.require(self.gm_slot_buffer, "needs gm_slot_buffer on a2 and a3, where tiles pass through gm")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        settings = cls.parse_settings(parser)
        names = [name for name, _ in cls.get_irdl_definition().operands]

        def parse_one() -> tuple[str, SSAValue]:
            name = parser.expect(lambda: parser.parse_optional_keyword_in(names), f"expected {rules.one_of(names)}")
            parser.parse_punctuation("=")
            operand = parser.parse_unresolved_operand()
            parser.parse_punctuation(":")
            return name, parser.resolve_operand(operand, parser.parse_type())

        operands = dict(parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_one))
        return cls.make(operands, attributes=parser.parse_optional_attr_dict() | settings)

    def print(self, printer: Printer) -> None:
        def print_one(name: str) -> None:
            printer.print_string(f"{name} = ")
            print_typed_operands(printer, [getattr(self, name)])

        self.print_settings(printer)
        with printer.delimited(" (", ")"):
            printer.print_list((name for name, value in self.named_operands().items() if value), print_one)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class AicInitializePipeOp(FrontendInitializeOp):
    """The cube core's end of a queue."""

    name = "pto.aic_initialize_pipe"
    CORE: ClassVar = KernelKind.Cube


@irdl_op_definition
class AivInitializePipeOp(FrontendInitializeOp):
    """A vector core's end of a queue."""

    name = "pto.aiv_initialize_pipe"
    CORE: ClassVar = KernelKind.Vector


class FrontendTransferOp(FrontendQueueOp, SplitOp):
    SETTINGS: ClassVar[tuple[str, ...]] = ("id", "split")
    DIRECTION: ClassVar[Direction]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.make({}, attributes=cls.parse_settings(parser) | parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        self.print_settings(printer)
        printer.print_op_attributes(self.attributes)


class FrontendPushOp(FrontendTransferOp):
    tile = operand_def(TileBufType)

    def check(self, arch: Arch) -> None:
        super().check(arch)
        rules.in_space(self, Space.ACC if self.CORE is KernelKind.Cube else Space.VEC, "tile")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        with parser.in_parens():
            tile, *others = parse_typed_operands(parser)
        if others:
            parser.raise_error("expected one tile", position)
        return cls.make({"tile": tile}, attributes=cls.parse_settings(parser) | parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            print_typed_operands(printer, [self.tile])
        super().print(printer)


@irdl_op_definition
class TPushToAivOp(FrontendPushOp):
    """Sends an accumulator to the vector cores."""

    name = "pto.tpush_to_aiv"
    CORE: ClassVar = KernelKind.Cube
    DIRECTION: ClassVar = Direction.DIR_C2V


@irdl_op_definition
class TPushToAicOp(FrontendPushOp):
    """Sends a vec tile to the cube core."""

    name = "pto.tpush_to_aic"
    CORE: ClassVar = KernelKind.Vector
    DIRECTION: ClassVar = Direction.DIR_V2C


class FrontendPopOp(FrontendTransferOp):
    valid_row = opt_operand_def(IndexType)
    valid_col = opt_operand_def(IndexType)
    tile = result_def(TileBufType)
    irdl_options = SEGMENTED

    def check(self, arch: Arch) -> None:
        super().check(arch)
        tile = tile_of(self.tile)
        rules.in_space(self, Space.MAT if self.CORE is KernelKind.Cube else Space.VEC, "tile")
        rules.require(bool(self.valid_row) == bool(self.valid_col), "expects both valid sizes or neither")
        rules.require(not self.valid_row or tile.valid_shape == (None, None), "takes valid sizes only for a ?x? tile")
        check_valid_operands(self, tile)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = {}
        if parser.parse_optional_punctuation("("):
            operands["valid_row"] = parser.parse_operand(INDEX)
            parser.parse_punctuation(",")
            operands["valid_col"] = parser.parse_operand(INDEX)
            parser.parse_punctuation(")")
        attributes = cls.parse_settings(parser) | parser.parse_optional_attr_dict()
        parser.parse_punctuation("->")
        return cls.make(operands, [parser.parse_type()], attributes)

    def print(self, printer: Printer) -> None:
        if self.operands:
            with printer.in_parens():
                printer.print_list(self.operands, printer.print_ssa_value)
        super().print(printer)
        printer.print_string(f" -> {self.tile.type}")


@irdl_op_definition
class TPopFromAicOp(FrontendPopOp):
    """The next tile from the cube core."""

    name = "pto.tpop_from_aic"
    CORE: ClassVar = KernelKind.Vector
    DIRECTION: ClassVar = Direction.DIR_C2V


@irdl_op_definition
class TPopFromAivOp(FrontendPopOp):
    """The next tile from the vector cores."""

    name = "pto.tpop_from_aiv"
    CORE: ClassVar = KernelKind.Cube
    DIRECTION: ClassVar = Direction.DIR_V2C


@irdl_op_definition
class TFreeFromAicOp(FrontendTransferOp):
    """Gives a popped slot back to the cube core."""

    name = "pto.tfree_from_aic"
    CORE: ClassVar = KernelKind.Vector
    DIRECTION: ClassVar = Direction.DIR_C2V


@irdl_op_definition
class TFreeFromAivOp(FrontendTransferOp):
    """Gives a popped slot back to the vector cores."""

    name = "pto.tfree_from_aiv"
    CORE: ClassVar = KernelKind.Cube
    DIRECTION: ClassVar = Direction.DIR_V2C
