"""Queues of tiles between a cube core and its vector cores, in the form that back ends see."""

from collections.abc import Sequence
from enum import IntEnum
from typing import ClassVar, Self

from xdsl.dialects.builtin import I8, I32, BoolAttr, IntegerAttr, i8, i32
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, opt_prop_def, prop_def, result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import AddressSpaceAttr, KernelKind, parse_enum
from ptoas.dialects.pto.base import SEGMENTED, PTOOp, kernel_kind
from ptoas.dialects.pto.buffers import DeclareTileOp
from ptoas.dialects.pto.dps import parse_typed_operands, print_typed_operands
from ptoas.dialects.pto.effects import Access, Kind, Phase, Role, Slots
from ptoas.dialects.pto.target import CROSS_CORE_FLAGS, Arch, Pipe, Space
from ptoas.dialects.pto.types import PipeType, PtrType, TileBufType, tile_of


class Direction(IntEnum):
    DIR_C2V = 1
    DIR_V2C = 2
    DIR_BOTH = 3

    @property
    def flag_count(self) -> int:
        return 4 if self is Direction.DIR_BOTH else 2


class TileSplitAxis(IntEnum):
    TILE_NO_SPLIT = 0
    TILE_UP_DOWN = 1
    TILE_LEFT_RIGHT = 2
    TILE_UP_DOWN_ODD = 3
    TILE_LEFT_RIGHT_ODD = 4


_BYTE_SETTINGS = ("dir_mask", "split")


def setting(name: str, value: int) -> Attribute:
    return IntegerAttr(value, i8 if name in _BYTE_SETTINGS else i32)


class SettingsOp(PTOOp):
    """An op whose properties are written `{name = value, ...}`, with bare integers."""

    SETTINGS: ClassVar[tuple[str, ...]]

    def number(self, name: str) -> int | None:
        attribute = self.properties.get(name)
        return attribute.value.data if isinstance(attribute, IntegerAttr) else None

    @classmethod
    def parse_settings(cls, parser: Parser) -> dict[str, Attribute]:
        settings: dict[str, Attribute] = {}

        def parse_entry() -> None:
            position = parser.pos
            if lacking := parser.parse_optional_keyword_in(cls.UNSUPPORTED_ATTRIBUTES):
                parser.raise_error(f"'{lacking}' is not supported", position)
            if (name := parser.parse_optional_keyword_in(cls.SETTINGS)) is None or name in settings:
                parser.raise_error(f"expected, once each, one of: {', '.join(cls.SETTINGS)}", position)
            parser.parse_punctuation("=")
            if name == "location":
                settings[name] = parse_enum(parser, AddressSpaceAttr)
            elif (number := parser.parse_optional_integer(allow_boolean=False)) is None:
                settings[name] = parser.parse_attribute()
            else:
                settings[name] = setting(name, number)

        parser.parse_comma_separated_list(parser.Delimiter.BRACES, parse_entry)
        return settings

    def print_settings(self, printer: Printer) -> None:
        def text(value: Attribute) -> object:
            return value.value.data if isinstance(value, IntegerAttr) and value.type in (i8, i32) else value

        entries = [f"{name} = {text(self.properties[name])}" for name in self.SETTINGS if name in self.properties]
        printer.print_string(f" {{{', '.join(entries)}}}")


class QueueShapeOp(SettingsOp):
    """An op that says what a queue looks like."""

    dir_mask = prop_def(IntegerAttr[I8])
    slot_size = prop_def(IntegerAttr[I32])
    slot_num = opt_prop_def(IntegerAttr[I32])
    nosplit = opt_prop_def(BoolAttr)
    UNSUPPORTED_ATTRIBUTES: ClassVar[tuple[str, ...]] = ("acc_push_epilogue",)

    @property
    def direction(self) -> Direction:
        return Direction(self.dir_mask.value.data)

    @property
    def slots(self) -> int:
        return self.number("slot_num") or (4 if self.direction is Direction.DIR_BOTH else 8)

    @property
    def local_slots(self) -> int:
        """How many slots the consumer's own memory holds."""
        return self.number("local_slot_num") or self.slots

    def check(self, arch: Arch) -> None:
        rules.require(self.dir_mask.value.data in list(Direction), "expects dir_mask to be 1, 2 or 3")
        for name in ("slot_size", "slot_num", "local_slot_num"):
            number = self.number(name)
            rules.require(number is None or number > 0, f"expects {name} to be greater than 0")
        rules.require(self.local_slots <= self.slots, f"expects local_slot_num to be at most slot_num, {self.slots}")


class InitializePipeOp(QueueShapeOp):
    flag_base = opt_prop_def(IntegerAttr[I32])
    queue = result_def(PipeType)
    SETTINGS: ClassVar[tuple[str, ...]] = (
        "dir_mask",
        "slot_size",
        "slot_num",
        "local_slot_num",
        "flag_base",
        "nosplit",
    )

    def consumer_base(self, space: Space) -> SSAValue | None:
        """The address of the slots in vec, which the cube fills, or in mat, which the vector cores fill."""
        if self.direction is Direction.DIR_BOTH:
            return self.operand("local_addr" if space is Space.VEC else "peer_local_addr")
        return self.operand("local_addr") if (space is Space.VEC) == (self.direction is Direction.DIR_C2V) else None

    def check(self, arch: Arch) -> None:
        super().check(arch)
        both = self.direction is Direction.DIR_BOTH
        rules.require(
            both == bool(self.operand("peer_local_addr")), "takes a second local address only for dir_mask = 3"
        )
        base, last = self.number("flag_base") or 0, CROSS_CORE_FLAGS - self.direction.flag_count
        rules.require(0 <= base <= last, f"expects flag_base to be 0 to {last}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        settings = cls.parse_settings(parser)
        position = parser.pos

        def parse_one() -> SSAValue:
            name = parser.parse_unresolved_operand()
            parser.parse_punctuation(":")
            return parser.resolve_operand(name, parser.parse_type())

        values = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_one)
        names = [name for name, _ in cls.get_irdl_definition().operands]
        if not len(names) - 1 <= len(values) <= len(names):
            parser.raise_error(f"expected the operands {', '.join(names[:-1])} and perhaps {names[-1]}", position)
        attributes = parser.parse_optional_attr_dict() | settings
        parser.parse_punctuation("->")
        return cls.make(dict(zip(names, values, strict=False)), [parser.parse_type()], attributes)

    def print(self, printer: Printer) -> None:
        self.print_settings(printer)
        with printer.delimited(" (", ")"):
            printer.print_list(self.operands, lambda value: print_typed_operands(printer, [value]))
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" -> {self.queue.type}")


@irdl_op_definition
class InitializeL2LPipeOp(InitializePipeOp):
    """A queue whose producer writes straight into the consumer's memory, as on a5."""

    name = "pto.initialize_l2l_pipe"
    local_addr = operand_def(i32)
    peer_local_addr = opt_operand_def(i32)


@irdl_op_definition
class InitializeL2G2LPipeOp(InitializePipeOp):
    """A queue that passes through a ring in global memory, as on a3."""

    name = "pto.initialize_l2g2l_pipe"
    gm_addr = operand_def(PtrType)
    local_addr = operand_def(i32)
    peer_local_addr = opt_operand_def(i32)
    local_slot_num = opt_prop_def(IntegerAttr[I32])
    irdl_options = SEGMENTED


class SplitOp(SettingsOp):
    """An op that moves a queue on."""

    split = prop_def(IntegerAttr[I8])

    def check(self, arch: Arch) -> None:
        rules.require(self.split.value.data in list(TileSplitAxis), "expects split to be 0 to 4")


class TransferOp(SplitOp):
    SETTINGS: ClassVar[tuple[str, ...]] = ("split",)

    @property
    def initializer(self) -> InitializePipeOp:
        owner = self.operands[-1].owner
        assert isinstance(owner, InitializePipeOp)
        return owner

    def check(self, arch: Arch) -> None:
        super().check(arch)
        rules.require(isinstance(self.operands[-1].owner, InitializePipeOp), "expects a queue from this function")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        with parser.in_parens():
            values = parse_typed_operands(parser)
        names = [name for name, _ in cls.get_irdl_definition().operands]
        if len(values) != len(names):
            parser.raise_error(f"expected the operands ({', '.join(names)})", position)
        settings = cls.parse_settings(parser)
        return cls.make(dict(zip(names, values, strict=True)), attributes=parser.parse_optional_attr_dict() | settings)

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            print_typed_operands(printer, self.operands)
        self.print_settings(printer)
        printer.print_op_attributes(self.attributes)


def _handshake(pipe_handle: SSAValue, space: Space) -> Phase:
    """a5's wait for a slot, or its release, which holds only for the pipe that usually reads it."""
    pipe = Pipe.V if space is Space.VEC else Pipe.MTE1
    return Phase(pipe, (Access(Slots(pipe_handle, space), Role.WRITE),), Kind.SIGNAL)


@irdl_op_definition
class TPushOp(TransferOp):
    """Sends a tile to the other side of a queue."""

    name = "pto.tpush"
    tile = operand_def(TileBufType)
    pipe_handle = operand_def(PipeType)
    READS: ClassVar = ("tile",)

    def check(self, arch: Arch) -> None:
        super().check(arch)
        rules.in_space(self, (Space.ACC, Space.VEC), "tile")

    def pipe(self, arch: Arch) -> Pipe:
        return Pipe.FIX if tile_of(self.tile).space is Space.ACC else Pipe.MTE3


@irdl_op_definition
class TPopOp(TransferOp):
    """Waits for the next tile of a queue, and gives `tile` its address."""

    name = "pto.tpop"
    tile = operand_def(TileBufType)
    pipe_handle = operand_def(PipeType)
    BINDS: ClassVar = ("tile",)

    def check(self, arch: Arch) -> None:
        super().check(arch)
        rules.in_space(self, (Space.VEC, Space.MAT), "tile")
        rules.require(isinstance(self.tile.owner, DeclareTileOp), "expects a tile from pto.declare_tile")
        space = tile_of(self.tile).space
        rules.require(self.initializer.consumer_base(space), f"pops into {space}, but the queue does not run that way")

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if isinstance(self.initializer, InitializeL2LPipeOp):
            return (_handshake(self.pipe_handle, tile_of(self.tile).space),)
        return (Phase(Pipe.MTE2, (Access(self.tile, Role.WRITE),)),)


@irdl_op_definition
class TFreeOp(TransferOp):
    """Gives the oldest popped slot back to the producer."""

    name = "pto.tfree"
    pipe_handle = operand_def(PipeType)

    def _spaces(self) -> Sequence[Space]:
        own = {KernelKind.Vector: (Space.VEC,), KernelKind.Cube: (Space.MAT,), None: (Space.VEC, Space.MAT)}
        return [space for space in own[kernel_kind(self)] if self.initializer.consumer_base(space)]

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if isinstance(self.initializer, InitializeL2LPipeOp):
            return tuple(_handshake(self.pipe_handle, space) for space in self._spaces())
        return ()
