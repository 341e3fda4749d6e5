"""What the front ends' and the back ends' forms of a queue's end share, and how an id finds its end."""

from enum import IntEnum
from functools import lru_cache
from typing import ClassVar

from xdsl.dialects.builtin import I8, I32, BoolAttr, IntegerAttr, i8, i32
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.memos import holds_modules
from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import AddressSpaceAttr, KernelKind
from ptoas.dialects.pto.base import PTOOp, function_of, kernel_kind
from ptoas.dialects.pto.enum_syntax import parse_enum, parse_word
from ptoas.dialects.pto.queue_epilogues import AccPushEpilogueAttr, Epilogue
from ptoas.dialects.pto.target import Arch, Space


class Direction(IntEnum):
    DIR_C2V = 1
    DIR_V2C = 2
    DIR_BOTH = 3

    @property
    def flag_count(self) -> int:
        return 4 if self is Direction.DIR_BOTH else 2

    @property
    def ways(self) -> tuple["Direction", ...]:
        return (Direction.DIR_C2V, Direction.DIR_V2C) if self is Direction.DIR_BOTH else (self,)

    @property
    def consumer_space(self) -> Space:
        """Where the tiles of one way arrive."""
        return Space.VEC if self is Direction.DIR_C2V else Space.MAT


_BYTE_SETTINGS = ("dir_mask", "split")
_PROPERTY_OF = {"auto": "autoAlloc"}


def setting(name: str, value: int) -> Attribute:
    return IntegerAttr(value, i8 if name in _BYTE_SETTINGS else i32)


class SettingsOp(PTOOp):
    """An op whose properties are written `{name = value, ...}`, with bare integers."""

    SETTINGS: ClassVar[tuple[str, ...]]

    def number(self, name: str) -> int | None:
        attribute = self.properties.get(name, self.attributes.get(name))
        return attribute.value.data if isinstance(attribute, IntegerAttr) else None

    @classmethod
    def parse_settings(cls, parser: Parser) -> dict[str, Attribute]:
        settings: dict[str, Attribute] = {}

        def parse_entry() -> None:
            position = parser.pos
            word = parse_word(parser, cls.SETTINGS)
            if (name := _PROPERTY_OF.get(word, word)) in settings:
                parser.raise_error(f"'{word}' is given twice", position)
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

        values = {name: self.properties.get(_PROPERTY_OF.get(name, name)) for name in self.SETTINGS}
        entries = [f"{name} = {text(value)}" for name, value in values.items() if value is not None]
        printer.print_string(f" {{{', '.join(entries)}}}")

    def print_other_attributes(self, printer: Printer) -> None:
        self.print_attributes(printer, *(_PROPERTY_OF.get(name, name) for name in self.SETTINGS))


class QueueOp(SettingsOp):
    """An op that opens or uses a queue."""

    # The library's other fixpipe parameters, which keep their defaults.
    UNSUPPORTED_ATTRIBUTES: ClassVar[tuple[str, ...]] = (
        *("stPhase", "st_phase", "atomicType", "atomic_type", "subBlockId", "subBlockid", "sub_blockid"),
        *("clipReluMode", "clip_relu_mode", "isChannelSplit", "is_channel_split", "channelSplit", "channel_split"),
    )

    @property
    def queue_id(self) -> int | None:
        """The number by which the ops of one core in one function name the queue, if they do."""
        return None

    def check(self, arch: Arch) -> None:
        rules.require((self.queue_id or 0) >= 0, "expects id not to be negative")
        rules.require(
            self.CORE in (None, kernel_kind(self)), f"must be inside a {self.CORE} kernel function or section"
        )

    def named_end(self) -> "QueueEndOp":
        """The end that has this op's id."""
        function = function_of(self) or self
        end = _named_ends(function).get(self)
        if end is None or not _reaches(end, self):
            # The IR may have changed since the table was made.
            _named_ends.cache_clear()
            end = _named_ends(function).get(self)
        if end is None or not _reaches(end, self):
            raise VerifyException(f"expects the queue with id {self.queue_id} to be initialized before it")
        return end


class QueueEndOp(QueueOp):
    """An op that says what a queue looks like."""

    dir_mask = prop_def(IntegerAttr[I8])
    slot_size = prop_def(IntegerAttr[I32])
    slot_num = opt_prop_def(IntegerAttr[I32])
    nosplit = opt_prop_def(BoolAttr)
    acc_push_epilogue = opt_prop_def(AccPushEpilogueAttr)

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

    @property
    def epilogue(self) -> Epilogue | None:
        return self.acc_push_epilogue.data if self.acc_push_epilogue else None

    @property
    def ring(self) -> SSAValue | None:
        """The slots in global memory, if entries pass through it. A view describes the first slot."""
        raise NotImplementedError

    def consumer_base(self, space: Space) -> SSAValue | None:
        """The address of the slots in vec, which the cube fills, or in mat, which the vector cores fill."""
        raise NotImplementedError

    def consumer_bases(self) -> dict[Space, SSAValue]:
        return {space: base for space in (Space.VEC, Space.MAT) if (base := self.consumer_base(space))}

    def check(self, arch: Arch) -> None:
        super().check(arch)
        rules.require(self.dir_mask.value.data in list(Direction), "expects dir_mask to be 1, 2 or 3")
        for name in ("slot_size", "slot_num", "local_slot_num"):
            number = self.number(name)
            rules.require(number is None or number > 0, f"expects {name} to be greater than 0")
        rules.require(self.local_slots <= self.slots, f"expects local_slot_num to be at most slot_num, {self.slots}")
        if epilogue := self.epilogue:
            rules.require(self.direction is Direction.DIR_C2V, "expects dir_mask = 1 (C2V) with acc_push_epilogue")
            rules.require(self.nosplit, "expects nosplit = true with acc_push_epilogue")
            rules.require(
                arch is Arch.A5 or not epilogue.conversion.a5_only, f"takes quant = {epilogue.quant} only on a5"
            )


@holds_modules
@lru_cache(maxsize=1)
def _named_ends(function: Operation) -> dict[QueueOp, QueueEndOp]:
    """For each op with an id, the first end up to it with that id. A search for each op would take quadratic time."""
    first: dict[tuple[KernelKind | None, int], QueueEndOp] = {}
    found: dict[QueueOp, QueueEndOp] = {}
    for op in function.walk():
        if isinstance(op, QueueOp) and op.queue_id is not None:
            key = kernel_kind(op), op.queue_id
            if end := first.setdefault(key, op) if isinstance(op, QueueEndOp) else first.get(key):
                found[op] = end
    return found


def _reaches(end: QueueEndOp, op: QueueOp) -> bool:
    """Whether every path to a later op passes `end`. A region's first block comes before all its others."""
    if (block := end.parent) is None or (region := block.parent) is None:
        return False
    return isinstance(op, QueueEndOp) or (region if block is region.first_block else block).is_ancestor(op)
