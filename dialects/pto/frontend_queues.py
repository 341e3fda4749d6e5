"""Queues as front ends write them: named by an id, with slots in reserved buffers."""

from collections.abc import Iterator
from typing import ClassVar, Self

from xdsl.dialects.builtin import I32, BoolAttr, FlatSymbolRefAttr, IndexType, IntegerAttr, StringAttr, i32, i64
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, opt_operand_def, opt_prop_def, prop_def, result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.allocations import check_valid_operands
from ptoas.dialects.pto.attributes import AddressSpaceAttr, KernelKind
from ptoas.dialects.pto.base import SEGMENTED, PTOOp, arch_of
from ptoas.dialects.pto.dps import print_typed_operands
from ptoas.dialects.pto.effects import Reserved
from ptoas.dialects.pto.queue_ends import Direction, QueueEndOp, QueueOp, SettingsOp
from ptoas.dialects.pto.queue_transfers import ENTRY, Move, TransferOp
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.types import PtrType, TensorViewType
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
        self.print_other_attributes(printer)
        printer.print_string(f" -> {self.addr.type}")


class ReserveBufferOp(_BufferOp):
    """Keeps bytes of this core's memory for a queue's slots, for the whole function."""

    name = "pto.reserve_buffer"
    size = prop_def(IntegerAttr[I32])
    space = prop_def(AddressSpaceAttr, prop_name="location")
    auto = prop_def(BoolAttr, prop_name="autoAlloc")
    base = opt_prop_def(IntegerAttr[I32])
    SETTINGS: ClassVar = ("name", "size", "location", "auto", "base")

    def reserved_bytes(self) -> Iterator[Reserved]:
        if self.base is not None:
            yield Reserved(self.space.data, self.base.value.data, self.size.value.data)

    def check(self, arch: Arch) -> None:
        rules.require(self.size.value.data > 0, "expects size to be greater than 0")
        rules.require(self.space.data in (Space.VEC, Space.MAT), "expects location to be vec or mat")
        rules.require(bool(self.auto) == (self.base is None), "expects a base exactly when auto = false")
        rules.require((self.number("base") or 0) >= 0, "expects base not to be negative")


class ImportReservedBufferOp(_BufferOp):
    """The address of a buffer that another function reserves."""

    name = "pto.import_reserved_buffer"
    peer_func = prop_def(FlatSymbolRefAttr)
    SETTINGS: ClassVar = ("name", "peer_func")


class FrontendQueueOp(QueueOp):
    id = opt_prop_def(IntegerAttr[I32])

    @property
    def queue_id(self) -> int:
        return self.number("id") or 0


class FrontendInitializeOp(FrontendQueueOp, QueueEndOp):
    gm_slot_buffer = opt_operand_def(PtrType)
    gm_slot_tensor = opt_operand_def(TensorViewType)
    c2v_consumer_buf = opt_operand_def(i32)
    v2c_consumer_buf = opt_operand_def(i32)
    local_slot_num = opt_prop_def(IntegerAttr[I32])
    irdl_options = SEGMENTED
    SETTINGS: ClassVar[tuple[str, ...]] = (
        "id",
        "dir_mask",
        "slot_size",
        "slot_num",
        "local_slot_num",
        "nosplit",
        "acc_push_epilogue",
    )

    @property
    def ring(self) -> SSAValue | None:
        return self.gm_slot_tensor or (None if arch_of(self) is Arch.A5 else self.gm_slot_buffer)

    def consumer_base(self, space: Space) -> SSAValue | None:
        """Front ends give an address for a way that the queue lacks too."""
        if space not in (way.consumer_space for way in self.direction.ways):
            return None
        return self.c2v_consumer_buf if space is Space.VEC else self.v2c_consumer_buf

    def check(self, arch: Arch) -> None:
        super().check(arch)
        rules.require(self.named_end() is self, f"initializes the queue with id {self.queue_id} a second time")
        rules.require(arch is not Arch.A5 or self.local_slot_num is None, "takes no local_slot_num on a5")
        if self.gm_slot_tensor:
            rules.require(not self.gm_slot_buffer, "takes gm_slot_tensor or gm_slot_buffer, not both")
            rules.require(
                not self.v2c_consumer_buf and (not self.c2v_consumer_buf or self.direction is Direction.DIR_C2V),
                "takes gm_slot_tensor alone, or with c2v_consumer_buf and dir_mask = 1",
            )
            rules.require(
                self.c2v_consumer_buf or self.local_slot_num is None, "takes local_slot_num only with a consumer buffer"
            )
        else:
            rules.require(
                len(self.consumer_bases()) == len(self.direction.ways),
                "expects a consumer buffer for each direction in dir_mask",
            )
        rules.require(
            not self.epilogue or (self.c2v_consumer_buf and isinstance(self.c2v_consumer_buf.owner, _BufferOp)),
            "expects c2v_consumer_buf to come from pto.reserve_buffer or pto.import_reserved_buffer, "
            "by which the two ends of a queue with acc_push_epilogue find each other",
        )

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
        self.print_other_attributes(printer)


class AicInitializePipeOp(FrontendInitializeOp):
    """The cube core's end of a queue."""

    name = "pto.aic_initialize_pipe"
    CORE: ClassVar = KernelKind.Cube


class AivInitializePipeOp(FrontendInitializeOp):
    """A vector core's end of a queue."""

    name = "pto.aiv_initialize_pipe"
    CORE: ClassVar = KernelKind.Vector


class FrontendTransferOp(FrontendQueueOp, TransferOp):
    SETTINGS: ClassVar[tuple[str, ...]] = ("id", "split")

    @property
    def initializer(self) -> QueueEndOp:
        return self.named_end()

    def allows_odd_split(self, end: QueueEndOp) -> bool:
        return super().allows_odd_split(end) and not end.operand("gm_slot_buffer")

    def check(self, arch: Arch) -> None:
        super().check(arch)
        end = self.initializer
        rules.require(self.ways[0] & end.direction, f"goes against its queue's dir_mask = {end.direction.value}")
        rules.require(
            not (self.carried_view and end.operand("gm_slot_buffer")),
            "takes a tensor_view only on a queue with gm_slot_tensor",
        )

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if (view := self.carried_view) and not self.results and isinstance(source := view.owner, PTOOp):
            wanted = Move.ALLOC if self.MOVE is Move.PUSH else Move.POP
            if not isinstance(source, TransferOp) or (source.MOVE, source.queue_id) != (wanted, self.queue_id):
                yield f"hands on the queue's own slot, but this view is from no t{wanted.name.lower()} of that queue"


class FrontendAllocOp(FrontendTransferOp):
    entry = result_def(TensorViewType)
    MOVE: ClassVar = Move.ALLOC


class FrontendPushOp(FrontendTransferOp):
    MOVE: ClassVar = Move.PUSH
    READS: ClassVar = ("tile",)


class FrontendPopOp(FrontendTransferOp):
    tile = result_def(ENTRY)
    irdl_options = SEGMENTED
    MOVE: ClassVar = Move.POP

    def check(self, arch: Arch) -> None:
        rows, cols, tile = self.operand("valid_row"), self.operand("valid_col"), self.carried_tile
        rules.require(bool(rows) == bool(cols), "expects both valid sizes or neither")
        rules.require(not rows or (tile and tile.valid_shape == (None, None)), "takes valid sizes only for a ?x? tile")
        if tile:
            check_valid_operands(self, tile)
        super().check(arch)
        rules.require(rows or not self.is_odd, "expects each core's own valid_row and valid_col for an odd split")

    @classmethod
    def parse_operands(cls, parser: Parser) -> dict[str, SSAValue]:
        if not parser.parse_optional_punctuation("("):
            return {}
        rows = parser.parse_operand(INDEX)
        parser.parse_punctuation(",")
        cols = parser.parse_operand(INDEX)
        parser.parse_punctuation(")")
        return {"valid_row": rows, "valid_col": cols}

    def print_operands(self, printer: Printer, values: list[SSAValue]) -> None:
        printer.print_list(values, printer.print_ssa_value)


class FrontendFreeOp(FrontendTransferOp):
    entry = opt_operand_def(ENTRY)
    MOVE: ClassVar = Move.FREE


class TAllocToAivOp(FrontendAllocOp):
    """A view of the next free slot in gm on the way to the vector cores."""

    name = "pto.talloc_to_aiv"
    CORE: ClassVar = KernelKind.Cube


class TAllocToAicOp(FrontendAllocOp):
    """A view of the next free slot in gm on the way to the cube core."""

    name = "pto.talloc_to_aic"
    CORE: ClassVar = KernelKind.Vector


class TPushToAivOp(FrontendPushOp):
    """Sends an accumulator, or hands a filled slot in gm, to the vector cores."""

    name = "pto.tpush_to_aiv"
    tile = operand_def(ENTRY)
    CORE: ClassVar = KernelKind.Cube


class TPushToAicOp(FrontendPushOp):
    """Sends a vec tile, or hands a filled slot in gm, to the cube core."""

    name = "pto.tpush_to_aic"
    tile = operand_def(ENTRY)
    aiv_subblockid = opt_operand_def(i64)
    CORE: ClassVar = KernelKind.Vector


class TPopFromAicOp(FrontendPopOp):
    """The next tile, or a view of the next slot in gm, from the cube core."""

    name = "pto.tpop_from_aic"
    valid_row = opt_operand_def(IndexType)
    valid_col = opt_operand_def(IndexType)
    aiv_subblockid = opt_operand_def(i64)
    CORE: ClassVar = KernelKind.Vector


class TPopFromAivOp(FrontendPopOp):
    """The next tile, or a view of the next slot in gm, from the vector cores."""

    name = "pto.tpop_from_aiv"
    valid_row = opt_operand_def(IndexType)
    valid_col = opt_operand_def(IndexType)
    CORE: ClassVar = KernelKind.Cube


class TFreeFromAicOp(FrontendFreeOp):
    """Gives the oldest popped slot back to the cube core."""

    name = "pto.tfree_from_aic"
    CORE: ClassVar = KernelKind.Vector


class TFreeFromAivOp(FrontendFreeOp):
    """Gives the oldest popped slot back to the vector cores."""

    name = "pto.tfree_from_aiv"
    CORE: ClassVar = KernelKind.Cube
